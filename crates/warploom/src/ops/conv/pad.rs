//! The op that lays images out channels-last, with zeros beside their rows and after their channels.

use crate::backend::{Limits, THREADS};
use crate::codegen::{Launch, Port};
use crate::cpu::{GRAIN, Host, with_lane};
use crate::dtype::DType;
use crate::error::Result;
use crate::op::{Candidate, Op, Plan, Task};
use crate::tensor::Tensor;

pub(super) struct Pad {
    before: usize,
    /// The result's pixels in a row, and channels in a pixel.
    width: usize,
    cell: usize,
}

impl Pad {
    /// With each row moved along by `before`. What then lies past the new width is left out.
    #[track_caller]
    pub(super) fn to(
        images: &Tensor,
        before: usize,
        [width, cell]: [usize; 2],
        dtype: DType,
    ) -> Result<Tensor> {
        let shape = [images.shape()[0], images.shape()[1], width, cell];
        Tensor::computed(
            Self { before, width, cell },
            &[&images.computing_in(dtype)?],
            dtype,
            &shape,
        )
    }
}

impl Op for Pad {
    fn name(&self) -> &'static str {
        "repack"
    }

    fn fuses_store(&self) -> bool {
        false
    }

    /// A thread has a part of a pixel, or whole pixels of one row.
    fn candidates(&self, task: &Task, _: &Limits) -> Vec<Candidate> {
        let suits = |&lanes: &usize| {
            lanes as u32 <= Port::best_lanes([&task.store])
                && (self.width * self.cell).is_multiple_of(lanes)
                && (self.cell.is_multiple_of(lanes) || lanes.is_multiple_of(self.cell))
        };
        let lanes = [8, 4, 2].into_iter().find(suits).unwrap_or(1);
        vec![Candidate::new(
            "pad",
            &[("LANES", lanes as u32), ("RUN", lanes.min(self.cell) as u32)],
        )]
    }

    fn plan(&self, Task { mut operands, store }: Task, candidate: &Candidate, _: &Limits) -> Plan {
        let (images, count, lanes) = (operands.remove(0), store.count(), candidate.get("LANES"));
        let groups = count.div_ceil((lanes * THREADS) as usize);
        let mut launch = Launch::new("pad", images.lane(), &candidate.parameters, groups);
        launch.body(include_str!("pad.wgsl")).index("count", count).index("cell", self.cell);
        launch.index("new_width", self.width).index("height", images.shape[1]);
        launch
            .word("before", self.before)
            .word("width", images.shape[2])
            .word("channels", images.shape[3]);
        launch.with(Port::at("load", images, 1)).port("store", store, lanes).unrolled();
        launch.into()
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        let (images, line) = (&task.operands[0], self.width * self.cell);
        let (width, channels) = (images.shape[2], images.shape[3]);
        with_lane!(images.lane(), T => {
            let state = || (host.reader(images), vec![T::default(); line]);
            host.write(&task.store, GRAIN.next_multiple_of(line), state, |(reader, values), range, writer| {
                for start in range.step_by(line) {
                    for (x, pixel) in values.chunks_mut(self.cell).skip(self.before).take(width).enumerate() {
                        reader.read_into((start / line * width + x) * channels, &mut pixel[..channels]);
                    }
                    writer.write(start, values);
                }
            });
        });
        Ok(())
    }
}
