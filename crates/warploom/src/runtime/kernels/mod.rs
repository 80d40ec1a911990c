//! Compiled kernels: loaded ones in memory, in front of binaries on disk.

mod batch;
mod cache;
mod disk;
mod eviction;

pub(crate) use self::batch::KernelBatch;
pub(crate) use self::cache::KernelCache;
pub use self::cache::KernelStats;
pub use self::disk::{DiskCache, DiskUsage};
pub use self::eviction::Eviction;
pub(super) use self::eviction::Usage;

/// [`Config`](crate::Config) tells what each means.
#[derive(Clone, Debug)]
pub(crate) struct CacheConfig {
    pub(crate) memory_bytes: usize,
    pub(crate) disk_bytes: u64,
    pub(crate) eviction: Eviction,
}

impl Default for CacheConfig {
    fn default() -> Self {
        Self { memory_bytes: 256 << 20, disk_bytes: 1 << 30, eviction: Eviction::default() }
    }
}
