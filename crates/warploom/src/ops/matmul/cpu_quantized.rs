//! Matmul on the CPU with quantized weights, which are decoded as a few rows meet them, or else all at once.

use super::cpu::Matrices;
use super::cpu_thin::PIECE;
use super::product::{Packing, Product};
use super::quantized::RUN;
use crate::cpu::{GRAIN, Host, each_chunk, scratch, vectorized};
use crate::error::Result;
use crate::layout::Layout;
use crate::op::Task;

impl Product {
    pub(super) fn quantized(
        &self,
        packing: Packing,
        task: &Task,
        host: &Host,
        out: &mut [f32],
    ) -> Result<()> {
        let (Self { n, k, .. }, reader) = (*self, || packing.reader(task, host));
        if let Some(a) = self.few_rows(task, host)? {
            self.thin(&a, packing.is_deep, None, reader, out);
            return Ok(());
        }
        let mut values = scratch(n * k)?;
        each_chunk(&mut values, GRAIN, 1, |index, chunk| reader()(index * GRAIN, chunk));
        let layout = if packing.is_deep {
            Layout::packed(&[n, k]).permuted(&[1, 0])
        } else {
            Layout::packed(&[k, n])
        };
        self.products(
            &Matrices::new(&task.operands[0], host)?,
            &Matrices { values: values.into(), layout },
            out,
        );
        Ok(())
    }
}

impl Packing {
    /// What fills a slice with the weights from a position. Both are multiples of a run.
    fn reader<'a>(self, task: &'a Task, host: &'a Host) -> impl FnMut(usize, &mut [f32]) + 'a {
        let (quantization, [mut words, mut scales]) =
            (self.quantization, [1, 2].map(|at| host.reader(&task.operands[at])));
        let (each, group) = (quantization.each(), quantization.group);
        move |start, into| {
            for (start, into) in (start..).step_by(PIECE).zip(into.chunks_mut(PIECE)) {
                let (end, first) = (start + into.len(), start / group);
                let (words, scales) = (
                    words.read::<u32>(start / each..end / each),
                    scales.read::<f32>(first..end.div_ceil(group)),
                );
                let runs = into
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(words.chunks(RUN / each))
                    .zip((start..).step_by(RUN));
                vectorized(
                    #[inline(always)]
                    || {
                        for ((run, words), at) in runs {
                            let scale = scales[at / group - first];
                            *run = if each == 8 {
                                decoded::<4>(words, scale)
                            } else {
                                decoded::<8>(words, scale)
                            };
                        }
                    },
                );
            }
        }
    }
}

#[inline(always)]
fn decoded<const BITS: usize>(words: &[u32], scale: f32) -> [f32; RUN] {
    let mut values = [0.0; RUN];
    for (values, &word) in values.chunks_exact_mut(32 / BITS).zip(&words[..RUN * BITS / 32]) {
        for (place, value) in values.iter_mut().enumerate() {
            *value = ((word >> (place * BITS) & ((1 << BITS) - 1)) as i32 - (1 << (BITS - 1)))
                as f32
                * scale;
        }
    }
    values
}
