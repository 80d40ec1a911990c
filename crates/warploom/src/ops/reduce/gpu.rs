//! Reductions on a GPU. With few results, each is split into parts, and a second kernel merges
//! those. The split depends on the shape alone, so results repeat to the bit.

use super::{Arranged, Kind};
use crate::backend::{Limits, THREADS};
use crate::codegen::{Launch, Port, Scratch};
use crate::dtype::Lane;
use crate::expr::Program;
use crate::op::{Candidate, Family, Plan, Tunable, WORKGROUPS};

/// Enough workgroups to fill the largest GPU.
const ENOUGH_GROUPS: usize = 2048;

/// The unrolled steps that a thread takes in one part: enough to pay for the merge, and few enough
/// to keep a sum's rounding small.
const STEPS: std::ops::RangeInclusive<usize> = 8..=256;

const AXES: &[(&str, &[u32])] = &[
    ("LANES", &[1, 2, 4, 8, 16]),
    ("TEAM", &[1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]),
    ("UNROLL", &[1, 2, 4, 8]),
    WORKGROUPS,
];

static ROWS: [Family; 1] =
    [Family { kernel: "rows", source: include_str!("rows.wgsl"), axes: AXES }];

static COLUMNS: [Family; 1] =
    [Family { kernel: "columns", source: include_str!("columns.wgsl"), axes: AXES }];

/// No less than the size of the accumulator's `State`.
fn state_bytes(kind: Kind, lane: Lane) -> usize {
    match kind {
        Kind::ArgMin | Kind::ArgMax => 16,
        Kind::Variance { .. } => 5 * lane.size(),
        Kind::Pearson => 10 * lane.size(),
        _ => lane.size(),
    }
}

/// The threads that share this many loads. There are few sizes, so that there are few kernels.
fn team_for(loads: usize, teams: usize) -> u32 {
    match loads {
        0..=4 => 1,
        5..=32 => 4,
        33..=128 => 32,
        129..=4096 if teams >= ENOUGH_GROUPS => 32,
        _ => THREADS,
    }
}

pub(super) fn candidates(kind: Kind, arranged: &Arranged, limits: &Limits) -> Vec<Candidate> {
    let Arranged { ref operands, outer, length, inner } = *arranged;
    let state = state_bytes(kind, operands[0].lane());
    let threads =
        if state * THREADS as usize <= limits.shared_bytes { THREADS } else { THREADS / 2 };
    let best = Port::best_lanes(operands);
    let (kernel, lanes, team, unroll) = if inner == 1 {
        let lanes = if outer == 1 || length % best as usize == 0 { best } else { 1 };
        // Each buffer that is read has its own loads in flight, and its own registers for them.
        let buffers = operands.iter().flat_map(Program::buffers).count();
        let unroll =
            if lanes == 1 { 8 } else { 16 / lanes.max(4) } / if buffers > 2 { 2 } else { 1 };
        ("rows", lanes, team_for(length / lanes as usize, outer), unroll.max(1))
    } else {
        // Each lane has a state of its own, in registers.
        let best = best.min(if state > 8 { 2 } else { 8 });
        let lanes = if inner % best as usize == 0 { best } else { 1 };
        let team = match outer * inner / lanes as usize {
            _ if length <= 16 => 1,
            0..=8 => threads / 4,
            _ => threads / 32,
        };
        ("columns", lanes, team, 4)
    };
    let candidate = |lanes, team: u32, unroll| {
        Candidate::new(
            kernel,
            &[
                ("LANES", lanes),
                ("TEAM", team.min(threads)),
                ("UNROLL", unroll),
                ("THREADS", threads),
            ],
        )
    };
    vec![candidate(lanes, team, unroll), candidate(1, 16, 1)]
}

pub(super) fn tunable(&Arranged { outer, length, inner, .. }: &Arranged) -> Tunable<'static> {
    Tunable::new(if inner == 1 { &ROWS } else { &COLUMNS }, &[outer, length, inner])
}

pub(super) fn allows(
    kind: Kind,
    arranged: &Arranged,
    candidate: &Candidate,
    limits: &Limits,
) -> bool {
    let Arranged { ref operands, outer, length, inner } = *arranged;
    let [lanes, team, unroll, threads] = candidate.sizes(["LANES", "TEAM", "UNROLL", "THREADS"]);
    let is_aligned =
        if inner == 1 { outer == 1 || length % lanes == 0 } else { inner % lanes == 0 };
    is_aligned
        && lanes as u32 <= Port::best_lanes(operands)
        && lanes * unroll <= 32
        && team <= threads
        && state_bytes(kind, operands[0].lane()) * threads <= limits.shared_bytes
}

fn accumulate(launch: &mut Launch, kind: Kind, length: usize) {
    let (fold, extreme) = (include_str!("fold.wgsl"), include_str!("extreme.wgsl"));
    launch.body(include_str!("team.wgsl"));
    match kind {
        Kind::Sum => launch.body(fold).constant("FOLD", 0),
        Kind::Product => launch.body(fold).constant("FOLD", 1),
        Kind::Min => launch.body(fold).constant("FOLD", 2),
        Kind::Max => launch.body(fold).constant("FOLD", 3),
        Kind::ArgMin => launch.body(extreme).constant("GREATEST", 0),
        Kind::ArgMax => launch.body(extreme).constant("GREATEST", 1),
        Kind::Variance { ddof, root } => {
            launch.body(include_str!("spread.wgsl")).body(include_str!("variance.wgsl"));
            launch.constant("ROOT", root.into()).real("divisor", length.saturating_sub(ddof) as f64)
        }
        Kind::Pearson => {
            launch.body(include_str!("spread.wgsl")).body(include_str!("pearson.wgsl"))
        }
    };
}

pub(super) fn plan(kind: Kind, arranged: Arranged, store: Program, candidate: &Candidate) -> Plan {
    let Arranged { mut operands, outer, length, inner } = arranged;
    let [lanes, team, unroll, threads] = candidate.sizes(["LANES", "TEAM", "UNROLL", "THREADS"]);
    let (lane, results, by_rows) = (operands[0].lane(), outer * inner, candidate.kernel == "rows");
    // The elements of the length that a team takes in one step, and the results of a workgroup.
    let (step, width) = if by_rows {
        (team * unroll * lanes, threads / team)
    } else {
        (team * unroll, threads / team * lanes)
    };
    let (steps, tiles) = (length.div_ceil(step), results.div_ceil(width));
    let span =
        step * steps.div_ceil(ENOUGH_GROUPS.div_ceil(tiles)).clamp(*STEPS.start(), *STEPS.end());
    let parts = length.div_ceil(span);

    let groups = if by_rows { (results * parts).div_ceil(width) } else { tiles * parts };
    let mut first = Launch::new(candidate.kernel, lane, &candidate.parameters, groups);
    match by_rows {
        true => first.body(ROWS[0].source).index("rows", results),
        false => first.body(COLUMNS[0].source).index("results", results).index("inner", inner),
    };
    first.index("length", length).index("parts", parts).index("span", span);
    accumulate(&mut first, kind, length);
    let x = operands.remove(0);
    match operands.pop() {
        Some(y) => first.body(include_str!("pairs.wgsl")).port("load_x", x, lanes as u32).port(
            "load_y",
            y,
            lanes as u32,
        ),
        None => first.body(include_str!("singles.wgsl")).port("load", x, lanes as u32),
    };
    if parts == 1 {
        first.body(include_str!("emit_result.wgsl")).port("store", store, 1);
        return first.into();
    }

    first.body(include_str!("emit_part.wgsl")).scratch(Scratch { element: "State", writes: true });
    let team = team_for(parts, results).min(threads as u32);
    let constants = [("TEAM", team), ("THREADS", threads as u32)];
    let mut second =
        Launch::new("parts", lane, &constants, results.div_ceil(threads / team as usize));
    second.body(include_str!("parts.wgsl")).index("results", results).index("parts", parts);
    accumulate(&mut second, kind, length);
    second.body(include_str!("emit_result.wgsl")).port("store", store, 1);
    second.scratch(Scratch { element: "State", writes: false });
    Plan::sharing(vec![first, second], results * parts * state_bytes(kind, lane))
}
