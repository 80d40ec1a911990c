//! The kernel for a product with few rows, or few columns.

use super::job::Job;
use super::product::{FAMILIES, SPLITS};
use super::strategy::Problem;
use crate::codegen::Launch;
use crate::expr::Program;
use crate::op::{Candidate, Family};

pub(super) const FAMILY: Family = Family {
    kernel: "few_rows",
    source: include_str!("few_rows.wgsl"),
    axes: &[
        SPLITS,
        ("ROWS", &[1, 2, 4, 8]),
        ("COLUMNS", &[1, 2, 4, 8, 16]),
        ("DEPTH", &[1, 4, 8, 16, 32]),
        ("UNROLL", &[1, 2, 4]),
        ("TEAM", &[8, 16, 32, 64, 128]),
        ("THREADS", &[128, 256]),
    ],
};

/// Beyond this, tiles are faster on every device.
const MOST_ROWS: usize = 32;

/// The product as the kernel sees it. One with few columns is turned: the operands swap, each transposed.
struct View {
    is_turned: bool,
    rows: usize,
    columns: usize,
    /// Whether the large operand's memory runs along k.
    is_deep: bool,
    /// How many of its values are 16 bytes.
    pack: usize,
}

impl View {
    fn of(problem: &Problem) -> Self {
        let is_turned = problem.n < problem.m && problem.packing.is_none();
        let large = problem.task.operands[usize::from(!is_turned)].heaviest();
        let dense = 16 / large.map_or(4, |leaf| leaf.dtype.size());
        let pack = problem.packing.map_or(dense, |it| 4 * it.quantization.each());
        match is_turned {
            true => Self {
                is_turned,
                rows: problem.n,
                columns: problem.m,
                is_deep: problem.a_is_deep,
                pack,
            },
            false => Self {
                is_turned,
                rows: problem.m,
                columns: problem.n,
                is_deep: problem.b_is_deep,
                pack,
            },
        }
    }
}

pub(super) fn fits(
    problem: &Problem,
    [rows, columns, depth, unroll, team, threads]: [usize; 6],
) -> bool {
    let (view, size) = (View::of(problem), problem.lane().size());
    // Only the longest runs that the sizes allow are worth trying.
    let is_worth = |lanes: usize, length: usize| {
        lanes <= view.pack.max(4) && (4 * lanes > view.pack || !length.is_multiple_of(4))
    };
    let has_runs = match view.is_deep {
        true => is_worth(depth, problem.k) && columns <= 8,
        false => {
            is_worth(columns.max(view.pack / 4), view.columns)
                && view.columns.is_multiple_of(columns)
                && depth <= 8
        }
    };
    has_runs
        && view.rows <= MOST_ROWS
        && (view.rows.min(4)..2 * view.rows).contains(&rows)
        && problem.k.is_multiple_of(depth)
        && rows * columns * size <= 256
        && columns * depth * unroll * size <= 512
        && rows * columns * depth * unroll <= 512
        && (threads + threads / team) * columns * size <= problem.limits.shared_bytes
        && threads <= problem.limits.workgroup[0]
}

pub(super) fn guess(problem: &Problem) -> Option<Candidate> {
    let (view, k) = (View::of(problem), problem.k);
    let rows = view.rows.next_power_of_two().min(8);
    let longest = |most: usize, length: usize| {
        [32, 16, 8, 4].into_iter().find(|&it| it <= most && length.is_multiple_of(it)).unwrap_or(1)
    };
    let (columns, depth) = match view.is_deep {
        true => (
            view.columns.next_power_of_two().min(if rows > 1 { 4 } else { 2 }),
            longest(view.pack.max(4), k),
        ),
        false => (longest(view.pack.clamp(4, 8), view.columns), longest(4, k)),
    };
    // Enough threads to keep the memory busy, each with a few loads to make.
    let (owners, wanted) =
        (problem.batch * view.columns.div_ceil(columns), 1024 * problem.limits.units);
    let sharers = (wanted / owners).min(k / depth / 4).max(1);
    // Quantized rows are so short that a large team would spend its time adding up its parts.
    let wished =
        if problem.packing.is_some() { (sharers * 3 / 4).max(16) } else { sharers.max(32) };
    let (team, threads) = match view.is_deep {
        true => (wished.min(k / depth).next_power_of_two().clamp(8, 128), 128),
        false => (sharers.next_power_of_two().clamp(8, 32), 256),
    };
    let mut splits = SPLITS.1.iter().map(|&it| it as usize).rev();
    let is_short = problem.batch * view.columns * k < 1 << 16;
    let splits = splits
        .find(|&it| it == 1 || (!is_short && 2 * it * team <= sharers && problem.can_split(it)))?;
    let mut shapes = [columns, columns.min(2), 1]
        .into_iter()
        .flat_map(|columns| [4, 2, 1].map(|unroll| [rows, columns, depth, unroll, team, threads]));
    let shape =
        shapes.find(|&it| it[1] * it[2] * it[3] <= 64.max(it[1] * it[2]) && fits(problem, it))?;
    Some(FAMILY.with([splits].into_iter().chain(shape)))
}

pub(super) fn launch(job: &Job, store: Program) -> Launch {
    let (problem, view) = (&job.problem, View::of(&job.problem));
    let [rows, columns, depth, team, threads] =
        job.candidate.sizes(["ROWS", "COLUMNS", "DEPTH", "TEAM", "THREADS"]);
    let groups =
        job.layers * view.rows.div_ceil(rows) * view.columns.div_ceil(threads / team * columns);
    let mut launch = job.launch_over("few_rows", groups, [view.rows, view.columns]);
    let (lanes, [a, b, ..]) =
        (if view.is_deep { depth } else { columns }, &problem.task.operands[..])
    else {
        unreachable!("a product has two operands or more")
    };
    if view.is_turned {
        launch.index("row_step", 1).index("column_step", problem.n).port(
            "load_a",
            b.transposed(),
            depth as u32,
        );
        launch.constant("B_DEEP", view.is_deep.into()).constant("B_LANES", lanes as u32);
        launch.port("load_b", if view.is_deep { a.clone() } else { a.transposed() }, lanes as u32);
    } else {
        launch.index("row_step", problem.n).index("column_step", 1).port(
            "load_a",
            a.clone(),
            depth as u32,
        );
        job.load_b(&mut launch, lanes);
    }
    if problem.packing.is_none() {
        launch.body(include_str!("unscaled.wgsl"));
    }
    launch.constant("SCALES_SUMS", (problem.packing.is_some() && view.is_deep).into());
    launch.body(FAMILIES[3].source).port("store", store, 1);
    launch
}
