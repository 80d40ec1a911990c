//! A convolution as a product whose left operand is the unfolded images. On a GPU, the kernels are matmul's, and `halo`.

use std::sync::Arc;

use super::halo::{self, Halo};
use super::packing::Packing;
use crate::backend::Limits;
use crate::cpu::Host;
use crate::dtype::{DType, Lane};
use crate::error::Result;
use crate::op::{Candidate, Family, Loads, Op, Plan, Task, Tunable};
use crate::ops::matmul::Product;
use crate::ops::sweep::{Sweep, Unfolding};
use crate::runtime::Cost;
use crate::tensor::Tensor;

pub(super) static FAMILIES: [Family; 7] = {
    let [wgmma, mma, cooperative, few_rows, tiled, decode] = Product::FAMILIES;
    [halo::FAMILY, wgmma, mma, cooperative, few_rows, tiled, decode]
};

pub(super) struct Implicit {
    name: &'static str,
    pub(super) product: Product,
    pub(super) unfolding: Unfolding,
    pub(super) groups: usize,
    /// The outputs of one group.
    pub(super) outputs: usize,
}

#[track_caller]
pub(super) fn product(
    name: &'static str,
    packing: &Packing,
    images: &Tensor,
    filters: &Tensor,
    dtype: DType,
    shape: &[usize; 4],
) -> Result<Tensor> {
    let (mut a, mut b) = (packing.images(images)?, packing.weights(filters)?);
    let Packing { unfolding, groups, .. } = *packing;
    let (windows, outputs, depth) =
        (shape[..3].iter().product(), shape[3] / groups, unfolding.depth());
    // Scratch is at most one copy of each operand, so the sums of splits get the room of those that need none.
    let spare = |given: &Tensor, taken: &Tensor| {
        let is_copied = !Arc::ptr_eq(&given.view.node, &taken.view.node);
        if is_copied { 0 } else { given.size() * given.dtype().size() }
    };
    let mut product = Product::new(
        a.device(),
        [groups, windows, outputs, depth],
        [packing.dtype; 2],
        packing.is_tf32,
    )
    .within(spare(images, &a) + spare(filters, &b));
    // Where each window is a pixel, the images are the matrix.
    let is_pointwise =
        groups == 1 && depth == unfolding.channels && unfolding.sweeps.iter().all(Sweep::is_single);
    match is_pointwise.then(|| a.view.layout.reshaped(&[windows, depth])).flatten() {
        Some(matrix) => (a, b) = (a.viewed(matrix), b.slice(0)?),
        None => product = product.of_images(unfolding),
    }
    Tensor::computed(
        Implicit { name, product, unfolding, groups, outputs },
        &[&a, &b],
        dtype,
        shape,
    )
}

impl Op for Implicit {
    fn name(&self) -> &'static str {
        self.name
    }

    fn loads(&self, _: usize) -> Loads {
        Loads::Nothing
    }

    fn claims_store(&self) -> bool {
        true
    }

    fn candidates(&self, task: &Task, limits: &Limits) -> Vec<Candidate> {
        let mut candidates = self.product.candidates(task, limits);
        if self.uses_matrix_units(&candidates[0]) {
            candidates.splice(..0, Halo::of(self, task, limits).and_then(|it| it.guess()));
        }
        candidates
    }

    fn tunable(&self, task: &Task) -> Option<Tunable<'_>> {
        Some(Tunable { families: &FAMILIES, ..self.product.tunable(task)? })
    }

    fn allows(&self, task: &Task, candidate: &Candidate, limits: &Limits) -> bool {
        match candidate.kernel {
            "halo" => Halo::of(self, task, limits).is_some_and(|it| it.allows(candidate)),
            _ => self.product.allows(task, candidate, limits),
        }
    }

    fn uses_matrix_units(&self, candidate: &Candidate) -> bool {
        self.product.uses_matrix_units(candidate)
    }

    fn cost(&self, task: &Task) -> Cost {
        let terms = self.unfolding.depth() / self.unfolding.pitch * self.unfolding.channels;
        task.cost(2 * task.store.count() as u64 * terms as u64)
    }

    fn plan(&self, task: Task, candidate: &Candidate, limits: &Limits) -> Plan {
        match candidate.kernel {
            "halo" => Halo::of(self, &task, limits).expect("the candidate fits").plan(candidate),
            _ => self.product.plan(task, candidate, limits),
        }
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        match task.operands[0].lane() {
            Lane::F64 => self.on_cpu::<f64>(task, host),
            _ => self.on_cpu::<f32>(task, host),
        }
    }
}
