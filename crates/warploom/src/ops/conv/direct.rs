//! The op for windows that mix no channels: depthwise convolutions and pools.

use super::swept;
use crate::backend::Limits;
use crate::codegen::{Launch, Port};
use crate::cpu::{Host, with_lane};
use crate::dtype::DType;
use crate::error::Result;
use crate::op::{Candidate, Family, Loads, Op, Plan, Task, Tunable};
use crate::ops::Slice;
use crate::ops::sweep::Sweep;
use crate::runtime::Cost;
use crate::tensor::Tensor;

static FAMILIES: [Family; 1] = [Family {
    kernel: "direct",
    source: include_str!("direct.wgsl"),
    axes: &[
        ("LANES", &[1, 2, 4, 8]),
        ("TALL", &[1, 2, 4, 8]),
        ("WIDE", &[1, 2, 4]),
        ("THREADS", &[64, 128, 256]),
    ],
}];

/// The most taps that are written out, along an axis and in all.
const MOST_TAPS: usize = 9;

/// What a window's values come to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fold {
    Weighted,
    Greatest { lowest: f64 },
    Mean { counts_padding: bool },
}

pub(super) struct Direct {
    name: &'static str,
    pub(super) sweeps: [Sweep; 2],
    pub(super) fold: Fold,
}

impl Direct {
    pub(super) fn new(name: &'static str, sweeps: [Sweep; 2], fold: Fold) -> Self {
        Self { name, sweeps, fold }
    }

    /// Weights are `[rows, columns, outputs]`, with as many outputs for each channel.
    #[track_caller]
    pub(super) fn of(
        self,
        images: &Tensor,
        weights: Option<&Tensor>,
        dtype: DType,
    ) -> Result<Tensor> {
        let channels = images.shape()[3];
        let outputs = weights.map_or(channels, |it| it.shape()[2]);
        let shape = swept(images, &self.sweeps, outputs);
        let repeated = [images.shape(), &[outputs / channels.max(1)]].concat();
        let images = images.slice((Slice::Rest, Slice::NewAxis))?.stretched(&repeated)?;
        Tensor::computed(
            self,
            &[&images].into_iter().chain(weights).collect::<Vec<_>>(),
            dtype,
            &shape,
        )
    }

    /// What stands outside the image, and what a window starts from.
    pub(super) fn fill(&self) -> f64 {
        if let Fold::Greatest { lowest } = self.fold { lowest } else { 0.0 }
    }

    /// The taps that are written out, down and across: all along an axis, or one.
    fn block(&self) -> [usize; 2] {
        let side =
            |it: Sweep, most: usize| if it.dilation == 1 && it.taps <= most { it.taps } else { 1 };
        let across = side(self.sweeps[1], MOST_TAPS);
        [side(self.sweeps[0], MOST_TAPS / across), across]
    }

    /// The words that a thread keeps: its results, its weights and a row of pixels.
    fn words(&self, task: &Task, [lanes, tall, wide]: [usize; 3]) -> usize {
        let [down, across] = self.block();
        let weights = if self.fold == Fold::Weighted { down * across } else { 0 };
        let row = (wide - 1) * self.sweeps[1].stride.min(across) + across;
        (tall * wide + weights + row) * lanes * task.operands[0].lane().size() / 4
    }
}

/// The channels of the result.
pub(super) fn outputs(task: &Task) -> usize {
    task.operands[0].shape[3..].iter().product()
}

impl Op for Direct {
    fn name(&self) -> &'static str {
        self.name
    }

    fn loads(&self, _: usize) -> Loads {
        Loads::Nothing
    }

    fn claims_store(&self) -> bool {
        self.fold == Fold::Weighted
    }

    fn candidates(&self, task: &Task, limits: &Limits) -> Vec<Candidate> {
        let (outputs, best) = (outputs(task), Port::best_lanes([&task.operands[0]]) as usize);
        let most = if self.fold == Fold::Weighted { best.min(4) } else { best };
        let lanes =
            [8, 4, 2].into_iter().find(|&it| it <= most && outputs.is_multiple_of(it)).unwrap_or(1);
        // Windows gain from sharing a thread where they overlap, and there are enough of them to fill the device.
        let packs = task.store.count() / lanes;
        let suits = |&[tall, wide]: &[usize; 2]| {
            let overlaps = |it: Sweep, side: usize| {
                side == 1 || (side <= it.count && side * it.stride <= 2 * it.taps)
            };
            packs / (tall * wide) >= 1024 * limits.units
                && overlaps(self.sweeps[0], tall)
                && overlaps(self.sweeps[1], wide)
                && self.words(task, [lanes, tall, wide]) <= limits.registers / 2
        };
        let tiles = [[4, 2], [2, 2], [2, 1], [1, 4], [1, 2]]
            .into_iter()
            .find(suits)
            .into_iter()
            .chain([[1, 1]]);
        tiles.map(|[tall, wide]| FAMILIES[0].with([lanes, tall, wide, 128])).collect()
    }

    fn tunable(&self, task: &Task) -> Option<Tunable<'_>> {
        let (outputs, [down, across]) = (outputs(task), self.sweeps);
        let sizes = [
            task.store.count() / outputs,
            outputs,
            down.taps * across.taps,
            down.stride * across.stride,
        ];
        Some(Tunable::new(&FAMILIES, &sizes))
    }

    fn allows(&self, task: &Task, candidate: &Candidate, limits: &Limits) -> bool {
        let shape @ [lanes, ..] = candidate.sizes(["LANES", "TALL", "WIDE"]);
        outputs(task).is_multiple_of(lanes) && self.words(task, shape) <= limits.registers * 3 / 4
    }

    fn cost(&self, task: &Task) -> Cost {
        let each = self.sweeps[0].taps
            * self.sweeps[1].taps
            * if self.fold == Fold::Weighted { 2 } else { 1 };
        task.cost((task.store.count() as u64).saturating_mul(each as u64))
    }

    fn plan(&self, task: Task, candidate: &Candidate, _: &Limits) -> Plan {
        let [lanes, tall, wide, threads] = candidate.sizes(["LANES", "TALL", "WIDE", "THREADS"]);
        let (outputs, [down, across], block) = (outputs(&task), self.sweeps, self.block());
        let Task { operands, store } = task;
        let tiles = [down.count.div_ceil(tall), across.count.div_ceil(wide)];
        let count = operands[0].shape[0] * tiles[0] * tiles[1] * outputs / lanes;
        let mut launch = Launch::new(
            "direct",
            operands[0].lane(),
            &candidate.parameters,
            count.div_ceil(threads),
        );
        launch
            .constant("DOWN", block[0] as u32)
            .constant("STEP_Y", down.stride.min(block[0]) as u32);
        launch
            .constant("ACROSS", block[1] as u32)
            .constant("STEP_X", across.stride.min(block[1]) as u32);
        launch
            .index("count", count)
            .index("channels", outputs)
            .index("tiles_y", tiles[0])
            .index("tiles_x", tiles[1]);
        Sweep::describe(&self.sweeps, launch.real("fill", self.fill()));
        match self.fold {
            Fold::Weighted => launch.body(include_str!("weighted.wgsl")),
            Fold::Greatest { .. } => launch.body(include_str!("greatest.wgsl")),
            Fold::Mean { counts_padding } => {
                launch.body(include_str!("mean.wgsl")).word("counts_padding", counts_padding.into())
            }
        };
        for (name, operand) in ["load", "load_weights"].into_iter().zip(operands) {
            launch.port(name, operand, lanes as u32);
        }
        launch.body(FAMILIES[0].source).port("store", store, lanes as u32).unrolled();
        launch.into()
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        with_lane!(task.operands[0].lane(), T => self.on_cpu::<T>(task, host))
    }
}
