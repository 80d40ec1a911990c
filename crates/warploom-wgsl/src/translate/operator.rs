//! Literals, operators and built-in functions on one component.

use naga::{
    AtomicFunction, BinaryOperator, Literal, MathFunction, Scalar, ScalarKind, UnaryOperator,
};

use super::untranslatable;
use crate::error::Result;
use crate::layout::scalar_name;

pub(super) fn literal(literal: Literal) -> Result<String> {
    Ok(match literal {
        Literal::Bool(v) => v.to_string(),
        Literal::U32(v) => format!("{v}u"),
        Literal::U64(v) => format!("(u64){v}u"),
        Literal::I32(v) => format!("(i32){}u", v as u32),
        Literal::I64(v) => format!("(i64){}u", v as u64),
        Literal::F16(v) => format!("(f16){}", v.to_bits()),
        Literal::F32(v) if v.is_finite() => format!("({v:e}f)"),
        Literal::F64(v) if v.is_finite() => format!("({v:e})"),
        other => return Err(untranslatable(format_args!("the literal {other:?}"))),
    })
}

pub(super) fn unary(op: UnaryOperator, scalar: Scalar, a: &str) -> String {
    match op {
        UnaryOperator::Negate if scalar.kind == ScalarKind::Sint => wrapping(scalar, "0", "-", a),
        UnaryOperator::Negate => format!("(-{a})"),
        UnaryOperator::LogicalNot => format!("(!{a})"),
        UnaryOperator::BitwiseNot => format!("(~{a})"),
    }
}

/// Signed overflow is undefined in C, so signed arithmetic goes through the unsigned type.
fn wrapping(scalar: Scalar, a: &str, symbol: &str, b: &str) -> String {
    let bits = scalar.width * 8;
    format!("(i{bits})((u{bits}){a} {symbol} (u{bits}){b})")
}

pub(super) fn binary(op: BinaryOperator, scalar: Scalar, a: &str, b: &str) -> String {
    use BinaryOperator as B;
    let symbol = match op {
        B::Add => "+",
        B::Subtract => "-",
        B::Multiply => "*",
        B::Divide => "/",
        B::Modulo => "%",
        B::Equal => "==",
        B::NotEqual => "!=",
        B::Less => "<",
        B::LessEqual => "<=",
        B::Greater => ">",
        B::GreaterEqual => ">=",
        B::And => "&",
        B::ExclusiveOr => "^",
        B::InclusiveOr => "|",
        B::LogicalAnd => "&&",
        B::LogicalOr => "||",
        B::ShiftLeft => "<<",
        B::ShiftRight => ">>",
    };
    let shift = || format!("({b} & {}u)", scalar.width * 8 - 1);
    match (op, scalar.kind) {
        (B::Add | B::Subtract | B::Multiply, ScalarKind::Sint) => wrapping(scalar, a, symbol, b),
        (B::Modulo, ScalarKind::Float) => format!("fmod({a}, {b})"),
        (B::Divide | B::Modulo, ScalarKind::Sint | ScalarKind::Uint) => {
            format!("({a} {symbol} divisor_{}({a}, {b}))", scalar_name(scalar))
        }
        (B::ShiftLeft, ScalarKind::Sint) => wrapping(scalar, a, symbol, &shift()),
        (B::ShiftLeft | B::ShiftRight, _) => format!("({a} {symbol} {})", shift()),
        (B::And | B::InclusiveOr | B::ExclusiveOr, ScalarKind::Bool) => {
            format!("(bool)({a} {symbol} {b})")
        }
        _ => format!("({a} {symbol} {b})"),
    }
}

pub(super) fn convert(from: Scalar, to: Scalar, a: &str) -> String {
    let name = scalar_name(to);
    match (from.kind, to.kind) {
        (ScalarKind::Float, ScalarKind::Sint | ScalarKind::Uint) => {
            format!("{name}_from_{}({a})", scalar_name(from))
        }
        _ => format!("({name}){a}"),
    }
}

/// The components of type `to` that have the bits of these, the first in the lowest place.
pub(super) fn bitcast(from: Scalar, to: Scalar, components: &[String]) -> Vec<String> {
    let (given, wanted) = (8 * usize::from(from.width), 8 * usize::from(to.width));
    let carrier = format!("u{}", given.max(wanted).max(32));
    let bits = |value: &String| match from {
        Scalar::F32 | Scalar::F64 => format!("({carrier})bits_of_f{given}({value})"),
        _ => format!("({carrier})(u{}){value}", given.max(32)),
    };
    let component = |index: usize| {
        let bits = if given >= wanted {
            format!("({} >> {})", bits(&components[index * wanted / given]), index * wanted % given)
        } else {
            let parts = components[index * wanted / given..][..wanted / given]
                .iter()
                .zip((0..).step_by(given));
            let parts: Vec<_> =
                parts.map(|(part, shift)| format!("{} << {shift}", bits(part))).collect();
            format!("({})", parts.join(" | "))
        };
        match to {
            Scalar::F32 | Scalar::F64 => format!("f{wanted}_from_bits((u{wanted}){bits})"),
            _ => format!("({}){bits}", scalar_name(to)),
        }
    };
    (0..components.len() * given / wanted).map(component).collect()
}

/// A function of an expanded shader. Most have the same name in C.
pub(super) fn math(function: MathFunction, scalar: Scalar, args: &[String]) -> String {
    use MathFunction as M;
    let (float, ty, a) = (scalar.kind == ScalarKind::Float, scalar_name(scalar), &args[0]);
    let (min, max) = if float { ("fmin", "fmax") } else { ("min", "max") };
    let name = match function {
        M::Abs if float => "fabs",
        M::Abs if scalar.kind == ScalarKind::Uint => return a.clone(),
        M::Abs => return format!("({a} < 0 ? {} : {a})", wrapping(scalar, "0", "-", a)),
        M::Clamp => return format!("{min}({max}({a}, {}), {})", args[1], args[2]),
        M::CountLeadingZeros => return format!("({ty})leading_zeros({a})"),
        M::CountOneBits => return format!("({ty})one_bits({a})"),
        M::Min => min,
        M::Max => max,
        M::Round => "rint",
        M::InverseSqrt => "rsqrt",
        _ => &format!("{function:?}").to_lowercase(),
    };
    format!("{name}({})", args.join(", "))
}

pub(super) fn atomic(function: AtomicFunction) -> &'static str {
    match function {
        AtomicFunction::Add => "atomicAdd",
        AtomicFunction::Subtract => "atomicSub",
        AtomicFunction::And => "atomicAnd",
        AtomicFunction::ExclusiveOr => "atomicXor",
        AtomicFunction::InclusiveOr => "atomicOr",
        AtomicFunction::Min => "atomicMin",
        AtomicFunction::Max => "atomicMax",
        AtomicFunction::Exchange { compare: None } => "atomicExch",
        AtomicFunction::Exchange { .. } => "atomicCAS",
    }
}
