//! Which kernel attention gets. The device's units and the number of rows decide the family, and the keys are split
//! until the device is full.

use std::ops::Deref;

use super::attend::{Attend, Mask};
use super::{cooperative, few_rows, mma, tiled, wgmma};
use crate::backend::{Limits, TensorCores};
use crate::op::{Candidate, Family, Task};
use crate::ops::pipeline::{Element, Matrices};

/// Every family's first parameter: into how many parts the keys are cut. It is no constant of the source.
pub(super) const SPLITS: (&str, &[u32]) = ("SPLITS", &[1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128]);

/// The most that the sums of all splits may take.
const MOST_PARTS: usize = 32 << 20;

/// With no more queries than this, copying the keys for tensor cores would cost more than all the rest.
const FEW_QUERIES: usize = 16;

/// Attention on a device.
#[derive(Clone, Copy)]
pub(super) struct Problem<'a> {
    op: &'a Attend,
    pub(super) task: &'a Task,
    pub(super) limits: &'a Limits,
}

impl Deref for Problem<'_> {
    type Target = Attend;

    fn deref(&self) -> &Attend {
        self.op
    }
}

impl<'a> Problem<'a> {
    pub(super) fn new(op: &'a Attend, task: &'a Task, limits: &'a Limits) -> Self {
        Self { op, task, limits }
    }

    /// NVIDIA's units, and what they would multiply.
    pub(super) fn tensor_cores(&self) -> Option<(TensorCores, Element)> {
        let cores = self.limits.tensor_cores?;
        let element = Element::of(self.halves?, &cores)?;
        let lie_ready = self.task.operands[1..3].iter().all(|it| Matrices::lies_ready(it, element));
        (lie_ready || self.queries > FEW_QUERIES).then_some((cores, element))
    }

    /// Whether the scale cannot wait until after the greatest score is found.
    pub(super) fn is_biased(&self) -> bool {
        self.mask != Mask::None || !(1e-30..1e30).contains(&self.scale)
    }

    /// `most`, if it divides both depths.
    pub(super) fn lanes(&self, most: usize) -> usize {
        if (self.depth | self.value_depth).is_multiple_of(most) { most } else { 1 }
    }

    /// The columns of a tile of the kernels in WGSL: a power of two, and few enough for the registers.
    pub(super) fn columns(&self, fewest: usize) -> usize {
        let most = self.limits.registers * 2 / self.lane.size();
        self.value_depth.next_power_of_two().min(most).max(fewest)
    }

    /// Those of so many rows and columns, in one split.
    pub(super) fn tiles(&self, height: usize, values: usize) -> usize {
        self.batches
            * self.key_heads
            * self.rows().div_ceil(height)
            * self.value_depth.div_ceil(values)
    }

    /// The most keys that one query sees.
    pub(super) fn seen(&self) -> usize {
        self.keys.min(self.behind + self.ahead + 1)
    }

    fn can_split(&self, splits: usize) -> bool {
        let rows = self.batches * self.heads() * self.queries;
        let bytes = splits * rows * (self.value_depth + 8) * self.lane.size();
        splits == 1
            || (16 * splits <= self.seen() && bytes <= MOST_PARTS.min(self.limits.binding_bytes))
    }

    /// The member of `family` whose axes after the first have these values. It has as many splits of its `tiles` as
    /// the multiprocessors hold at once, if each holds `resident`, and none shorter than `shortest`.
    pub(super) fn filling(
        &self,
        family: &Family,
        shape: &[usize],
        [tiles, resident, shortest]: [usize; 3],
    ) -> Candidate {
        let most = (self.limits.units * resident / tiles).min(self.seen() / shortest);
        let mut splits = SPLITS.1.iter().map(|&it| it as usize);
        let splits = splits.rfind(|&it| it <= most && self.can_split(it)).unwrap_or(1);
        family.with([splits].into_iter().chain(shape.iter().copied()))
    }

    pub(super) fn allows(&self, candidate: &Candidate) -> bool {
        let fits = match candidate.kernel {
            "wgmma" => wgmma::fits(self, candidate.shape()),
            "mma" => mma::fits(self, candidate.shape()),
            "cooperative" => cooperative::fits(self, candidate.shape()),
            "few_rows" => few_rows::fits(self, candidate.shape()),
            _ => tiled::fits(self, candidate.shape()),
        };
        fits && self.can_split(candidate.size(SPLITS.0))
    }

    /// The best of each family that suits, from the fastest family on.
    pub(super) fn candidates(&self) -> Vec<Candidate> {
        let guesses = [wgmma::guess, mma::guess, few_rows::guess, cooperative::guess, tiled::guess];
        guesses.into_iter().filter_map(|guess| guess(self)).collect()
    }
}
