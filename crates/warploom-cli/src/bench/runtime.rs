//! The cases that measure the runtime: memory, overlap, priorities and replay. Each gives several
//! figures, and checks its own results.

use std::collections::VecDeque;
use std::time::Instant;

use warploom::{DType, Device, HostBuffer, Kernel, Pending, Priority, Result, Stream, Tensor};

/// Each with a name that says its unit; or none, if a result is wrong.
pub type Figures = Option<Vec<(&'static str, f64)>>;

pub type Case = (&'static str, fn(&Device) -> Result<Figures>);

pub const CASES: &[Case] = &[
    ("runtime/steady", steady),
    ("runtime/large", large),
    ("runtime/drift", drift),
    ("runtime/overlap", overlap::<Pinned>),
    ("runtime/overlap-slices", overlap::<Slices>),
    ("runtime/priority", priority),
    ("runtime/replay", replay),
    ("profile/long", super::profiled::long),
];

const MIB: usize = 1 << 20;

/// The median of the milliseconds that `once` tells, after a run to warm up.
fn median(runs: usize, mut once: impl FnMut() -> Result<f64>) -> Result<f64> {
    once()?;
    (0..runs).map(|_| once()).collect::<Result<_>>().map(super::median)
}

fn clocked(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1e3)
}

/// A loop that uploads, computes and reads back.
fn steady(device: &Device) -> Result<Figures> {
    let (batch, weight) = (vec![1f32; 1024 * 512], device.ones([512, 2048], DType::F32)?);
    weight.eval()?;
    let step = |_| -> Result<bool> {
        let hidden = Tensor::from_slice(&batch, [1024, 512], device)?.matmul(&weight)?;
        Ok(hidden.softmax(-1)?.sum(..)?.item::<f32>()? == 1024.0)
    };
    let run = |steps| (0..steps).map(step).try_fold(true, |all, right| right.map(|it| it && all));
    run(10)?;
    let (before, is_right) = (device.memory_stats().driver_allocations, run(1000)?);
    let calls = device.memory_stats().driver_allocations - before;
    Ok(is_right.then(|| vec![("driver_allocations", calls as f64)]))
}

fn large(device: &Device) -> Result<Figures> {
    device.ones([589 * MIB], DType::U8)?.eval()?;
    Ok(Some(vec![(
        "reserved_over_size",
        device.memory_stats().reserved as f64 / (589 * MIB) as f64,
    )]))
}

/// Sixteen tensors of 1 to 256 MiB. Each step replaces one by another of a size up to 10% off.
fn drift(device: &Device) -> Result<Figures> {
    let draws = Device::cpu().rand([10_000, 2], 1)?.to_vec::<f32>()?;
    let make = |bytes: usize, value: usize| {
        let tensor = device.full([bytes / 4], value, DType::I32)?;
        tensor.eval().map(|()| (tensor, value))
    };
    let mut live = (1..=16).map(|at| make(at * 8 * MIB, 0)).collect::<Result<Vec<_>>>()?;
    for (step, draw) in draws.chunks(2).enumerate() {
        let old = &mut live[(draw[0] * 16.0) as usize];
        let bytes = (old.0.size() * 4) as f32 * (0.2 * (draw[1] - 0.5)).exp();
        *old = make((bytes as usize).clamp(MIB, 256 * MIB), step)?;
    }
    let (stats, mut is_right) = (device.memory_stats(), true);
    for (tensor, value) in &live {
        is_right &= tensor.equal(*value)?.sum(..)?.item::<i64>()? == tensor.size() as i64;
    }
    Ok(is_right.then(|| {
        let ratio = stats.peak_reserved as f64 / stats.peak as f64;
        let (calls, moved) = (stats.driver_allocations as f64, stats.moved as f64 / 2f64.powi(30));
        vec![("reserved_over_peak", ratio), ("driver_allocations", calls), ("moved_gib", moved)]
    }))
}

/// Adds `turns` to each element, a turn at a time.
struct Grind(Kernel);

impl Grind {
    fn new() -> Result<Self> {
        Kernel::new(include_str!("grind.wgsl")).map(Self)
    }

    fn on(&self, x: &Tensor, turns: usize) -> Result<Tensor> {
        let mut y = x.device().empty(x.shape(), DType::F32)?;
        let call = self.0.call().scalar("turns", turns).scalar("one", 1.0);
        call.input("x", x).output("y", &mut y).run(x.size()).map(|()| y)
    }
}

/// The elements of a chunk, of which 64 make 4 GiB.
const CHUNK: usize = 16 * MIB;
const CHUNKS: usize = 64;

/// The chunks that may be on their way at once.
const DEPTH: usize = 4;

/// Where the host keeps a chunk.
trait Host: Sized {
    type Chunk: std::ops::DerefMut<Target = [f32]>;
    fn chunk(device: &Device) -> Result<Self::Chunk>;
    fn upload(chunk: &Self::Chunk, device: &Device) -> Result<Tensor>;
    fn download(tensor: &Tensor, spare: Self::Chunk) -> Pending<Self::Chunk>;
}

struct Pinned;

impl Host for Pinned {
    type Chunk = HostBuffer<f32>;

    fn chunk(device: &Device) -> Result<Self::Chunk> {
        device.host_buffer(CHUNK)
    }

    fn upload(chunk: &Self::Chunk, _: &Device) -> Result<Tensor> {
        Tensor::from_host(chunk, [CHUNK])
    }

    fn download(tensor: &Tensor, spare: Self::Chunk) -> Pending<Self::Chunk> {
        tensor.to_host_async(spare)
    }
}

struct Slices;

impl Host for Slices {
    type Chunk = Vec<f32>;

    fn chunk(_: &Device) -> Result<Self::Chunk> {
        Ok(vec![0.0; CHUNK])
    }

    fn upload(chunk: &Self::Chunk, device: &Device) -> Result<Tensor> {
        Tensor::from_slice(chunk, [CHUNK], device)
    }

    fn download(tensor: &Tensor, _: Self::Chunk) -> Pending<Self::Chunk> {
        tensor.to_vec_async()
    }
}

/// Each stage alone, and then all three. The kernel is sized to take as long as the slower copy.
fn overlap<H: Host>(device: &Device) -> Result<Figures> {
    let chunks = || (0..DEPTH).map(|_| H::chunk(device)).collect::<Result<Vec<_>>>();
    let (mut inputs, mut outputs, grind) = (chunks()?, chunks()?, Grind::new()?);
    inputs.iter_mut().zip(0u8..).for_each(|(chunk, value)| chunk.fill(value.into()));
    let resident = H::upload(&inputs[0], device)?;
    let stage = |each: &dyn Fn(usize) -> Result<Tensor>| {
        median(3, || {
            clocked(|| (0..CHUNKS).try_for_each(|at| each(at).map(drop)).and(device.synchronize()))
        })
    };
    let mut drained = |each: &dyn Fn(usize) -> Result<Tensor>| {
        let mut once = || {
            let mut on_the_way = VecDeque::<Pending<H::Chunk>>::new();
            for at in 0..CHUNKS {
                let tensor = each(at)?;
                let spare =
                    outputs.pop().map(Ok).or_else(|| on_the_way.pop_front().map(Pending::wait));
                on_the_way.extend(spare.transpose()?.map(|spare| H::download(&tensor, spare)));
            }
            on_the_way.into_iter().try_for_each(|chunk| chunk.wait().map(|it| outputs.push(it)))
        };
        median(3, || clocked(&mut once))
    };
    let upload = stage(&|at| H::upload(&inputs[at % DEPTH], device))?;
    let download = drained(&|_| Ok(resident.clone()))?;
    let copies = drained(&|at| H::upload(&inputs[at % DEPTH], device))?;
    let turns = (1000.0 * upload.max(download) / stage(&|_| grind.on(&resident, 1000))?) as usize;
    let compute = stage(&|_| grind.on(&resident, turns))?;
    let total = drained(&|at| grind.on(&H::upload(&inputs[at % DEPTH], device)?, turns))?;
    let is_right =
        outputs.iter().zip(turns..).all(|(chunk, want)| chunk.iter().all(|&x| x == want as f32));
    let (stages, slowest) = (
        [("upload_ms", upload), ("compute_ms", compute), ("download_ms", download)],
        upload.max(compute).max(download),
    );
    Ok(is_right.then(|| {
        [
            &stages[..],
            &[
                ("both_copies_ms", copies),
                ("total_ms", total),
                ("total_over_slowest", total / slowest),
            ],
        ]
        .concat()
    }))
}

/// The time to a small job's answer, behind forty kernels that each fill the device.
fn priority(device: &Device) -> Result<Figures> {
    let (grind, bulk) = (Grind::new()?, device.stream(Priority::Low)?);
    let (big, small) = (device.ones([CHUNK], DType::F32)?, device.ones([256, 256], DType::F32)?);
    big.eval().and(small.eval())?;
    let mut is_right = true;
    let mut latency = |stream: &Stream| {
        median(9, || {
            bulk.run(|| (0..40).try_for_each(|_| grind.on(&big, 2000).map(drop)))?;
            let job = || small.matmul(&small)?.softmax(-1)?.sum(..)?.item::<f32>();
            let time = clocked(|| stream.run(job).map(|sum| is_right &= sum == 256.0));
            device.synchronize().and(time)
        })
    };
    let (shared, equal) = (latency(&bulk)?, latency(&device.stream(Priority::Low)?)?);
    let urgent = latency(&device.stream(Priority::High)?)?;
    let times = [("shared_ms", shared), ("equal_ms", equal), ("urgent_ms", urgent)];
    Ok(is_right.then(|| [&times[..], &[("times_sooner", shared / urgent)]].concat()))
}

/// A step of 200 kernels, each with a weight of its own, the last of which updates the state.
fn replay(device: &Device) -> Result<Figures> {
    let ones = || Tensor::from_slice(&[1f32; 1024], [1024], device);
    let weights = (0..199).map(|_| ones()).collect::<Result<Vec<_>>>()?;
    let step = |inputs: &[Tensor], state: &mut [Tensor]| {
        let mut x = inputs[0].clone();
        for weight in &weights {
            x = x.try_add(weight)?;
            x.eval()?;
        }
        state[0].assign(.., &x).map(|()| vec![x])
    };
    let (mut x, mut state) = (ones()?, [ones()?]);
    let mut recorded = device.record(&[&x], &state, step)?;
    let eager = median(101, || {
        let time = clocked(|| step(std::slice::from_ref(&x), &mut state).and(device.synchronize()));
        time.map(|ms| ms * 1e3)
    })?;
    let mut run = |waits: bool| {
        let start = Instant::now();
        x = recorded.run(&[&x], &mut state)?.remove(0);
        let queued = start.elapsed();
        device
            .synchronize()
            .map(|()| if waits { start.elapsed() } else { queued }.as_secs_f64() * 1e6)
    };
    let (host, whole) = (median(999, || run(false))?, median(999, || run(true))?);
    let is_right = state[0].to_vec::<f32>()? == [1.0 + 199.0 * 2000.0; 1024];
    Ok(is_right.then(|| vec![("host_us", host), ("step_us", whole), ("unrecorded_step_us", eager)]))
}
