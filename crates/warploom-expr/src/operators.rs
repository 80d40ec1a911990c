//! Operators, and arithmetic on bare numbers.

use std::sync::LazyLock;

use warploom::{DType, Device, Scalar, Tensor};

use crate::error::Result;
use crate::labels::Labels;
use crate::value::{Value, real};

/// Applies elementwise `work` to `values`. If all are bare numbers the result is one too, computed
/// in 64 bits, so that `x * sqrt(2)` keeps both the dtype and the precision of `x`.
pub(crate) fn elementwise(
    values: &[Value],
    device: &Device,
    work: impl Fn(&[Value], &Device) -> Result<Tensor>,
) -> Result<Value> {
    static HOST: LazyLock<Device> = LazyLock::new(Device::cpu);
    if values.iter().any(|value| matches!(value, Value::Tensor(..) | Value::Sequence(_))) {
        let result = work(values, device)?;
        let labels = Labels::of(&result, Labels::broadcast(values));
        return Ok(Value::Tensor(result, labels));
    }
    let compute = |integers: DType| {
        let widened = |value: &Value| match *value {
            Value::Scalar(Scalar::Int(_)) => {
                value.tensor_as(Some(integers), &HOST).map(Value::from)
            }
            Value::Scalar(Scalar::Float(_)) => {
                value.tensor_as(Some(DType::F64), &HOST).map(Value::from)
            }
            _ => Ok(value.clone()),
        };
        work(&values.iter().map(widened).collect::<Result<Vec<_>>>()?, &HOST)
    };
    let result = compute(DType::I64)?;
    Ok(Value::Scalar(match result.dtype() {
        DType::Bool => Scalar::Bool(result.item()?),
        // What would wrap becomes a float.
        DType::I64 => match compute(DType::F64).and_then(|wide| Ok(wide.item::<f64>()?)) {
            Ok(wide) if wide.is_finite() && wide.abs() > i64::MAX as f64 => Scalar::Float(wide),
            _ => Scalar::Int(result.item()?),
        },
        DType::F64 => Scalar::Float(result.item()?),
        _ => Scalar::Float(compute(DType::F64)?.astype(DType::F64)?.item()?),
    }))
}

pub(crate) fn unary(operator: &str, value: Value, device: &Device) -> Result<Value> {
    elementwise(&[value], device, |values, device| {
        let x = values[0].tensor(device)?;
        Ok(match operator {
            "-" => x.try_neg()?,
            "~" => x.try_not()?,
            _ => x,
        })
    })
}

pub(crate) fn binary(
    operator: &str,
    left: Value,
    mut right: Value,
    device: &Device,
) -> Result<Value> {
    if operator == "@" {
        return Ok(Value::from(left.tensor(device)?.matmul(right.factor(device)?)?));
    }
    // As in Python, 2 ** -1 is a half, and a huge power does not wrap.
    if let ("**", Value::Scalar(base), Value::Scalar(Scalar::Int(power))) =
        (operator, &left, &right)
        && (*power < 0 || real(*base).abs().powf(*power as f64) >= i64::MAX as f64)
    {
        right = Value::Scalar(Scalar::Float(*power as f64));
    }
    elementwise(&[left, right], device, |values, device| match values[0] {
        Value::Scalar(number) => Ok(from_the_left(operator, number, &values[1].tensor(device)?)?),
        _ => Ok(apply(operator, &values[0].tensor(device)?, values[1].operand(device)?)?),
    })
}

fn apply(operator: &str, x: &Tensor, y: warploom::Operand) -> warploom::Result<Tensor> {
    match operator {
        "+" => x.try_add(y),
        "-" => x.try_sub(y),
        "*" => x.try_mul(y),
        "/" => x.try_div(y),
        "//" => x.floor_divide(y),
        "%" => x.try_rem(y),
        "**" => x.pow(y),
        "&" => x.try_bitand(y),
        "|" => x.try_bitor(y),
        "^" => x.try_bitxor(y),
        "<" => x.less(y),
        "<=" => x.less_equal(y),
        ">" => x.greater(y),
        ">=" => x.greater_equal(y),
        "==" => x.equal(y),
        _ => x.not_equal(y),
    }
}

fn from_the_left(operator: &str, number: Scalar, x: &Tensor) -> warploom::Result<Tensor> {
    match operator {
        "-" => number.try_sub(x),
        "/" => number.try_div(x),
        "//" => number.floor_divide(x),
        "%" => number.try_rem(x),
        "**" => number.pow(x),
        "<" => x.greater(number),
        "<=" => x.greater_equal(number),
        ">" => x.less(number),
        ">=" => x.less_equal(number),
        _ => apply(operator, x, number.into()),
    }
}
