//! Matrix products.

mod cpu;
mod gpu;

use super::Slice;
use crate::backend::Limits;
use crate::cpu::{Host, with_lane};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::layout::{broadcast, check_shape};
use crate::op::{Candidate, Op, Plan, Task, Tunable};
use crate::runtime::Cost;
use crate::tensor::Tensor;

/// `[batch, m, k]` times `[batch, k, n]`, where the batch may be any number of axes.
#[derive(Clone, Copy)]
struct Matmul {
    batch: usize,
    m: usize,
    n: usize,
    k: usize,
}

impl Op for Matmul {
    fn name(&self) -> &'static str {
        "matmul"
    }

    fn fuses_loads(&self, _: usize) -> bool {
        false
    }

    fn candidates(&self, task: &Task, limits: &Limits) -> Vec<Candidate> {
        self.tilings(task, limits)
    }

    fn tunable(&self, _: &Task) -> Option<Tunable<'_>> {
        Some(Tunable::new(&gpu::TILED, &[self.batch, self.m, self.n, self.k]))
    }

    fn allows(&self, task: &Task, candidate: &Candidate, limits: &Limits) -> bool {
        gpu::fits(task, candidate, limits)
    }

    fn cost(&self, task: &Task) -> Cost {
        task.cost(2 * task.store.count() as u64 * self.k as u64)
    }

    fn plan(&self, task: Task, candidate: &Candidate, _: &Limits) -> Plan {
        self.launch(task, candidate).into()
    }

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()> {
        with_lane!(task.operands[0].lane(), T => self.multiply::<T>(task, host))
    }
}

impl Tensor {
    /// The matrix product, by NumPy's rules: axes before the last two broadcast, and a vector acts
    /// as a row on the left and a column on the right. Halves sum in `f32`, and `i8` gives `i32`.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let (x, w, bias) = (device.randn([4, 8, 16], 1)?, device.randn([16, 3], 2)?, device.randn([3], 3)?);
    /// let y = (x.matmul(&w)? + &bias).relu()?; // the sum and the ReLU fuse into the store
    /// assert_eq!(y.shape(), [4, 8, 3]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        self.check_device("matmul", other)?;
        let refusal =
            |why: &str| error!(Shape, "matmul: {why}: {:?} @ {:?}", self.shape(), other.shape());
        if self.ndim() == 0 || other.ndim() == 0 {
            return Err(refusal("an operand has no axes"));
        }
        let met = self.dtype().promote(other.dtype());
        ensure!(
            met != DType::Bool,
            DType,
            "matmul: it is not defined for bool; convert an operand with astype"
        );
        let dtype = if met == DType::I8 { DType::I32 } else { met };

        let (mut a, mut b) = (self.computing_in(dtype)?, other.computing_in(dtype)?);
        if self.ndim() == 1 {
            a = a.slice(Slice::NewAxis)?;
        }
        if other.ndim() == 1 {
            b = b.slice((.., Slice::NewAxis))?;
        }
        let (&[ref a_batch @ .., m, k], &[ref b_batch @ .., inner, n]) = (a.shape(), b.shape())
        else {
            unreachable!("both have two axes or more")
        };
        if k != inner {
            return Err(refusal("inner sizes differ"));
        }
        let batch =
            broadcast(a_batch, b_batch).map_err(|_| refusal("batch sizes do not broadcast"))?;
        let (rows, columns) = ((self.ndim() > 1).then_some(m), (other.ndim() > 1).then_some(n));
        let shape: Vec<usize> = batch.iter().copied().chain(rows).chain(columns).collect();
        check_shape(&shape).map_err(|e| e.of("matmul"))?;
        if k == 0 {
            return self.device().zeros(shape, dtype);
        }

        if dtype.is_float() && k > 8 * SPAN && m.min(n) <= SPAN / 2 {
            return in_spans(&a, &b, &batch)?.astype(dtype)?.reshape(shape);
        }
        product(&a, &b, &batch, dtype)?.reshape(shape)
    }
}

/// The most terms that one chain of a long, thin product adds up.
const SPAN: usize = 2048;

/// The size along the last axis but `back`.
fn size(tensor: &Tensor, back: usize) -> usize {
    tensor.shape()[tensor.ndim() - 1 - back]
}

/// The product of operands of two axes or more, whose batch axes broadcast to `batch`.
#[track_caller]
fn product(a: &Tensor, b: &Tensor, batch: &[usize], dtype: DType) -> Result<Tensor> {
    let (m, k, n, count) = (size(a, 1), size(a, 0), size(b, 0), batch.iter().product::<usize>());
    let shape = [batch, &[m, n]].concat();
    // A batch against one matrix is one tall product, if its rows follow each other evenly.
    if b.shape()[..b.ndim() - 2].iter().all(|&size| size == 1)
        && let Some(tall) = a.view.layout.reshaped(&[count * m, k])
        && let Some(single) = b.view.layout.reshaped(&[k, n])
    {
        return Tensor::computed(
            Matmul { batch: 1, m: count * m, n, k },
            &[&a.viewed(tall), &b.viewed(single)],
            dtype,
            &shape,
        );
    }
    let (a, b) =
        (a.stretched(&[batch, &[m, k]].concat())?, b.stretched(&[batch, &[k, n]].concat())?);
    Tensor::computed(Matmul { batch: count, m, n, k }, &[&a, &b], dtype, &shape)
}

/// A product as the sum of a batch of shorter ones. One long chain of additions would drown its
/// later terms, and leave most of a GPU idle.
#[track_caller]
fn in_spans(a: &Tensor, b: &Tensor, batch: &[usize]) -> Result<Tensor> {
    let (spans, lane) = (size(a, 0) / SPAN, a.dtype().lane().dtype());
    let (whole, b) = (spans * SPAN, b.swapaxes(-1, -2)?);
    // [.., side, k] becomes [.., spans, side, SPAN].
    let split = |x: &Tensor| {
        let shape = [&x.shape()[..x.ndim() - 1], &[spans, SPAN]].concat();
        x.slice((Slice::Rest, ..whole))?.reshape(shape)?.swapaxes(-2, -3)
    };
    let parts =
        product(&split(a)?, &split(&b)?.swapaxes(-1, -2)?, &[batch, &[spans]].concat(), lane)?;
    if whole == size(a, 0) {
        return parts.sum(-3);
    }
    let rest = |x: &Tensor| x.slice((Slice::Rest, whole..));
    parts.sum(-3)?.try_add(product(&rest(a)?, &rest(&b)?.swapaxes(-1, -2)?, batch, lane)?)
}
