//! Timestamps around commands. They are read long after, so that the device never waits for the host.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::{Activity, Log, MemorySample, Span, Subject};
use crate::backend::Handle;
use crate::error::{Error, Result};
use crate::runtime::lane::Lane;
use crate::runtime::{Pool, Stream};

/// The spans that wait to be read before the device is asked about them, and before it is waited for.
const FEW: usize = 64;
const MOST: usize = 4096;

/// The seconds after which instants count from a newer timestamp. CUDA's differences have 24 bits.
const ANCHOR_AGE: f64 = 0.25;

/// The seconds between two counts of what is stranded, which look at the whole pool.
const SURVEY: f64 = 1e-3;

pub(in crate::runtime) enum Event<'a> {
    Kernel(&'a Subject<'a>),
    /// A piece of a copy, by its bytes, and whether it is the first.
    Upload(usize, bool),
    Download(usize, bool),
}

pub(crate) struct Recorder {
    pool: Arc<Pool>,
    pub(crate) origin: Instant,
    /// Where all lanes are one queue, it keeps other threads' commands from between a pair of timestamps.
    turn: Option<Mutex<()>>,
    state: Mutex<State>,
}

struct State {
    /// Until the profile is taken.
    log: Option<Log>,
    waiting: VecDeque<Waiting>,
    /// A timestamp that has been read, and its instant.
    anchor: (Handle, f64),
    /// The latest sample, and when the stranded bytes were counted.
    memory: (MemorySample, f64),
    failure: Option<Error>,
}

struct Waiting {
    activity: Activity,
    stream: usize,
    stamps: [Handle; 2],
    is_fresh: bool,
}

impl Recorder {
    /// It sets the device's clock against the host's, on a stream that should be idle.
    pub(crate) fn new(stream: &Stream, is_gpu: bool, most_spans: usize) -> Result<Arc<Self>> {
        let Lane { memory, queue, .. } = &*stream.compute;
        let meet = || {
            let asked = Instant::now();
            let stamps = memory.stamped(queue, None, &mut || {})?;
            memory.elapsed(&stamps).map(|_| (asked.elapsed(), Instant::now(), stamps))
        };
        // A host that wakes late would move every span by that much, so the quickest of a few counts.
        let meetings = [meet()?, meet()?, meet()?];
        let (_, met, [_, stamp]) = meetings.into_iter().min_by_key(|it| it.0).expect("three");
        let (log, origin) = (Some(Log::new(most_spans)), Instant::now());
        let anchor = (stamp, -(origin - met).as_secs_f64());
        let (waiting, failure, memory) =
            (VecDeque::new(), None, (MemorySample::default(), f64::MIN));
        let recorder = Self {
            pool: stream.runtime.pool.clone(),
            origin,
            turn: (is_gpu && !stream.compute.memory.overlaps()).then(Mutex::default),
            state: Mutex::new(State { log, waiting, anchor, memory, failure }),
        };
        recorder.sample_memory();
        Ok(Arc::new(recorder))
    }

    /// Times what `work` gives the lane, which is one command in its count.
    pub(in crate::runtime) fn time(
        &self,
        (stream, lane): (&Stream, &Lane),
        event: Event,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Some(stream) = stream.number else { return work() };
        let turn = self.turn.as_ref().map(Mutex::lock);
        let stamps = lane.stamped(work)?;
        drop(turn);
        let state = &mut *self.state.lock();
        let Some(log) = &mut state.log else { return Ok(()) };
        let (activity, is_fresh) = match event {
            Event::Kernel(subject) => (Activity::Kernel(log.enter(subject)), !subject.was_built),
            Event::Upload(bytes, is_first) => (Activity::Upload(bytes as u64), is_first),
            Event::Download(bytes, is_first) => (Activity::Download(bytes as u64), is_first),
        };
        if let Activity::Kernel(place) = activity {
            self.sample(state, Some(place));
        }
        state.waiting.push_back(Waiting { activity, stream, stamps, is_fresh });
        // Two at a time keep up, and never hold the host for so long that the device runs dry.
        self.read(state, if state.waiting.len() > FEW { 2 } else { 0 }, MOST);
        Ok(())
    }

    /// Notes the host's work from `start` until now.
    pub(crate) fn host(&self, activity: Activity, start: Instant) {
        let (seconds, start) = (start.max(self.origin).elapsed(), start - self.origin);
        let span = Span {
            activity,
            stream: None,
            start: start.as_secs_f64(),
            seconds: seconds.as_secs_f64(),
        };
        self.state.lock().log.iter_mut().for_each(|log| log.add(span.clone(), true));
    }

    pub(in crate::runtime) fn sample_memory(&self) {
        self.sample(&mut self.state.lock(), None);
    }

    fn sample(&self, state: &mut State, launched: Option<usize>) {
        let ((in_use, reserved), (latest, surveyed)) = (self.pool.levels(), &mut state.memory);
        let (at, kernel) = (self.origin.elapsed().as_secs_f64(), launched.or(latest.kernel));
        let mut stranded = latest.stranded.min(reserved.saturating_sub(in_use));
        if reserved != latest.reserved || at > *surveyed + SURVEY {
            (stranded, *surveyed) = (self.pool.stats().stranded, at);
        } else if (in_use, kernel) == (latest.in_use, latest.kernel) {
            return;
        }
        *latest = MemorySample { at, in_use, reserved, stranded, kernel };
        state.log.iter_mut().for_each(|log| log.sample(*latest));
    }

    /// Logs up to `count` spans that have ended. While more than `left` remain, it waits for them.
    fn read(&self, state: &mut State, count: usize, left: usize) {
        let State { log: Some(log), waiting, anchor, failure, .. } = state else { return };
        let memory = &self.pool.lanes().memory;
        let mut read = || {
            for _ in 0..count {
                let Some(Waiting { stamps, .. }) = waiting.front() else { break };
                if !memory.is_stamped(&stamps[1], waiting.len() > left)? {
                    break;
                }
                let seconds = memory.between(&stamps[0], &stamps[1])?.max(0.0);
                let start = anchor.1 + memory.between(&anchor.0, &stamps[0])?;
                let Some(Waiting { activity, stream, stamps: [first, _], is_fresh }) =
                    waiting.pop_front()
                else {
                    break;
                };
                if start > anchor.1 + ANCHOR_AGE {
                    *anchor = (first, start);
                }
                log.add(
                    Span { activity, stream: Some(stream), start: start.max(0.0), seconds },
                    is_fresh,
                );
            }
            Ok(())
        };
        if let Err(error) = read() {
            waiting.clear();
            failure.get_or_insert(error);
        }
    }

    /// Waits for all that was timed. It is called once.
    pub(crate) fn finish(&self) -> Result<Log> {
        let state = &mut *self.state.lock();
        state.memory.1 = f64::MIN;
        self.sample(state, None);
        self.read(state, usize::MAX, 0);
        let log = state.log.take().expect("a recorder is finished once");
        state.failure.take().map_or(Ok(log), Err)
    }
}
