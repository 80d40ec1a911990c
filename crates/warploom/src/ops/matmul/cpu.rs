//! Matmul on the CPU: the `gemm` crate for floats, and a plain loop for integers.

use std::borrow::Cow;

use rayon::prelude::*;

use super::cpu_thin::add_multiple;
use super::product::{Packing, Product};
use crate::cpu::{GRAIN, Host, Matrix, Value, multiply, scratch, with_lane};
use crate::error::Result;
use crate::expr::Program;
use crate::layout::Layout;
use crate::op::Task;

/// From this many multiplications, threads share one product.
const LARGE: usize = 1 << 21;

const FEW_ROWS: usize = 4;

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
        let distinct = operand.distinct_matrices();
        let layout = Layout::packed(&distinct.shape)
            .broadcast_to(&operand.shape)
            .expect("only axes of size one differ");
        Ok(Self { values: host.packed(&distinct)?, layout })
    }

    fn matrix(&self, index: usize) -> Matrix<'_, T> {
        let (Layout { shape, strides, .. }, last) = (&self.layout, self.layout.shape.len() - 1);
        let (sizes, strides) = ([shape[last - 1], shape[last]], [strides[last - 1], strides[last]]);
        Matrix::new(&self.values, self.first(index), sizes, strides)
    }

    /// A matrix's first place.
    fn first(&self, mut index: usize) -> usize {
        let Layout { shape, strides, mut offset } = self.layout.clone();
        let last = shape.len() - 1;
        for axis in (0..last - 1).rev() {
            offset = offset.wrapping_add_signed((index % shape[axis]) as isize * strides[axis]);
            index /= shape[axis];
        }
        offset
    }
}

impl Product {
    pub(super) fn on_cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        match self.packing {
            Some(packing) => {
                host.fill(&task.store, |host, out| self.quantized(packing, task, host, out))
            }
            None => {
                with_lane!(self.lane(), T => host.fill::<T>(&task.store, |host, out| self.dense(task, host, out)))
            }
        }
    }

    /// The left operand, packed, if it has few enough rows that converting B would cost more than the product.
    fn few_rows<T: Value>(&self, task: &Task, host: &Host) -> Result<Option<Vec<T>>> {
        if self.pairing.is_some() || self.batch > 1 || self.m > FEW_ROWS || self.n * self.k < GRAIN
        {
            return Ok(None);
        }
        let mut values = scratch(self.m * self.k)?;
        host.reader(&task.operands[0]).read_into(0, &mut values);
        Ok(Some(values))
    }

    fn dense<T: Value>(&self, task: &Task, host: &Host, out: &mut [T]) -> Result<()> {
        let (a, b) = (&task.operands[0], &task.operands[1]);
        let Some(a) = self.few_rows(task, host)? else {
            self.products(&Matrices::new(a, host)?, &Matrices::new(b, host)?, out);
            return Ok(());
        };
        let is_deep = self.n == 1 || b.is_turned();
        let b = if is_deep { b.transposed() } else { b.clone() };
        let reader = || {
            let mut reader = host.reader(&b);
            move |start, into: &mut [T]| reader.read_into(start, into)
        };
        let in_place = host.buffer(&b).and_then(|values| {
            let layout = b.layout(&b.leaves[0]);
            layout.is_packed().then(|| &values[layout.offset..])
        });
        self.thin(&a, is_deep, in_place, reader, out);
        Ok(())
    }

    fn quantized(&self, packing: Packing, task: &Task, host: &Host, out: &mut [f32]) -> Result<()> {
        let (Self { n, k, .. }, reader) = (*self, || packing.reader(task, host));
        if let Some(a) = self.few_rows(task, host)? {
            self.thin(&a, packing.is_deep, None, reader, out);
            return Ok(());
        }
        let mut values = scratch(n * k)?;
        values
            .par_chunks_mut(GRAIN)
            .enumerate()
            .for_each(|(index, chunk)| reader()(index * GRAIN, chunk));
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

    fn products<T: Value>(&self, a: &Matrices<T>, b: &Matrices<T>, output: &mut [T]) {
        let work = self.m * self.n * self.k;
        let is_shared = work >= LARGE;
        let product = |(index, out): (usize, &mut [T])| match self.pairing {
            Some(pairing) => pairing.on_cpu(out, a.matrix(index), b.matrix(index), is_shared),
            None if T::LANE.is_float() => {
                multiply(out, false, T::one(), a.matrix(index), b.matrix(index), is_shared)
            }
            None => self.integers(&a.values[a.first(index)..], &b.values[b.first(index)..], out),
        };
        if is_shared || self.batch * work < LARGE {
            output.chunks_mut(self.m * self.n).enumerate().for_each(product);
        } else {
            output.par_chunks_mut(self.m * self.n).enumerate().for_each(product);
        }
    }

    /// Several rows take each row of B in turn, while it is in the cache.
    fn integers<T: Value>(&self, a: &[T], b: &[T], out: &mut [T]) {
        let Self { n, k, .. } = *self;
        let bands = out.par_chunks_mut(FEW_ROWS * n).zip(a.par_chunks(FEW_ROWS * k));
        bands.with_min_len(GRAIN / (FEW_ROWS * n * k) + 1).for_each(|(out, a)| {
            out.fill(T::zero());
            for (depth, b) in b.chunks(n).take(k).enumerate() {
                out.chunks_mut(n)
                    .zip(a.chunks(k))
                    .for_each(|(sums, row)| add_multiple(sums, row[depth], b));
            }
        });
    }
}
