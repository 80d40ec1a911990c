//! `warploom selftest --soak`: mixed work from many threads, with each result checked and the memory watched.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use warploom::nn::{Attention, Conv};
use warploom::{DType, Device, DeviceKind, Kernel, Priority, Result, Stream, Tensor};

use crate::bench::resident;
use crate::{Failure, Outcome};

const THREADS: usize = 8;

/// The sides of the inputs. Work on all but a discrete GPU takes the first two.
const SIDES: [usize; 5] = [64, 200, 456, 1000, 1536];

/// The run is watched in this many periods.
const PERIODS: usize = 5;

/// More than a stream keeps for copies in one direction.
const STAGED_MIB: usize = 40;

type Job = (&'static str, fn(&Tensor) -> Result<Tensor>);

/// Each takes a square of small whole numbers, whose products and sums are exact.
const JOBS: [Job; 10] = [
    ("fusion", |x| ((x * 0.5).gelu(())? + x.t()).softmax(-1)?.cumsum(-1)),
    ("matmul", |x| x.astype(DType::F16)?.matmul(x.t().astype(DType::F16)?)?.relu()),
    ("attention", |x| {
        let heads = (x.slice((.., ..64))? * 0.5).reshape([4, -1, 64])?;
        heads.attention(&heads, &heads.flip(1)?, Attention::new().causal(true))
    }),
    ("convolution", |x| {
        let filters = x.reshape(-1)?.slice(..2304)?.reshape([16, 16, 3, 3])?;
        let side = x.shape()[0] / 4;
        x.reshape([1, 16, side, side])?.conv2d(&filters, Conv::new().padding(1))?.max_pool2d(2)
    }),
    ("filters", |x| x.median_filter(3)?.gaussian_filter(2.0)),
    ("labels", |x| Ok(x.greater(0)?.label(())?.0)),
    ("sort", |x| x.argsort(-1)),
    ("correlation", |x| x.corrcoef(())),
    ("kernel", |x| {
        let mut y = x.device().empty(x.shape(), DType::F32)?;
        let kernel =
            Kernel::new(concat!("alias Item = vec4f;", include_str!("bench/stream.wgsl")))?;
        kernel
            .call()
            .scalar("scale", 2)
            .input("x", x)
            .output("y", &mut y)
            .run(x.size() / 4)
            .map(|()| y)
    }),
    ("replay", |x| {
        let mut state = [x.clone()];
        let mut step = x.device().record(&[x], &state, |inputs, state| {
            let column = state[0].slice((.., 1))? + inputs[0].sum(0)?;
            state[0].assign((.., 1), column).map(|()| Vec::new())
        })?;
        (0..20).try_for_each(|_| step.run(&[x], &mut state).map(drop))?;
        Ok(state[0].clone())
    }),
];

/// An input, with each job's result on the CPU.
struct Sample {
    side: usize,
    values: Vec<f32>,
    /// One that all threads read.
    shared: Tensor,
    results: Vec<Vec<f32>>,
}

impl Sample {
    fn new(side: usize, device: &Device) -> Result<Self> {
        let x = (Device::cpu().rand([side, side], side)? * 5).floor()? - 2;
        let results = JOBS.iter().map(|(_, job)| job(&x)?.astype(DType::F32)?.to_vec());
        let results = results.collect::<Result<_>>()?;
        Ok(Self { side, values: x.to_vec()?, shared: x.to_device(device)?, results })
    }

    /// Whether a job gives its result, from the shared input or from one that is sent anew.
    fn check(&self, job: usize, is_sent: bool) -> Result<bool> {
        let x = match is_sent {
            true => Tensor::from_slice(&self.values, [self.side; 2], self.shared.device())?,
            false => self.shared.clone(),
        };
        let got: Vec<f32> = JOBS[job].1(&x)?.astype(DType::F32)?.to_vec_async().wait()?;
        let is_near = |(got, want): (&f32, &f32)| (got - want).abs() <= 1e-4;
        Ok(got.len() == self.results[job].len() && got.iter().zip(&self.results[job]).all(is_near))
    }
}

pub fn run(device: &Device, duration: Duration, out: &mut impl Write) -> Outcome {
    let start = Instant::now();
    let sides = &SIDES[..if device.info().kind == DeviceKind::Discrete { SIDES.len() } else { 2 }];
    let samples =
        sides.iter().map(|&side| Sample::new(side, device)).collect::<Result<Vec<_>>>()?;
    let (done, is_over, turns) =
        (AtomicU64::new(0), AtomicBool::new(false), JOBS.len() * sides.len());
    let turn = |number: usize| {
        let (job, sample) = (number % JOBS.len(), &samples[number / JOBS.len() % samples.len()]);
        let subject = format!("{} of {1} x {1}", JOBS[job].0, sample.side);
        match sample.check(job, (number / turns).is_multiple_of(2)) {
            Ok(true) => Ok(()),
            Ok(false) => Err(format!("{subject}: the result is wrong")),
            Err(error) => Err(format!("{subject}: {}", error.message())),
        }
    };
    // So that no kernel is left to compile, however short the run.
    (0..2 * turns).try_for_each(turn).map_err(|fault| Failure::Work(fault.into()))?;

    // Half of the threads share the default stream.
    let priorities = [Priority::Low, Priority::Normal, Priority::Normal, Priority::High];
    let mut streams =
        priorities.map(|it| device.stream(it)).into_iter().collect::<Result<Vec<_>>>()?;
    streams.resize(THREADS, device.default_stream());

    // The pool keeps what its peak use needed. Left to chance, threads meet in their largest jobs so
    // seldom that the peak rises for as long as they run. So they first do each job all at once.
    for number in 0..turns {
        side_by_side(&streams, |_| (0..4).try_for_each(|_| turn(number)), || ())?;
    }
    // Some drivers' pinned memory is resident only once it is used, and small jobs take long to go round it.
    let zeros = vec![0f32; 1 << 18];
    let send = || Tensor::from_slice(&zeros, [zeros.len()], device);
    let round_trip = |_| send()?.to_vec_async::<f32>().wait().map(drop);
    streams.iter().try_for_each(|it| it.run(|| (0..STAGED_MIB).try_for_each(round_trip)))?;
    eprintln!("warmed up in {:.0} s", start.elapsed().as_secs_f64());

    let work = |thread: usize| {
        // Each goes through all turns, by a stride of its own that has no factor in common with their number.
        let mut numbers = (0..).map(|at| at * [1, 3, 7, 9, 11, 13, 17, 19][thread] + thread);
        let mut turns = numbers.by_ref().take_while(|_| !is_over.load(Ordering::Relaxed));
        let outcome =
            turns.try_for_each(|at| turn(at).map(|()| _ = done.fetch_add(1, Ordering::Relaxed)));
        is_over.store(true, Ordering::Relaxed);
        outcome
    };
    let levels = side_by_side(&streams, work, || {
        let levels = [(); PERIODS].map(|()| watch(device, duration / PERIODS as u32, &is_over));
        is_over.store(true, Ordering::Relaxed);
        levels
    })?;

    drop(samples);
    match done.into_inner() {
        0 => return Err(Failure::Work("the time was too short for any work".into())),
        done => writeln!(out, "{done} results from {THREADS} threads are right")?,
    }
    let left = device.memory_stats().in_use;
    let mut fault = (left > 0).then(|| format!("{left} bytes are still in use at the end"));
    for (at, name) in ["reserved on the device", "resident on the host"].into_iter().enumerate() {
        let means = levels.map(|level| level[at] >> 20);
        writeln!(out, "MiB {name}, the mean in each of {PERIODS} periods: {means:?}")?;
        if !is_flat(means) {
            fault.get_or_insert(format!("the memory {name} grows: {means:?} MiB"));
        }
    }
    fault.map_or(Ok(()), |fault| Err(Failure::Work(fault.into())))
}

/// Runs `work` on a thread for each stream, and `meanwhile` on this one.
fn side_by_side<T>(
    streams: &[Stream],
    work: impl Fn(usize) -> Result<(), String> + Sync,
    meanwhile: impl FnOnce() -> T,
) -> Result<T, Failure> {
    let work = &work;
    std::thread::scope(|scope| {
        let spawn = |thread: usize| scope.spawn(move || streams[thread].run(|| work(thread)));
        let threads: Vec<_> = (0..streams.len()).map(spawn).collect();
        let result = meanwhile();
        let mut ends = threads.into_iter().map(|it| it.join());
        let outcome = ends.try_for_each(|end| end.unwrap_or(Err("a thread panicked".into())));
        outcome.map(|()| result).map_err(|fault| Failure::Work(fault.into()))
    })
}

/// The mean bytes that the pool has reserved within a period, and that the process has. The most
/// would only tell of the one moment at which streams found the most of each other's memory busy.
fn watch(device: &Device, period: Duration, is_over: &AtomicBool) -> [u64; 2] {
    let (start, mut sums, mut count) = (Instant::now(), [0; 2], 0);
    while start.elapsed() < period && !is_over.load(Ordering::Relaxed) {
        sums = [sums[0] + device.memory_stats().reserved as u64, sums[1] + resident()];
        count += 1;
        std::thread::sleep(Duration::from_millis(100).min(period));
    }
    sums.map(|sum| sum / count.max(1))
}

/// Whether the last period needs no more MiB than the first two, give or take. The pool gives
/// memory back, so the second may lie under the first.
fn is_flat([first, second, .., last]: [u64; PERIODS]) -> bool {
    let early = first.max(second);
    last <= early + early / 20 + 16
}

#[cfg(test)]
mod tests {
    use super::is_flat;

    #[test]
    fn memory_is_flat_within_a_twentieth_and_16_mib() {
        assert!(is_flat([300, 300, 300, 300, 331]) && !is_flat([300, 300, 300, 300, 332]));
        assert!(is_flat([300, 200, 400, 250, 300]) && is_flat([200, 300, 300, 300, 300]));
        assert!(!is_flat([300, 312, 324, 336, 348]));
    }
}
