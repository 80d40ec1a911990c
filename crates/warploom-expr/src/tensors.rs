//! The rows of the table for tensors. Names and defaults are those of NumPy and PyTorch.

use std::hash::{BuildHasher, RandomState};

use warploom::nn::{Attention, Gelu, Norm, Rotary};
use warploom::{
    DType, Matmul, Operand, Quantization, Quantized, Random, Reduce, Scalar, Slice, Tensor,
    Variance,
};

use crate::error::{Fault, Result};
use crate::table::{Call, Function, each, other, whole};
use crate::value::{Value, natural_dtype, real};

macro_rules! unary {
    ($name:ident, $doc:literal) => {
        each(concat!(stringify!($name), "(x)"), $doc, |c| Ok(c.tensor(0)?.$name()?))
    };
}

macro_rules! reduction {
    ($name:ident, $doc:literal) => {
        whole(concat!(stringify!($name), "(x, axis=None, keepdims=False)"), $doc, |c| {
            Ok(c.tensor(0)?.$name(c.reduce(1, 2)?)?)
        })
    };
}

pub(crate) const FUNCTIONS: &[Function] = &[
    unary!(abs, "The absolute value."),
    unary!(sign, "-1, 0 or 1; NaN for NaN."),
    unary!(sqrt, "The square root."),
    unary!(rsqrt, "One over the square root."),
    unary!(exp, "e to the power of each element."),
    unary!(expm1, "exp(x) - 1, accurate near zero."),
    unary!(log, "The natural logarithm."),
    unary!(log1p, "log(1 + x), accurate near zero."),
    unary!(log2, "The logarithm to base two."),
    unary!(sin, "The sine of an angle in radians."),
    unary!(cos, "The cosine of an angle in radians."),
    unary!(tanh, "The hyperbolic tangent."),
    unary!(erf, "The error function."),
    unary!(floor, "The greatest whole number that is not above each element."),
    unary!(ceil, "The least whole number that is not below each element."),
    unary!(round, "The nearest whole number; a half goes to the even one."),
    unary!(isnan, "Whether each element is NaN."),
    unary!(isfinite, "Whether each element is neither infinite nor NaN."),
    unary!(relu, "maximum(x, 0)."),
    unary!(sigmoid, "1 / (1 + exp(-x))."),
    unary!(silu, "x * sigmoid(x)."),
    each(
        "gelu(x, approximate='none')",
        "The Gaussian error linear unit; with approximate='tanh', GPT-2's form of it.",
        gelu,
    ),
    each("minimum(x, y)", "The lesser of each pair, or NaN if either is.", |c| {
        c.symmetric(Tensor::minimum)
    }),
    each("maximum(x, y)", "The greater of each pair, or NaN if either is.", |c| {
        c.symmetric(Tensor::maximum)
    }),
    each("clip(x, min=None, max=None)", "Each element, kept from min to max. NaN stays NaN.", clip),
    each("where(condition, x, y)", "x where the condition is true, and y elsewhere.", |c| {
        Ok(c.tensor(0)?.select(c.operand(1)?, c.operand(2)?)?)
    }),
    whole(
        "map(expression, **inputs)",
        "A WGSL expression of the named inputs, for each element.",
        map,
    ),
    whole(
        "astype(x, dtype)",
        "The elements as another dtype. A float becomes an integer by truncation.",
        |c| c.values[0].tensor_as(Some(c.values[1].dtype()?), c.device),
    ),
    whole(
        "reshape(x, shape)",
        "The same elements under another shape, in which one size may be -1.",
        |c| Ok(c.tensor(0)?.reshape(c.values[1].integers()?)?),
    ),
    whole(
        "transpose(x, axes=None)",
        "A view with its axes in this order, or else reversed.",
        |c| match c.values[1].optional(Value::integers)? {
            Some(axes) => Ok(c.tensor(0)?.transpose(axes)?),
            None => Ok(c.tensor(0)?.t()),
        },
    ),
    whole("swapaxes(x, axis1, axis2)", "A view with two axes exchanged.", |c| {
        Ok(c.tensor(0)?.swapaxes(c.values[1].integer()?, c.values[2].integer()?)?)
    }),
    other("split(x, sections, axis=0)", "This many equal parts along an axis, as views.", split),
    whole("broadcast_to(x, shape)", "A view that repeats x to this shape.", |c| {
        Ok(c.tensor(0)?.broadcast_to(c.values[1].shape()?)?)
    }),
    whole("concatenate(parts, axis=0)", "The parts, joined along an axis.", concatenate),
    whole(
        "take(x, indices, axis=None)",
        "The slices along an axis at these indices; with no axis, the elements.",
        |c| match c.values[2].optional(Value::integer)? {
            Some(axis) => Ok(c.tensor(0)?.take(&c.tensor(1)?, axis)?),
            None => Ok(c.tensor(0)?.reshape(-1)?.take(&c.tensor(1)?, 0)?),
        },
    ),
    whole("flip(x, axis=None)", "A view with these axes reversed, or else all.", |c| {
        Ok(c.tensor(0)?.flip(c.values[1].axes()?)?)
    }),
    whole("empty(shape, dtype='float32')", "A tensor of whatever its memory held.", |c| {
        Ok(c.device.empty(c.values[0].shape()?, c.dtype(&[])?)?)
    }),
    whole("zeros(shape, dtype='float32')", "A tensor of zeros.", |c| {
        Ok(c.device.zeros(c.values[0].shape()?, c.dtype(&[])?)?)
    }),
    whole("ones(shape, dtype='float32')", "A tensor of ones.", |c| {
        Ok(c.device.ones(c.values[0].shape()?, c.dtype(&[])?)?)
    }),
    whole("full(shape, fill_value, dtype='float32')", "A tensor of one value.", |c| {
        Ok(c.device.full(
            c.values[0].shape()?,
            c.values[1].scalar()?,
            c.dtype(&[c.values[1].scalar()?])?,
        )?)
    }),
    whole(
        "arange(start, stop=None, step=1, dtype='float32')",
        "Evenly spaced numbers from start, short of stop.",
        arange,
    ),
    whole(
        "rand(*sizes, seed=None, dtype='float32')",
        "Uniform numbers from 0, short of 1. Without a seed, each call draws others.",
        |c| Ok(c.device.rand(c.sizes()?, c.random()?)?),
    ),
    whole(
        "randn(*sizes, seed=None, dtype='float32')",
        "Standard normal numbers. Without a seed, each call draws others.",
        |c| Ok(c.device.randn(c.sizes()?, c.random()?)?),
    ),
    reduction!(sum, "The sum; int64 for integers."),
    reduction!(mean, "The mean; float32 for integers."),
    reduction!(min, "The least element, or NaN if there is one."),
    reduction!(max, "The greatest element, or NaN if there is one."),
    reduction!(prod, "The product; int64 for integers."),
    reduction!(argmin, "The index of the first least element."),
    reduction!(argmax, "The index of the first greatest element."),
    whole(
        "var(x, axis=None, ddof=0, keepdims=False)",
        "The variance, with the count less ddof as its divisor.",
        |c| Ok(c.tensor(0)?.var(c.variance()?)?),
    ),
    whole("std(x, axis=None, ddof=0, keepdims=False)", "The square root of var.", |c| {
        Ok(c.tensor(0)?.std(c.variance()?)?)
    }),
    whole("softmax(x, axis=-1)", "exp(x) over its sum along an axis.", |c| {
        Ok(c.tensor(0)?.softmax(c.values[1].integer()?)?)
    }),
    whole("log_softmax(x, axis=-1)", "The logarithm of softmax, which does not underflow.", |c| {
        Ok(c.tensor(0)?.log_softmax(c.values[1].integer()?)?)
    }),
    whole(
        "layer_norm(x, weight=1, bias=0, eps=1e-5)",
        "Each line of the last axis with a mean of 0 and a variance of 1, times weight, plus bias.",
        |c| Ok(c.tensor(0)?.layer_norm(c.norm(3)?)?),
    ),
    whole(
        "rms_norm(x, weight=1, eps=1e-6, bias=None)",
        "Each line of the last axis over its root mean square, times weight, plus bias.",
        |c| Ok(c.tensor(0)?.rms_norm(c.norm(2)?)?),
    ),
    whole(
        "matmul(a, b, precision='exact', scale_a=None, scale_b=None, out_dtype=None, bias=None)",
        "The matrix product, times the scales, plus bias. precision is 'exact', 'tf32', 'bf16' or a relative error.",
        |c| Ok(c.tensor(0)?.matmul_with(c.values[1].factor(c.device)?, c.matmul(2)?)?),
    ),
    whole(
        "linear(x, w, bias=None, precision='exact', scale_a=None, scale_b=None, out_dtype=None)",
        "x @ w.T + bias, with the options of matmul.",
        |c| Ok(c.tensor(0)?.linear(c.values[1].factor(c.device)?, c.matmul(3)?)?),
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
    ),
    whole("dequantize(w)", "The values that quantized weights stand for.", |c| {
        match &c.values[0] {
            Value::Quantized(weights) => Ok(weights.dequantize()?),
            other => Err(other.refusal("what quantize gives")),
        }
    }),
];

impl Call<'_> {
    fn operand(&self, index: usize) -> Result<Operand> {
        self.values[index].operand(self.device)
    }

    /// A method whose two operands can change places, so that either may be a number.
    fn symmetric(
        &self,
        method: fn(&Tensor, Operand) -> warploom::Result<Tensor>,
    ) -> Result<Tensor> {
        let first = usize::from(matches!(self.values[0], Value::Scalar(_)));
        Ok(method(&self.tensor(first)?, self.operand(1 - first)?)?)
    }

    pub(crate) fn reduce(&self, axis: usize, keepdims: usize) -> Result<Reduce> {
        Ok(Reduce::over(self.values[axis].axes()?).keepdims(self.values[keepdims].flag()?))
    }

    fn variance(&self) -> Result<Variance> {
        Ok(Variance::over(self.reduce(1, 3)?).ddof(self.values[2].size()?))
    }

    fn norm(&self, eps: usize) -> Result<Norm> {
        let options = Norm::new().weight(self.operand(1)?).eps(real(self.values[eps].scalar()?));
        Ok(self.bias()?.into_iter().fold(options, Norm::bias))
    }

    fn bias(&self) -> Result<Option<Operand>> {
        self.named("bias").map(|bias| bias.operand(self.device)).transpose()
    }

    /// A precision, two scales and a dtype, and the bias.
    fn matmul(&self, first: usize) -> Result<Matmul> {
        let precision = self.values[first].precision()?;
        let scale = |at: usize| self.values[first + at].optional(|it| it.operand(self.device));
        let options = match (scale(1)?, scale(2)?) {
            (None, None) => Matmul::from(precision),
            (a, b) => Matmul::from(precision).scales(a.unwrap_or(1.into()), b.unwrap_or(1.into())),
        };
        let options = self.bias()?.into_iter().fold(options, Matmul::bias);
        Ok(self.values[first + 3].optional(Value::dtype)?.into_iter().fold(options, Matmul::dtype))
    }

    /// Without one, that of these numbers.
    fn dtype(&self, numbers: &[Scalar]) -> Result<DType> {
        self.named("dtype").map_or(Ok(natural_dtype(numbers)), Value::dtype)
    }

    /// `rand(2, 3)` and `rand((2, 3))` alike.
    fn sizes(&self) -> Result<Vec<usize>> {
        if let [only] = self.values[0].items() { only.shape() } else { self.values[0].shape() }
    }

    /// Without one, each call draws other numbers.
    fn seed(&self) -> Result<Operand> {
        let seed = self.values[1].optional(|seed| seed.operand(self.device))?;
        Ok(seed.unwrap_or_else(|| (RandomState::new().hash_one(()) as i64).into()))
    }

    fn random(&self) -> Result<Random> {
        Ok(Random::seed(self.seed()?).dtype(self.dtype(&[])?))
    }

    fn optional_tensor(&self, index: usize) -> Result<Option<Tensor>> {
        self.values[index].optional(|it| it.tensor(self.device))
    }
}

fn attention(call: &Call) -> Result<Tensor> {
    let mut options = Attention::new().causal(call.values[4].flag()?);
    options = call.optional_tensor(3)?.iter().fold(options, Attention::mask);
    options = call.values[5]
        .optional(Value::scalar)?
        .map(real)
        .into_iter()
        .fold(options, Attention::scale);
    options = call.values[6].optional(Value::size)?.into_iter().fold(options, Attention::window);
    options = call.optional_tensor(7)?.iter().fold(options, Attention::key_lengths);
    Ok(call.tensor(0)?.attention(&call.tensor(1)?, &call.tensor(2)?, options)?)
}

fn rotary(call: &Call) -> Result<Tensor> {
    let mut options = Rotary::new().interleaved(call.values[6].flag()?);
    options = call.optional_tensor(1)?.iter().fold(options, Rotary::positions);
    options = call.values[2]
        .optional(|it| it.operand(call.device))?
        .into_iter()
        .fold(options, Rotary::start);
    options =
        call.values[3].optional(Value::scalar)?.map(real).into_iter().fold(options, Rotary::base);
    options = call.optional_tensor(4)?.iter().fold(options, Rotary::frequencies);
    options = call.values[5].optional(Value::size)?.into_iter().fold(options, Rotary::depth);
    Ok(call.tensor(0)?.rotary(options)?)
}

fn gelu(call: &Call) -> Result<Tensor> {
    let form = match call.values[1].text()? {
        "none" => Gelu::Erf,
        "tanh" => Gelu::Tanh,
        _ => return Err(call.values[1].unfit("'none' or 'tanh'")),
    };
    Ok(call.tensor(0)?.gelu(form)?)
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

fn map(call: &Call) -> Result<Tensor> {
    let mut inputs = Vec::new();
    for pair in call.values[1].items() {
        inputs.push((pair.items()[0].text()?, pair.items()[1].operand(call.device)?));
    }
    Ok(Tensor::map(call.values[0].text()?, inputs)?)
}

fn clip(call: &Call) -> Result<Tensor> {
    let mut x = call.tensor(0)?;
    for (bound, limit) in call.values[1..].iter().zip([Tensor::maximum, Tensor::minimum]) {
        if let Some(bound) = bound.optional(|bound| bound.operand(call.device))? {
            x = limit(&x, bound)?;
        }
    }
    Ok(if call.named("min").or(call.named("max")).is_some() { x } else { x.copy()? })
}

fn concatenate(call: &Call) -> Result<Tensor> {
    let Value::Sequence(parts) = &call.values[0] else {
        return Err(call.values[0].refusal("a list of tensors"));
    };
    let axis = call.values[1].optional(Value::integer)?;
    let part = |part: &Value| {
        Ok(if axis.is_some() {
            part.tensor(call.device)?
        } else {
            part.tensor(call.device)?.reshape(-1)?
        })
    };
    Ok(Tensor::concatenate(
        &parts.iter().map(part).collect::<Result<Vec<_>>>()?,
        axis.unwrap_or(0),
    )?)
}

fn split(call: &Call) -> Result<Value> {
    let (sections, axis) = (call.values[1].size()?, call.values[2].integer()?);
    let x = call.tensor(0)?.swapaxes(0, axis)?;
    let length =
        x.shape()[0].checked_div(sections).filter(|it| it * sections == x.shape()[0] && *it > 0);
    let length = length.ok_or_else(|| {
        Fault::new(format!(
            "split: a size of {} does not make {sections} equal parts",
            x.shape()[0]
        ))
    })?;
    let part = |at: usize| {
        Ok(x.slice(Slice::from(at * length..(at + 1) * length))?.swapaxes(0, axis)?.into())
    };
    (0..sections).map(part).collect::<Result<_>>().map(Value::Sequence)
}

fn arange(call: &Call) -> Result<Tensor> {
    let (start, stop) = match (call.values[0].scalar()?, call.values[1].optional(Value::scalar)?) {
        (stop, None) => (Scalar::Int(0), stop),
        (start, Some(stop)) => (start, stop),
    };
    let step = call.values[2].scalar()?;
    Ok(call.device.arange(start, stop, step, call.dtype(&[start, stop, step])?)?)
}
