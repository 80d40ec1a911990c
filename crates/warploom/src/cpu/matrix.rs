//! Products of float matrices, by the `gemm` crate.

use std::ops::Range;

use gemm::Parallelism;

use super::Value;

/// A view that stays within its values.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a, T> {
    values: &'a [T],
    first: usize,
    sizes: [usize; 2],
    strides: [isize; 2],
}

impl<'a, T> Matrix<'a, T> {
    pub(crate) fn new(
        values: &'a [T],
        first: usize,
        sizes: [usize; 2],
        strides: [isize; 2],
    ) -> Self {
        let [down, along] = [0, 1].map(|axis| (sizes[axis] as isize - 1) * strides[axis]);
        let is_inside = |step| first.checked_add_signed(step).is_some_and(|at| at < values.len());
        assert!([0, down, along, down + along].into_iter().all(is_inside));
        Self { values, first, sizes, strides }
    }

    pub(crate) fn packed(values: &'a [T], columns: usize) -> Self {
        Self::new(values, 0, [values.len() / columns, columns], [columns as isize, 1])
    }

    pub(crate) fn sizes(&self) -> [usize; 2] {
        self.sizes
    }

    #[inline(always)]
    pub(crate) fn at(&self, row: usize, column: usize) -> &T {
        let step = row as isize * self.strides[0] + column as isize * self.strides[1];
        &self.values[self.first.wrapping_add_signed(step)]
    }

    pub(crate) fn rows(self, rows: Range<usize>) -> Self {
        let first = self.first.wrapping_add_signed(rows.start as isize * self.strides[0]);
        Self::new(self.values, first, [rows.len(), self.sizes[1]], self.strides)
    }

    pub(crate) fn t(mut self) -> Self {
        self.sizes.reverse();
        self.strides.reverse();
        self
    }
}

/// Sets the packed matrix `out` to `scale` times the product, which it `adds` to or else replaces. If the work is
/// `shared`, all threads take part.
pub(crate) fn multiply<T: Value>(
    out: &mut [T],
    adds: bool,
    scale: T,
    a: Matrix<T>,
    b: Matrix<T>,
    shared: bool,
) {
    let ([m, k], [inner, n]) = (a.sizes, b.sizes);
    assert!(T::LANE.is_float() && k == inner && out.len() == m * n);
    let threads = if shared { Parallelism::Rayon(0) } else { Parallelism::None };
    // SAFETY: each matrix stays within its values, `out` holds m x n, and `T` is f32 or f64.
    #[rustfmt::skip]
    unsafe {
        gemm::gemm(
            m, n, k,
            out.as_mut_ptr(), 1, n as isize, adds,
            a.values.as_ptr().add(a.first), a.strides[1], a.strides[0],
            b.values.as_ptr().add(b.first), b.strides[1], b.strides[0],
            T::one(), scale, false, false, false, threads,
        );
    };
}
