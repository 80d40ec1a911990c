//! The policies that decide which stream of a pool runs a job, and when. They know no thread.

use std::collections::VecDeque;
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::backend::Priority;

/// How a [`StreamPool`](crate::StreamPool) shares out its jobs. `docs/performance.md` compares the choices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Schedule {
    /// A stream that falls idle takes the job that has waited the longest.
    FirstCome,
    /// Jobs are dealt to the streams in turn.
    RoundRobin,
    /// A stream that falls idle takes the most urgent job, and of those the oldest.
    #[default]
    Priority,
    /// A job is dealt to the stream with the least work, by the measured times of like jobs.
    LeastLoad,
}

/// What is known of a job before it runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket {
    /// Jobs of one kind take about the same time for their size.
    pub(crate) kind: u64,
    pub(crate) size: f64,
    pub(crate) priority: Priority,
}

/// The weight of a new measurement against those before it.
const LEARNING: f64 = 0.25;

/// The kinds whose times are kept.
const MOST_KINDS: usize = 1024;

pub(crate) struct Scheduler<J> {
    schedule: Schedule,
    /// The jobs that any stream may take, the least urgent first.
    open: [VecDeque<(Ticket, J)>; 3],
    /// For each stream, the jobs dealt to it, and the one that it runs.
    dealt: Vec<VecDeque<(Ticket, J)>>,
    running: Vec<Option<Ticket>>,
    turn: usize,
    /// Seconds for a size of one.
    rates: FxHashMap<u64, f64>,
}

impl<J> Scheduler<J> {
    pub(crate) fn new(schedule: Schedule, streams: usize) -> Self {
        let (dealt, running) =
            ((0..streams).map(|_| VecDeque::new()).collect(), vec![None; streams]);
        Self {
            schedule,
            open: Default::default(),
            dealt,
            running,
            turn: 0,
            rates: FxHashMap::default(),
        }
    }

    pub(crate) fn submit(&mut self, ticket: Ticket, job: J) {
        let queue = match self.schedule {
            Schedule::FirstCome => &mut self.open[0],
            Schedule::Priority => &mut self.open[ticket.priority as usize],
            Schedule::RoundRobin => {
                let stream = self.turn;
                self.turn = (stream + 1) % self.dealt.len();
                &mut self.dealt[stream]
            }
            Schedule::LeastLoad => {
                let loads = self.loads();
                let least = (0..loads.len()).min_by(|&a, &b| loads[a].total_cmp(&loads[b]));
                &mut self.dealt[least.unwrap_or(0)]
            }
        };
        queue.push_back((ticket, job));
    }

    /// The seconds of work that each stream is expected to have. A new kind counts as a typical one.
    fn loads(&self) -> Vec<f64> {
        let typical = match self.rates.len() {
            0 => 1.0,
            kinds => self.rates.values().sum::<f64>() / kinds as f64,
        };
        let cost = |ticket: &Ticket| self.rates.get(&ticket.kind).unwrap_or(&typical) * ticket.size;
        let streams = self.dealt.iter().zip(&self.running);
        streams
            .map(|(dealt, running)| dealt.iter().map(|it| &it.0).chain(running).map(cost).sum())
            .collect()
    }

    /// The job that an idle stream runs next.
    pub(crate) fn start(&mut self, stream: usize) -> Option<J> {
        let mut queues = [&mut self.dealt[stream]].into_iter().chain(self.open.iter_mut().rev());
        let (ticket, job) = queues.find_map(VecDeque::pop_front)?;
        self.running[stream] = Some(ticket);
        Some(job)
    }

    pub(crate) fn finish(&mut self, stream: usize, took: Duration) {
        let Some(Ticket { kind, size, .. }) = self.running[stream].take() else { return };
        if self.rates.len() >= MOST_KINDS {
            self.rates.clear();
        }
        let rate = took.as_secs_f64() / size;
        // A first run may have compiled, so a much shorter time replaces what is known.
        let known = self.rates.entry(kind).or_insert(rate);
        *known += (rate - *known) * if rate < *known / 4.0 { 1.0 } else { LEARNING };
    }

    /// How many jobs have not started.
    pub(crate) fn waiting(&self) -> usize {
        self.open.iter().chain(&self.dealt).map(VecDeque::len).sum()
    }
}
