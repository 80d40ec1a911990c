//! `warploom selftest --soak`: mixed work from many threads, with each result checked and the memory watched.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use warploom::nn::{Attention, Conv};
use warploom::{DType, Device, DeviceKind, Kernel, Priority, Result, Tensor};

use crate::bench::resident;
use crate::{Failure, Outcome};

const THREADS: usize = 8;

/// The sides of the inputs. Work on all but a discrete GPU takes the first two.
const SIDES: [usize; 5] = [64, 200, 456, 1000, 1536];

/// The run is watched in this many periods. The last must need no more than the first two did.
const PERIODS: usize = 5;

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

    let work = |thread: usize| {
        // Each goes through all turns, by a stride of its own that has no factor in common with their number.
        let mut numbers = (0..).map(|at| at * [1, 3, 7, 9, 11, 13, 17, 19][thread] + thread);
        let mut turns = numbers.by_ref().take_while(|_| !is_over.load(Ordering::Relaxed));
        let outcome =
            turns.try_for_each(|at| turn(at).map(|()| _ = done.fetch_add(1, Ordering::Relaxed)));
        is_over.store(true, Ordering::Relaxed);
        outcome
    };
    // Half of them share the default stream.
    let priorities = [Priority::Low, Priority::Normal, Priority::Normal, Priority::High];
    let mut streams =
        priorities.map(|it| device.stream(it)).into_iter().collect::<Result<Vec<_>>>()?;
    streams.resize(THREADS, device.default_stream());
    let (peaks, outcome) = std::thread::scope(|scope| {
        let spawn = |(thread, stream): (_, warploom::Stream)| {
            scope.spawn(move || stream.run(|| work(thread)))
        };
        let threads: Vec<_> = streams.into_iter().enumerate().map(spawn).collect();
        let peaks = [(); PERIODS].map(|()| watch(device, duration / PERIODS as u32, &is_over));
        is_over.store(true, Ordering::Relaxed);
        (
            peaks,
            threads
                .into_iter()
                .try_for_each(|it| it.join().unwrap_or(Err("a thread panicked".into()))),
        )
    });
    outcome.map_err(|fault| Failure::Work(fault.into()))?;

    drop(samples);
    writeln!(out, "{} results from {THREADS} threads are right", done.into_inner())?;
    let mut is_flat = device.memory_stats().in_use == 0;
    for (at, name) in ["reserved on the device", "resident on the host"].into_iter().enumerate() {
        let peaks = peaks.map(|peak| peak[at] >> 20);
        writeln!(out, "MiB {name}, in each of {PERIODS} periods: {peaks:?}")?;
        // The pool gives memory back, so the second may lie under the first.
        let early = peaks[0].max(peaks[1]);
        is_flat &= peaks[PERIODS - 1] <= early + early / 20 + 16;
    }
    is_flat.then_some(()).ok_or_else(|| Failure::Work("the memory does not stay flat".into()))
}

/// The most bytes that the pool has reserved within a period, and that the process has.
fn watch(device: &Device, period: Duration, is_over: &AtomicBool) -> [usize; 2] {
    let (start, mut peaks) = (Instant::now(), [0; 2]);
    while start.elapsed() < period && !is_over.load(Ordering::Relaxed) {
        peaks = [peaks[0].max(device.memory_stats().reserved), peaks[1].max(resident() as usize)];
        std::thread::sleep(Duration::from_millis(100).min(period));
    }
    peaks
}
