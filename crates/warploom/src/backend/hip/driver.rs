//! Owned objects of the HIP runtime.

use std::ffi::{CStr, c_int};
use std::ops::Deref;
use std::ptr::null_mut;
use std::sync::Arc;

use super::api::{ERROR_OUT_OF_MEMORY, Object, Runtime, Status};
use crate::error::{Error, ErrorKind, Result};

impl Runtime {
    pub(super) fn check(&self, status: Status) -> Result<()> {
        let kind = match status {
            0 => return Ok(()),
            ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            _ => ErrorKind::Driver,
        };
        // SAFETY: it only clears this thread's error, which ROCm 7 would keep for the next library that asks.
        unsafe { (self.hipGetLastError)() };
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

/// A device of a runtime.
pub(super) struct Card {
    pub(super) runtime: Arc<Runtime>,
    pub(super) index: c_int,
}

/// The runtime, while a card is current on this thread. Other libraries go by that, so theirs is then put back.
pub(super) struct Entered<'a> {
    runtime: &'a Runtime,
    theirs: Option<c_int>,
}

impl Card {
    pub(super) fn enter(&self) -> Result<Entered<'_>> {
        let hip = &*self.runtime;
        // SAFETY: the first call only writes the number, and the device exists.
        unsafe {
            let current = hip.query(|out| (hip.hipGetDevice)(out))?;
            let theirs = (current != self.index).then_some(current);
            theirs.map_or(Ok(()), |_| hip.check((hip.hipSetDevice)(self.index)))?;
            Ok(Entered { runtime: hip, theirs })
        }
    }

    pub(super) fn call(&self, call: impl FnOnce(&Runtime) -> Status) -> Result<()> {
        let hip = self.enter()?;
        hip.check(call(&hip))
    }
}

impl Deref for Entered<'_> {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        self.runtime
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        // SAFETY: it was current a moment ago.
        let _ = self.theirs.map(|device| unsafe { (self.hipSetDevice)(device) });
    }
}

/// An object of the runtime, which is destroyed when dropped.
pub(super) struct Owned {
    pub(super) raw: Object,
    card: Arc<Card>,
    destroy: unsafe extern "C" fn(Object) -> Status,
    /// Whether the work queued before its drop must end first.
    outlives_work: bool,
}

// SAFETY: the runtime is thread-safe, and each use first makes the device current.
unsafe impl Send for Owned {}
// SAFETY: as above.
unsafe impl Sync for Owned {}

impl Owned {
    /// Memory or code, whose drop waits for the work that may use it.
    pub(super) fn new(
        card: &Arc<Card>,
        create: impl FnOnce(*mut Object) -> Status,
        destroy: unsafe extern "C" fn(Object) -> Status,
    ) -> Result<Self> {
        let mut owned = Self::detached(card, create, destroy)?;
        owned.outlives_work = true;
        Ok(owned)
    }

    /// An object that the runtime itself keeps for as long as work uses it.
    pub(super) fn detached(
        card: &Arc<Card>,
        create: impl FnOnce(*mut Object) -> Status,
        destroy: unsafe extern "C" fn(Object) -> Status,
    ) -> Result<Self> {
        let mut raw = null_mut();
        card.call(|_| create(&mut raw))?;
        Ok(Self { raw, card: card.clone(), destroy, outlives_work: false })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if self.outlives_work {
            // SAFETY: it only waits.
            let _ = self.card.call(|hip| unsafe { (hip.hipDeviceSynchronize)() });
        }
        // SAFETY: no queued work is left to miss the object.
        let _ = self.card.call(|_| unsafe { (self.destroy)(self.raw) });
    }
}
