//! `warploom tune`

use std::io::{IsTerminal, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use warploom::profile::Profiling;
use warploom::tune::{Objective, Progress, Strategy, Tune, Tuned, TuningFile};
use warploom::{Config, Device, Driver};

use crate::bench::{self, Case};
use crate::workload::{Workload, binding};
use crate::{Failure, Outcome, cache, open};

/// The steps of the bar for each kernel.
const STEPS: u64 = 1000;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub struct Options {
    /// The benchmark cases to tune, chosen as for bench; or with --eval, its inputs as NAME=FILE
    #[arg(value_name = "CASE_PREFIX | NAME=FILE")]
    subjects: Vec<String>,

    /// Tune the kernels of this expression instead
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    eval: Option<String>,

    /// How the next candidates are picked
    #[arg(long, value_enum, default_value = "bayesian")]
    strategy: StrategyName,

    /// The time for all kernels together [default: 10 for each]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    budget: Option<Duration>,

    /// What to make least; energy needs a card that reports its power
    #[arg(long, value_enum, default_value = "time")]
    objective: ObjectiveName,

    /// The seed of the strategy's random picks
    #[arg(long, default_value = "0")]
    seed: u64,

    /// Forget what earlier searches measured for these kernels, and what failed
    #[arg(long)]
    afresh: bool,

    #[command(flatten)]
    tables: crate::tables::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StrategyName {
    Exhaustive,
    Random,
    Genetic,
    Annealing,
    Bayesian,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ObjectiveName {
    Time,
    Energy,
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    seconds
        .filter(|it| !it.is_zero())
        .ok_or_else(|| "it must be a number of seconds above zero".into())
}

/// The kernels that have been tuned so far, each with its row's name.
struct Run<'a> {
    options: &'a Options,
    began: Instant,
    bar: ProgressBar,
    rows: Vec<(String, Tuned)>,
    notices: Vec<warploom::Error>,
}

pub fn run(options: &Options, device: &str, out: &mut impl Write) -> Outcome {
    // A second signal ends the program at once. Each kernel's result is saved when its search ends.
    ctrlc::set_handler(|| {
        if IS_INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(1);
        }
    })?;
    let style = ProgressStyle::with_template("{bar:30} {percent:>3}% {elapsed:>3} {wide_msg}")?;
    let mut run = Run {
        options,
        began: Instant::now(),
        bar: ProgressBar::no_length().with_style(style),
        rows: Vec::new(),
        notices: Vec::new(),
    };
    let outcome = match &options.eval {
        Some(expression) => run.expression(expression, device),
        None => run.cases(device),
    };
    run.bar.finish_and_clear();
    if !run.rows.is_empty() {
        print(&run.rows, options.objective, out)?;
    }
    run.notices.iter().for_each(|notice| eprintln!("note: {notice}"));
    if run.notices.iter().any(|notice| notice.kind() == warploom::ErrorKind::Io) {
        return Err(Failure::Work("the results could not be saved".into()));
    }
    if run.rows.iter().any(|row| !row.1.trials.is_empty()) {
        TuningFile::locate()
            .inspect(|file| eprintln!("note: the results are kept in {}", file.path().display()));
    }
    match (outcome?, IS_INTERRUPTED.load(Ordering::Relaxed)) {
        ((), true) => eprintln!("note: interrupted; tuning again goes on from what was found"),
        ((), false) if run.rows.is_empty() => eprintln!("note: there is nothing to tune"),
        ((), false) => {}
    }
    Ok(())
}

fn has_candidates(device: &Device) -> Outcome<bool> {
    let info = device.info();
    if info.driver == Driver::Cpu {
        eprintln!(
            "note: the CPU compiles no kernels, so its ops have no candidates; name a GPU with --device"
        );
        return Ok(false);
    }
    cache::locate()?;
    eprintln!("tuning {}: {}", info.id(), info.name);
    Ok(true)
}

impl Run<'_> {
    fn cases(&mut self, device: &str) -> Outcome {
        let prefixes = &self.options.subjects;
        self.options.tables.reader(false).map(drop)?;
        bench::check_prefixes(prefixes, bench::cases().map(|case| case.name))?;
        let device = open(device, Config::new())?;
        if !has_candidates(&device)? {
            return Ok(());
        }
        let cases: Vec<&Case> =
            bench::cases().filter(|case| bench::is_wanted(case.name, prefixes, &device)).collect();
        for (done, case) in
            cases.iter().enumerate().take_while(|_| !IS_INTERRUPTED.load(Ordering::Relaxed))
        {
            let failure = |error: warploom::Error| {
                Failure::Work(format!("{}: {}", case.name, error.message()).into())
            };
            let mut work = (case.prepare)(&device).map_err(failure)?;
            // What a first run sets up is not a part of the case.
            (work.run)().map_err(failure)?;
            let tuned = device
                .tune(self.tune(Some(case.name), done, cases.len()), work.run)
                .map_err(failure)?;
            self.notices.extend(device.take_notices());
            self.rows.extend(tuned.into_iter().map(|tuned| (case.name.into(), tuned)));
        }
        Ok(())
    }

    fn expression(&mut self, expression: &str, device: &str) -> Outcome {
        let files: Result<Vec<_>, _> = self.options.subjects.iter().map(|it| binding(it)).collect();
        let workload = Workload::load(
            expression,
            &files.map_err(Failure::Usage)?,
            &self.options.tables,
            device,
            None,
        )?;
        let device = workload.device();
        // One plain run finds any mistake, and tells how many kernels share the budget.
        let profiler = device.profiler(Profiling::new().ceilings(false))?;
        workload.evaluate()?.values().contiguous()?.eval()?;
        let kernels = profiler.finish()?.kernels.len().max(1);
        if !has_candidates(device)? {
            return Ok(());
        }
        let mut outcome = Ok(());
        let tuned = device.tune(self.tune(None, 0, kernels), || {
            outcome =
                workload.evaluate().and_then(|result| Ok(result.values().contiguous()?.eval()?));
            Ok(())
        })?;
        self.rows.extend(
            tuned.into_iter().map(|tuned| (format!("{} {:?}", tuned.kernel, tuned.sizes), tuned)),
        );
        self.notices.extend(device.take_notices());
        outcome
    }

    /// The options for the next kernels, when `done` of `total` have had their turn.
    fn tune(&self, case: Option<&'static str>, done: usize, total: usize) -> Tune {
        let (options, bar) = (self.options, self.bar.clone());
        let share =
            |budget: Duration| budget.saturating_sub(self.began.elapsed()) / (total - done) as u32;
        bar.set_length(total as u64 * STEPS);
        let started = std::sync::Mutex::new(done as u64);
        let show = move |&Progress { tuned, fraction, .. }: &Progress| {
            let (name, mut started) =
                (case.unwrap_or(&tuned.kernel), started.lock().expect("nothing panics with it"));
            if tuned.trials.is_empty() {
                *started += 1;
            }
            // A log gets no bar.
            if tuned.trials.len() == 1 && !std::io::stderr().is_terminal() {
                eprintln!("{name}: {} candidates", tuned.candidates);
            }
            bar.set_position((*started - 1) * STEPS + (fraction * STEPS as f64) as u64);
            let (tried, gain) = (tuned.trials.len(), tuned.before / tuned.after);
            bar.set_message(format!(
                "{name}: {tried} of {} tried, {gain:.2} times",
                tuned.candidates
            ));
            if IS_INTERRUPTED.load(Ordering::Relaxed) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let strategy = match options.strategy {
            StrategyName::Exhaustive => Strategy::Exhaustive,
            StrategyName::Random => Strategy::Random,
            StrategyName::Genetic => Strategy::Genetic,
            StrategyName::Annealing => Strategy::Annealing,
            StrategyName::Bayesian => Strategy::Bayesian,
        };
        let objective = if options.objective == ObjectiveName::Time {
            Objective::Time
        } else {
            Objective::Energy
        };
        let tune = Tune::new()
            .strategy(strategy)
            .objective(objective)
            .seed(options.seed)
            .afresh(options.afresh)
            .progress(show);
        match options.budget {
            Some(budget) => tune.budget(share(budget)),
            None => tune,
        }
    }
}

fn print(rows: &[(String, Tuned)], objective: ObjectiveName, out: &mut impl Write) -> Outcome {
    let width = rows.iter().map(|row| row.0.len()).fold("kernel".len(), usize::max);
    let unit = if objective == ObjectiveName::Time { "ms" } else { "mJ" };
    writeln!(
        out,
        "{:width$}  before, {unit}   after, {unit}   gain       tried  failed  winner",
        "kernel"
    )?;
    for (name, tuned) in rows {
        let (before, after, gain) =
            (tuned.before * 1e3, tuned.after * 1e3, tuned.before / tuned.after);
        let tried = format!("{}/{}", tuned.trials.len(), tuned.candidates - 1);
        let failed = tuned.trials.iter().filter(|trial| trial.cost.is_err()).count();
        let winner =
            if tuned.best == tuned.default { "the default".into() } else { tuned.best.to_string() };
        writeln!(
            out,
            "{name:width$}  {before:10.4}  {after:10.4}  {gain:5.2}  {tried:>10}  {failed:6}  {winner}"
        )?;
    }
    for (name, tuned) in rows {
        let mut failures =
            tuned.trials.iter().filter_map(|it| Some((&it.choice, it.cost.as_ref().err()?)));
        if let Some((choice, error)) = failures.next() {
            eprintln!("note: {name}: the first to fail was {choice}: {}", error.message());
        }
        if tuned.failed_before > 0 {
            eprintln!(
                "note: {name}: {} had failed before; --afresh tries them again",
                tuned.failed_before
            );
        }
    }
    Ok(())
}
