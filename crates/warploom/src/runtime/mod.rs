//! What stands between the ops and a backend: pooled memory and cached kernels. It knows no
//! tensors.

mod cache;
mod disk;
mod placement;
mod pool;

pub(crate) use cache::KernelCache;
pub use cache::KernelStats;
pub use disk::DiskCache;
pub use pool::MemoryStats;
pub(crate) use pool::{Block, Pool};
