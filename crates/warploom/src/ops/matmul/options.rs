//! What a product takes besides its left operand.

use super::Quantized;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::layout::broadcast;
use crate::ops::Operand;
use crate::ops::pipeline::Element;
use crate::options::conversions;
use crate::tensor::Tensor;

/// The right operand of a product. Tensors, [`Quantized`] weights and references to them convert to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Factor {
    /// Values as they are.
    Tensor(Tensor),
    /// Values that the kernel works out.
    Quantized(Quantized),
}

macro_rules! factors {
    ($($kind:ident),*) => {$(
        impl From<$kind> for Factor {
            fn from(values: $kind) -> Self {
                Self::$kind(values)
            }
        }

        impl From<&$kind> for Factor {
            fn from(values: &$kind) -> Self {
                Self::$kind(values.clone())
            }
        }
    )*};
}
factors!(Tensor, Quantized);

impl Factor {
    pub(super) fn shape(&self) -> &[usize] {
        match self {
            Self::Tensor(values) => values.shape(),
            Self::Quantized(values) => values.shape(),
        }
    }

    /// One that has its device and its dtype.
    pub(super) fn tensor(&self) -> &Tensor {
        match self {
            Self::Tensor(values) => values,
            Self::Quantized(values) => values.scales(),
        }
    }

    pub(super) fn t(&self) -> Self {
        match self {
            Self::Tensor(values) => values.t().into(),
            Self::Quantized(values) => values.t().into(),
        }
    }
}

/// How much of its `f32` factors a product keeps. The sums are `f32` in every mode.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Precision {
    /// All of them.
    #[default]
    Exact,
    /// 11 bits or more, on tensor cores. It is an error on a device without them.
    Tf32,
    /// 8 bits, on any device.
    BF16,
    /// The fastest mode on this device whose [bound](Precision::bound) is within this, or else `Exact`.
    Within(f64),
}

impl Precision {
    /// The most that the mode adds to the error of a sum of `k` terms, as a share of the sum of their magnitudes.
    ///
    /// It is the rounding of both factors, and `k` truncations to `f32`. Factors below 2^-126 may count as zero.
    pub fn bound(self, k: usize) -> f64 {
        let rounding = |bits: i32| {
            (1.0 + 0.5f64.powi(bits)).powi(2) - 1.0 + k as f64 * f64::from(f32::EPSILON)
        };
        match self {
            Self::Exact => 0.0,
            Self::Tf32 => rounding(11),
            Self::BF16 => rounding(8),
            Self::Within(error) => error,
        }
    }

    /// The mode that a product of these is computed in.
    pub(in crate::ops) fn settled(self, a: &Tensor, b: &Factor, k: usize) -> Result<Self> {
        let met = match b {
            Factor::Tensor(b) if !a.dtype().is_fp8() => a.dtype().promote(b.dtype()),
            _ => a.dtype(),
        };
        let is_f32 = met == DType::F32;
        let cores = a.device().engine().settings.limits.tensor_cores;
        let has_units = cores.is_some_and(|cores| Element::of(DType::F32, &cores).is_some());
        match self {
            Self::Exact => Ok(self),
            Self::Within(error) => {
                ensure!(
                    error >= 0.0,
                    Argument,
                    "a precision's error must be zero or more, not {error}"
                );
                let suits = |mode: &Self| is_f32 && has_units && mode.bound(k) <= error;
                Ok([Self::BF16, Self::Tf32].into_iter().find(suits).unwrap_or(Self::Exact))
            }
            _ if !is_f32 => Err(error!(DType, "the precision {self:?} is for float32, not {met}")),
            Self::Tf32 if !has_units => Err(error!(
                Unsupported,
                "{} has no tf32, which takes CUDA and Ampere or later; a precision within an error works on any device",
                a.device().info().id()
            )),
            _ => Ok(self),
        }
    }
}

/// The options of [`Tensor::matmul_with`] and [`Tensor::linear`]. A [`Precision`] converts to it, as do a
/// tensor, which is the bias, and `()`. With scales, a bias or a dtype, narrow integers sum in 32 bits.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Matmul {
    pub(super) precision: Precision,
    scales: Option<[Operand; 2]>,
    bias: Option<Operand>,
    dtype: Option<DType>,
}

impl Matmul {
    /// The plain, exact product.
    pub fn new() -> Self {
        Self::default()
    }

    /// How much of `f32` factors it keeps.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// What each operand's values stand multiplied by: one number, or one for each row of the result on the left
    /// and for each column on the right. Scaled integers give `f32`.
    pub fn scales(self, left: impl Into<Operand>, right: impl Into<Operand>) -> Self {
        Self { scales: Some([left.into(), right.into()]), ..self }
    }

    /// What is added last. It broadcasts to the result.
    pub fn bias(self, bias: impl Into<Operand>) -> Self {
        Self { bias: Some(bias.into()), ..self }
    }

    /// The result's dtype. The sums are rounded only once, to it.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// Checks them for a product whose result would be `usual`. A vector's side is `None`.
    pub(super) fn finish(
        &self,
        a: &Tensor,
        usual: DType,
        batch: &[usize],
        [m, n]: [Option<usize>; 2],
    ) -> Result<Finish> {
        let (rows, columns) = (m.unwrap_or(1), n.unwrap_or(1));
        let scales = match &self.scales {
            Some([left, right]) => vec![
                scale(left, a, ("left", "row"), &[batch, &[rows, 1]].concat(), rows)?,
                scale(right, a, ("right", "column"), &[batch, &[1, columns]].concat(), columns)?,
            ],
            None => Vec::new(),
        };
        if let Some(Operand::Tensor(bias)) = &self.bias {
            a.check_device("the bias", bias)?;
            let dtype = bias.dtype();
            ensure!(!dtype.is_fp8(), DType, "the bias cannot be {dtype}; convert it with astype");
            let (given, shape) =
                (bias.shape(), batch.iter().copied().chain(m).chain(n).collect::<Vec<_>>());
            ensure!(
                spreads(given, &shape),
                Shape,
                "the bias {given:?} does not broadcast to the result {shape:?}"
            );
        }
        let is_plain = scales.is_empty() && self.bias.is_none() && self.dtype.is_none();
        let dtype = self.dtype.or(usual.is_float().then_some(usual));
        let sums = if is_plain { usual } else { usual.lane().dtype() };
        let tensors = scales.iter().chain(&self.bias).filter_map(|operand| match operand {
            Operand::Tensor(tensor) => Some(tensor.dtype()),
            Operand::Scalar(_) => None,
        });
        let floats: Vec<_> =
            tensors.chain([sums]).chain(dtype).filter(|it| it.is_float()).collect();
        let working = match floats[..] {
            [] if scales.is_empty() => sums,
            _ if floats.contains(&DType::F64) && !sums.is_float() => DType::F64,
            _ => sums.or_f32(),
        };
        Ok(Finish { sums, working, scales, bias: self.bias.clone(), dtype })
    }
}

fn spreads(given: &[usize], shape: &[usize]) -> bool {
    broadcast(given, shape).is_ok_and(|met| *met == *shape)
}

/// A scale that broadcasts to `shape`. A vector of `count` is turned as needed.
fn scale(
    given: &Operand,
    a: &Tensor,
    (side, line): (&str, &str),
    shape: &[usize],
    count: usize,
) -> Result<Operand> {
    let Operand::Tensor(scale) = given else { return Ok(given.clone()) };
    a.check_device("a scale", scale)?;
    let dtype = scale.dtype();
    ensure!(
        dtype.is_float() && !dtype.is_fp8(),
        DType,
        "the {side} scale must be a float of 16 bits or more, not {dtype}"
    );
    if scale.shape() == [count] {
        return Ok(scale.reshape(&shape[shape.len() - 2..])?.into());
    }
    ensure!(
        spreads(scale.shape(), shape),
        Shape,
        "the {side} scale must be one number, or one for each {line} as [{count}] or {shape:?}, not {:?}",
        scale.shape()
    );
    Ok(given.clone())
}

/// The elementwise work that options come down to.
pub(super) struct Finish {
    /// The dtype that it takes, and the one that it works in. Integers that meet a float become wide ones.
    pub(super) sums: DType,
    working: DType,
    scales: Vec<Operand>,
    bias: Option<Operand>,
    /// The dtype that it gives, unless promotion decides.
    dtype: Option<DType>,
}

impl Finish {
    /// `sums` has both sides, even that of a vector.
    #[track_caller]
    pub(super) fn apply(self, mut sums: Tensor, shape: &[usize]) -> Result<Tensor> {
        sums = sums.astype(self.working)?;
        for scale in self.scales {
            sums = sums.try_mul(scale)?;
        }
        sums = sums.reshape(shape)?;
        if let Some(bias) = self.bias {
            sums = sums.try_add(bias)?;
        }
        sums.astype(self.dtype.unwrap_or(sums.dtype()))
    }
}

conversions!(Matmul, ());

impl From<Precision> for Matmul {
    fn from(precision: Precision) -> Self {
        Self::new().precision(precision)
    }
}

impl From<&Tensor> for Matmul {
    fn from(bias: &Tensor) -> Self {
        Self::new().bias(bias)
    }
}

impl From<Option<&Tensor>> for Matmul {
    fn from(bias: Option<&Tensor>) -> Self {
        bias.map_or_else(Self::new, Self::from)
    }
}
