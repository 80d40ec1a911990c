//! When the pool takes memory from the driver, and when it gives some back.
//!
//! It aims to reserve at most a quarter more than its peak use, and gives idle segments back to stay
//! there. A loop that needs more would then free and allocate for ever, so for a steady loop it
//! only grows.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::arena::{Serves, Span};
use super::block::Block;
use super::pool::{Pool, Segment, State};
use super::rhythm::Request;
use super::wake::Wake;
use super::{GRAIN, MIB, rounded};
use crate::backend::{Handle, Priority, padded};
use crate::error::{Bytes, ErrorKind, Result, ensure, error};
use crate::runtime::lane::Lane;

/// What a pool may keep beyond its peak use, however small that is.
const LEAST_SLACK: usize = 32 * MIB;

/// Up to this many times its peak use, a pool grows rather than have one lane wait for another.
const OVERLAP: usize = 4;

/// A segment that has been idle for this many allocations no longer spares a lane a wait.
const STALE: u64 = 4096;

/// The earlier misses that make a loop. Sizes that drift may well stand still for a few steps.
const STEADY: usize = 5;

/// The buffers of a reservation, where they cannot be split.
const BALLAST: usize = 64 * MIB;

impl Pool {
    /// Takes what the reservation lacks. It is given up for a request that finds no other room.
    pub(super) fn reserve(&self) -> Result<()> {
        let wanted = self.config.reservation / GRAIN * GRAIN;
        let piece = if self.lanes.memory.splits() { wanted.max(1) } else { BALLAST };
        (self.stats().reserved.next_multiple_of(GRAIN)..wanted).step_by(piece).try_for_each(
            |start| {
                let bytes = piece.min(wanted - start);
                let buffer = self.take(self.stats().reserved, bytes);
                let buffer =
                    buffer.map_err(|e| e.of(format_args!("reserving {}", Bytes(wanted))))?;
                self.state.lock().add(buffer, bytes, Serves::All);
                Ok(())
            },
        )
    }

    /// Memory from the driver, within the limit. The caller holds `growth`.
    pub(super) fn take(&self, reserved: usize, bytes: usize) -> Result<Handle> {
        let (total, limit) = (reserved.saturating_add(bytes), self.config.limit);
        ensure!(
            total <= limit,
            OutOfMemory,
            "the limit is {}, of which {} are reserved",
            Bytes(limit),
            Bytes(reserved)
        );
        let most = self.device_bytes;
        ensure!(total <= most, OutOfMemory, "the device has {}", Bytes(most));
        self.lanes.memory.allocate(bytes)
    }

    /// A block when no memory is at hand for `lane`.
    pub(super) fn obtain(self: &Arc<Self>, bytes: usize, lane: &Lane) -> Result<Block> {
        let _growth = self.growth.lock();
        if self.lanes.memory.overlaps() {
            self.lanes.refresh(Some(lane))?;
        }
        // Giving memory back waits for the device, which urgent work must not.
        let is_patient = lane.priority != Priority::High;
        let tidied = self.pools(bytes).then(|| self.without_growing(bytes, lane, is_patient));
        if let Some(block) = tidied.transpose()?.flatten() {
            return Ok(block);
        }
        match self.grow(bytes, false) {
            Err(refusal) if refusal.kind() == ErrorKind::OutOfMemory => {}
            grown => return grown,
        }
        self.at_any_cost(bytes).map_err(|cause| match cause.kind() {
            ErrorKind::OutOfMemory => {
                let (bytes, in_use) = (Bytes(bytes), Bytes(self.stats().in_use));
                error!(OutOfMemory, "out of memory for {bytes}, with {in_use} in use: {cause}")
            }
            _ => cause,
        })
    }

    /// Finds a block after all, or else makes room for a new segment.
    fn without_growing(
        self: &Arc<Self>,
        bytes: usize,
        lane: &Lane,
        is_patient: bool,
    ) -> Result<Option<Block>> {
        // The pool's own moves are no reason to grow.
        if let Some(mover) = self.mover.get().filter(|_| is_patient) {
            lane.follow(&mover.end())?;
        }
        let calm = self.reuse(bytes, Some(lane));
        if calm.is_some() || !is_patient {
            return Ok(calm);
        }
        let mut state = self.state.lock();
        let (block, segment) = state.arena.sizes(bytes);
        let (peak, wanted) =
            (state.peak_placed.max(state.placed + block), state.stats.reserved + segment);
        let (is_only_busy, in_use) = (state.find(block, None).is_some(), state.stats.in_use);
        let turns = state.rhythm.missed(Request { bytes, in_use, is_only_busy });
        drop(state);

        // The rest of the quarter is for what is stranded, and for the second copy that a move needs.
        // Whole buffers serve fewer sizes each, so more of them are worth keeping.
        let splits = self.lanes.memory.splits();
        let share = if splits { 10 } else { 7 };
        let budget = (peak + (peak / share).max(LEAST_SLACK)).max(self.config.reservation);
        let age = if is_only_busy { STALE } else { 0 };
        let make_room = || while self.release(|it| it.displace(segment, budget, age, self)) > 0 {};

        if is_only_busy {
            if wanted > (OVERLAP * peak + 2 * LEAST_SLACK).max(self.config.reservation) {
                return Ok(self.reuse(bytes, None));
            }
            // Whole buffers of other sizes pile up. A segment that splits would have served, and the
            // drivers that have those wait for all lanes to free one, which is what growing avoids.
            if !splits && turns < STEADY {
                make_room();
            }
            return Ok(None);
        }
        if turns >= STEADY {
            // A move is tried once. If the loop still misses, the block needs a segment of its own.
            let is_cleared = turns == STEADY && self.is_fragmented() && self.clear_for(block)?;
            return Ok(is_cleared.then(|| self.reuse(bytes, None)).flatten());
        }
        make_room();
        while self.is_fragmented() && self.compact_one(MIB)? {
            if let Some(block) = self.reuse(bytes, None) {
                return Ok(Some(block));
            }
            make_room();
        }
        Ok(None)
    }

    /// Each remedy in turn, the dearest last.
    fn at_any_cost(self: &Arc<Self>, bytes: usize) -> Result<Block> {
        let attempt = || match self.reuse(bytes, None) {
            Some(block) => Ok(block),
            None => self.grow(bytes, false).or_else(|_| self.grow(bytes, true)),
        };
        // Nothing is given up for a request that can never be met.
        if self.stats().in_use.saturating_add(bytes) > self.capacity() {
            return attempt();
        }
        if let Some(block) = self.reuse(bytes, None) {
            return Ok(block);
        }
        self.trim_locked(Duration::ZERO);
        attempt()
            .or_else(|_| self.defragment_locked().and_then(|_| attempt()))
            .or_else(|_| self.slide_all().and_then(|()| attempt()))
            .or_else(|_| {
                self.leave_reservation().and_then(|()| {
                    while self.release(|state| state.idle().map(|it| it.0).next()) > 0 {}
                    attempt()
                })
            })
    }

    /// A block at the start of a new segment, which has no room to spare if it is `exact`.
    fn grow(self: &Arc<Self>, asked: usize, exact: bool) -> Result<Block> {
        let state = self.state.lock();
        let ((block, bytes), reserved) = (state.arena.sizes(asked), state.stats.reserved);
        drop(state);
        // Without room behind it, a sanitiser sees an overrun.
        let (block, bytes, serves) = match (self.pools(asked), exact) {
            (false, _) => (padded(asked), padded(asked), Serves::One),
            (true, true) => (rounded(asked), rounded(asked), Serves::Like(block)),
            (true, false) => (block, bytes, Serves::Like(block)),
        };
        let (buffer, mut state) = (self.take(reserved, bytes)?, self.state.lock());
        let segment = state.add(buffer, bytes, serves);
        Ok(self.lend(&mut state, Span { bytes: block, segment, offset: 0 }, asked))
    }

    /// Gives back the idle segment that `choose` names, and tells its size. The caller holds `growth`.
    pub(super) fn release(&self, choose: impl FnOnce(&mut State) -> Option<usize>) -> usize {
        let mut state = self.state.lock();
        let Some(segment) = choose(&mut state) else { return 0 };
        let (bytes, segment) = (state.arena.remove(segment), state.segments.remove(&segment));
        // Freeing may wait for the device.
        drop(state);
        drop(segment);
        let mut state = self.state.lock();
        state.stats.reserved -= bytes;
        state.stats.driver_frees += 1;
        drop(state);
        self.changed();
        bytes
    }

    /// Gives idle segments back, down to the reservation, and tells their bytes.
    pub(crate) fn trim(&self) -> usize {
        let (_growth, before) = (self.growth.lock(), self.stats().reserved);
        self.trim_locked(Duration::ZERO);
        self.restore(before)
    }

    /// Takes the reservation again if there is room, and tells how much less than `before` is reserved.
    pub(super) fn restore(&self, before: usize) -> usize {
        let _ = self.reserve();
        before.saturating_sub(self.stats().reserved)
    }

    /// Gives back the segments that have been idle for `age`, but for those of the reservation.
    pub(super) fn trim_locked(&self, age: Duration) {
        let choose = |state: &mut State| {
            let is_old = |it: &Segment| it.idle_since.is_none_or(|since| since.elapsed() >= age);
            let others =
                state.idle().filter(|it| state.arena.segments[&it.0].serves != Serves::All);
            others.chain(state.spare(0, self)).find(|it| is_old(it.1)).map(|it| it.0)
        };
        while self.release(choose) > 0 {}
    }

    /// Starts the thread that gives back what has been idle too long. It calls `quiet` while
    /// nothing has been allocated for that long.
    pub(in crate::runtime) fn watch(
        self: &Arc<Self>,
        quiet: impl Fn() + Send + 'static,
    ) -> Result<()> {
        let Some(timeout) = self.config.idle_timeout else { return Ok(()) };
        let ((alive, ended), pool) = (mpsc::channel(), Arc::downgrade(self));
        let watch = move || {
            let mut last_change = (Instant::now(), 0);
            let period = (timeout / 4).max(Duration::from_millis(1));
            while ended.recv_timeout(period) == Err(mpsc::RecvTimeoutError::Timeout) {
                let Some(pool) = pool.upgrade() else { return };
                let (growth, allocations) = (pool.growth.lock(), pool.stats().allocations);
                if allocations != last_change.1 {
                    last_change = (Instant::now(), allocations);
                }
                let is_quiet = last_change.0.elapsed() >= timeout;
                if is_quiet && pool.is_fragmented() {
                    // A move that fails is final for the device, and so is reported by the next read.
                    let _ = pool.defragment_locked();
                }
                pool.trim_locked(timeout);
                pool.restore(0);
                drop(growth);
                is_quiet.then(&quiet);
            }
        };
        let started = std::thread::Builder::new().name("warploom-idle".into()).spawn(watch);
        started.map_err(|cause| {
            error!(Unavailable, "no thread starts for the idle timeout: {cause}")
        })?;
        self.watcher.get_or_init(|| alive);
        Ok(())
    }
}

impl State {
    pub(super) fn add(&mut self, buffer: Handle, bytes: usize, serves: Serves) -> usize {
        let (number, stats) = (self.arena.add(bytes, serves), &mut self.stats);
        stats.reserved += bytes;
        stats.peak_reserved = stats.peak_reserved.max(stats.reserved);
        stats.driver_allocations += 1;
        let segment = Segment {
            buffer,
            blocks: Default::default(),
            wake: Wake::new(bytes),
            last_used: stats.allocations,
            idle_since: None,
        };
        self.segments.insert(number, segment);
        number
    }

    fn idle(&self) -> impl Iterator<Item = (usize, &Segment)> {
        self.segments
            .iter()
            .filter(|(_, it)| it.blocks.is_empty())
            .map(|(&number, it)| (number, it))
    }

    /// The idle segments without which the reservation stands, once `incoming` bytes are added.
    fn spare(&self, incoming: usize, pool: &Pool) -> impl Iterator<Item = (usize, &Segment)> {
        let excess = (self.stats.reserved + incoming)
            .saturating_sub(pool.config.reservation / GRAIN * GRAIN);
        self.idle().filter(move |(number, _)| {
            let segment = &self.arena.segments[number];
            segment.bytes <= excess && !(segment.serves == Serves::All && self.arena.splits)
        })
    }

    /// The segment to give back, if `incoming` bytes more would pass the budget. It has been idle
    /// for `age` allocations or more.
    fn displace(&self, incoming: usize, budget: usize, age: u64, pool: &Pool) -> Option<usize> {
        let old =
            self.spare(incoming, pool).filter(|it| it.1.last_used + age <= self.stats.allocations);
        let stalest = old.min_by_key(|(number, it)| (it.last_used, *number));
        stalest.filter(|_| self.stats.reserved + incoming > budget).map(|it| it.0)
    }
}
