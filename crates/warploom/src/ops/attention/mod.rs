//! Scaled dot-product attention. This file has its rules, and `attend` the op that they come down to.

mod attend;
mod cooperative;
mod cpu;
mod few_rows;
mod job;
mod mma;
mod options;
mod strategy;
#[cfg(test)]
mod tests;
mod tiled;
mod wgmma;

use self::attend::{Attend, Mask};
pub use self::options::Attention;
use super::Slice;
use crate::backend::Driver;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::layout::{Dims, broadcast, check_shape};
use crate::tensor::Tensor;

const NAME: &str = "attention";

const DEEPEST: usize = 256;

/// Kernels count keys and rows in 32 bits, and add up three such counts.
const LONGEST: usize = 1 << 29;

impl Tensor {
    /// For each of these queries, the mean of the values, weighted by the softmax of its scaled products with the
    /// keys. The scores are never stored, so memory grows only with the lengths.
    ///
    /// All three are `[batch, heads, length, depth]`, or `[batch, length, depth]`, or `[length, depth]`, with depths
    /// up to 256. The values' depth may differ, and is the result's. Keys and values may have fewer heads, each of
    /// which then serves a run of the queries' heads. A batch of one broadcasts. A query that sees no key gives zeros.
    ///
    /// ```
    /// use warploom::nn::Attention;
    /// # let device = warploom::Device::cpu();
    ///
    /// let queries = device.randn([2, 8, 100, 64], 1)?;
    /// let (keys, values) = (device.randn([2, 2, 100, 64], 2)?, device.randn([2, 2, 100, 64], 3)?);
    /// let y = queries.attention(&keys, &values, Attention::new().causal(true))?;
    /// assert_eq!(y.shape(), [2, 8, 100, 64]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn attention(
        &self,
        keys: &Self,
        values: &Self,
        options: impl Into<Attention>,
    ) -> Result<Self> {
        let options = options.into();
        for other in [keys, values].into_iter().chain(&options.mask).chain(&options.key_lengths) {
            self.check_device(NAME, other)?;
        }
        attend([self, keys, values], &options).map_err(|e| e.of(NAME))
    }
}

#[track_caller]
fn attend(operands: [&Tensor; 3], options: &Attention) -> Result<Tensor> {
    let (device, rank) = (operands[0].device(), operands[0].ndim());
    let [batches, heads, key_heads, queries, keys, depth, value_depth] = sizes(operands)?;
    let dtype = DType::common(operands.map(Tensor::dtype))?;
    let suits = |it: &&&Tensor| it.dtype().is_float() && !it.dtype().is_fp8();
    if let Some(odd) = operands.iter().find(|it| !suits(it)) {
        return Err(error!(DType, "it takes floats of 16 bits or more, not {}", odd.dtype()));
    }
    // Some last size, after those of the queries' other axes.
    let ending_in = |last: usize| -> Dims {
        [batches, heads][..rank - 2].iter().copied().chain([queries, last]).collect()
    };
    let shape = ending_in(value_depth);
    check_shape(&shape)?;
    let (scale, [behind, ahead]) = (options.scale_for(depth)?, options.reach(queries.max(keys))?);
    let mask = options.mask_over(&ending_in(keys), dtype)?;
    let lengths = options.lengths_within(batches, keys)?;
    if keys == 0 || shape.contains(&0) {
        return device.zeros(shape, dtype);
    }

    let mut inputs = Vec::with_capacity(5);
    for operand in operands {
        let operand = with_heads(operand)?.computing_in(dtype)?;
        inputs.push(operand.stretched(&[&[batches], &operand.shape()[1..]].concat())?);
    }
    // Heads that were cut from one row are put side by side again, so that joining them copies nothing.
    let strides = &inputs[0].view.layout.strides;
    let by_query = device.info().driver != Driver::Cpu
        && heads.min(queries) > 1
        && strides[1].abs() < strides[2].abs();
    let halves = Some(dtype).filter(|it| it.size() == 2);
    let op = Attend {
        batches,
        key_heads,
        group: heads / key_heads,
        queries,
        keys,
        depth,
        value_depth,
        scale,
        behind,
        ahead,
        mask: mask.as_ref().map_or(Mask::None, |mask| Mask::of(mask.dtype())),
        has_lengths: lengths.is_some(),
        lane: dtype.lane(),
        halves,
        cooperates: halves == Some(DType::F16) && device.cooperates(),
        by_query,
    };
    inputs.extend(mask.as_ref().map(with_heads).transpose()?.into_iter().chain(lengths));
    let (stored, inputs) = (op.stored_shape(value_depth), inputs.iter().collect::<Vec<_>>());
    let result = Tensor::computed(op, &inputs, dtype, &stored)?;
    if by_query { result.swapaxes(1, 2) } else { result.reshape(&shape[..]) }
}

/// The batch, the two numbers of heads, the two lengths and the two depths.
fn sizes(operands: [&Tensor; 3]) -> Result<[usize; 7]> {
    let [q, k, v] = operands.map(Tensor::shape);
    let refusal = |why: String| error!(Shape, "{why}: queries {q:?}, keys {k:?}, values {v:?}");
    let four = |shape: &[usize]| match *shape {
        _ if shape.len() != q.len() => Err(refusal("the numbers of axes differ".into())),
        [length, depth] => Ok([1, 1, length, depth]),
        [batch, length, depth] => Ok([batch, 1, length, depth]),
        [batch, heads, length, depth] => Ok([batch, heads, length, depth]),
        _ => Err(refusal("each must be [batch, heads, length, depth], or lack the heads".into())),
    };
    let [q_batch, heads, queries, depth] = four(q)?;
    let [k_batch, key_heads, keys, key_depth] = four(k)?;
    let [v_batch, value_heads, values, value_depth] = four(v)?;
    let batch = broadcast(&[q_batch], &[k_batch]).and_then(|it| broadcast(&it, &[v_batch]));
    let batches = batch.map_err(|_| refusal("the batch sizes do not broadcast".into()))?[0];
    let why = if depth != key_depth {
        format!("the queries have a depth of {depth}, and the keys of {key_depth}")
    } else if depth == 0 {
        "the queries and keys have no depth".into()
    } else if key_heads != value_heads {
        format!("the keys have {key_heads} heads, and the values {value_heads}")
    } else if !heads.is_multiple_of(key_heads) {
        format!("the queries' {heads} heads are no multiple of the keys' {key_heads}")
    } else if keys != values {
        format!("there are {keys} keys for {values} values")
    } else {
        let (deepest, rows) = (depth.max(value_depth), batches.saturating_mul(heads * queries));
        ensure!(deepest <= DEEPEST, Unsupported, "a depth of {deepest} is more than {DEEPEST}");
        ensure!(
            rows.max(keys) <= LONGEST,
            Unsupported,
            "{rows} queries in all and {keys} keys are too many; each may be {LONGEST}"
        );
        return Ok([batches, heads, key_heads, queries, keys, depth, value_depth]);
    };
    Err(refusal(why))
}

/// The view with four axes.
fn with_heads(tensor: &Tensor) -> Result<Tensor> {
    match tensor.ndim() {
        2 => tensor.slice((Slice::NewAxis, Slice::NewAxis)),
        3 => tensor.slice((.., Slice::NewAxis)),
        _ => Ok(tensor.clone()),
    }
}
