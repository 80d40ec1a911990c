//! The op behind a slice update whose position is a tensor. Its store is the whole destination.

use crate::backend::Limits;
use crate::codegen::{Launch, Port, Scratch};
use crate::cpu::{Host, Value, with_lane};
use crate::error::{Error, Result, error};
use crate::expr::Program;
use crate::op::{Candidate, Map, Op, Plan, Task};
use crate::runtime::Cost;

pub(super) struct Insert {
    pub(super) axis: usize,
    pub(super) size: usize,
    pub(super) length: usize,
    /// The elements behind the axis.
    pub(super) inner: usize,
}

impl Insert {
    pub(super) fn out_of_range(&self) -> Error {
        let Self { axis, size, length, .. } = self;
        error!(
            Index,
            "the index puts {length} elements out of range for axis {axis} of size {size}"
        )
    }

    /// The first place, if all of the value fits from `start`.
    pub(super) fn resolve(&self, start: i64) -> Result<usize> {
        let first = usize::try_from(if start < 0 { start + self.size as i64 } else { start }).ok();
        first.filter(|&first| first <= self.size - self.length).ok_or_else(|| self.out_of_range())
    }
}

impl Op for Insert {
    fn name(&self) -> &'static str {
        "assign_at"
    }

    fn candidates(&self, task: &Task, _: &Limits) -> Vec<Candidate> {
        Candidate::by_lanes(
            "insert",
            Port::best_lanes([&task.operands[0], &task.store]),
            self.inner,
        )
    }

    fn cost(&self, task: &Task) -> Cost {
        task.cost_within(task.operands[0].count(), 0)
    }

    fn plan(&self, task: Task, candidate: &Candidate, _: &Limits) -> Plan {
        let Task { mut operands, store } = task;
        let (start, load, lanes) = (operands.remove(1), operands.remove(0), candidate.get("LANES"));
        let groups = load.count().div_ceil(candidate.size("THREADS") * lanes as usize);
        let mut launch = Launch::new("insert", load.lane(), &candidate.parameters, groups);
        launch
            .body(include_str!("insert.wgsl"))
            .alias("Position", start.lane())
            .scratch(Scratch::FAULT);
        launch
            .index("count", load.count())
            .index("each", load.count() / start.count())
            .index("size", self.size)
            .index("length", self.length)
            .index("inner", self.inner);
        launch.port("load", load, lanes).port("start", start, 1).port("store", store, lanes);
        Plan::sharing(vec![launch], size_of::<u32>())
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        let [value, starts] = &task.operands[..] else {
            unreachable!("an insertion has two operands")
        };
        let mut reader = host.reader(starts);
        let read = |at| {
            self.resolve(
                with_lane!(starts.lane(), I => i64::nearest(reader.read::<I>(at..at + 1)[0])),
            )
        };
        let firsts = (0..starts.count()).map(read).collect::<Result<Vec<_>>>()?;
        drop(reader);
        firsts.iter().enumerate().try_for_each(|(batch, &first)| {
            let part = |whole: &Program| {
                if firsts.len() > 1 { whole.narrowed(0, batch, 1) } else { whole.clone() }
            };
            let store = part(&task.store).narrowed(self.axis, first, self.length);
            Map.cpu(&Task { operands: vec![part(value)], store }, host)
        })
    }

    fn fault(&self) -> Option<Error> {
        Some(self.out_of_range())
    }
}
