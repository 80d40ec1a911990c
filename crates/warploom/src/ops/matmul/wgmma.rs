//! The kernel for Hopper.

use smallvec::smallvec;

use super::job::{Job, Left};
use super::product::{FAMILIES, SPLITS};
use super::strategy::{Estimate, L2_RATE, Problem};
use crate::backend::{TensorCores, TensorMap};
use crate::codegen::{Launch, Native};
use crate::expr::Program;
use crate::op::{Candidate, Family};
use crate::ops::pipeline::{Element, LINE_BYTES, Output, PANEL, SLICE_BYTES, assembled};

pub(super) const FAMILY: Family = Family {
    kernel: "wgmma",
    source: assembled!("elements", "barrier", "tensor_map", "wgmma", "schedule", "unfold", "epilogue"; "wgmma.cu"),
    axes: &[
        SPLITS,
        ("HEIGHT", &[64, 128, 256]),
        ("WIDTH", &[32, 64, 128, 192, 256]),
        ("CLUSTER", &[1, 2]),
        ("ALTERNATE", &[0, 1]),
        ("THREADS", &[256, 384]),
    ],
};

const SHAPES: [[usize; 5]; 15] = [
    [128, 256, 2, 0, 384],
    [128, 256, 1, 0, 384],
    [256, 128, 2, 0, 384],
    [128, 192, 2, 1, 384],
    [128, 192, 2, 0, 384],
    [128, 128, 2, 1, 384],
    [128, 128, 2, 0, 384],
    [128, 128, 1, 0, 384],
    [64, 128, 2, 0, 256],
    [128, 64, 2, 0, 256],
    [128, 32, 1, 0, 384],
    [64, 256, 1, 0, 256],
    [64, 128, 1, 0, 256],
    [64, 64, 1, 0, 256],
    [64, 32, 1, 0, 256],
];

/// For convolutions, which have many pixels and may have few filters. They wait for their pixels, which a cluster cannot share.
const UNFOLDING_SHAPES: [[usize; 5]; 11] = [
    [128, 256, 1, 0, 384],
    [256, 128, 1, 0, 384],
    [128, 128, 1, 1, 384],
    [128, 128, 1, 0, 384],
    [256, 64, 1, 1, 384],
    [128, 64, 1, 1, 384],
    [128, 32, 1, 0, 384],
    [64, 256, 1, 0, 256],
    [64, 128, 1, 0, 256],
    [64, 64, 1, 0, 256],
    [64, 32, 1, 0, 256],
];

/// The cycles that the copy engine takes for a line of a convolution's pixels, and for one of its weights.
const UNFOLDING_CYCLES: [f64; 2] = [4.6, 1.3];

const PATCHES: usize = 2;
const MOST_STAGES: usize = 10;

fn hopper(problem: &Problem) -> Option<(TensorCores, [Element; 2])> {
    let suits = |&(cores, [a, _]): &(TensorCores, [Element; 2])| {
        a.suits_hopper(&cores) && problem.unfolding.is_none_or(|it| it.suits_copy_engine(a))
    };
    problem.tensor_cores().filter(suits)
}

pub(super) fn fits(
    problem: &Problem,
    [height, width, cluster, alternate, threads]: [usize; 5],
) -> bool {
    let Some((_, [element, _])) = hopper(problem) else { return false };
    let consumers = threads / 128 - 1;
    let blocks = height / 64 / if alternate == 1 { 1 } else { consumers };
    // With fp8 a consumer waits for each product, so it needs the other to keep the units busy, and a large tile is for two.
    let is_fp8 = element.dtype().is_fp8();
    let registers = (blocks + usize::from(is_fp8)) * width / 2;
    blocks > 0
        && alternate < consumers
        && (alternate == 0 || !is_fp8)
        && registers <= if is_fp8 && consumers == 1 { 128 } else { 192 }
        && (blocks * width / 2 <= 128 || problem.task.store.work() <= 2.0)
        && (cluster == 1 || problem.m > height)
        && (problem.b_is_deep || element.size() != 2 || width >= PANEL)
}

pub(super) fn guess(problem: &Problem) -> Option<Candidate> {
    let (_, [element, _]) = hopper(problem)?;
    // Against that of a plain store of halves. Rows that are not aligned cannot be left to the copy engine.
    let size = problem.task.store.leaves.last().map_or(2, |leaf| leaf.dtype.size().max(2));
    let is_aligned = (problem.n * size).is_multiple_of(TensorMap::ALIGNMENT);
    let store = if is_aligned { size as f64 / 2.0 } else { 6.0 } + problem.task.store.work() / 8.0;
    let estimate = |shape @ [height, width, cluster, alternate, _]: [usize; 5]| {
        // Narrow tiles wait for shared memory, and small ones for the L2 cache.
        let multiplying = (height / 64 * (2 * width).max(64 + width)) as f64;
        let cycles =
            problem.unfolding.map_or([LINE_BYTES as f64 / L2_RATE; 2], |_| UNFOLDING_CYCLES);
        let loading =
            height.min(problem.m) as f64 * cycles[0] + (width / cluster) as f64 * cycles[1];
        // What is loaded costs power, and so the clock, even where it is not waited for.
        let step = multiplying.max(loading) + loading / 10.0;
        let each = step * element.size() as f64 / LINE_BYTES as f64;
        let epilogue = (height * width) as f64 / 20.0 * store;
        let (rest, tail) = match alternate {
            1 => ((epilogue - each * problem.k as f64).max(0.0), 1.5 * epilogue),
            _ => (epilogue + 200.0, 0.0),
        };
        let tile = [height, width];
        let wasted = problem.m.next_multiple_of(cluster * height) as f64
            / problem.m.next_multiple_of(height) as f64;
        (shape, Estimate { tile, each: each * wasted, rest, tail, fill: 1.0 })
    };
    let shapes = if problem.unfolding.is_some() { &UNFOLDING_SHAPES[..] } else { &SHAPES };
    problem.best(&FAMILY, shapes.iter().copied().filter(|&it| fits(problem, it)).map(estimate))
}

pub(super) fn launch(job: &mut Job, store: Program) -> Launch {
    let (problem, names) = (job.problem, ["HEIGHT", "WIDTH", "CLUSTER", "THREADS"]);
    let (cores, elements) = hopper(&problem).expect("the candidate fits");
    let [height, width, cluster, threads] = job.candidate.sizes(names);
    let (a, b) = job.operands(elements);

    // As few workgroups as need no more turns, which leaves the others' power and cache to them.
    let stacks = job.tiles(cluster * height, width);
    let turns = stacks.div_ceil((problem.limits.units / cluster).max(1));
    let mut launch = job.launch("matmul_wgmma", stacks.div_ceil(turns) * cluster);

    let fixed = (threads / 32 - 4) * Output::bytes(PATCHES, 4) + 16 * (MOST_STAGES + 1);
    let stage = (height + width) * LINE_BYTES;
    let stages = ((cores.shared_bytes - fixed) / stage).min(MOST_STAGES);
    let (a_is_deep, a_map, filled) = match a {
        Left::Matrices(a) => (a.is_deep, a.map(height, 1), LINE_BYTES / SLICE_BYTES),
        Left::Images(a) => (true, a.map(height), a.filled_slices()),
    };
    launch.index("inner_batch", b.inner_batch()).constant("STAGES", stages as u32);
    launch.constant("FILLED_SLICES", filled as u32);
    launch.constant("A_ELEMENT", elements[0] as u32).constant("A_DEEP", a_is_deep.into());
    launch.constant("B_ELEMENT", b.element as u32).constant("B_DEEP", b.is_deep.into());
    launch.constant("B_STREAMS", (problem.batch == 1 && problem.m <= cluster * height).into());
    let mut native = Native {
        body: FAMILIES[0].source,
        calls: smallvec![],
        shared_bytes: stages * stage + fixed,
        is_for_hopper: true,
        windows: smallvec![a_map, b.map(width, cluster)],
    };
    Output::copied(store, job.positions(), width, PATCHES).attach(&mut launch, &mut native);
    launch.native(native);
    launch
}
