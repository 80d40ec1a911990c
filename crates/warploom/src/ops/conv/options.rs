//! The options of convolutions and pools, and the sweeps that they come down to.

use super::LONGEST;
use crate::error::{Result, ensure};
use crate::ops::sweep::Sweep;
use crate::ops::{PerAxis, Precision};
use crate::options::conversions;
use crate::tensor::Tensor;

/// How a window moves.
#[derive(Clone, Debug)]
pub(super) struct Steps {
    stride: PerAxis<usize>,
    /// `None` is what keeps the size.
    padding: Option<PerAxis<usize>>,
    dilation: PerAxis<usize>,
    ceil_mode: bool,
}

impl Steps {
    fn new(stride: PerAxis<usize>) -> Self {
        Self { stride, padding: Some(0.into()), dilation: 1.into(), ceil_mode: false }
    }

    /// Down and across. One axis is the second of them.
    pub(super) fn sweeps(&self, noun: &str, sizes: &[usize], taps: &[usize]) -> Result<[Sweep; 2]> {
        let rank = sizes.len();
        let (strides, dilations) =
            (self.stride.each("stride", rank)?, self.dilation.each("dilation", rank)?);
        ensure!(!strides.contains(&0), Argument, "the stride must be 1 or more, not {strides:?}");
        ensure!(
            !dilations.contains(&0),
            Argument,
            "the dilation must be 1 or more, not {dilations:?}"
        );
        ensure!(!taps.contains(&0), Shape, "the {noun} {taps:?} is empty");
        let gaps = |axis: usize| (taps[axis] - 1).saturating_mul(dilations[axis]);
        let spans: Vec<_> = (0..rank).map(|axis| gaps(axis).saturating_add(1)).collect();
        let added: Vec<_> = match &self.padding {
            Some(padding) => {
                padding.each("padding", rank)?.iter().map(|it| it.saturating_mul(2)).collect()
            }
            None => {
                let is_dense = strides.iter().all(|&stride| stride == 1);
                ensure!(is_dense, Argument, "same padding needs a stride of 1, not {strides:?}");
                (0..rank).map(gaps).collect()
            }
        };
        let padded: Vec<_> =
            sizes.iter().zip(&added).map(|(size, added)| size.saturating_add(*added)).collect();
        ensure!(
            padded.iter().all(|&size| size <= LONGEST),
            Unsupported,
            "an axis has at most {LONGEST} pixels, and the padded input is {padded:?}"
        );

        let mut sweeps = [Sweep::single(1); 2];
        for (axis, sweep) in sweeps[2 - rank..].iter_mut().enumerate() {
            let (size, before, stride) = (sizes[axis], added[axis] / 2, strides[axis].min(LONGEST));
            let overhang = if self.ceil_mode { stride - 1 } else { 0 };
            let dilated =
                if spans == taps { String::new() } else { format!(", dilated to {spans:?},") };
            ensure!(
                spans[axis] <= padded[axis] + overhang,
                Shape,
                "the {noun} {taps:?}{dilated} is larger than the padded input {padded:?}"
            );
            let mut count = (padded[axis] + overhang - spans[axis]) / stride + 1;
            // No window is added that would start past the image.
            count -= usize::from(self.ceil_mode && (count - 1) * stride >= before + size);
            // What has no effect is 1, which every kernel can take.
            let unless_single = |value: usize, count: usize| if count > 1 { value } else { 1 };
            let (stride, dilation) =
                (unless_single(stride, count), unless_single(dilations[axis], taps[axis]));
            *sweep = Sweep { size, taps: taps[axis], stride, dilation, before, count };
        }
        Ok(sweeps)
    }
}

/// The setters that all three share.
macro_rules! steps {
    ($options:ident, $usual_stride:literal) => {
        impl $options {
            #[doc = concat!("The pixels from one window to the next, for all axes or for each. It is ", $usual_stride, " unless it is set.")]
            pub fn stride(mut self, stride: impl Into<PerAxis<usize>>) -> Self {
                self.steps.stride = stride.into();
                self
            }

            /// The pixels that are added at both ends of an axis.
            pub fn padding(mut self, padding: impl Into<PerAxis<usize>>) -> Self {
                self.steps.padding = Some(padding.into());
                self
            }
        }
    };
}

/// The options of [`Tensor::conv2d`] and [`Tensor::conv1d`]. A tensor converts to it, as the bias, and so does `()`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Conv {
    steps: Steps,
    pub(super) groups: usize,
    pub(super) bias: Option<Tensor>,
    pub(super) precision: Precision,
}

steps!(Conv, "1");

impl Conv {
    /// Every window that lies within the image, over all channels, with no bias.
    pub fn new() -> Self {
        Self { steps: Steps::new(1.into()), groups: 1, bias: None, precision: Precision::Exact }
    }

    /// Pads so that the result has the input's size, with any odd pixel at the end: PyTorch's `padding="same"`.
    pub fn same_padding(mut self) -> Self {
        self.steps.padding = None;
        self
    }

    /// The pixels from one tap of a filter to the next.
    pub fn dilation(mut self, dilation: impl Into<PerAxis<usize>>) -> Self {
        self.steps.dilation = dilation.into();
        self
    }

    /// Splits the channels and the outputs into so many parts, which do not mix. With one for each channel, the
    /// convolution is depthwise.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// What is added to each output: `[outputs]`.
    pub fn bias(self, bias: &Tensor) -> Self {
        Self { bias: Some(bias.clone()), ..self }
    }

    /// How much of `f32` factors it keeps. A depthwise convolution uses no matrix units, so it keeps all unless this
    /// is [`Precision::BF16`].
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    pub(super) fn sweeps(&self, sizes: &[usize], taps: &[usize]) -> Result<[Sweep; 2]> {
        self.steps.sweeps("filter", sizes, taps)
    }
}

impl Default for Conv {
    fn default() -> Self {
        Self::new()
    }
}

conversions!(Conv, ());

impl From<&Tensor> for Conv {
    fn from(bias: &Tensor) -> Self {
        Self::new().bias(bias)
    }
}

impl From<Option<&Tensor>> for Conv {
    fn from(bias: Option<&Tensor>) -> Self {
        bias.map_or_else(Self::new, Self::from)
    }
}

/// The options of [`Tensor::max_pool2d`]. A window's size converts to it, as `3` or `[2, 3]`.
#[derive(Clone, Debug)]
#[must_use]
pub struct MaxPool {
    pub(super) size: PerAxis<usize>,
    pub(super) steps: Steps,
}

/// The options of [`Tensor::avg_pool2d`]. A window's size converts to it, as `3` or `[2, 3]`.
#[derive(Clone, Debug)]
#[must_use]
pub struct AvgPool {
    pub(super) size: PerAxis<usize>,
    pub(super) steps: Steps,
    pub(super) counts_padding: bool,
}

macro_rules! pools {
    ($($options:ident { $($field:ident: $usual:expr)? }),*) => {$(
        steps!($options, "the window's size");
        conversions!($options);

        impl $options {
            /// Windows of this size, for both axes or for each, side by side.
            pub fn size(size: impl Into<PerAxis<usize>>) -> Self {
                let size = size.into();
                Self { steps: Steps::new(size.clone()), size, $($field: $usual)? }
            }

            /// Whether a last window that hangs over the end is kept.
            pub fn ceil_mode(mut self, ceil_mode: bool) -> Self {
                self.steps.ceil_mode = ceil_mode;
                self
            }
        }

        impl From<usize> for $options {
            fn from(size: usize) -> Self {
                Self::size(size)
            }
        }

        impl From<[usize; 2]> for $options {
            fn from(size: [usize; 2]) -> Self {
                Self::size(size)
            }
        }
    )*};
}
pools!(MaxPool {}, AvgPool { counts_padding: true });

impl MaxPool {
    /// The pixels from one tap of the window to the next.
    pub fn dilation(mut self, dilation: impl Into<PerAxis<usize>>) -> Self {
        self.steps.dilation = dilation.into();
        self
    }
}

impl AvgPool {
    /// Whether the padding counts, as zeros. It does unless this is set.
    pub fn count_include_pad(self, counts_padding: bool) -> Self {
        Self { counts_padding, ..self }
    }
}
