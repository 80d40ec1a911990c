//! The op: a batch of products, which any family of kernels may split along k.

use super::job::Job;
use super::pairing::Pairing;
use super::quantized::Quantization;
use super::strategy::Problem;
use super::{cooperative, decode, few_rows, mma, tiled, wgmma};
use crate::backend::{Limits, THREADS, TensorCores};
use crate::codegen::Launch;
use crate::cpu::Host;
use crate::device::Device;
use crate::dtype::{DType, Lane};
use crate::error::Result;
use crate::expr::Program;
use crate::op::{Candidate, Family, Loads, Op, Plan, Task, Tunable};
use crate::ops::pipeline::Element;
use crate::ops::sweep::Unfolding;
use crate::runtime::Cost;

/// Every family's first parameter: into how many spans k is cut. It is no constant of the source.
pub(super) const SPLITS: (&str, &[u32]) = ("SPLITS", &[1, 2, 3, 4, 6, 8, 16, 32, 64]);

pub(super) const MOST_SPLITS: usize = SPLITS.1[SPLITS.1.len() - 1] as usize;

/// A span is a multiple of this, which every kernel's step divides.
pub(super) const GRANULE: usize = 128;

/// The most that the sums of all splits may ever take.
const MOST_PARTS: usize = 64 << 20;

pub(super) static FAMILIES: [Family; 6] = Product::FAMILIES;

/// `[batch, m, k]` times `[batch, k, n]`, where the batch may be any number of axes.
#[derive(Clone, Copy)]
pub(in crate::ops) struct Product {
    pub(super) batch: usize,
    pub(super) m: usize,
    pub(super) n: usize,
    pub(super) k: usize,
    /// The types that hold each operand's values.
    pub(super) factors: [DType; 2],
    /// Whether `f32` may be rounded to tf32.
    pub(super) is_tf32: bool,
    /// Whether the cooperative kernel takes these factors, and is right on this device.
    pub(super) cooperates: bool,
    /// With this, there is no batch, and B is two operands: its words and its scales.
    pub(super) packing: Option<Packing>,
    /// With this, A is images, and the batch is their groups of channels. Each row of the result has all groups.
    pub(super) unfolding: Option<Unfolding>,
    /// With this, only the tiled kernel does it.
    pub(super) pairing: Option<Pairing>,
    /// The bytes that the sums of its splits may take.
    pub(super) room: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Packing {
    pub(super) quantization: Quantization,
    /// Whether the rows of levels run along k.
    pub(super) is_deep: bool,
}

impl Product {
    pub(in crate::ops) const FAMILIES: [Family; 6] = [
        wgmma::FAMILY,
        mma::FAMILY,
        cooperative::FAMILY,
        few_rows::FAMILY,
        tiled::FAMILY,
        decode::FAMILY,
    ];

    pub(in crate::ops) fn new(
        device: &Device,
        [batch, m, n, k]: [usize; 4],
        factors: [DType; 2],
        is_tf32: bool,
    ) -> Self {
        let are_halves = factors.iter().all(|it| *it == DType::F16 || it.is_fp8());
        let cooperates = are_halves && device.cooperates();
        let (packing, unfolding, pairing, room) = (None, None, None, MOST_PARTS);
        Self { batch, m, n, k, factors, is_tf32, cooperates, packing, unfolding, pairing, room }
    }

    pub(in crate::ops) fn within(self, room: usize) -> Self {
        Self { room: room.min(self.room), ..self }
    }

    pub(in crate::ops) fn of_images(self, unfolding: Unfolding) -> Self {
        Self { unfolding: Some(unfolding), ..self }
    }

    /// Its splits may take as much room as an operand, so that their chains can be short.
    pub(super) fn paired(self, pairing: Pairing) -> Self {
        let operand = self.batch * self.m.max(self.n) * self.k * self.lane().size();
        Self { pairing: Some(pairing), room: self.room.max(operand), ..self }
    }

    pub(super) fn is_symmetric(&self) -> bool {
        self.pairing.is_some_and(|it| it.is_symmetric)
    }

    /// The tiles that are computed of each matrix.
    pub(super) fn tiles(&self, height: usize, width: usize) -> usize {
        let (down, across) = (self.m.div_ceil(height), self.n.div_ceil(width));
        if self.is_symmetric() { down * (down + 1) / 2 } else { down * across }
    }

    /// NVIDIA's units, and what they would multiply.
    pub(in crate::ops) fn tensor_cores(
        &self,
        task: &Task,
        limits: &Limits,
    ) -> Option<(TensorCores, [Element; 2])> {
        Problem::new(self, task, limits).tensor_cores()
    }

    /// The type of the sums.
    pub(super) fn lane(&self) -> Lane {
        self.factors[0].lane()
    }

    /// The length of each span but the last, and how many there are.
    pub(super) fn spans(&self, splits: usize) -> (usize, usize) {
        let span = self.k.div_ceil(splits).next_multiple_of(GRANULE);
        (span, self.k.div_ceil(span))
    }
}

impl Op for Product {
    fn name(&self) -> &'static str {
        self.pairing.map_or("matmul", Pairing::name)
    }

    fn loads(&self, _: usize) -> Loads {
        Loads::Conversions
    }

    fn operands_per_launch(&self, operands: usize) -> usize {
        operands
    }

    fn candidates(&self, task: &Task, limits: &Limits) -> Vec<Candidate> {
        Problem::new(self, task, limits).candidates()
    }

    fn tunable(&self, _: &Task) -> Option<Tunable<'_>> {
        let (guest, tolerance) = match self.packing {
            // Matrix units take the weights rounded, and the other kernels as they are.
            Some(Packing { quantization, is_deep }) => {
                let kinds = [["int4", "int4 deep"], ["int8", "int8 deep"]];
                let rounds = self.is_tf32 || self.factors[0] != DType::F32;
                (
                    kinds[quantization.bits / 8][usize::from(is_deep)],
                    if rounds { 2e-2 } else { 0.0 },
                )
            }
            None if self.is_symmetric() => ("symmetric", 0.0),
            None if self.is_tf32 => ("tf32", 4e-3),
            None if self.factors[0].is_fp8() => ("", 4e-3),
            None => ("", 0.0),
        };
        Some(Tunable {
            guest,
            tolerance,
            ..Tunable::new(&FAMILIES, &[self.batch, self.m, self.n, self.k])
        })
    }

    fn allows(&self, task: &Task, candidate: &Candidate, limits: &Limits) -> bool {
        Problem::new(self, task, limits).allows(candidate)
    }

    fn uses_matrix_units(&self, candidate: &Candidate) -> bool {
        ![few_rows::FAMILY.kernel, tiled::FAMILY.kernel].contains(&candidate.kernel)
    }

    fn cost(&self, task: &Task) -> Cost {
        let terms = (self.batch * self.tiles(1, 1)) as u64 * self.k as u64;
        task.cost(self.pairing.map_or(2, |it| it.term.operations()) * terms)
    }

    fn plan(&self, task: Task, candidate: &Candidate, limits: &Limits) -> Plan {
        let (problem, mut plan) = (Problem::new(self, &task, limits), Plan::default());
        let (span, splits) = self.spans(candidate.size(SPLITS.0));
        let shape = [splits * self.batch, self.m, self.n];
        let parts = (splits > 1).then(|| plan.reserve(self.lane().dtype(), &shape));
        let store =
            parts.clone().map_or_else(|| task.store.clone(), |it| Program::storing(&shape, it));
        let mut job = Job { problem, candidate, span, layers: shape[0], plan };
        let launch = match candidate.kernel {
            "wgmma" => wgmma::launch(&mut job, store),
            "mma" => mma::launch(&mut job, store),
            "decode" => decode::launch(&mut job, store),
            "cooperative" => cooperative::launch(&job, store),
            "few_rows" => few_rows::launch(&job, store),
            _ => tiled::launch(&job, store),
        };
        job.plan.push(launch);
        if let Some(parts) = parts {
            let side = self.is_symmetric().then_some(self.m);
            job.plan.push(merge(Program::loading(&shape, parts), task.store.clone(), side));
        }
        job.plan
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        self.on_cpu(task, host)
    }
}

/// With a `side`, the matrices are symmetric, and the parts have only their upper triangles.
fn merge(parts: Program, store: Program, side: Option<usize>) -> Launch {
    let count = store.count();
    let lanes = if side.is_none() && count.is_multiple_of(4) && count >= 1 << 16 { 4 } else { 1 };
    let groups = count.div_ceil((lanes * THREADS) as usize);
    let mut launch =
        Launch::new("merge", parts.lane(), &[("LANES", lanes), ("THREADS", THREADS)], groups);
    launch
        .body(include_str!("merge.wgsl"))
        .index("count", count)
        .index("splits", parts.count() / count);
    launch.constant("MIRRORS", side.is_some().into()).index("side", side.unwrap_or(1));
    launch.port("load", parts, lanes).port("store", store, lanes);
    launch
}
