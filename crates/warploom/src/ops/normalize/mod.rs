//! Softmax and the norms. A last axis that is short enough takes one pass; anything else is
//! composed of reductions.

mod batch;
mod rows;

use self::rows::{Kind, LONGEST_ROW, Normalize};
use super::{Operand, Reduce};
use crate::error::{Result, ensure};
use crate::layout::resolve_axis;
use crate::options::conversions;
use crate::tensor::Tensor;

/// The options of [`Tensor::layer_norm`], [`Tensor::rms_norm`] and [`Tensor::batch_norm`]. `()` converts to the defaults.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Norm {
    weight: Option<Operand>,
    bias: Option<Operand>,
    eps: Option<f64>,
}

impl Norm {
    /// No weight, no bias, and the op's usual `eps`.
    pub fn new() -> Self {
        Self::default()
    }

    /// What the normalised values are multiplied by.
    pub fn weight(self, weight: impl Into<Operand>) -> Self {
        Self { weight: Some(weight.into()), ..self }
    }

    /// What is added last.
    pub fn bias(self, bias: impl Into<Operand>) -> Self {
        Self { bias: Some(bias.into()), ..self }
    }

    /// What is added to the mean square before its root is taken.
    pub fn eps(self, eps: f64) -> Self {
        Self { eps: Some(eps), ..self }
    }
}

conversions!(Norm, ());

impl Tensor {
    /// The exponentials, scaled to sum to one along `axis`. A line of nothing but `-inf` gives NaN.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1.0f32, 2.0, 3.0], [3], &device)?;
    /// let y = x.softmax(-1)?.to_vec::<f32>()?;
    /// assert!(y.iter().zip([0.0900306, 0.2447285, 0.665241]).all(|(y, e)| (y - e).abs() < 1e-6));
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn softmax(&self, axis: isize) -> Result<Self> {
        self.normalized(Kind::Softmax, axis, 0.0)
    }

    /// The logarithm of [`Tensor::softmax`], which stays finite where that rounds to zero.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[5.0f32, -195.0], [2], &device)?;
    /// assert_eq!(x.log_softmax(-1)?.to_vec::<f32>()?, [0.0, -200.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn log_softmax(&self, axis: isize) -> Result<Self> {
        self.normalized(Kind::LogSoftmax, axis, 0.0)
    }

    /// Each line along the last axis, less its mean and over its standard deviation.
    /// `eps` is 1e-5 unless it is set.
    ///
    /// ```
    /// use warploom::nn::Norm;
    /// # let device = warploom::Device::cpu();
    ///
    /// let (x, weight) = (device.randn([8, 64], 1)?, device.rand([64], 2)?);
    /// let y = x.layer_norm(Norm::new().weight(&weight).bias(1.0))?; // one kernel
    /// # assert_eq!(y.to_vec::<f32>()?.len(), 512);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn layer_norm(&self, options: impl Into<Norm>) -> Result<Self> {
        self.norm(Kind::Layer, options.into(), 1e-5)
    }

    /// Each line along the last axis, divided by its root mean square. `eps` is 1e-6 unless it is set.
    ///
    /// ```
    /// use warploom::nn::Norm;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[1.0f32, 7.0], [2], &device)?; // the root mean square is 5
    /// let y = x.rms_norm(Norm::new().weight(0.5))?.to_vec::<f32>()?;
    /// assert!(y.iter().zip([0.1, 0.7]).all(|(y, e)| (y - e).abs() < 1e-6));
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn rms_norm(&self, options: impl Into<Norm>) -> Result<Self> {
        self.norm(Kind::Rms, options.into(), 1e-6)
    }

    #[track_caller]
    fn norm(&self, kind: Kind, Norm { weight, bias, eps }: Norm, usual_eps: f64) -> Result<Self> {
        let (name, eps) = (kind.name(), eps.unwrap_or(usual_eps));
        ensure!(eps >= 0.0, Argument, "{name}: eps must not be negative, but is {eps}");
        let mut result = self.normalized(kind, -1, eps)?;
        if let Some(weight) = weight {
            result = result.try_mul(weight).map_err(|e| e.of(format_args!("{name}'s weight")))?;
        }
        if let Some(bias) = bias {
            result = result.try_add(bias).map_err(|e| e.of(format_args!("{name}'s bias")))?;
        }
        Ok(result)
    }

    #[track_caller]
    fn normalized(&self, kind: Kind, axis: isize, eps: f64) -> Result<Self> {
        let axis = resolve_axis(axis, self.ndim()).map_err(|e| e.of(kind.name()))?;
        let (dtype, length) = (self.dtype().or_f32(), self.shape()[axis]);
        let last = self.shape()[axis + 1..].iter().all(|&size| size == 1);
        if self.size() == 0 || (last && length * dtype.lane().size() <= LONGEST_ROW) {
            return Self::computed(
                Normalize { kind, length, eps },
                &[&self.computing_in(dtype)?],
                dtype,
                self.shape(),
            );
        }

        // What is needed twice is written twice, so that it fuses into both readers unstored.
        let (x, along) = (self.astype(dtype.lane().dtype())?, || Reduce::over(axis).keepdims(true));
        let result = match kind {
            Kind::Softmax | Kind::LogSoftmax => {
                let greatest = x.max(along())?;
                let total = x.try_sub(&greatest)?.exp()?.sum(along())?;
                let centred = x.try_sub(&greatest)?;
                if kind == Kind::Softmax {
                    centred.exp()?.try_div(total)
                } else {
                    centred.try_sub(total.log()?)
                }
            }
            Kind::Layer => {
                let mean = x.mean(along())?;
                // What rounding left out of the mean. The centred values are stored, so that no
                // compiler can add the two corrections together first.
                let centred = x.try_sub(mean)?;
                let drift = centred.mean(along())?;
                centred.try_sub(drift)?.try_mul(centred.var(along())?.try_add(eps)?.rsqrt()?)
            }
            Kind::Rms => x.try_mul(x.try_mul(&x)?.mean(along())?.try_add(eps)?.rsqrt()?),
        };
        result?.astype(dtype)
    }
}
