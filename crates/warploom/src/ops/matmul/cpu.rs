//! Matmul on the CPU: the `gemm` crate for floats, and a plain loop for integers.

use std::borrow::Cow;

use gemm::Parallelism;
use rayon::prelude::*;

use super::Matmul;
use crate::cpu::{GRAIN, Host, Value, scratch, vectorized};
use crate::error::Result;
use crate::expr::Program;
use crate::layout::Layout;
use crate::op::Task;

/// From this many multiplications, threads share one product.
const LARGE: usize = 1 << 21;

/// An operand's values, as the type that is multiplied.
struct Matrices<'a, T: Value> {
    values: Cow<'a, [T]>,
    layout: Layout,
}

impl<'a, T: Value> Matrices<'a, T> {
    /// In place if it needs no conversion. The integer loop also needs its rows packed.
    fn new(operand: &Program, host: &'a Host) -> Result<Self> {
        if let Some(values) = host.buffer(operand).filter(|_| T::LANE.is_float()) {
            return Ok(Self {
                values: Cow::Borrowed(values),
                layout: operand.layout(&operand.leaves[0]),
            });
        }
        // A matrix that is broadcast over the batch is converted once.
        let repeated = |axis: &usize| operand.leaves.iter().all(|leaf| leaf.strides[*axis] == 0);
        let batch_axes = (0..operand.shape.len() - 2).filter(repeated);
        let distinct =
            batch_axes.fold(operand.clone(), |operand, axis| operand.narrowed(axis, 0, 1));
        let mut values = scratch(distinct.count())?;
        let chunks = values.par_chunks_mut(GRAIN).enumerate();
        chunks.for_each(|(index, chunk)| host.reader(&distinct).read_into(index * GRAIN, chunk));
        let layout = Layout::packed(&distinct.shape)
            .broadcast_to(&operand.shape)
            .expect("only axes of size one differ");
        Ok(Self { values: Cow::Owned(values), layout })
    }

    /// A matrix's first place, and its strides from column to column and from row to row.
    fn matrix(&self, mut index: usize) -> (usize, isize, isize) {
        let Layout { shape, strides, mut offset } = self.layout.clone();
        let last = shape.len() - 1;
        for axis in (0..last - 1).rev() {
            offset = offset.wrapping_add_signed((index % shape[axis]) as isize * strides[axis]);
            index /= shape[axis];
        }
        (offset, strides[last], strides[last - 1])
    }
}

impl Matmul {
    pub(super) fn multiply<T: Value>(&self, task: &Task, host: &mut Host) -> Result<()> {
        if let Some((host, output)) = host.output::<T>(&task.store) {
            return self.products(task, host, output);
        }
        let mut products = scratch::<T>(task.store.count())?;
        self.products(task, host, &mut products)?;
        host.write(
            &task.store,
            GRAIN,
            || (),
            |(), range, writer| writer.write(range.start, &products[range]),
        );
        Ok(())
    }

    fn products<T: Value>(&self, task: &Task, host: &Host, output: &mut [T]) -> Result<()> {
        let (a, b) =
            (Matrices::new(&task.operands[0], host)?, Matrices::new(&task.operands[1], host)?);
        let work = self.m * self.n * self.k;
        let product = |(index, out): (usize, &mut [T])| match T::LANE.is_float() {
            true => self.gemm(&a, &b, index, out, work >= LARGE),
            false => {
                self.integers(&a.values[a.matrix(index).0..], &b.values[b.matrix(index).0..], out)
            }
        };
        if work >= LARGE || self.batch * work < LARGE {
            output.chunks_mut(self.m * self.n).enumerate().for_each(product);
        } else {
            output.par_chunks_mut(self.m * self.n).enumerate().for_each(product);
        }
        Ok(())
    }

    fn gemm<T: Value>(
        &self,
        a: &Matrices<T>,
        b: &Matrices<T>,
        index: usize,
        out: &mut [T],
        shared: bool,
    ) {
        let ((a_first, a_column, a_row), (b_first, b_column, b_row)) =
            (a.matrix(index), b.matrix(index));
        let (a, b) =
            (a.values.as_ptr().wrapping_add(a_first), b.values.as_ptr().wrapping_add(b_first));
        let (Self { m, n, k, .. }, out) = (*self, out.as_mut_ptr());
        let threads = if shared { Parallelism::Rayon(0) } else { Parallelism::None };
        // SAFETY: each layout stays within its values, `out` holds m x n, and `T` is f32 or f64.
        #[rustfmt::skip]
        unsafe {
            gemm::gemm(
                m, n, k,
                out, 1, n as isize, false,
                a, a_column, a_row,
                b, b_column, b_row,
                T::zero(), T::one(), false, false, false, threads,
            );
        };
    }

    fn integers<T: Value>(&self, a: &[T], b: &[T], out: &mut [T]) {
        let rows = out.par_chunks_mut(self.n).zip(a.par_chunks(self.k));
        rows.with_min_len(GRAIN / (self.n * self.k) + 1).for_each(|(out, row)| {
            out.fill(T::zero());
            vectorized(
                #[inline(always)]
                || {
                    for (&a, b) in row.iter().zip(b.chunks(self.n)) {
                        for (sum, &b) in out.iter_mut().zip(b) {
                            *sum = sum.plus(a.times(b));
                        }
                    }
                },
            );
        });
    }
}
