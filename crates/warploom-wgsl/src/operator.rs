//! Literals, operators and built-in functions on one component.

use naga::{
    AtomicFunction, BinaryOperator, Literal, MathFunction, Scalar, ScalarKind, UnaryOperator,
};

use crate::{Printed, Unsupported, types};

pub(crate) fn literal(literal: Literal) -> Printed {
    Ok(match literal {
        Literal::Bool(v) => v.to_string(),
        Literal::U32(v) => format!("{v}u"),
        Literal::U64(v) => format!("{v}ull"),
        Literal::I32(v) => format!("(i32)({v}ll)"),
        Literal::I64(v) => format!("(i64)({}ull)", v as u64),
        Literal::F32(v) => format!("({v:e}f)"),
        Literal::F64(v) => format!("({v:e})"),
        _ => return Err(Unsupported::new("a 16-bit literal")),
    })
}

pub(crate) fn unary(op: UnaryOperator, scalar: Scalar, a: &str) -> String {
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

pub(crate) fn binary(op: BinaryOperator, scalar: Scalar, a: &str, b: &str) -> String {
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
            format!("({a} {symbol} safe_divisor({a}, {b}))")
        }
        (B::ShiftLeft, ScalarKind::Sint) => wrapping(scalar, a, symbol, &shift()),
        (B::ShiftLeft | B::ShiftRight, _) => format!("({a} {symbol} {})", shift()),
        (B::And | B::InclusiveOr, ScalarKind::Bool) => format!("(bool)({a} {symbol} {b})"),
        _ => format!("({a} {symbol} {b})"),
    }
}

pub(crate) fn convert(from: Scalar, to: Scalar, a: &str) -> Printed {
    let name = types::scalar(to)?;
    Ok(match (from.kind, to.kind) {
        (ScalarKind::Float, ScalarKind::Sint | ScalarKind::Uint) => format!("clamped_{name}({a})"),
        _ => format!("({name}){a}"),
    })
}

pub(crate) fn math(function: MathFunction, scalar: Scalar, args: &[String]) -> Printed {
    use MathFunction as M;
    let (float, ty, a) = (scalar.kind == ScalarKind::Float, types::scalar(scalar)?, &args[0]);
    let name = match function {
        M::Abs if float => "fabs",
        M::Abs if scalar.kind == ScalarKind::Uint => return Ok(a.clone()),
        M::Abs => return Ok(format!("({a} < 0 ? {} : {a})", wrapping(scalar, "0", "-", a))),
        M::Clamp => return Ok(format!("min(max({a}, {}), {})", args[1], args[2])),
        M::Sign => return Ok(format!("({ty})(({a} > 0) - ({a} < 0))")),
        M::Fract => return Ok(format!("({a} - floor({a}))")),
        M::CountLeadingZeros if scalar.width == 4 => return Ok(format!("({ty})__clz({a})")),
        M::CountOneBits if scalar.width == 4 => return Ok(format!("({ty})__popc({a})")),
        M::Min => "min",
        M::Max => "max",
        M::Cos => "cos",
        M::Cosh => "cosh",
        M::Sin => "sin",
        M::Sinh => "sinh",
        M::Tan => "tan",
        M::Tanh => "tanh",
        M::Acos => "acos",
        M::Asin => "asin",
        M::Atan => "atan",
        M::Atan2 => "atan2",
        M::Ceil => "ceil",
        M::Floor => "floor",
        M::Round => "rint",
        M::Trunc => "trunc",
        M::Ldexp => "ldexp",
        M::Exp => "exp",
        M::Exp2 => "exp2",
        M::Log => "log",
        M::Log2 => "log2",
        M::Pow => "pow",
        M::Fma => "fma",
        M::Sqrt => "sqrt",
        M::InverseSqrt => "rsqrt",
        other => return Err(Unsupported::new(format!("the built-in function {other:?}"))),
    };
    Ok(format!("{name}({})", args.join(", ")))
}

pub(crate) fn atomic(function: &AtomicFunction) -> Printed<&'static str> {
    Ok(match function {
        AtomicFunction::Add => "atomicAdd",
        AtomicFunction::Subtract => "atomicSub",
        AtomicFunction::And => "atomicAnd",
        AtomicFunction::ExclusiveOr => "atomicXor",
        AtomicFunction::InclusiveOr => "atomicOr",
        AtomicFunction::Min => "atomicMin",
        AtomicFunction::Max => "atomicMax",
        AtomicFunction::Exchange { compare: None } => "atomicExch",
        AtomicFunction::Exchange { .. } => {
            return Err(Unsupported::new("atomicCompareExchangeWeak"));
        }
    })
}
