//! The options of the layers of neural networks, which follow PyTorch's, for inference.
//!
//! | Options | For |
//! |---|---|
//! | [`Attention`], [`Rotary`] | [`Tensor::attention`], [`Tensor::rotary`] |
//! | [`Conv`] | [`Tensor::conv1d`], [`Tensor::conv2d`] |
//! | [`MaxPool`], [`AvgPool`] | [`Tensor::max_pool2d`], [`Tensor::avg_pool2d`] |
//! | [`Norm`] | [`Tensor::layer_norm`], [`Tensor::rms_norm`], [`Tensor::batch_norm`] |
//! | [`Gelu`] | [`Tensor::gelu`] |
//!
//! [`Tensor::linear`] takes the options of any [product](crate::Matmul).
//!
//! ```
//! use warploom::nn::Conv;
//! # let device = warploom::Device::cpu();
//!
//! let (images, weight) = (device.randn([2, 3, 32, 32], 1)?, device.randn([16, 3, 3, 3], 2)?);
//! let maps = images.conv2d(&weight, Conv::new().padding(1))?.relu()?.max_pool2d(2)?;
//! assert_eq!(maps.shape(), [2, 16, 16, 16]);
//! # Ok::<(), warploom::Error>(())
//! ```

pub use crate::ops::{Attention, AvgPool, Conv, Gelu, MaxPool, Norm, Rotary};
#[cfg(doc)]
use crate::tensor::Tensor;
