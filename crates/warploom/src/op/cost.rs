//! The least that a task must move and compute.

use smallvec::SmallVec;

use super::Task;
use crate::expr::{Action, Program, Step};
use crate::runtime::{Cost, Traits};

impl Program {
    /// Each elementwise function counts as one operation, whatever it takes to compute.
    fn operations(&self) -> u64 {
        let calls = self.steps.iter().filter(|step| matches!(step.action, Action::Call(..)));
        calls.count() as u64 * self.count() as u64
    }

    /// About how many instructions a position takes.
    pub(crate) fn work(&self) -> f64 {
        let weight = |step: &Step| match step.action {
            Action::Call(func, _) if func.is_costly() => 16.0,
            Action::Call(..) | Action::Load(_) => 1.0,
            _ => 0.0,
        };
        self.steps.iter().map(weight).sum()
    }

    /// Whether a leaf's nearest elements lie apart, so that more is fetched than is used.
    fn has_gaps(&self) -> bool {
        self.buffers().any(|leaf| {
            let moving = self.shape.iter().zip(&leaf.strides).filter(|it| *it.0 > 1 && *it.1 != 0);
            moving.map(|it| it.1.unsigned_abs()).min().is_some_and(|finest| finest > 1)
        })
    }
}

impl Task {
    pub(crate) fn programs(&self) -> impl Iterator<Item = &Program> + Clone {
        self.operands.iter().chain([&self.store])
    }

    pub(crate) fn traits(&self) -> Traits {
        let is_costly = |step: &Step| {
            step.lane.size() == 8 && step.lane.is_float()
                || matches!(step.action, Action::Call(func, _) if func.is_costly())
        };
        let costly_math = self.programs().flat_map(|program| &program.steps).any(is_costly);
        Traits { strided: self.programs().any(Program::has_gaps), costly_math, ..Traits::default() }
    }

    /// With each element read or written once, and the op's own `operations`.
    pub(crate) fn cost(&self, operations: u64) -> Cost {
        self.cost_within(usize::MAX, operations)
    }

    /// [`Self::cost`] for an op that visits at most this many positions of each program.
    pub(crate) fn cost_within(&self, positions: usize, mut operations: u64) -> Cost {
        let mut bytes = SmallVec::<[usize; 8]>::new();
        for program in self.programs() {
            let share = (positions as f64 / program.count() as f64).min(1.0);
            operations += (program.operations() as f64 * share) as u64;
            for (buffer, leaf) in program.leaves.iter().filter_map(|it| Some((it.buffer?, it))) {
                let moving = program.shape.iter().zip(&leaf.strides).filter(|it| *it.1 != 0);
                let count = moving.map(|it| it.0).product::<usize>().min(positions);
                bytes.resize(bytes.len().max(buffer + 1), 0);
                let size = leaf.dtype.size();
                bytes[buffer] = (bytes[buffer] + count * size).min(leaf.extent * size);
            }
        }
        Cost { bytes: bytes.iter().sum::<usize>() as u64, flops: Some(operations) }
    }
}
