//! The reference's arrays: `f64` values on the host, and the plainest loops over them.

use half::{bf16, f16};

use crate::DType;

#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub(crate) shape: Vec<usize>,
    pub(crate) values: Vec<f64>,
}

/// The value that a tensor of `dtype` holds for `x`: rounded, or truncated and wrapped.
pub(super) fn stored(x: f64, dtype: DType) -> f64 {
    let whole = x as i128;
    match dtype {
        DType::Bool => (x != 0.0).into(),
        DType::U8 => (whole as u8).into(),
        DType::I8 => (whole as i8).into(),
        DType::U16 => (whole as u16).into(),
        DType::I16 => (whole as i16).into(),
        DType::U32 => (whole as u32).into(),
        DType::I32 => (whole as i32).into(),
        DType::I64 => whole as i64 as f64,
        DType::E4M3 | DType::E5M2 => fp8_value(fp8_code(x, dtype), dtype),
        DType::F16 => f16::from_f32(x as f32).into(),
        DType::BF16 => bf16::from_f32(x as f32).into(),
        DType::F32 => (x as f32).into(),
        DType::F64 => x,
    }
}

/// What a code of a float of 8 bits would mean if all were finite.
fn fp8_size(code: u8, dtype: DType) -> f64 {
    let (steps, bias) = if dtype == DType::E4M3 { (8, 7) } else { (4, 15) };
    let (exponent, fraction) =
        (i32::from(code / steps), f64::from(code % steps) / f64::from(steps));
    (fraction + f64::from(exponent.min(1))) * 2f64.powi(exponent.max(1) - bias)
}

pub(super) fn fp8_value(code: u8, dtype: DType) -> f64 {
    let size = match (dtype, code & 0x7f) {
        (DType::E5M2, 0x7c) => f64::INFINITY,
        (DType::E5M2, 0x7d..) | (_, 0x7f) => f64::NAN,
        (_, size) => fp8_size(size, dtype),
    };
    if code < 0x80 { size } else { -size }
}

/// By a walk up the codes.
pub(super) fn fp8_code(x: f64, dtype: DType) -> u8 {
    let (size, last) = (f64::from(x as f32).abs(), if dtype == DType::E4M3 { 0x7f } else { 0x7c });
    let is_nearest = |&code: &u8| {
        let middle = (fp8_size(code, dtype) + fp8_size(code + 1, dtype)) / 2.0;
        size < middle || (size == middle && code % 2 == 0)
    };
    let code = if x.is_nan() { 0x7f } else { (0..last).find(is_nearest).unwrap_or(last) };
    code | u8::from(x.is_sign_negative()) << 7
}

impl Array {
    pub(crate) fn from_fn(shape: &[usize], mut value: impl FnMut(&[usize]) -> f64) -> Self {
        let mut index = vec![0; shape.len()];
        let next = |_| {
            let result = value(&index);
            for axis in (0..shape.len()).rev() {
                index[axis] = (index[axis] + 1) % shape[axis];
                if index[axis] > 0 {
                    break;
                }
            }
            result
        };
        Self { shape: shape.to_vec(), values: (0..shape.iter().product()).map(next).collect() }
    }

    pub(crate) fn line(values: &[f64]) -> Self {
        Self { shape: vec![values.len()], values: values.to_vec() }
    }

    /// The element at `index`, which broadcasts: it may have more axes, and any place along an
    /// axis of size one.
    pub(crate) fn at(&self, index: &[usize]) -> f64 {
        let own = index[index.len() - self.shape.len()..].iter().zip(&self.shape);
        self.values
            [own.fold(0, |place, (&at, &size)| place * size + if size == 1 { 0 } else { at })]
    }

    pub(crate) fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        Self { shape: self.shape.clone(), values: self.values.iter().map(|&x| change(x)).collect() }
    }

    /// `other` broadcasts to this array's shape.
    pub(crate) fn zip(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self::from_fn(&self.shape, |index| combine(self.at(index), other.at(index)))
    }

    pub(crate) fn reshaped(&self, shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), values: self.values.clone() }
    }

    /// The elements along `axes`, in row-major order, that share the rest of `index`.
    pub(crate) fn along(&self, axes: &[usize], index: &[usize]) -> Vec<f64> {
        let (sizes, mut index) =
            (axes.iter().map(|&axis| self.shape[axis]).collect::<Vec<_>>(), index.to_vec());
        let element = |within: &[usize]| {
            axes.iter().zip(within).for_each(|(&axis, &at)| index[axis] = at);
            self.at(&index)
        };
        Self::from_fn(&sizes, element).values
    }

    /// `reduce` of each line along `axes`, which keep size one.
    pub(crate) fn reduced(&self, axes: &[usize], reduce: impl Fn(&[f64]) -> f64) -> Self {
        let size = |(axis, &size)| if axes.contains(&axis) { 1 } else { size };
        Self::from_fn(&self.shape.iter().enumerate().map(size).collect::<Vec<_>>(), |index| {
            reduce(&self.along(axes, index))
        })
    }
}
