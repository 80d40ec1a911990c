//! The op that normalises along the last axis, holding each row in registers or in cache.

use crate::backend::{Limits, THREADS};
use crate::codegen::{Launch, Port};
use crate::cpu::{BLOCK, GRAIN, Host, Value, fold, pieces, vectorized};
use crate::dtype::Lane;
use crate::error::Result;
use crate::expr::Real;
use crate::op::{Candidate, Family, Op, Plan, Task, Tunable, WORKGROUPS};
use crate::runtime::Cost;

/// The longest row, in bytes, that the registers of a workgroup hold.
pub(super) const LONGEST_ROW: usize = 64 << 10;

static FAMILIES: [Family; 1] = [Family {
    kernel: "normalize",
    source: include_str!("normalize.wgsl"),
    axes: &[
        ("LANES", &[1, 2, 4, 8]),
        ("TEAM", &[4, 8, 16, 32, 64, 128, 256, 512, 1024]),
        ("PACKS", &[1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 64]),
        WORKGROUPS,
    ],
}];

/// The numbers are those of normalize.wgsl.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Softmax = 0,
    LogSoftmax = 1,
    Layer = 2,
    Rms = 3,
}

pub(super) struct Normalize {
    pub(super) kind: Kind,
    pub(super) length: usize,
    pub(super) eps: f64,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        ["softmax", "log_softmax", "layer_norm", "rms_norm"][self as usize]
    }
}

#[inline(always)]
fn update<T: Copy>(row: &mut [T], change: impl Fn(T) -> T) {
    for x in row {
        *x = change(*x);
    }
}

#[inline(always)]
fn sum<T: Value>(row: &[T], term: impl Fn(T) -> T) -> T {
    fold(
        row,
        T::zero(),
        #[inline(always)]
        |total, x| total + term(x),
        T::plus,
    )
}

impl Normalize {
    #[inline(always)]
    fn row<T: Value + Real>(&self, row: &mut [T]) {
        let count = T::of(self.length as f64);
        let greater = |a: T, b: T| if b > a { b } else { a };
        let centre = match self.kind {
            Kind::Softmax | Kind::LogSoftmax => fold(row, row[0], greater, greater),
            Kind::Layer => sum(row, |x| x) / count,
            Kind::Rms => T::zero(),
        };
        match self.kind {
            Kind::Softmax => {
                update(
                    row,
                    #[inline(always)]
                    |x| (x - centre).exponential(),
                );
                let scale = sum(row, |x| x).recip();
                update(row, |x| x * scale);
            }
            Kind::LogSoftmax => {
                let shift = sum(
                    row,
                    #[inline(always)]
                    |x| (x - centre).exponential(),
                )
                .ln();
                update(row, |x| x - centre - shift);
            }
            Kind::Layer | Kind::Rms => {
                // What rounding left out of the mean.
                let drift = if self.kind == Kind::Layer {
                    sum(row, |x| x - centre) / count
                } else {
                    T::zero()
                };
                update(row, |x| x - centre - drift);
                let scale = (sum(row, |x| x * x) / count + T::of(self.eps)).sqrt().recip();
                update(row, |x| x * scale);
            }
        }
    }

    fn rows<T: Value + Real>(&self, task: &Task, host: &Host) {
        let batch = BLOCK.next_multiple_of(self.length);
        let start = || (host.reader(&task.operands[0]), vec![T::zero(); batch]);
        host.write(
            &task.store,
            GRAIN.next_multiple_of(batch),
            start,
            |(reader, buffer), range, writer| {
                for piece in pieces(range, batch) {
                    let rows = &mut buffer[..piece.len()];
                    reader.read_into(piece.start, rows);
                    vectorized(
                        #[inline(always)]
                        || {
                            for row in rows.chunks_mut(self.length) {
                                self.row(row);
                            }
                        },
                    );
                    writer.write(piece.start, rows);
                }
            },
        );
    }
}

impl Op for Normalize {
    fn name(&self) -> &'static str {
        self.kind.name()
    }

    fn candidates(&self, task: &Task, _: &Limits) -> Vec<Candidate> {
        let best = Port::best_lanes([&task.operands[0], &task.store]).min(8);
        let lanes = if self.length.is_multiple_of(best as usize) { best } else { 1 };
        let candidate = |lanes: u32, values: u32| {
            let packs = (self.length as u32 / lanes).next_power_of_two();
            let team = (packs * lanes / values).clamp(4, THREADS);
            Candidate::new(
                "normalize",
                &[("LANES", lanes), ("TEAM", team), ("PACKS", (packs / team).max(values / lanes))],
            )
        };
        vec![candidate(lanes, 16), candidate(1, 2)]
    }

    fn tunable(&self, task: &Task) -> Option<Tunable<'_>> {
        Some(Tunable::new(&FAMILIES, &[task.store.count() / self.length, self.length]))
    }

    fn allows(&self, task: &Task, candidate: &Candidate, limits: &Limits) -> bool {
        let [lanes, team, packs, threads] = candidate.sizes(["LANES", "TEAM", "PACKS", "THREADS"]);
        self.length.is_multiple_of(lanes)
            && lanes as u32 <= Port::best_lanes(task.programs())
            && (self.length..2 * self.length.max(4)).contains(&(team * packs * lanes))
            && packs * lanes <= 64
            && team <= threads
            && 4 * threads * task.operands[0].lane().size() <= limits.shared_bytes
    }

    fn cost(&self, task: &Task) -> Cost {
        let each = if self.kind == Kind::Rms { 3 } else { 5 };
        task.cost(each * task.store.count() as u64)
    }

    fn plan(&self, task: Task, candidate: &Candidate, _: &Limits) -> Plan {
        let Task { mut operands, store } = task;
        let (load, lanes, rows) =
            (operands.remove(0), candidate.get("LANES"), store.count() / self.length);
        let groups = rows.div_ceil(candidate.size("THREADS") / candidate.size("TEAM"));
        let mut launch = Launch::new("normalize", load.lane(), &candidate.parameters, groups);
        launch.body(FAMILIES[0].source).constant("KIND", self.kind as u32);
        launch.index("rows", rows).index("length", self.length).real("eps", self.eps);
        launch.port("load", load, lanes).port("store", store, lanes);
        launch.into()
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        if task.operands[0].lane() == Lane::F32 {
            self.rows::<f32>(task, host)
        } else {
            self.rows::<f64>(task, host)
        }
        Ok(())
    }
}
