//! The kernel for Hopper.

use smallvec::smallvec;

use super::attend::FAMILIES;
use super::job::{Job, panel_bytes};
use super::strategy::{Problem, SPLITS};
use crate::backend::TensorCores;
use crate::codegen::{Launch, Native};
use crate::op::{Candidate, Family};
use crate::ops::pipeline::{Element, Output, PANEL, assembled};

pub(super) const FAMILY: Family = Family {
    kernel: "wgmma",
    source: assembled!("elements", "barrier", "tensor_map", "wgmma", "epilogue"; "softmax.cuh", "wgmma.cu"),
    axes: &[
        (SPLITS.0, &[1]),
        ("HEIGHT", &[64, 128, 192]),
        ("WIDTH", &[32, 64, 128, 192]),
        ("STAGES", &[2, 3]),
        ("THREADS", &[256, 384, 512]),
    ],
};

/// A tile, and the share of the best rate that it reaches.
const SHAPES: [([usize; 2], f64); 7] = [
    ([192, 128], 1.0),
    ([128, 128], 0.86),
    ([128, 64], 0.75),
    ([128, 32], 0.55),
    ([64, 128], 0.55),
    ([64, 64], 0.45),
    ([64, 32], 0.3),
];

const BARRIER_BYTES: usize = 128;

fn hopper(problem: &Problem) -> Option<(TensorCores, Element)> {
    problem.tensor_cores().filter(|(cores, _)| cores.capability == 90)
}

fn values(problem: &Problem) -> usize {
    problem.value_depth.next_multiple_of(PANEL)
}

/// How a workgroup uses its shared memory.
struct Room {
    query_stages: usize,
    patches: usize,
    bytes: usize,
}

impl Room {
    fn of(problem: &Problem, [height, width, stages]: [usize; 3]) -> Option<Self> {
        let steps =
            stages * (panel_bytes(width, problem.depth) + panel_bytes(width, problem.value_depth));
        let room = |(query_stages, patches)| {
            let epilogues = height / 16 * Output::bytes(patches, 4);
            let bytes = query_stages * panel_bytes(height, problem.depth) + steps + epilogues;
            Self { query_stages, patches, bytes: bytes + BARRIER_BYTES }
        };
        let most = hopper(problem)?.0.shared_bytes;
        [(2, 2), (1, 2), (1, 1)].into_iter().map(room).find(|it| it.bytes <= most)
    }
}

pub(super) fn fits(problem: &Problem, [height, width, stages, threads]: [usize; 4]) -> bool {
    // Those of a thread's scores, weights and sums, and of a mask's entries in flight.
    let words =
        width * 3 / 4 + values(problem) / 2 + if problem.is_biased() { width / 2 + 16 } else { 0 };
    threads == 2 * height + 128
        && words <= if height == 192 { 128 } else { 192 }
        && Room::of(problem, [height, width, stages]).is_some()
}

/// A job is a tile, or if they are paired, two that cost the same together under a causal mask.
struct Schedule {
    is_paired: bool,
    jobs: usize,
    /// The most that a multiprocessor gets.
    turns: usize,
}

impl Schedule {
    fn of(problem: &Problem, height: usize) -> Self {
        let (matrices, down) =
            (problem.batches * problem.heads(), problem.queries.div_ceil(height));
        let is_paired = problem.ahead == 0 && down > 1 && matrices * down > problem.limits.units;
        let jobs = matrices * if is_paired { down.div_ceil(2) } else { down };
        Self { is_paired, jobs, turns: jobs.div_ceil(problem.limits.units) }
    }
}

/// None where decoding does better: with few queries, or too few tiles for keys that are worth splitting.
pub(super) fn guess(problem: &Problem) -> Option<Candidate> {
    let is_sparse = 3 * Schedule::of(problem, 64).jobs < problem.limits.units;
    if problem.queries <= 32 || (is_sparse && problem.seen() > 1024) {
        return None;
    }
    // Starting and ending a tile costs about a step.
    let cycles = |([height, width], share): ([usize; 2], f64)| {
        let Schedule { is_paired, turns, .. } = Schedule::of(problem, height);
        let hidden = if is_paired { problem.queries.saturating_sub(height) / 2 } else { 0 };
        let keys = problem.keys.saturating_sub(hidden).min(problem.seen() + height);
        ((turns << u32::from(is_paired)) * height * (keys + width)) as f64 / share
    };
    let shape = |[height, width]: [usize; 2]| [height, width, 2, 2 * height + 128];
    let fitting = SHAPES.into_iter().filter(|it| fits(problem, shape(it.0)));
    let best = fitting.min_by(|&a, &b| cycles(a).total_cmp(&cycles(b)))?;
    Some(FAMILY.with([1].into_iter().chain(shape(best.0))))
}

pub(super) fn launch(job: &mut Job) -> Launch {
    let (problem, sizes) = (job.problem, job.candidate.sizes(["HEIGHT", "WIDTH", "STAGES"]));
    let ((_, element), room) =
        hopper(&problem).zip(Room::of(&problem, sizes)).expect("the candidate fits");
    let ([height, width, _], Schedule { is_paired, jobs, turns }) =
        (sizes, Schedule::of(&problem, sizes[0]));
    // As few workgroups as need no more turns, which leaves the others' power and cache to them.
    let mut launch = job.launch("attention_wgmma", jobs.div_ceil(turns));
    job.for_tensor_cores(launch.word("paired", is_paired.into()), element);
    launch.constant("A_DEEP", 1).constant("B_DEEP", 1).constant("VALUES", values(&problem) as u32);
    launch.constant("QUERY_STAGES", room.query_stages as u32);

    let tiles = [height, width, width].into_iter().enumerate();
    let mut native = Native {
        body: FAMILIES[0].source,
        calls: smallvec!["key_count", "first_key", "end_key", "biased_pair"],
        shared_bytes: room.bytes,
        is_for_hopper: true,
        windows: tiles.map(|(operand, rows)| job.matrices(operand, element).map(rows, 1)).collect(),
    };
    let (store, positions) = (problem.task.store.clone(), problem.positions(problem.value_depth));
    Output::copied(store, positions, values(&problem), room.patches)
        .attach(&mut launch, &mut native);
    launch.native(native);
    launch
}
