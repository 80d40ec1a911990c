//! `warploom bench`. docs/performance.md tells the method.

mod cases;
mod runtime;

use std::io::Write;
use std::time::{Duration, Instant};

use serde_json::json;
use warploom::{DType, Device, DeviceKind, Driver, Result};

use self::cases::{CASES, Case, Work};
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
}

pub fn run(options: &Options, device: &str, out: &mut impl Write) -> Outcome {
    let names = CASES.iter().map(|case| case.name).chain(runtime::CASES.iter().map(|case| case.0));
    let (names, name): (Vec<_>, _) = (names.collect(), device);
    let is_unknown = |prefix: &&String| !names.iter().any(|name| name.starts_with(*prefix));
    if let Some(prefix) = options.prefixes.iter().find(is_unknown) {
        return Err(Failure::Usage(format!(
            "no case starts with {prefix:?}; the cases are {}",
            names.join(", ")
        )));
    }
    let device = open(device, &[])?;
    let info = device.info();
    let large =
        info.kind == DeviceKind::Discrete && info.memory.is_none_or(|bytes| bytes >= LARGE_GPU);
    let usual = [if large { "core/" } else { "cpu/" }.to_owned()];
    let prefixes = if options.prefixes.is_empty() { &usual[..] } else { &options.prefixes };

    eprintln!("timing {}: {}", info.id(), info.name);
    let is_wanted = |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));
    for case in CASES.iter().filter(|case| is_wanted(case.name)) {
        let failure = |cause: &str| Failure::Work(format!("{}: {cause}", case.name).into());
        let measured = measure(case, &device).map_err(|error| failure(error.message()))?;
        let (ms, work) = measured.ok_or_else(|| failure("the result is wrong"))?;
        let rate = |amount: usize| (amount > 0).then(|| (amount as f64 / ms / 1e5).round() / 10.0);
        let (bandwidth, speed) = (rate(work.bytes), rate(work.flops));
        if options.json {
            let (id, name) = (info.id(), &info.name);
            let line = json!({ "case": case.name, "device": id, "ms": ms, "gb_per_s": bandwidth, "gflop_per_s": speed, "card": name });
            writeln!(out, "{line}")?;
        } else {
            let rate = bandwidth
                .map(|rate| format!("{rate:10.1} GB/s"))
                .or(speed.map(|rate| format!("{rate:10.1} GFLOP/s")));
            writeln!(out, "{:24}{ms:10.4} ms{}", case.name, rate.unwrap_or_default())?;
        }
    }
    for (case, measure) in runtime::CASES.iter().filter(|case| is_wanted(case.0)) {
        let failure = |cause: &str| Failure::Work(format!("{case}: {cause}").into());
        // Each has a pool of its own, from empty.
        let figures = measure(&open(name, &[])?).map_err(|error| failure(error.message()))?;
        let figures = figures.ok_or_else(|| failure("the result is wrong"))?;
        if options.json {
            let mut line = json!({ "case": case, "device": info.id(), "card": info.name });
            figures.into_iter().for_each(|(name, value)| line[name] = value.into());
            writeln!(out, "{line}")?;
        } else {
            let figures: Vec<_> =
                figures.iter().map(|(name, it)| format!("{name} {it:.3}")).collect();
            writeln!(out, "{case:24}{}", figures.join(", "))?;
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
    during(WARM_UP, 1)?;
    let mut times = during(MEASURE, FEWEST_RUNS)?;
    times.sort_by(f64::total_cmp);
    Ok(Some((times[times.len() / 2], work)))
}
