//! The profiler: what a device did between two instants, and the forms in which that is shown.
//! [`Device::profiler`](crate::Device::profiler) starts it, and [`Profiler::finish`] gives a [`Profile`].

mod advice;
mod chart;
mod html;
mod lanes;
mod profiler;
mod table;
mod trace;
mod units;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use self::advice::{Advice, AdviceKind};
pub use self::profiler::{Profiler, Profiling};
pub use crate::measure::Ceilings;
pub use crate::runtime::{
    Activity, FusedOp, KernelKind, KernelProfile, MemorySample, SensorSample, Sensors, Span,
    Transfers,
};

/// Where a device's time went. Times are in seconds. `Display` gives a table, and serde any other form.
///
/// ```
/// # let device = warploom::Device::cpu();
/// let x = device.randn([512, 512], 1)?;
/// x.eval()?;
///
/// let profiler = device.profiler(warploom::profile::Profiling::new().ceilings(false))?;
/// (&x + 1).softmax(-1)?.eval()?;
/// let profile = profiler.finish()?;
/// assert_eq!(profile.kernels[0].name, "add + softmax");
/// println!("{profile}");
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// The device's id, such as `cuda:0`.
    pub device: String,
    /// Its product name.
    pub card: String,
    /// How long the profile lasted.
    pub seconds: f64,
    /// What ran, the greatest total time first.
    pub kernels: Vec<KernelProfile>,
    /// The copies from the host.
    pub uploads: Transfers,
    /// The copies to the host.
    pub downloads: Transfers,
    /// What the kernel cache did.
    pub cache: CacheProfile,
    /// The time spent in the tuner.
    pub tuning_time: f64,
    /// The pool's history. On a long run each sample is the highest of its period.
    pub memory: Vec<MemorySample>,
    /// What the device reaches at best, unless that was not asked for or there was no room to measure it.
    pub ceilings: Option<Ceilings>,
    /// What NVML reported, on an NVIDIA card.
    pub sensors: Option<Sensors>,
    /// The latest spans, in the order of their starts.
    pub timeline: Vec<Span>,
    /// How many earlier ones were let go. The sums above still count them.
    pub omitted_spans: u64,
    /// What the measurements suggest. It is empty if they suggest nothing.
    pub advice: Vec<Advice>,
}

/// The part of [`KernelStats`](crate::KernelStats) that falls within a profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CacheProfile {
    /// How many times a kernel was found in memory.
    pub hits: u64,
    /// How many times one was not.
    pub misses: u64,
    /// Kernels compiled from source.
    pub compiled: u64,
    /// Kernels loaded from the disk.
    pub loaded: u64,
    /// Kernels that left memory to make room.
    pub evictions: u64,
    /// The time spent compiling and loading, summed over threads.
    pub compile_time: f64,
}

impl CacheProfile {
    /// The share of hits, unless no kernel was asked for.
    pub fn hit_rate(&self) -> Option<f64> {
        let all = self.hits + self.misses;
        (all > 0).then(|| self.hits as f64 / all as f64)
    }
}

impl Profile {
    /// The time of all kernels. Streams that overlap can make it more than [`Profile::seconds`].
    pub fn kernel_time(&self) -> f64 {
        self.kernels.iter().fold(0.0, |sum, kernel| sum + kernel.total)
    }

    /// A kernel's bandwidth as a share of the ceiling. Data that stays in a cache can take it past 1.
    pub fn bandwidth_share(&self, kernel: &KernelProfile) -> Option<f64> {
        Some(kernel.bandwidth()? / self.ceilings?.bandwidth)
    }

    /// A kernel's rate of operations as a share of the ceiling, unless it is on matrix units.
    pub fn flop_share(&self, kernel: &KernelProfile) -> Option<f64> {
        (!kernel.on_matrix_units).then_some(kernel.flop_rate()? / self.ceilings?.flop_rate)
    }

    /// The operations that are known, over the card's energy.
    pub fn flops_per_joule(&self) -> Option<f64> {
        let joules = self.sensors.as_ref()?.joules.filter(|&joules| joules > 0.0)?;
        Some(
            self.kernels.iter().filter_map(|kernel| kernel.flops).map(|it| it as f64).sum::<f64>()
                / joules,
        )
    }
}
