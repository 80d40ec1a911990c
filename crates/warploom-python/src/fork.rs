//! A forked child has its parent's devices but none of their threads, the CPU's included. So it may neither use
//! them, nor free them, nor open others.

use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::prelude::*;

use crate::failure::{Result, failure};

static HAS_STARTED: AtomicBool = AtomicBool::new(false);
static IS_ORPHANED: AtomicBool = AtomicBool::new(false);

/// Comes before anything that may start a driver or a thread.
pub(crate) fn start() -> Result<()> {
    check().map(|()| HAS_STARTED.store(true, Relaxed))
}

pub(crate) fn check() -> Result<()> {
    match IS_ORPHANED.load(Relaxed) {
        false => Ok(()),
        true => Err(failure!(
            Unavailable,
            "this process was forked after its parent had opened a device, and drivers do not survive that; \
             start it with multiprocessing's 'spawn' or 'forkserver'"
        )),
    }
}

/// Is called in each child.
#[pyfunction]
pub(crate) fn note_fork() {
    IS_ORPHANED.store(HAS_STARTED.load(Relaxed), Relaxed);
}

/// Something of a device's, which such a child cannot reach and does not drop.
pub(crate) struct Unforked<T>(ManuallyDrop<T>);

impl<T> Unforked<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }

    pub(crate) fn get(&self) -> Result<&T> {
        check().map(|()| &*self.0)
    }
}

impl<T> Drop for Unforked<T> {
    fn drop(&mut self) {
        if !IS_ORPHANED.load(Relaxed) {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.0) }
        }
    }
}
