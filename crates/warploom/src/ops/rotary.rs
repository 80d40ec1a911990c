//! Rotary position embeddings. They are elementwise work on views, and so one fused kernel.

use super::{Operand, Slice};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::scalar::Scalar;
use crate::tensor::Tensor;

/// The options of [`Tensor::rotary`]. `()` converts to the defaults.
#[derive(Clone, Debug, Default)]
pub struct Rotary {
    start: Option<Operand>,
    positions: Option<Tensor>,
    base: Option<f64>,
    frequencies: Option<Tensor>,
    depth: Option<usize>,
    interleaved: bool,
}

impl From<&Rotary> for Rotary {
    fn from(options: &Self) -> Self {
        options.clone()
    }
}

impl From<()> for Rotary {
    fn from((): ()) -> Self {
        Self::new()
    }
}

impl Rotary {
    /// As in Llama: positions from zero, a base of 10,000, and each column paired with the one half a row further.
    pub fn new() -> Self {
        Self::default()
    }

    /// What is added to every position: a number, or a tensor that broadcasts as the positions do.
    pub fn start(self, start: impl Into<Operand>) -> Self {
        Self { start: Some(start.into()), ..self }
    }

    /// Each row's position, instead of its place along the last axis but one. They broadcast to all axes but the last.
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

    /// Over as many axes as `rows`, of which each is one or the same.
    #[track_caller]
    fn positions_of(&self, x: &Tensor, rows: &[usize], real: DType) -> Result<Tensor> {
        let given = self.positions.iter().chain(self.start.as_ref().and_then(Operand::tensor));
        for tensor in given {
            let refusal = |_| {
                error!(
                    Shape,
                    "the positions {:?} do not broadcast to the rows {rows:?}",
                    tensor.shape()
                )
            };
            tensor.stretched(rows).map_err(refusal)?;
        }
        let positions = match (&self.positions, rows.last()) {
            (Some(positions), _) => positions.astype(real)?,
            (None, Some(&length)) => x.device().arange(0, length, 1, real)?,
            (None, None) => return Err(error!(Shape, "{:?} has no axis of positions", x.shape())),
        };
        match &self.start {
            Some(start) => positions.try_add(start.clone())?.astype(real),
            None => Ok(positions),
        }
    }

    #[track_caller]
    fn frequencies_of(&self, x: &Tensor, pairs: usize, real: DType) -> Result<Tensor> {
        let Some(given) = &self.frequencies else {
            let (base, device) = (self.base.unwrap_or(1e4), x.device());
            ensure!(
                base > 0.0 && base.is_finite(),
                Argument,
                "the base must be positive, but is {base}"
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
    /// use warploom::{Attention, Rotary};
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
    ensure!(dtype.is_float(), DType, "it takes floats, not {dtype}");
    let (&whole, rows) =
        x.shape().split_last().ok_or_else(|| error!(Shape, "it needs an axis of columns"))?;
    let depth = options.depth.unwrap_or(whole);
    ensure!(depth <= whole, Shape, "{depth} columns cannot turn in {:?}", x.shape());
    ensure!(depth.is_multiple_of(2), Shape, "{depth} columns do not make pairs");

    // The two columns of a pair lie along an axis of their own.
    let (pairs, axis) = (depth / 2, if options.interleaved { -1 } else { -2 });
    let [split, sides, speeds] = match options.interleaved {
        true => [[pairs, 2], [1, 2], [pairs, 1]],
        false => [[2, pairs], [2, 1], [1, pairs]],
    };
    let positions = options.positions_of(x, rows, real)?.slice((
        Slice::Rest,
        Slice::NewAxis,
        Slice::NewAxis,
    ))?;
    let angles = positions.try_mul(options.frequencies_of(x, pairs, real)?.reshape(speeds)?)?;
    let signs = x.device().arange(-1, 2, 2, real)?.reshape(sides)?;
    let own = x.slice((Slice::Rest, ..depth))?.reshape([rows, &split].concat())?;
    let crossed = own.flip(axis)?.astype(real)?.try_mul(angles.sin()?.try_mul(signs)?)?;
    let turned = own.astype(real)?.try_mul(angles.cos()?)?.try_add(crossed)?.astype(dtype)?;
    let turned = turned.reshape([rows, &[depth]].concat())?;
    if depth == whole {
        return Ok(turned);
    }
    Tensor::concatenate([&turned, &x.slice((Slice::Rest, depth..))?], -1)
}
