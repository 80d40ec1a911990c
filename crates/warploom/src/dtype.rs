//! Element types, and how they combine.

use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};

use crate::error::{Error, ensure, error};

/// The type of a tensor's elements. It prints and parses under NumPy's names, such as `float32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// `bool`, one byte each.
    Bool,
    /// `u8`
    U8,
    /// `i8`
    I8,
    /// `u16`
    U16,
    /// `i16`
    I16,
    /// `u32`
    U32,
    /// `i32`
    I32,
    /// `i64`
    I64,
    /// A float of 8 bits that reaches 448 and has no infinity: `float8_e4m3fn`.
    E4M3,
    /// A float of 8 bits, the upper half of an `f16`: `float8_e5m2`.
    E5M2,
    /// IEEE half precision, [`f16`](struct@f16).
    F16,
    /// The upper half of an `f32`, [`bf16`].
    BF16,
    /// `f32`
    F32,
    /// `f64`
    F64,
}

impl DType {
    /// Every dtype: `Bool`, the integers and then the floats, each from small to large.
    pub const ALL: &'static [DType] = {
        use DType::*;
        &[Bool, U8, I8, U16, I16, U32, I32, I64, E4M3, E5M2, F16, BF16, F32, F64]
    };

    /// The bytes that one element takes.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 | Self::E4M3 | Self::E5M2 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        self.is_narrow_float() || matches!(self, Self::F32 | Self::F64)
    }

    /// Whether it computes in `f32`, and rounds when stored.
    pub(crate) const fn is_narrow_float(self) -> bool {
        self.is_fp8() || matches!(self, Self::F16 | Self::BF16)
    }

    pub(crate) const fn is_fp8(self) -> bool {
        matches!(self, Self::E4M3 | Self::E5M2)
    }

    /// The bits of a float's fraction.
    pub(crate) const fn fraction_bits(self) -> u32 {
        match self {
            Self::E5M2 => 2,
            Self::E4M3 => 3,
            Self::BF16 => 7,
            Self::F16 => 10,
            Self::F32 => 23,
            _ => 52,
        }
    }

    /// NumPy's name for the type.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::U8 => "uint8",
            Self::I8 => "int8",
            Self::U16 => "uint16",
            Self::I16 => "int16",
            Self::U32 => "uint32",
            Self::I32 => "int32",
            Self::I64 => "int64",
            Self::E4M3 => "float8_e4m3fn",
            Self::E5M2 => "float8_e5m2",
            Self::F16 => "float16",
            Self::BF16 => "bfloat16",
            Self::F32 => "float32",
            Self::F64 => "float64",
        }
    }

    /// The least and greatest value of a type that is not a float.
    pub(crate) const fn range(self) -> Option<(i64, i64)> {
        let bits = 8 * self.size() as u32;
        match self {
            Self::Bool => Some((0, 1)),
            Self::U8 | Self::U16 | Self::U32 => Some((0, (1 << bits) - 1)),
            _ if self.is_float() => None,
            _ => Some((i64::MIN >> (64 - bits), i64::MAX >> (64 - bits))),
        }
    }

    /// The smallest type that holds every integer from `low` to `high`.
    pub(crate) fn holding(low: i64, high: i64) -> Self {
        let holds = |dtype: &Self| dtype.range().is_some_and(|r| r.0 <= low && high <= r.1);
        Self::ALL.iter().copied().find(holds).unwrap_or(Self::I64)
    }

    /// The type in which tensors of these types meet. Floats of 8 bits meet no other type.
    pub(crate) fn common(dtypes: impl IntoIterator<Item = Self>) -> Result<Self, Error> {
        let mut dtypes = dtypes.into_iter();
        let first = dtypes.next().unwrap_or(Self::Bool);
        dtypes.try_fold(first, |a, b| {
            let meet = a == b || !(a.is_fp8() || b.is_fp8());
            ensure!(meet, DType, "{a} does not mix with {b}; convert one with astype");
            Ok(a.promote(b))
        })
    }

    /// The smallest type that has the values of both, as far as one has.
    pub(crate) fn promote(self, other: Self) -> Self {
        if self == other {
            return self;
        }
        match (self.range(), other.range()) {
            (Some(a), Some(b)) => Self::holding(a.0.min(b.0), a.1.max(b.1)),
            (None, Some(_)) => self,
            (Some(_), None) => other,
            (None, None) if self == Self::F64 || other == Self::F64 => Self::F64,
            (None, None) => Self::F32,
        }
    }

    /// The type of a mean, a quotient and the like.
    pub(crate) const fn or_f32(self) -> Self {
        if self.is_float() { self } else { Self::F32 }
    }

    /// The type that arithmetic on this one is done in.
    pub(crate) const fn lane(self) -> Lane {
        match self {
            Self::Bool | Self::U8 | Self::U16 | Self::U32 => Lane::U32,
            Self::I8 | Self::I16 | Self::I32 => Lane::I32,
            Self::I64 => Lane::I64,
            Self::E4M3 | Self::E5M2 | Self::F16 | Self::BF16 | Self::F32 => Lane::F32,
            Self::F64 => Lane::F64,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    /// Takes NumPy's names and Rust's: `float32` or `f32`.
    fn from_str(name: &str) -> Result<Self, Error> {
        let named =
            |dtype: &Self| dtype.name() == name || format!("{dtype:?}").to_lowercase() == name;
        Self::ALL.iter().copied().find(named).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|dtype| dtype.name()).collect();
            error!(DType, "unknown dtype {name:?}; the dtypes are {}", known.join(", "))
        })
    }
}

/// A type that values have in registers. A boolean is a `u32` that holds 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lane {
    U32,
    I32,
    I64,
    F32,
    F64,
}

impl Lane {
    pub(crate) const fn dtype(self) -> DType {
        match self {
            Self::U32 => DType::U32,
            Self::I32 => DType::I32,
            Self::I64 => DType::I64,
            Self::F32 => DType::F32,
            Self::F64 => DType::F64,
        }
    }

    pub(crate) const fn size(self) -> usize {
        self.dtype().size()
    }

    pub(crate) const fn is_float(self) -> bool {
        self.dtype().is_float()
    }
}

impl fmt::Display for Lane {
    /// The name in WGSL, and in Rust.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["u32", "i32", "i64", "f32", "f64"][*self as usize])
    }
}

/// A Rust type that tensors can hold.
pub trait Element: Copy + Send + Sync + 'static + sealed::Stored {
    /// The dtype of a tensor of this type.
    const DTYPE: DType;
}

pub(crate) mod sealed {
    /// How an element lies in memory.
    #[expect(unnameable_types, reason = "it seals `Element`")]
    pub trait Stored: bytemuck::NoUninit {
        /// A type of the same size for which any bits are valid.
        type Bits: bytemuck::Pod;

        /// The elements that `bits` stand for.
        fn from_stored(bits: Vec<Self::Bits>) -> Vec<Self>;
    }
}

macro_rules! elements {
    ($($ty:ty: $dtype:ident),*) => {$(
        impl Element for $ty {
            const DTYPE: DType = DType::$dtype;
        }

        impl sealed::Stored for $ty {
            type Bits = Self;

            fn from_stored(bits: Vec<Self>) -> Vec<Self> {
                bits
            }
        }
    )*};
}

elements!(u8: U8, i8: I8, u16: U16, i16: I16, u32: U32, i32: I32, i64: I64);
elements!(f16: F16, bf16: BF16, f32: F32, f64: F64);

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

impl sealed::Stored for bool {
    type Bits = u8;

    fn from_stored(bits: Vec<u8>) -> Vec<Self> {
        bits.into_iter().map(|byte| byte != 0).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::DType::{self, *};

    #[test]
    fn promotion_is_pytorchs() {
        for (a, b, want) in [
            (Bool, I8, I8),
            (Bool, U8, U8),
            (U8, I8, I16),
            (U16, I16, I32),
            (U8, I16, I16),
            (U32, I8, I64),
            (U8, U32, U32),
            (I64, F16, F16),
            (F16, BF16, F32),
            (BF16, F64, F64),
        ] {
            assert_eq!((a.promote(b), b.promote(a)), (want, want), "{a} with {b}");
        }
    }

    #[test]
    fn names_parse() {
        for &dtype in DType::ALL {
            assert_eq!(dtype.name().parse::<DType>().unwrap(), dtype);
        }
        assert_eq!("bf16".parse::<DType>().unwrap(), BF16);
        assert!("complex64".parse::<DType>().unwrap_err().to_string().contains("float32"));
    }
}
