//! The op behind all resampling: interpolation at an affine function of each result's place.

use crate::backend::Limits;
use crate::codegen::Port;
use crate::cpu::Host;
use crate::dtype::Lane;
use crate::error::Result;
use crate::op::{Candidate, Family, Loads, Op, Plan, Task, Tunable};
use crate::ops::image::grid::Grid;
use crate::ops::image::{AXES, Boundary};
use crate::runtime::Cost;

static FAMILY: [Family; 1] = [Family {
    kernel: "resample",
    source: include_str!("resample.wgsl"),
    axes: &[
        ("ACROSS", &[8, 16, 32]),
        ("BATCH", &[1, 2, 4, 8]),
        ("ROUNDS", &[1, 2, 4, 8]),
        ("THREADS", &[64, 128, 256]),
    ],
}];

pub(super) struct Warp {
    pub(super) name: &'static str,
    /// The image's shape, and the result's.
    pub(super) sizes: [usize; AXES],
    pub(super) shape: [usize; AXES],
    /// For each of the image's axes: a step for each of the result's, and the start.
    pub(super) map: [[f64; AXES + 1]; AXES],
    /// Along the other axes, a result keeps its place.
    pub(super) moves: [bool; AXES],
    pub(super) order: usize,
    pub(super) mode: Boundary,
    pub(super) fill: f64,
}

/// How near to a pixel, or to halfway between two, a point counts as being there.
pub(super) fn bias(lane: Lane) -> f64 {
    2f64.powi(if lane == Lane::F64 { -36 } else { -26 })
}

/// The whole part and the two words of the fraction.
fn fixed_point(value: f64, bias: f64) -> [f64; 3] {
    let bits = [value, bias]
        .map(|part| (part * 2f64.powi(64)) as i128)
        .into_iter()
        .fold(0, i128::wrapping_add);
    [64, 32, 0].map(|shift| ((bits >> shift) as u32).into())
}

impl Warp {
    /// The pixels around a point.
    fn taps(&self) -> usize {
        (self.order + 1).pow(self.moves.iter().filter(|&&moves| moves).count() as u32)
    }
}

impl Op for Warp {
    fn name(&self) -> &'static str {
        self.name
    }

    fn loads(&self, _: usize) -> Loads {
        Loads::Conversions
    }

    fn candidates(&self, _: &Task, _: &Limits) -> Vec<Candidate> {
        let batch = (16 / self.taps()).clamp(1, 4);
        let is_flat = Grid::new(self.shape, self.moves).plane()[0] == 1;
        vec![FAMILY[0].with(if is_flat { [128, batch, 1, 128] } else { [8, batch, 4, 128] })]
    }

    fn tunable(&self, task: &Task) -> Option<Tunable<'_>> {
        Some(Tunable::new(&FAMILY, &[task.store.count(), self.shape[3], self.taps()]))
    }

    fn allows(&self, _: &Task, candidate: &Candidate, _: &Limits) -> bool {
        candidate.size("BATCH") <= (32 / self.taps()).max(1)
    }

    fn cost(&self, task: &Task) -> Cost {
        task.cost((2 * self.taps() * task.store.count()) as u64)
    }

    fn plan(&self, Task { operands, store }: Task, candidate: &Candidate, _: &Limits) -> Plan {
        let (grid, lane) = (Grid::new(self.shape, self.moves), operands[0].lane());
        let [across, batch, rounds, threads] =
            candidate.sizes(["ACROSS", "BATCH", "ROUNDS", "THREADS"]);
        let tile = [threads / across * rounds, across * batch];
        let mut launch = grid.launch("resample", lane, &candidate.parameters, tile);
        launch.body(Boundary::WGSL).body(FAMILY[0].source).unrolled();
        launch.constant("ORDER", self.order as u32).constant("MODE", self.mode as u32);
        for (name, moves) in
            ["MOVES_A", "MOVES_B", "MOVES_Y", "MOVES_X"].into_iter().zip(grid.arranged(self.moves))
        {
            launch.constant(name, moves.into());
        }
        let steps =
            ["step_a", "step_b", "step_y", "step_x"].into_iter().zip(grid.arranged([0, 1, 2, 3]));
        for (name, column) in steps.chain([("start", AXES)]) {
            let bias = if column == AXES { bias(lane) } else { 0.0 };
            let words = grid.arranged(self.map).map(|row| fixed_point(row[column], bias));
            launch.array(name, Lane::U32, words.as_flattened());
        }
        launch.constant("PRECISE", (lane == Lane::F64).into());
        launch.vector("sizes", grid.arranged(self.sizes)).real("fill", self.fill);
        launch.with(Port::at("load", grid.operand(&operands[0]), 1)).port("store", store, 1);
        launch.into()
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        match task.operands[0].lane() {
            Lane::F64 => super::cpu::run::<f64>(self, task, host),
            _ => super::cpu::run::<f32>(self, task, host),
        }
    }
}
