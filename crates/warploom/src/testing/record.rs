//! The sources of the kernels that the self-test's table runs.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use super::{gpu_settings, is_slow, is_structural, widened};
use crate::backend::{Backend, Handle, Limits, Memory, Region, Source};
use crate::graph::Settings;
use crate::selftest::cases;
use crate::{DType, Device, DeviceInfo, Result};

pub(crate) struct Recorded {
    /// The first case that needs it.
    pub(crate) case: String,
    pub(crate) source: Source,
}

/// Every kernel of the table; or, with `wide` indices, those of its structural cases.
pub(crate) fn recorded(wide: bool) -> &'static [Recorded] {
    static KERNELS: [OnceLock<Vec<Recorded>>; 2] = [OnceLock::new(), OnceLock::new()];
    KERNELS[usize::from(wide)].get_or_init(|| {
        let able = gpu_settings()
            .into_iter()
            .filter(|settings| settings.info.dtypes.contains(&DType::F64));
        let Some(settings) = able.min_by_key(is_slow) else { return Vec::new() };
        let recorder = Arc::new(Recorder {
            inner: settings.backend.clone().unwrap(),
            sources: Mutex::default(),
        });
        let settings = Settings { backend: Some(recorder.clone()), ..settings };
        let (device, mut kernels) =
            (Device::with(if wide { widened(settings) } else { settings }), Vec::new());
        for case in cases().iter().filter(|case| !wide || is_structural(case)) {
            case.run(&device)
                .unwrap_or_else(|error| panic!("{device:?}: {}: {error}", case.name()));
            kernels.extend(
                recorder
                    .sources
                    .lock()
                    .drain(..)
                    .map(|source| Recorded { case: case.name().into(), source }),
            );
        }
        kernels
    })
}

struct Recorder {
    inner: Arc<dyn Backend>,
    sources: Mutex<Vec<Source>>,
}

impl Memory for Recorder {
    fn splits(&self) -> bool {
        self.inner.splits()
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        self.inner.allocate(bytes)
    }

    fn upload(&self, to: Region, data: &[u8]) -> Result<()> {
        self.inner.upload(to, data)
    }

    fn download(&self, from: Region, into: &mut [u8]) -> Result<()> {
        self.inner.download(from, into)
    }
}

impl Backend for Recorder {
    fn info(&self) -> &DeviceInfo {
        self.inner.info()
    }

    fn limits(&self) -> Limits {
        self.inner.limits()
    }

    fn compiler_input(&self, source: &Source) -> Result<String> {
        self.inner.compiler_input(source)
    }

    fn compile(&self, source: &Source) -> Result<(Handle, Option<Vec<u8>>)> {
        self.sources.lock().push(source.clone());
        self.inner.compile(source)
    }

    fn load(&self, source: &Source, binary: &[u8]) -> Result<Handle> {
        self.inner.load(source, binary)
    }

    fn launch(
        &self,
        kernel: &Handle,
        arguments: &[u8],
        buffers: &[Region],
        grid: [u32; 3],
    ) -> Result<()> {
        self.inner.launch(kernel, arguments, buffers, grid)
    }

    fn clear(&self, region: Region) -> Result<()> {
        self.inner.clear(region)
    }

    fn synchronize(&self) -> Result<()> {
        self.inner.synchronize()
    }

    fn time(&self, queue: &mut dyn FnMut()) -> Result<Duration> {
        self.inner.time(queue)
    }
}
