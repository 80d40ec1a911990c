//! Generated workloads.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::{Counted, compare, compilations, excess};
use crate::backend::Priority;
use crate::runtime::*;
use crate::testing::Random;

const STEPS: usize = 10_000;

/// An op has a kernel, and stores this many bytes.
type Op = (usize, usize);

/// Each op's result lives until two later ops have run, and the step's last until the next step ends.
struct Workload {
    name: &'static str,
    /// What stays for the whole run.
    weights: Vec<usize>,
    steps: Vec<Vec<Op>>,
}

/// Kernels from this number on are specialised for a size, as users' kernels are by a constant.
const SPECIAL: usize = 1000;

fn workloads() -> [Workload; 3] {
    let mut random = Random::new(4);
    let mut length = 0;
    // Eight sequences that grow by a token a step, until new ones replace them.
    let decoder = (0..STEPS).map(|_| {
        length = if length == 0 || length == 2048 || random.below(1500) == 0 {
            16 + random.below(500)
        } else {
            length + 1
        };
        let (hidden, keys, scores) = (8 * 4096 * 2, 8 * length * 4096 * 2, 8 * 32 * length * 4);
        let layer = [hidden, 3 * hidden, keys, keys, scores, scores, hidden, 4 * hidden];
        let ops = layer.into_iter().enumerate().cycle().take(16);
        ops.chain([(SPECIAL + length / 8, scores), (8, 8 * 50_257 * 4)]).collect()
    });
    let decoder = decoder.collect();
    // A residual net at 224 by 224, in batches of up to 64 as requests arrive.
    let mut batch = 32;
    let net = (0..STEPS).map(|_| {
        batch = (batch + random.below(9)).saturating_sub(4).clamp(1, 64);
        let maps = [
            (3, 224),
            (64, 112),
            (64, 56),
            (256, 56),
            (128, 28),
            (512, 28),
            (256, 14),
            (1024, 14),
            (512, 7),
            (2048, 7),
        ];
        let kernel = |layer| if layer % 3 == 1 { SPECIAL + 16 * batch + layer } else { layer };
        (0..)
            .zip(maps)
            .map(|(layer, (channels, side))| (kernel(layer), batch * channels * side * side * 2))
            .collect()
    });
    let net = net.collect();
    // Filters over images of 256 to 4096 pixels a side, of which a few sizes are common.
    let images = (0..STEPS).map(|_| {
        let format = (400f64.powf(random.fraction())) as usize;
        let pixels = (256 + format * 977 % 3841) * (256 + format * 613 % 3841);
        let sizes =
            [3 * pixels, 12 * pixels, 12 * pixels, 4 * pixels, pixels, 1024, 3 * pixels / 16];
        let kernel = |op| if op == 2 { SPECIAL + format } else { op };
        (0..).zip(sizes).map(|(op, bytes)| (kernel(op), bytes)).collect()
    });
    [
        Workload { name: "decoder", weights: vec![32 << 20; 8], steps: decoder },
        Workload {
            name: "net",
            weights: (0..48).map(|layer| 4096 << (layer / 4)).collect(),
            steps: net,
        },
        Workload { name: "images", weights: Vec::new(), steps: images.collect() },
    ]
}

fn named() -> [(&'static str, Workload); 3] {
    workloads().map(|it| (it.name, it))
}

/// The pool's statistics after each of `rounds` runs through `steps`.
fn replay(
    placement: Placement,
    splits: bool,
    weights: &[usize],
    steps: &[Vec<Op>],
    rounds: usize,
) -> Vec<MemoryStats> {
    let config = PoolConfig { placement, ..PoolConfig::default() };
    let runtime = Runtime::new(Arc::new(Counted { splits }), config, usize::MAX).unwrap();
    let stream = Stream::new(&runtime, Priority::Normal).unwrap();
    let _weights: Vec<Block> =
        weights.iter().map(|&bytes| stream.allocate(bytes).unwrap()).collect();
    let mut _result = None;
    let mut round = || {
        for step in steps {
            let mut live = VecDeque::new();
            for &(_, bytes) in step {
                live.push_front(stream.allocate(bytes).unwrap());
                live.truncate(2);
            }
            _result = live.pop_front();
        }
        runtime.pool.stats()
    };
    (0..rounds).map(|_| round()).collect()
}

#[test]
fn the_default_placement_reserves_the_least() {
    use Placement::*;
    let best = compare(&named(), [BestFit, FirstFit, Buddy, SizeClasses], |placement, it| {
        let stats = replay(placement, true, &it.weights, &it.steps, 1)[0];
        (excess(stats), format!("{:.2}, {}", excess(stats), stats.driver_allocations))
    });
    assert_eq!(best, Placement::default());
}

#[test]
fn drifting_sizes_reserve_little_more_than_their_peak() {
    for (it, splits) in workloads().iter().flat_map(|it| [(it, true), (it, false)]) {
        let stats = replay(Placement::default(), splits, &it.weights, &it.steps, 1)[0];
        println!(
            "{}, splitting {splits}: {:.3}, {}",
            it.name,
            excess(stats),
            stats.driver_allocations
        );
        assert!(excess(stats) <= if splits { 1.25 } else { 1.5 }, "{}: {stats:?}", it.name);
    }
}

/// Sixteen tensors of 1 to 256 MiB. Each step replaces one by another of a size up to 10% off.
#[test]
fn tensors_that_outlive_each_other_reserve_little_more_than_their_peak() {
    let mut worst = 0f64;
    for seed in 0..8 {
        let memory = Arc::new(Counted { splits: seed % 4 > 0 });
        let runtime = Runtime::new(memory, PoolConfig::default(), usize::MAX).unwrap();
        let (stream, mut random) =
            (Stream::new(&runtime, Priority::Normal).unwrap(), Random::new(seed));
        let make = |bytes: usize| (stream.allocate(bytes).unwrap(), bytes);
        let mut live: Vec<_> = (1..=16).map(|at| make(at << 23)).collect();
        for _ in 0..STEPS {
            let old = &mut live[random.below(16)];
            *old = make(
                ((old.1 as f64 * (0.2 * (random.fraction() - 0.5)).exp()) as usize)
                    .clamp(1 << 20, 256 << 20),
            );
        }
        worst = worst.max(excess(runtime.pool.stats()));
    }
    assert!(worst <= 1.25, "{worst}");
}

#[test]
fn a_steady_loop_stops_calling_the_driver() {
    use Placement::*;
    for (it, splits) in workloads().iter().flat_map(|it| [(it, true), (it, false)]) {
        for placement in [BestFit, FirstFit, Buddy, SizeClasses] {
            for steps in
                (0..STEPS).step_by(500).flat_map(|at| [&it.steps[at..][..1], &it.steps[at..][..5]])
            {
                let rounds = replay(placement, splits, &it.weights, steps, 60);
                let calls = |round: usize| (rounds[round].driver_allocations, rounds[round].moved);
                assert_eq!(calls(29), calls(59), "{} {placement:?} {splits} {steps:?}", it.name);
            }
        }
    }
}

/// The cache has room for some 64 kernels, of 20 to 200 KB.
#[test]
fn the_default_eviction_compiles_the_least() {
    use Eviction::*;
    let best = compare(&named(), [LeastRecent, LeastFrequent, Oldest, Largest], |eviction, it| {
        let size = |kernel: usize| 20_000 + (kernel as u64 * 104_729) % 180_000;
        compilations(eviction, 7_000_000, it.steps.iter().flatten().map(|op| (op.0, size(op.0))))
    });
    assert_eq!(best, Eviction::default());
}

/// Each step is a job whose time is its bytes. They arrive at random, keep four streams 85% busy, and
/// one in ten is urgent.
#[test]
fn the_default_schedule_keeps_jobs_waiting_the_least() {
    let policies =
        [Schedule::Priority, Schedule::FirstCome, Schedule::RoundRobin, Schedule::LeastLoad];
    let best = compare(&named(), policies, |schedule, it| {
        let sizes: Vec<f64> =
            it.steps.iter().map(|step| step.iter().map(|op| op.1 as f64).sum()).collect();
        let mean = sizes.iter().sum::<f64>() / STEPS as f64;
        let (mut random, mut scheduler) = (Random::new(9), Scheduler::new(schedule, 4));
        let (mut order, mut arrival) = (random.permutation(STEPS), 0.0);
        // When each stream's job ends, and how long it takes; the waits of ordinary and urgent jobs.
        let (mut running, mut waits) = ([None::<(f64, f64)>; 4], [const { Vec::new() }; 2]);
        loop {
            let ends = (0..4).filter_map(|stream| Some((stream, running[stream]?)));
            let now = match ends.min_by(|a, b| a.1.0.total_cmp(&b.1.0)) {
                Some((stream, (end, took))) if order.is_empty() || end < arrival => {
                    scheduler.finish(stream, Duration::from_secs_f64(took));
                    running[stream] = None;
                    end
                }
                _ => {
                    let Some(job) = order.pop() else { break };
                    let priority =
                        if random.below(10) == 0 { Priority::High } else { Priority::Normal };
                    let ticket = Ticket { kind: 0, size: sizes[job], priority };
                    scheduler.submit(ticket, (arrival, sizes[job] / mean, priority));
                    let gap = -(1.0 - random.fraction()).ln() / (4.0 * 0.85);
                    let next = arrival + gap;
                    std::mem::replace(&mut arrival, next)
                }
            };
            for (stream, job) in running.iter_mut().enumerate().filter(|it| it.1.is_none()) {
                *job = scheduler.start(stream).map(|(arrived, took, priority)| {
                    waits[usize::from(priority == Priority::High)].push(now - arrived);
                    (now + took, took)
                });
            }
        }
        let [ordinary, urgent] = waits.map(|waits| waits.iter().sum::<f64>() / waits.len() as f64);
        (ordinary + urgent, format!("{ordinary:.2}, {urgent:.2}"))
    });
    assert_eq!(best, Schedule::default());
}
