//! Elementwise ops: broadcasting and promotion, and the methods that do not fit the tables in `functions`.

use smallvec::{SmallVec, smallvec};

use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::expr::{Func, Rule};
use crate::graph::{Input, View, Work};
use crate::layout::{Dims, broadcast};
use crate::options::conversions;
use crate::scalar::Scalar;
use crate::tensor::Tensor;

/// A tensor or a number. `Tensor`, `&Tensor`, Rust's numbers and `bool` convert to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Operand {
    /// A tensor, which broadcasts.
    Tensor(Tensor),
    /// A number, which takes the dtype of the tensors beside it.
    Scalar(Scalar),
}

impl From<Tensor> for Operand {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<&Tensor> for Operand {
    fn from(tensor: &Tensor) -> Self {
        Self::Tensor(tensor.clone())
    }
}

impl<S: Into<Scalar>> From<S> for Operand {
    fn from(scalar: S) -> Self {
        Self::Scalar(scalar.into())
    }
}

impl Operand {
    pub(super) fn tensor(&self) -> Option<&Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    fn scalar(&self) -> Option<Scalar> {
        if let Self::Scalar(scalar) = *self { Some(scalar) } else { None }
    }
}

/// Which form of GELU. `()` converts to the exact one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gelu {
    /// `x` times the normal distribution function, by the error function.
    #[default]
    Erf,
    /// The approximation with `tanh` that GPT-2 uses.
    Tanh,
}

conversions!(Gelu, ());

/// The dtype in which `values` meet, and the dtype of `func`'s result.
fn dtypes(func: Func, values: &[Operand]) -> Result<(DType, DType)> {
    let scalars = || values.iter().filter_map(Operand::scalar);
    let tensors = DType::common(values.iter().filter_map(Operand::tensor).map(Tensor::dtype))?;
    let met = scalars().fold(tensors, |dtype, scalar| scalar.promote(dtype));
    let result = match func.rule() {
        Rule::Signed if met == DType::Bool => {
            return Err(error!(DType, "it is not defined for bool"));
        }
        Rule::Bitwise if met.is_float() => {
            return Err(error!(DType, "it is not defined for {met}"));
        }
        Rule::Float => return Ok((met.or_f32(), met.or_f32())),
        Rule::Test => DType::Bool,
        _ => met,
    };
    // An integer that the dtype cannot hold keeps its value, so that `bytes < 300` is true; only
    // the result wraps.
    let holding = |scalar: Scalar| DType::holding(scalar.to_i64(), scalar.to_i64());
    let fits =
        |scalar: &Scalar| scalar.rounded_to(met).to_i64() == scalar.to_i64() || met.is_float();
    Ok((scalars().filter(|scalar| !fits(scalar)).map(holding).fold(met, DType::promote), result))
}

/// `func` of operands of which at least one is a tensor.
#[track_caller]
pub(super) fn apply<const N: usize>(func: Func, operands: [Operand; N]) -> Result<Tensor> {
    let name = func.name();
    let mut tensors = operands.iter().filter_map(Operand::tensor);
    let first = tensors.next().expect("each method supplies a tensor");
    let (device, mut shape) = (first.device().clone(), Dims::from_slice(first.shape()));
    for other in tensors {
        first.check_device(name, other)?;
        shape = broadcast(&shape, other.shape()).map_err(|e| e.of(name))?;
    }
    let values = &operands[usize::from(func == Func::Where)..];
    let (met, result) = dtypes(func, values).map_err(|e| e.of(name))?;

    let input = |operand| match operand {
        Operand::Tensor(Tensor { view, .. }) if view.layout.shape == shape => Input::View(view),
        Operand::Tensor(Tensor { view, .. }) => {
            let layout = view.layout.broadcast_to(&shape).expect("the shapes were checked");
            Input::View(View { layout, ..view })
        }
        // A half equals the number that it was made from.
        Operand::Scalar(scalar) if func.rule() == Rule::Test => {
            Input::Scalar(scalar.rounded_to(met))
        }
        Operand::Scalar(scalar) => Input::Scalar(scalar),
    };
    let inputs: SmallVec<_> = operands.into_iter().map(input).collect();
    Tensor::each(name, &device, result, &shape, Work::Call(func, met.lane().dtype()), inputs)
}

impl Tensor {
    /// `!self`, or the error with which the operator would panic: logical for `bool`, and bitwise
    /// for integers.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[true, false], [2], &device)?;
    /// assert_eq!(x.try_not()?.to_vec::<bool>()?, [false, true]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn try_not(&self) -> Result<Self> {
        if self.dtype() == DType::Bool {
            self.try_bitxor(true)
        } else {
            apply(Func::Invert, [self.into()])
        }
    }

    /// Each element to a power. Between integers, a negative power truncates.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3], [3], &device)?;
    /// assert_eq!(x.pow(3)?.to_vec::<i32>()?, [1, 8, 27]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn pow(&self, exponent: impl Into<Operand>) -> Result<Self> {
        let exponent = exponent.into();
        match exponent.scalar() {
            Some(two) if two.to_f64() == 2.0 && two.promote(self.dtype()) == self.dtype() => {
                self.try_mul(self)
            }
            _ => apply(Func::Power, [self.into(), exponent]),
        }
    }

    /// The Gaussian error linear unit. `()` gives the exact form, and [`Gelu::Tanh`] the approximation.
    ///
    /// ```
    /// use warploom::nn::Gelu;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[-1.0f32, 0.0, 1.0], [3], &device)?;
    /// let y = x.gelu(Gelu::Tanh)?.to_vec::<f32>()?;
    /// assert!(y.iter().zip([-0.158808, 0.0, 0.841192]).all(|(y, e)| (y - e).abs() < 1e-6));
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn gelu(&self, form: impl Into<Gelu>) -> Result<Self> {
        apply(if form.into() == Gelu::Tanh { Func::GeluTanh } else { Func::Gelu }, [self.into()])
    }

    /// Each element, raised to `low` if it is below, and lowered to `high` if it is above. NaN stays NaN.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[-5, 3, 300], [3], &device)?;
    /// assert_eq!(x.clip(0, 255)?.to_vec::<i32>()?, [0, 3, 255]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn clip(&self, low: impl Into<Operand>, high: impl Into<Operand>) -> Result<Self> {
        self.maximum(low)?.minimum(high)
    }

    /// `then` where this tensor is true, and `otherwise` elsewhere: NumPy's `where`.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[-2.0f32, 3.0], [2], &device)?;
    /// assert_eq!(x.greater(0)?.where_(&x, 0.5)?.to_vec::<f32>()?, [0.5, 3.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn where_(&self, then: impl Into<Operand>, otherwise: impl Into<Operand>) -> Result<Self> {
        apply(Func::Where, [self.astype(DType::Bool)?.into(), then.into(), otherwise.into()])
    }

    /// The elements as another type. A float becomes an integer by truncation: NaN gives zero, and
    /// what is beyond 32 or 64 bits gives the nearest value. Integers wrap to narrower ones.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[-1.7f32, 2.9, f32::NAN], [3], &device)?;
    /// assert_eq!(x.astype(warploom::DType::I32)?.to_vec::<i32>()?, [-1, 2, 0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn astype(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() {
            return Ok(self.clone());
        }
        let input = smallvec![Input::View(self.view.clone())];
        Self::each("astype", self.device(), dtype, self.shape(), Work::Convert, input)
    }

    /// An operand for an op that computes in `dtype`. Loading alone widens within a lane.
    #[track_caller]
    pub(crate) fn computing_in(&self, dtype: DType) -> Result<Self> {
        if dtype.lane() == self.dtype().lane() {
            Ok(self.clone())
        } else {
            self.astype(dtype.lane().dtype())
        }
    }

    /// Refuses floats and booleans as `role`.
    pub(crate) fn check_integers(&self, name: &str, role: &str) -> Result<()> {
        let dtype = self.dtype();
        ensure!(
            !dtype.is_float() && dtype != DType::Bool,
            DType,
            "{name}: {role} must be of an integer type, not {dtype}"
        );
        Ok(())
    }
}
