//! Arithmetic on one scalar, which is held as its bits with zeros above them.
//!
//! Floats are computed in `f64` and rounded once, which for the basic operations is exact.

use half::f16;
use naga::{BinaryOperator as B, Literal, MathFunction as M, Scalar, ScalarKind, UnaryOperator};

pub(super) fn literal(literal: Literal) -> u64 {
    match literal {
        Literal::Bool(value) => value.into(),
        Literal::U32(value) => value.into(),
        Literal::I32(value) => (value as u32).into(),
        Literal::U64(value) => value,
        Literal::I64(value) => value as u64,
        Literal::F16(value) => value.to_bits().into(),
        Literal::F32(value) => value.to_bits().into(),
        Literal::F64(value) => value.to_bits(),
        _ => unreachable!("the subset has no other type"),
    }
}

fn real(ty: Scalar, bits: u64) -> f64 {
    match ty.width {
        2 => f16::from_bits(bits as u16).into(),
        4 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

fn rounded(ty: Scalar, value: f64) -> u64 {
    match ty.width {
        2 => f16::from_f32(value as f32).to_bits().into(),
        4 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// The value of an integer or a boolean.
fn whole(ty: Scalar, bits: u64) -> i128 {
    match (ty.kind, ty.width) {
        (ScalarKind::Sint, 4) => (bits as i32).into(),
        (ScalarKind::Sint, _) => (bits as i64).into(),
        _ => bits.into(),
    }
}

fn wrapped(ty: Scalar, value: i128) -> u64 {
    value as u64 & u64::MAX >> (64 - 8 * ty.width)
}

pub(super) fn unary(op: UnaryOperator, ty: Scalar, a: u64) -> u64 {
    match op {
        UnaryOperator::Negate if ty.kind == ScalarKind::Float => a ^ 1 << (8 * ty.width - 1),
        UnaryOperator::Negate => wrapped(ty, -whole(ty, a)),
        UnaryOperator::LogicalNot => a ^ 1,
        UnaryOperator::BitwiseNot => wrapped(ty, !whole(ty, a)),
    }
}

fn compare<T: PartialOrd>(op: B, a: T, b: T) -> u64 {
    u64::from(match op {
        B::Equal => a == b,
        B::NotEqual => a != b,
        B::Less => a < b,
        B::LessEqual => a <= b,
        B::Greater => a > b,
        _ => a >= b,
    })
}

#[inline]
pub(super) fn binary(op: B, ty: Scalar, a: u64, b: u64) -> u64 {
    if ty.kind == ScalarKind::Float {
        let (a, b) = (real(ty, a), real(ty, b));
        let value = match op {
            B::Add => a + b,
            B::Subtract => a - b,
            B::Multiply => a * b,
            B::Divide => a / b,
            B::Modulo => a % b,
            _ => return compare(op, a, b),
        };
        return rounded(ty, value);
    }
    let (a, b, shift) = (whole(ty, a), whole(ty, b), b & (8 * u64::from(ty.width) - 1));
    let value = match op {
        B::Add => a + b,
        B::Subtract => a - b,
        B::Multiply => a.wrapping_mul(b),
        B::Divide => a.checked_div(b).unwrap_or(a),
        B::Modulo => a.checked_rem(b).unwrap_or(0),
        B::And | B::LogicalAnd => a & b,
        B::InclusiveOr | B::LogicalOr => a | b,
        B::ExclusiveOr => a ^ b,
        B::ShiftLeft => a << shift,
        B::ShiftRight => a >> shift,
        _ => return compare(op, a, b),
    };
    wrapped(ty, value)
}

pub(super) fn convert(from: Scalar, to: Scalar, a: u64) -> u64 {
    match (from.kind == ScalarKind::Float, to.kind) {
        (true, ScalarKind::Bool) => (real(from, a) != 0.0).into(),
        (false, ScalarKind::Bool) => (a != 0).into(),
        (true, ScalarKind::Float) => rounded(to, real(from, a)),
        (false, ScalarKind::Float) if to.width < 8 => rounded(to, (whole(from, a) as f32).into()),
        (false, ScalarKind::Float) => rounded(to, whole(from, a) as f64),
        (false, _) => wrapped(to, whole(from, a)),
        // What is too large gives the largest float that the integer type holds.
        (true, kind) => {
            let signed = kind == ScalarKind::Sint;
            let end = 2f64.powi(8 * i32::from(to.width) - i32::from(signed));
            let most =
                if from.width == 8 { end.next_down() } else { (end as f32).next_down().into() };
            wrapped(to, real(from, a).clamp(if signed { -end } else { 0.0 }, most) as i128)
        }
    }
}

/// A function of an expanded shader, which ignores the operands that it does not take.
pub(super) fn math(function: M, ty: Scalar, operands: [u64; 3]) -> u64 {
    if ty.kind != ScalarKind::Float {
        let [a, b, c] = operands.map(|bits| whole(ty, bits));
        let value = match function {
            M::Abs => a.abs(),
            M::Min => a.min(b),
            M::Max => a.max(b),
            M::Clamp => a.max(b).min(c),
            M::CountLeadingZeros => (a as u32).leading_zeros().into(),
            _ => (a as u32).count_ones().into(),
        };
        return wrapped(ty, value);
    }
    let [a, b, c] = operands.map(|bits| real(ty, bits));
    let value = match function {
        M::Abs => a.abs(),
        M::Min => a.min(b),
        M::Max => a.max(b),
        M::Clamp => a.max(b).min(c),
        M::Fma if ty.width == 4 => (a as f32).mul_add(b as f32, c as f32).into(),
        M::Fma => a.mul_add(b, c),
        M::Ceil => a.ceil(),
        M::Floor => a.floor(),
        M::Round => a.round_ties_even(),
        M::Trunc => a.trunc(),
        M::Sqrt => a.sqrt(),
        M::InverseSqrt => a.sqrt().recip(),
        // In two steps, since the whole power may be beyond `f64` where the product is not.
        M::Ldexp => {
            let power = (operands[1] as i32).clamp(-2044, 2044);
            a * 2f64.powi(power / 2) * 2f64.powi(power - power / 2)
        }
        M::Exp => a.exp(),
        M::Exp2 => a.exp2(),
        M::Log => a.ln(),
        M::Log2 => a.log2(),
        M::Pow => a.powf(b),
        M::Sin => a.sin(),
        M::Cos => a.cos(),
        M::Tan => a.tan(),
        M::Asin => a.asin(),
        M::Acos => a.acos(),
        M::Atan => a.atan(),
        M::Atan2 => a.atan2(b),
        M::Sinh => a.sinh(),
        M::Cosh => a.cosh(),
        M::Tanh => a.tanh(),
        M::Asinh => a.asinh(),
        M::Acosh => a.acosh(),
        M::Atanh => a.atanh(),
        _ => unreachable!("an expanded shader has no other function"),
    };
    rounded(ty, value)
}
