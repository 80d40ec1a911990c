//! Owned objects of the CUDA driver API.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock, Weak};

use cudarc::driver::sys;
use parking_lot::Mutex;

use super::queue::Queue;
use crate::error::{Error, ErrorKind, Result, ensure, error};

pub(super) fn check(status: sys::CUresult) -> Result<()> {
    let kind = match status {
        sys::CUresult::CUDA_SUCCESS => return Ok(()),
        sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        _ => ErrorKind::Driver,
    };
    let mut text = std::ptr::null();
    // SAFETY: the driver sets `text` to a static string, or leaves it null.
    let text = unsafe {
        let _ = sys::cuGetErrorString(status, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    Err(Error::new(kind, format!("{} ({status:?})", text.to_string_lossy())))
}

/// The value that a driver call writes through its first argument.
pub(super) fn query<T>(call: impl FnOnce(*mut T) -> sys::CUresult) -> Result<T> {
    let mut value = std::mem::MaybeUninit::uninit();
    check(call(value.as_mut_ptr()))?;
    // SAFETY: a call that succeeds has written its result.
    Ok(unsafe { value.assume_init() })
}

/// A device. One exists only after the driver has been loaded and initialised.
#[derive(Clone, Copy)]
pub(super) struct Card(sys::CUdevice);

impl Card {
    /// The driver's CUDA version, and its devices.
    pub(super) fn all() -> Result<((i32, i32), Vec<Self>)> {
        // SAFETY: this loads NVIDIA's library, whose initialisers are sound. The calls after it
        // panic without the library, and otherwise only write through the pointer given.
        unsafe {
            ensure!(sys::is_culib_present(), Unavailable, "no NVIDIA driver is installed");
            check(sys::cuInit(0))
                .map_err(|e| error!(Unavailable, "the driver does not start: {e}"))?;
            let version = query(|out| sys::cuDriverGetVersion(out))?;
            let count = query(|out| sys::cuDeviceGetCount(out))?;
            let cards = (0..count).map(|index| query(|out| sys::cuDeviceGet(out, index)).map(Self));
            Ok(((version / 1000, version % 1000 / 10), cards.collect::<Result<_>>()?))
        }
    }

    pub(super) fn name(self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the driver writes at most 255 of the bytes.
        check(unsafe { sys::cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.0) })?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }

    pub(super) fn uuid(self) -> Result<[u8; 16]> {
        // SAFETY: the device is valid.
        let uuid = query(|out| unsafe { sys::cuDeviceGetUuid_v2(out, self.0) })?;
        Ok(bytemuck::cast(uuid.bytes))
    }

    pub(super) fn memory(self) -> Result<usize> {
        // SAFETY: the device is valid.
        query(|out| unsafe { sys::cuDeviceTotalMem_v2(out, self.0) })
    }

    pub(super) fn attribute(self, attribute: sys::CUdevice_attribute) -> Result<usize> {
        // SAFETY: the device is valid.
        query(|out| unsafe { sys::cuDeviceGetAttribute(out, attribute, self.0) })
            .map(|v| v as usize)
    }
}

/// A device's primary context, which other libraries in the process share.
pub(super) struct Context {
    card: Card,
    pub(super) raw: sys::CUcontext,
    queues: Mutex<Vec<Weak<Queue>>>,
    /// The first launch that failed on a launcher's thread. Work on any queue may have depended on
    /// it, so it is final.
    pub(super) failure: OnceLock<Error>,
}

impl Context {
    pub(super) fn retain(card: Card) -> Result<Arc<Self>> {
        // SAFETY: the device is valid, and `drop` releases the context.
        let raw = query(|out| unsafe { sys::cuDevicePrimaryCtxRetain(out, card.0) })?;
        Ok(Arc::new(Self { card, raw, queues: Mutex::default(), failure: OnceLock::new() }))
    }

    /// Makes it current on this thread, as every call needs.
    pub(super) fn enter(&self) -> Result<()> {
        // SAFETY: the context lives as long as `self`.
        check(unsafe { sys::cuCtxSetCurrent(self.raw) })
    }

    pub(super) fn health(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub(super) fn register(&self, queue: &Arc<Queue>) {
        let mut queues = self.queues.lock();
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(queue));
    }

    /// Waits for our queues, and for no other library's.
    fn drain(&self) {
        let queues = self.queues.lock().clone();
        queues.iter().filter_map(Weak::upgrade).for_each(|queue| queue.drain());
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: everything made in the context holds it, so nothing is left to use it.
        let _ = unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.card.0) };
    }
}

/// A driver object, which is destroyed when dropped.
pub(super) struct Owned<T: Copy> {
    pub(super) raw: T,
    pub(super) context: Arc<Context>,
    destroy: unsafe fn(T) -> sys::CUresult,
    /// Whether the work queued before its drop must end first.
    outlives_work: bool,
}

// SAFETY: the driver API is thread-safe, and each use first makes the context current.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}
// SAFETY: as above.
unsafe impl<T: Copy> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T: Copy> Sync for Owned<T> {}

impl<T: Copy> Owned<T> {
    /// Memory or code, whose drop waits for the work that may use it.
    pub(super) fn new(
        context: &Arc<Context>,
        create: impl FnOnce(*mut T) -> sys::CUresult,
        destroy: unsafe fn(T) -> sys::CUresult,
    ) -> Result<Self> {
        let mut owned = Self::detached(context, create, destroy)?;
        owned.outlives_work = true;
        Ok(owned)
    }

    /// An object that the driver itself keeps for as long as work uses it.
    pub(super) fn detached(
        context: &Arc<Context>,
        create: impl FnOnce(*mut T) -> sys::CUresult,
        destroy: unsafe fn(T) -> sys::CUresult,
    ) -> Result<Self> {
        context.enter()?;
        Ok(Self { raw: query(create)?, context: context.clone(), destroy, outlives_work: false })
    }
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        if self.outlives_work {
            self.context.drain();
        }
        // SAFETY: the context is current, and no queued work is left to miss the object.
        let _ = self.context.enter().map(|()| unsafe { (self.destroy)(self.raw) });
    }
}

pub(super) type Buffer = Owned<sys::CUdeviceptr>;

impl Buffer {
    /// One that another library frees.
    pub(super) fn borrowed(context: &Arc<Context>, raw: sys::CUdeviceptr) -> Self {
        let destroy = |_| sys::CUresult::CUDA_SUCCESS;
        Self { raw, context: context.clone(), destroy, outlives_work: false }
    }
}

pub(super) type Event = Owned<sys::CUevent>;

impl Event {
    /// One that is `timed` costs more.
    pub(super) fn unrecorded(context: &Arc<Context>, timed: bool) -> Result<Self> {
        let flags = if timed { 0 } else { sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 };
        // SAFETY: `detached` makes the context current.
        let create = |out| unsafe { sys::cuEventCreate(out, flags) };
        Self::detached(context, create, sys::cuEventDestroy_v2)
    }

    /// An event behind the work that `queue` has so far.
    pub(super) fn record(queue: &Queue, timed: bool) -> Result<Self> {
        let event = Self::unrecorded(queue.context(), timed)?;
        // SAFETY: the context is current, and the stream is of that context.
        check(unsafe { sys::cuEventRecord(event.raw, queue.enter()?) }).map(|()| event)
    }

    pub(super) fn has_passed(&self, waits: bool) -> Result<bool> {
        self.context.enter()?;
        let ask = if waits { sys::cuEventSynchronize } else { sys::cuEventQuery };
        // SAFETY: the event is of the current context.
        match unsafe { ask(self.raw) } {
            sys::CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => check(status).and(self.context.health()).map(|()| true),
        }
    }

    pub(super) fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        self.context.enter()?;
        // SAFETY: both events are of the current context.
        query(|out| unsafe { sys::cuEventElapsedTime(out, start.raw, self.raw) })
    }
}
