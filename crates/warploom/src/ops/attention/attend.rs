//! The op. Its operands are the queries, keys and values, then any mask, all with four axes, and then any key lengths.

use std::ops::Range;

use super::job::Job;
use super::strategy::Problem;
use super::{NAME, cooperative, few_rows, mma, tiled, wgmma};
use crate::backend::Limits;
use crate::cpu::Host;
use crate::dtype::{DType, Lane};
use crate::error::Result;
use crate::layout::Layout;
use crate::op::{Candidate, Family, Loads, Op, Plan, Task, Tunable};
use crate::runtime::Cost;

pub(super) static FAMILIES: [Family; 5] =
    [wgmma::FAMILY, mma::FAMILY, cooperative::FAMILY, few_rows::FAMILY, tiled::FAMILY];

/// The numbers are those of sight.wgsl.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mask {
    None = 0,
    Boolean = 1,
    Additive = 2,
}

impl Mask {
    pub(super) fn of(dtype: DType) -> Self {
        if dtype == DType::Bool { Self::Boolean } else { Self::Additive }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Attend {
    pub(super) batches: usize,
    pub(super) key_heads: usize,
    /// The heads of queries that share one of keys.
    pub(super) group: usize,
    pub(super) queries: usize,
    pub(super) keys: usize,
    pub(super) depth: usize,
    pub(super) value_depth: usize,
    pub(super) scale: f64,
    /// How many places a query sees on each side of its own.
    pub(super) behind: usize,
    pub(super) ahead: usize,
    pub(super) mask: Mask,
    pub(super) has_lengths: bool,
    pub(super) lane: Lane,
    /// The type of 16 bits that holds all three operands, if one does.
    pub(super) halves: Option<DType>,
    /// Whether the cooperative kernel takes them, and is right on this device.
    pub(super) cooperates: bool,
    /// Whether the result is stored with the queries' axis before the heads'. Never on the CPU.
    pub(super) by_query: bool,
}

impl Attend {
    pub(super) fn heads(&self) -> usize {
        self.key_heads * self.group
    }

    /// Those that read one head of keys.
    pub(super) fn rows(&self) -> usize {
        self.group * self.queries
    }

    /// That of the result, if its rows had this length.
    pub(super) fn stored_shape(&self, pitch: usize) -> [usize; 4] {
        let (heads, Self { batches, queries, .. }) = (self.heads(), *self);
        if self.by_query {
            [batches, queries, heads, pitch]
        } else {
            [batches, heads, queries, pitch]
        }
    }

    /// Where in that each batch, head and query lies.
    pub(super) fn positions(&self, pitch: usize) -> Layout {
        let stored = Layout::packed(&self.stored_shape(pitch));
        if self.by_query { stored.permuted(&[0, 2, 1, 3]) } else { stored }
    }

    /// The keys that a query sees, of a batch that has `count`.
    pub(super) fn sight(&self, query: usize, count: usize) -> Range<usize> {
        let place =
            |shifted: usize, back: usize| shifted.saturating_sub(self.queries + back).min(count);
        place(query + count, self.behind)..place(query + count + self.ahead + 1, 0)
    }
}

impl Op for Attend {
    fn name(&self) -> &'static str {
        NAME
    }

    fn loads(&self, operand: usize) -> Loads {
        if operand == 3 + usize::from(self.mask != Mask::None) {
            Loads::Anything
        } else {
            Loads::Conversions
        }
    }

    fn operands_per_launch(&self, operands: usize) -> usize {
        operands
    }

    fn candidates(&self, task: &Task, limits: &Limits) -> Vec<Candidate> {
        Problem::new(self, task, limits).candidates()
    }

    fn tunable(&self, _: &Task) -> Option<Tunable<'_>> {
        let matrices = self.batches * self.key_heads;
        let sizes = [matrices, self.rows(), self.keys, self.depth.max(self.value_depth)];
        let is_windowed = self.behind < self.keys;
        let kinds = [["", "window"], ["causal", "causal window"]];
        // Matrix units take the weights rounded.
        let tolerance = self.halves.map_or(0.0, |it| 0.5f64.powi(it.fraction_bits() as i32 - 1));
        let guest = kinds[usize::from(self.ahead == 0)][usize::from(is_windowed)];
        Some(Tunable { guest, tolerance, ..Tunable::new(&FAMILIES, &sizes) })
    }

    fn has_fixed_work(&self) -> bool {
        !self.has_lengths
    }

    fn allows(&self, task: &Task, candidate: &Candidate, limits: &Limits) -> bool {
        Problem::new(self, task, limits).allows(candidate)
    }

    fn uses_matrix_units(&self, candidate: &Candidate) -> bool {
        ![few_rows::FAMILY.kernel, tiled::FAMILY.kernel].contains(&candidate.kernel)
    }

    /// The host does not know the key lengths, so this is what full ones would cost.
    fn cost(&self, task: &Task) -> Cost {
        let seen = (0..self.queries).map(|query| self.sight(query, self.keys).len() as u64);
        let each = 2 * (self.depth + self.value_depth) * self.batches * self.heads();
        task.cost(seen.sum::<u64>().saturating_mul(each as u64))
    }

    fn plan(&self, task: Task, candidate: &Candidate, limits: &Limits) -> Plan {
        let mut job = Job::new(Problem::new(self, &task, limits), candidate);
        let launch = match candidate.kernel {
            "wgmma" => wgmma::launch(&mut job),
            "mma" => mma::launch(&mut job),
            "cooperative" => cooperative::launch(&mut job),
            "few_rows" => few_rows::launch(&mut job),
            _ => tiled::launch(&mut job),
        };
        job.finish(launch)
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        if self.lane == Lane::F32 {
            self.on_cpu::<f32>(task, host)
        } else {
            self.on_cpu::<f64>(task, host)
        }
        Ok(())
    }
}
