//! The sensors of NVIDIA's cards, through its management library.

use std::ffi::{CString, c_char, c_int, c_uint};
use std::path::Path;
use std::sync::LazyLock;

use super::library::{Object, Status, library};
use super::{DeviceInfo, Meter, Reading};

library! {
    /// `libnvidia-ml`
    Nvml since "CUDA 12" {
        nvmlInit_v2();
        nvmlDeviceGetHandleByUUID(*const c_char, *mut Object);
        nvmlDeviceGetHandleByPciBusId_v2(*const c_char, *mut Object);
        nvmlDeviceGetUtilizationRates(Object, *mut [c_uint; 2]);
        nvmlDeviceGetTemperature(Object, c_int, *mut c_uint);
        nvmlDeviceGetPowerUsage(Object, *mut c_uint);
        nvmlDeviceGetTotalEnergyConsumption(Object, *mut u64);
    }
}

/// The sensor on the chip itself.
const TEMPERATURE_GPU: c_int = 0;

pub(super) struct Card(&'static Nvml, Object);

// SAFETY: the library is thread-safe, and is never shut down.
unsafe impl Send for Card {}
// SAFETY: as above.
unsafe impl Sync for Card {}

/// What a call writes, unless it fails.
fn ask<T: Default>(call: impl FnOnce(*mut T) -> Status) -> Option<T> {
    let mut value = T::default();
    (call(&mut value) == 0).then_some(value)
}

pub(super) fn find(info: &DeviceInfo) -> Option<Card> {
    static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| {
        let name = if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" };
        // SAFETY: it takes nothing.
        Nvml::load(Path::new(name)).ok().filter(|nvml| unsafe { (nvml.nvmlInit_v2)() } == 0)
    });
    let nvml = NVML.as_ref()?;
    let named = |find: unsafe extern "C" fn(_, _) -> _, name: String| {
        let name = CString::new(name).ok()?;
        // SAFETY: the name ends in a zero, and the call only writes the handle.
        ask(|out| unsafe { find(name.as_ptr(), out) })
    };
    let by_uuid = |uuid: [u8; 16]| {
        let digits = format!("{:032x}", u128::from_be_bytes(uuid));
        let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]);
        named(nvml.nvmlDeviceGetHandleByUUID, format!("GPU-{}", groups.join("-")))
    };
    let by_address = || named(nvml.nvmlDeviceGetHandleByPciBusId_v2, info.pci_address.clone()?);
    Some(Card(nvml, info.uuid.and_then(by_uuid).or_else(by_address)?))
}

impl Meter for Card {
    fn read(&self) -> Reading {
        let Self(nvml, card) = *self;
        // SAFETY: the handle is the library's, and each call only writes its result.
        unsafe {
            Reading {
                utilization: ask(|out| (nvml.nvmlDeviceGetUtilizationRates)(card, out))
                    .map(|[kernels, _memory]| f64::from(kernels) / 100.0),
                celsius: ask(|out| (nvml.nvmlDeviceGetTemperature)(card, TEMPERATURE_GPU, out))
                    .map(f64::from),
                watts: ask(|out| (nvml.nvmlDeviceGetPowerUsage)(card, out))
                    .map(|milliwatts| f64::from(milliwatts) / 1e3),
                joules: ask(|out| (nvml.nvmlDeviceGetTotalEnergyConsumption)(card, out))
                    .map(|millijoules| millijoules as f64 / 1e3),
            }
        }
    }
}

#[cfg(test)]
#[test]
fn every_declaration_is_as_in_the_header() {
    let sensor = ("NVML_TEMPERATURE_GPU".into(), TEMPERATURE_GPU.to_string());
    super::library::tests::check("nvml.h", Nvml::declarations(), vec![sensor]);
}
