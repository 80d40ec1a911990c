//! A convolution on the CPU. A thread unfolds a few windows at a time, and multiplies them.

use super::implicit::Implicit;
use super::patch::{Patch, Tiling};
use crate::cpu::{Host, Matrix, Value, multiply, scratch};
use crate::error::Result;
use crate::layout::Layout;
use crate::op::Task;
use crate::ops::sweep::Unfolding;

/// The most windows that are unfolded at once, and the most values, unless one window has more.
const WINDOWS: usize = 96;
const VALUES: usize = 1 << 20;

impl Implicit {
    pub(super) fn on_cpu<T: Value>(&self, task: &Task, host: &Host) -> Result<()> {
        let Self { groups, outputs, .. } = *self;
        let (depth, b) = (self.unfolding.depth(), &task.operands[1]);
        let mut widened;
        let (weights, Layout { strides, offset, .. }) = match host.buffer::<T>(b) {
            Some(values) => (values, b.layout(&b.leaves[0])),
            None => {
                widened = scratch(b.count())?;
                host.reader(b).read_into(0, &mut widened);
                (&widened[..], Layout::packed(&b.shape))
            }
        };
        let (last, step) = (strides.len() - 1, strides[0] as usize);
        let weights = |group| {
            Matrix::new(
                weights,
                offset + group * step,
                [depth, outputs],
                [strides[last - 1], strides[last]],
            )
        };

        let tiling = Tiling::new(
            &task.operands[0],
            self.unfolding.sweeps,
            groups * self.unfolding.channels,
            groups * outputs,
        );
        let (windows, is_shared) =
            ((VALUES / depth).clamp(1, WINDOWS), tiling.tiles() < rayon::current_num_threads());
        tiling.run(host, &task.store, T::zero(), |patch, spare, results| {
            spare.resize(windows * (depth + outputs), T::zero());
            let (rows, sums) = spare.split_at_mut(windows * depth);
            for (block, results) in results.chunks_mut(windows * groups * outputs).enumerate() {
                let count = results.len() / (groups * outputs);
                let (rows, sums) = (&mut rows[..count * depth], &mut sums[..count * outputs]);
                for group in 0..groups {
                    self.unfold(patch, block * windows, group, rows);
                    let into = if groups == 1 { &mut *results } else { &mut *sums };
                    multiply(
                        into,
                        false,
                        T::one(),
                        Matrix::packed(rows, depth),
                        weights(group),
                        is_shared,
                    );
                    if groups > 1 {
                        let parts = results.chunks_mut(outputs).skip(group).step_by(groups);
                        parts
                            .zip(sums.chunks(outputs))
                            .for_each(|(part, sums)| part.copy_from_slice(sums));
                    }
                }
            }
        });
        Ok(())
    }

    /// Fills rows with one group of the windows from the `first` of a tile. It leaves the zeros after each tap.
    fn unfold<T: Value>(&self, patch: &Patch<T>, first: usize, group: usize, rows: &mut [T]) {
        let (Unfolding { sweeps: [_, sweep], channels, pitch }, [down, across]) =
            (self.unfolding, &patch.reaches);
        // The taps that one copy can take.
        let run = if self.groups == 1 && sweep.dilation == 1 && pitch == channels {
            sweep.taps
        } else {
            1
        };
        for (window, row) in (first..).zip(rows.chunks_mut(self.unfolding.depth())) {
            let (ys, xs) = (
                down.slots(window / across.windows.len()),
                across.slots(window % across.windows.len()),
            );
            let starts =
                ys.iter().flat_map(|&y| xs.iter().step_by(run).map(move |&x| patch.from(y, x)));
            for (into, from) in row.chunks_mut(run * pitch).zip(starts) {
                into[..run * channels].copy_from_slice(&from[group * channels..][..run * channels]);
            }
        }
    }
}
