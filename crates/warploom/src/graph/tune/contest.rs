//! The search for one kernel's best candidate.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use rustc_hash::FxHashMap;

use super::rig::Rig;
use super::sample::median;
use super::stage::Stage;
use super::{Built, Problem, Progress, Session, Trial, Tuned};
use crate::error::{Error, ErrorKind, Result};
use crate::graph::Engine;
use crate::runtime::{Entry, Objective, Stream, in_parallel};
use crate::search::Search;

/// An idle card takes about this long to raise its clocks.
const WARM_UP: Duration = Duration::from_millis(500);

/// How many of the best meet the default once more, in turn, and for how many rounds.
const FINALISTS: usize = 4;
const ROUNDS: usize = 3;

/// The longest reason for a failure that is saved.
const REASON_CHARS: usize = 200;

pub(super) struct Contest<'a> {
    session: &'a Session,
    engine: &'a Engine,
    problem: &'a Problem<'a>,
    began: Instant,
    rig: Rig<'a>,
    default: Built,
    /// The choices as the entry names them.
    names: Vec<String>,
    entry: Entry,
    tuned: Tuned,
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}

/// Whether a failure is not the candidate's fault.
fn is_passing(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::Unavailable)
}

fn nanos(cost: f64) -> u64 {
    (cost * 1e9).round().max(1.0) as u64
}

impl<'a> Contest<'a> {
    pub(super) fn new(
        session: &'a Session,
        engine: &'a Engine,
        stream: &'a Stream,
        problem: &'a Problem<'a>,
    ) -> Result<Self> {
        let (began, options, choice) = (Instant::now(), &session.options, &problem.choices[0]);
        let default = (problem.build)(0, &session.kernels);
        let default =
            default.map_err(|error| error.of(format_args!("its default, {choice}, fails")))?;
        let stage = Stage::new(engine, stream, &session.kernels, problem, &default)?;
        let mut rig = Rig::new(stage, options.objective)?;
        rig.warm_up(&default, WARM_UP.min(options.budget / 2))?;
        let before = rig.cost(&default, f64::INFINITY)?;

        let names: Vec<_> = problem.choices.iter().map(ToString::to_string).collect();
        let mut entry =
            engine.book.entry(problem.case, options.objective).unwrap_or_else(|| Entry {
                device: engine.book.device.clone(),
                kernel: problem.name.clone(),
                case: problem.case.clone(),
                objective: options.objective,
                saved: 0,
                since: 0,
                winner: names[0].clone(),
                costs: Default::default(),
                failures: Default::default(),
            });
        if options.afresh {
            (entry.costs, entry.failures, entry.winner) =
                (Default::default(), Default::default(), names[0].clone());
            entry.since = now().max(entry.saved + 1);
        }
        entry.costs.insert(names[0].clone(), nanos(before));
        let tuned = Tuned {
            kernel: problem.name.clone(),
            sizes: problem.sizes.to_vec(),
            candidates: names.len(),
            default: choice.clone(),
            before,
            best: choice.clone(),
            after: before,
            trials: Vec::new(),
            failed_before: entry.failures.len(),
        };
        Ok(Self { session, engine, problem, began, rig, default, names, entry, tuned })
    }

    /// What has been found is saved even if the device fails.
    pub(super) fn run(mut self) -> Result<Tuned> {
        let outcome = self.search().and_then(|()| self.settle());
        // With nothing to compare it to, the default has not won, and must not displace a prediction. But
        // a result that was to be forgotten must go.
        if self.entry.costs.len() + self.entry.failures.len() > 1
            || self.entry.since > self.entry.saved && self.entry.saved > 0
        {
            let (book, saved) =
                (&self.engine.book, now().max(self.entry.saved + 1).max(self.entry.since));
            if let Err(error) = book.save(Entry { saved, ..self.entry }) {
                book.notice(error.of("the tuning is not saved"));
            }
        }
        outcome.map(|()| self.tuned)
    }

    fn is_over(&self) -> bool {
        self.session.is_stopped.load(Ordering::Relaxed)
            || self.began.elapsed() >= self.session.options.budget
            || self.tuned.trials.len() >= self.session.options.trials
    }

    /// A search that knows what earlier ones measured, and what the model expects.
    fn resume(&self) -> (Search, usize) {
        let (options, choices, Entry { costs, failures, .. }) =
            (&self.session.options, self.problem.choices, &self.entry);
        let (mut search, mut untried) = (Search::new(choices, options.strategy, options.seed), 0);
        for (point, name) in self.names.iter().enumerate() {
            match costs.get(name) {
                None if !failures.contains_key(name) => untried += 1,
                cost => search.tell(point, cost.map(|&cost| cost as f64 / 1e9)),
            }
        }
        let points: FxHashMap<_, _> = choices.iter().zip(0..).collect();
        let predictions = self.engine.book.predictions(self.problem.case, options.objective);
        search.hint(predictions.iter().filter_map(|it| points.get(&it.choice).copied()));
        (search, untried)
    }

    fn search(&mut self) -> Result<()> {
        let ((mut search, untried), session, build) =
            (self.resume(), self.session, self.problem.build);
        let (options, deadline) =
            (&session.options, self.began.checked_add(session.options.budget));
        self.report(untried);
        while !self.is_over() {
            let mut batch = search.ask();
            batch.truncate(options.trials - self.tuned.trials.len());
            if batch.is_empty() {
                break;
            }
            let is_due = || deadline.is_none_or(|deadline| Instant::now() < deadline);
            let built =
                in_parallel(&batch, |&point| is_due().then(|| build(point, &session.kernels)));
            self.rig.rewarm(&self.default)?;
            // One that is compiled is tried even if that took the last of the budget, unless it has others before it.
            for (place, (point, built)) in batch.into_iter().zip(built).enumerate() {
                let Some(built) = built.filter(|_| place == 0 || !self.is_over()) else { break };
                let cost = built.and_then(|built| {
                    self.rig
                        .stage
                        .check(&built)
                        .and_then(|()| self.rig.cost(&built, self.tuned.after))
                });
                search.tell(point, cost.as_ref().ok().copied());
                self.note(point, cost)?;
                self.report(untried);
            }
        }
        Ok(())
    }

    /// It fails if the device has.
    fn note(&mut self, point: usize, cost: Result<f64>) -> Result<()> {
        let (choice, name) = (self.problem.choices[point].clone(), self.names[point].clone());
        tracing::debug!(%choice, ?cost, "trial");
        match &cost {
            Ok(cost) => {
                self.entry.costs.insert(name, nanos(*cost));
                if *cost < self.tuned.after {
                    (self.tuned.best, self.tuned.after) = (choice.clone(), *cost);
                }
            }
            Err(error) if is_passing(error) => {}
            Err(error) => {
                self.entry.costs.remove(&name);
                self.entry
                    .failures
                    .insert(name, error.message().chars().take(REASON_CHARS).collect());
            }
        }
        let health = self.engine.runtime.lanes.health().map_err(|error| error.of(&choice));
        self.tuned.trials.push(Trial { choice, cost });
        health
    }

    fn report(&self, untried: usize) {
        let options = &self.session.options;
        let by_time = self.began.elapsed().as_secs_f64() / options.budget.as_secs_f64();
        let by_trials = self.tuned.trials.len() as f64 / untried.min(options.trials) as f64;
        let progress = Progress { tuned: &self.tuned, fraction: by_time.max(by_trials).min(1.0) };
        if options.observer.as_ref().is_some_and(|observer| observer(&progress).is_break()) {
            self.session.is_stopped.store(true, Ordering::Relaxed);
        }
    }

    /// Checks and measures the best few again, in turn with the default, since the least of many noisy
    /// measurements is too low.
    fn settle(&mut self) -> Result<()> {
        let cost = |point: usize| self.entry.costs.get(&self.names[point]).copied();
        let mut leaders: Vec<_> =
            (1..self.names.len()).filter_map(|it| Some((cost(it)?, it))).collect();
        leaders.retain(|it| Some(it.0) < cost(0) || self.names[it.1] == self.entry.winner);
        leaders.sort_by_key(|&(cost, point)| (self.names[point] != self.entry.winner, cost));
        leaders.truncate(FINALISTS);
        let (kernels, build) = (&self.session.kernels, self.problem.build);
        let mut finalists = Vec::new();
        for (built, (_, point)) in
            in_parallel(&leaders, |it| build(it.1, kernels)).into_iter().zip(leaders)
        {
            match built.and_then(|built| self.rig.stage.check(&built).map(|()| built)) {
                Ok(built) => finalists.push((point, built)),
                // The saved winner has not lost, and cannot be compared.
                Err(error) if is_passing(&error) && self.names[point] == self.entry.winner => {
                    return Err(error);
                }
                Err(error) => self.note(point, Err(error))?,
            }
        }

        self.rig.rewarm(&self.default)?;
        let field: Vec<_> = [(0, &self.default)]
            .into_iter()
            .chain(finalists.iter().map(|it| (it.0, &it.1)))
            .collect();
        let (is_timed, mut costs) =
            (self.entry.objective == Objective::Time, vec![Vec::new(); field.len()]);
        // Slow runs are steady enough as they are.
        for _ in 0..if is_timed && self.tuned.before < 0.01 { ROUNDS } else { 1 } {
            for ((_, built), costs) in field.iter().zip(&mut costs) {
                costs.push(self.rig.cost(built, f64::INFINITY)?);
            }
        }
        let costs: Vec<(usize, f64)> =
            field.iter().zip(costs).map(|(it, costs)| (it.0, median(costs))).collect();
        self.entry
            .costs
            .extend(costs.iter().map(|&(point, cost)| (self.names[point].clone(), nanos(cost))));
        // A gain within the noise is not worth other bits in the results.
        let bar = costs[0].1 * if is_timed { 0.99 } else { 0.97 };
        let best = costs.iter().filter(|it| it.1 < bar).min_by(|a, b| a.1.total_cmp(&b.1));
        let &(winner, after) = best.unwrap_or(&costs[0]);
        self.entry.winner = self.names[winner].clone();
        (self.tuned.before, self.tuned.best, self.tuned.after) =
            (costs[0].1, self.problem.choices[winner].clone(), after);
        Ok(())
    }
}
