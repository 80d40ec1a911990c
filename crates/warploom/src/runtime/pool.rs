//! The memory pool.
//!
//! A block can be reused as soon as it is dropped, even while queued work still uses it, because
//! whatever its next owner queues runs after that work.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::placement::{Placement, Scheme, Span};
use crate::backend::{Handle, Memory, Region, padded};
use crate::error::{Bytes, ErrorKind, Result, ensure, error};

/// What a device's memory pool holds, in bytes, and how often it served.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Held by tensors.
    pub in_use: usize,
    /// Taken from the driver: in use, or kept for reuse.
    pub reserved: usize,
    /// The most that was in use at once.
    pub peak: usize,
    /// How many blocks were handed out.
    pub allocations: u64,
    /// How many of those came from memory that was already reserved.
    pub hits: u64,
}

pub(crate) struct Pool {
    memory: Arc<dyn Memory>,
    scheme: Scheme,
    /// The most that can be reserved.
    capacity: usize,
    /// Without pooling each block is a buffer of its own, so that a sanitiser sees overruns.
    pooling: bool,
    state: Mutex<State>,
}

struct State {
    placement: Placement,
    buffers: FxHashMap<usize, Handle>,
    next_segment: usize,
    stats: MemoryStats,
}

/// A piece of device memory, which returns to its pool when dropped.
pub(crate) struct Block {
    pool: Arc<Pool>,
    buffer: Handle,
    span: Span,
}

impl Pool {
    pub(crate) fn new(memory: Arc<dyn Memory>, capacity: usize, pooling: bool) -> Arc<Self> {
        let scheme = if memory.splits() && pooling { Scheme::Split } else { Scheme::Whole };
        let (placement, buffers) = (Placement::new(scheme), FxHashMap::default());
        let state = Mutex::new(State {
            placement,
            buffers,
            next_segment: 0,
            stats: MemoryStats::default(),
        });
        Arc::new(Self { memory, scheme, capacity, pooling, state })
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(crate) fn stats(&self) -> MemoryStats {
        self.state.lock().stats
    }

    /// A block of at least [`padded`] `bytes`, with any content.
    pub(crate) fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Block> {
        let (block, segment) =
            if self.pooling { self.scheme.sizes(bytes) } else { (padded(bytes), padded(bytes)) };
        let mut state = self.state.lock();
        if let Some(span) = state.placement.take(block) {
            state.stats.hits += 1;
            return Ok(self.lend(&mut state, span));
        }
        let idle = state.stats.reserved - state.stats.in_use;
        drop(state);

        // Memory that fits no request must not pile up, least of all where it is the host's.
        if idle > self.capacity / 8 {
            self.trim();
        }
        let grown = self.grow(segment, block).or_else(|_| {
            self.trim();
            self.grow(segment, block)
        });
        grown.map_err(|cause| match cause.kind() {
            ErrorKind::OutOfMemory => {
                let (bytes, in_use) = (Bytes(bytes), Bytes(self.stats().in_use));
                error!(OutOfMemory, "out of memory for {bytes}, with {in_use} in use: {cause}")
            }
            _ => cause,
        })
    }

    fn grow(self: &Arc<Self>, bytes: usize, block: usize) -> Result<Block> {
        let room = self.capacity.saturating_sub(self.stats().reserved);
        ensure!(bytes <= room, OutOfMemory, "the device has {}", Bytes(self.capacity));
        let buffer = self.memory.allocate(bytes)?;
        let mut state = self.state.lock();
        let segment = state.next_segment;
        state.next_segment += 1;
        state.buffers.insert(segment, buffer);
        state.stats.reserved += bytes;
        let span = state.placement.grow(segment, bytes, block);
        Ok(self.lend(&mut state, span))
    }

    fn lend(self: &Arc<Self>, state: &mut State, span: Span) -> Block {
        state.stats.allocations += 1;
        state.stats.in_use += span.bytes;
        state.stats.peak = state.stats.peak.max(state.stats.in_use);
        Block { pool: self.clone(), buffer: state.buffers[&span.segment].clone(), span }
    }

    /// Returns idle segments to the driver.
    fn trim(&self) {
        let mut state = self.state.lock();
        let idle = state.placement.drain_idle();
        state.stats.reserved -= idle.iter().map(|span| span.bytes).sum::<usize>();
        let buffers: Vec<_> = idle.iter().map(|span| state.buffers.remove(&span.segment)).collect();
        // Freeing may wait for the device.
        drop(state);
        drop(buffers);
    }
}

impl Block {
    pub(crate) fn region(&self, offset: usize, bytes: usize) -> Region<'_> {
        assert!(offset + bytes <= self.span.bytes, "a region lies within its block");
        Region { buffer: &self.buffer, offset: self.span.offset + offset, bytes }
    }

    /// Fills the start of a new block.
    pub(crate) fn upload(&mut self, data: &[u8]) -> Result<()> {
        if data.is_empty() {
            Ok(())
        } else {
            self.pool.memory.upload(self.region(0, data.len()), data)
        }
    }

    pub(crate) fn download(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        if into.is_empty() {
            Ok(())
        } else {
            self.pool.memory.download(self.region(offset, into.len()), into)
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        state.stats.in_use -= self.span.bytes;
        state.placement.give(self.span);
        drop(state);
        if !self.pool.pooling {
            self.pool.trim();
        }
    }
}
