//! A card's sensors, which NVIDIA's management library reads whichever driver does the work.

use std::sync::Arc;

use super::DeviceInfo;

/// What the sensors say. One that the card lacks is `None`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    /// The share of recent time in which some kernel ran.
    pub(crate) utilization: Option<f64>,
    pub(crate) celsius: Option<f64>,
    /// It may be the mean of the last second.
    pub(crate) watts: Option<f64>,
    /// A running total, which advances in steps up to a tenth of a second apart.
    pub(crate) joules: Option<f64>,
}

pub(crate) trait Meter: Send + Sync {
    fn read(&self) -> Reading;
}

/// The sensors of this device, if it has any.
pub(crate) fn meter(info: &DeviceInfo) -> Option<Arc<dyn Meter>> {
    #[cfg(feature = "nvml")]
    if info.vendor.as_deref() == Some("NVIDIA") {
        return Some(Arc::new(nvml::find(info)?));
    }
    None
}

#[cfg(feature = "nvml")]
mod nvml {
    use std::sync::LazyLock;

    use nvml_wrapper::enum_wrappers::device::TemperatureSensor;
    use nvml_wrapper::{Device, Nvml};

    use super::{DeviceInfo, Meter, Reading};

    pub(super) fn find(info: &DeviceInfo) -> Option<Device<'static>> {
        static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| Nvml::init().ok());
        let nvml = NVML.as_ref()?;
        let by_uuid = |uuid: [u8; 16]| {
            let digits = format!("{:032x}", u128::from_be_bytes(uuid));
            let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]);
            nvml.device_by_uuid(format!("GPU-{}", groups.join("-"))).ok()
        };
        let by_address = || nvml.device_by_pci_bus_id(info.pci_address.as_deref()?).ok();
        info.uuid.and_then(by_uuid).or_else(by_address)
    }

    impl Meter for Device<'static> {
        fn read(&self) -> Reading {
            Reading {
                utilization: self.utilization_rates().ok().map(|it| f64::from(it.gpu) / 100.0),
                celsius: self.temperature(TemperatureSensor::Gpu).ok().map(f64::from),
                watts: self.power_usage().ok().map(|milliwatts| f64::from(milliwatts) / 1e3),
                joules: self.total_energy_consumption().ok().map(|milli| milli as f64 / 1e3),
            }
        }
    }
}
