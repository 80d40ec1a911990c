//! What the families of kernels share in planning a product's launches.

use super::product::{Packing, Product};
use super::strategy::Problem;
use crate::backend::THREADS;
use crate::codegen::Launch;
use crate::dtype::Lane;
use crate::expr::Program;
use crate::layout::Layout;
use crate::op::{Candidate, Plan};
use crate::ops::pipeline::{Element, Images, Matrices};

/// A candidate on its way to a launch. A layer is one matrix of the batch over one span of k, and the kernel's
/// store is over `[layers, m, n]`.
pub(super) struct Job<'a> {
    pub(super) problem: Problem<'a>,
    pub(super) candidate: &'a Candidate,
    pub(super) span: usize,
    pub(super) layers: usize,
    /// What must run before it.
    pub(super) plan: Plan,
}

/// A, for tensor cores.
pub(super) enum Left {
    Matrices(Matrices),
    Images(Images),
}

impl Job<'_> {
    /// With the candidate's constants, and the arguments m, n, k, batch, span and layers.
    pub(super) fn launch(&self, name: &'static str, groups: usize) -> Launch {
        self.launch_over(name, groups, [self.problem.m, self.problem.n])
    }

    pub(super) fn launch_over(
        &self,
        name: &'static str,
        groups: usize,
        [m, n]: [usize; 2],
    ) -> Launch {
        let Product { batch, k, unfolding, .. } = *self.problem;
        let mut launch =
            Launch::new(name, self.problem.lane(), &self.candidate.parameters[1..], groups);
        launch.index("m", m).index("n", n).index("k", k).index("batch", batch);
        launch.index("span", self.span).index("layers", self.layers).unrolled();
        launch.constant("UNFOLDS", unfolding.is_some().into());
        unfolding.inspect(|it| it.describe(&mut launch));
        launch
    }

    /// Those of the kernel's store, with an outer axis of one.
    pub(super) fn positions(&self) -> Layout {
        let Product { batch, m, n, unfolding, .. } = *self.problem;
        match unfolding {
            Some(_) if batch > 1 => Layout::packed(&[1, m, batch, n]).permuted(&[0, 2, 1, 3]),
            _ => Layout::packed(&[1, self.layers, m, n]),
        }
    }

    /// The tiles of all layers.
    pub(super) fn tiles(&self, height: usize, width: usize) -> usize {
        self.layers * self.problem.tiles(height, width)
    }

    /// Defines `B_DEEP`, `B_LANES` and `load_b`, over `[batch, n, k]` if B is deep and else `[batch, k, n]`.
    pub(super) fn load_b(&self, launch: &mut Launch, lanes: usize) {
        let Problem { task, b_is_deep, .. } = self.problem;
        launch.constant("B_DEEP", b_is_deep.into()).constant("B_LANES", lanes as u32);
        let Some(Packing { quantization, .. }) = self.problem.packing else {
            let b = &task.operands[1];
            launch.port("load_b", if b_is_deep { b.transposed() } else { b.clone() }, lanes as u32);
            return;
        };
        launch.body(include_str!("dequantize.wgsl")).reaching(self.problem.n * self.problem.k);
        launch
            .constant("BITS", quantization.bits as u32)
            .constant("GROUP", quantization.group as u32);
        launch.port(
            "load_words",
            task.operands[1].clone(),
            lanes.div_ceil(quantization.each()) as u32,
        );
        launch.port("load_scales", task.operands[2].clone(), 1);
    }

    /// A alone, for tensor cores.
    pub(super) fn left_matrices(&mut self, element: Element) -> Matrices {
        let [a] = Matrices::of(
            [(&self.problem.task.operands[0], element)],
            &mut self.plan,
            self.problem.limits,
        );
        a
    }

    /// Both operands for tensor cores. Quantized weights are expanded first.
    pub(super) fn operands(&mut self, [left, right]: [Element; 2]) -> (Left, Matrices) {
        let Problem { task, limits, .. } = self.problem;
        let b = if self.problem.packing.is_some() {
            self.expanded(right)
        } else {
            task.operands[1].transposed()
        };
        if let Some(images) = self.problem.images(left) {
            let [b] = Matrices::of([(&b, right)], &mut self.plan, limits);
            return (Left::Images(images), b);
        }
        let [a, b] = Matrices::of([(&task.operands[0], left), (&b, right)], &mut self.plan, limits);
        (Left::Matrices(a), b)
    }

    /// Quantized weights as floats in the scratch, over `[n, k]`.
    fn expanded(&mut self, element: Element) -> Program {
        const LANES: usize = 8;
        let (Product { n, k, .. }, is_deep) = (*self.problem, self.problem.b_is_deep);
        let shape = if is_deep { [n, k] } else { [k, n] };
        let leaf = self.plan.reserve(element.dtype(), &shape);
        let groups = (n * k).div_ceil(LANES * THREADS as usize);
        let mut launch = Launch::new("expand", Lane::F32, &[("THREADS", THREADS)], groups);
        self.load_b(launch.body(include_str!("expand.wgsl")).index("count", n * k), LANES);
        launch.port("store", Program::storing(&shape, leaf.clone()), LANES as u32);
        self.plan.push(launch);
        let weights = Program::loading(&shape, leaf);
        if is_deep { weights } else { weights.transposed() }
    }
}
