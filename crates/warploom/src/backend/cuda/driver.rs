//! Owned objects of the CUDA driver API.

use std::ffi::{CStr, c_int};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::api::{
    Address, CU_EVENT_DISABLE_TIMING, CUDA_ERROR_NOT_READY, CUDA_ERROR_OUT_OF_MEMORY, CUDA_SUCCESS,
    Object, Status, cuda, load,
};
use super::queue::Queue;
use crate::error::{Error, ErrorKind, Result, error};

pub(super) fn check(status: Status) -> Result<()> {
    let kind = match status {
        CUDA_SUCCESS => return Ok(()),
        CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        _ => ErrorKind::Driver,
    };
    let mut text = std::ptr::null();
    // SAFETY: the driver sets `text` to a static string, or leaves it null.
    let text = unsafe {
        let _ = (cuda().cuGetErrorString)(status, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    Err(Error::new(kind, format!("{} ({status})", text.to_string_lossy())))
}

/// The value that a driver call writes through its first argument.
pub(super) fn query<T>(call: impl FnOnce(*mut T) -> Status) -> Result<T> {
    let mut value = std::mem::MaybeUninit::uninit();
    check(call(value.as_mut_ptr()))?;
    // SAFETY: a call that succeeds has written its result.
    Ok(unsafe { value.assume_init() })
}

/// A device. One exists only after the driver has been loaded and initialised.
#[derive(Clone, Copy)]
pub(super) struct Card(c_int);

impl Card {
    /// The driver's CUDA version, and its devices.
    pub(super) fn all() -> Result<((i32, i32), Vec<Self>)> {
        load()?;
        // SAFETY: the calls only write through their pointers.
        unsafe {
            check((cuda().cuInit)(0))
                .map_err(|e| error!(Unavailable, "the driver does not start: {e}"))?;
            let version = query(|out| (cuda().cuDriverGetVersion)(out))?;
            let count = query(|out| (cuda().cuDeviceGetCount)(out))?;
            let cards =
                (0..count).map(|index| query(|out| (cuda().cuDeviceGet)(out, index)).map(Self));
            Ok(((version / 1000, version % 1000 / 10), cards.collect::<Result<_>>()?))
        }
    }

    pub(super) fn name(self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the driver writes at most 255 of the bytes.
        check(unsafe { (cuda().cuDeviceGetName)(name.as_mut_ptr().cast(), 255, self.0) })?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }

    pub(super) fn uuid(self) -> Result<[u8; 16]> {
        // SAFETY: the device is valid.
        query(|out| unsafe { (cuda().cuDeviceGetUuid_v2)(out, self.0) })
    }

    pub(super) fn memory(self) -> Result<usize> {
        // SAFETY: the device is valid.
        query(|out| unsafe { (cuda().cuDeviceTotalMem_v2)(out, self.0) })
    }

    pub(super) fn attribute(self, attribute: c_int) -> Result<usize> {
        // SAFETY: the device is valid.
        query(|out| unsafe { (cuda().cuDeviceGetAttribute)(out, attribute, self.0) })
            .map(|v| v as usize)
    }
}

/// A device's primary context, which other libraries in the process share.
pub(super) struct Context {
    card: Card,
    pub(super) raw: Object,
    queues: Mutex<Vec<Weak<Queue>>>,
    /// The first launch that failed on a launcher's thread. Work on any queue may have depended on
    /// it, so it is final.
    pub(super) failure: OnceLock<Error>,
}

impl Context {
    pub(super) fn retain(card: Card) -> Result<Arc<Self>> {
        // SAFETY: the device is valid, and `drop` releases the context.
        let raw = query(|out| unsafe { (cuda().cuDevicePrimaryCtxRetain)(out, card.0) })?;
        Ok(Arc::new(Self { card, raw, queues: Mutex::default(), failure: OnceLock::new() }))
    }

    /// Makes it current on this thread, as every call needs.
    pub(super) fn enter(&self) -> Result<Entered> {
        // SAFETY: the first call only writes the pointer, and the context lives as long as `self`.
        unsafe {
            let current = query(|out| (cuda().cuCtxGetCurrent)(out))?;
            let theirs = (current != self.raw).then_some(current);
            theirs.map_or(Ok(()), |_| check((cuda().cuCtxSetCurrent)(self.raw)))?;
            Ok(Entered { theirs })
        }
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

/// While it lives, a context is current. Other libraries take that for their device, so theirs is then put back.
#[must_use]
pub(super) struct Entered {
    theirs: Option<Object>,
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: it was current a moment ago, or is null.
        let _ = self.theirs.map(|context| unsafe { (cuda().cuCtxSetCurrent)(context) });
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: everything made in the context holds it, so nothing is left to use it.
        let _ = unsafe { (cuda().cuDevicePrimaryCtxRelease_v2)(self.card.0) };
    }
}

/// A driver object, which is destroyed when dropped.
pub(super) struct Owned<T: Copy> {
    pub(super) raw: T,
    pub(super) context: Arc<Context>,
    destroy: unsafe extern "C" fn(T) -> Status,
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
        create: impl FnOnce(*mut T) -> Status,
        destroy: unsafe extern "C" fn(T) -> Status,
    ) -> Result<Self> {
        let mut owned = Self::detached(context, create, destroy)?;
        owned.outlives_work = true;
        Ok(owned)
    }

    /// An object that the driver itself keeps for as long as work uses it.
    pub(super) fn detached(
        context: &Arc<Context>,
        create: impl FnOnce(*mut T) -> Status,
        destroy: unsafe extern "C" fn(T) -> Status,
    ) -> Result<Self> {
        let _entered = context.enter()?;
        Ok(Self { raw: query(create)?, context: context.clone(), destroy, outlives_work: false })
    }
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        if self.outlives_work {
            self.context.drain();
        }
        // SAFETY: the context is current, and no queued work is left to miss the object.
        let _ = self.context.enter().map(|_entered| unsafe { (self.destroy)(self.raw) });
    }
}

pub(super) type Buffer = Owned<Address>;

impl Buffer {
    /// One that another library frees.
    pub(super) fn borrowed(context: &Arc<Context>, raw: Address) -> Self {
        extern "C" fn leave(_: Address) -> Status {
            CUDA_SUCCESS
        }
        Self { raw, context: context.clone(), destroy: leave, outlives_work: false }
    }
}

pub(super) type Event = Owned<Object>;

impl Event {
    /// One that is `timed` costs more.
    pub(super) fn unrecorded(context: &Arc<Context>, timed: bool) -> Result<Self> {
        let flags = if timed { 0 } else { CU_EVENT_DISABLE_TIMING };
        // SAFETY: `detached` makes the context current.
        let create = |out| unsafe { (cuda().cuEventCreate)(out, flags) };
        Self::detached(context, create, cuda().cuEventDestroy_v2)
    }

    /// An event behind the work that `queue` has so far.
    pub(super) fn record(queue: &Queue, timed: bool) -> Result<Self> {
        queue.with(|stream| {
            let event = Self::unrecorded(queue.context(), timed)?;
            // SAFETY: the context is current, and the stream is of that context.
            check(unsafe { (cuda().cuEventRecord)(event.raw, stream) }).map(|()| event)
        })
    }

    pub(super) fn has_passed(&self, waits: bool) -> Result<bool> {
        let _entered = self.context.enter()?;
        let ask = if waits { cuda().cuEventSynchronize } else { cuda().cuEventQuery };
        // SAFETY: the event is of the current context.
        match unsafe { ask(self.raw) } {
            CUDA_ERROR_NOT_READY => Ok(false),
            status => check(status).and(self.context.health()).map(|()| true),
        }
    }

    pub(super) fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        let _entered = self.context.enter()?;
        // SAFETY: both events are of the current context.
        query(|out| unsafe { (cuda().cuEventElapsedTime)(out, start.raw, self.raw) })
    }
}
