//! `warploom bench`. docs/performance.md tells the method.

mod attention;
mod cases;
mod conv;
mod decoder;
mod image;
mod products;
mod profiled;
mod resnet;
mod runtime;
mod stats;

use std::io::Write;
use std::time::{Duration, Instant};

use serde_json::json;
use warploom::tune::Tuning;
use warploom::{Config, DType, Device, DeviceKind, Driver, Result};

pub use self::cases::Case;
use self::cases::Work;
pub use self::profiled::resident;
use crate::{Failure, Outcome, open};

const WARM_UP: Duration = Duration::from_millis(500);
const MEASURE: Duration = Duration::from_millis(100);
const FEWEST_RUNS: usize = 5;

/// More than any GPU's cache, in `f32`.
const FLUSH: usize = 64 << 20;

/// One flush takes a fast GPU less time than a host that has just woken takes to queue the work.
const FLUSHES: usize = 4;

/// The memory below which a GPU is too small for the `core/` cases.
const LARGE_GPU: usize = 6 << 30;

#[derive(clap::Args)]
pub struct Options {
    /// Run the cases whose names start so. Without one: core/ on a large GPU, and otherwise cpu/
    #[arg(value_name = "CASE_PREFIX")]
    prefixes: Vec<String>,

    /// Print a line of JSON for each case
    #[arg(long)]
    json: bool,

    /// Use what tune has found, instead of the heuristics alone
    #[arg(long)]
    tuned: bool,

    /// Also give each kernel case's time by the profiler, and how much that slows it
    #[arg(long)]
    profile: bool,
}

pub fn cases() -> impl Iterator<Item = &'static Case> {
    [cases::CASES, products::CASES, attention::CASES, decoder::CASES, conv::CASES, resnet::CASES]
        .into_iter()
        .chain(image::CASES)
        .chain([stats::CASES])
        .flatten()
}

pub fn check_prefixes<'a>(prefixes: &[String], names: impl Iterator<Item = &'a str>) -> Outcome {
    let names: Vec<_> = names.collect();
    match prefixes.iter().find(|prefix| !names.iter().any(|name| name.starts_with(*prefix))) {
        Some(prefix) => Err(Failure::Usage(format!(
            "no case starts with {prefix:?}; the cases are {}",
            names.join(", ")
        ))),
        None => Ok(()),
    }
}

pub fn is_wanted(name: &str, prefixes: &[String], device: &Device) -> bool {
    let info = device.info();
    let large =
        info.kind == DeviceKind::Discrete && info.memory.is_none_or(|bytes| bytes >= LARGE_GPU);
    match prefixes {
        [] => name.starts_with(if large { "core/" } else { "cpu/" }),
        _ => prefixes.iter().any(|prefix| name.starts_with(prefix)),
    }
}

pub fn run(options: &Options, device: &str, out: &mut impl Write) -> Outcome {
    let names = cases().map(|case| case.name).chain(runtime::CASES.iter().map(|case| case.0));
    check_prefixes(&options.prefixes, names)?;
    let config = Config::new().tuning(if options.tuned { Tuning::Saved } else { Tuning::Off });
    let open = || open(device, config.clone());
    let device = open()?;
    let info = device.info();

    eprintln!("timing {}: {}", info.id(), info.name);
    let is_wanted = |name: &str| is_wanted(name, &options.prefixes, &device);
    for case in cases().filter(|case| is_wanted(case.name)) {
        let failure = |cause: &str| Failure::Work(format!("{}: {cause}", case.name).into());
        let measured = measure(case, &device).map_err(|error| failure(error.message()))?;
        let (ms, mut work) = measured.ok_or_else(|| failure("the result is wrong"))?;
        let profiled = options.profile.then(|| profiled::measure(&mut work, &device, ms));
        let profiled = profiled.transpose().map_err(|error| failure(error.message()))?;
        let rate = |amount: usize| (amount > 0).then(|| (amount as f64 / ms / 1e5).round() / 10.0);
        let (bandwidth, speed) = (rate(work.bytes), rate(work.flops));
        if options.json {
            let (id, name) = (info.id(), &info.name);
            let mut line = json!({ "case": case.name, "device": id, "ms": ms, "gb_per_s": bandwidth, "gflop_per_s": speed, "card": name });
            if let Some([ms, cost]) = profiled {
                (line["profiled_ms"], line["profiling_cost"]) = (ms.into(), cost.into());
            }
            writeln!(out, "{line}")?;
        } else {
            let rate = bandwidth
                .map(|rate| format!("{rate:10.1} GB/s"))
                .or(speed.map(|rate| format!("{rate:10.1} GFLOP/s")));
            let profiled = profiled.map(|[ms, cost]| {
                format!("; profiled {ms:.4} ms, at a cost of {:.1}%", cost * 100.0)
            });
            writeln!(
                out,
                "{:30}{ms:10.4} ms{}{}",
                case.name,
                rate.unwrap_or_default(),
                profiled.unwrap_or_default()
            )?;
        }
    }
    for (case, measure) in runtime::CASES.iter().filter(|case| is_wanted(case.0)) {
        let failure = |cause: &str| Failure::Work(format!("{case}: {cause}").into());
        if options.profile {
            eprintln!("note: {case} times no one kernel, and is not profiled");
        }
        // Each has a pool of its own, from empty.
        let figures = measure(&*open()?).map_err(|error| failure(error.message()))?;
        let figures = figures.ok_or_else(|| failure("the result is wrong"))?;
        if options.json {
            let mut line = json!({ "case": case, "device": info.id(), "card": info.name });
            figures.into_iter().for_each(|(name, value)| line[name] = value.into());
            writeln!(out, "{line}")?;
        } else {
            let figures: Vec<_> =
                figures.iter().map(|(name, it)| format!("{name} {it:.3}")).collect();
            writeln!(out, "{case:30}{}", figures.join(", "))?;
        }
    }
    Ok(())
}

/// The median milliseconds of one op, unless the result is wrong.
fn measure(case: &Case, device: &Device) -> Result<Option<(f64, Work)>> {
    let mut work = (case.prepare)(device)?;
    if !(work.is_right)()? {
        return Ok(None);
    }
    let mut once = || {
        if let Some(repeats) = work.repeats {
            let start = Instant::now();
            (0..repeats).try_for_each(|_| (work.run)())?;
            device.synchronize()?;
            return Ok(start.elapsed().as_secs_f64() * 1e3 / f64::from(repeats));
        }
        // The flush is queued first, so that it also hides the host's time.
        if device.info().driver != Driver::Cpu && device.info().kind != DeviceKind::Software {
            (0..FLUSHES).try_for_each(|_| device.zeros([FLUSH], DType::F32)?.eval())?;
        }
        Ok(device.time(&mut work.run)?.as_secs_f64() * 1e3)
    };
    let mut during = |period: Duration, fewest: usize| -> Result<Vec<f64>> {
        let (start, mut times) = (Instant::now(), Vec::new());
        // A slow device gets fewer runs, so that a case ends in seconds.
        while start.elapsed() < period || (times.len() < fewest && start.elapsed() < 30 * period) {
            times.push(once()?);
        }
        Ok(times)
    };
    // A pool of whole buffers takes a few turns to learn what a loop needs.
    during(WARM_UP, if device.info().kind == DeviceKind::Discrete { 2 * FEWEST_RUNS } else { 1 })?;
    Ok(Some((median(during(MEASURE, FEWEST_RUNS)?), work)))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
