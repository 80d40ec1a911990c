//! wgpu's devices, which stay open to be used again. NVIDIA's Vulkan driver crashes if one thread closes a device or an
//! instance while another opens one.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use wgpu::Features;

use super::driver_error;
use crate::backend::{DeviceInfo, Driver};
use crate::error::{Error, Result, error};

pub(super) struct Link {
    place: (Driver, usize),
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    /// The first error that no call caught. Queued work was lost with it, so it is final.
    pub(super) failure: Arc<OnceLock<Error>>,
}

impl Link {
    /// One that nobody else uses.
    pub(super) fn take(adapter: &wgpu::Adapter, info: &DeviceInfo) -> Result<Arc<Self>> {
        static ALL: Mutex<Vec<Arc<Link>>> = Mutex::new(Vec::new());
        let (mut all, place) = (ALL.lock(), (info.driver, info.index));
        let is_spare = |link: &Arc<Self>| Arc::strong_count(link) == 1;
        all.retain(|link| !is_spare(link) || link.failure.get().is_none());
        if let Some(link) = all.iter().find(|link| link.place == place && is_spare(link)) {
            return Ok(link.clone());
        }
        Self::open(adapter, place).map(Arc::new).inspect(|link| all.push(link.clone()))
    }

    fn open(adapter: &wgpu::Adapter, place: (Driver, usize)) -> Result<Self> {
        let wanted = Features::SHADER_F64
            | Features::SHADER_INT64
            | Features::SHADER_F16
            | Features::SUBGROUP
            | Features::SUBGROUP_BARRIER
            | Features::EXPERIMENTAL_COOPERATIVE_MATRIX
            | Features::PASSTHROUGH_SHADERS
            | Features::TIMESTAMP_QUERY
            | Features::TIMESTAMP_QUERY_INSIDE_ENCODERS
            | Features::TIMESTAMP_QUERY_INSIDE_PASSES
            | Features::PIPELINE_CACHE;
        let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: adapter.features() & wanted,
            required_limits: adapter.limits(),
            // SAFETY: the one such feature is cooperative matrices, which only our own kernel may use.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            ..Default::default()
        }))
        .map_err(|cause| error!(Unavailable, "the device does not open: {cause}"))?;

        let failure = Arc::new(OnceLock::new());
        let (uncaptured, lost) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |cause| {
            uncaptured.get_or_init(|| driver_error(cause));
        }));
        device.set_device_lost_callback(move |_, cause| {
            lost.get_or_init(|| error!(Driver, "the device was lost: {cause}"));
        });
        Ok(Self { place, device, queue, failure })
    }
}
