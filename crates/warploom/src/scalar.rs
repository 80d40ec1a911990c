//! Numbers on the host.

use half::{bf16, f16};

use crate::dtype::{DType, Lane};
use crate::fp8::{E4M3, E5M2};

/// A number that takes the dtype of the tensor it meets. Rust's numbers and `bool` convert to it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// A truth value.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A floating-point number.
    Float(f64),
}

impl Scalar {
    /// The type in which this meets a tensor of type `dtype`.
    pub(crate) fn promote(self, dtype: DType) -> DType {
        match self {
            Self::Int(_) if dtype == DType::Bool => DType::I64,
            Self::Float(_) => dtype.or_f32(),
            _ => dtype,
        }
    }

    pub(crate) fn to_f64(self) -> f64 {
        match self {
            Self::Float(value) => value,
            _ => self.to_i64() as f64,
        }
    }

    pub(crate) fn to_i64(self) -> i64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value,
            Self::Float(value) => value as i64,
        }
    }

    /// The value that casting a tensor of this number to `dtype` gives.
    pub(crate) fn rounded_to(self, dtype: DType) -> Self {
        match (dtype, dtype.range()) {
            (DType::Bool, _) => Self::Bool(self.to_f64() != 0.0),
            (DType::E4M3, _) => Self::Float(E4M3::from_f32(self.to_f64() as f32).to_f32().into()),
            (DType::E5M2, _) => Self::Float(E5M2::from_f32(self.to_f64() as f32).to_f32().into()),
            (DType::F16, _) => Self::Float(f16::from_f64(self.to_f64()).into()),
            (DType::BF16, _) => Self::Float(bf16::from_f64(self.to_f64()).into()),
            (_, None) => Self::Float(self.to_f64()),
            (_, Some((low, high))) => {
                let whole = match (self, dtype) {
                    (Self::Float(value), DType::U32) => (value as u32).into(),
                    (Self::Float(value), _) if dtype != DType::I64 => (value as i32).into(),
                    _ => self.to_i64(),
                };
                Self::Int((whole.wrapping_sub(low) & high.wrapping_sub(low)).wrapping_add(low))
            }
        }
    }

    /// The value's bits in a register of type `lane`.
    pub(crate) fn bits(self, lane: Lane) -> u64 {
        match lane {
            Lane::U32 | Lane::I32 => (self.to_i64() as u32).into(),
            Lane::I64 => self.to_i64() as u64,
            Lane::F32 => (self.to_f64() as f32).to_bits().into(),
            Lane::F64 => self.to_f64().to_bits(),
        }
    }
}

macro_rules! conversions {
    ($variant:ident: $($ty:ty),*) => {$(
        impl From<$ty> for Scalar {
            fn from(value: $ty) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions!(Bool: bool);
conversions!(Int: u8, i8, u16, i16, u32, i32, i64);
conversions!(Float: f16, bf16, f32, f64);

impl From<usize> for Scalar {
    fn from(value: usize) -> Self {
        Self::Int(i64::try_from(value).unwrap_or(i64::MAX))
    }
}
