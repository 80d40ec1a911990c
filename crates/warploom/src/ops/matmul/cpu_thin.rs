//! Matmul on the CPU for a few rows, which reads B once, in the order of its memory, and never holds all of it.

use super::product::Product;
use super::quantized::RUN;
use crate::cpu::{GRAIN, Value, collect, dot, vectorized};

/// The values of B that are worked on at once. Runs of quantized weights divide it.
pub(super) const PIECE: usize = 1024;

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
        let block = |(read, piece): &mut (Read, [T; PIECE]), index: usize| {
            let left = index * width;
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
                            let row = &row[first..][..b.len()];
                            sums[column] = sums[column].plus(vectorized(
                                #[inline(always)]
                                || dot(row, b),
                            ));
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
        let blocks = collect(n.div_ceil(width), 1, || (reader(), [T::zero(); PIECE]), block);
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
