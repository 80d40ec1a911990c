//! Matches what a call was given with what a kernel declares.

use warploom_wgsl::{Buffer, Constant, Parameter, Scalar as Wgsl, ScalarKind, scalar_name};

use super::tensors::Argument;
use crate::backend::padded;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};
use crate::scalar::Scalar;

/// For each of the `declared` names, the value that was given for it. A member of a struct also goes
/// by the end of its path, if that fits no other.
pub(super) fn by_name<'d, T>(
    what: &str,
    declared: impl Iterator<Item = &'d str> + Clone,
    given: Vec<(&str, T)>,
) -> Result<Vec<Option<T>>> {
    let mut values: Vec<Option<T>> = declared.clone().map(|_| None).collect();
    for (name, value) in given {
        let is_end = |(_, path): &(usize, &str)| {
            path.strip_suffix(name).is_some_and(|start| start.ends_with('.'))
        };
        let mut ends = declared.clone().enumerate().filter(is_end);
        let place = match (declared.clone().position(|path| path == name), ends.next(), ends.next())
        {
            (Some(place), ..) | (None, Some((place, _)), None) => place,
            (None, Some((_, a)), Some((_, b))) => {
                return Err(error!(Argument, "{name} could be {a} or {b}"));
            }
            _ => {
                let known = declared.collect::<Vec<_>>().join(", ");
                let known =
                    if known.is_empty() { "it has none".into() } else { format!("it has {known}") };
                return Err(error!(Argument, "there is no {what} {name}; {known}"));
            }
        };
        ensure!(
            values[place].replace(value).is_none(),
            Argument,
            "the {what} {name} is given twice"
        );
    }
    Ok(values)
}

pub(super) fn missing(what: &str, name: &str) -> Error {
    error!(Argument, "the {what} {name} was not given")
}

/// The length of the buffer's array, if `argument` can be that buffer.
pub(super) fn length(buffer: &Buffer, argument: &Argument) -> Result<u32> {
    let Buffer { name, head_bytes, .. } = buffer;
    let (access, method) =
        if buffer.writes { ("read_write", "output") } else { ("read-only", "input") };
    ensure!(
        argument.writes() == buffer.writes,
        Argument,
        "{name} is {access}; pass it with {method}"
    );

    let (wanted, dtype) = (buffer.scalar.map_or(DType::U32, dtype_of), argument.tensor().dtype());
    let holds = || buffer.scalar.map_or("several types, as words".into(), scalar_name);
    ensure!(
        dtype == wanted,
        DType,
        "{name} holds {}, so it takes {wanted} and not {dtype}; convert it with astype",
        holds()
    );

    let (bytes, count) = (argument.bytes(), argument.tensor().size());
    let elements = |bytes: usize| bytes.div_ceil(dtype.size());
    if bytes == 0 && *head_bytes == 0 {
        return Ok(0);
    }
    // Only a struct with a large `@align` has more padding at its end than every buffer does.
    let least = if padded(bytes) < buffer.least_bytes {
        buffer.least_bytes
    } else {
        head_bytes + buffer.stride.unwrap_or(0)
    };
    ensure!(
        bytes >= least,
        Shape,
        "{name} needs {} elements or more, and has {count}",
        elements(least)
    );
    let Some(stride) = buffer.stride else { return Ok(0) };
    let rest = bytes - head_bytes;
    ensure!(
        rest.is_multiple_of(stride),
        Shape,
        "each item of {name} takes {} elements, and {} are not a whole number of items",
        elements(stride),
        elements(rest)
    );
    u32::try_from(rest / stride)
        .map_err(|_| error!(Unsupported, "{name} has 2^32 items or more, which WGSL cannot count"))
}

/// The dtype of a tensor that holds this type. `u64` has none, and shares the bits of `i64`.
fn dtype_of(scalar: Wgsl) -> DType {
    match scalar {
        Wgsl::F16 => DType::F16,
        Wgsl::F32 => DType::F32,
        Wgsl::F64 => DType::F64,
        Wgsl::I32 => DType::I32,
        Wgsl::U32 => DType::U32,
        Wgsl::BOOL => DType::Bool,
        _ => DType::I64,
    }
}

/// Refuses a value that `name`, of this type, cannot hold. A float may round, but not overflow.
fn check(name: &str, ty: Wgsl, value: Scalar) -> Result<()> {
    let (low, high) = dtype_of(ty).range().unwrap_or_default();
    let (fits, shown) = match (value, ty.kind) {
        (Scalar::Int(_) | Scalar::Float(_), ScalarKind::Float) => {
            let (exact, stored) = (value.to_f64(), value.rounded_to(dtype_of(ty)).to_f64());
            let stored = if ty == Wgsl::F32 { (stored as f32).into() } else { stored };
            (stored.is_finite() || !exact.is_finite(), format!("{exact:?}"))
        }
        (Scalar::Int(value), kind) => (
            (low..=high).contains(&value) && (kind == ScalarKind::Sint || value >= 0),
            value.to_string(),
        ),
        (Scalar::Bool(value), kind) => (kind != ScalarKind::Float, value.to_string()),
        (Scalar::Float(value), _) => (false, format!("{value:?}")),
    };
    ensure!(fits, DType, "{name} has the type {}, which does not hold {shown}", scalar_name(ty));
    Ok(())
}

pub(super) fn constant(constant: &Constant, value: Scalar) -> Result<f64> {
    check(&constant.name, constant.scalar, value).map(|()| value.to_f64())
}

/// Puts a parameter's values in their places among a launch's arguments.
pub(super) fn write(parameter: &Parameter, values: &[Scalar], arguments: &mut [u8]) -> Result<()> {
    let Parameter { name, used, scalars } = parameter;
    ensure!(
        values.len() == scalars.len(),
        Shape,
        "{name} takes {} numbers, not {}",
        scalars.len(),
        values.len()
    );
    for (&(offset, ty), &value) in scalars.iter().zip(values) {
        check(name, ty, value)?;
        let bits = match ty {
            Wgsl::F16 => half::f16::from_f64(value.to_f64()).to_bits().into(),
            _ => value.bits(dtype_of(ty).lane()),
        };
        if *used {
            let width = usize::from(ty.width);
            arguments[offset as usize..][..width].copy_from_slice(&bits.to_le_bytes()[..width]);
        }
    }
    Ok(())
}
