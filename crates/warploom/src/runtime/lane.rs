//! A driver's queues, and the order between them.
//!
//! A lane numbers the commands of one queue. So "this block was last written by command 17 of that
//! lane" costs nothing to note, and a mark is placed only when another lane or the host must wait.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};

use crate::backend::{Handle, Memory, Priority};
use crate::error::{Error, ErrorKind, Result};

/// The marks that a lane keeps before it asks which have passed.
const FEW_MARKS: usize = 16;

/// The marks that may be waiting, before another waits for the oldest.
const MOST_MARKS: usize = 1024;

/// All the lanes of a device. One that is given back is used again, and ends with the device.
pub(crate) struct Lanes {
    pub(super) memory: Arc<dyn Memory>,
    all: Mutex<Vec<Arc<Lane>>>,
    failure: Arc<OnceLock<Error>>,
}

pub(crate) struct Lane {
    /// Its place among the device's lanes.
    pub(super) index: usize,
    pub(super) queue: Handle,
    pub(super) priority: Priority,
    pub(super) memory: Arc<dyn Memory>,
    /// The first failure of queued work on the device. Anything may depend on that, so it is final.
    failure: Arc<OnceLock<Error>>,
    is_taken: AtomicBool,
    /// How many commands have been queued, and how many of those are known to have ended.
    queued: AtomicU64,
    ended: AtomicU64,
    /// The marks that may not have passed, each with the number of commands before it.
    marks: Mutex<VecDeque<(u64, Handle)>>,
    /// For each lane, how many of its commands this one waits for.
    followed: Mutex<Vec<u64>>,
    /// The latest timestamp, with the number of commands before it, unless a wait has come since.
    stamp: Mutex<Option<(u64, Handle)>>,
}

/// The end of a lane's first `count` commands.
#[derive(Clone)]
pub(crate) struct Point {
    pub(super) lane: Arc<Lane>,
    pub(super) count: u64,
}

impl Lanes {
    pub(crate) fn new(memory: Arc<dyn Memory>) -> Arc<Self> {
        Arc::new(Self { memory, all: Mutex::default(), failure: Arc::default() })
    }

    /// An idle lane, which is the caller's until [`Lane::give_back`].
    pub(super) fn take(&self, priority: Priority) -> Result<Arc<Lane>> {
        self.refresh(None)?;
        let mut all = self.all.lock();
        let is_spare = |lane: &&Arc<Lane>| {
            lane.priority == priority
                && lane.end().has_ended()
                && !lane.is_taken.swap(true, Ordering::AcqRel)
        };
        if let Some(lane) = all.iter().find(is_spare) {
            return Ok(lane.clone());
        }
        let lane = Arc::new(Lane {
            index: all.len(),
            queue: self.memory.queue(priority)?,
            priority,
            memory: self.memory.clone(),
            failure: self.failure.clone(),
            is_taken: true.into(),
            queued: 0.into(),
            ended: 0.into(),
            marks: Mutex::default(),
            followed: Mutex::default(),
            stamp: Mutex::default(),
        });
        all.push(lane.clone());
        Ok(lane)
    }

    pub(crate) fn health(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// The end of what each lane has been given so far.
    pub(crate) fn ends(&self) -> Vec<Point> {
        self.all.lock().iter().map(Lane::end).collect()
    }

    /// Learns which marks have passed, and so of any failure before them.
    pub(crate) fn poll(&self) -> Result<()> {
        self.ends().iter().try_for_each(|end| end.lane.poll()).and(self.health())
    }

    /// Marks `points` now, and gives a call that waits for them.
    pub(crate) fn waiter(
        self: &Arc<Self>,
        points: Vec<Point>,
    ) -> impl FnOnce() -> Result<()> + Send + use<> {
        let (lanes, marked) = (self.clone(), points.iter().try_for_each(Point::mark));
        // The work may have followed other work that failed.
        move || {
            marked
                .and_then(|()| points.iter().try_for_each(Point::wait))
                .and_then(|()| lanes.poll())
        }
    }

    /// [`Self::poll`], with a mark at the end of each lane but one.
    pub(super) fn refresh(&self, except: Option<&Lane>) -> Result<()> {
        let others = |end: &Point| except.is_none_or(|lane| lane.index != end.lane.index);
        self.ends().into_iter().filter(others).try_for_each(|end| end.mark())?;
        self.poll()
    }
}

impl Lane {
    pub(super) fn give_back(&self) {
        self.is_taken.store(false, Ordering::Release);
    }

    pub(super) fn end(self: &Arc<Self>) -> Point {
        Point { lane: self.clone(), count: self.queued.load(Ordering::Acquire) }
    }

    /// Counts a command that the queue has been given, and gives its end. A mark that reads the
    /// count first and is placed second is therefore behind all that it counts.
    pub(super) fn advanced(self: &Arc<Self>) -> Point {
        Point { lane: self.clone(), count: self.queued.fetch_add(1, Ordering::AcqRel) + 1 }
    }

    /// Whether that many commands are known to have ended. It asks the driver nothing.
    pub(super) fn has_ended(&self, count: u64) -> bool {
        self.ended.load(Ordering::Acquire) >= count
    }

    pub(super) fn health(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Makes a failure final for the device.
    pub(super) fn fail(&self, error: Error) -> Error {
        self.failure.get_or_init(|| error).clone()
    }

    /// Whether what this lane is given next runs after the first `count` commands of `other`.
    pub(super) fn is_after(&self, other: &Self, count: u64) -> bool {
        self.index == other.index
            || other.has_ended(count)
            || !self.memory.overlaps()
            || self.followed.lock().get(other.index).is_some_and(|&known| known >= count)
    }

    /// Makes it so on the device, without holding up the host. It tells whether that took a wait.
    pub(super) fn follow(&self, point: &Point) -> Result<bool> {
        if self.is_after(&point.lane, point.count) {
            return Ok(false);
        }
        let Some((count, mark)) = point.lane.mark_behind(point.count)? else { return Ok(false) };
        // Whoever needs this lane's results so far should not inherit the wait.
        self.mark_behind(self.queued.load(Ordering::Acquire))?;
        self.memory.follow(&self.queue, &mark)?;
        *self.stamp.lock() = None;
        let (mut followed, index) = (self.followed.lock(), point.lane.index);
        let length = followed.len().max(index + 1);
        followed.resize(length, 0);
        followed[index] = followed[index].max(count);
        Ok(true)
    }

    /// The timestamps around the next command, which `work` queues. Commands that run back to back share
    /// one, which halves their cost to the device.
    pub(super) fn stamped(&self, work: impl FnOnce() -> Result<()>) -> Result<[Handle; 2]> {
        let (mut latest, mut work, mut outcome) = (self.stamp.lock(), Some(work), Ok(()));
        let count = self.queued.load(Ordering::Acquire);
        let last = latest.take().filter(|it| it.0 == count).map(|it| it.1);
        let work = &mut || outcome = work.take().map_or(Ok(()), |work| work());
        let stamped = || self.memory.stamped(&self.queue, last, work);
        // Where work only queues, the lock also keeps other threads' commands from between the two.
        let stamps = if self.memory.overlaps() {
            stamped()
        } else {
            MutexGuard::unlocked(&mut latest, stamped)
        };
        let stamps = outcome.and(stamps)?;
        *latest = Some((count + 1, stamps[1].clone()));
        Ok(stamps)
    }

    /// The first mark behind that many commands, unless they have ended. It is placed if need be.
    fn mark_behind(&self, count: u64) -> Result<Option<(u64, Handle)>> {
        let mut marks = self.marks.lock();
        if self.has_ended(count) {
            return Ok(None);
        }
        let place = marks.partition_point(|mark| mark.0 < count);
        if place == marks.len() {
            let queued = self.queued.load(Ordering::Acquire);
            let stamp = self.stamp.try_lock().and_then(|it| it.clone());
            let stamp = stamp.filter(|it| it.0 == queued && self.memory.stamps_are_marks());
            let mark = stamp.map_or_else(|| self.memory.mark(&self.queue), |it| Ok(it.1)).map_err(
                |error| match error.kind() {
                    ErrorKind::OutOfMemory => error,
                    _ => self.fail(error),
                },
            )?;
            marks.push_back((queued, mark));
        }
        let (mark, waiting) = (marks[place].clone(), marks.len());
        drop(marks);
        if waiting > FEW_MARKS {
            self.retire(waiting > MOST_MARKS)?;
            self.poll()?;
        }
        Ok(Some(mark))
    }

    /// Forgets the oldest mark if it has passed, and tells whether one did.
    fn retire(&self, waits: bool) -> Result<bool> {
        self.health()?;
        let Some((count, mark)) = self.marks.lock().front().cloned() else { return Ok(false) };
        if !self.memory.has_passed(&mark, waits).map_err(|error| self.fail(error))? {
            return Ok(false);
        }
        let mut marks = self.marks.lock();
        self.ended.fetch_max(count, Ordering::AcqRel);
        if marks.front().is_some_and(|mark| mark.0 == count) {
            marks.pop_front();
        }
        Ok(true)
    }

    fn poll(&self) -> Result<()> {
        while self.retire(false)? {}
        Ok(())
    }
}

impl Point {
    pub(super) fn has_ended(&self) -> bool {
        self.lane.has_ended(self.count)
    }

    /// Makes sure of a mark behind it, so that a wait for it need not include later work.
    pub(crate) fn mark(&self) -> Result<()> {
        self.lane.mark_behind(self.count).map(drop)
    }

    /// Asks the driver whether it has been passed.
    pub(super) fn poll(&self) -> Result<bool> {
        self.mark().and_then(|()| self.lane.poll()).map(|()| self.has_ended())
    }

    pub(crate) fn wait(&self) -> Result<()> {
        self.mark()?;
        while !self.has_ended() {
            self.lane.retire(true)?;
        }
        self.lane.health()
    }

    /// Waits even if the device has failed, before the host's memory that a copy uses is released.
    pub(super) fn outlast(&self) {
        if self.wait().is_err() {
            let Lane { memory, queue, .. } = &*self.lane;
            let _ = memory.mark(queue).and_then(|mark| memory.has_passed(&mark, true));
        }
    }
}

impl Drop for Lanes {
    /// Some drivers crash if the process ends while they run what was queued.
    fn drop(&mut self) {
        self.ends().iter().for_each(Point::outlast);
    }
}
