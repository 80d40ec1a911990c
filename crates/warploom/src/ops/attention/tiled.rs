//! The kernel for any device.

use super::attend::FAMILIES;
use super::job::Job;
use super::strategy::{Problem, SPLITS};
use crate::codegen::Launch;
use crate::op::{Candidate, Family};

pub(super) const FAMILY: Family = Family {
    kernel: "tiled",
    source: include_str!("tiled.wgsl"),
    axes: &[
        SPLITS,
        ("HEIGHT", &[16, 32, 64]),
        ("WIDTH", &[32, 64]),
        ("CHUNK", &[16, 32]),
        ("THREADS", &[64, 128, 256]),
    ],
};

/// The last fits every device.
const SHAPES: [[usize; 4]; 6] = [
    [64, 64, 32, 128],
    [64, 64, 32, 256],
    [64, 64, 16, 256],
    [32, 64, 32, 128],
    [32, 32, 16, 128],
    [16, 32, 16, 64],
];

/// The columns of a tile, of which each thread has a run at least.
fn values(problem: &Problem, height: usize, threads: usize) -> usize {
    problem.columns(16 * threads / height)
}

pub(super) fn fits(problem: &Problem, [height, width, chunk, threads]: [usize; 4]) -> bool {
    let (values, size) = (values(problem, height, threads), problem.lane.size());
    // Those of a thread's products or a step's sums, and of all its sums.
    let words = height * (width.max(values) + values) / threads * size / 4;
    let shared = (height + width) * (chunk + 4) + (width + 1) * height + threads;
    height.min(width) * chunk >= 4 * threads
        && width * chunk.min(values) >= 4 * threads.max(values)
        && 4 * threads <= height * width
        && words <= problem.limits.registers / 4
        && shared * size <= problem.limits.shared_bytes
        && threads <= problem.limits.workgroup[0]
}

pub(super) fn guess(problem: &Problem) -> Option<Candidate> {
    let suits = |it: &[usize; 4]| it[0] < 2 * problem.rows() && fits(problem, *it);
    let shape @ [height, .., threads] = SHAPES.into_iter().find(suits).unwrap_or(SHAPES[5]);
    let tiles = problem.tiles(height, values(problem, height, threads));
    Some(problem.filling(&FAMILY, &shape, [tiles, 384 / threads, 128]))
}

pub(super) fn launch(job: &mut Job) -> Launch {
    let [height, threads] = job.candidate.sizes(["HEIGHT", "THREADS"]);
    let mut launch = job.portable("attention_tiled", values(&job.problem, height, threads));
    launch.body(FAMILIES[4].source);
    launch
}
