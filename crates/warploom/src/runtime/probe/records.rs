//! The parts of a [`Profile`](crate::profile::Profile). Times are in seconds, and instants count from its start.

use serde::{Deserialize, Serialize};

/// All runs of one kernel, from the same lines of source and at about the same size.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KernelProfile {
    /// The names of its ops, as in `add + gelu`.
    pub name: String,
    /// What sort it is.
    pub kind: KernelKind,
    /// The ops that fused into it, in order.
    pub ops: Vec<FusedOp>,
    /// The dtype and the shape of its first operand, in its first run.
    pub operand: Option<String>,
    /// The candidate of its first run, with its parameters.
    pub candidate: Option<String>,
    /// How many times it ran.
    pub count: u64,
    /// The launches of all runs. A long reduction takes two, and a replay all of its step's.
    pub launches: u64,
    /// The time of all runs.
    pub total: f64,
    /// That of the fastest.
    pub min: f64,
    /// That of the slowest.
    pub max: f64,
    /// The bytes that all runs had to read and write, each once.
    pub bytes: u64,
    /// Their arithmetic operations. An elementwise function counts as one, and a multiply-add as two. For
    /// your own kernel it is what [`Call::flops`](crate::Call::flops) says.
    pub flops: Option<u64>,
    /// Whether it reads or writes a view whose elements lie apart.
    pub strided: bool,
    /// Whether its operations take far more than the plain `f32` ones of the peak rate, as `exp` does, and
    /// any in `f64`.
    pub costly_math: bool,
    /// Whether it multiplies on matrix units, which the peak rate does not bound.
    pub on_matrix_units: bool,
    /// Whether it is made of the library's ops, and the tuner has nothing to add: its candidate is the
    /// winner at this size, or it has no others.
    pub settled: bool,
    /// How many runs had to wait for it to be compiled, or loaded from the disk.
    pub builds: u64,
    /// How long the device stood idle before its runs, in gaps short enough to be the launches' own.
    pub launch_gaps: f64,
    /// How many runs were followed by a copy to the host, and then by more work.
    pub reads: u64,
    /// How long the device ran no kernel around those.
    pub read_stalls: f64,
    /// The copies from the host that came just before its runs.
    pub uploads: Transfers,
}

impl KernelProfile {
    /// The mean time of a run.
    pub fn mean(&self) -> f64 {
        self.total / self.count.max(1) as f64
    }

    /// Bytes a second, unless it was too brief for the device's clock.
    pub fn bandwidth(&self) -> Option<f64> {
        rate(self.bytes, self.total)
    }

    /// Operations a second.
    pub fn flop_rate(&self) -> Option<f64> {
        rate(self.flops?, self.total)
    }
}

fn rate(amount: u64, seconds: f64) -> Option<f64> {
    (seconds > 0.0).then(|| amount as f64 / seconds)
}

/// Where a kernel comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum KernelKind {
    /// The library's ops, fused.
    #[default]
    Ops,
    /// A [`Kernel`](crate::Kernel) or a [`NativeKernel`](crate::NativeKernel).
    Custom,
    /// A whole [`Replay`](crate::Replay), since timestamps between its kernels would undo it.
    Replay,
    /// All kernels beyond the thousand that a profile tells apart.
    Others,
}

/// An op within a kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FusedOp {
    /// Its name.
    pub name: String,
    /// The file and the line that called it.
    pub source: Option<String>,
}

/// Copies in one direction between the host and the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transfers {
    /// How many there were.
    pub count: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Their time on the device's queue.
    pub total: f64,
}

impl Transfers {
    /// Bytes a second.
    pub fn bandwidth(&self) -> Option<f64> {
        rate(self.bytes, self.total)
    }

    pub(super) fn add(&mut self, other: Self) {
        self.count += other.count;
        self.bytes += other.bytes;
        self.total += other.total;
    }
}

/// A stretch of the timeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Span {
    /// What happened.
    pub activity: Activity,
    /// The stream, numbered in the order of their making, with the default as 0. The host's work has none.
    pub stream: Option<usize>,
    /// When it started.
    pub start: f64,
    /// How long it took.
    pub seconds: f64,
}

/// What a [`Span`] shows. A large copy goes in pieces, each of which is a span.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Activity {
    /// A run of the kernel at this place in the profile's list.
    Kernel(usize),
    /// A copy of this many bytes from the host.
    Upload(u64),
    /// A copy of this many bytes to the host.
    Download(u64),
    /// The host compiled the kernel of this name.
    Compile(String),
    /// It loaded that from the disk cache.
    Load(String),
    /// It tuned that. The trials themselves are not recorded.
    Tune(String),
}

/// The memory pool at one instant, in bytes, as [`MemoryStats`](crate::MemoryStats) has them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemorySample {
    /// When the host saw it so.
    pub at: f64,
    /// Held by tensors.
    pub in_use: usize,
    /// Taken from the driver.
    pub reserved: usize,
    /// Free, but between blocks in use.
    pub stranded: usize,
    /// The latest kernel to have been launched, by its place in the profile's list.
    pub kernel: Option<usize>,
}

/// What the card's sensors said. They see the work of other programs too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sensors {
    /// The mean share of time in which a kernel ran.
    pub utilization: Option<f64>,
    /// The highest temperature.
    pub celsius: Option<f64>,
    /// The mean power.
    pub watts: Option<f64>,
    /// The energy of the whole profile, unless that is too short for the card's counter.
    pub joules: Option<f64>,
    /// The readings over time.
    pub samples: Vec<SensorSample>,
}

/// The sensors at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SensorSample {
    /// When they were read.
    pub at: f64,
    /// The share of recent time in which a kernel ran.
    pub utilization: Option<f64>,
    /// The temperature.
    pub celsius: Option<f64>,
    /// The power.
    pub watts: Option<f64>,
}
