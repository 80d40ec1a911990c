//! Devices and random choices for the tests.

mod guard;
#[cfg(feature = "cuda")]
mod mirror;

use std::io::Write;
use std::sync::{Arc, LazyLock};

pub(crate) use self::guard::Guarded;
#[cfg(feature = "cuda")]
pub(crate) use self::mirror::Mirror;
use crate::backend::Backend;
use crate::graph::Settings;
pub(crate) use crate::selftest::Random;
use crate::{Device, Driver};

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
    [Settings::cpu()].into_iter().chain(gpu_settings()).collect()
}

/// The CPU and each GPU, with an empty pool and an empty cache.
pub(crate) fn devices() -> Vec<Device> {
    settings().into_iter().map(Device::with).collect()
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
