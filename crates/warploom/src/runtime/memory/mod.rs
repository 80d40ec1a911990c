//! The memory pool.
//!
//! It takes *segments* from the driver, and lends *blocks* within them. `arena` and `placement`
//! decide where, and know no device. `pool` lends, `growth` decides when to take more or give some
//! back, and `compaction` moves blocks.

mod arena;
mod block;
mod compaction;
mod growth;
mod placement;
mod pool;
mod rhythm;
mod wake;

use std::ops::RangeInclusive;
use std::time::Duration;

pub(crate) use self::block::{Block, Held};
pub use self::placement::Placement;
pub(crate) use self::pool::Pool;

const MIB: usize = 1 << 20;

/// What every block's size and offset is a multiple of.
const GRAIN: usize = 512;

fn rounded(bytes: usize) -> usize {
    bytes.max(1).next_multiple_of(GRAIN)
}

/// [`Config`](crate::Config) tells what each means.
#[derive(Clone, Debug)]
pub(crate) struct PoolConfig {
    pub(crate) limit: usize,
    pub(crate) reservation: usize,
    pub(crate) pooling: bool,
    pub(crate) pooled: RangeInclusive<usize>,
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) placement: Placement,
    pub(crate) threshold: f64,
}

impl Default for PoolConfig {
    fn default() -> Self {
        Self {
            limit: usize::MAX,
            reservation: 0,
            pooling: true,
            pooled: 0..=usize::MAX,
            idle_timeout: None,
            placement: Placement::default(),
            threshold: 0.15,
        }
    }
}

/// What a device's memory pool holds, in bytes, and what it has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Held by tensors, each rounded up to 512 bytes.
    pub in_use: usize,
    /// Taken from the driver: in use, or kept for reuse.
    pub reserved: usize,
    /// Free, but not to be given back while the blocks beside it stay where they are.
    pub stranded: usize,
    /// The most that was in use at once.
    pub peak: usize,
    /// The most that was reserved at once.
    pub peak_reserved: usize,
    /// How many blocks are in use.
    pub blocks: usize,
    /// How many of the driver's allocations the pool holds.
    pub segments: usize,
    /// How many blocks were handed out.
    pub allocations: u64,
    /// How many of those came from memory that was already reserved.
    pub hits: u64,
    /// How many times memory was taken from the driver.
    pub driver_allocations: u64,
    /// How many times memory was given back to it.
    pub driver_frees: u64,
    /// The bytes that defragmenting has moved.
    pub moved: u64,
}

impl MemoryStats {
    /// The share of allocations that were hits; zero before the first.
    pub fn hit_rate(&self) -> f64 {
        self.hits as f64 / self.allocations.max(1) as f64
    }

    /// The share of reserved memory that is stranded.
    pub fn fragmentation(&self) -> f64 {
        self.stranded as f64 / self.reserved.max(1) as f64
    }
}
