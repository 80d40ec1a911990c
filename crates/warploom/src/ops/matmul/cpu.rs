//! Matmul on the CPU: tiles in registers for floats, and a plain loop for integers.

use std::borrow::Cow;

use super::cpu_thin::add_multiple;
use super::product::Product;
use crate::cpu::{GRAIN, Host, Matrix, Value, each_chunk, multiply, with_lane};
use crate::error::Result;
use crate::expr::Program;
use crate::layout::Layout;
use crate::op::Task;

/// From this many multiplications, threads share one product.
const LARGE: usize = 1 << 21;

const FEW_ROWS: usize = 4;

/// An operand's values, as the type that is multiplied.
pub(super) struct Matrices<'a, T: Value> {
    pub(super) values: Cow<'a, [T]>,
    pub(super) layout: Layout,
}

impl<'a, T: Value> Matrices<'a, T> {
    /// In place if it needs no conversion. The integer loop also needs its rows packed.
    pub(super) fn new(operand: &Program, host: &'a Host) -> Result<Self> {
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
    pub(super) fn few_rows<'a, T: Value>(
        &self,
        task: &Task,
        host: &'a Host,
    ) -> Result<Option<Cow<'a, [T]>>> {
        let is_thin = self.batch == 1 && self.m <= FEW_ROWS && self.n * self.k >= GRAIN;
        (is_thin && self.pairing.is_none()).then(|| host.packed(&task.operands[0])).transpose()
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

    pub(super) fn products<T: Value>(&self, a: &Matrices<T>, b: &Matrices<T>, output: &mut [T]) {
        let work = self.m * self.n * self.k;
        let is_shared = work >= LARGE;
        let product = |index, out: &mut [T]| match self.pairing {
            Some(pairing) => pairing.on_cpu(out, a.matrix(index), b.matrix(index), is_shared),
            None if T::LANE.is_float() => {
                multiply(out, false, T::one(), a.matrix(index), b.matrix(index), is_shared)
            }
            None => self.integers(&a.values[a.first(index)..], &b.values[b.first(index)..], out),
        };
        let least = if is_shared { self.batch } else { (LARGE / 2).div_ceil(work) };
        each_chunk(output, self.m * self.n, least, product);
    }

    /// Several rows take each row of B in turn, while it is in the cache.
    fn integers<T: Value>(&self, a: &[T], b: &[T], out: &mut [T]) {
        let Self { n, k, .. } = *self;
        each_chunk(out, FEW_ROWS * n, GRAIN / (FEW_ROWS * n * k), |band, out| {
            let a = &a[band * FEW_ROWS * k..];
            out.fill(T::zero());
            for (depth, b) in b.chunks(n).take(k).enumerate() {
                out.chunks_mut(n)
                    .zip(a.chunks(k))
                    .for_each(|(sums, row)| add_multiple(sums, row[depth], b));
            }
        });
    }
}
