//! Lending blocks, and taking them back.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::Instant;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::arena::{Arena, Serves, Span};
use super::block::{Block, Slot};
use super::rhythm::Rhythm;
use super::wake::Wake;
use super::{MemoryStats, PoolConfig, rounded};
use crate::backend::Handle;
use crate::error::Result;
use crate::runtime::Probe;
use crate::runtime::lane::{Lane, Lanes};

pub(crate) struct Pool {
    pub(super) config: PoolConfig,
    /// The device's own memory.
    pub(super) device_bytes: usize,
    /// Whoever takes memory from the driver, gives it back or moves blocks holds this first. The
    /// driver may take long, and a hit needs only `state`.
    pub(super) growth: Mutex<()>,
    pub(super) state: Mutex<State>,
    /// The lane on which blocks move.
    pub(super) mover: OnceLock<Arc<Lane>>,
    pub(super) lanes: Arc<Lanes>,
    pub(in crate::runtime) probe: Arc<Probe>,
    /// The thread that watches for idle memory ends when this is dropped.
    pub(super) watcher: OnceLock<mpsc::Sender<()>>,
}

pub(super) struct State {
    pub(super) arena: Arena,
    pub(super) segments: FxHashMap<usize, Segment>,
    pub(super) stats: MemoryStats,
    /// The bytes of the blocks in use as the policy rounds them, and the most that they have been.
    pub(super) placed: usize,
    pub(super) peak_placed: usize,
    pub(super) rhythm: Rhythm,
}

/// What the pool knows of a segment, beyond the arena's numbers.
pub(super) struct Segment {
    pub(super) buffer: Handle,
    /// By offset.
    pub(super) blocks: FxHashMap<usize, Arc<Mutex<Slot>>>,
    pub(super) wake: Wake,
    /// The count of allocations when a block last left it.
    pub(super) last_used: u64,
    /// Kept only where there is an idle timeout.
    pub(super) idle_since: Option<Instant>,
}

impl Pool {
    pub(crate) fn new(
        lanes: Arc<Lanes>,
        config: PoolConfig,
        device_bytes: usize,
    ) -> Result<Arc<Self>> {
        let state = Mutex::new(State {
            arena: Arena::new(config.placement, lanes.memory.splits()),
            segments: FxHashMap::default(),
            stats: MemoryStats::default(),
            placed: 0,
            peak_placed: 0,
            rhythm: Rhythm::default(),
        });
        let (growth, mover, probe, watcher) = Default::default();
        let pool =
            Arc::new(Self { config, device_bytes, growth, state, mover, lanes, probe, watcher });
        pool.reserve()?;
        Ok(pool)
    }

    /// The most that can be reserved.
    pub(crate) fn capacity(&self) -> usize {
        self.config.limit.min(self.device_bytes)
    }

    pub(crate) fn stats(&self) -> MemoryStats {
        let state = self.state.lock();
        MemoryStats {
            stranded: state.arena.stranded(),
            segments: state.segments.len(),
            ..state.stats
        }
    }

    /// The bytes in use and those reserved, which cost less to tell than all of the statistics.
    pub(in crate::runtime) fn levels(&self) -> (usize, usize) {
        let stats = &self.state.lock().stats;
        (stats.in_use, stats.reserved)
    }

    pub(in crate::runtime) fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    /// Tells a profiler. The caller does not hold `state`.
    pub(super) fn changed(&self) {
        self.probe.recorder().inspect(|recorder| recorder.sample_memory());
    }

    pub(super) fn pools(&self, bytes: usize) -> bool {
        self.config.pooling && self.config.pooled.contains(&bytes)
    }

    /// A block of at least [`padded`](crate::backend::padded) `bytes`, with any content, that `lane`
    /// is about to write.
    pub(in crate::runtime) fn allocate(
        self: &Arc<Self>,
        bytes: usize,
        lane: &Lane,
    ) -> Result<Block> {
        let reused = self.pools(bytes).then(|| self.reuse(bytes, Some(lane))).flatten();
        let block = reused.map_or_else(|| self.obtain(bytes, lane), Ok)?;
        tracing::trace!(block = Arc::as_ptr(&block.slot).addr(), bytes, "allocate");
        self.changed();
        Ok(block)
    }

    /// A block of reserved memory: one that `lane` can write at once or, without a lane, any.
    pub(super) fn reuse(self: &Arc<Self>, bytes: usize, lane: Option<&Lane>) -> Option<Block> {
        let mut state = self.state.lock();
        let span = state.find(state.arena.sizes(bytes).0, lane)?;
        state.stats.hits += 1;
        Some(self.lend(&mut state, span, bytes))
    }

    pub(super) fn lend(self: &Arc<Self>, state: &mut State, span: Span, asked: usize) -> Block {
        state.arena.take(span);
        state.rhythm.served(asked);
        let (stats, segment) = (&mut state.stats, state.segments.get_mut(&span.segment));
        let segment = segment.expect("a span has a segment");
        (stats.allocations, stats.blocks) = (stats.allocations + 1, stats.blocks + 1);
        (stats.in_use, state.placed) = (stats.in_use + rounded(asked), state.placed + span.bytes);
        stats.peak = stats.peak.max(stats.in_use);
        state.peak_placed = state.peak_placed.max(state.placed);
        let (buffer, readers) = (Some(segment.buffer.clone()), segment.wake.over(span).collect());
        let slot = Slot { span, asked, buffer, holds: 0, outsiders: 0, writer: None, readers };
        let slot = Arc::new(Mutex::new(slot));
        segment.blocks.insert(span.offset, slot.clone());
        Block { pool: self.clone(), slot, owner: None }
    }

    /// A block that is all of another library's `buffer`. It is in no segment and in no statistic.
    pub(in crate::runtime) fn borrowed(
        self: &Arc<Self>,
        buffer: Handle,
        bytes: usize,
        owner: Handle,
    ) -> Block {
        let (span, (writer, readers)) =
            (Span { bytes, segment: usize::MAX, offset: 0 }, Default::default());
        let slot = Slot {
            span,
            asked: bytes,
            buffer: Some(buffer),
            holds: 1,
            outsiders: 1,
            writer,
            readers,
        };
        Block { pool: self.clone(), slot: Arc::new(Mutex::new(slot)), owner: Some(owner) }
    }

    pub(super) fn free(&self, slot: &Mutex<Slot>) {
        tracing::trace!(block = std::ptr::from_ref(slot).addr(), "free");
        let (mut state, mut slot) = (self.state.lock(), slot.lock());
        state.vacate(&slot, self);
        (state.stats.in_use, state.placed) =
            (state.stats.in_use - rounded(slot.asked), state.placed - slot.span.bytes);
        state.stats.blocks -= 1;
        let (segment, _) = (slot.span.segment, slot.buffer.take());
        let is_lone = state.arena.segments[&segment].serves == Serves::One;
        drop((slot, state));
        self.changed();
        if is_lone {
            let _growth = self.growth.lock();
            self.release(|state| state.segments.contains_key(&segment).then_some(segment));
        }
    }
}

impl State {
    pub(super) fn find(&self, block: usize, lane: Option<&Lane>) -> Option<Span> {
        self.arena.find(block, |span| {
            let wake = || &self.segments[&span.segment].wake;
            Some(lane.map_or(span.offset, |lane| wake().calm_from(span, lane)))
        })
    }

    /// Frees the span that a block has, behind the work that uses it there.
    pub(super) fn vacate(&mut self, slot: &Slot, pool: &Pool) {
        let is_idle = self.arena.give(slot.span);
        let segment = self.segments.get_mut(&slot.span.segment).expect("a span has a segment");
        segment.blocks.remove(&slot.span.offset);
        segment.last_used = self.stats.allocations;
        if pool.lanes.memory.overlaps() {
            slot.uses().for_each(|point| segment.wake.leave(slot.span, point));
        }
        if is_idle && pool.config.idle_timeout.is_some() {
            segment.idle_since = Some(Instant::now());
        }
    }
}
