//! Inputs for a case, and the comparison of its results.

use super::array::{Array, fp8_code, fp8_value, stored};
use crate::error::{ensure, error};
use crate::{DType, Device, Result, Slice, Tensor, bf16, f16};

/// SplitMix64.
pub(crate) struct Random(u64);

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// At least zero and below one.
    pub(crate) fn fraction(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let x = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((x ^ x >> 31) >> 11) as f64 / (1u64 << 53) as f64
    }
}

pub(crate) struct Trial {
    pub(crate) device: Device,
    pub(crate) random: Random,
}

/// The relative error that a result may have: a few roundings of its type.
pub(crate) fn tolerance(dtype: DType) -> f64 {
    match dtype {
        DType::E5M2 => 0.25,
        DType::E4M3 => 0.125,
        DType::BF16 => 8e-3,
        DType::F16 => 1e-3,
        DType::F32 => 2e-6,
        DType::F64 => 1e-13,
        _ => 0.0,
    }
}

impl Trial {
    pub(crate) fn new(device: &Device, seed: u64) -> Self {
        Self { device: device.clone(), random: Random::new(seed) }
    }

    /// Floats within 2, or integers within 100, that `dtype` holds exactly.
    pub(crate) fn array(&mut self, shape: &[usize], dtype: DType) -> Array {
        Array::from_fn(shape, |_| {
            let x = 2.0 * self.random.fraction() - 1.0;
            match dtype {
                DType::Bool => (x > 0.0).into(),
                DType::U8 | DType::U16 | DType::U32 => stored(100.0 * x.abs(), dtype),
                _ => stored(x * if dtype.is_float() { 2.0 } else { 100.0 }, dtype),
            }
        })
    }

    pub(crate) fn upload(&self, array: &Array, dtype: DType) -> Result<Tensor> {
        let bytes = |x: f64| match dtype {
            DType::E4M3 | DType::E5M2 => fp8_code(x, dtype).into(),
            DType::F16 => f16::from_f32(x as f32).to_bits().into(),
            DType::BF16 => bf16::from_f32(x as f32).to_bits().into(),
            DType::F32 => (x as f32).to_bits().into(),
            DType::F64 => x.to_bits(),
            _ => x as i64 as u64,
        };
        let bytes: Vec<u8> = array
            .values
            .iter()
            .flat_map(|&x| bytes(x).to_le_bytes().into_iter().take(dtype.size()))
            .collect();
        Tensor::from_bytes(&bytes, dtype, &array.shape, &self.device)
    }

    /// A packed random tensor, and its values.
    pub(crate) fn input(&mut self, shape: &[usize], dtype: DType) -> Result<(Tensor, Array)> {
        let array = self.array(shape, dtype);
        Ok((self.upload(&array, dtype)?, array))
    }

    /// The same as a view that is transposed, flipped, offset and has gaps. The gaps hold NaN, or
    /// an integer that no input has, so that reading one shows.
    pub(crate) fn awkward(&mut self, shape: &[usize], dtype: DType) -> Result<(Tensor, Array)> {
        let array = self.array(shape, dtype);
        let gap = if dtype.is_float() { f64::NAN } else { 127.0 };
        let spaced = |axis: usize| axis == 0 || axis + 1 == shape.len();
        let size = |axis: usize| if spaced(axis) { 2 * shape[axis] + 1 } else { shape[axis] };
        let whole =
            Array::from_fn(&(0..shape.len()).rev().map(size).collect::<Vec<_>>(), |reversed| {
                let place = |(axis, &at): (usize, &usize)| {
                    if spaced(axis) {
                        (at % 2 == 1).then(|| shape[axis] - 1 - at / 2)
                    } else {
                        Some(at)
                    }
                };
                reversed
                    .iter()
                    .rev()
                    .enumerate()
                    .map(place)
                    .collect::<Option<Vec<_>>>()
                    .map_or(gap, |index| array.at(&index))
            });
        let slice =
            |axis| if spaced(axis) { Slice::Range(Some(-2), Some(0), -2) } else { Slice::every(1) };
        Ok((
            self.upload(&whole, dtype)?
                .t()
                .slice((0..shape.len()).map(slice).collect::<Vec<_>>())?,
            array,
        ))
    }

    /// The values of a tensor, converted on the host.
    pub(crate) fn download(&self, tensor: &Tensor) -> Result<Array> {
        let dtype = tensor.dtype();
        let value = |bytes: &[u8]| {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            match dtype {
                DType::E4M3 | DType::E5M2 => fp8_value(bits as u8, dtype),
                DType::F16 => f16::from_bits(bits as u16).into(),
                DType::BF16 => bf16::from_bits(bits as u16).into(),
                DType::F32 => f32::from_bits(bits as u32).into(),
                DType::F64 => f64::from_bits(bits),
                DType::Bool | DType::I64 => bits as i64 as f64,
                _ => stored(bits as f64, dtype),
            }
        };
        Ok(Array {
            shape: tensor.shape().to_vec(),
            values: tensor.to_bytes()?.chunks(dtype.size()).map(value).collect(),
        })
    }

    /// Requires each element within its dtype's tolerance of its size plus the mean size.
    pub(crate) fn check(&self, got: &Tensor, dtype: DType, want: &Array) -> Result<()> {
        let finite: Vec<f64> =
            want.values.iter().map(|x| x.abs()).filter(|x| x.is_finite()).collect();
        self.check_above(got, dtype, want, finite.iter().sum::<f64>() / finite.len().max(1) as f64)
    }

    /// Requires each element within its dtype's tolerance of its size plus `floor`.
    pub(crate) fn check_above(
        &self,
        got: &Tensor,
        dtype: DType,
        want: &Array,
        floor: f64,
    ) -> Result<()> {
        ensure!(got.dtype() == dtype, DType, "got {}, wanted {dtype}", got.dtype());
        compare(&self.download(got)?, &want.map(|x| stored(x, dtype)), tolerance(dtype), floor)
    }

    /// Requires each element to be exactly what `dtype` holds for it.
    pub(crate) fn check_exact(&self, got: &Tensor, dtype: DType, want: &Array) -> Result<()> {
        ensure!(got.dtype() == dtype, DType, "got {}, wanted {dtype}", got.dtype());
        compare(&self.download(got)?, &want.map(|x| stored(x, dtype)), 0.0, 0.0)
    }
}

/// NaN and the infinities match only themselves.
fn compare(got: &Array, want: &Array, tolerance: f64, floor: f64) -> Result<()> {
    ensure!(
        got.shape == want.shape,
        Shape,
        "got the shape {:?}, wanted {:?}",
        got.shape,
        want.shape
    );
    let close = |got: f64, want: f64| match want.is_finite() {
        true => (got - want).abs() <= tolerance * (want.abs() + floor),
        false => got == want || (got.is_nan() && want.is_nan()),
    };
    let wrong: Vec<usize> =
        (0..want.values.len()).filter(|&at| !close(got.values[at], want.values[at])).collect();
    wrong.first().map_or(Ok(()), |&at| {
        let (count, total, got, want) =
            (wrong.len(), want.values.len(), got.values[at], want.values[at]);
        Err(error!(Driver, "{count} of {total} are wrong; element {at} is {got:e}, not {want:e}"))
    })
}

#[cfg(test)]
mod tests {
    use super::{Array, compare};

    #[test]
    fn the_comparison_can_fail() {
        let passes = |got: f64, want: f64| {
            compare(&Array::line(&[got]), &Array::line(&[want]), 1e-3, 1.0).is_ok()
        };
        assert!(
            passes(1.001, 1.0)
                && passes(f64::NAN, f64::NAN)
                && passes(f64::INFINITY, f64::INFINITY)
        );
        assert!(!passes(1.003, 1.0) && !passes(f64::NAN, 1.0) && !passes(1.0, f64::NAN));
        assert!(!passes(1e300, f64::INFINITY) && !passes(f64::INFINITY, 1e300));
        assert!(
            compare(&Array::line(&[1.0]), &Array::line(&[1.0]).reshaped(&[1, 1]), 0.0, 0.0)
                .is_err()
        );
    }
}
