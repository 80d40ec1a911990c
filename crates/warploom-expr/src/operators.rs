//! Operators, and arithmetic on bare numbers.

use warploom::{DType, Device, Scalar, Tensor};

use crate::error::{Error, Result};
use crate::labels::Labels;
use crate::value::{HOST, Value, real};

/// Applies elementwise `work` to `values`. If all are bare numbers the result is one too, computed
/// in 64 bits, so that `x * sqrt(2)` keeps both the dtype and the precision of `x`.
pub(crate) fn elementwise(
    values: &[Value],
    device: &Device,
    work: impl Fn(&[Value], &Device) -> Result<Tensor>,
) -> Result<Value> {
    if values.iter().any(|value| matches!(value, Value::Tensor(..) | Value::Sequence(_))) {
        let result = work(values, device)?;
        let labels = Labels::of(&result, Labels::broadcast(values));
        return Ok(Value::Tensor(result, labels));
    }
    let computed = |integers: DType| {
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
    let result = computed(DType::I64)?;
    Ok(Value::Scalar(match result.dtype() {
        DType::Bool => Scalar::Bool(result.item()?),
        // What would wrap becomes a float.
        DType::I64 => match computed(DType::F64).and_then(|wide| Ok(wide.item::<f64>()?)) {
            Ok(wide) if wide.is_finite() && has_wrapped(result.item()?, wide) => {
                Scalar::Float(wide)
            }
            _ => Scalar::Int(result.item()?),
        },
        DType::F64 => Scalar::Float(result.item()?),
        _ => Scalar::Float(computed(DType::F64)?.astype(DType::F64)?.item()?),
    }))
}

/// As a float, a result at either end of the range is the same on both sides of it.
fn has_wrapped(whole: i64, wide: f64) -> bool {
    let end = i64::MAX as f64;
    wide.abs() > end || (wide.abs() == end && (whole < 0) != (wide < 0.0))
}

pub(crate) fn unary(operator: &str, value: Value, device: &Device) -> Result<Value> {
    elementwise(&[value], device, |values, device| compute(operator, values, device))
}

pub(crate) fn binary(
    operator: &str,
    left: Value,
    mut right: Value,
    device: &Device,
) -> Result<Value> {
    if operator == "@" {
        return compute(operator, &[left, right], device).map(Value::from);
    }
    // As in Python, 2 ** -1 is a half, and a huge power does not wrap.
    if let ("**", Value::Scalar(base), Value::Scalar(Scalar::Int(power))) =
        (operator, &left, &right)
        && (*power < 0 || real(*base).abs().powf(*power as f64) >= i64::MAX as f64)
    {
        right = Value::Scalar(Scalar::Float(*power as f64));
    }
    elementwise(&[left, right], device, |values, device| compute(operator, values, device))
}

/// One of Python's operators, on one operand or two. Numbers and the host's arrays go to `device`.
pub fn operate(
    operator: &str,
    operands: &[Value],
    device: &Device,
) -> std::result::Result<Tensor, Error> {
    Ok(compute(operator, operands, device)?)
}

fn compute(operator: &str, operands: &[Value], device: &Device) -> Result<Tensor> {
    let tensor = |at: usize| operands[at].tensor(device);
    Ok(match (operator, operands) {
        ("-", [_]) => tensor(0)?.try_neg()?,
        ("~", [_]) => tensor(0)?.try_not()?,
        (_, [_]) => tensor(0)?.copy()?,
        ("@", _) => tensor(0)?.matmul(operands[1].factor(device)?)?,
        (_, [Value::Scalar(number), _]) => from_the_left(operator, *number, &tensor(1)?)?,
        _ => apply(operator, &tensor(0)?, operands[1].operand(device)?)?,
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
