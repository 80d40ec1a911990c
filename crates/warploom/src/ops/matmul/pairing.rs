//! Sums over each pair of rows, for covariances and distances: products whose terms may be gaps, and of which one
//! triangle may be enough.

use parking_lot::Mutex;

use super::{Form, dense};
use crate::cpu::{Matrix, Value, each, multiply, pieces, vectorized};
use crate::error::Result;
use crate::tensor::Tensor;

/// What two values add to their rows' sum. The number is `TERM` of tiled.wgsl.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::ops) enum Term {
    Product,
    SquaredGap,
    Gap,
}

impl Term {
    pub(super) fn operations(self) -> u64 {
        if self == Self::Product { 2 } else { 3 }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Pairing {
    pub(super) term: Term,
    /// Whether both operands are the same rows. Then the result is symmetric to the bit.
    pub(super) is_symmetric: bool,
}

/// For each row of `a` and each of `b`, or else of `a` again, the sum of their terms. The matrices are of `f32` or
/// `f64`, and have columns.
#[track_caller]
pub(in crate::ops) fn pair_rows(a: &Tensor, b: Option<&Tensor>, term: Term) -> Result<Tensor> {
    let pairing = Some(Pairing { term, is_symmetric: b.is_none() });
    dense(a, &b.unwrap_or(a).t(), &[], Form { is_tf32: false, pairing }, a.dtype())
}

/// The rows of the result that the CPU computes together.
const BAND: usize = 128;

/// The sums that stay in registers, and the values of k whose part of B stays in the cache.
const ROWS: usize = 4;
const COLUMNS: usize = 32;
const DEPTH: usize = 256;

impl Pairing {
    pub(super) fn name(self) -> &'static str {
        ["gram", "squared_gaps", "gaps"][self.term as usize]
    }

    /// Fills the packed matrix `out`. If the work `is_shared`, all threads take part.
    pub(super) fn on_cpu<T: Value>(
        self,
        out: &mut [T],
        a: Matrix<T>,
        b: Matrix<T>,
        is_shared: bool,
    ) {
        let ([m, _], [_, n]) = (a.sizes(), b.sizes());
        let bands: Vec<_> = out.chunks_mut(BAND * n).map(Mutex::new).collect();
        let band = |index: usize| {
            let mut out = bands[index].lock();
            let (top, left) = (index * BAND, if self.is_symmetric { index * BAND } else { 0 });
            let (a, b) = (a.rows(top..m.min(top + BAND)), b.columns(left..n));
            let mut sums = vec![T::zero(); a.sizes()[0] * (n - left)];
            match self.term {
                Term::Product => multiply(&mut sums, false, T::one(), a, b, is_shared && m <= BAND),
                Term::SquaredGap => add_gaps(&mut sums, a, b, |gap| gap * gap),
                Term::Gap => add_gaps(&mut sums, a, b, |gap| T::nearest(f64::nearest(gap).abs())),
            }
            let rows = out.chunks_mut(n).zip(sums.chunks(n - left));
            rows.for_each(|(row, sums)| row[left..].copy_from_slice(sums));
        };
        each(bands.len(), &band);
        if self.is_symmetric {
            mirror(out, n);
        }
    }
}

fn add_gaps<T: Value>(sums: &mut [T], a: Matrix<T>, b: Matrix<T>, term: impl Fn(T) -> T) {
    let ([m, k], [_, n]) = (a.sizes(), b.sizes());
    let (mut left, mut right) = (Vec::new(), Vec::new());
    for depths in pieces(0..k, DEPTH) {
        // Past an edge, a panel repeats the edge.
        left.clear();
        for top in (0..m).step_by(ROWS) {
            let panel = |depth| std::array::from_fn(|row| *a.at((top + row).min(m - 1), depth));
            left.extend(depths.clone().map(panel));
        }
        for columns in pieces(0..n, COLUMNS) {
            let panel =
                |depth| std::array::from_fn(|at| *b.at(depth, (columns.start + at).min(n - 1)));
            right.clear();
            right.extend(depths.clone().map(panel));
            for (sums, left) in sums.chunks_mut(ROWS * n).zip(left.chunks(depths.len())) {
                let tile = vectorized(
                    #[inline(always)]
                    || tile_of_gaps(left, &right, &term),
                );
                for (sums, part) in sums.chunks_mut(n).zip(tile) {
                    sums[columns.clone()]
                        .iter_mut()
                        .zip(part)
                        .for_each(|(sum, it)| *sum = *sum + it);
                }
            }
        }
    }
}

#[inline(always)]
fn tile_of_gaps<T: Value>(
    left: &[[T; ROWS]],
    right: &[[T; COLUMNS]],
    term: impl Fn(T) -> T,
) -> [[T; COLUMNS]; ROWS] {
    let mut tile = [[T::zero(); COLUMNS]; ROWS];
    for (a, b) in left.iter().zip(right) {
        for row in 0..ROWS {
            for column in 0..COLUMNS {
                tile[row][column] = tile[row][column] + term(a[row] - b[column]);
            }
        }
    }
    tile
}

/// Copies the upper triangle to the lower, by blocks that stay in the cache.
fn mirror<T: Copy>(matrix: &mut [T], side: usize) {
    for rows in pieces(0..side, COLUMNS) {
        for columns in pieces(0..rows.end, COLUMNS) {
            for row in rows.clone() {
                for column in columns.start..columns.end.min(row) {
                    matrix[row * side + column] = matrix[column * side + row];
                }
            }
        }
    }
}
