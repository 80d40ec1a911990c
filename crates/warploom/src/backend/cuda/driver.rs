//! Owned objects of the CUDA driver API.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys;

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

thread_local! {
    /// Whether this is a launcher's thread, which must not wait for itself.
    static REPAYS: Cell<bool> = const { Cell::new(false) };
}

/// A device's primary context, which other libraries in the process share, and a stream of our own.
pub(super) struct Queue {
    card: Card,
    context: sys::CUcontext,
    stream: sys::CUstream,
    /// How many launches have been handed to the launcher's thread, and how many it has issued.
    handed: AtomicU64,
    issued: AtomicU64,
    /// The first of those that failed. What came after it is wrong too, so it is final.
    failure: OnceLock<Error>,
}

impl Queue {
    pub(super) fn new(card: Card) -> Result<Arc<Self>> {
        // SAFETY: the device is valid, and `drop` releases the context.
        let context = query(|out| unsafe { sys::cuDevicePrimaryCtxRetain(out, card.0) })?;
        let mut queue = Self {
            card,
            context,
            stream: null_mut(),
            handed: 0.into(),
            issued: 0.into(),
            failure: OnceLock::new(),
        };
        queue.enter()?;
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is current.
        queue.stream = query(|out| unsafe { sys::cuStreamCreate(out, flags) })?;
        Ok(Arc::new(queue))
    }

    /// Makes the context current on this thread, as every call needs, and gives the stream, with
    /// all that has been launched on it.
    pub(super) fn enter(&self) -> Result<sys::CUstream> {
        self.make_current()?;
        self.catch_up(0)?;
        Ok(self.stream)
    }

    fn make_current(&self) -> Result<()> {
        // SAFETY: the context lives as long as `self`.
        check(unsafe { sys::cuCtxSetCurrent(self.context) })
    }

    /// Notes a launch that [`Self::repay`] will be given.
    pub(super) fn owe(&self) {
        self.handed.fetch_add(1, Ordering::AcqRel);
    }

    pub(super) fn owed(&self) -> u64 {
        self.handed.load(Ordering::Acquire).saturating_sub(self.issued.load(Ordering::Acquire))
    }

    /// Has `issue` start `count` of the launches that are owed. Only one thread ever does.
    pub(super) fn repay(&self, count: usize, issue: impl FnOnce(sys::CUstream) -> Result<()>) {
        REPAYS.set(true);
        if let Err(error) = self.enter().and_then(issue) {
            self.failure.get_or_init(|| error);
        }
        self.issued.fetch_add(count as u64, Ordering::AcqRel);
    }

    /// Waits until at most `slack` of the launches owed so far remain.
    pub(super) fn catch_up(&self, slack: u64) -> Result<()> {
        let goal = self.handed.load(Ordering::Acquire).saturating_sub(slack);
        while self.issued.load(Ordering::Acquire) < goal && !REPAYS.get() {
            std::thread::yield_now();
        }
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// It waits even after a failure, since objects are destroyed on the strength of it.
    pub(super) fn synchronize(&self) -> Result<()> {
        let entered = self.enter();
        // SAFETY: the stream lives as long as `self`.
        entered.and(check(unsafe { sys::cuStreamSynchronize(self.stream) }))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: everything made on this queue holds it, so nothing is left to use it.
        unsafe {
            if self.make_current().is_ok() && !self.stream.is_null() {
                let _ = sys::cuStreamDestroy_v2(self.stream);
            }
            let _ = sys::cuDevicePrimaryCtxRelease_v2(self.card.0);
        }
    }
}

/// A driver object that is destroyed once the work queued before its drop has run.
pub(super) struct Owned<T: Copy> {
    pub(super) raw: T,
    queue: Arc<Queue>,
    destroy: unsafe fn(T) -> sys::CUresult,
}

// SAFETY: the driver API is thread-safe, and each use first makes the context current.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}
// SAFETY: as above.
unsafe impl<T: Copy> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T: Copy> Sync for Owned<T> {}

impl<T: Copy> Owned<T> {
    pub(super) fn new(
        queue: &Arc<Queue>,
        create: impl FnOnce(*mut T) -> sys::CUresult,
        destroy: unsafe fn(T) -> sys::CUresult,
    ) -> Result<Self> {
        queue.enter()?;
        Ok(Self { raw: query(create)?, queue: queue.clone(), destroy })
    }
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        let _ = self.queue.synchronize();
        // SAFETY: the context is current, and no queued work is left to use the object.
        let _ = unsafe { (self.destroy)(self.raw) };
    }
}

pub(super) type Buffer = Owned<sys::CUdeviceptr>;

impl Buffer {
    pub(super) fn allocate(queue: &Arc<Queue>, bytes: usize) -> Result<Self> {
        // SAFETY: `new` makes the context current.
        Self::new(queue, |out| unsafe { sys::cuMemAlloc_v2(out, bytes) }, sys::cuMemFree_v2)
    }
}

/// Page-locked host memory.
pub(super) type Pinned = Owned<*mut c_void>;

impl Pinned {
    pub(super) fn pin(queue: &Arc<Queue>, bytes: usize) -> Result<Self> {
        // SAFETY: `new` makes the context current.
        Self::new(queue, |out| unsafe { sys::cuMemHostAlloc(out, bytes, 0) }, sys::cuMemFreeHost)
    }
}

pub(super) type Event = Owned<sys::CUevent>;

impl Event {
    pub(super) fn create(queue: &Arc<Queue>) -> Result<Self> {
        // SAFETY: `new` makes the context current.
        Self::new(queue, |out| unsafe { sys::cuEventCreate(out, 0) }, sys::cuEventDestroy_v2)
    }

    pub(super) fn record(&self) -> Result<()> {
        // SAFETY: the event and the stream are of the current context.
        check(unsafe { sys::cuEventRecord(self.raw, self.queue.enter()?) })
    }

    /// Returns at once if the event was never recorded.
    pub(super) fn wait(&self) -> Result<()> {
        self.queue.enter()?;
        // SAFETY: the event is of the current context.
        check(unsafe { sys::cuEventSynchronize(self.raw) })
    }

    pub(super) fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        self.wait()?;
        // SAFETY: both events are of the current context.
        query(|out| unsafe { sys::cuEventElapsedTime(out, start.raw, self.raw) })
    }
}
