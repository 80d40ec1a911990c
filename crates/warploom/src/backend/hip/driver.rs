//! Owned objects of the HIP runtime.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;
use std::sync::Arc;

use super::api::{ERROR_OUT_OF_MEMORY, Object, Runtime, STREAM_NON_BLOCKING, Status};
use crate::error::{Error, ErrorKind, Result};

impl Runtime {
    pub(super) fn check(&self, status: Status) -> Result<()> {
        let kind = match status {
            0 => return Ok(()),
            ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            _ => ErrorKind::Driver,
        };
        // SAFETY: the runtime gives a static string for any number.
        let text = unsafe { CStr::from_ptr((self.hipGetErrorString)(status)) };
        Err(Error::new(kind, format!("{} ({status})", text.to_string_lossy())))
    }

    /// The value that a call writes through its first argument. Zeros must be a valid `T`.
    pub(super) fn query<T: Copy>(&self, call: impl FnOnce(*mut T) -> Status) -> Result<T> {
        let mut value = std::mem::MaybeUninit::zeroed();
        self.check(call(value.as_mut_ptr()))?;
        // SAFETY: only numbers, pointers and structs of them are asked for.
        Ok(unsafe { value.assume_init() })
    }
}

/// A device, and a stream of our own on it.
pub(super) struct Queue {
    pub(super) runtime: Arc<Runtime>,
    device: c_int,
    stream: Object,
}

impl Queue {
    pub(super) fn new(runtime: Arc<Runtime>, device: c_int) -> Result<Arc<Self>> {
        // SAFETY: the device exists, and `drop` destroys the stream.
        let stream = unsafe {
            runtime.check((runtime.hipSetDevice)(device))?;
            runtime.query(|out| (runtime.hipStreamCreateWithFlags)(out, STREAM_NON_BLOCKING))?
        };
        Ok(Arc::new(Self { runtime, device, stream }))
    }

    /// Makes a call that is given the stream, with the device current on this thread.
    pub(super) fn call(&self, call: impl FnOnce(&Runtime, Object) -> Status) -> Result<()> {
        // SAFETY: the device exists.
        self.runtime.check(unsafe { (self.runtime.hipSetDevice)(self.device) })?;
        self.runtime.check(call(&self.runtime, self.stream))
    }

    pub(super) fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream lives as long as `self`.
        self.call(|hip, stream| unsafe { (hip.hipStreamSynchronize)(stream) })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: everything made on this queue holds it, so nothing is left to use it.
        let _ = self.call(|hip, stream| unsafe { (hip.hipStreamDestroy)(stream) });
    }
}

/// An object that is destroyed once the work queued before its drop has run.
pub(super) struct Owned {
    pub(super) raw: Object,
    queue: Arc<Queue>,
    destroy: unsafe extern "C" fn(Object) -> Status,
}

// SAFETY: the runtime is thread-safe, and each use first makes the device current.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}
// SAFETY: as above.
unsafe impl Send for Owned {}
// SAFETY: as above.
unsafe impl Sync for Owned {}

impl Owned {
    pub(super) fn new(
        queue: &Arc<Queue>,
        create: impl FnOnce(*mut Object) -> Status,
        destroy: unsafe extern "C" fn(Object) -> Status,
    ) -> Result<Self> {
        let mut raw = null_mut();
        queue.call(|_, _| create(&mut raw))?;
        Ok(Self { raw, queue: queue.clone(), destroy })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.queue.synchronize();
        // SAFETY: no queued work is left to use the object.
        let _ = self.queue.call(|_, _| unsafe { (self.destroy)(self.raw) });
    }
}
