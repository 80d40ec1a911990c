//! A matrix as a view of the host's values.

use std::ops::Range;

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

    pub(super) fn strides(&self) -> [isize; 2] {
        self.strides
    }

    /// Whether the values of each row follow each other.
    pub(super) fn is_row_major(&self) -> bool {
        self.strides[1] == 1 || self.sizes[1] == 1
    }

    /// Of one that is row-major.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &'a [T] {
        let first = self.first.wrapping_add_signed(row as isize * self.strides[0]);
        &self.values[first..][..self.sizes[1]]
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

    pub(crate) fn columns(self, columns: Range<usize>) -> Self {
        self.t().rows(columns).t()
    }

    pub(crate) fn t(mut self) -> Self {
        self.sizes.reverse();
        self.strides.reverse();
        self
    }
}

impl<'a, T: Value> Matrix<'a, T> {
    /// The same, where `Same` is `T`.
    pub(super) fn cast<Same: Value>(self) -> Matrix<'a, Same> {
        let Self { values, first, sizes, strides } = self;
        Matrix { values: bytemuck::cast_slice(values), first, sizes, strides }
    }

    /// Itself, or if it is not row-major a copy in `room`.
    #[inline(always)]
    pub(super) fn row_major(self, room: &'a mut [T]) -> Self {
        if self.is_row_major() { self } else { self.copied(room, self.sizes[1]) }
    }

    /// A packed copy in `room`, which zeros bring to this width.
    #[inline(always)]
    pub(super) fn copied(self, room: &'a mut [T], width: usize) -> Self {
        const SIDE: usize = 8;
        let ([rows, columns], room) = (self.sizes, &mut room[..self.sizes[0] * width]);
        if width > columns {
            room.fill(T::zero());
        }
        let mut done = 0;
        if self.is_row_major() {
            for (row, into) in room.chunks_exact_mut(width).enumerate() {
                into[..columns].copy_from_slice(self.row(row));
            }
            done = columns;
        }
        // Several columns at a time, so that both sides go through whole lines of the cache.
        while self.t().is_row_major() && done + SIDE <= columns {
            let from: [_; SIDE] = std::array::from_fn(|it| &self.t().row(done + it)[..rows]);
            for (row, into) in (0..rows).zip(room.chunks_exact_mut(width)) {
                into[done..done + SIDE].iter_mut().zip(from).for_each(|(to, it)| *to = it[row]);
            }
            done += SIDE;
        }
        for (row, into) in room.chunks_exact_mut(width).enumerate().filter(|_| done < columns) {
            (done..columns).for_each(|column| into[column] = *self.at(row, column));
        }
        Self::packed(room, width)
    }
}
