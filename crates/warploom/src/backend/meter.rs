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
        return Some(Arc::new(super::nvml::find(info)?));
    }
    None
}
