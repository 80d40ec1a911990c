//! Convolutions and pools, with PyTorch's shapes. This file has the rules of a convolution, and `pool` those of a pool.
//!
//! Inside, images are `[images, height, width, channels]`. A result lies so in memory, and is seen through a view.
//! `implicit` is a product with the unfolded images, and `direct` the op for windows that mix no channels.

mod direct;
mod direct_cpu;
mod halo;
mod implicit;
mod implicit_cpu;
mod options;
mod packing;
mod pad;
mod patch;
mod pool;
#[cfg(test)]
mod tests;

use self::direct::{Direct, Fold};
pub use self::options::{AvgPool, Conv, MaxPool};
use self::packing::Packing;
use super::Precision;
use super::sweep::Sweep;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::expr::Func;
use crate::graph::{Input, Work};
use crate::layout::{Dims, check_shape};
use crate::tensor::Tensor;

/// The most along any axis, padded, and the most terms of one sum: so that kernels can count them in 32 bits.
const LONGEST: usize = 1 << 30;

impl Tensor {
    /// PyTorch's convolution, which does not flip its filters, of `[batch, channels, height, width]` or of one such image.
    /// `weight` is `[outputs, channels / groups, rows, columns]`. The options may be a bias, or `()`.
    ///
    /// The result has its channels last in memory, which is where the next convolution wants them. Elementwise work on it
    /// fuses into the kernel. A weight that needs repacking is repacked by the first call, and keeps that copy.
    ///
    /// ```
    /// use warploom::nn::Conv;
    /// # let device = warploom::Device::cpu();
    ///
    /// let (x, weight, bias) = (device.randn([2, 3, 32, 32], 1)?, device.randn([16, 3, 3, 3], 2)?, device.randn([16], 3)?);
    /// let y = x.conv2d(&weight, Conv::new().stride(2).padding(1).bias(&bias))?.relu()?;
    /// assert_eq!(y.shape(), [2, 16, 16, 16]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn conv2d(&self, weight: &Self, options: impl Into<Conv>) -> Result<Self> {
        convolve("conv2d", 2, self, weight, &options.into())
    }

    /// [`Tensor::conv2d`] along one axis: of `[batch, channels, length]`, by `[outputs, channels / groups, taps]`.
    ///
    /// ```
    /// use warploom::nn::Conv;
    /// use warploom::Tensor;
    /// # let device = warploom::Device::cpu();
    ///
    /// let signal = Tensor::from_slice(&[1.0f32, 2.0, 4.0, 8.0], [1, 1, 4], &device)?;
    /// let difference = Tensor::from_slice(&[-1.0f32, 1.0], [1, 1, 2], &device)?;
    /// assert_eq!(signal.conv1d(&difference, Conv::new().dilation(2))?.to_vec::<f32>()?, [3.0, 6.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn conv1d(&self, weight: &Self, options: impl Into<Conv>) -> Result<Self> {
        convolve("conv1d", 1, self, weight, &options.into())
    }
}

/// The names of so many axes of an image.
fn axis_names(rank: usize) -> &'static str {
    if rank == 1 { "length" } else { "height, width" }
}

/// A tensor of `rank` axes after its channels, which may lack a batch, as `[images, height, width, channels]`.
fn as_images(x: &Tensor, rank: usize) -> Result<Tensor> {
    let (shape, axes) = (x.shape(), axis_names(rank));
    ensure!(
        (rank + 1..=rank + 2).contains(&shape.len()),
        Shape,
        "the input must be [batch, channels, {axes}] or [channels, {axes}], not {shape:?}"
    );
    ensure!(
        shape.iter().all(|&size| size <= LONGEST),
        Unsupported,
        "an axis has at most {LONGEST} elements, and the shape is {shape:?}"
    );
    let (batch, rest) = shape.split_at(shape.len() - rank - 1);
    let height = if rank == 1 { 1 } else { rest[1] };
    x.reshape([batch.iter().product(), rest[0], height, rest[rank]])?.transpose([0, 2, 3, 1])
}

/// The reverse, for a result of `x`.
fn like(x: &Tensor, rank: usize, images: &Tensor) -> Result<Tensor> {
    let result = images.transpose([0, 3, 1, 2])?;
    let is_kept = [x.ndim() == rank + 2, true, rank == 2, true];
    let shape: Dims =
        result.shape().iter().zip(is_kept).filter(|it| it.1).map(|it| *it.0).collect();
    result.reshape(&shape[..])
}

/// The shape of the images that sweeps make.
fn swept(images: &Tensor, [down, across]: &[Sweep; 2], channels: usize) -> [usize; 4] {
    [images.shape()[0], down.count, across.count, channels]
}

#[track_caller]
fn convolve(
    name: &'static str,
    rank: usize,
    x: &Tensor,
    weight: &Tensor,
    options: &Conv,
) -> Result<Tensor> {
    x.check_device(name, weight)?;
    let Checked { images, filters, sweeps, dtype, precision } =
        Checked::new(rank, x, weight, options).map_err(|e| e.of(name))?;
    let shape = swept(&images, &sweeps, filters.shape()[0]);
    let is_depthwise = options.groups > 1 && options.groups == images.shape()[3];
    // Without matrix units, to round the factors gains no time.
    let precision = if is_depthwise { options.precision } else { precision };
    let factors = if precision == Precision::BF16 { DType::BF16 } else { dtype };
    // Nothing is rounded before a bias is added, whatever fuses.
    let summed = if options.bias.is_some() { dtype.lane().dtype() } else { dtype };
    let sums = if images.size() == 0 || filters.size() == 0 {
        x.device().zeros(shape, summed)?
    } else if is_depthwise {
        let images = packing::channels_last(&images, factors)?;
        let weights = packing::depthwise(&filters, factors)?;
        Direct::new(name, sweeps, Fold::Weighted).of(&images, Some(&weights), summed)?
    } else {
        let packing =
            Packing::new(&images, sweeps, options.groups, factors, precision == Precision::Tf32);
        implicit::product(name, &packing, &images, &filters, summed, &shape)?
    };
    let result = match &options.bias {
        Some(bias) => biased(&sums, bias, dtype)?,
        None => sums,
    };
    like(x, rank, &result)
}

/// The sum as `dtype`. Unlike a cast, it rounds only if it is stored.
#[track_caller]
fn biased(sums: &Tensor, bias: &Tensor, dtype: DType) -> Result<Tensor> {
    let bias = bias.computing_in(dtype)?.stretched(sums.shape())?;
    let inputs = [sums, &bias].into_iter().map(|it| Input::View(it.view.clone())).collect();
    let work = Work::Call(Func::Add, sums.dtype());
    Tensor::each("add", sums.device(), dtype, sums.shape(), work, inputs)
}

/// A convolution that makes sense.
struct Checked {
    images: Tensor,
    /// `[outputs, rows, columns, channels / groups]`.
    filters: Tensor,
    sweeps: [Sweep; 2],
    dtype: DType,
    precision: Precision,
}

impl Checked {
    fn new(rank: usize, x: &Tensor, weight: &Tensor, options: &Conv) -> Result<Self> {
        let (images, given, groups) = (as_images(x, rank)?, weight.shape(), options.groups);
        let taps = if rank == 1 { "taps" } else { "rows, columns" };
        ensure!(
            given.len() == rank + 2,
            Shape,
            "the weight must be [outputs, channels / groups, {taps}], not {given:?}"
        );
        let (shape, channels, outputs) = (x.shape(), images.shape()[3], given[0]);
        ensure!(groups > 0, Argument, "groups must be 1 or more");
        for (count, whose, shape) in
            [(channels, "channels of the input", shape), (outputs, "outputs of the weight", given)]
        {
            ensure!(
                count.is_multiple_of(groups),
                Shape,
                "{groups} groups do not divide the {count} {whose} {shape:?}"
            );
        }
        let each = if groups == 1 { String::new() } else { format!(" in each of {groups} groups") };
        ensure!(
            given[1] == channels / groups,
            Shape,
            "the weight {given:?} takes {} channels{each}, and the input {shape:?} has {}",
            given[1],
            channels / groups
        );
        let sweeps = options.sweeps(&shape[shape.len() - rank..], &given[2..])?;
        check_shape(&swept(&images, &sweeps, outputs))?;
        let terms = given[1..].iter().product();
        ensure!(
            terms <= LONGEST / 8,
            Unsupported,
            "a filter has at most {} values, and the weight is {given:?}",
            LONGEST / 8
        );

        let dtype = DType::common([x.dtype(), weight.dtype()])?;
        ensure!(
            dtype.is_float() && !dtype.is_fp8(),
            DType,
            "it takes floats of 16 bits or more, not {dtype}; convert an operand with astype"
        );
        if let Some(bias) = &options.bias {
            x.check_device("the bias", bias)?;
            let (own, dtype) = (bias.shape(), bias.dtype());
            ensure!(
                own == [outputs],
                Shape,
                "the bias must have a value for each of the {outputs} outputs, and is {own:?}"
            );
            ensure!(!dtype.is_fp8(), DType, "the bias cannot be {dtype}; convert it with astype");
        }
        let precision = options.precision.settled(x, &weight.into(), terms)?;
        Ok(Self { images, filters: as_images(weight, rank)?, sweeps, dtype, precision })
    }
}
