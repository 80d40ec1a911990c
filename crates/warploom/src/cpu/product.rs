//! Products of float matrices.
//!
//! A tile of sums, [`ROWS`] by a few vectors, stays in registers while it goes through a block's depth. Its rows of A
//! are read where they lie, from the first-level cache, and B is repacked a block at a time for the second.

use std::cell::Cell;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use pulp::{Arch, Simd, WithSimd};

use super::{Aligned, Matrix, Value, dot, each, pieces};

const ROWS: usize = 6;

/// A block of B has this many rows at most, and this many bytes in each.
const DEPTH: usize = 512;
const BLOCK_BYTES: usize = 1024;

/// The rows of A that are copied together, if it is not row-major, and the fewest that repay a thread's own copy of B.
const BAND: usize = 16 * ROWS;

/// The rows of A for which turning B would cost more than the product.
const FEW_ROWS: usize = 4;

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
    assert!(T::LANE.is_float());
    match size_of::<T>() {
        4 => Product::<f32>::new(out, adds, scale, a, b).run(shared),
        _ => Product::<f64>::new(out, adds, scale, a, b).run(shared),
    }
}

trait Real: Value {
    type Vector<S: Simd>: Pod;

    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    fn mul_add<S: Simd>(simd: S, operands: [Self::Vector<S>; 3]) -> Self::Vector<S>;
}

macro_rules! reals {
    ($($ty:ty: $vector:ident, $splat:ident, $mul_add:ident;)*) => {$(
        impl Real for $ty {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> S::$vector {
                simd.$splat(self)
            }

            #[inline(always)]
            fn mul_add<S: Simd>(simd: S, [a, b, c]: [S::$vector; 3]) -> S::$vector {
                simd.$mul_add(a, b, c)
            }
        }
    )*};
}

reals! {
    f32: f32s, splat_f32s, mul_add_e_f32s;
    f64: f64s, splat_f64s, mul_add_e_f64s;
}

struct Product<'a, T> {
    out: *mut T,
    adds: bool,
    scale: T,
    a: Matrix<'a, T>,
    b: Matrix<'a, T>,
}

// SAFETY: threads write parts of `out` that lie apart.
unsafe impl<T: Sync> Sync for Product<'_, T> {}

thread_local! {
    /// The memory for copies of the operands.
    static SPARE: Cell<Aligned<u64>> = const { Cell::new(Aligned::new()) };
}

impl<'a, T: Real> Product<'a, T> {
    fn new<Same: Value>(
        out: &'a mut [Same],
        adds: bool,
        scale: Same,
        a: Matrix<'a, Same>,
        b: Matrix<'a, Same>,
    ) -> Self {
        let ([m, k], [inner, n]) = (a.sizes(), b.sizes());
        assert!(k == inner && out.len() == m * n);
        // A column of results lies as a row does.
        let (a, b) = if n == 1 { (b.t(), a.t()) } else { (a, b) };
        let out = bytemuck::cast_slice_mut(out).as_mut_ptr();
        Self { out, adds, scale: T::nearest(scale), a: a.cast(), b: b.cast() }
    }

    fn run(&self, shared: bool) {
        let ([m, _], [_, n]) = (self.a.sizes(), self.b.sizes());
        let width = BLOCK_BYTES / size_of::<T>();
        let (strips, wanted) =
            (n.div_ceil(width), if shared { 4 * rayon::current_num_threads() } else { 1 });
        let height = m.div_ceil(wanted.div_ceil(strips)).next_multiple_of(BAND);
        let part = |index: usize| {
            let (top, left) = (index / strips * height, index % strips * width);
            let (rows, columns) = (top..m.min(top + height), left..n.min(left + width));
            Arch::new().dispatch(Part { product: self, rows, columns });
        };
        let parts = strips * m.div_ceil(height);
        if shared { each(parts, &part) } else { (0..parts).for_each(part) }
    }

    /// Where a result is.
    #[inline(always)]
    fn place(&self, row: usize, column: usize) -> *mut T {
        self.out.wrapping_add(row * self.b.sizes()[1] + column)
    }
}

/// The results that one thread makes, which are no wider than a block.
struct Part<'a, T> {
    product: &'a Product<'a, T>,
    rows: Range<usize>,
    columns: Range<usize>,
}

impl<T: Real> WithSimd for Part<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Product { a, b, .. } = *self.product;
        let (depth, lanes) = (a.sizes()[1], size_of::<T::Vector<S>>() / size_of::<T>());
        let panel = lanes * if S::REGISTER_COUNT >= 32 { 4 } else { 2 };
        let step = depth.div_ceil(depth.div_ceil(DEPTH));
        let sizes = [self.columns.len().next_multiple_of(panel), self.rows.len().min(BAND)];

        let mut spare = SPARE.replace(Aligned::new());
        let words = spare.resize((step * (sizes[0] + sizes[1]) * size_of::<T>()).div_ceil(8));
        let (block, band) = bytemuck::cast_slice_mut::<_, T>(words).split_at_mut(step * sizes[0]);

        for depths in pieces(0..depth, step) {
            let adds = self.product.adds || depths.start > 0;
            let (a, b) = (a.columns(depths.clone()), b.rows(depths));
            // By the whole product, so that no sum depends on how threads share it.
            if a.sizes()[0] <= FEW_ROWS && b.t().is_row_major() {
                self.dots(a.rows(self.rows.clone()).row_major(band), b.t(), adds);
                continue;
            }
            // B is read once for each tile, so for one tile a copy gains nothing.
            let is_once = self.rows.len() <= ROWS && b.is_row_major();
            let mut panels = smallvec::SmallVec::<[_; 16]>::new();
            for (columns, room) in
                pieces(self.columns.clone(), panel).zip(block.chunks_mut(step * panel))
            {
                let (b, width) =
                    (b.columns(columns.clone()), columns.len().next_multiple_of(lanes));
                let lies = is_once && width == columns.len();
                panels.push((columns, if lies { b } else { b.copied(room, width) }));
            }
            for rows in pieces(self.rows.clone(), BAND) {
                let a = a.rows(rows.clone()).row_major(band);
                for within in pieces(0..rows.len(), ROWS) {
                    let (top, a) = (rows.start + within.start, a.rows(within));
                    for (columns, b) in &panels {
                        let tile = Tile { top, columns: columns.clone(), a, b: *b, adds };
                        match b.sizes()[1] / lanes {
                            1 => tile.run::<S, 1>(simd, self.product),
                            3 if S::REGISTER_COUNT >= 32 => tile.run::<S, 3>(simd, self.product),
                            4 if S::REGISTER_COUNT >= 32 => tile.run::<S, 4>(simd, self.product),
                            _ => tile.run::<S, 2>(simd, self.product),
                        }
                    }
                }
            }
        }
        SPARE.set(spare);
    }
}

impl<T: Real> Part<'_, T> {
    /// Each result from a row of `a` and a row of `turned`, which is B's transpose.
    #[inline(always)]
    fn dots(&self, a: Matrix<T>, turned: Matrix<T>, adds: bool) {
        for column in self.columns.clone() {
            for (within, row) in self.rows.clone().enumerate() {
                let sum = self.product.scale * dot(a.row(within), turned.row(column));
                // SAFETY: the result is within this part.
                let result = unsafe { &mut *self.product.place(row, column) };
                *result = if adds { *result + sum } else { sum };
            }
        }
    }
}

/// Results within a part, and their row-major operands. `b` is as wide as the vectors that hold `columns`.
struct Tile<'a, T> {
    top: usize,
    columns: Range<usize>,
    a: Matrix<'a, T>,
    b: Matrix<'a, T>,
    adds: bool,
}

impl<T: Real> Tile<'_, T> {
    #[inline(always)]
    fn run<S: Simd, const VECTORS: usize>(self, simd: S, product: &Product<T>) {
        let ([height, depth], width) = (self.a.sizes(), self.columns.len());
        assert!(self.b.sizes() == [depth, size_of::<[T::Vector<S>; VECTORS]>() / size_of::<T>()]);
        // Rows past the last repeat it, and are not stored.
        let mut rows = [self.a.row(0).as_ptr(); ROWS];
        for (row, start) in rows.iter_mut().enumerate().take(height) {
            *start = self.a.row(row).as_ptr();
            prefetch(product.place(self.top + row, self.columns.start), width);
        }
        let (mut b, stride) = (self.b.row(0).as_ptr(), self.b.strides()[0]);
        let mut sums = [[T::Vector::<S>::zeroed(); VECTORS]; ROWS];
        // Four steps a turn: a core that is shared cannot also issue a loop's counting at each.
        let turns = depth / 4;
        for turn in 0..turns {
            for within in 0..4 {
                // SAFETY: B has a row of that width at each depth, and each row of A a value.
                unsafe { step::<T, S, VECTORS>(simd, &mut sums, &rows, 4 * turn + within, b) };
                b = b.wrapping_offset(stride);
            }
        }
        for at in 4 * turns..depth {
            // SAFETY: as above.
            unsafe { step::<T, S, VECTORS>(simd, &mut sums, &rows, at, b) };
            b = b.wrapping_offset(stride);
        }
        // A copy, so that the sums themselves never need a place in memory.
        let sums = std::hint::black_box(sums);
        for (row, sums) in (self.top..).zip(&sums[..height]) {
            // SAFETY: the results are within this tile's part.
            let results = unsafe {
                std::slice::from_raw_parts_mut(product.place(row, self.columns.start), width)
            };
            for (result, &sum) in results.iter_mut().zip(bytemuck::cast_slice::<_, T>(sums)) {
                *result =
                    if self.adds { *result + product.scale * sum } else { product.scale * sum };
            }
        }
    }
}

/// Adds the products of each row's value `at` a depth with the row of B that starts at `b`.
#[inline(always)]
unsafe fn step<T: Real, S: Simd, const VECTORS: usize>(
    simd: S,
    sums: &mut [[T::Vector<S>; VECTORS]; ROWS],
    rows: &[*const T; ROWS],
    at: usize,
    b: *const T,
) {
    // SAFETY: the caller vouches for both.
    unsafe {
        let right = b.cast::<[T::Vector<S>; VECTORS]>().read_unaligned();
        for row in 0..ROWS {
            let left = (*rows[row].add(at)).splat(simd);
            for vector in 0..VECTORS {
                sums[row][vector] = T::mul_add(simd, [left, right[vector], sums[row][vector]]);
            }
        }
    }
}

/// Asks for values that will be needed some thousands of cycles from now.
#[inline(always)]
fn prefetch<T>(start: *const T, count: usize) {
    #[cfg(target_arch = "x86_64")]
    for byte in (0..count * size_of::<T>()).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: it is only a hint, and every such processor takes it.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(start.cast::<i8>().wrapping_add(byte)) };
    }
    let _ = (start, count);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

    /// Small whole numbers, whose sums are exact in any order.
    fn check<T: Real + std::fmt::Debug>(random: &mut Random, run: impl Fn(&Product<T>)) {
        let [m, n, k] = [&[1, 3, 5, 7, 101][..], &[1, 2, 16, 40, 64, 300], &[1, 9, 70, 1030]]
            .map(|sizes| sizes[random.below(sizes.len())]);
        let values: Vec<T> =
            (0..2 * (m + n) * k).map(|_| T::nearest(random.below(9) as i32 - 4)).collect();
        let mut view = |sizes @ [rows, columns]: [usize; 2]| {
            let (down, along) = (rows as isize, columns as isize);
            match random.below(4) {
                0 => Matrix::new(&values, k, sizes, [along, 1]),
                1 => Matrix::new(&values, 0, sizes, [1, down]),
                2 => Matrix::new(&values, (rows - 1) * columns, sizes, [-along, 1]),
                _ => Matrix::new(&values, 1, sizes, [2 * along, 2]),
            }
        };
        let (a, b, adds) = (view([m, k]), view([k, n]), random.below(2) == 0);
        let mut out = vec![T::nearest(if adds { 5.0 } else { f64::NAN }); m * n];
        run(&Product::new(&mut out, adds, T::nearest(0.5), a, b));
        for (at, &got) in out.iter().enumerate() {
            let term = |depth| f64::nearest(*a.at(at / n, depth) * *b.at(depth, at % n));
            let want = (0..k).map(term).sum::<f64>() / 2.0 + if adds { 5.0 } else { 0.0 };
            assert_eq!(f64::nearest(got), want, "{m} x {n} x {k} at {at}");
        }
    }

    #[test]
    fn products_are_right_in_any_layout_and_with_any_vectors() {
        fn with<T: Real>(simd: impl Simd, product: &Product<T>) {
            for columns in pieces(0..product.b.sizes()[1], BLOCK_BYTES / size_of::<T>()) {
                simd.vectorize(Part { product, rows: 0..product.a.sizes()[0], columns });
            }
        }
        let random = &mut Random::new(1);
        for turn in 0..150 {
            check::<f32>(random, |product| product.run(turn % 2 == 0));
            check::<f64>(random, |product| product.run(turn % 2 == 0));
            check::<f32>(random, |product| with(pulp::Scalar::new(), product));
            #[cfg(target_arch = "x86_64")]
            if let Some(simd) = pulp::x86::V3::try_new() {
                check::<f32>(random, |product| with(simd, product));
            }
        }
    }
}
