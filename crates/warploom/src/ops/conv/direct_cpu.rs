//! Depthwise convolutions and pools on the CPU, with a pixel's channels side by side in SIMD registers.

use super::direct::{Direct, Fold, outputs};
use super::patch::{Patch, Tiling};
use crate::cpu::{Host, Value, scratch, vectorized};
use crate::error::Result;
use crate::op::Task;

impl Direct {
    pub(super) fn on_cpu<T: Value>(&self, task: &Task, host: &Host) -> Result<()> {
        let (channels, mut weights) = (outputs(task), Vec::new());
        if let Some(operand) = task.operands.get(1) {
            weights = scratch::<T>(operand.count())?;
            host.reader(operand).read_into(0, &mut weights);
        }
        let fill = T::nearest(self.fill());
        Tiling::new(&task.operands[0], self.sweeps, channels, channels).run(
            host,
            &task.store,
            fill,
            |patch, _, results| {
                results.fill(fill);
                vectorized(
                    #[inline(always)]
                    || self.fold_tile(patch, &weights, channels, results),
                );
            },
        );
        Ok(())
    }

    #[inline(always)]
    fn fold_tile<T: Value>(
        &self,
        patch: &Patch<T>,
        weights: &[T],
        channels: usize,
        results: &mut [T],
    ) {
        let [down, across] = &patch.reaches;
        for (row, results) in results.chunks_mut(across.windows.len() * channels).enumerate() {
            let ys = down.slots(row);
            for (column, results) in results.chunks_mut(channels).enumerate() {
                let (xs, mut weights) = (across.slots(column), weights.chunks(channels));
                for &y in ys {
                    for &x in xs {
                        self.fold_pixel(
                            results,
                            patch.from(y, x),
                            weights.next().unwrap_or_default(),
                        );
                    }
                }
                if let Fold::Mean { .. } = self.fold {
                    let count = self.count(0, down.windows.start + row)
                        * self.count(1, across.windows.start + column);
                    results.iter_mut().for_each(|sum| *sum = *sum / T::nearest(count));
                }
            }
        }
    }

    #[inline(always)]
    fn fold_pixel<T: Value>(&self, results: &mut [T], values: &[T], weights: &[T]) {
        let pairs = results.iter_mut().zip(values);
        match self.fold {
            Fold::Weighted => {
                for ((sum, &value), &weight) in pairs.zip(weights) {
                    *sum = sum.plus(value.times(weight));
                }
            }
            Fold::Mean { .. } => {
                for (sum, &value) in pairs {
                    *sum = sum.plus(value);
                }
            }
            Fold::Greatest { .. } => {
                for (greatest, &value) in pairs {
                    *greatest =
                        if value > *greatest || value.is_unordered() { value } else { *greatest };
                }
            }
        }
    }

    /// The pixels of a window along an axis that count towards its mean.
    fn count(&self, axis: usize, window: usize) -> i64 {
        let (sweep, counts_padding) =
            (self.sweeps[axis], self.fold == Fold::Mean { counts_padding: true });
        let padding = if counts_padding { sweep.before as isize } else { 0 };
        let (start, end) = (sweep.place(window, 0), sweep.place(window, sweep.taps));
        (end.min(sweep.size as isize + padding) - start.max(-padding)) as i64
    }
}
