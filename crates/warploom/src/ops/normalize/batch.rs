//! Batch norm for inference, which is elementwise work.

use super::Norm;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::Operand;
use crate::tensor::Tensor;

const NAME: &str = "batch_norm";

impl Tensor {
    /// Each channel of `[batch, channels, ..]`, less its recorded mean and over the root of its recorded variance. Those
    /// and any weight or bias have a value for each channel. `eps` is 1e-5 unless it is set.
    ///
    /// ```
    /// use warploom::nn::Norm;
    /// # let device = warploom::Device::cpu();
    ///
    /// let (x, filters) = (device.randn([1, 3, 32, 32], 1)?, device.randn([8, 3, 3, 3], 2)?);
    /// let (mean, var, weight) = (device.randn([8], 3)?, device.rand([8], 4)?, device.rand([8], 5)?);
    /// // The norm and the ReLU fuse into the convolution's store.
    /// let y = x.conv2d(&filters, ())?.batch_norm(&mean, &var, Norm::new().weight(&weight))?.relu()?;
    /// assert_eq!(y.shape(), [1, 8, 30, 30]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn batch_norm(&self, mean: &Self, var: &Self, options: impl Into<Norm>) -> Result<Self> {
        let (Norm { weight, bias, eps }, shape) = (options.into(), self.shape());
        let (eps, dtype) = (eps.unwrap_or(1e-5), self.dtype().or_f32());
        ensure!(eps >= 0.0, Argument, "{NAME}: eps must not be negative, but is {eps}");
        ensure!(
            shape.len() >= 2,
            Shape,
            "{NAME}: the input must be [batch, channels, ..], not {shape:?}"
        );
        ensure!(
            !dtype.is_fp8(),
            DType,
            "{NAME}: it is not defined for {dtype}; convert the input with astype"
        );
        let working = dtype.lane().dtype();
        let mut scale = self.per_channel("variance", var, working)?.try_add(eps)?.rsqrt()?;
        let spread = |role, operand: Operand| match operand {
            Operand::Tensor(values) => self.per_channel(role, &values, working).map(Operand::from),
            number => Ok(number),
        };
        if let Some(weight) = weight {
            scale = scale.try_mul(spread("weight", weight)?)?;
        }
        let mut result = self.try_sub(self.per_channel("mean", mean, working)?)?.try_mul(scale)?;
        if let Some(bias) = bias {
            result = result.try_add(spread("bias", bias)?)?;
        }
        result.astype(dtype)
    }

    /// `values`, as they broadcast along this tensor's second axis.
    #[track_caller]
    fn per_channel(&self, role: &str, values: &Self, dtype: DType) -> Result<Self> {
        self.check_device(NAME, values)?;
        let (shape, given) = (self.shape(), values.shape());
        ensure!(
            given == &shape[1..2],
            Shape,
            "{NAME}: the {role} must have a value for each of the {} channels of {shape:?}, and is {given:?}",
            shape[1]
        );
        let mut column = vec![1; shape.len() - 1];
        column[0] = shape[1];
        values.astype(dtype)?.reshape(column)
    }
}
