//! A radix sort, from the lowest digit up. Short rows stay in shared memory throughout. For long ones, each pass counts
//! the digits of each part, scans those counts, and then moves the elements.

use super::{Gives, Sorting};
use crate::backend::{Limits, THREADS};
use crate::codegen::Launch;
use crate::dtype::{DType, Lane};
use crate::expr::Program;
use crate::op::{Candidate, Family, Plan};
use crate::ops::stats::lines::{has_room, sizes};
use crate::ops::stats::scan::{define_sum_before, scan};
use crate::ops::stats::tally;

/// A workgroup has a thread for each value of a digit.
pub(super) static FAMILIES: [Family; 1] = [Family {
    kernel: "radix",
    source: include_str!("tile.wgsl"),
    axes: &[("ITEMS", &[4, 8, 12, 16, 20, 24]), ("THREADS", &[64, 128, 256])],
}];

/// The values and the indices of rows, as operands or as stores.
type Pair = [Program; 2];

impl Sorting {
    pub(super) fn fits(&self, [items, threads]: [usize; 2], limits: &Limits) -> bool {
        let cells = (threads / 16).max(items * self.keys.words()) * threads;
        has_room(limits, cells + threads, threads)
    }

    pub(super) fn guesses(&self, rows: &Program, limits: &Limits) -> Vec<Candidate> {
        // A tile has no more rows than there are digits.
        let is_sparse = rows.count() <= 1024 || sizes(rows)[1] <= 8;
        let items = if is_sparse { 4 } else { 16 / self.keys.words() };
        let shapes = [[items, 256], [items, 128], [4, 64]].into_iter();
        shapes.filter(|&it| self.fits(it, limits)).map(|it| FAMILIES[0].with(it)).collect()
    }

    pub(super) fn launches(&self, rows: Program, store: Program, candidate: &Candidate) -> Plan {
        let (mut plan, shape, lane) = (Plan::default(), rows.shape.clone(), rows.lane());
        let sorter = Sorter { op: self, candidate, sizes: sizes(&rows), lane };
        let nowhere = |lane| Program::discarding(&shape, lane);
        match self.gives {
            Gives::Values => sorter.sort(&mut plan, rows, [store, nowhere(Lane::U32)], None),
            Gives::Indices => sorter.sort(&mut plan, rows, [nowhere(lane), store], None),
            Gives::Ranks => {
                let sorted = sorter.buffer(&mut plan);
                sorter.sort(&mut plan, rows, sorted.stores.clone(), Some(sorted.clone()));
                plan.push(sorter.ties(sorted.loads, store));
            }
        }
        plan
    }
}

/// Rows in the scratch.
#[derive(Clone)]
struct Buffer {
    stores: Pair,
    loads: Pair,
}

struct Sorter<'a> {
    op: &'a Sorting,
    candidate: &'a Candidate,
    sizes: [usize; 2],
    lane: Lane,
}

impl Sorter<'_> {
    fn has_indices(&self) -> bool {
        self.op.gives != Gives::Values
    }

    fn buffer(&self, plan: &mut Plan) -> Buffer {
        let [into_values, values] = plan.between(self.lane.dtype(), &self.sizes);
        let [into_indices, indices] = match self.has_indices() {
            true => plan.between(DType::U32, &self.sizes),
            false => [Program::discarding(&self.sizes, Lane::U32), Program::counting(&self.sizes)],
        };
        Buffer { stores: [into_values, into_indices], loads: [values, indices] }
    }

    /// If the result is `home` in the scratch, the passes before use that too.
    fn sort(&self, plan: &mut Plan, rows: Program, result: Pair, mut home: Option<Buffer>) {
        let ([count, length], [items, digits]) =
            (self.sizes, self.candidate.sizes(["ITEMS", "THREADS"]));
        let shifts: Vec<_> = self.op.keys.bits().step_by(digits.ilog2() as usize).collect();
        if length <= items * digits {
            let together = (items * digits / length).min(digits).min(count);
            let mut launch = self.tiled("sort", count.div_ceil(together), shifts[0], rows, result);
            launch
                .body(include_str!("local.wgsl"))
                .index("rows", count)
                .index("together", together);
            launch.word("passes", shifts.len() + usize::from(together > 1));
            return plan.push(launch);
        }

        let span = tally::span_of(self.sizes, items * digits);
        let (parts, tiles) = (length.div_ceil(span), length.div_ceil(items * digits));
        let [into_earlier, earlier] = plan.between(DType::U32, &[count, tiles, digits]);
        let [into_counts, counts] = plan.between(DType::U32, &[count, digits * parts]);
        let [into_starts, starts] = plan.between(DType::U32, &[count, digits * parts]);
        let (mut from, mut other) = ([rows, Program::counting(&self.sizes)], None);
        for (pass, &shift) in shifts.iter().enumerate() {
            let mut counting = tally::launch("sort_count", &from[0], span, digits);
            self.op.keys.define(&mut counting);
            counting.body(include_str!("count.wgsl")).word("shift", shift as usize);
            counting.index("tile", items * digits).index("tiles", tiles);
            counting.port("store", into_counts.clone(), 1).port(
                "store_earlier",
                into_earlier.clone(),
                1,
            );
            plan.push(counting);
            scan(plan, counts.clone(), into_starts.clone(), true);

            let Buffer { stores, loads } = match shifts.len() - 1 - pass {
                0 => Buffer { stores: result.clone(), loads: from.clone() },
                left if left % 2 == 0 => home.get_or_insert_with(|| self.buffer(plan)).clone(),
                _ => other.get_or_insert_with(|| self.buffer(plan)).clone(),
            };
            let [values, indices] = std::mem::replace(&mut from, loads);
            let mut launch = self.tiled("sort_scatter", count * tiles, shift, values, stores);
            launch.body(include_str!("scatter.wgsl")).index("tiles", tiles);
            launch.index("parts", parts).index("each", span / (items * digits));
            launch.constant("INDICES", self.has_indices().into()).port("load_index", indices, 1);
            launch.port("load_start", starts.clone(), 1).port("load_earlier", earlier.clone(), 1);
            plan.push(launch);
        }
    }

    /// A launch with the prelude of `tile.wgsl`.
    fn tiled(
        &self,
        name: &'static str,
        groups: usize,
        shift: u32,
        from: Program,
        to: Pair,
    ) -> Launch {
        let (mut launch, [values, indices]) =
            (Launch::new(name, self.lane, &self.candidate.parameters, groups), to);
        self.op.keys.define(&mut launch);
        define_sum_before(&mut launch, Lane::U32, self.candidate.size("THREADS"));
        launch.body(FAMILIES[0].source).alias("Position", received(&indices)).unrolled();
        launch.index("length", self.sizes[1]).word("shift", shift as usize);
        launch.port("load", from, 1).port("store", values, 1).port("store_index", indices, 1);
        launch
    }

    fn ties(&self, [values, indices]: Pair, store: Program) -> Launch {
        let groups = store.count().div_ceil(THREADS as usize);
        let mut launch = Launch::new("ties", self.lane, &[("THREADS", THREADS)], groups);
        self.op.keys.define(&mut launch);
        launch.body(include_str!("ties.wgsl")).alias("Rank", received(&store));
        launch.index("count", store.count()).index("length", self.sizes[1]);
        launch.port("load", values, 1).port("load_index", indices, 1).port("store", store, 1);
        launch
    }
}

fn received(store: &Program) -> Lane {
    store.result().expect("a store receives a result")
}
