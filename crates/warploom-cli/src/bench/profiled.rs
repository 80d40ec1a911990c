//! `warploom bench --profile`: what the profiler says of a case, and what it costs.

use std::time::Instant;

use sysinfo::{ProcessesToUpdate, System, get_current_pid};
use warploom::profile::Profiling;
use warploom::{DType, Device, Result};

use super::cases::Work;
use super::runtime::Figures;

/// Rounds with the profiler and without it alternate, and each takes about this many seconds.
const ROUND: f64 = 0.1;
const ROUNDS: usize = 7;

/// The milliseconds of a run by the profile, and the share by which profiling slows runs that come back to
/// back. Both are medians over the rounds. `ms` is about how long a run takes.
pub fn measure(work: &mut Work, device: &Device, ms: f64) -> Result<[f64; 2]> {
    let runs = (ROUND * 1e3 / ms).ceil() as u32;
    let mut round = || -> Result<f64> {
        let start = Instant::now();
        (0..runs).try_for_each(|_| (work.run)())?;
        device.synchronize().map(|()| start.elapsed().as_secs_f64())
    };
    let (mut times, mut costs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let plain = round()?;
        let profiler = device.profiler(Profiling::new().ceilings(false))?;
        costs.push(round()? / plain - 1.0);
        times.push(profiler.finish()?.kernel_time() * 1e3 / f64::from(runs));
    }
    Ok([times, costs].map(super::median))
}

/// How much the process grows under one profile: over the first 200,000 kernels, which fill the timeline,
/// and over twice as many more.
pub fn long(device: &Device) -> Result<Figures> {
    const KERNELS: u64 = 200_000;
    let x = device.ones([1024], DType::F32)?;
    let run = |kernels| -> Result<f64> {
        (0..kernels).try_for_each(|_| (&x + 1).eval())?;
        device.synchronize().map(|()| resident() as f64 / f64::from(1 << 20))
    };
    let (before, profiler) = (
        x.eval().and_then(|()| run(KERNELS / 10))?,
        device.profiler(Profiling::new().ceilings(false))?,
    );
    let (early, late) = (run(KERNELS)?, run(2 * KERNELS)?);
    let is_right = profiler.finish()?.kernels[0].count == 3 * KERNELS;
    Ok(is_right.then(|| vec![("first_mib", early - before), ("later_mib", late - early)]))
}

/// The bytes of memory that the process has.
pub fn resident() -> u64 {
    let (mut system, own) = (System::new(), Vec::from_iter(get_current_pid()));
    system.refresh_processes(ProcessesToUpdate::Some(&own), false);
    own.iter().filter_map(|&pid| system.process(pid)).map(|process| process.memory()).sum()
}
