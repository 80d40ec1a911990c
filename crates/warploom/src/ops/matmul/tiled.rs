//! The kernel for any GPU.

use super::job::Job;
use super::product::{FAMILIES, SPLITS};
use super::staging;
use super::strategy::{Estimate, Problem};
use crate::codegen::Launch;
use crate::expr::Program;
use crate::op::{Candidate, Family};

const SIDES: &[u32] = &[16, 32, 64, 128, 256];

pub(super) const FAMILY: Family = Family {
    kernel: "tiled",
    source: include_str!("tiled.wgsl"),
    axes: &[
        SPLITS,
        ("HEIGHT", SIDES),
        ("WIDTH", SIDES),
        ("DEPTH", &[8, 16, 32]),
        ("ACROSS", &[8, 16, 32]),
        ("THREADS", &[64, 128, 256, 512]),
    ],
};

/// Each with the share of the peak rate that it reaches.
const SHAPES: [([usize; 5], f64); 8] = [
    ([128, 256, 8, 16, 256], 0.69),
    ([128, 128, 16, 16, 256], 0.66),
    ([64, 128, 16, 16, 128], 0.6),
    ([64, 64, 16, 16, 128], 0.55),
    ([64, 64, 16, 16, 256], 0.4),
    ([32, 64, 32, 16, 128], 0.38),
    ([32, 32, 16, 8, 64], 0.3),
    ([16, 16, 16, 8, 64], 0.12),
];

/// Whether its threads divide its tiles, and it fits in their registers and their shared memory.
pub(super) fn fits(problem: &Problem, [height, width, depth, across, threads]: [usize; 5]) -> bool {
    let (size, staged, down) = (problem.lane().size(), (height + width) * depth, threads / across);
    (height == width || !problem.is_symmetric())
        && width >= across
        && height >= down
        && height.min(width) * depth >= threads
        && height * width / threads * size <= 512
        && staged / threads * size <= 128
        && (staged + 8 * depth) * size <= problem.limits.shared_bytes
        && threads <= problem.limits.workgroup[0]
}

pub(super) fn guess(problem: &Problem) -> Option<Candidate> {
    let estimate = |(shape @ [height, width, .., threads], share): ([usize; 5], f64)| {
        let (sums, fill) = ((height * width) as f64, (256.0 / threads as f64).max(1.0));
        (
            shape,
            Estimate {
                tile: [height, width],
                each: sums / (128.0 * share),
                rest: sums / 8.0,
                tail: 0.0,
                fill,
            },
        )
    };
    let suits = |shape @ [height, width, .., threads]: [usize; 5]| {
        problem.has_room_for(height * width / threads) && fits(problem, shape)
    };
    problem.best(&FAMILY, SHAPES.into_iter().filter(|it| suits(it.0)).map(estimate))
}

pub(super) fn launch(job: &Job, store: Program) -> Launch {
    let problem = &job.problem;
    let [height, width, across, threads] =
        job.candidate.sizes(["HEIGHT", "WIDTH", "ACROSS", "THREADS"]);
    // What is split is mirrored as it is merged.
    let mirrors = problem.is_symmetric() && job.layers == problem.batch;
    let run = (width / across).min(if mirrors { height * across / threads } else { width });
    let (mut launch, lanes) =
        (staging::launch(job, "tiled", 4), staging::lanes(4, [run, problem.n]) as u32);
    launch.constant("SUBGROUP", problem.limits.subgroup.next_power_of_two().clamp(8, 64) as u32);
    launch.constant("TERM", problem.pairing.map_or(0, |it| it.term as u32));
    launch.constant("MIRRORS", mirrors.into()).constant("LANES", lanes);
    launch.body(FAMILIES[4].source).port("store", store, lanes);
    launch
}
