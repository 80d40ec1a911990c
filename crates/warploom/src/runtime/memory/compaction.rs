//! Moving live blocks, so that their segments can be given back or serve a large request.
//!
//! A block moves on a lane of its own, behind the work that wrote it, and that move is what its next
//! readers follow. One that is held stays. The caller of everything here holds `growth`.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::MIB;
use super::arena::{Serves, Span};
use super::block::Slot;
use super::pool::{Pool, State};
use crate::backend::{Priority, Region, padded};
use crate::error::Result;
use crate::runtime::lane::Lane;

/// Less than this is not worth a move that nobody asked for.
const LEAST_STRANDED: usize = 4 * MIB;

/// A block that overlaps its new place moves in pieces, of which there are at most this many.
const MOST_PIECES: usize = 64;

impl Pool {
    /// Moves what is worth moving, and gives the idle segments back. It tells their bytes.
    pub(crate) fn defragment(&self) -> Result<usize> {
        let (_growth, before) = (self.growth.lock(), self.stats().reserved);
        self.defragment_locked().map(|()| self.restore(before))
    }

    pub(super) fn defragment_locked(&self) -> Result<()> {
        self.trim_locked(Duration::ZERO);
        // Other threads may strand memory as fast as this frees it.
        for _ in 0..2 * self.stats().segments {
            if !self.compact_one(0)? {
                break;
            }
            self.trim_locked(Duration::ZERO);
        }
        Ok(())
    }

    pub(super) fn is_fragmented(&self) -> bool {
        let stats = self.stats();
        stats.stranded >= LEAST_STRANDED && stats.fragmentation() > self.config.threshold
    }

    /// Empties the sparsest segment that can be, or closes the gaps of the reservation. It tells
    /// whether anything moved. Segments that strand no more than `least` bytes are left.
    pub(super) fn compact_one(&self, least: usize) -> Result<bool> {
        let (lane, mut state) = (self.mover()?, self.state.lock());
        let share = |number: &usize| {
            let segment = &state.arena.segments[number];
            (segment.used as u128 * 1024 / segment.bytes as u128, *number)
        };
        let is_worth = |number: &usize| {
            state.arena.stranded_in(*number) > least.max(state.arena.segments[number].used / 8)
        };
        let mut sparse: Vec<usize> = state.segments.keys().copied().filter(is_worth).collect();
        sparse.sort_by_key(share);
        for segment in sparse {
            let stays = state.arena.splits && state.arena.segments[&segment].serves == Serves::All;
            let moved = match stays {
                true => self.slide(&mut state, segment, &lane)?,
                false => self.evacuate(&mut state, segment, &lane, true)?,
            };
            if moved {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Empties a segment that could hold `block` into a new one, if that is smaller than a segment for
    /// the block would be. A loop's next turn then finds room for both, and moves nothing.
    pub(super) fn clear_for(&self, block: usize) -> Result<bool> {
        let (lane, mut state) = (self.mover()?, self.state.lock());
        let able = state.arena.segments.iter().filter(|&(&number, it)| {
            it.bytes >= block
                && it.used < block
                && it.serves != Serves::All
                && state.arena.admits(number, block)
        });
        let emptiest = able.map(|(&number, it)| (it.used, number)).min();
        emptiest.map_or(Ok(false), |(_, it)| self.evacuate(&mut state, it, &lane, false))
    }

    /// Closes the gaps of every segment, which needs no memory to spare.
    pub(super) fn slide_all(&self) -> Result<()> {
        let (lane, mut state) = (self.mover()?, self.state.lock());
        let segments: Vec<usize> = state.segments.keys().copied().collect();
        segments.into_iter().try_for_each(|it| self.slide(&mut state, it, &lane).map(drop))
    }

    /// Moves the blocks out of the reservation, so that its memory can be given up.
    pub(super) fn leave_reservation(&self) -> Result<()> {
        let (lane, mut state) = (self.mover()?, self.state.lock());
        let reserved = state.arena.segments.iter().filter(|(_, it)| it.serves == Serves::All);
        let reserved: Vec<usize> = reserved.map(|it| *it.0).collect();
        reserved
            .into_iter()
            .try_for_each(|it| self.evacuate(&mut state, it, &lane, false).map(drop))
    }

    fn mover(&self) -> Result<Arc<Lane>> {
        if let Some(lane) = self.mover.get() {
            return Ok(lane.clone());
        }
        let lane = self.lanes.take(Priority::High)?;
        Ok(self.mover.get_or_init(|| lane).clone())
    }

    fn slide(&self, state: &mut State, segment: usize, lane: &Arc<Lane>) -> Result<bool> {
        let mut moved = false;
        for (span, slot) in state.blocks(segment) {
            let is_worth = |to: &Span| (span.offset - to.offset) * MOST_PIECES >= span.bytes;
            if let Some(to) = state.arena.lowest(span).filter(is_worth) {
                moved |= self.relocate(state, &slot, to, lane)?;
            }
        }
        Ok(moved)
    }

    /// Moves every block to a new and smaller segment or, if it `fills`, to a gap of another in use.
    fn evacuate(
        &self,
        state: &mut State,
        segment: usize,
        lane: &Arc<Lane>,
        fills: bool,
    ) -> Result<bool> {
        let mut blocks = state.blocks(segment);
        if blocks.iter().any(|(_, slot)| slot.lock().holds > 0) {
            return Ok(false);
        }
        blocks.sort_by_key(|(span, _)| std::cmp::Reverse(*span));
        let mut places = Vec::new();
        for (span, _) in &blocks {
            let place = state.arena.find(span.bytes, |to| {
                let other = &state.arena.segments[&to.segment];
                let stays = other.used > 0 || other.serves == Serves::All && state.arena.splits;
                (fills && to.segment != segment && stays).then_some(to.offset)
            });
            place.inspect(|&place| state.arena.take(place));
            places.push(place);
        }
        places.iter().flatten().for_each(|&place| _ = state.arena.give(place));

        let homeless = blocks.iter().zip(&places).filter(|(_, place)| place.is_none());
        let homeless: usize = homeless.map(|((span, _), _)| span.bytes).sum();
        let mut fresh = Span { bytes: 0, segment, offset: 0 };
        if homeless > 0 {
            let (bytes, old) = (state.arena.tight(homeless), &state.arena.segments[&segment]);
            let is_worth = bytes + bytes / 8 <= old.bytes;
            let serves = Serves::Like(blocks[0].0.bytes);
            let buffer = is_worth.then(|| self.take(state.stats.reserved, bytes).ok());
            let Some(buffer) = buffer.flatten() else { return Ok(false) };
            fresh.segment = state.add(buffer, bytes, serves);
        }
        let mut is_empty = true;
        for ((span, slot), place) in blocks.into_iter().zip(places) {
            let to = place.unwrap_or_else(|| {
                fresh = Span { bytes: span.bytes, offset: fresh.end(), ..fresh };
                fresh
            });
            is_empty &= self.relocate(state, &slot, to, lane)?;
        }
        Ok(is_empty)
    }

    /// Moves a block, unless it is held, to a span that is free but for the block itself.
    fn relocate(
        &self,
        state: &mut State,
        slot: &Arc<Mutex<Slot>>,
        to: Span,
        lane: &Arc<Lane>,
    ) -> Result<bool> {
        let mut block = slot.lock();
        if block.holds > 0 {
            return Ok(false);
        }
        let (from, bytes) = (block.span, padded(block.asked));
        let piece =
            if from.segment == to.segment { bytes.min(from.offset - to.offset) } else { bytes };
        let (source, target) = (&state.segments[&from.segment], &state.segments[&to.segment]);
        let readers = block.readers.iter().filter(|_| piece < bytes);
        let before = block.writer.iter().chain(readers).cloned().chain(target.wake.over(to));
        before.into_iter().try_for_each(|point| lane.follow(&point).map(drop))?;
        for start in (0..bytes).step_by(piece) {
            let bytes = piece.min(bytes - start);
            let part = |buffer, span: Span| Region { buffer, offset: span.offset + start, bytes };
            let (from, to) = (part(&source.buffer, from), part(&target.buffer, to));
            // Some of the block may be overwritten by now.
            lane.memory.copy(&lane.queue, from, to).map_err(|error| lane.fail(error))?;
        }
        let (buffer, end) = (target.buffer.clone(), lane.advanced());
        block.note(&end, false);
        state.vacate(&block, self);
        state.arena.take(to);
        state
            .segments
            .entry(to.segment)
            .and_modify(|it| drop(it.blocks.insert(to.offset, slot.clone())));
        (block.span, block.buffer) = (to, Some(buffer));
        block.note(&end, true);
        state.stats.moved += bytes as u64;
        Ok(true)
    }
}

impl State {
    /// By offset.
    fn blocks(&self, segment: usize) -> Vec<(Span, Arc<Mutex<Slot>>)> {
        let slots = self.segments[&segment].blocks.values();
        let mut blocks: Vec<_> = slots.map(|slot| (slot.lock().span, slot.clone())).collect();
        blocks.sort_by_key(|(span, _)| span.offset);
        blocks
    }
}
