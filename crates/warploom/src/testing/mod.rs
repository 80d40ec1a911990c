//! Devices and random choices for the tests.

mod families;
mod record;
mod tap;

use std::io::Write;
use std::sync::{Arc, LazyLock};

#[cfg(feature = "cuda")]
pub(crate) use self::families::compiles_cleanly;
pub(crate) use self::families::{
    Bench, card, has_units_for, kernels, older_cards, planning, shapes, shared_bytes,
};
pub(crate) use self::record::{Recorded, cooperative, recorded};
pub(crate) use self::tap::{Mode, Tap};
use crate::backend::{Backend, Limits};
use crate::graph::Settings;
use crate::selftest::Case;
pub(crate) use crate::selftest::Random;
use crate::{Config, Device, DeviceKind, Driver};

/// Says that a test cannot run here. Under CI that is a failure.
pub(crate) fn skip(why: impl std::fmt::Display) {
    assert!(std::env::var_os("CI").is_none(), "CI may skip nothing: {why}");
    // Written past the test harness's capture, so that a skip is never silent.
    let _ = writeln!(
        std::io::stderr(),
        "SKIPPED {}: {why}",
        std::thread::current().name().unwrap_or("a test")
    );
}

/// The first device of each GPU driver, or those that `WARPLOOM_TEST_DEVICES` names between commas.
static BACKENDS: LazyLock<Vec<Arc<dyn Backend>>> = LazyLock::new(|| {
    let open = |name: &str| crate::device::named(name).map(|settings| settings.backend);
    match std::env::var("WARPLOOM_TEST_DEVICES") {
        Ok(names) => names.split(',').filter_map(|name| open(name).unwrap()).collect(),
        Err(_) => Driver::ALL.iter().filter_map(|driver| open(driver.name()).ok()?).collect(),
    }
});

/// The settings of each GPU, with no cache on disk.
pub(crate) fn gpu_settings() -> Vec<Settings> {
    if BACKENDS.is_empty() {
        skip("no GPU driver was found; scripts/test installs lavapipe");
    }
    BACKENDS
        .iter()
        .map(|backend| Settings { disk: None, ..Settings::gpu(backend.clone()) })
        .collect()
}

pub(crate) fn settings() -> Vec<Settings> {
    [Settings { disk: None, ..Settings::cpu() }].into_iter().chain(gpu_settings()).collect()
}

/// The CPU and each GPU, with an empty pool and an empty cache.
pub(crate) fn devices() -> Vec<Device> {
    settings().into_iter().map(Device::with).collect()
}

/// [`devices`], configured.
pub(crate) fn devices_with(config: &Config) -> Vec<Device> {
    let configure = |settings| Device::with(Settings { config: config.clone(), ..settings });
    settings().into_iter().map(configure).collect()
}

/// Each GPU behind a lazy tap, with its buffers split if it can split them.
pub(crate) fn lazy_devices(config: &Config) -> Vec<(Arc<Tap>, Device)> {
    let tapped = |settings: Settings| {
        let mode = Mode { is_lazy: true, splits: is_slow(&settings), ..Mode::default() };
        let (tap, settings) = Tap::on(settings, mode);
        (tap, Device::with(Settings { config: config.clone(), ..settings }))
    };
    gpu_settings().into_iter().map(tapped).collect()
}

/// Each GPU behind a tap whose timestamps count workgroups.
pub(crate) fn counting(config: &Config) -> Vec<(Arc<Tap>, Settings)> {
    let tapped = |settings| {
        let mut settings = Settings { config: config.clone(), ..settings };
        // There are no clocks to raise.
        settings.info.kind = DeviceKind::Software;
        Tap::on(settings, Mode { counts: true, ..Mode::default() })
    };
    gpu_settings().into_iter().map(tapped).collect()
}

/// Whether a device takes so long over each kernel that it only gets a sample of them: PoCL does.
pub(crate) fn is_slow(settings: &Settings) -> bool {
    (settings.info.driver, settings.info.kind) == (Driver::OpenCl, DeviceKind::Software)
}

/// [`devices`], with a slow one only in a full run.
pub(crate) fn quick_devices() -> Vec<Device> {
    settings().into_iter().filter(|it| is_full() || !is_slow(it)).map(Device::with).collect()
}

/// Whether the tests take everything instead of samples.
pub(crate) fn is_full() -> bool {
    std::env::var_os("WARPLOOM_TEST_FULL").is_some()
}

/// Whether `name` is among a seeded one in `share`. In a full run, all are.
pub(crate) fn is_sampled(name: &str, share: u8) -> bool {
    is_full() || blake3::hash(name.as_bytes()).as_bytes()[0].is_multiple_of(share)
}

/// Whether a case's kernels take long to compile. Their families have tests of their own.
pub(crate) fn is_heavy(case: &str) -> bool {
    ["matmul/", "attention/", "conv/", "image/", "stats/"]
        .iter()
        .any(|family| case.starts_with(family))
}

/// Whether a short run that `seed` names takes a case: the corpus, a sixteenth of the heavy ones, and an
/// eighth of the rest.
pub(crate) fn is_affordable(case: &str, seed: impl std::fmt::Debug) -> bool {
    let share = if is_heavy(case) { 16 } else { 8 };
    case.starts_with("kernel/") || is_sampled(&format!("{seed:?} {case}"), share)
}

/// The cases whose kernels differ in more than their arithmetic.
pub(crate) fn is_structural(case: &Case) -> bool {
    let has = |words: &[&str]| words.iter().any(|word| case.name().contains(word));
    !has(&["elementwise/", "kernel/"]) || has(&["chain", "where", "grid", "/map"])
}

/// The same device, with 64-bit indices for every tensor.
pub(crate) fn widened(settings: Settings) -> Settings {
    Settings { limits: Limits { narrow_count: 0, wide_index: true, ..settings.limits }, ..settings }
}

/// How many kernels `work` launches.
pub(crate) fn launches<T>(device: &Device, work: impl FnOnce() -> crate::Result<T>) -> u64 {
    let before = device.kernel_stats().launches;
    work().unwrap();
    device.kernel_stats().launches - before
}

impl Random {
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        (self.fraction() * bound as f64) as usize
    }

    pub(crate) fn permutation(&mut self, length: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..length).collect();
        (1..length).rev().for_each(|last| order.swap(last, self.below(last + 1)));
        order
    }
}
