//! A window of any size and shape, whose weights and footprint are tensors.

use super::Fold;
use crate::backend::Limits;
use crate::cpu::Host;
use crate::dtype::Lane;
use crate::error::Result;
use crate::expr::{Action, Program};
use crate::op::{Candidate, Family, Op, Plan, Reach, Task, Tunable};
use crate::ops::image::stencil::{SHAPES, Shape, Stencil, Tiling};
use crate::runtime::Cost;

/// The most pixels of a piece, whose code is written out, and the most along one axis of it.
const MOST_TAPS: usize = 81;
const LONGEST_SIDE: usize = 36;

/// What a piece's weights and flags can take of the workgroup's memory.
const WEIGHT_BYTES: usize = 1 << 10;

static FAMILY: [Family; 1] =
    [Family { kernel: "dense", source: include_str!("dense.wgsl"), axes: SHAPES }];

/// Its operands are the image, and then those of the footprint and the weights that it has.
pub(super) struct Dense {
    pub(super) stencil: Stencil,
    pub(super) fold: Fold,
    pub(super) has_footprint: bool,
    pub(super) has_weights: bool,
}

impl Dense {
    /// The footprint and the weights, with ones for any that it lacks.
    pub(super) fn window(&self, task: &Task) -> [Program; 2] {
        let ones = |lane: Lane| {
            let mut ones = Program::constant(&[self.stencil.volume()], 1);
            ones.push(Action::Cast(0, lane.dtype()), lane);
            ones
        };
        let mut given = task.operands[1..].iter();
        [(self.has_footprint, Lane::U32), (self.has_weights, task.operands[0].lane())].map(
            |(has, lane)| {
                has.then(|| given.next().cloned()).flatten().unwrap_or_else(|| ones(lane))
            },
        )
    }

    /// A piece is whole rows of the window or a part of one, so the order of the sum never changes.
    fn tiling(&self, task: &Task) -> Tiling<'_> {
        let [.., rows, columns] = self.stencil.arranged_window();
        let share = |size: usize, most: usize| size.div_ceil(size.div_ceil(most));
        let piece = match columns {
            ..=LONGEST_SIDE => [1, 1, share(rows, LONGEST_SIDE.min(MOST_TAPS / columns)), columns],
            _ => [1, 1, 1, share(columns, LONGEST_SIDE).next_multiple_of(4)],
        };
        Tiling { stencil: &self.stencil, piece, value: self.fold.lane(task.operands[0].lane()) }
    }
}

impl Op for Dense {
    fn name(&self) -> &'static str {
        self.stencil.name
    }

    fn operands_per_launch(&self, operands: usize) -> usize {
        operands
    }

    fn candidates(&self, task: &Task, limits: &Limits) -> Vec<Candidate> {
        let tiling = self.tiling(task);
        let [.., rows, columns] = tiling.piece;
        // The rows of a block are in registers all together.
        let is_bulky = rows > 1 && columns * tiling.value.size() > 48;
        let shapes = match rows {
            _ if is_bulky => [[32, 16, 2, 256], [16, 16, 2, 128]],
            1 => [[16, 32, 4, 128], [32, 8, 2, 128]],
            _ if columns == 1 => [[16, 32, 4, 128], [8, 64, 4, 128]],
            _ => [[16, 32, 4, 128]; 2],
        };
        let best = tiling.preferred(&shapes, limits);
        vec![tiling.fitted(best, limits.shared_bytes - WEIGHT_BYTES).within(&FAMILY[0])]
    }

    fn tunable(&self, _: &Task) -> Option<Tunable<'_>> {
        Some(Tunable::new(&FAMILY, &self.stencil.sizes()))
    }

    fn allows(&self, task: &Task, candidate: &Candidate, limits: &Limits) -> bool {
        let shape = Shape::of(candidate);
        self.tiling(task).holds(shape, limits.shared_bytes - WEIGHT_BYTES)
            && shape.blocks() == shape.threads
    }

    fn cost(&self, task: &Task) -> Cost {
        let each = self.stencil.volume() as u64 * (1 + u64::from(self.has_weights));
        task.cost(each.saturating_mul(task.store.count() as u64))
    }

    fn plan(&self, task: Task, candidate: &Candidate, _: &Limits) -> Plan {
        let [footprint, weights] = self.window(&task);
        let (tiling, window) = (self.tiling(&task), self.stencil.arranged_window());
        let mut launch = tiling.by_packs(&task, candidate);
        self.fold.define(&mut launch, task.operands[0].lane(), self.has_weights);
        launch.body(FAMILY[0].source).vector("window", window);
        let [rows, columns] =
            [2, 3].map(|axis| ((window[axis] - 1) % tiling.piece[axis] + 1) as u32);
        launch.constant("SURE_Y", rows).constant("SURE_X", columns);
        // An extreme has a footprint only if that has gaps. Whether weights have zeros is not known here.
        let gaps = u32::from(self.has_footprint) << u32::from(self.fold == Fold::Sum);
        launch.constant("GAPS", gaps).constant("ONLY", (window == tiling.piece).into());
        launch.port("footprint", footprint, 1).port("weight", weights, 1);
        launch.into()
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        super::cpu::dense(self, task, host);
        Ok(())
    }

    fn reach(&self) -> Option<Vec<Reach>> {
        self.stencil.reach()
    }
}
