//! `warploom bench --profile`: what the profiler says of a case, and what it costs.

use std::time::Instant;

use warploom::{Device, Profiling, Result};

use super::cases::Work;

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
