//! What an engine is made of.

use std::sync::Arc;

use warploom_wgsl::Feature;

use crate::backend::{self, Backend, DeviceInfo, Limits, Memory, Meter};
use crate::config::Config;
use crate::cpu::{self, Heap};
use crate::dtype::DType;
use crate::op::Candidate;
use crate::runtime::{DiskCache, Tuning};

/// Tests change parts of it.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) info: DeviceInfo,
    pub(crate) memory: Arc<dyn Memory>,
    /// The CPU has none.
    pub(crate) backend: Option<Arc<dyn Backend>>,
    pub(crate) limits: Limits,
    pub(crate) config: Config,
    /// The usual tuning file is beside it.
    pub(crate) disk: Option<DiskCache>,
    /// Stands in for the card's own sensors.
    pub(crate) meter: Option<Arc<dyn Meter>>,
    /// Which of an op's candidates runs, counting from its best guess. Past those that it lists, this is a
    /// seed for one of the tuner's.
    pub(crate) candidate: usize,
    /// The candidate that runs wherever it can.
    pub(crate) pinned: Option<Candidate>,
}

impl Settings {
    pub(crate) fn cpu() -> Self {
        let limits = Limits { shared_bytes: cpu::WORKGROUP_BYTES, ..Limits::POINTERS };
        Self::new(cpu::describe(), Arc::new(Heap), limits)
    }

    pub(crate) fn gpu(backend: Arc<dyn Backend>) -> Self {
        let (info, memory, limits) = (backend.info().clone(), backend.clone(), backend.limits());
        Self { backend: Some(backend), ..Self::new(info, memory, limits) }
    }

    fn new(info: DeviceInfo, memory: Arc<dyn Memory>, limits: Limits) -> Self {
        let (config, disk, (backend, meter, candidate, pinned)) =
            (Config::new(), DiskCache::locate(), Default::default());
        Self { info, memory, backend, limits, config, disk, meter, candidate, pinned }
    }

    /// For work of our own on the same hardware, which leaves the device's pool, streams and counts as they are.
    pub(crate) fn twin(&self) -> Self {
        let mut config = Config::new().tuning(Tuning::Off);
        config.cache = self.config.cache.clone();
        Self { config, candidate: 0, pinned: None, ..self.clone() }
    }

    pub(crate) fn meter(&self) -> Option<Arc<dyn Meter>> {
        self.meter.clone().or_else(|| backend::meter(&self.info))
    }

    /// Whether a user's kernel can use `feature`.
    pub(crate) fn has(&self, feature: Feature) -> bool {
        match feature {
            Feature::F16 => true,
            Feature::F64 => self.info.dtypes.contains(&DType::F64),
            Feature::I64 => self.info.dtypes.contains(&DType::I64),
            Feature::Subgroups => self.info.subgroup_sizes.is_some(),
            Feature::SubgroupBarrier => {
                self.has(Feature::Subgroups) && self.limits.subgroup_barrier
            }
        }
    }
}
