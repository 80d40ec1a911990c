//! The extreme of a long window along one axis, at a cost that does not depend on its length.

use crate::backend::Limits;
use crate::codegen::{Launch, Scratch};
use crate::cpu::Host;
use crate::error::Result;
use crate::op::{Candidate, Loads, Op, Plan, Reach, Task};
use crate::ops::image::keys::Order;
use crate::ops::image::stencil::{Span, Stencil};
use crate::ops::image::{AXES, Boundary};
use crate::runtime::Cost;
use crate::tensor::Tensor;

/// The pixels that a thread loads together.
const RUN: usize = 8;

/// Lines that are fewer than this fill no tile of a transposition.
const FEWEST_LINES: usize = 32;

pub(super) struct Running {
    pub(super) stencil: Stencil,
    pub(super) order: Order,
    /// Among all four.
    axis: usize,
}

impl Running {
    /// The stencil has a window along just one axis.
    #[track_caller]
    pub(super) fn apply(mut stencil: Stencil, order: Order, image: &Tensor) -> Result<Tensor> {
        let axis = (0..AXES).find(|&axis| stencil.spans[axis].size > 1).unwrap_or_default();
        // Past one period of the boundary there is nothing new to see.
        let (span, most) = (stencil.spans[axis], 2 * stencil.shape[axis] + RUN);
        let (before, after) = (span.before.min(most), span.after().min(most));
        let span = Span { before, size: before + 1 + after, ..span };
        stencil.spans[axis] = span;

        // A GPU's threads go down neighbouring columns far faster than along rows of their own.
        let is_gpu = image.device().engine().settings.backend.is_some();
        let has_short_rows = stencil.shape[axis + 1..].iter().product::<usize>() < RUN;
        if is_gpu && has_short_rows && axis > 0 && stencil.shape[axis - 1] >= FEWEST_LINES {
            let (own, other) = (span.axis as isize, span.axis as isize - 1);
            let turned = image.swapaxes(own, other)?.copy()?;
            let across = [Span { axis: span.axis - 1, ..span }];
            let stencil = Stencil::new(stencil.name, &turned, &across, stencil.fill);
            let op = Self { stencil, order, axis: axis - 1 };
            let result = Tensor::computed(op, &[&turned], turned.dtype(), turned.shape())?;
            return result.swapaxes(own, other)?.contiguous();
        }
        Tensor::computed(Self { stencil, order, axis }, &[image], image.dtype(), image.shape())
    }
}

impl Op for Running {
    fn name(&self) -> &'static str {
        self.stencil.name
    }

    fn loads(&self, _: usize) -> Loads {
        Loads::Conversions
    }

    fn candidates(&self, _: &Task, _: &Limits) -> Vec<Candidate> {
        vec![Candidate::new("running", &[("RUN", RUN as u32), ("THREADS", 128)])]
    }

    fn cost(&self, task: &Task) -> Cost {
        task.cost(3 * task.store.count() as u64)
    }

    fn plan(&self, Task { mut operands, store }: Task, candidate: &Candidate, _: &Limits) -> Plan {
        let (Stencil { shape, spans, fill, .. }, load) = (&self.stencil, operands.remove(0));
        let (span, size, pixel) = (spans[self.axis], shape[self.axis], load.lane());
        let runs = ((span.size - 1) / RUN).min(size.div_ceil(RUN));
        let (segments, key) = (size.div_ceil(runs * RUN), Order::lane(pixel));
        let threads = load.count() / size * segments;
        let groups = threads.div_ceil(candidate.size("THREADS"));
        let mut launch = Launch::new("running", key, &candidate.parameters, groups);
        launch.body(Boundary::WGSL).body(include_str!("running.wgsl")).unrolled();
        self.order.define(launch.alias("Pixel", pixel).alias("Key", key), pixel);
        launch.index("threads", threads).index("segments", segments).word("runs", runs);
        launch.index("inner", shape[self.axis + 1..].iter().product()).word("size", size);
        launch.word("window", span.size).word("before", span.before);
        launch.word("mode", span.mode as usize).number("fill", pixel, *fill);
        launch.scratch(Scratch { element: "Key", writes: true });
        launch.port("load", load, 1).port("store", store, 1);
        Plan::sharing(vec![launch], threads * runs * key.size())
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        super::cpu::running(self, task, host);
        Ok(())
    }

    fn reach(&self) -> Option<Vec<Reach>> {
        self.stencil.reach()
    }
}
