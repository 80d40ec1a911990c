//! A stream, and the launches that its launcher's thread still owes it.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::driver::sys;

use super::driver::{Context, Owned, check};
use crate::backend::Priority;
use crate::error::{Result, error};

thread_local! {
    /// Whether this is a launcher's thread, which must wait neither for itself nor for another.
    static REPAYS: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Queue {
    stream: Owned<sys::CUstream>,
    /// How many launches have been handed to the launcher's thread, and how many it has issued.
    handed: AtomicU64,
    issued: AtomicU64,
}

impl Queue {
    pub(super) fn new(context: &Arc<Context>, priority: Priority) -> Result<Arc<Self>> {
        let (flags, mut least, mut greatest) = (sys::CUstream_flags::CU_STREAM_NON_BLOCKING, 0, 0);
        context.enter()?;
        // SAFETY: the context is current.
        let stream = unsafe {
            check(sys::cuCtxGetStreamPriorityRange(&mut least, &mut greatest))?;
            let priority = priority.within(least, greatest);
            let create = |out| sys::cuStreamCreateWithPriority(out, flags as u32, priority);
            Owned::detached(context, create, sys::cuStreamDestroy_v2)?
        };
        let queue = Arc::new(Self { stream, handed: 0.into(), issued: 0.into() });
        context.register(&queue);
        Ok(queue)
    }

    pub(super) fn context(&self) -> &Arc<Context> {
        &self.stream.context
    }

    /// Makes the context current, and gives the stream, with all that has been launched on it.
    pub(super) fn enter(&self) -> Result<sys::CUstream> {
        self.context().enter()?;
        self.catch_up(0)?;
        Ok(self.stream.raw)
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
        let issued = catch_unwind(AssertUnwindSafe(|| self.enter().and_then(issue)));
        if let Err(error) = issued.unwrap_or_else(|_| Err(error!(Driver, "a launch panicked"))) {
            self.context().failure.get_or_init(|| error);
        }
        self.issued.fetch_add(count as u64, Ordering::AcqRel);
    }

    /// Waits until at most `slack` of the launches owed so far remain.
    pub(super) fn catch_up(&self, slack: u64) -> Result<()> {
        let goal = self.handed.load(Ordering::Acquire).saturating_sub(slack);
        while self.issued.load(Ordering::Acquire) < goal && !REPAYS.get() {
            std::thread::yield_now();
        }
        self.context().health()
    }

    /// It waits even after a failure, since objects are destroyed on the strength of it.
    pub(super) fn drain(&self) {
        let _ = self.enter();
        // SAFETY: the stream lives as long as `self`.
        let _ = unsafe { sys::cuStreamSynchronize(self.stream.raw) };
    }
}

impl Drop for Queue {
    /// The context is about to lose sight of it.
    fn drop(&mut self) {
        self.drain();
    }
}
