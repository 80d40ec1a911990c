//! The rules of pools.

use super::direct::{Direct, Fold};
use super::options::{AvgPool, MaxPool, Steps};
use super::{as_images, like, swept};
use crate::backend::Driver;
use crate::error::{Result, ensure};
use crate::ops::PerAxis;
use crate::ops::sweep::Sweep;
use crate::tensor::Tensor;

/// How many times an image's pixels a window may have, unless it is small.
const OVERHANG: usize = 9;
const SMALL_WINDOW: usize = 1 << 16;

impl Tensor {
    /// The greatest value in each window of `[batch, channels, height, width]` or of one such image, or NaN if there is one.
    /// The padding never wins.
    ///
    /// ```
    /// use warploom::nn::MaxPool;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = device.randn([1, 64, 112, 112], 1)?;
    /// assert_eq!(x.max_pool2d(2)?.shape(), [1, 64, 56, 56]);
    /// assert_eq!(x.max_pool2d(MaxPool::size(3).stride(2).padding(1))?.shape(), [1, 64, 56, 56]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn max_pool2d(&self, options: impl Into<MaxPool>) -> Result<Self> {
        let MaxPool { size, steps } = options.into();
        let lowest = self.dtype().range().map_or(f64::NEG_INFINITY, |range| range.0 as f64);
        pool("max_pool2d", self, &size, &steps, Fold::Greatest { lowest })
    }

    /// The mean of each window of `[batch, channels, height, width]` or of one such image. Integers give `f32`.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = device.arange(0, 8, 1, warploom::DType::I32)?.reshape([1, 2, 4])?;
    /// assert_eq!(x.avg_pool2d(2)?.to_vec::<f32>()?, [2.5, 4.5]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn avg_pool2d(&self, options: impl Into<AvgPool>) -> Result<Self> {
        let AvgPool { size, steps, counts_padding } = options.into();
        let x = self.astype(self.dtype().or_f32())?;
        pool("avg_pool2d", &x, &size, &steps, Fold::Mean { counts_padding })
    }
}

#[track_caller]
fn pool(
    name: &'static str,
    x: &Tensor,
    size: &PerAxis<usize>,
    steps: &Steps,
    fold: Fold,
) -> Result<Tensor> {
    let (images, sweeps) = checked(x, size, steps).map_err(|e| e.of(name))?;
    let (op, strides) = (Direct::new(name, sweeps, fold), &images.view.layout.strides);
    let [count, height, width, channels] = swept(&images, &sweeps, images.shape()[3]);
    // A GPU reads along the memory, so channels that lie apart are images of their own. The CPU turns them as it reads.
    let is_planar = channels > 1 && strides[2].abs() < strides[3].abs();
    if !is_planar || x.device().info().driver == Driver::Cpu {
        return like(x, 2, &op.of(&images, None, x.dtype())?);
    }
    let planes = x.reshape([count * channels, sweeps[0].size, sweeps[1].size, 1])?;
    op.of(&planes, None, x.dtype())?
        .reshape([&x.shape()[..x.ndim() - 2], &[height, width]].concat())
}

fn checked(x: &Tensor, size: &PerAxis<usize>, steps: &Steps) -> Result<(Tensor, [Sweep; 2])> {
    let (images, taps) = (as_images(x, 2)?, size.each("size", 2)?);
    let sizes = &images.shape()[1..3];
    ensure!(!taps.contains(&0), Argument, "the window's size must be 1 or more, not {taps:?}");
    ensure!(!sizes.contains(&0), Shape, "the images of {:?} have no pixels", x.shape());
    let sweeps = steps.sweeps("window", sizes, &taps)?;
    ensure!(
        sweeps.iter().all(|it| it.before <= it.taps / 2),
        Argument,
        "the padding {:?} is more than half of the window {taps:?}",
        sweeps.map(|it| it.before)
    );
    // Every tap costs time, even outside the image.
    let most = (sizes[0] * sizes[1]).saturating_mul(OVERHANG).max(SMALL_WINDOW);
    ensure!(
        taps[0].saturating_mul(taps[1]) <= most,
        Unsupported,
        "the window {taps:?} is more than {OVERHANG} times as large as the images of {:?}",
        x.shape()
    );
    Ok((images, sweeps))
}
