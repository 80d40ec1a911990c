//! What a device is opened with.

use std::ops::{Bound, RangeBounds};
use std::path::PathBuf;
use std::time::Duration;

use crate::dtype::DType;
use crate::error::{Bytes, Result, ensure};
use crate::runtime::{CacheConfig, Eviction, Placement, PoolConfig, Tuning, TuningConfig};

/// What a device must support, and how it manages its memory, its kernels, fusion and tuning. `docs/runtime.md` tells more.
///
/// ```
/// use std::time::Duration;
/// use warploom::{Config, Device};
///
/// let config = Config::new().memory_limit(2 << 30).idle_timeout(Duration::from_secs(30));
/// let device = Device::best_with(config)?;
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    pub(crate) dtypes: Vec<DType>,
    pub(crate) pool: PoolConfig,
    pub(crate) cache: CacheConfig,
    pub(crate) tuning: TuningConfig,
    fusion: bool,
    most_fused: usize,
}

impl Default for Config {
    fn default() -> Self {
        let (dtypes, pool, cache, tuning) = Default::default();
        Self { dtypes, pool, cache, tuning, fusion: true, most_fused: usize::MAX }
    }
}

impl Config {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The dtypes that the device must support. The best device is chosen among those that do, and a named
    /// one that lacks any is an error.
    pub fn dtypes(self, dtypes: impl IntoIterator<Item = DType>) -> Self {
        Self { dtypes: dtypes.into_iter().collect(), ..self }
    }

    /// The most bytes that the pool takes from the driver. By default that is the device's memory.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.pool.limit = bytes;
        self
    }

    /// Takes this many bytes when the device is opened, and keeps as many through trims and timeouts.
    /// Through wgpu and OpenCL they only hold the room, and are traded for buffers of the sizes needed.
    pub fn reserve(mut self, bytes: usize) -> Self {
        self.pool.reservation = bytes;
        self
    }

    /// The sizes of tensor, in bytes, whose memory is pooled. Any other is taken from the driver
    /// when it is needed, and given back at once. By default all are pooled.
    pub fn pooled_sizes(mut self, bytes: impl RangeBounds<usize>) -> Self {
        let least = match bytes.start_bound() {
            Bound::Included(&least) => least,
            Bound::Excluded(below) => below.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let most = match bytes.end_bound() {
            Bound::Included(&most) => most,
            Bound::Excluded(above) => above.saturating_sub(1),
            Bound::Unbounded => usize::MAX,
        };
        self.pool.pooled = least..=most;
        self
    }

    /// With `false` no size is pooled, which is slow, but lets a sanitiser see overruns. The settings
    /// of sizes, placement and defragmenting then have nothing to act on.
    pub fn pooling(mut self, pooling: bool) -> Self {
        self.pool.pooling = pooling;
        self
    }

    /// Has a thread give back the memory that has gone unused for this long. By default it is kept.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.pool.idle_timeout = Some(timeout);
        self
    }

    /// Where the pool puts tensors.
    pub fn placement(mut self, placement: Placement) -> Self {
        self.pool.placement = placement;
        self
    }

    /// The [fragmentation](crate::MemoryStats::fragmentation), from 0 to 1, past which the pool
    /// defragments before it grows, or once it is idle. The default is 0.15, and 1 means never.
    pub fn defragment_above(mut self, fragmentation: f64) -> Self {
        self.pool.threshold = fragmentation;
        self
    }

    /// The most bytes of kernels that stay loaded. The default is 256 MiB.
    pub fn kernel_cache_limit(mut self, bytes: usize) -> Self {
        self.cache.memory_bytes = bytes;
        self
    }

    /// The most bytes that the [`DiskCache`](crate::DiskCache) is left with when this device adds to
    /// it. The default is 1 GiB. With 0 no kernel is read from the disk or written to it.
    pub fn disk_cache_limit(mut self, bytes: u64) -> Self {
        self.cache.disk_bytes = bytes;
        self
    }

    /// Which kernel leaves either cache when it is full.
    pub fn eviction(mut self, eviction: Eviction) -> Self {
        self.cache.eviction = eviction;
        self
    }

    /// With `false` each op is a kernel of its own, and stores its result, whatever
    /// [`Config::max_fused_ops`] allows.
    pub fn fusion(self, fusion: bool) -> Self {
        Self { fusion, ..self }
    }

    /// The most ops in one kernel, as [`Tensor::explain`](crate::Tensor::explain) lists them.
    pub fn max_fused_ops(self, ops: usize) -> Self {
        Self { most_fused: ops, ..self }
    }

    /// How a kernel's candidate is chosen.
    pub fn tuning(mut self, mode: Tuning) -> Self {
        self.tuning.mode = mode;
        self
    }

    /// Where the tuner's results are read and saved, instead of the [usual file](crate::tune::TuningFile::locate).
    pub fn tuning_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.tuning.file = Some(path.into());
        self
    }

    /// Adds the results in this text of a [`TuningFile`](crate::tune::TuningFile), as from `include_str!`. Those
    /// for other devices and drivers are passed over.
    pub fn shipped_tuning(mut self, text: &str) -> Self {
        self.tuning.shipped.push(text.into());
        self
    }

    pub(crate) fn ops_per_kernel(&self) -> usize {
        if self.fusion { self.most_fused } else { 1 }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let PoolConfig { limit, reservation, pooling, ref pooled, threshold, .. } = self.pool;
        ensure!(
            reservation <= limit,
            Argument,
            "reserve: {} is more than the memory limit of {}",
            Bytes(reservation),
            Bytes(limit)
        );
        ensure!(pooling || reservation == 0, Argument, "reserve: a reservation needs pooling");
        ensure!(
            !pooled.is_empty() && *pooled.end() > 0,
            Argument,
            "pooled_sizes: the range is empty; use pooling(false)"
        );
        ensure!(
            (0.0..=1.0).contains(&threshold),
            Argument,
            "defragment_above: {threshold} is not from 0 to 1"
        );
        ensure!(self.most_fused > 0, Argument, "max_fused_ops: a kernel has at least one op");
        Ok(())
    }
}
