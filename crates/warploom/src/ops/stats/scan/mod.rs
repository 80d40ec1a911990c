//! Running sums. A long row's parts are summed, those totals are scanned, and each part is read again with its carry.

use super::lines::{Lines, lanes_along, sizes};
use crate::backend::{Limits, THREADS};
use crate::codegen::Launch;
use crate::cpu::{GRAIN, Host, Value, each_chunk, with_lane};
use crate::dtype::{DType, Lane};
use crate::error::Result;
use crate::expr::Program;
use crate::op::{Candidate, Loads, Op, Plan, Task};
use crate::runtime::Cost;
use crate::tensor::Tensor;

/// The neighbours that a thread owns.
const RUN: usize = 8;

/// Defines `sum_before`, over teams of this many threads.
pub(in crate::ops) fn define_sum_before(launch: &mut Launch, sum: Lane, team: usize) {
    launch.body(include_str!("before.wgsl")).alias("Sum", sum).constant("TEAM", team as u32);
}

/// Adds the launches that store the running sums along each row. If it `excludes`, each is of what comes before.
pub(super) fn scan(plan: &mut Plan, load: Program, store: Program, excludes: bool) {
    let ([rows, length], lane, threads) = (sizes(&load), load.lane(), THREADS as usize);
    let team = [2, 32].into_iter().find(|team| length <= team * RUN).unwrap_or(threads);
    let (shape, lanes) = ([rows, length.div_ceil(team * RUN)], lanes_along(&load, 4));
    let launch = |name, carries: Program, totals: Program, store: Program| {
        let constants = [("RUN", RUN as u32), ("LANES", lanes), ("THREADS", THREADS)];
        let mut launch =
            Launch::new(name, lane, &constants, (rows * shape[1]).div_ceil(threads / team));
        define_sum_before(&mut launch, lane, team);
        launch.body(include_str!("scan.wgsl")).word("excludes", excludes.into()).unrolled();
        launch.index("rows", rows).index("length", length).index("parts", shape[1]);
        launch.port("load", load.clone(), lanes).port("load_carry", carries, 1);
        launch.port("store_total", totals, 1).port("store", store, lanes);
        launch
    };
    let mut carries = Program::constant(&shape, 0);
    if shape[1] > 1 {
        let [into_totals, totals] = plan.between(lane.dtype(), &shape);
        plan.push(launch("totals", carries, into_totals, Program::discarding(&load.shape, lane)));
        let [into_carries, scanned] = plan.between(lane.dtype(), &shape);
        scan(plan, totals, into_carries, true);
        carries = scanned;
    }
    plan.push(launch("scan", carries, Program::discarding(&shape, lane), store));
}

struct Cumsum {
    loads: Loads,
}

impl Op for Cumsum {
    fn name(&self) -> &'static str {
        "cumsum"
    }

    fn loads(&self, _: usize) -> Loads {
        self.loads
    }

    fn candidates(&self, _: &Task, _: &Limits) -> Vec<Candidate> {
        vec![Candidate::new("scan", &[])]
    }

    fn cost(&self, task: &Task) -> Cost {
        task.cost(task.store.count() as u64)
    }

    fn plan(&self, Task { mut operands, store }: Task, _: &Candidate, _: &Limits) -> Plan {
        let mut plan = Plan::default();
        scan(&mut plan, operands.remove(0), store, false);
        plan
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        with_lane!(task.operands[0].lane(), T => match T::LANE {
            Lane::F32 => on_cpu::<T, f64>(task, host),
            _ => on_cpu::<T, T>(task, host),
        })
    }
}

fn on_cpu<T: Value, Sum: Value>(task: &Task, host: &mut Host) -> Result<()> {
    let (rows, [_, length]) = (&task.operands[0], sizes(&task.operands[0]));
    let share = GRAIN.next_multiple_of(length);
    host.fill(&task.store, |host, sums: &mut [T]| {
        each_chunk(sums, share, 1, |index, lines| {
            host.reader(rows).read_into(index * share, lines);
            for line in lines.chunks_mut(length) {
                let mut sum = Sum::zero();
                for value in line {
                    sum = sum.plus(Sum::nearest(*value));
                    *value = T::nearest(sum);
                }
            }
        });
        Ok(())
    })
}

impl Tensor {
    /// The running sums along an axis. Integers and booleans give `i64`.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1.0f32, 2.0, 3.0, 4.0], [2, 2], &device)?;
    /// assert_eq!(x.cumsum(0)?.to_vec::<f32>()?, [1.0, 2.0, 4.0, 6.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn cumsum(&self, axis: isize) -> Result<Self> {
        let dtype = if self.dtype().is_float() { self.dtype() } else { DType::I64 };
        let lines = Lines::along("cumsum", self, &axis.into())?;
        let (op, rows) =
            (Cumsum { loads: lines.loads(Loads::Anything) }, lines.rows.computing_in(dtype)?);
        lines.restore(&Self::computed(op, &[&rows], dtype, rows.shape())?)
    }
}
