//! Random tensors. Each element is a hash of its position and the seed, so it fuses like any
//! elementwise work, and every device draws the same numbers.

use smallvec::smallvec;

use super::elementwise::{Operand, apply};
use super::{Reduce, Slice};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::expr::Func;
use crate::graph::{Input, Work};
use crate::options::conversions;
use crate::scalar::Scalar;
use crate::tensor::Tensor;

/// The seed and the dtype of a random tensor. A seed alone converts to it, for `f32`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Random {
    seed: Operand,
    dtype: DType,
}

impl Random {
    /// The seed is an integer, or a tensor of integers that broadcasts.
    pub fn seed(seed: impl Into<Operand>) -> Self {
        Self { seed: seed.into(), dtype: DType::F32 }
    }

    /// A float type for the result.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }
}

conversions!(Random);

impl<S: Into<Operand>> From<S> for Random {
    fn from(seed: S) -> Self {
        Self::seed(seed)
    }
}

/// A counter and a key for each element.
struct Generator {
    counter: Tensor,
    key: [Tensor; 2],
    /// The type in which uniform numbers are made.
    lane: DType,
}

/// The low and the high 32 bits.
#[track_caller]
fn words(integers: &Tensor) -> Result<[Tensor; 2]> {
    Ok([integers.astype(DType::U32)?, integers.floor_divide(1i64 << 32)?.astype(DType::U32)?])
}

impl Generator {
    #[track_caller]
    fn new(
        name: &'static str,
        device: &Device,
        shape: &[usize],
        Random { seed, dtype }: &Random,
    ) -> Result<Self> {
        ensure!(dtype.is_float(), DType, "{name}: the dtype must be a float, not {dtype}");
        let counter = device.create(name, shape, DType::U32, Input::Position)?;
        let [low, mut high] = match seed {
            Operand::Scalar(Scalar::Int(seed)) => [
                device.full(shape, *seed, DType::U32)?,
                device.full(shape, seed >> 32, DType::U32)?,
            ],
            Operand::Scalar(_) => return Err(error!(DType, "{name}: the seed must be an integer")),
            Operand::Tensor(seed) => {
                seed.check_integers(name, "the seed")?;
                words(&seed.stretched(shape).map_err(|e| e.of(name))?)?
            }
        };
        if u32::try_from(counter.size()).is_err() {
            let positions = Tensor::pending(
                name,
                device,
                DType::I64,
                shape,
                Work::Convert,
                smallvec![Input::Position],
            )?;
            let [_, round] = words(&positions)?;
            high = high.try_bitxor(round.try_mul(0x85eb_ca6b_u32)?)?;
        }
        Ok(Self { counter, key: [low, high], lane: dtype.lane().dtype() })
    }

    /// The top `bits` bits of one of several independent streams, as a number below one.
    #[track_caller]
    fn fraction(&self, stream: u32, bits: u32) -> Result<Tensor> {
        let key = self.key[1].try_bitxor(stream.wrapping_mul(0x9e37_79b9))?;
        let word =
            apply(Func::Random, [(&self.counter).into(), (&self.key[0]).into(), key.into()])?;
        word.try_bitand(u32::MAX << (32 - bits))?.astype(self.lane)?.try_mul(2f64.powi(-32))
    }

    /// A multiple of 2^-`bits` below one.
    #[track_caller]
    fn uniform(&self, stream: u32, bits: u32) -> Result<Tensor> {
        let high = self.fraction(2 * stream, bits.min(32))?;
        if bits <= 32 {
            return Ok(high);
        }
        high.try_add(self.fraction(2 * stream + 1, bits - 32)?.try_mul(2f64.powi(-32))?)
    }
}

/// The bits of a mantissa, with which no number below one rounds to one.
fn precision(dtype: DType) -> u32 {
    dtype.fraction_bits() + 1
}

impl Device {
    /// Uniform random numbers, at least zero and below one.
    ///
    /// ```
    /// use warploom::{DType, Random};
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = device.rand([100], 7)?;
    /// let halves = device.rand([100], Random::seed(8).dtype(DType::F16))?;
    /// assert!(x.max(..)?.item::<f32>()? < 1.0);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn rand(&self, shape: impl AsRef<[usize]>, options: impl Into<Random>) -> Result<Tensor> {
        let options = options.into();
        let generator = Generator::new("rand", self, shape.as_ref(), &options)?;
        generator.uniform(0, precision(options.dtype))?.astype(options.dtype)
    }

    /// Normal random numbers, with a mean of zero and a variance of one. The same seed gives the same numbers.
    ///
    /// ```
    /// use warploom::{DType, Random};
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = device.randn([10_000], 7)?; // 7 is the seed
    /// assert!(x.mean(..)?.item::<f32>()?.abs() < 0.05);
    /// let doubles = device.randn([10_000], Random::seed(8).dtype(DType::F64))?;
    /// assert!((doubles.std(..)?.item::<f64>()? - 1.0).abs() < 0.05);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn randn(&self, shape: impl AsRef<[usize]>, options: impl Into<Random>) -> Result<Tensor> {
        let options = options.into();
        let generator = Generator::new("randn", self, shape.as_ref(), &options)?;
        let bits = precision(generator.lane);
        let radius = generator.uniform(1, bits)?.try_neg()?.log1p()?.try_mul(-2)?.sqrt()?;
        let angle = generator.uniform(2, bits)?.try_mul(std::f64::consts::TAU)?;
        radius.try_mul(angle.cos()?)?.astype(options.dtype)
    }
}

impl Tensor {
    /// For each line of logits along the last axis, an index drawn with the chances that their softmax gives.
    /// The seed is an integer, or a tensor of integers that broadcasts to the result. A line that has no softmax,
    /// for a NaN, an infinity above zero or nothing but `-inf`, gives any of its indices.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let (logits, temperature) = (device.randn([4, 1000], 1)?, 0.8);
    /// let tokens = (logits / temperature).categorical(7)?;
    /// assert_eq!(tokens.shape(), [4]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn categorical(&self, seed: impl Into<Operand>) -> Result<Self> {
        const NAME: &str = "categorical";
        let (dtype, shape) = (self.dtype(), self.shape());
        ensure!(dtype.is_float(), DType, "{NAME}: the logits must be floats, not {dtype}");
        let has_choice = shape.last().is_some_and(|&size| size > 0);
        ensure!(has_choice, Shape, "{NAME}: there is nothing to draw from in {shape:?}");
        let seed = match seed.into() {
            Operand::Tensor(seed) => {
                let lines = seed
                    .stretched(&shape[..shape.len() - 1])
                    .map_err(|e| e.of("categorical's seed"))?;
                lines.slice((Slice::Rest, Slice::NewAxis))?.into()
            }
            number => number,
        };
        // Each index arrives after a random wait, at a rate of its chance, and the first wins.
        let (lane, bits) = (dtype.lane().dtype(), precision(dtype.lane().dtype()));
        let generator =
            Generator::new(NAME, self.device(), shape, &Random::seed(seed).dtype(lane))?;
        let fraction = generator.uniform(0, bits)?.maximum(0.5f64.powi(bits as i32 + 1))?;
        let wait = fraction.try_neg()?.log1p()?.try_neg()?;
        // Large logits would drown the waits.
        let greatest = self.max(Reduce::over(-1).keepdims(true))?;
        self.astype(lane)?.try_sub(greatest)?.try_sub(wait.log()?)?.argmax(-1)
    }
}
