//! Pixels as integers of the same order, among which NaN is the greatest. So order filters are exact on every driver,
//! and a minimum is the maximum of keys that are reversed. `keys.wgsl` is the same for GPUs.

use std::ops::{BitXor, Not};

use crate::codegen::Launch;
use crate::cpu::Value;
use crate::dtype::Lane;

pub(super) trait Key: Value + Ord + BitXor<Output = Self> + Not<Output = Self> {}

impl Key for u32 {}
impl Key for i32 {}
impl Key for i64 {}

/// The Rust type of a pixel.
pub(super) trait Keyed: Value {
    type Key: Key;

    fn to_key(self) -> Self::Key;
    fn from_key(key: Self::Key) -> Self;
    /// The sum, which for integers saturates.
    fn lifted(self, height: Self) -> Self;
}

macro_rules! keyed {
    ($($pixel:ty: $key:ty, $magnitude:expr, $sum:path;)*) => {$(
        impl Keyed for $pixel {
            type Key = $key;

            #[inline(always)]
            fn to_key(self) -> $key {
                let bits: $key = bytemuck::cast(self);
                bits ^ (bits >> (<$key>::BITS - 1) & $magnitude)
            }

            #[inline(always)]
            fn from_key(key: $key) -> Self {
                bytemuck::cast(key ^ (key >> (<$key>::BITS - 1) & $magnitude))
            }

            #[inline(always)]
            fn lifted(self, height: Self) -> Self {
                $sum(self, height)
            }
        }
    )*};
}

// A negative float's magnitude counts the wrong way.
keyed! {
    u32: u32, u32::MIN, u32::saturating_add;
    i32: i32, i32::default(), i32::saturating_add;
    i64: i64, i64::default(), i64::saturating_add;
    f32: i32, i32::MAX, f32::plus;
    f64: i64, i64::MAX, f64::plus;
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Rising,
    Falling,
}

impl Order {
    #[inline(always)]
    fn turned<K: Key>(self, key: K) -> K {
        key ^ if self == Self::Falling { !K::zero() } else { K::zero() }
    }

    #[inline(always)]
    pub(super) fn enter<P: Keyed>(self, pixel: P) -> P::Key {
        if pixel.is_unordered() { P::Key::HIGHEST } else { self.turned(pixel.to_key()) }
    }

    #[inline(always)]
    pub(super) fn leave<P: Keyed>(self, key: P::Key) -> P {
        P::from_key(self.turned(key))
    }

    /// The type of a pixel's key.
    pub(super) fn lane(pixel: Lane) -> Lane {
        match pixel {
            Lane::F32 => Lane::I32,
            Lane::F64 => Lane::I64,
            integer => integer,
        }
    }

    /// Defines `enter` and `leave`.
    pub(super) fn define(self, launch: &mut Launch, pixel: Lane) {
        let fraction = if pixel.is_float() { pixel.dtype().fraction_bits() } else { 0 };
        launch.body(include_str!("keys.wgsl")).word("falls", usize::from(self == Self::Falling));
        launch.constant("FRACTION", fraction).constant("SIGN", 8 * pixel.size() as u32 - 1);
    }
}
