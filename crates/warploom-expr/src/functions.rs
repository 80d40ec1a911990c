//! The one table of functions. A row is a signature, as Python would write it, and a call of the
//! library. Names and defaults are those of NumPy, SciPy and PyTorch.

use std::hash::{BuildHasher, RandomState};

use warploom::{
    Attention, Device, Gelu, Matmul, Norm, Operand, Quantization, Quantized, Random, Reduce,
    Rotary, Scalar, Tensor, Variance,
};

use crate::error::Result;
use crate::value::{Value, real};
use crate::{image, network, stats};

/// The values of a function's parameters, in order.
pub(crate) struct Call<'a> {
    pub(crate) function: &'a Function,
    pub(crate) values: &'a [Value],
    pub(crate) device: &'a Device,
}

pub(crate) struct Function {
    signature: &'static str,
    pub(crate) run: Run,
}

pub(crate) enum Run {
    /// Bare numbers give a bare number.
    Each(fn(&Call) -> Result<Tensor>),
    Whole(fn(&Call) -> Result<Tensor>),
    /// What it gives is no tensor.
    Other(fn(&Call) -> Result<Value>),
}

impl Function {
    pub(crate) fn name(&self) -> &'static str {
        self.signature.split('(').next().unwrap_or_default()
    }

    /// Each parameter's name, and the text of its default. `*name` takes all positional arguments,
    /// and `**name` all other keywords, as pairs of a name and a value.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
        let list = self.signature[self.name().len() + 1..self.signature.len() - 1].split(", ");
        list.map(|parameter| {
            parameter
                .split_once('=')
                .map_or((parameter, None), |(name, default)| (name, Some(default)))
        })
    }

    pub(crate) fn signature(&self) -> &'static str {
        self.signature
    }
}

/// Every function, as Python would declare it.
pub fn signatures() -> impl Iterator<Item = &'static str> {
    all().map(Function::signature)
}

pub(crate) fn all() -> impl Iterator<Item = &'static Function> {
    [FUNCTIONS, network::FUNCTIONS, image::FUNCTIONS, stats::FUNCTIONS].into_iter().flatten()
}

const fn each(signature: &'static str, run: fn(&Call) -> Result<Tensor>) -> Function {
    Function { signature, run: Run::Each(run) }
}

pub(crate) const fn whole(signature: &'static str, run: fn(&Call) -> Result<Tensor>) -> Function {
    Function { signature, run: Run::Whole(run) }
}

pub(crate) const fn other(signature: &'static str, run: fn(&Call) -> Result<Value>) -> Function {
    Function { signature, run: Run::Other(run) }
}

macro_rules! unary {
    ($name:ident) => {
        each(concat!(stringify!($name), "(x)"), |c| Ok(c.tensor(0)?.$name()?))
    };
}

macro_rules! reduction {
    ($name:ident) => {
        whole(concat!(stringify!($name), "(x, axis=None, keepdims=False)"), |c| {
            Ok(c.tensor(0)?.$name(c.reduce(1, 2)?)?)
        })
    };
}

const FUNCTIONS: &[Function] = &[
    unary!(abs),
    unary!(sign),
    unary!(sqrt),
    unary!(rsqrt),
    unary!(exp),
    unary!(expm1),
    unary!(log),
    unary!(log1p),
    unary!(log2),
    unary!(sin),
    unary!(cos),
    unary!(tanh),
    unary!(erf),
    unary!(floor),
    unary!(ceil),
    unary!(round),
    unary!(isnan),
    unary!(isfinite),
    unary!(relu),
    unary!(sigmoid),
    unary!(silu),
    each("gelu(x, approximate='none')", gelu),
    each("minimum(x, y)", |c| c.symmetric(Tensor::minimum)),
    each("maximum(x, y)", |c| c.symmetric(Tensor::maximum)),
    each("clip(x, min=None, max=None)", clip),
    each("where(condition, x, y)", |c| Ok(c.tensor(0)?.select(c.operand(1)?, c.operand(2)?)?)),
    whole("map(expression, **inputs)", map),
    whole("astype(x, dtype)", |c| c.values[0].tensor_as(Some(c.values[1].dtype()?), c.device)),
    whole("reshape(x, shape)", |c| Ok(c.tensor(0)?.reshape(c.values[1].integers()?)?)),
    whole("transpose(x, axes=None)", |c| match c.values[1].optional(Value::integers)? {
        Some(axes) => Ok(c.tensor(0)?.transpose(axes)?),
        None => Ok(c.tensor(0)?.t()),
    }),
    whole("broadcast_to(x, shape)", |c| Ok(c.tensor(0)?.broadcast_to(c.values[1].shape()?)?)),
    whole("concatenate(parts, axis=0)", concatenate),
    whole("take(x, indices, axis=None)", |c| match c.values[2].optional(Value::integer)? {
        Some(axis) => Ok(c.tensor(0)?.take(&c.tensor(1)?, axis)?),
        None => Ok(c.tensor(0)?.reshape(-1)?.take(&c.tensor(1)?, 0)?),
    }),
    whole("flip(x, axis=None)", |c| Ok(c.tensor(0)?.flip(c.values[1].axes()?)?)),
    whole("zeros(shape, dtype='float32')", |c| {
        Ok(c.device.zeros(c.values[0].shape()?, c.values[1].dtype()?)?)
    }),
    whole("ones(shape, dtype='float32')", |c| {
        Ok(c.device.ones(c.values[0].shape()?, c.values[1].dtype()?)?)
    }),
    whole("full(shape, fill_value, dtype='float32')", |c| {
        Ok(c.device.full(c.values[0].shape()?, c.values[1].scalar()?, c.values[2].dtype()?)?)
    }),
    whole("arange(start, stop=None, step=1, dtype='float32')", arange),
    whole("rand(*sizes, seed=None, dtype='float32')", |c| {
        Ok(c.device.rand(c.sizes()?, c.random()?)?)
    }),
    whole("randn(*sizes, seed=None, dtype='float32')", |c| {
        Ok(c.device.randn(c.sizes()?, c.random()?)?)
    }),
    reduction!(sum),
    reduction!(mean),
    reduction!(min),
    reduction!(max),
    reduction!(prod),
    reduction!(argmin),
    reduction!(argmax),
    whole("var(x, axis=None, ddof=0, keepdims=False)", |c| Ok(c.tensor(0)?.var(c.variance()?)?)),
    whole("std(x, axis=None, ddof=0, keepdims=False)", |c| Ok(c.tensor(0)?.std(c.variance()?)?)),
    whole("softmax(x, axis=-1)", |c| Ok(c.tensor(0)?.softmax(c.values[1].integer()?)?)),
    whole("log_softmax(x, axis=-1)", |c| Ok(c.tensor(0)?.log_softmax(c.values[1].integer()?)?)),
    whole("layer_norm(x, weight=1, bias=0, eps=1e-5)", |c| {
        Ok(c.tensor(0)?.layer_norm(c.norm(3)?.bias(c.operand(2)?))?)
    }),
    whole("rms_norm(x, weight=1, eps=1e-6)", |c| Ok(c.tensor(0)?.rms_norm(c.norm(2)?)?)),
    whole("matmul(a, b, precision='exact', scale_a=None, scale_b=None, out_dtype=None)", |c| {
        Ok(c.tensor(0)?.matmul_with(c.values[1].factor(c.device)?, c.matmul(2)?)?)
    }),
    whole(
        "linear(x, w, bias=None, precision='exact', scale_a=None, scale_b=None, out_dtype=None)",
        |c| {
            let bias = c.values[2].optional(|bias| bias.operand(c.device))?;
            let options = bias.into_iter().fold(c.matmul(3)?, Matmul::bias);
            Ok(c.tensor(0)?.linear(c.values[1].factor(c.device)?, options)?)
        },
    ),
    whole(
        "attention(q, k, v, mask=None, causal=False, scale=None, window=None, key_lengths=None)",
        attention,
    ),
    whole(
        "rotary(x, positions=None, start=None, base=None, frequencies=None, depth=None, interleaved=False)",
        rotary,
    ),
    whole("categorical(logits, seed=None)", |c| Ok(c.tensor(0)?.categorical(c.seed()?)?)),
    other("quantize(w, bits=4, group_size=128)", quantize),
    whole("dequantize(w)", |c| match &c.values[0] {
        Value::Quantized(weights) => Ok(weights.dequantize()?),
        other => Err(other.refusal("what quantize gives")),
    }),
];

impl Call<'_> {
    /// The value of a parameter, if the function has it and it is not `None`.
    pub(crate) fn named(&self, name: &str) -> Option<&Value> {
        let place = self.function.parameters().position(|parameter| parameter.0 == name)?;
        Some(&self.values[place]).filter(|value| !matches!(value, Value::None))
    }

    pub(crate) fn tensor(&self, index: usize) -> Result<Tensor> {
        self.values[index].tensor(self.device)
    }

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
        Ok(Norm::new().weight(self.operand(1)?).eps(real(self.values[eps].scalar()?)))
    }

    /// A precision, two scales and a dtype.
    fn matmul(&self, first: usize) -> Result<Matmul> {
        let precision = self.values[first].precision()?;
        let scale = |at: usize| self.values[first + at].optional(|it| it.operand(self.device));
        let options = match (scale(1)?, scale(2)?) {
            (None, None) => Matmul::from(precision),
            (a, b) => Matmul::from(precision).scales(a.unwrap_or(1.into()), b.unwrap_or(1.into())),
        };
        Ok(self.values[first + 3].optional(Value::dtype)?.into_iter().fold(options, Matmul::dtype))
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
        Ok(Random::seed(self.seed()?).dtype(self.values[2].dtype()?))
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
        _ => return Err(call.values[1].refusal("'none' or 'tanh'")),
    };
    Ok(call.tensor(0)?.gelu(form)?)
}

fn quantize(call: &Call) -> Result<Value> {
    let quantization = match call.values[1].integer()? {
        4 => Quantization::int4,
        8 => Quantization::int8,
        _ => return Err(call.values[1].refusal("4 or 8")),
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
    Ok(x)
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

fn arange(call: &Call) -> Result<Tensor> {
    let (start, stop) = match (call.values[0].scalar()?, call.values[1].optional(Value::scalar)?) {
        (stop, None) => (Scalar::Int(0), stop),
        (start, Some(stop)) => (start, stop),
    };
    Ok(call.device.arange(start, stop, call.values[2].scalar()?, call.values[3].dtype()?)?)
}
