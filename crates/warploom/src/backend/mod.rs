//! Drivers. A backend allocates, copies, compiles and launches; it knows no ops.
//!
//! Each backend has one queue, and runs what it is given in the order given, from any thread.

#[cfg(feature = "cuda")]
pub(crate) mod cuda;
#[cfg(feature = "hip")]
mod hip;
mod info;
mod limits;
#[cfg(feature = "opencl")]
mod opencl;
#[cfg(any(feature = "cuda", feature = "hip"))]
pub(crate) mod rtc;
mod source;
#[cfg(feature = "wgpu")]
mod wgpu;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

pub use info::{DeviceInfo, DeviceKind, Driver, MatrixUnit, Precision};
pub(crate) use limits::Limits;
pub(crate) use source::{Code, Parameter, Signature, Source, Unit};

use crate::error::{Result, error};

/// Threads that a workgroup can have on every device, and the most that a kernel asks for.
pub(crate) const THREADS: u32 = 256;

/// The size to which a buffer is padded, so that a kernel may read and write whole vectors.
pub(crate) fn padded(bytes: usize) -> usize {
    bytes.max(1).next_multiple_of(128)
}

/// A driver's object, such as a buffer or a kernel, which is released when dropped.
pub(crate) type Handle = Arc<dyn Any + Send + Sync>;

/// The object behind a handle that this backend made.
pub(crate) fn own<T: Any>(handle: &Handle) -> &T {
    handle.downcast_ref().expect("a handle stays with the device that made it")
}

/// A range of a buffer, in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub(crate) buffer: &'a Handle,
    pub(crate) offset: usize,
    pub(crate) bytes: usize,
}

/// A device's memory.
pub(crate) trait Memory: Send + Sync {
    /// Whether one buffer can serve several tensors.
    fn splits(&self) -> bool;

    fn allocate(&self, bytes: usize) -> Result<Handle>;

    /// Queues a copy of `data` to the start of `to`, a block that nothing has used yet.
    fn upload(&self, to: Region, data: &[u8]) -> Result<()>;

    /// Waits for the work queued so far, and copies `from`.
    fn download(&self, from: Region, into: &mut [u8]) -> Result<()>;
}

/// A GPU.
pub(crate) trait Backend: Memory {
    fn info(&self) -> &DeviceInfo;

    fn limits(&self) -> Limits;

    /// What the driver's compiler is given for `source`: with [`Self::info`], all that decides
    /// the binary.
    fn compiler_input(&self, source: &Source) -> Result<String>;

    /// A kernel, and a binary for [`Self::load`] if the driver gives one.
    fn compile(&self, source: &Source) -> Result<(Handle, Option<Vec<u8>>)>;

    /// A kernel from a binary that [`Self::compile`] gave for the same source and device.
    fn load(&self, source: &Source, binary: &[u8]) -> Result<Handle>;

    /// Queues `grid` workgroups. The arguments and the buffers are those of the source's signature.
    fn launch(
        &self,
        kernel: &Handle,
        arguments: &[u8],
        buffers: &[Region],
        grid: [u32; 3],
    ) -> Result<()>;

    /// Queues a fill with zeros.
    fn clear(&self, region: Region) -> Result<()>;

    /// Waits for the work queued so far.
    fn synchronize(&self) -> Result<()>;

    /// The time between device timestamps around what `queue` queues.
    fn time(&self, queue: &mut dyn FnMut()) -> Result<Duration>;
}

/// A GPU that a driver has found, but not opened.
pub(crate) struct Found {
    pub(crate) info: DeviceInfo,
    pub(crate) open: Box<dyn FnOnce() -> Result<Arc<dyn Backend>>>,
}

/// A driver's devices by number, each found or refused with the reason.
pub(crate) fn find(driver: Driver) -> Result<Vec<Result<Found>>> {
    let found: Result<Vec<Result<Found>>> = match driver {
        #[cfg(feature = "cuda")]
        Driver::Cuda => cuda::find(),
        #[cfg(feature = "hip")]
        Driver::Hip => hip::find(),
        #[cfg(feature = "opencl")]
        Driver::OpenCl => opencl::find(),
        #[cfg(feature = "wgpu")]
        Driver::Metal | Driver::Vulkan | Driver::Dx12 => wgpu::find(driver),
        _ => Err(error!(Unavailable, "this build leaves it out; enable its cargo feature")),
    };
    let numbered = |(index, device): (usize, Result<Found>)| {
        device.map_err(|e| e.of(format_args!("{driver}:{index}")))
    };
    Ok(found.map_err(|reason| reason.of(driver))?.into_iter().enumerate().map(numbered).collect())
}
