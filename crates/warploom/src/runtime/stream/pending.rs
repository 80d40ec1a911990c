//! A result that another thread will give.

use std::fmt;
use std::future::Future;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::error::{Error, Result, error};
use crate::runtime::aside;

/// The result of work that is under way: a [`Future`] for any executor, which can also be waited for.
///
/// The work goes on whether or not this is polled, and even if it is dropped.
///
/// ```
/// use std::time::Duration;
/// # let device = warploom::Device::cpu();
///
/// let mut values = device.ones([3], warploom::DType::F32)?.to_vec_async::<f32>();
/// assert_eq!(values.wait_timeout(Duration::from_secs(60))?, [1.0; 3]); // or `values.await?`
/// # Ok::<(), warploom::Error>(())
/// ```
#[must_use = "a failure is only seen by waiting for it"]
pub struct Pending<T>(Arc<Shared<T>>);

/// The other end, which fails its [`Pending`] if it is dropped unkept.
pub(crate) struct Promise<T>(Arc<Shared<T>>);

struct Shared<T> {
    state: Mutex<State<T>>,
    settled: Condvar,
}

enum State<T> {
    Waiting(Option<Waker>),
    Ready(Result<T>),
    Taken,
}

pub(crate) fn promise<T>() -> (Promise<T>, Pending<T>) {
    let shared =
        Arc::new(Shared { state: Mutex::new(State::Waiting(None)), settled: Condvar::new() });
    (Promise(shared.clone()), Pending(shared))
}

impl<T> Promise<T> {
    /// Runs `work`, then `after`, and then gives the outcome, which is an error if the work panicked.
    pub(crate) fn keep(self, work: impl FnOnce() -> Result<T>, after: impl FnOnce()) {
        let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("with no message");
            Err(error!(Panicked, "the job panicked: {text}"))
        });
        after();
        self.settle(|| outcome);
    }

    fn settle(&self, outcome: impl FnOnce() -> Result<T>) {
        let mut state = self.0.state.lock();
        let State::Waiting(waker) = &mut *state else { return };
        let waker = waker.take();
        *state = State::Ready(outcome());
        drop(state);
        self.0.settled.notify_all();
        waker.into_iter().for_each(Waker::wake);
    }
}

impl<T> Drop for Promise<T> {
    fn drop(&mut self) {
        self.settle(|| Err(error!(Panicked, "the thread that had the work has ended")));
    }
}

impl<T> State<T> {
    fn take(&mut self) -> Option<Result<T>> {
        if let Self::Waiting(_) = self {
            return None;
        }
        Some(match std::mem::replace(self, Self::Taken) {
            Self::Ready(outcome) => outcome,
            _ => Err(error!(Argument, "the result has been taken already")),
        })
    }
}

impl<T> Pending<T> {
    pub(crate) fn failed(error: Error) -> Self {
        let (promise, pending) = promise();
        promise.settle(|| Err(error));
        pending
    }

    /// Whether a wait would return at once.
    pub fn is_ready(&self) -> bool {
        !matches!(*self.0.state.lock(), State::Waiting(_))
    }

    /// Blocks this thread until the work has ended.
    pub fn wait(mut self) -> Result<T> {
        self.wait_timeout(Duration::MAX)
    }

    /// [`Pending::wait`] for at most `timeout`. After an error of the kind
    /// [`Timeout`](crate::ErrorKind::Timeout), it can be waited for again.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<T> {
        let (start, mut state) = (Instant::now(), self.0.state.lock());
        loop {
            if let Some(outcome) = state.take() {
                return outcome;
            }
            let mut left = timeout.saturating_sub(start.elapsed());
            if left.is_zero() {
                return Err(error!(Timeout, "the work has not ended within {timeout:?}"));
            }
            // The CPU's work may need the very thread of rayon's that is waiting for it.
            if rayon::current_thread_index().is_some() {
                let helped = MutexGuard::unlocked(&mut state, || aside(rayon::yield_now));
                if helped == Some(rayon::Yield::Executed) {
                    continue;
                }
                left = left.min(Duration::from_millis(1));
            }
            if let State::Waiting(_) = *state {
                self.0.settled.wait_for(&mut state, left);
            }
        }
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let mut state = self.0.state.lock();
        if let State::Waiting(waker) = &mut *state {
            *waker = Some(context.waker().clone());
        }
        state.take().map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pending({})", if self.is_ready() { "ready" } else { "waiting" })
    }
}
