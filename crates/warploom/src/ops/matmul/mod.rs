//! Matrix products. This file has their rules, and `product` the op that they come down to.

mod audition;
mod cooperative;
mod cpu;
mod cpu_quantized;
mod cpu_thin;
mod decode;
mod few_rows;
mod job;
mod mma;
mod options;
mod pairing;
mod product;
mod quantized;
mod staging;
mod strategy;
#[cfg(test)]
mod tests;
mod tiled;
mod wgmma;

pub use self::options::{Factor, Matmul, Precision};
use self::pairing::Pairing;
pub(super) use self::pairing::{Term, pair_rows};
pub(super) use self::product::Product;
pub use self::quantized::{Quantization, Quantized};
use super::Slice;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::layout::{Dims, broadcast, check_shape};
use crate::tensor::Tensor;

/// The most terms that one chain of a long, thin product adds up.
const SPAN: usize = 2048;

impl Tensor {
    /// The matrix product, by NumPy's rules: axes before the last two broadcast, and a vector acts
    /// as a row on the left and a column on the right. Narrow floats sum in `f32`; those of 8 bits give
    /// `bf16`, and `i8` gives `i32`. Elementwise work on the result fuses into the kernel.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let (x, w, bias) = (device.randn([4, 8, 16], 1)?, device.randn([16, 3], 2)?, device.randn([3], 3)?);
    /// let y = (x.matmul(&w)? + &bias).relu()?; // the sum and the ReLU fuse into the store
    /// assert_eq!(y.shape(), [4, 8, 3]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn matmul(&self, other: impl Into<Factor>) -> Result<Self> {
        self.matmul_with(other, ())
    }

    /// [`Tensor::matmul`] with a precision, scales, a bias or another dtype for the result.
    ///
    /// ```
    /// use warploom::{DType, Matmul, Precision};
    /// # let device = warploom::Device::cpu();
    ///
    /// let (a, b) = (device.randn([64, 32], 1)?, device.randn([32, 48], 2)?);
    /// let quick = a.matmul_with(&b, Precision::Within(0.01))?;
    ///
    /// let (a, b) = ((a * 64).astype(DType::E4M3)?, (b * 32).astype(DType::E4M3)?);
    /// let scaled = a.matmul_with(&b, Matmul::new().scales(1.0 / 64.0, 1.0 / 32.0))?;
    /// assert_eq!((quick.dtype(), scaled.dtype()), (DType::F32, DType::BF16));
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn matmul_with(
        &self,
        other: impl Into<Factor>,
        options: impl Into<Matmul>,
    ) -> Result<Self> {
        multiply("matmul", self, &other.into(), &options.into())
    }

    /// A dense layer: the product with the transpose of `weight`, which is `[outputs, inputs]`. The options
    /// may be a bias, or `()`.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let (x, weight, bias) = (device.randn([8, 16], 1)?, device.randn([64, 16], 2)?, device.randn([64], 3)?);
    /// let y = x.linear(&weight, &bias)?.silu()?; // one kernel
    /// assert_eq!(y.shape(), [8, 64]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn linear(&self, weight: impl Into<Factor>, options: impl Into<Matmul>) -> Result<Self> {
        let weight = weight.into();
        let (given, shape) = (self.shape(), weight.shape());
        ensure!(
            shape.len() == 2,
            Shape,
            "linear: the weight must be [outputs, inputs], not {shape:?}"
        );
        ensure!(
            given.last() == shape.last(),
            Shape,
            "linear: the weight {shape:?} takes {} inputs, which is not the last size of {given:?}",
            shape[1]
        );
        multiply("linear", self, &weight.t(), &options.into())
    }
}

#[track_caller]
fn multiply(name: &str, a: &Tensor, b: &Factor, options: &Matmul) -> Result<Tensor> {
    a.check_device(name, b.tensor())?;
    let refusal = |why: &str| error!(Shape, "{name}: {why}: {:?} @ {:?}", a.shape(), b.shape());
    let (a_batch, m, k) = match *a.shape() {
        [] => return Err(refusal("an operand has no axes")),
        [k] => (&[][..], None, k),
        [ref batch @ .., m, k] => (batch, Some(m), k),
    };
    let (b_batch, inner, n) = match *b.shape() {
        [] => return Err(refusal("an operand has no axes")),
        [k] => (&[][..], k, None),
        [ref batch @ .., k, n] => (batch, k, Some(n)),
    };
    if k != inner {
        return Err(refusal("inner sizes differ"));
    }
    let batch = broadcast(a_batch, b_batch).map_err(|_| refusal("batch sizes do not broadcast"))?;
    let shape: Dims = batch.iter().copied().chain(m).chain(n).collect();
    check_shape(&shape).map_err(|e| e.of(name))?;
    let usual = result_dtype(a.dtype(), b).map_err(|e| e.of(name))?;
    let finish = options.finish(a, usual, &batch, [m, n]).map_err(|e| e.of(name))?;
    let precision = options.precision.settled(a, b, k).map_err(|e| e.of(name))?;

    let rows = factor(a, precision, usual)?;
    let rows = if m.is_some() { rows } else { rows.slice(Slice::NewAxis)? };
    let (is_tf32, dtype) = (precision == Precision::Tf32, finish.sums);
    let sums = match b {
        _ if k == 0 => {
            a.device().zeros([&batch[..], &[m.unwrap_or(1), n.unwrap_or(1)]].concat(), dtype)?
        }
        Factor::Quantized(weights) => weights.times(&rows, is_tf32, dtype)?,
        Factor::Tensor(b) => {
            let columns = factor(b, precision, usual)?;
            let columns =
                if n.is_some() { columns } else { columns.slice((.., Slice::NewAxis))? };
            dense(&rows, &columns, &batch, Form { is_tf32, pairing: None }, dtype)?
        }
    };
    finish.apply(sums, &shape)
}

/// An operand as the kernel takes it, for a result that would be `usual`.
#[track_caller]
fn factor(x: &Tensor, precision: Precision, usual: DType) -> Result<Tensor> {
    if precision == Precision::BF16 { x.astype(DType::BF16) } else { x.computing_in(usual) }
}

fn result_dtype(a: DType, b: &Factor) -> Result<DType> {
    let b = match b {
        Factor::Tensor(b) => b.dtype(),
        Factor::Quantized(_) => {
            let takes = matches!(a, DType::F16 | DType::BF16 | DType::F32);
            ensure!(
                takes,
                DType,
                "quantized weights multiply float16, bfloat16 or float32, not {a}"
            );
            a
        }
    };
    if a.is_fp8() && b.is_fp8() {
        return Ok(DType::BF16);
    }
    match DType::common([a, b])? {
        DType::Bool => {
            Err(error!(DType, "it is not defined for bool; convert an operand with astype"))
        }
        DType::I8 => Ok(DType::I32),
        met => Ok(met),
    }
}

/// The size along the last axis but `back`.
fn size(tensor: &Tensor, back: usize) -> usize {
    tensor.shape()[tensor.ndim() - 1 - back]
}

/// How a product's terms come about.
#[derive(Clone, Copy)]
struct Form {
    is_tf32: bool,
    pairing: Option<Pairing>,
}

/// The product of tensors of two axes or more, whose batch axes broadcast to `batch`. A long, thin one is the sum
/// of a batch of shorter ones, since one chain of additions would drown its later terms.
#[track_caller]
fn dense(a: &Tensor, b: &Tensor, batch: &[usize], form: Form, dtype: DType) -> Result<Tensor> {
    let (m, k, n) = (size(a, 1), size(a, 0), size(b, 0));
    let longest = if a.dtype().is_narrow_float() && b.dtype().is_narrow_float() { 64 } else { 8 };
    if !dtype.is_float() || k <= longest * SPAN || m.min(n) > SPAN / 2 {
        return whole(a, b, batch, form, dtype);
    }
    let (spans, lane) = (k / SPAN, dtype.lane().dtype());
    let (covered, b) = (spans * SPAN, b.swapaxes(-1, -2)?);
    // [.., side, k] becomes [.., spans, side, SPAN].
    let split = |x: &Tensor| {
        let shape = [&x.shape()[..x.ndim() - 1], &[spans, SPAN]].concat();
        x.slice((Slice::Rest, ..covered))?.reshape(shape)?.swapaxes(-2, -3)
    };
    let layers = [batch, &[spans]].concat();
    let sums = whole(&split(a)?, &split(&b)?.swapaxes(-1, -2)?, &layers, form, lane)?.sum(-3)?;
    if covered == k {
        return sums.astype(dtype);
    }
    let rest = |x: &Tensor| x.slice((Slice::Rest, covered..));
    sums.try_add(whole(&rest(a)?, &rest(&b)?.swapaxes(-1, -2)?, batch, form, lane)?)?.astype(dtype)
}

/// [`dense`] as one op.
#[track_caller]
fn whole(a: &Tensor, b: &Tensor, batch: &[usize], form: Form, dtype: DType) -> Result<Tensor> {
    let (m, k, n, count) = (size(a, 1), size(a, 0), size(b, 0), batch.iter().product::<usize>());
    let shape = [batch, &[m, n]].concat();
    let product = |batch, m| {
        let plain =
            Product::new(a.device(), [batch, m, n, k], [a.dtype(), b.dtype()], form.is_tf32);
        form.pairing.map_or(plain, |pairing| plain.paired(pairing))
    };
    // A batch against one matrix is one tall product, if its rows follow each other evenly.
    if b.shape()[..b.ndim() - 2].iter().all(|&size| size == 1)
        && let Some(tall) = a.view.layout.reshaped(&[count * m, k])
        && let Some(single) = b.view.layout.reshaped(&[k, n])
    {
        return Tensor::computed(
            product(1, count * m),
            &[&a.viewed(tall), &b.viewed(single)],
            dtype,
            &shape,
        );
    }
    let operands =
        [a.stretched(&[batch, &[m, k]].concat())?, b.stretched(&[batch, &[k, n]].concat())?];
    Tensor::computed(product(count, m), &operands.each_ref(), dtype, &shape)
}
