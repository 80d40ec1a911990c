//! A stream, and the launches that its launcher's thread still owes it.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::api::{CU_STREAM_NON_BLOCKING, Object, cuda};
use super::driver::{Context, Owned, check};
use crate::backend::Priority;
use crate::error::{Result, error};

thread_local! {
    /// Whether this is a launcher's thread, which must wait neither for itself nor for another.
    static REPAYS: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Queue {
    stream: Owned<Object>,
    /// How many launches have been handed to the launcher's thread, and how many it has issued.
    handed: AtomicU64,
    issued: AtomicU64,
}

impl Queue {
    pub(super) fn new(context: &Arc<Context>, priority: Priority) -> Result<Arc<Self>> {
        let (flags, mut least, mut greatest) = (CU_STREAM_NON_BLOCKING, 0, 0);
        let _entered = context.enter()?;
        // SAFETY: the context is current.
        let stream = unsafe {
            check((cuda().cuCtxGetStreamPriorityRange)(&mut least, &mut greatest))?;
            let priority = priority.within(least, greatest);
            let create = |out| (cuda().cuStreamCreateWithPriority)(out, flags, priority);
            Owned::detached(context, create, cuda().cuStreamDestroy_v2)?
        };
        let queue = Arc::new(Self { stream, handed: 0.into(), issued: 0.into() });
        context.register(&queue);
        Ok(queue)
    }

    pub(super) fn context(&self) -> &Arc<Context> {
        &self.stream.context
    }

    /// Gives `call` the stream, with its context current and behind all that has been launched on it.
    pub(super) fn with<T>(&self, call: impl FnOnce(Object) -> Result<T>) -> Result<T> {
        let _entered = self.context().enter()?;
        self.catch_up(0)?;
        call(self.stream.raw)
    }

    /// Notes a launch that [`Self::repay`] will be given.
    pub(super) fn owe(&self) {
        self.handed.fetch_add(1, Ordering::AcqRel);
    }

    pub(super) fn owed(&self) -> u64 {
        self.handed.load(Ordering::Acquire).saturating_sub(self.issued.load(Ordering::Acquire))
    }

    /// Has `issue` start `count` of the launches that are owed. Only one thread ever does.
    pub(super) fn repay(&self, count: usize, issue: impl FnOnce(Object) -> Result<()>) {
        REPAYS.set(true);
        let issued = catch_unwind(AssertUnwindSafe(|| self.with(issue)));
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
        let _entered = (self.context().enter(), self.catch_up(0));
        // SAFETY: the stream lives as long as `self`.
        let _ = unsafe { (cuda().cuStreamSynchronize)(self.stream.raw) };
    }
}

impl Drop for Queue {
    /// The context is about to lose sight of it.
    fn drop(&mut self) {
        self.drain();
    }
}
