//! A stream: a lane for kernels, one each for large uploads and for downloads, and a thread that waits.

mod pending;
mod schedule;
mod sharing;
mod staging;
mod transfer;
mod worker;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use smallvec::SmallVec;

pub use self::pending::Pending;
pub(crate) use self::pending::promise;
pub use self::schedule::Schedule;
pub(crate) use self::schedule::{Scheduler, Ticket};
pub(super) use self::staging::Staging;
pub(crate) use self::staging::{HUGE_PAGE, HostBlock, host_copy};
pub(super) use self::worker::Worker;
use super::lane::{Lane, Point};
use super::probe::Event;
use super::{Block, Held, Recorder, Runtime, Subject};
use crate::backend::{Backend, Handle, Priority};
use crate::error::{Error, Result};

/// What a stream is doing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum StreamState {
    /// All of its work has ended.
    Idle,
    /// Some has not.
    Busy,
    /// Queued work failed on the device, which must be opened again.
    Failed(Error),
}

/// What a stream has been given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamStats {
    /// Kernels launched, those of replays among them; on the CPU, fused passes run.
    pub launches: u64,
    /// Runs of a recorded step.
    pub replays: u64,
    /// Copies from the host.
    pub uploads: u64,
    /// Their bytes.
    pub uploaded_bytes: u64,
    /// Copies to the host.
    pub downloads: u64,
    /// Their bytes.
    pub downloaded_bytes: u64,
    /// How many times its kernels had to wait for a copy, or for another stream.
    pub dependencies: u64,
    /// The jobs that a [`StreamPool`](crate::StreamPool) has started on it.
    pub jobs: u64,
}

pub(crate) struct Stream {
    pub(super) runtime: Arc<Runtime>,
    /// What a profile calls it. One that has none is left out.
    pub(super) number: Option<usize>,
    pub(super) compute: Arc<Lane>,
    /// Taken at first need.
    uploads: OnceLock<Arc<Lane>>,
    downloads: OnceLock<Arc<Lane>>,
    worker: Worker,
    /// How many jobs of a pool are running on it.
    pub(crate) jobs: AtomicUsize,
    pub(crate) stats: Mutex<StreamStats>,
}

impl Stream {
    pub(crate) fn new(runtime: &Arc<Runtime>, priority: Priority) -> Result<Arc<Self>> {
        Self::numbered(
            runtime,
            priority,
            Some(runtime.made_streams.fetch_add(1, Ordering::Relaxed)),
        )
    }

    /// One for the library's own work, which is no part of a profile.
    pub(crate) fn unseen(runtime: &Arc<Runtime>) -> Result<Arc<Self>> {
        Self::numbered(runtime, Priority::Normal, None)
    }

    fn numbered(
        runtime: &Arc<Runtime>,
        priority: Priority,
        number: Option<usize>,
    ) -> Result<Arc<Self>> {
        let (compute, (uploads, downloads, worker, jobs, stats)) =
            (runtime.lanes.take(priority)?, Default::default());
        let stream = Arc::new(Self {
            runtime: runtime.clone(),
            number,
            compute,
            uploads,
            downloads,
            worker,
            jobs,
            stats,
        });
        runtime.live_streams.fetch_add(1, Ordering::Relaxed);
        let mut all = runtime.streams.lock();
        all.retain(|stream| stream.strong_count() > 0);
        all.push(Arc::downgrade(&stream));
        Ok(stream)
    }

    pub(crate) fn priority(&self) -> Priority {
        self.compute.priority
    }

    /// A block that a kernel of this stream is about to write.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Block> {
        self.runtime.pool.allocate(bytes, &self.compute)
    }

    /// Has `work` queue this many kernels on `blocks`, each of which comes with whether it is written.
    /// They run after the work of any stream that they depend on.
    pub(crate) fn submit<'a>(
        &self,
        blocks: impl IntoIterator<Item = (&'a Block, bool)>,
        launches: usize,
        work: impl FnOnce(&Handle, &[Held]) -> Result<()>,
    ) -> Result<Point> {
        let (lane, mut waits) = (&self.compute, 0);
        let end = submit(lane, blocks, &mut waits, |held| work(&lane.queue, held))?;
        let mut stats = self.stats.lock();
        stats.launches += launches as u64;
        stats.dependencies += waits;
        Ok(end)
    }

    /// [`Self::submit`] for a kernel that a profiler, if there is one, is told of.
    pub(crate) fn launch<'a>(
        &self,
        blocks: impl IntoIterator<Item = (&'a Block, bool)>,
        launches: usize,
        watched: Option<(&Recorder, &Subject)>,
        work: impl FnOnce(&Handle, &[Held]) -> Result<()>,
    ) -> Result<Point> {
        self.submit(blocks, launches, |queue, held| match watched {
            Some((recorder, subject)) => {
                recorder.time((self, &self.compute), Event::Kernel(subject), || work(queue, held))
            }
            None => work(queue, held),
        })
    }

    /// [`Self::submit`] between two timestamps, which it gives. The work is not counted.
    pub(crate) fn submit_stamped<'a>(
        &self,
        blocks: impl IntoIterator<Item = (&'a Block, bool)>,
        work: impl FnOnce(&Handle, &[Held]) -> Result<()>,
    ) -> Result<[Handle; 2]> {
        let mut stamps = None;
        self.submit(blocks, 0, |queue, held| {
            self.compute.stamped(|| work(queue, held)).map(|both| stamps = Some(both))
        })?;
        Ok(stamps.expect("work that was submitted has run"))
    }

    /// Comes before work, so that whoever needs the results so far need not wait for that too. Where
    /// the work is brief and the stream is alone, a mark would cost more than it saves.
    pub(crate) fn separate(&self, is_brief: bool) -> Result<()> {
        let is_alone = self.runtime.live_streams.load(Ordering::Relaxed) == 1;
        if is_brief && is_alone { Ok(()) } else { self.checkpoint() }
    }

    fn checkpoint(&self) -> Result<()> {
        if self.runtime.lanes.memory.overlaps() { self.compute.end().mark() } else { Ok(()) }
    }

    /// The end of what each of its lanes has been given so far.
    fn ends(&self) -> SmallVec<[Point; 3]> {
        let lanes = [Some(&self.compute), self.uploads.get(), self.downloads.get()];
        lanes.into_iter().flatten().map(Lane::end).collect()
    }

    /// The device's time for what `work` gives this stream, copies included.
    pub(crate) fn time(&self, backend: &dyn Backend, work: &mut dyn FnMut()) -> Result<Duration> {
        let join = || self.ends().iter().try_for_each(|end| self.compute.follow(end).map(drop));
        join().and_then(|()| self.checkpoint())?;
        let mut joined = Ok(());
        let elapsed = backend.time(&self.compute.queue, &mut || {
            work();
            joined = join();
        });
        joined.and(elapsed)
    }

    pub(crate) fn state(&self) -> StreamState {
        let ended = self.ends().iter().try_fold(true, |all, end| Ok(end.poll()? && all));
        match self.runtime.lanes.health().and(ended) {
            Ok(true) if self.worker.is_idle() && self.jobs.load(Ordering::Acquire) == 0 => {
                StreamState::Idle
            }
            Ok(_) => StreamState::Busy,
            Err(failure) => StreamState::Failed(failure),
        }
    }

    /// Has the stream's thread run `job`, after those before it.
    pub(crate) fn later<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        self.worker.run(job)
    }

    /// What waits for the stream's thread to do its jobs so far, unless it has none.
    pub(crate) fn backlog(&self) -> Option<Pending<()>> {
        (!self.worker.is_idle()).then(|| self.later(|| Ok(())))
    }

    /// A call that waits for all that the stream has been given so far, but for its thread's jobs.
    pub(crate) fn waiter(&self) -> impl FnOnce() -> Result<()> + Send + use<> {
        self.runtime.lanes.waiter(self.ends().into_vec())
    }
}

/// Has `work` give `lane` its commands, with the blocks held and their other users followed.
fn submit<'a>(
    lane: &Arc<Lane>,
    blocks: impl IntoIterator<Item = (&'a Block, bool)>,
    waits: &mut u64,
    work: impl FnOnce(&[Held]) -> Result<()>,
) -> Result<Point> {
    lane.health()?;
    let mut held = SmallVec::<[Held; 4]>::new();
    for (block, writes) in blocks {
        held.push(block.hold(lane, writes, waits)?);
    }
    let is_shared = held.iter().any(|held| held.was_shared);
    let outcome = if is_shared { lane.between_others(|| work(&held)) } else { work(&held) };
    // Even after a failure, some of the commands may have been queued.
    let end = lane.advanced();
    held.iter_mut().for_each(|held| held.release(Some(&end)));
    outcome.map(|()| end)
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.ends().iter().for_each(|end| end.lane.give_back());
        self.runtime.live_streams.fetch_sub(1, Ordering::Relaxed);
    }
}
