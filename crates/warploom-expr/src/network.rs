//! The rows of the table for convolutional networks. The signatures are close to those of `torch.nn.functional`.

use warploom::nn::{AvgPool, Conv, MaxPool, Norm};

use crate::error::Result;
use crate::options::{about, per_axis, set};
use crate::table::{Call, Function, whole};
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
    let options =
        Conv::from(call.named("bias").map(|it| it.tensor(call.device)).transpose()?.as_ref());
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
    set!(call, Norm::new(); weight: operand, bias: operand, eps: |it: &Value| it.scalar().map(real))
}
