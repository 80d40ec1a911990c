//! A thread that does a stream's waiting, so that its callers need not.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;

use super::pending::{Pending, promise};
use crate::error::{Result, error};

type Job = Box<dyn FnOnce() + Send>;

/// The thread starts with the first job, and ends after the last once this is dropped.
#[derive(Default)]
pub(in crate::runtime) struct Worker {
    jobs: Mutex<Option<mpsc::Sender<Job>>>,
    unfinished: Arc<AtomicUsize>,
}

impl Worker {
    pub(super) fn is_idle(&self) -> bool {
        self.unfinished.load(Ordering::Acquire) == 0
    }

    pub(in crate::runtime) fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let mut jobs = self.jobs.lock();
        if jobs.is_none() {
            let (sender, receiver) = mpsc::channel::<Job>();
            let builder = std::thread::Builder::new().name("warploom-stream".into());
            match builder.spawn(move || receiver.into_iter().for_each(|job| job())) {
                Ok(_) => *jobs = Some(sender),
                Err(cause) => {
                    return Pending::failed(error!(Unavailable, "no thread starts: {cause}"));
                }
            }
        }
        let ((promise, pending), unfinished) = (promise(), self.unfinished.clone());
        unfinished.fetch_add(1, Ordering::AcqRel);
        // The job lets go of its tensors, and counts as finished, before anyone hears of it.
        let job = move || promise.keep(job, || _ = unfinished.fetch_sub(1, Ordering::AcqRel));
        // A job that is not sent is dropped, which breaks its promise.
        let _ = jobs.as_ref().map(|jobs| jobs.send(Box::new(job)));
        pending
    }
}
