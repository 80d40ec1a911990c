//! How the library is called: without the GIL, with no panic let through, and so that Ctrl-C ends a wait.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::prelude::*;
use warploom::{Device, Driver, StreamState};

use crate::failure::{Result, failure};
use crate::fork;

/// How often a wait looks for a signal.
pub(crate) const GLANCE: Duration = Duration::from_millis(20);

thread_local! {
    /// Whether the library has a scope on this thread, which work must not leave.
    static IS_BOUND: Cell<bool> = const { Cell::new(false) };
}

/// For work that is brief, or that only queues.
pub(crate) fn released<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    fork::check()?;
    py.detach(|| caught(work))
}

pub(crate) fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("it has no message");
        Err(failure!(Panicked, "a fault in Warploom itself: {text}"))
    })
}

/// Whether a wait for work on tensors of up to this many elements could take long.
pub(crate) fn may_last(device: &Device, elements: usize) -> bool {
    match device.info().driver {
        Driver::Cpu => elements >= 1 << 18,
        _ => elements >= 1 << 22 || is_busy(device),
    }
}

pub(crate) fn is_busy(device: &Device) -> bool {
    matches!(device.default_stream().state(), StreamState::Busy)
}

/// [`released`], unless `work` is long and this thread takes the signals. Then it has a thread of its own, where it
/// goes on to its end if a signal ends the wait.
pub(crate) fn awaited<T: Send + 'static>(
    py: Python<'_>,
    is_long: bool,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if !is_long || IS_BOUND.get() || !is_main_thread(py)? {
        return released(py, work);
    }
    fork::check()?;
    let (sender, mut receiver) = channel();
    let thread = std::thread::Builder::new().name("warploom-python".into()).stack_size(8 << 20);
    thread
        .spawn(move || drop(sender.send(caught(work))))
        .map_err(|cause| failure!(Unavailable, "no thread starts: {cause}"))?;
    loop {
        let receiver = &mut receiver;
        match py.detach(move || receiver.recv_timeout(GLANCE)) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(failure!(Panicked, "the work's thread has ended"));
            }
        }
    }
}

/// Keeps all of the calls that `work` makes on this thread.
pub(crate) fn bound<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let was_bound = IS_BOUND.replace(true);
    let outcome = caught(work);
    IS_BOUND.set(was_bound);
    outcome
}

fn is_main_thread(py: Python<'_>) -> PyResult<bool> {
    let threading = py.import("threading")?;
    Ok(threading.call_method0("current_thread")?.is(threading.call_method0("main_thread")?))
}
