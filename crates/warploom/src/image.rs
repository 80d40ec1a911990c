//! The options of the image ops, which follow `scipy.ndimage` in up to four dimensions.
//!
//! | Options | For |
//! |---|---|
//! | [`Gaussian`] | [`Tensor::gaussian_filter`], [`Tensor::gaussian_laplace`], [`Tensor::gaussian_gradient_magnitude`] |
//! | [`Filter`] | [`Tensor::correlate`], [`Tensor::convolve`], [`Tensor::correlate1d`], [`Tensor::sobel`], [`Tensor::prewitt`], [`Tensor::laplace`] |
//! | [`Window`] | [`Tensor::uniform_filter`], [`Tensor::median_filter`], [`Tensor::percentile_filter`], [`Tensor::minimum_filter`], [`Tensor::maximum_filter`], [`Tensor::grey_erosion`], [`Tensor::grey_dilation`], [`Tensor::generic_filter`] |
//! | [`Morphology`] | [`Tensor::binary_erosion`], [`Tensor::binary_dilation`], [`Tensor::binary_opening`], [`Tensor::binary_closing`] |
//! | [`Label`], [`Distance`] | [`Tensor::label`], [`Tensor::distance_transform_edt`] |
//! | [`Affine`], [`Shift`], [`Zoom`], [`Rotate`] | [`Tensor::affine_transform`], [`Tensor::shift`], [`Tensor::zoom`], [`Tensor::rotate`] |
//!
//! Linear filters and resampling give `f32` for integers. A filter reflects the image at its edges, and resampling
//! takes zeros, unless a [`Boundary`] says otherwise.
//! [`Device::tiles`](crate::Device::tiles) streams an image that is larger than the device.
//!
//! ```
//! use warploom::image::Gaussian;
//! # let device = warploom::Device::cpu();
//!
//! let pages = device.rand([3, 64, 64], 1)?;
//! let smooth = pages.gaussian_filter(Gaussian::sigma(1.5).axes([1, 2]))?;
//! let bright: Vec<i64> = smooth.greater(0.5)?.sum([1, 2])?.to_vec()?;
//! assert_eq!(bright.len(), 3);
//! # Ok::<(), warploom::Error>(())
//! ```

pub use crate::op::Reach;
pub use crate::ops::{
    Affine, Boundary, Distance, Filter, Gaussian, Label, Morphology, Rotate, Shift, Window, Zoom,
};
#[cfg(doc)]
use crate::tensor::Tensor;
pub use crate::tiles::Tiles;
