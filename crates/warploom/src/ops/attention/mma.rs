//! The kernel for the tensor cores of any card since Turing.

use smallvec::smallvec;

use super::attend::FAMILIES;
use super::job::{Job, panel_bytes};
use super::strategy::{Problem, SPLITS};
use crate::codegen::{Launch, Native};
use crate::op::{Candidate, Family};
use crate::ops::pipeline::{PANEL, assembled};

pub(super) const FAMILY: Family = Family {
    kernel: "mma",
    source: assembled!("elements", "mma", "feed"; "softmax.cuh", "mma.cu"),
    axes: &[
        SPLITS,
        ("HEIGHT", &[16, 32, 64, 128]),
        ("WIDTH", &[16, 32, 64]),
        ("STAGES", &[2, 3, 4]),
        ("THREADS", &[32, 64, 128, 256]),
    ],
};

/// The first that fits is taken, unless half of its rows would be idle.
const SHAPES: [[usize; 4]; 11] = [
    [128, 64, 2, 128],
    [64, 64, 2, 128],
    [64, 32, 2, 128],
    [64, 16, 2, 128],
    [32, 32, 3, 64],
    [32, 32, 2, 64],
    [32, 16, 2, 64],
    [16, 32, 3, 32],
    [16, 32, 2, 32],
    [16, 16, 3, 32],
    [16, 16, 2, 32],
];

/// What the kernel calls the keys' and the values' arguments.
const NAMES: [[&str; 4]; 2] =
    [["k_offset", "k_outer", "k_inner", "k_pitch"], ["v_offset", "v_outer", "v_inner", "v_pitch"]];

fn values(problem: &Problem) -> usize {
    problem.value_depth.next_multiple_of(PANEL)
}

fn shared_bytes(problem: &Problem, width: usize, stages: usize) -> usize {
    stages * (panel_bytes(width, problem.depth) + panel_bytes(width, problem.value_depth))
}

pub(super) fn fits(problem: &Problem, [height, width, stages, threads]: [usize; 4]) -> bool {
    let Some((cores, _)) = problem.tensor_cores() else { return false };
    let (strips, scores) = (2 * height / threads, width * if problem.is_biased() { 2 } else { 1 });
    // Those of a thread's queries, scores and sums.
    let words = strips * (problem.depth.next_multiple_of(16) / 4 + (scores + values(problem)) / 2);
    // Without asynchronous copies, a thread's share of the keys passes through its registers.
    let suits_turing = stages == 2 && width <= threads;
    // Each row keeps its place in a bias too.
    let most_strips = if problem.is_biased() { 1 } else { 2 };
    (1..=most_strips).contains(&strips)
        && threads <= 8 * width
        && (words <= 176 || (strips, width) == (1, 16))
        && (cores.capability >= 80 || suits_turing)
        && shared_bytes(problem, width, stages) <= cores.shared_bytes
}

/// None for a row or two, which the portable kernel reads as fast, and starts on sooner.
pub(super) fn guess(problem: &Problem) -> Option<Candidate> {
    let (cores, _) = problem.tensor_cores().filter(|_| problem.rows() > 2)?;
    let suits = |it: &[usize; 4]| it[0] < 2 * problem.rows().max(16) && fits(problem, *it);
    let shape @ [height, width, stages, threads] = SHAPES.into_iter().find(suits)?;
    let resident = (cores.shared_bytes / shared_bytes(problem, width, stages)).min(256 / threads);
    Some(problem.filling(&FAMILY, &shape, [problem.tiles(height, values(problem)), resident, 64]))
}

pub(super) fn launch(job: &mut Job) -> Launch {
    const PAIRS: &str = "alias Run = vec2<T>; const RUN = 2;";
    let (problem, [width, stages]) = (job.problem, job.candidate.sizes(["WIDTH", "STAGES"]));
    let (cores, element) = problem.tensor_cores().expect("the candidate fits");
    let mut launch = job.tiled("attention_mma", values(&problem), 2);
    job.for_tensor_cores(launch.body(PAIRS), element);
    let operands = [1, 2].map(|operand| job.matrices(operand, element));
    launch.constant("CAPABILITY", cores.capability as u32);
    launch.constant("RAGGED", operands.iter().any(|it| it.is_ragged()).into());
    let windows = operands.iter().zip(NAMES).map(|(it, names)| it.pointed_to(names, &mut launch));
    let native = Native {
        body: FAMILIES[1].source,
        calls: smallvec!["tile_of", "row_of", "query_run", "biased_pair", "close_row", "store_run"],
        shared_bytes: shared_bytes(&problem, width, stages),
        is_for_hopper: false,
        windows: windows.collect(),
    };
    launch.native(native);
    launch
}
