//! The kernel for decoding on any device.

use super::attend::FAMILIES;
use super::job::Job;
use super::strategy::{Problem, SPLITS};
use crate::codegen::Launch;
use crate::op::{Candidate, Family};

pub(super) const FAMILY: Family = Family {
    kernel: "few_rows",
    source: include_str!("few_rows.wgsl"),
    axes: &[
        SPLITS,
        ("HEIGHT", &[1, 2, 4]),
        ("WIDTH", &[8, 16, 32, 64, 128, 256]),
        ("TEAM", &[8, 16, 32]),
        ("THREADS", &[128, 256, 512]),
    ],
};

/// Beyond this, tiles are faster.
const MOST_ROWS: usize = 8;

/// The columns of a team.
fn values(problem: &Problem) -> usize {
    problem.depth.max(problem.value_depth).next_power_of_two().max(32)
}

pub(super) fn fits(problem: &Problem, [height, width, team, threads]: [usize; 4]) -> bool {
    let (values, teams, size) = (values(problem), threads / team, problem.lane.size());
    // Those of a thread's queries, sums, keys and values.
    let words = 2 * (height + width / teams) * values / team * size / 4;
    let shared = (width * height * (team + 1)).max(teams * values) + (width + 33) * height;
    problem.rows() <= MOST_ROWS
        && height < 2 * problem.rows()
        && (teams..=8 * teams).contains(&width)
        && values >= 4 * team
        && words <= (problem.limits.registers / 2).min((32 << 10) / threads)
        && shared * size <= problem.limits.shared_bytes
        && threads <= problem.limits.workgroup[0]
}

pub(super) fn guess(problem: &Problem) -> Option<Candidate> {
    const THREADS: usize = 128;
    let (team, tallest) = ((values(problem) / 8).clamp(8, 32), problem.rows().next_power_of_two());
    let shapes = [[4, 4], [4, 2], [2, 4], [2, 2], [1, 4], [1, 1]].into_iter();
    let shape = shapes
        .filter(|it| it[0] <= tallest)
        .map(|[height, keys]| [height, keys * THREADS / team, team, THREADS])
        .find(|&it| fits(problem, it))?;
    Some(problem.filling(&FAMILY, &shape, [problem.tiles(shape[0], values(problem)), 4, 128]))
}

pub(super) fn launch(job: &mut Job) -> Launch {
    let mut launch = job.portable("attention_few_rows", values(&job.problem));
    launch.body(FAMILIES[3].source);
    launch
}
