//! NVIDIA cards through the CUDA driver. Kernels are translated to CUDA C and compiled by NVRTC.

mod describe;
mod driver;
mod launch;
mod launcher;
pub(crate) mod nvrtc;
mod search;
mod staging;

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys;
use parking_lot::Mutex;

pub(super) use self::describe::find;
use self::driver::{Buffer, Event, Queue, check};
use self::launch::{Kernel, Launch};
use self::launcher::Launcher;
use self::staging::Staging;
use super::rtc::Compiler;
use super::{Backend, DeviceInfo, Handle, Limits, Memory, Region, Source, own};
use crate::error::Result;

/// The driver stages an upload this small by itself, without waiting for the queue.
const INLINE_UPLOAD: usize = 64 << 10;

struct Cuda {
    info: DeviceInfo,
    limits: Limits,
    nvrtc: Compiler,
    queue: Arc<Queue>,
    launcher: Launcher,
    /// Idle staging buffers. A copy takes one out, so that no lock is held while it waits.
    staging: Mutex<Vec<Staging>>,
}

fn address(region: &Region) -> sys::CUdeviceptr {
    own::<Buffer>(region.buffer).raw + region.offset as u64
}

impl Cuda {
    fn staged(&self, copy: impl FnOnce(&mut Staging) -> Result<()>) -> Result<()> {
        let idle = self.staging.lock().pop();
        let mut staging = idle.map_or_else(|| Staging::new(&self.queue), Ok)?;
        let copied = copy(&mut staging);
        self.staging.lock().push(staging);
        copied
    }
}

impl Memory for Cuda {
    fn splits(&self) -> bool {
        true
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        Ok(Arc::new(Buffer::allocate(&self.queue, bytes)?))
    }

    fn upload(&self, to: Region, data: &[u8]) -> Result<()> {
        assert!(data.len() <= to.bytes);
        // SAFETY: the region has room. The driver has copied pageable memory when it returns.
        unsafe {
            if data.len() > INLINE_UPLOAD {
                return self.staged(|staging| staging.upload(address(&to), data));
            }
            let stream = self.queue.enter()?;
            check(sys::cuMemcpyHtoDAsync_v2(address(&to), data.as_ptr().cast(), data.len(), stream))
        }
    }

    fn download(&self, from: Region, into: &mut [u8]) -> Result<()> {
        assert_eq!(into.len(), from.bytes);
        // SAFETY: the region holds that many bytes.
        self.staged(|staging| unsafe { staging.download(address(&from), into) })
    }
}

impl Backend for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn limits(&self) -> Limits {
        self.limits.clone()
    }

    fn compiler_input(&self, source: &Source) -> Result<String> {
        Ok(self.nvrtc.unit(source)?.to_string())
    }

    fn compile(&self, source: &Source) -> Result<(Handle, Option<Vec<u8>>)> {
        let (image, _log) = self.nvrtc.compile(source)?;
        Ok((self.load(source, &image)?, Some(image)))
    }

    fn load(&self, source: &Source, binary: &[u8]) -> Result<Handle> {
        // SAFETY: the binary is NVRTC's whole output; the cache verifies what it reads back.
        Ok(Arc::new(unsafe { Kernel::load(&self.queue, binary, source) }?))
    }

    fn launch(
        &self,
        kernel: &Handle,
        arguments: &[u8],
        buffers: &[Region],
        grid: [u32; 3],
    ) -> Result<()> {
        // SAFETY: a shader stays in its bindings, which were made for its signature. Whoever
        // launches native code has vouched for the same.
        let launch = unsafe { Launch::new(kernel, grid, arguments, buffers.iter().map(address)) };
        self.launcher.launch(launch)
    }

    fn clear(&self, region: Region) -> Result<()> {
        // SAFETY: a region lies within its buffer.
        check(unsafe {
            sys::cuMemsetD8Async(address(&region), 0, region.bytes, self.queue.enter()?)
        })
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()
    }

    fn time(&self, queue: &mut dyn FnMut()) -> Result<Duration> {
        let (start, end) = (Event::create(&self.queue)?, Event::create(&self.queue)?);
        start.record()?;
        queue();
        end.record()?;
        Ok(Duration::from_secs_f64(f64::from(end.milliseconds_since(&start)?) / 1e3))
    }
}
