//! A backend that also compiles each of its kernels for an NVIDIA card, which needs no card.

use std::sync::Arc;
use std::time::Duration;

use crate::backend::cuda::nvrtc::Nvrtc;
use crate::backend::{Backend, Handle, Limits, Memory, Region, Source};
use crate::error::ensure;
use crate::{DeviceInfo, Result};

pub(crate) struct Mirror {
    inner: Arc<dyn Backend>,
    nvrtc: Nvrtc,
}

impl Mirror {
    /// Compiles for `architecture`, as 90 for sm_90.
    pub(crate) fn new(inner: Arc<dyn Backend>, architecture: i32) -> Result<Self> {
        Ok(Self { inner, nvrtc: Nvrtc::find(architecture, 13)? })
    }
}

impl Memory for Mirror {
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

impl Backend for Mirror {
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
        let (_, log) = self.nvrtc.compile(&source.wgsl)?;
        let mut reports = log.lines().filter(|line| line.contains("spill stores")).peekable();
        let clean =
            reports.peek().is_some() && reports.all(|line| line.contains(" 0 bytes spill stores"));
        ensure!(
            clean,
            Driver,
            "it spills registers: {:?}",
            log.lines()
                .filter(|line| line.contains("spill") || line.contains("Used"))
                .collect::<Vec<_>>()
        );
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
        grid: [u32; 2],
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
