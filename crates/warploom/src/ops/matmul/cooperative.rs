//! The kernel for the matrix units that WGSL reaches.

use super::job::Job;
use super::product::{FAMILIES, SPLITS};
use super::staging;
use super::strategy::{Estimate, Problem};
use crate::backend::Cooperative;
use crate::codegen::Launch;
use crate::expr::Program;
use crate::op::{Candidate, Family};

pub(super) const FAMILY: Family = Family {
    kernel: "cooperative",
    source: include_str!("cooperative.wgsl"),
    axes: &[
        SPLITS,
        ("HEIGHT", &[16, 32, 64, 128, 256]),
        ("WIDTH", &[32, 64, 128, 256]),
        ("DEPTH", &[16, 32, 64]),
        ("ACROSS", &[1, 2, 4]),
        ("THREADS", &[32, 64, 128, 256, 512]),
    ],
};

/// A tile, its depth, and its subgroups across and in all; and the share of the best rate that it reaches.
const SHAPES: [([usize; 5], f64); 9] = [
    ([128, 128, 32, 2, 4], 1.0),
    ([128, 128, 64, 4, 8], 0.9),
    ([64, 64, 64, 2, 4], 0.67),
    ([64, 64, 32, 2, 4], 0.6),
    ([64, 64, 16, 4, 8], 0.4),
    ([32, 64, 32, 2, 4], 0.4),
    ([32, 32, 16, 2, 4], 0.25),
    ([16, 64, 64, 4, 4], 0.3),
    ([16, 64, 32, 4, 4], 0.25),
];

fn units(problem: &Problem) -> Option<Cooperative> {
    problem.limits.cooperative.filter(|_| problem.cooperates)
}

pub(super) fn fits(problem: &Problem, [height, width, depth, across, threads]: [usize; 5]) -> bool {
    let Some(Cooperative { side, subgroup, .. }) = units(problem) else { return false };
    let (teams, staged) = (threads / subgroup, (height + width) * depth);
    teams >= across
        && teams <= 16
        && height >= teams / across * side
        && width >= across * side
        && height.min(width) * depth >= threads
        && height * width / threads <= 128
        && height * width / teams <= 16 * side * side
        && staged / threads <= 64
        && 2 * (staged + 8 * (height.max(depth) + width.max(depth))) + 4 * teams * side * side
            <= problem.limits.shared_bytes
        && threads <= problem.limits.workgroup[0]
}

pub(super) fn guess(problem: &Problem) -> Option<Candidate> {
    let subgroup = units(problem)?.subgroup;
    let estimate = |([height, width, depth, across, teams], share): ([usize; 5], f64)| {
        let (sums, fill) = ((height * width) as f64, 8.0 / teams as f64);
        let estimate = Estimate {
            tile: [height, width],
            each: sums / (500.0 * share),
            rest: sums / 4.0,
            tail: 0.0,
            fill,
        };
        ([height, width, depth, across, teams * subgroup], estimate)
    };
    let suits = |shape @ [height, width, .., threads]: [usize; 5]| {
        problem.has_room_for(height * width / threads) && fits(problem, shape)
    };
    problem.best(&FAMILY, SHAPES.into_iter().map(estimate).filter(|it| suits(it.0)))
}

pub(super) fn launch(job: &Job, store: Program) -> Launch {
    let units @ Cooperative { side, subgroup, .. } =
        units(&job.problem).expect("the candidate fits");
    let (mut launch, lanes) =
        (staging::launch(job, "cooperative", 8), staging::lanes(4, [side, job.problem.n]));
    launch.by_subgroups().body(units.aliases()).body(FAMILIES[2].source);
    launch
        .constant("SIDE", side as u32)
        .constant("TEAMS", job.candidate.get("THREADS") / subgroup as u32);
    launch.constant("LANES", lanes as u32).port("store", store, lanes as u32);
    launch
}
