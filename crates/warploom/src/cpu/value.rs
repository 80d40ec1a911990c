//! Rust's types for lanes and dtypes, and the conversions between them.

use half::{bf16, f16};
use num_traits::AsPrimitive;

use crate::dtype::Lane;
use crate::expr::Func;
use crate::fp8::{E4M3, E5M2};

/// The Rust type of a [`Lane`].
pub(crate) trait Value:
    bytemuck::Pod
    + num_traits::Num
    + PartialOrd
    + Send
    + Sync
    + AsPrimitive<u32>
    + AsPrimitive<i32>
    + AsPrimitive<i64>
    + AsPrimitive<f32>
    + AsPrimitive<f64>
{
    const LANE: Lane;
    const LOWEST: Self;
    const HIGHEST: Self;

    /// Wraps, for integers.
    fn plus(self, other: Self) -> Self;
    /// Wraps, for integers.
    fn times(self, other: Self) -> Self;
    /// The nearest value of this type.
    fn nearest(value: impl Value) -> Self;
    fn map(func: Func, operands: [&[Self]; 3], out: &mut [Self]);

    #[inline(always)]
    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

macro_rules! values {
    ($($ty:ty: $lane:ident, $lowest:ident..$highest:ident, $plus:path, $times:path, $map:ident;)*) => {$(
        impl Value for $ty {
            const LANE: Lane = Lane::$lane;
            const LOWEST: Self = Self::$lowest;
            const HIGHEST: Self = Self::$highest;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }

            #[inline(always)]
            fn nearest(value: impl Value) -> Self {
                value.as_()
            }

            #[inline(always)]
            fn map(func: Func, operands: [&[Self]; 3], out: &mut [Self]) {
                func.$map(operands, out);
            }
        }
    )*};
}

values! {
    u32: U32, MIN..MAX, u32::wrapping_add, u32::wrapping_mul, map_integers;
    i32: I32, MIN..MAX, i32::wrapping_add, i32::wrapping_mul, map_integers;
    i64: I64, MIN..MAX, i64::wrapping_add, i64::wrapping_mul, map_integers;
    f32: F32, NEG_INFINITY..INFINITY, std::ops::Add::add, std::ops::Mul::mul, map_reals;
    f64: F64, NEG_INFINITY..INFINITY, std::ops::Add::add, std::ops::Mul::mul, map_reals;
}

/// How a dtype lies in memory.
pub(super) trait Stored: Copy {
    type Lane: Value;

    fn widened(self) -> Self::Lane;
    /// Rounds or wraps a value of any lane.
    fn narrow(value: impl Value) -> Self;
}

/// A `bool`, for which any byte is valid.
#[derive(Clone, Copy)]
pub(super) struct Flag(u8);

macro_rules! stored {
    ($($ty:ty: $lane:ty, |$stored:ident| $widen:expr, |$value:ident| $narrow:expr;)*) => {$(
        impl Stored for $ty {
            type Lane = $lane;

            #[inline(always)]
            fn widened(self) -> $lane {
                let $stored = self;
                $widen
            }

            #[inline(always)]
            fn narrow($value: impl Value) -> Self {
                $narrow
            }
        }
    )*};
}

stored! {
    Flag: u32, |x| x.0.min(1).into(), |x| Flag((!x.is_zero()).into());
    u8: u32, |x| x.into(), |x| i32::nearest(x) as u8;
    i8: i32, |x| x.into(), |x| i32::nearest(x) as i8;
    u16: u32, |x| x.into(), |x| i32::nearest(x) as u16;
    i16: i32, |x| x.into(), |x| i32::nearest(x) as i16;
    u32: u32, |x| x, |x| u32::nearest(x);
    i32: i32, |x| x, |x| i32::nearest(x);
    i64: i64, |x| x, |x| i64::nearest(x);
    E4M3: f32, |x| x.to_f32(), |x| E4M3::from_f32(f32::nearest(x));
    E5M2: f32, |x| x.to_f32(), |x| E5M2::from_f32(f32::nearest(x));
    f16: f32, |x| from_f16(x.to_bits().into()), |x| f16::from_bits(to_f16(f32::nearest(x)) as u16);
    bf16: f32, |x| f32::from_bits(u32::from(x.to_bits()) << 16), |x| bf16::from_bits(to_bf16(f32::nearest(x)) as u16);
    f32: f32, |x| x, |x| f32::nearest(x);
    f64: f64, |x| x, |x| f64::nearest(x);
}

// The `half` crate's conversions branch, which keeps a loop from vectorising.

#[inline(always)]
fn from_f16(bits: u32) -> f32 {
    let size = bits & 0x7fff;
    let normal = (size << 13) + if size >= 0x7c00 { 0x7000_0000 } else { 0x3800_0000 };
    let denormal = (size as i32 as f32 / 16_777_216.0).to_bits();
    f32::from_bits(if size < 0x400 { denormal } else { normal } | (bits & 0x8000) << 16)
}

#[inline(always)]
fn to_f16(x: f32) -> u32 {
    let size = x.abs().to_bits();
    let normal = size.wrapping_sub(0x3800_0000).wrapping_add(0xfff + (size >> 13 & 1)) >> 13;
    // Adding a half leaves the denormal's bits, rounded, at the bottom of the sum's.
    let denormal = (x.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let bits = if size < 0x3880_0000 { denormal } else { normal.min(0x7c00) };
    (if x.is_nan() { 0x7e00 } else { bits }) | x.to_bits() >> 16 & 0x8000
}

#[inline(always)]
fn to_bf16(x: f32) -> u32 {
    let bits = x.to_bits();
    if x.is_nan() { 0x7fc0 } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16 }
}

/// Evaluates `$body` with `$T` as the Rust type of a lane.
macro_rules! with_lane {
    ($lane:expr, $T:ident => $body:expr) => {
        $crate::cpu::with_type!($lane, Lane, $T => $body; U32 u32, I32 i32, I64 i64, F32 f32, F64 f64)
    };
}

/// Evaluates `$body` with `$S` as the [`Stored`] type of a dtype.
macro_rules! with_stored {
    ($dtype:expr, $S:ident => $body:expr) => {
        $crate::cpu::with_type!($dtype, DType, $S => $body;
            Bool $crate::cpu::value::Flag, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, I64 i64,
            E4M3 $crate::fp8::E4M3, E5M2 $crate::fp8::E5M2, F16 half::f16, BF16 half::bf16, F32 f32, F64 f64)
    };
}

macro_rules! with_type {
    ($value:expr, $Enum:ident, $T:ident => $body:expr; $($variant:ident $ty:ty),*) => {
        match $value {
            $($crate::dtype::$Enum::$variant => {
                type $T = $ty;
                $body
            })*
        }
    };
}

pub(super) use with_stored;
pub(crate) use {with_lane, with_type};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_conversions_agree_with_the_half_crate() {
        let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        for bits in 0..=u16::MAX {
            assert!(same(f16::from_bits(bits).widened(), f16::from_bits(bits).to_f32()));
        }
        for x in
            (0..=u32::MAX).step_by(0x1000).flat_map(|bits| [bits, bits + 1]).map(f32::from_bits)
        {
            assert!(same(f16::narrow(x).to_f32(), f16::from_f32(x).to_f32()), "{x:e}");
            assert!(same(bf16::narrow(x).to_f32(), bf16::from_f32(x).to_f32()), "{x:e}");
        }
    }
}
