//! What a profile's numbers suggest. docs/profiling.md lists the thresholds.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Profile;
use super::units::{bytes, percent, time};
use crate::runtime::{KernelKind, KernelProfile};

/// What happens this often is in a loop.
const LOOP: u64 = 10;

/// A loss is worth a word from this share of the time.
const WORTH: f64 = 0.1;

/// A kernel this brief takes no longer than its launch.
const BRIEF: f64 = 20e-6;

/// The runs of such kernels that make a step worth recording.
const MANY_BRIEF: u64 = 100;

/// A kernel that was built this often was built again.
const REBUILDS: u64 = 4;

const STRANDED_SHARE: f64 = 0.25;
const STRANDED_BYTES: usize = 64 << 20;

/// A kernel is far under its roof below this share, if it is long enough to have reached it.
const FAR_UNDER: f64 = 0.25;
const LONG: f64 = 100e-6;

/// Work that would take less than this at the roof is too little to fill a device.
const SUBSTANTIAL: f64 = 2e-6;

/// One thing that would make the work faster or smaller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Advice {
    /// What it is about.
    pub kind: AdviceKind,
    /// The name of the kernel concerned.
    pub kernel: String,
    /// What was measured.
    pub finding: String,
    /// What to do.
    pub remedy: String,
}

/// What a piece of [`Advice`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AdviceKind {
    /// A loop copies a kernel's inputs from the host.
    Uploads,
    /// A loop reads a kernel's result, and the device waits meanwhile.
    Reads,
    /// Kernels are briefer than their launches.
    Launches,
    /// A kernel is compiled again and again.
    Recompiles,
    /// The pool holds much memory that it cannot give back.
    Fragmentation,
    /// A kernel reaches little of either ceiling.
    UnderRoof,
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}. {}.", self.kernel, self.finding, self.remedy)
    }
}

fn say(kind: AdviceKind, kernel: &KernelProfile, finding: String, remedy: &str) -> Advice {
    Advice { kind, kernel: kernel.name.clone(), finding, remedy: remedy.into() }
}

/// The CPU has no bus to cross, and no launch to save.
pub(super) fn advise(profile: &Profile, is_gpu: bool) -> Vec<Advice> {
    // Compiling and tuning happen once, and would hide what a longer run is made of.
    let busy = profile.kernel_time() + profile.uploads.total + profile.downloads.total;
    let whole = (profile.seconds - profile.cache.compile_time - profile.tuning_time).max(busy);
    let mut advice = Vec::new();
    for kernel in profile.kernels.iter().filter(|kernel| kernel.kind != KernelKind::Others) {
        if is_gpu {
            advice.extend(uploads(kernel, whole).into_iter().chain(reads(kernel, whole)));
        }
        advice.extend(
            recompiles(profile, kernel).into_iter().chain(under_roof(profile, kernel, is_gpu)),
        );
    }
    advice.extend(
        launches(profile, whole).filter(|_| is_gpu).into_iter().chain(fragmentation(profile)),
    );
    advice
}

fn uploads(kernel: &KernelProfile, whole: f64) -> Option<Advice> {
    let (copies, share) = (kernel.uploads, kernel.uploads.total / whole);
    (copies.count >= LOOP && kernel.count >= LOOP && share >= WORTH && copies.total > kernel.total).then(|| {
        let (count, size, took) = (copies.count, bytes(copies.bytes), time(copies.total));
        let finding = format!("{count} uploads of {size} in all before it took {took}, {} of the time", percent(share));
        let remedy = "Upload what does not change once, before the loop; send the rest from a HostBuffer, a step ahead";
        say(AdviceKind::Uploads, kernel, finding, remedy)
    })
}

fn reads(kernel: &KernelProfile, whole: f64) -> Option<Advice> {
    let share = kernel.read_stalls / whole;
    (kernel.reads >= LOOP && share >= WORTH).then(|| {
        let (reads, idle, share) = (kernel.reads, time(kernel.read_stalls), percent(share));
        let finding = format!(
            "the device ran nothing for {idle}, {share} of the time, around {reads} reads after it"
        );
        let remedy =
            "Keep the results on the device and read them after the loop, or use to_vec_async";
        say(AdviceKind::Reads, kernel, finding, remedy)
    })
}

fn launches(profile: &Profile, whole: f64) -> Option<Advice> {
    // A replay does not save the launch of a kernel whose every result is read.
    let is_brief = |it: &&KernelProfile| {
        matches!(it.kind, KernelKind::Ops | KernelKind::Custom)
            && it.count >= LOOP
            && it.mean() < BRIEF
            && 2 * it.reads < it.count
    };
    let brief = || profile.kernels.iter().filter(is_brief);
    let (runs, spent) =
        brief().fold((0, 0.0), |sum, it| (sum.0 + it.count, sum.1 + it.total + it.launch_gaps));
    let commonest = brief().rev().max_by_key(|kernel| kernel.count)?;
    (runs >= MANY_BRIEF && spent / whole >= 3.0 * WORTH).then(|| {
        let (own, brief, share) = (commonest.count, time(BRIEF), percent(spent / whole));
        let finding = format!("{runs} runs of kernels under {brief}, {own} of them its own, fill {share} of the time with their launches");
        say(AdviceKind::Launches, commonest, finding, "Record the step once with Device::record, and replay it")
    })
}

fn recompiles(profile: &Profile, kernel: &KernelProfile) -> Option<Advice> {
    // Sources that a loop writes anew are each a kernel, of one name and one line. The first speaks for all.
    let kin: Vec<_> = profile
        .kernels
        .iter()
        .filter(|it| it.kind == KernelKind::Custom && it.ops == kernel.ops)
        .collect();
    let (builds, runs) = match kin.iter().filter(|it| it.builds > 0).count() as u64 {
        LOOP.. if std::ptr::eq(kin[0], kernel) => {
            kin.iter().fold((0, 0), |sum, it| (sum.0 + it.builds, sum.1 + it.count))
        }
        _ => (kernel.builds, kernel.count),
    };
    (builds >= REBUILDS).then(|| {
        let finding = format!("it had to be compiled or loaded for {builds} of its {runs} runs");
        let remedy = match kernel.kind {
            _ if profile.cache.evictions > 0 => "Raise Config::kernel_cache_limit, since kernels are being evicted",
            KernelKind::Custom => "Pass what varies as a scalar, not as a constant or in the source",
            _ => "Keep its dtypes, layouts and expression the same, or build the variants ahead with Device::precompile",
        };
        say(AdviceKind::Recompiles, kernel, finding, remedy)
    })
}

fn fragmentation(profile: &Profile) -> Option<Advice> {
    let samples = profile
        .memory
        .iter()
        .filter_map(|sample| Some((sample, profile.kernels.get(sample.kernel?)?)));
    let (worst, kernel) = samples.max_by_key(|it| it.0.stranded)?;
    let share = worst.stranded as f64 / worst.reserved as f64;
    (worst.stranded >= STRANDED_BYTES && share >= STRANDED_SHARE).then(|| {
        let (stranded, reserved) = (bytes(worst.stranded), bytes(worst.reserved));
        let finding = format!(
            "around its launch, {stranded} of the {reserved} reserved ({}) lay stranded between tensors",
            percent(share)
        );
        say(
            AdviceKind::Fragmentation,
            kernel,
            finding,
            "Call Device::defragment, or lower Config::defragment_above",
        )
    })
}

/// Without a count of its operations, a kernel may be at the other roof.
fn under_roof(profile: &Profile, kernel: &KernelProfile, is_gpu: bool) -> Option<Advice> {
    let (memory, compute) = (profile.bandwidth_share(kernel)?, profile.flop_share(kernel)?);
    let remedy = match kernel.kind {
        _ if kernel.strided => {
            "It fetches more than it uses from a view with gaps; lay the data out without them, or pack it once with contiguous"
        }
        KernelKind::Ops if !kernel.settled && !kernel.costly_math => {
            "Tune it, with Device::tune or warploom tune"
        }
        KernelKind::Custom if is_gpu => {
            "Have neighbouring threads touch neighbouring elements, and let the tuner choose its sizes"
        }
        _ => return None,
    };
    // Some runs may have met a card that was still raising its clocks, so the fastest must be slow too.
    let best = memory.max(compute) * kernel.mean() / kernel.min;
    (kernel.min >= LONG
        && best < FAR_UNDER
        && best * kernel.min >= SUBSTANTIAL
        && kernel.total >= WORTH * profile.kernel_time())
    .then(|| {
        let finding = format!(
            "in {} it reaches {} of the bandwidth and {} of the peak rate",
            time(kernel.mean()),
            percent(memory),
            percent(compute)
        );
        say(AdviceKind::UnderRoof, kernel, finding, remedy)
    })
}
