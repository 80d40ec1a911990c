//! The rows of the table for networks. The signatures are close to those of `torch.nn.functional`.

use warploom::nn::{Attention, AvgPool, Conv, MaxPool, Norm, Rotary};
use warploom::{Matmul, Quantization, Quantized, Tensor};

use crate::error::Result;
use crate::options::{about, per_axis, set};
use crate::table::{Call, Function, other, whole};
use crate::value::{Value, real};

macro_rules! convolution {
    ($name:ident, $doc:literal) => {
        whole(
            concat!(
                stringify!($name),
                "(x, w, bias=None, stride=1, padding=0, dilation=1, groups=1, precision='exact')"
            ),
            $doc,
            |c| Ok(c.tensor(0)?.$name(&c.tensor(1)?, conv(c)?)?),
        )
    };
}

pub(crate) const FUNCTIONS: &[Function] = &[
    whole("softmax(x, axis=-1)", "exp(x) over its sum along an axis.", |c| {
        Ok(c.tensor(0)?.softmax(c.values[1].integer()?)?)
    }),
    whole("log_softmax(x, axis=-1)", "The logarithm of softmax, which does not underflow.", |c| {
        Ok(c.tensor(0)?.log_softmax(c.values[1].integer()?)?)
    }),
    whole(
        "layer_norm(x, weight=None, bias=None, eps=1e-5)",
        "Each line of the last axis with a mean of 0 and a variance of 1, times weight, plus bias.",
        |c| Ok(c.tensor(0)?.layer_norm(norm(c)?)?),
    ),
    whole(
        "rms_norm(x, weight=None, eps=1e-6, bias=None)",
        "Each line of the last axis over its root mean square, times weight, plus bias.",
        |c| Ok(c.tensor(0)?.rms_norm(norm(c)?)?),
    ),
    whole(
        "matmul(a, b, precision='exact', scale_a=None, scale_b=None, out_dtype=None, bias=None)",
        "The matrix product, times the scales, plus bias. precision is 'exact', 'tf32', 'bf16' or a relative error.",
        |c| Ok(c.tensor(0)?.matmul_with(c.values[1].factor(c.device)?, matmul(c)?)?),
    ),
    whole(
        "linear(x, w, bias=None, precision='exact', scale_a=None, scale_b=None, out_dtype=None)",
        "x @ w.T + bias, with the options of matmul.",
        |c| Ok(c.tensor(0)?.linear(c.values[1].factor(c.device)?, matmul(c)?)?),
    ),
    whole(
        "attention(q, k, v, mask=None, causal=False, scale=None, window=None, key_lengths=None)",
        "softmax(q @ k.T * scale) @ v over the last two axes, without storing the scores. A causal mask is aligned bottom-right.",
        attention,
    ),
    whole(
        "rotary(x, positions=None, start=None, base=None, frequencies=None, depth=None, interleaved=False)",
        "Rotary position embeddings of the last axis, by the place along the one before it.",
        rotary,
    ),
    whole("categorical(logits, seed=None)", "An index drawn from each line of logits.", |c| {
        Ok(c.tensor(0)?.categorical(c.seed()?)?)
    }),
    other(
        "quantize(w, bits=4, group_size=128)",
        "A matrix as integers of 4 or 8 bits with a scale for each group, for matmul and linear.",
        quantize,
    )
    .waiting(),
    whole("dequantize(w)", "The values that quantized weights stand for.", |c| {
        match &c.values[0] {
            Value::Quantized(weights) => Ok(weights.dequantize()?),
            other => Err(other.refusal("what quantize gives")),
        }
    }),
    convolution!(
        conv1d,
        "The convolution of [batch, channels, length], as in PyTorch. padding may be 'same' or 'valid'."
    ),
    convolution!(
        conv2d,
        "The convolution of [batch, channels, height, width], as in PyTorch. padding may be 'same' or 'valid'."
    ),
    whole(
        "max_pool2d(x, size, stride=None, padding=0, dilation=1, ceil_mode=False)",
        "The greatest of each window of the last two axes.",
        |c| Ok(c.tensor(0)?.max_pool2d(max_pool(c)?)?),
    ),
    whole(
        "avg_pool2d(x, size, stride=None, padding=0, ceil_mode=False, count_include_pad=True)",
        "The mean of each window of the last two axes.",
        |c| Ok(c.tensor(0)?.avg_pool2d(avg_pool(c)?)?),
    ),
    whole(
        "batch_norm(x, mean, var, weight=None, bias=None, eps=1e-5)",
        "Each channel less its given mean, over its given deviation, times weight, plus bias.",
        |c| Ok(c.tensor(0)?.batch_norm(&c.tensor(1)?, &c.tensor(2)?, norm(c)?)?),
    ),
];

fn conv(call: &Call) -> Result<Conv> {
    let options = Conv::from(tensor(call, "bias")?.as_ref());
    let options = match call.named("padding") {
        Some(Value::Text(text)) if text == "same" => options.same_padding(),
        Some(Value::Text(text)) if text == "valid" => options,
        Some(other @ Value::Text(_)) => {
            return Err(about("padding")(other.unfit("'same', 'valid' or sizes")));
        }
        Some(sizes) => options.padding(per_axis(Value::size)(sizes).map_err(about("padding"))?),
        None => options,
    };
    set!(call, options; stride: per_axis(Value::size), dilation: per_axis(Value::size),
        groups: Value::size, precision: Value::precision)
}

fn max_pool(call: &Call) -> Result<MaxPool> {
    set!(call, MaxPool::size(per_axis(Value::size)(&call.values[1]).map_err(about("size"))?);
        stride: per_axis(Value::size), padding: per_axis(Value::size),
        dilation: per_axis(Value::size), ceil_mode: Value::flag)
}

fn avg_pool(call: &Call) -> Result<AvgPool> {
    set!(call, AvgPool::size(per_axis(Value::size)(&call.values[1]).map_err(about("size"))?);
        stride: per_axis(Value::size), padding: per_axis(Value::size),
        ceil_mode: Value::flag, count_include_pad: Value::flag)
}

fn norm(call: &Call) -> Result<Norm> {
    let operand = |value: &Value| value.operand(call.device);
    set!(call, Norm::new(); weight: operand, bias: operand, eps: number)
}

fn number(value: &Value) -> Result<f64> {
    value.scalar().map(real)
}

/// The parameter as a tensor, unless it is `None`.
fn tensor(call: &Call, name: &str) -> Result<Option<Tensor>> {
    call.named(name).map(|it| it.tensor(call.device).map_err(about(name))).transpose()
}

fn matmul(call: &Call) -> Result<Matmul> {
    let operand = |value: &Value| value.operand(call.device);
    let options = match ["scale_a", "scale_b"].map(|name| call.named(name).map(operand)) {
        [None, None] => Matmul::new(),
        [a, b] => Matmul::new().scales(a.unwrap_or(Ok(1.into()))?, b.unwrap_or(Ok(1.into()))?),
    };
    let dtype = call.named("out_dtype").map(Value::dtype).transpose()?;
    set!(call, dtype.into_iter().fold(options, Matmul::dtype); precision: Value::precision, bias: operand)
}

fn attention(call: &Call) -> Result<Tensor> {
    let options = tensor(call, "mask")?.iter().fold(Attention::new(), Attention::mask);
    let options = tensor(call, "key_lengths")?.iter().fold(options, Attention::key_lengths);
    let options: Result<_> =
        set!(call, options; causal: Value::flag, scale: number, window: Value::size);
    Ok(call.tensor(0)?.attention(&call.tensor(1)?, &call.tensor(2)?, options?)?)
}

fn rotary(call: &Call) -> Result<Tensor> {
    let options = tensor(call, "positions")?.iter().fold(Rotary::new(), Rotary::positions);
    let options = tensor(call, "frequencies")?.iter().fold(options, Rotary::frequencies);
    let options: Result<_> = set!(call, options; start: |it: &Value| it.operand(call.device), base: number,
        depth: Value::size, interleaved: Value::flag);
    Ok(call.tensor(0)?.rotary(options?)?)
}

fn quantize(call: &Call) -> Result<Value> {
    let quantization = match call.values[1].integer()? {
        4 => Quantization::int4,
        8 => Quantization::int8,
        _ => return Err(call.values[1].unfit("4 or 8")),
    };
    let weights = Quantized::new(&call.tensor(0)?, quantization(call.values[2].size()?))?;
    Ok(Value::Quantized(weights.into()))
}
