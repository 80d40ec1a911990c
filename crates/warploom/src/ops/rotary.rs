//! Rotary position embeddings. They are elementwise work on views, so one fused kernel passes over the tensor. If that
//! is large, smaller ones first make the sines and cosines.

use super::{Operand, Slice};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::options::conversions;
use crate::scalar::Scalar;
use crate::tensor::Tensor;

/// The options of [`Tensor::rotary`]. `()` converts to the defaults.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Rotary {
    start: Option<Operand>,
    positions: Option<Tensor>,
    base: Option<f64>,
    frequencies: Option<Tensor>,
    depth: Option<usize>,
    interleaved: bool,
}

conversions!(Rotary, ());

impl Rotary {
    /// As in Llama: positions from zero, a base of 10,000, and each column paired with the one half a row further.
    pub fn new() -> Self {
        Self::default()
    }

    /// What is added to every position: a number, or a tensor of one, or of one for each batch.
    pub fn start(self, start: impl Into<Operand>) -> Self {
        Self { start: Some(start.into()), ..self }
    }

    /// Each row's position, instead of its place along the last axis but one: `[length]` or `[batch, length]`, or else
    /// with all of the tensor's axes but the last. Sizes of one broadcast.
    pub fn positions(self, positions: &Tensor) -> Self {
        Self { positions: Some(positions.clone()), ..self }
    }

    /// Pair `i` of `n` turns by `base^(-i / n)` radians for each position.
    pub fn base(self, base: f64) -> Self {
        Self { base: Some(base), ..self }
    }

    /// Each pair's radians for each position, in place of a base: a vector, as for a model whose context was stretched.
    pub fn frequencies(self, frequencies: &Tensor) -> Self {
        Self { frequencies: Some(frequencies.clone()), ..self }
    }

    /// Only so many of the first columns turn, as in GPT-NeoX.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth: Some(depth), ..self }
    }

    /// Whether neighbouring columns are the pairs, as in GPT-J.
    pub fn interleaved(self, interleaved: bool) -> Self {
        Self { interleaved, ..self }
    }

    /// With as many axes as `rows`.
    #[track_caller]
    fn positions_of(&self, x: &Tensor, rows: &[usize], real: DType) -> Result<Tensor> {
        // The tensor's axes stand for these of the rows'.
        let spread = |role: &str, given: &Tensor, axes: &[usize]| {
            let (own, mut shape) = (given.shape(), vec![1; rows.len()]);
            axes.iter().zip(own).for_each(|(&axis, &size)| shape[axis] = size);
            let fits = axes.len() == own.len()
                && shape.iter().zip(rows).all(|(size, row)| *size == 1 || size == row);
            ensure!(fits, Shape, "the {role} {own:?} cannot stand beside the rows {rows:?}");
            Ok(shape)
        };
        let last = rows.len() - 1;
        let positions = match &self.positions {
            Some(positions) => positions.astype(real)?,
            None => x.device().arange(0, rows[last], 1, real)?,
        };
        let axes = match positions.ndim() {
            1 => vec![last],
            2 if last > 0 => vec![0, last],
            _ => (0..=last).collect(),
        };
        let positions = positions.reshape(spread("positions", &positions, &axes)?)?;
        match &self.start {
            None => Ok(positions),
            Some(Operand::Tensor(start)) => {
                let shape = match start.size() {
                    1 => vec![],
                    _ => spread("start", start, if last > 0 { &[0] } else { &[] })?,
                };
                positions.try_add(start.astype(real)?.reshape(shape)?)
            }
            Some(number) => positions.try_add(number.clone()),
        }
    }

    #[track_caller]
    fn frequencies_of(&self, x: &Tensor, pairs: usize, real: DType) -> Result<Tensor> {
        let Some(given) = &self.frequencies else {
            let (base, device) = (self.base.unwrap_or(1e4), x.device());
            ensure!(
                base > 0.0 && base.is_finite(),
                Argument,
                "the base must be positive and finite, but is {base}"
            );
            let exponents =
                device.arange(0, pairs, 1, real)?.try_div(Scalar::Float(-(pairs as f64)))?;
            return device.full([], base, real)?.pow(exponents);
        };
        ensure!(self.base.is_none(), Argument, "give a base or frequencies, not both");
        let shape = given.shape();
        ensure!(
            shape == [pairs],
            Shape,
            "{pairs} pairs need the frequencies [{pairs}], not {shape:?}"
        );
        given.astype(real)
    }
}

impl Tensor {
    /// Turns pairs of columns by angles that grow with each row's position, so that the product of a query and a key
    /// depends only on how far apart they are. The tensor is `[.., length, depth]`. Angles are `f32`, or `f64` for that.
    ///
    /// ```
    /// use warploom::nn::{Attention, Rotary};
    /// # let device = warploom::Device::cpu();
    ///
    /// let [q, k, v] = device.randn([1, 12, 10, 64], 1)?.split(1)?;
    /// let turn = Rotary::new().base(500_000.0).start(128);
    /// let y = q.rotary(&turn)?.attention(&k.rotary(&turn)?, &v, Attention::new().causal(true))?;
    /// assert_eq!(y.shape(), [1, 4, 10, 64]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn rotary(&self, options: impl Into<Rotary>) -> Result<Self> {
        let options = options.into();
        let start = options.start.as_ref().and_then(Operand::tensor);
        for other in options.positions.iter().chain(&options.frequencies).chain(start) {
            self.check_device("rotary", other)?;
        }
        turn(self, &options).map_err(|e| e.of("rotary"))
    }
}

#[track_caller]
fn turn(x: &Tensor, options: &Rotary) -> Result<Tensor> {
    let (dtype, real) = (x.dtype(), x.dtype().lane().dtype());
    ensure!(
        dtype.is_float() && !dtype.is_fp8(),
        DType,
        "it takes floats of 16 bits or more, not {dtype}"
    );
    ensure!(x.ndim() >= 2, Shape, "{:?} is not [.., length, depth]", x.shape());
    let (rows, whole) = (&x.shape()[..x.ndim() - 1], x.shape()[x.ndim() - 1]);
    let depth = options.depth.unwrap_or(whole);
    ensure!(depth <= whole, Shape, "{depth} columns cannot turn in {:?}", x.shape());
    ensure!(depth.is_multiple_of(2), Shape, "{depth} columns do not make pairs");

    let positions = options.positions_of(x, rows, real)?.slice((Slice::Rest, Slice::NewAxis))?;
    let frequencies = options.frequencies_of(x, depth / 2, real)?;
    // Heads that lie side by side stay so, which lets attention join them without a copy.
    let (strides, is_split) = (&x.view.layout.strides, x.ndim() == 4);
    let heads = if is_split && strides[1].abs() < strides[2].abs() { 1 } else { -2 };
    let (x, angles) =
        (x.swapaxes(heads, -2)?, positions.swapaxes(heads, -2)?.try_mul(frequencies)?);
    let mut turned = by_angles(&x.slice((Slice::Rest, ..depth))?, &angles, options.interleaved)?;
    if depth < whole {
        turned = Tensor::concatenate([&turned, &x.slice((Slice::Rest, depth..))?], -1)?;
    }
    turned.swapaxes(heads, -2)
}

/// The last axis of `angles` has one for each pair.
#[track_caller]
fn by_angles(x: &Tensor, angles: &Tensor, interleaved: bool) -> Result<Tensor> {
    let (rows, pairs) = (&x.shape()[..x.ndim() - 1], angles.shape()[x.ndim() - 1]);
    // The two columns of a pair lie along an axis of their own.
    let (axis, split, sides) =
        if interleaved { (-1, [pairs, 2], [1, 2]) } else { (-2, [2, pairs], [2, 1]) };
    let angles = angles.slice((Slice::Rest, Slice::NewAxis))?.swapaxes(axis, -1)?;
    let signs = x.device().arange(-1, 2, 2, angles.dtype())?.reshape(sides)?;
    let own = x.reshape([rows, &split].concat())?;
    let crossed = own.flip(axis)?.try_mul(angles.sin()?.try_mul(signs)?)?;
    own.try_mul(angles.cos()?)?.try_add(crossed)?.astype(x.dtype())?.reshape(x.shape())
}
