//! Short passes along one axis, or along both of a plane in one kernel.

use super::{Fold, Pass};
use crate::backend::Limits;
use crate::cpu::Host;
use crate::dtype::Lane;
use crate::error::Result;
use crate::op::{Candidate, Family, Op, Plan, Reach, Task, Tunable};
use crate::ops::image::stencil::{SHAPES, Shape, Stencil, Tiling};
use crate::ops::image::{AXES, padded};
use crate::runtime::Cost;
use crate::tensor::Tensor;

/// The most pixels of a pass that is alone, and of each of two. With more, the halo would be most of a tile.
const MOST_TAPS: [usize; 2] = [65, 33];

static FAMILY: [Family; 1] =
    [Family { kernel: "separable", source: include_str!("separable.wgsl"), axes: SHAPES }];

pub(super) struct Separable {
    pub(super) stencil: Stencil,
    pub(super) fold: Fold,
    /// For each axis that has a pass. An extreme's are all one.
    pub(super) weights: [Option<Vec<f64>>; AXES],
}

impl Separable {
    /// The op, if one kernel suits these passes.
    pub(super) fn new(
        name: &'static str,
        image: &Tensor,
        passes: &[Pass],
        fold: Fold,
        cval: f64,
    ) -> Option<Self> {
        let spans: Vec<_> = passes.iter().map(|pass| pass.span).collect();
        let (stencil, mut has_pass) =
            (Stencil::new(name, image, &spans, cval), vec![false; image.ndim()]);
        spans.iter().for_each(|span| has_pass[span.axis] = true);
        let [a, b, ..] = stencil.grid().arranged(padded(&has_pass, false));
        let is_short = spans.iter().all(|span| span.size <= MOST_TAPS[spans.len() - 1]);
        if a || b || !is_short {
            return None;
        }
        let mut op = Self { stencil, fold, weights: Default::default() };
        for Pass { span, weights } in passes {
            let weights = if fold == Fold::Sum { weights.clone() } else { vec![1.0; span.size] };
            op.weights[AXES - image.ndim() + span.axis] = Some(weights);
        }
        let least = Shape { across: 8, height: 32, rows: 4, threads: 64 };
        let room = image.device().engine().settings.limits.shared_bytes;
        (passes.len() == 1 || op.tiling(image.dtype().lane()).holds(least, room)).then_some(op)
    }

    fn tiling(&self, pixel: Lane) -> Tiling<'_> {
        let stencil = &self.stencil;
        Tiling { stencil, piece: stencil.arranged_window(), value: self.fold.lane(pixel) }
    }
}

impl Op for Separable {
    fn name(&self) -> &'static str {
        self.stencil.name
    }

    fn candidates(&self, task: &Task, limits: &Limits) -> Vec<Candidate> {
        let tiling = self.tiling(task.operands[0].lane());
        let shapes = match tiling.piece[2] {
            ..=7 => [[32, 32, 4, 256], [16, 16, 2, 128]],
            8..=33 => [[16, 64, 4, 256], [16, 32, 2, 256]],
            _ => [[16, 64, 4, 256], [8, 64, 2, 256]],
        };
        let best = tiling.preferred(&shapes, limits);
        vec![tiling.fitted(best, limits.shared_bytes).within(&FAMILY[0])]
    }

    fn tunable(&self, _: &Task) -> Option<Tunable<'_>> {
        Some(Tunable::new(&FAMILY, &self.stencil.sizes()))
    }

    fn allows(&self, task: &Task, candidate: &Candidate, limits: &Limits) -> bool {
        let shape = Shape::of(candidate);
        self.tiling(task.operands[0].lane()).holds(shape, limits.shared_bytes)
            && (1..=2).contains(&(shape.blocks() / shape.threads))
    }

    fn cost(&self, task: &Task) -> Cost {
        let taps: usize = self.weights.iter().flatten().map(Vec::len).sum();
        task.cost((task.store.count() * taps * if self.fold == Fold::Sum { 2 } else { 1 }) as u64)
    }

    fn plan(&self, task: Task, candidate: &Candidate, _: &Limits) -> Plan {
        let pixel = task.operands[0].lane();
        let [.., down, across] =
            self.stencil.grid().arranged(self.weights.each_ref().map(Option::as_deref));
        let mut launch = self.tiling(pixel).by_packs(&task, candidate);
        self.fold.define(&mut launch, pixel, false);
        launch.body(FAMILY[0].source).constant("FILTERS_ROWS", across.is_some().into());
        launch.array("row_weights", pixel, across.unwrap_or(&[1.0]));
        launch.array("column_weights", pixel, down.unwrap_or(&[1.0]));
        launch.into()
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        super::cpu::separable(self, task, host);
        Ok(())
    }

    fn reach(&self) -> Option<Vec<Reach>> {
        self.stencil.reach()
    }
}
