//! The rows of the table for tensors. Names and defaults are those of NumPy and PyTorch.

use std::hash::{BuildHasher, RandomState};

use warploom::nn::Gelu;
use warploom::{DType, Operand, Random, Reduce, Scalar, Slice, Tensor, Variance};

use crate::error::{Fault, Result};
use crate::table::{Call, Function, each, other, whole};
use crate::value::{Value, natural_dtype};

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
        Ok(c.tensor(0)?.where_(c.operand(1)?, c.operand(2)?)?)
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

    /// Without one, that of these numbers.
    fn dtype(&self, numbers: &[Scalar]) -> Result<DType> {
        self.named("dtype").map_or(Ok(natural_dtype(numbers)), Value::dtype)
    }

    /// `rand(2, 3)` and `rand((2, 3))` alike.
    fn sizes(&self) -> Result<Vec<usize>> {
        if let [only] = self.values[0].items() { only.shape() } else { self.values[0].shape() }
    }

    /// Without one, each call draws other numbers.
    pub(crate) fn seed(&self) -> Result<Operand> {
        let seed = self.values[1].optional(|seed| seed.operand(self.device))?;
        Ok(seed.unwrap_or_else(|| (RandomState::new().hash_one(()) as i64).into()))
    }

    fn random(&self) -> Result<Random> {
        Ok(Random::seed(self.seed()?).dtype(self.dtype(&[])?))
    }
}

fn gelu(call: &Call) -> Result<Tensor> {
    let form = match call.values[1].text()? {
        "none" => Gelu::Erf,
        "tanh" => Gelu::Tanh,
        _ => return Err(call.values[1].unfit("'none' or 'tanh'")),
    };
    Ok(call.tensor(0)?.gelu(form)?)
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
    let x = call.tensor(0)?;
    let known = -(x.ndim() as isize)..x.ndim() as isize;
    if !known.contains(&axis) {
        return Err(Fault::new(format!(
            "split: axis {axis} is out of range for the shape {:?}",
            x.shape()
        )));
    }
    let x = x.swapaxes(0, axis)?;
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
