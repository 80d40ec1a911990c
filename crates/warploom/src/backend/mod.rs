//! Drivers. A backend allocates, copies, compiles and launches; it knows no ops.
//!
//! A queue runs what it is given in the order given, from any thread. Queues are ordered against
//! each other by marks alone.

#[cfg(feature = "cuda")]
pub(crate) mod cuda;
#[cfg(feature = "hip")]
mod hip;
mod info;
#[cfg(any(feature = "cuda", feature = "hip", feature = "nvml"))]
mod library;
mod limits;
mod meter;
#[cfg(feature = "nvml")]
mod nvml;
#[cfg(feature = "opencl")]
mod opencl;
mod queue;
#[cfg(any(feature = "cuda", feature = "hip"))]
pub(crate) mod rtc;
mod sharing;
mod source;
mod tensor_map;
#[cfg(feature = "wgpu")]
mod wgpu;

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use info::{DeviceInfo, DeviceKind, Driver, MatrixType, MatrixUnit};
pub(crate) use limits::{Cooperative, Limits, TensorCores};
pub(crate) use meter::{Meter, Reading, meter};
pub use queue::Priority;
pub(crate) use queue::{Bindings, Command, Pinned, Script};
pub(crate) use sharing::Sharing;
pub(crate) use source::{Code, Parameter, Signature, Source, Unit};
pub(crate) use tensor_map::{TensorMap, Walk};

use crate::error::{Result, error};

/// Threads that a workgroup can have on every device, and the most that a kernel asks for.
pub(crate) const THREADS: u32 = 256;

/// The size to which a buffer is padded, so that a kernel may read and write whole vectors.
pub(crate) fn padded(bytes: usize) -> usize {
    bytes.max(1).next_multiple_of(128)
}

/// `last`, if the device has yet to reach it, or else a timestamp that `stamp` places.
fn pending_or(
    memory: &dyn Memory,
    last: Option<Handle>,
    stamp: impl FnOnce() -> Result<Handle>,
) -> Result<Handle> {
    match last {
        Some(last) if !memory.is_stamped(&last, false)? => Ok(last),
        _ => stamp(),
    }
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

impl Region<'_> {
    pub(crate) fn part(self, offset: usize, bytes: usize) -> Self {
        assert!(offset + bytes <= self.bytes, "a part lies within its region");
        Self { offset: self.offset + offset, bytes, ..self }
    }
}

/// A device's memory and its queues. The defaults suit one whose queues are all the same.
pub(crate) trait Memory: Send + Sync {
    /// Whether one buffer can serve several tensors.
    fn splits(&self) -> bool;

    /// Whether its queues run side by side. If not, all work runs in the order given, and a copy
    /// is done with the host's memory when the call returns.
    fn overlaps(&self) -> bool {
        false
    }

    /// A buffer, which can be dropped while queued work uses it.
    fn allocate(&self, bytes: usize) -> Result<Handle>;

    fn sharing(&self) -> Option<&dyn Sharing> {
        None
    }

    /// Memory that must not be dropped while queued work uses it. Its size is not zero.
    fn pin(&self, bytes: usize) -> Result<Pinned> {
        Pinned::ordinary(bytes)
    }

    fn queue(&self, _priority: Priority) -> Result<Handle> {
        Ok(Arc::new(()))
    }

    /// Queues a copy from the host, into a block that nothing has read yet.
    ///
    /// # Safety
    /// `from` has as many bytes as `to`. Where queues overlap they are pinned, and stay as they are
    /// until a later mark has passed.
    unsafe fn upload(&self, queue: &Handle, to: Region, from: *const u8) -> Result<()>;

    /// Queues a copy to the host.
    ///
    /// # Safety
    /// As for [`Self::upload`], and nothing else reads those bytes meanwhile.
    unsafe fn download(&self, queue: &Handle, from: Region, to: *mut u8) -> Result<()>;

    /// Queues a copy between two regions of one size, in whole words, which do not overlap.
    fn copy(&self, queue: &Handle, from: Region, to: Region) -> Result<()>;

    /// A mark behind what the queue has been given so far.
    fn mark(&self, queue: &Handle) -> Result<Handle>;

    /// Has what the queue is given from now on wait for another queue's mark.
    fn follow(&self, _queue: &Handle, _mark: &Handle) -> Result<()> {
        Ok(())
    }

    /// Whether the work before the mark has ended, which it has if the call `waits`. This is where
    /// a failure of that work shows.
    fn has_passed(&self, mark: &Handle, waits: bool) -> Result<bool>;

    /// The timestamps before and after what `work` gives the queue. `last` is the queue's latest
    /// command, if that is a timestamp; until it has passed, it can serve as the first.
    fn stamped(
        &self,
        _queue: &Handle,
        _last: Option<Handle>,
        work: &mut dyn FnMut(),
    ) -> Result<[Handle; 2]> {
        let start = Instant::now();
        work();
        Ok([Arc::new(start), Arc::new(Instant::now())])
    }

    /// Whether a timestamp can serve as a mark.
    fn stamps_are_marks(&self) -> bool {
        false
    }

    /// Whether a timestamp can be read, which it can if the call `waits`.
    fn is_stamped(&self, _stamp: &Handle, _waits: bool) -> Result<bool> {
        Ok(true)
    }

    /// The seconds from one readable timestamp to another, of any queue. They may be negative.
    fn between(&self, from: &Handle, to: &Handle) -> Result<f64> {
        let (from, to) = (*own::<Instant>(from), *own::<Instant>(to));
        Ok((to - from).as_secs_f64() - (from - to).as_secs_f64())
    }

    /// Waits for a pair of timestamps, and gives the seconds between them.
    fn elapsed(&self, [start, end]: &[Handle; 2]) -> Result<f64> {
        self.is_stamped(end, true).and(self.is_stamped(start, true))?;
        Ok(self.between(start, end)?.max(0.0))
    }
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
        queue: &Handle,
        kernel: &Handle,
        arguments: &[u8],
        buffers: &[Region],
        grid: [u32; 3],
    ) -> Result<()>;

    /// Queues each of the script's launches.
    fn replay(&self, queue: &Handle, script: &Script, buffers: &[Region]) -> Result<()> {
        script.commands.iter().try_for_each(|it| {
            self.launch(queue, &it.kernel, &it.arguments, &it.regions(buffers), it.grid)
        })
    }

    /// Holds the queue up for a moment, where a kernel's first launch takes the host so long that the device
    /// would wait for it behind a timestamp.
    fn pause(&self, _queue: &Handle) -> Result<()> {
        Ok(())
    }

    /// Queues a fill with zeros.
    fn clear(&self, queue: &Handle, region: Region) -> Result<()>;

    /// The time that passes on the device from before what `work` gives the queue to after it.
    fn time(&self, queue: &Handle, work: &mut dyn FnMut()) -> Result<Duration> {
        self.elapsed(&self.stamped(queue, None, work)?).map(Duration::from_secs_f64)
    }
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
