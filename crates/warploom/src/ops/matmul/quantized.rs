//! Weights of 4 or 8 bits.

use super::product::{Packing, Product};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::{Reduce, Slice};
use crate::tensor::Tensor;

/// A group is a multiple of this, the most that a kernel decodes at once.
pub(super) const RUN: usize = 32;

/// How weights are [`Quantized`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantization {
    pub(super) bits: usize,
    pub(super) group: usize,
}

impl Quantization {
    /// Levels from -8 to 7, with a scale for each `group` neighbours in a row: a multiple of 32.
    pub fn int4(group: usize) -> Self {
        Self { bits: 4, group }
    }

    /// Levels from -128 to 127, with a scale for each `group` neighbours in a row: a multiple of 32.
    pub fn int8(group: usize) -> Self {
        Self { bits: 8, group }
    }

    /// The bits of a level.
    pub fn bits(self) -> usize {
        self.bits
    }

    /// The levels that share a scale.
    pub fn group_size(self) -> usize {
        self.group
    }

    /// The levels in a word.
    pub(super) fn each(self) -> usize {
        32 / self.bits
    }

    /// What is added to a level to store it.
    pub(super) fn middle(self) -> u32 {
        1 << (self.bits - 1)
    }

    fn check(self, length: usize) -> Result<()> {
        let group = self.group;
        ensure!(
            group > 0 && group.is_multiple_of(RUN),
            Argument,
            "the group size must be a positive multiple of {RUN}, not {group}"
        );
        ensure!(
            length.is_multiple_of(group),
            Shape,
            "the group size {group} does not divide the rows' length, {length}"
        );
        Ok(())
    }
}

/// A matrix of small integers, each standing for itself times its group's scale. [`Tensor::matmul`] and
/// [`Tensor::linear`] take it as their right operand, and give the left one's dtype.
///
/// ```
/// use warploom::{Quantization, Quantized};
/// # let device = warploom::Device::cpu();
///
/// let weight = Quantized::new(&device.randn([96, 256], 1)?, Quantization::int4(128))?;
/// let y = device.randn([1, 256], 2)?.linear(&weight, ())?; // reads half a byte for each weight
/// assert_eq!(y.shape(), [1, 96]);
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Quantized {
    words: Tensor,
    scales: Tensor,
    quantization: Quantization,
    shape: [usize; 2],
    is_transposed: bool,
}

fn check_matrix(role: &str, tensor: &Tensor) -> Result<[usize; 2]> {
    let (dtype, shape) = (tensor.dtype(), tensor.shape());
    let is_float = matches!(dtype, DType::F16 | DType::BF16 | DType::F32);
    ensure!(is_float, DType, "the {role} must be float16, bfloat16 or float32, not {dtype}");
    ensure!(shape.len() == 2, Shape, "the {role} must have two axes, not {shape:?}");
    Ok([shape[0], shape[1]])
}

/// What takes the `highest` level to each `largest` magnitude.
#[track_caller]
fn scales(largest: &Tensor, highest: f64, dtype: DType) -> Result<Tensor> {
    // The small scales of `f16` have few bits. Nearly half of its least value rounds them up, so no weight is cut off.
    let (end, lift) = if dtype == DType::F16 { (16, 0.498 * 0.5f64.powi(24)) } else { (128, 0.0) };
    // From here on, a scale that rounds up would take a level to infinity.
    let most = 2f64.powi(end) * (1.0 - 0.5f64.powi(dtype.fraction_bits() as i32 - 1));
    let largest = largest.isfinite()?.where_(largest.minimum(most)?, largest)?;
    largest.try_div(highest)?.try_add(lift)?.astype(dtype)
}

impl Quantized {
    /// The nearest levels to a matrix. A group's scale, of the matrix's dtype, is its largest magnitude over the
    /// highest level. A group with NaN or an infinity stands for NaN.
    #[track_caller]
    pub fn new(weights: &Tensor, quantization: Quantization) -> Result<Self> {
        let checked =
            check_matrix("weights", weights).and_then(|it| quantization.check(it[1]).map(|()| it));
        let [rows, length] = checked.map_err(|error| error.of("quantize"))?;
        let (Quantization { bits, group }, each) = (quantization, quantization.each());
        let (groups, middle) = (length / group, f64::from(quantization.middle()));

        let values = weights.astype(DType::F32)?.reshape([rows, groups, group])?;
        let largest = values.abs()?.max(Reduce::over(-1).keepdims(true))?;
        let scales = scales(&largest, middle - 1.0, weights.dtype())?;
        // Stored first, so that the levels are taken against the scales as they are rounded.
        scales.eval()?;
        let levels = values.try_div(&scales)?.round()?;
        let levels = levels.isfinite()?.where_(&levels, 0.0)?.clip(-middle, middle - 1.0)?;
        let codes =
            levels.try_add(middle)?.astype(DType::U32)?.reshape([rows, length / each, each])?;
        codes.eval()?;
        let mut words = codes.slice((Slice::Rest, 0))?;
        for at in 1..each {
            words = words.try_add(codes.slice((Slice::Rest, at))?.try_mul(1u32 << (at * bits))?)?;
        }
        words.eval()?;
        Self::from_parts(&words, &scales.reshape([rows, groups])?, quantization)
    }

    /// From what [`Quantized::words`] and [`Quantized::scales`] give.
    #[track_caller]
    pub fn from_parts(words: &Tensor, scales: &Tensor, quantization: Quantization) -> Result<Self> {
        let shape = || {
            words.check_device("the scales", scales)?;
            let (dtype, given) = (words.dtype(), words.shape());
            ensure!(dtype == DType::U32, DType, "the words must be uint32, not {dtype}");
            ensure!(given.len() == 2, Shape, "the words must have two axes, not {given:?}");
            let [rows, length] = [given[0], given[1] * quantization.each()];
            quantization.check(length)?;
            let (found, wanted) =
                (check_matrix("scales", scales)?, [rows, length / quantization.group]);
            ensure!(
                found == wanted,
                Shape,
                "the scales must be {wanted:?}, one for each group, not {found:?}"
            );
            Ok([rows, length])
        };
        let shape = shape().map_err(|error: crate::error::Error| error.of("quantize"))?;
        let (words, scales) = (words.contiguous()?, scales.contiguous()?);
        Ok(Self { words, scales, quantization, shape, is_transposed: false })
    }

    /// The levels of each row as `u32`, the first in the lowest bits, each raised by 8 or 128.
    /// [`Quantized::t`] does not change them.
    pub fn words(&self) -> &Tensor {
        &self.words
    }

    /// The scales of each row's groups. [`Quantized::t`] does not change them.
    pub fn scales(&self) -> &Tensor {
        &self.scales
    }

    /// Its bits and its group size.
    pub fn quantization(&self) -> Quantization {
        self.quantization
    }

    /// That of the matrix that it stands for.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The transpose, as a view.
    pub fn t(&self) -> Self {
        Self {
            shape: [self.shape[1], self.shape[0]],
            is_transposed: !self.is_transposed,
            ..self.clone()
        }
    }

    /// The matrix that it stands for, in the dtype of its scales.
    ///
    /// ```
    /// use warploom::{Quantization, Quantized, Tensor};
    /// # let device = warploom::Device::cpu();
    ///
    /// let weights = Tensor::from_slice(&[7.0f32, 2.4, -0.6, 0.0].repeat(8), [1, 32], &device)?;
    /// let rounded = Quantized::new(&weights, Quantization::int4(32))?.dequantize()?;
    /// assert_eq!(rounded.to_vec::<f32>()?[..4], [7.0, 2.0, -1.0, 0.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn dequantize(&self) -> Result<Tensor> {
        let (Quantization { bits, group }, scales) = (self.quantization, &self.scales);
        let places: Vec<u32> = (0..32).step_by(bits).map(|shift| 1 << shift).collect();
        let places = Tensor::from_slice(&places, [places.len()], scales.device())?;
        let codes = self
            .words
            .slice((Slice::Rest, Slice::NewAxis))?
            .floor_divide(places)?
            .try_rem(1u32 << bits)?;
        let levels = codes.astype(DType::F32)?.try_sub(self.quantization.middle())?;
        let (rows, groups) = (scales.shape()[0], scales.shape()[1]);
        let values =
            levels.reshape([rows, groups, group])?.try_mul(scales.reshape([rows, groups, 1])?)?;
        let values = values.astype(scales.dtype())?.reshape([rows, groups * group])?;
        Ok(if self.is_transposed { values.t() } else { values })
    }

    /// The product of `rows` and it.
    #[track_caller]
    pub(super) fn times(&self, rows: &Tensor, is_tf32: bool, dtype: DType) -> Result<Tensor> {
        let ([k, n], outer) = (self.shape, &rows.shape()[..rows.ndim() - 1]);
        let m = outer.iter().product();
        let packing = Packing { quantization: self.quantization, is_deep: self.is_transposed };
        let product = Product::new(rows.device(), [1, m, n, k], [rows.dtype(); 2], is_tf32);
        let operands = [&rows.reshape([m, k])?, &self.words, &self.scales];
        Tensor::computed(
            Product { packing: Some(packing), ..product },
            &operands,
            dtype,
            &[outer, &[n]].concat(),
        )
    }
}
