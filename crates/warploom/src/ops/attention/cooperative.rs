//! The kernel for the matrix units that WGSL reaches.

use super::attend::FAMILIES;
use super::job::Job;
use super::strategy::{Problem, SPLITS};
use crate::backend::Cooperative;
use crate::codegen::Launch;
use crate::op::{Candidate, Family};

pub(super) const FAMILY: Family = Family {
    kernel: "cooperative",
    source: include_str!("cooperative.wgsl"),
    axes: &[
        SPLITS,
        ("HEIGHT", &[16, 32, 64, 128]),
        ("WIDTH", &[32, 64]),
        ("THREADS", &[32, 64, 128, 256, 512]),
    ],
};

/// A tile, and its subgroups. Wider steps are no faster, and spill on AMD's cards.
const SHAPES: [[usize; 3]; 5] = [[64, 32, 4], [64, 32, 8], [32, 32, 4], [32, 32, 2], [16, 32, 1]];

fn units(problem: &Problem) -> Option<Cooperative> {
    problem.limits.cooperative.filter(|_| problem.cooperates)
}

pub(super) fn fits(problem: &Problem, [height, width, threads]: [usize; 3]) -> bool {
    let Some(Cooperative { side, subgroup, .. }) = units(problem) else { return false };
    let teams = threads / subgroup;
    let halves = width * (width + 8) + (height * (width + 8)).max(width * (height + 8));
    // Those of a thread's queries, products and sums.
    let words = height * (problem.depth / 2 + width + problem.columns(width)) / threads;
    teams > 0
        && (side..=2 * side).contains(&(height / teams))
        && (height..=height.min(width) * width / 4).contains(&threads)
        && words <= problem.limits.registers * 5 / 8
        && 2 * halves + 4 * (width * (height + 4) + threads + height) <= problem.limits.shared_bytes
        && threads <= problem.limits.workgroup[0]
}

pub(super) fn guess(problem: &Problem) -> Option<Candidate> {
    let subgroup = units(problem)?.subgroup;
    let mut shapes =
        SHAPES.into_iter().map(|[height, width, teams]| [height, width, teams * subgroup]);
    let shape @ [height, width, threads] =
        shapes.find(|&it| it[0] < 2 * problem.rows().max(16) && fits(problem, it))?;
    let tiles = problem.tiles(height, problem.columns(width));
    Some(problem.filling(&FAMILY, &shape, [tiles, 384 / threads, 128]))
}

pub(super) fn launch(job: &mut Job) -> Launch {
    let (problem, [width, threads]) = (job.problem, job.candidate.sizes(["WIDTH", "THREADS"]));
    let units = units(&problem).expect("the candidate fits");
    let mut launch = job.portable("attention_cooperative", problem.columns(width));
    launch.constant("SIDE", units.side as u32).constant("TEAMS", (threads / units.subgroup) as u32);
    launch.constant("CHUNKS", problem.depth.div_ceil(width) as u32);
    launch.by_subgroups().body(units.aliases()).body(FAMILIES[2].source);
    launch
}
