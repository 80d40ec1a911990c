//! Independent jobs, shared out among streams.

use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxBuildHasher;

use crate::backend::Priority;
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::options::conversions;
use crate::runtime::{Pending, Schedule, Scheduler, Ticket, promise};
use crate::stream::Stream;

/// Streams that each have a thread, and run one job at a time.
///
/// A job ends when its closure has returned and the work that it queued has run. Dropping the pool
/// waits for all of its jobs.
///
/// ```
/// use warploom::{Device, Job, Priority, Schedule, StreamPool};
///
/// let device = Device::best()?;
/// let pool = StreamPool::new(&device, 2, Schedule::Priority)?;
/// let x = device.ones([100], warploom::DType::F32)?;
/// let sum = pool.submit_with(Priority::High, move || x.sum(..)?.item::<f32>());
/// assert_eq!(sum.wait()?, 100.0);
/// # Ok::<(), warploom::Error>(())
/// ```
pub struct StreamPool {
    streams: Vec<Stream>,
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

/// What a [`StreamPool`] is told of a job. A priority alone converts to it.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Job {
    priority: Priority,
    kind: Option<u64>,
    size: usize,
}

impl Job {
    /// A job of normal priority and of size one, like the others from the same line of code.
    pub fn new() -> Self {
        Self::default()
    }

    /// For [`Schedule::Priority`]: which waiting job starts first.
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    /// For [`Schedule::LeastLoad`]: jobs of equal kinds are expected to take the same time for their size.
    pub fn kind(self, kind: impl Hash) -> Self {
        Self { kind: Some(FxBuildHasher.hash_one(kind)), ..self }
    }

    /// For [`Schedule::LeastLoad`]: how much work it is, in any unit that its kind keeps to.
    pub fn size(self, size: usize) -> Self {
        Self { size, ..self }
    }
}

conversions!(Job, ());

impl From<Priority> for Job {
    fn from(priority: Priority) -> Self {
        Self::new().priority(priority)
    }
}

/// It is given its stream, and a call to make between the end of its work and the news of that.
type Work = Box<dyn FnOnce(&Stream, &dyn Fn()) + Send>;

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    scheduler: Scheduler<Work>,
    is_closed: bool,
}

impl StreamPool {
    /// A pool of this many new streams, of normal priority.
    pub fn new(device: &Device, streams: usize, schedule: Schedule) -> Result<Self> {
        let streams = (0..streams).map(|_| device.stream(Priority::Normal));
        Self::from_streams(streams.collect::<Result<Vec<_>>>()?, schedule)
    }

    /// A pool of these streams, which may be of any priority.
    pub fn from_streams(
        streams: impl IntoIterator<Item = Stream>,
        schedule: Schedule,
    ) -> Result<Self> {
        let streams: Vec<Stream> = streams.into_iter().collect();
        ensure!(!streams.is_empty(), Argument, "a stream pool needs at least one stream");
        let is_one_device = streams.iter().all(|stream| stream.device() == streams[0].device());
        ensure!(is_one_device, Argument, "the streams of a pool must be of one device");
        let state = State { scheduler: Scheduler::new(schedule, streams.len()), is_closed: false };
        let shared = Arc::new(Shared { state: Mutex::new(state), changed: Condvar::new() });
        let mut pool = Self { streams: streams.clone(), shared, threads: Vec::new() };
        for (index, stream) in streams.into_iter().enumerate() {
            let (shared, builder) = (pool.shared.clone(), std::thread::Builder::new());
            let thread =
                builder.name("warploom-job".into()).spawn(move || shared.serve(index, &stream));
            pool.threads.push(thread.map_err(|e| error!(Unavailable, "no thread starts: {e}"))?);
        }
        Ok(pool)
    }

    /// Has one of the streams [run](Stream::run) `work`. If that panics, its result is an error.
    #[track_caller]
    pub fn submit<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        self.submit_with(Job::new(), work)
    }

    /// [`StreamPool::submit`], with what the schedule should know.
    #[track_caller]
    pub fn submit_with<T: Send + 'static>(
        &self,
        job: impl Into<Job>,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (Job { priority, kind, size }, (promise, pending)) = (job.into(), promise());
        let kind = kind.unwrap_or(FxBuildHasher.hash_one(Location::caller()));
        let work: Work = Box::new(move |stream, finish| {
            stream.inner.stats.lock().jobs += 1;
            stream.inner.jobs.fetch_add(1, Ordering::AcqRel);
            let whole = || {
                let outcome = stream.run(work);
                let ended = stream.synchronize();
                outcome.and_then(|value| ended.map(|()| value))
            };
            promise.keep(whole, || {
                stream.inner.jobs.fetch_sub(1, Ordering::AcqRel);
                finish();
            });
        });
        let ticket = Ticket { kind, size: size.max(1) as f64, priority };
        self.shared.state.lock().scheduler.submit(ticket, work);
        self.shared.changed.notify_all();
        pending
    }

    /// Its streams, for their states and counts.
    pub fn streams(&self) -> &[Stream] {
        &self.streams
    }

    /// How many jobs have not started.
    pub fn waiting(&self) -> usize {
        self.shared.state.lock().scheduler.waiting()
    }
}

impl Shared {
    fn serve(&self, index: usize, stream: &Stream) {
        let mut state = self.state.lock();
        loop {
            match state.scheduler.start(index) {
                Some(work) => MutexGuard::unlocked(&mut state, || {
                    let start = Instant::now();
                    work(stream, &|| self.state.lock().scheduler.finish(index, start.elapsed()));
                }),
                None if state.is_closed => return,
                None => self.changed.wait(&mut state),
            }
        }
    }
}

impl Drop for StreamPool {
    fn drop(&mut self) {
        self.shared.state.lock().is_closed = true;
        self.shared.changed.notify_all();
        // A job may own the pool, and must not wait for itself.
        let here = std::thread::current().id();
        let others = self.threads.drain(..).filter(|thread| thread.thread().id() != here);
        others.for_each(|thread| drop(thread.join()));
    }
}

impl fmt::Debug for StreamPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StreamPool").field(&self.streams).finish()
    }
}
