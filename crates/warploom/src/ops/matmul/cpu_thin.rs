//! Matmul on the CPU for a few rows, which reads B once, in the order of its memory, and never holds all of it.

use rayon::prelude::*;

use super::product::{Packing, Product};
use super::quantized::RUN;
use crate::cpu::{GRAIN, Host, Value, vectorized};
use crate::op::Task;

/// The values of B that are worked on at once. Runs of quantized weights divide it.
const PIECE: usize = 1024;

impl Product {
    /// `a` is packed. B's values, in its own order, are `in_place`, or else what `reader` makes fills a slice with
    /// them from a position.
    pub(super) fn thin<T: Value, Read: FnMut(usize, &mut [T])>(
        &self,
        a: &[T],
        is_deep: bool,
        in_place: Option<&[T]>,
        reader: impl Fn() -> Read + Sync,
        out: &mut [T],
    ) {
        let Self { m, n, k, .. } = *self;
        let share = n.div_ceil(rayon::current_num_threads()).max(GRAIN / k).next_multiple_of(RUN);
        let width = if is_deep { GRAIN.div_ceil(k) } else { share.min(PIECE) };
        let block = |(read, piece): &mut (Read, [T; PIECE]), left: usize| {
            let columns = width.min(n - left);
            let mut sums = vec![T::zero(); m * columns];
            let mut with_values = |start: usize, count: usize, work: &mut dyn FnMut(&[T])| {
                let Some(values) = in_place else {
                    read(start, &mut piece[..count]);
                    return work(&piece[..count]);
                };
                work(&values[start..][..count]);
            };
            if is_deep {
                for (column, first) in
                    (0..columns).flat_map(|it| (0..k).step_by(PIECE).map(move |first| (it, first)))
                {
                    with_values((left + column) * k + first, PIECE.min(k - first), &mut |b| {
                        for (sums, row) in sums.chunks_mut(columns).zip(a.chunks(k)) {
                            sums[column] = sums[column].plus(dot(&row[first..][..b.len()], b));
                        }
                    });
                }
            } else {
                for depth in 0..k {
                    with_values(depth * n + left, columns, &mut |b| {
                        let rows = sums.chunks_mut(columns).zip(a.chunks(k));
                        rows.for_each(|(sums, row)| add_multiple(sums, row[depth], b));
                    });
                }
            }
            sums
        };
        let lefts = (0..n).into_par_iter().step_by(width);
        let blocks: Vec<_> = lefts.map_init(|| (reader(), [T::zero(); PIECE]), block).collect();
        for (row, out) in out.chunks_mut(n).enumerate() {
            for (out, sums) in out.chunks_mut(width).zip(&blocks) {
                out.copy_from_slice(&sums[row * out.len()..][..out.len()]);
            }
        }
    }
}

/// Adds `factor` times `values` to `sums`.
#[inline(always)]
pub(super) fn add_multiple<T: Value>(sums: &mut [T], factor: T, values: &[T]) {
    vectorized(
        #[inline(always)]
        || {
            sums.iter_mut()
                .zip(values)
                .for_each(|(sum, &value)| *sum = sum.plus(factor.times(value)))
        },
    );
}

/// In independent chains, whose order does not depend on the instruction set.
fn dot<T: Value>(a: &[T], b: &[T]) -> T {
    const CHAINS: usize = 32;
    vectorized(
        #[inline(always)]
        || {
            let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<CHAINS>(), b.as_chunks::<CHAINS>());
            let mut chains = [T::zero(); CHAINS];
            for (a, b) in a.iter().zip(b) {
                for chain in 0..CHAINS {
                    chains[chain] = chains[chain].plus(a[chain].times(b[chain]));
                }
            }
            let rest = a_rest.iter().zip(b_rest).map(|(a, &b)| a.times(b));
            chains.into_iter().chain(rest).fold(T::zero(), T::plus)
        },
    )
}

impl Packing {
    /// What fills a slice with the weights from a position. Both are multiples of a run.
    pub(super) fn reader<'a>(
        self,
        task: &'a Task,
        host: &'a Host,
    ) -> impl FnMut(usize, &mut [f32]) + 'a {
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
