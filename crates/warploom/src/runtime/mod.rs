//! What stands between the ops and a backend: pooled memory, cached kernels, streams and replay, the
//! profiler's probe and the tuner's results. It knows no tensors.

mod aside;
mod kernels;
mod lane;
mod memory;
mod parallel;
mod probe;
mod replay;
mod stream;
#[cfg(test)]
mod tests;
mod tuning;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub(crate) use self::aside::{aside, depth};
pub(crate) use self::kernels::{CacheConfig, KernelBatch, KernelCache};
pub use self::kernels::{DiskCache, DiskUsage, Eviction, KernelStats};
use self::lane::Lanes;
pub(crate) use self::memory::{Block, Held, Pool, PoolConfig};
pub use self::memory::{MemoryStats, Placement};
pub(crate) use self::parallel::in_parallel;
pub use self::probe::{
    Activity, FusedOp, KernelKind, KernelProfile, MemorySample, SensorSample, Sensors, Span,
    Transfers,
};
pub(crate) use self::probe::{Cost, Log, Probe, Recorder, Sampler, Site, Subject, Traits, name_of};
pub(crate) use self::replay::{Buffer, Routine};
pub(crate) use self::stream::{
    HUGE_PAGE, HostBlock, Scheduler, Stream, Ticket, host_copy, promise,
};
pub use self::stream::{Pending, Schedule, StreamState, StreamStats};
use self::stream::{Staging, Worker};
pub(crate) use self::tuning::{Basis, Book, Case, Entry, TuningConfig, Verdict};
pub use self::tuning::{Objective, Tuning, TuningFile};
use crate::backend::Memory;
use crate::error::Result;

/// What the streams of a device share.
pub(crate) struct Runtime {
    pub(crate) pool: Arc<Pool>,
    /// Idle staging memory. A copy takes some out, so that no lock is held while it waits.
    staging: Mutex<Vec<Staging>>,
    streams: Mutex<Vec<Weak<Stream>>>,
    /// How many of those still exist.
    live_streams: AtomicUsize,
    /// How many have been made.
    made_streams: AtomicUsize,
    pub(crate) probe: Arc<Probe>,
    /// For waits that are of no one stream.
    worker: Worker,
    pub(crate) lanes: Arc<Lanes>,
}

impl Runtime {
    pub(crate) fn new(
        memory: Arc<dyn Memory>,
        config: PoolConfig,
        device_bytes: usize,
    ) -> Result<Arc<Self>> {
        let lanes = Lanes::new(memory);
        let pool = Pool::new(lanes.clone(), config, device_bytes)?;
        let (staging, streams, live_streams, made_streams, worker) = Default::default();
        let probe = pool.probe.clone();
        let runtime = Arc::new(Self {
            pool,
            staging,
            streams,
            live_streams,
            made_streams,
            probe,
            worker,
            lanes,
        });
        let watched = Arc::downgrade(&runtime);
        runtime.pool.watch(move || watched.upgrade().iter().for_each(|it| it.unpin()))?;
        Ok(runtime)
    }

    /// Gives idle staging memory back.
    pub(crate) fn unpin(&self) {
        let staging = std::mem::take(&mut *self.staging.lock());
        drop(staging);
    }

    /// [`Self::waiter`], called on another thread.
    pub(crate) fn wait_async(&self) -> Pending<()> {
        self.worker.run(self.waiter())
    }

    /// A call that waits for all that any stream has been given so far.
    pub(crate) fn waiter(&self) -> impl FnOnce() -> Result<()> + Send + use<> {
        let streams = self.streams.lock().clone();
        let backlogs: Vec<_> = streams.iter().filter_map(|it| it.upgrade()?.backlog()).collect();
        let lanes = self.lanes.waiter(self.lanes.ends());
        move || backlogs.into_iter().try_for_each(Pending::wait).and_then(|()| lanes())
    }
}
