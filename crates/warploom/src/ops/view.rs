//! Ops that only change how a tensor's buffer is seen.

use super::axes::{Axes, from_integers};
use crate::error::{Result, ensure, error};
use crate::layout::{Dims, Layout, Strides, check_shape, resolve_axis};
use crate::tensor::Tensor;

/// A shape in which one size may be -1, for whatever is left: `[-1, 3]`.
#[derive(Clone, Debug)]
pub struct Sizes(Strides);

from_integers!(Sizes, Self);

impl Sizes {
    fn resolve(&self, from: &Layout) -> Result<Dims> {
        let refusal = || error!(Shape, "{:?} cannot become {:?}", from.shape, self.0);
        let open = self.0.iter().position(|&size| size == -1);
        let size = |(axis, &size)| if Some(axis) == open { Ok(1) } else { usize::try_from(size) };
        let mut shape: Dims =
            self.0.iter().enumerate().map(size).collect::<Result<_, _>>().map_err(|_| refusal())?;
        let count =
            |shape: &Dims| shape.iter().fold(1usize, |count, &size| count.saturating_mul(size));
        if let Some(open) = open {
            shape[open] = from.count().checked_div(count(&shape)).ok_or_else(refusal)?;
        }
        if count(&shape) != from.count() {
            return Err(refusal());
        }
        check_shape(&shape)?;
        Ok(shape)
    }
}

impl Tensor {
    /// The same elements, in row-major order, under another shape. It copies only when strides
    /// cannot express the result.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = device.zeros([6, 4], warploom::DType::F32)?;
    /// assert_eq!(x.reshape([-1, 3])?.shape(), [8, 3]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn reshape(&self, shape: impl Into<Sizes>) -> Result<Self> {
        let shape = shape.into().resolve(&self.view.layout).map_err(|e| e.of("reshape"))?;
        match self.view.layout.reshaped(&shape) {
            Some(layout) => Ok(self.viewed(layout)),
            None => Ok(self.converted("reshape", self.dtype())?.viewed(Layout::packed(&shape))),
        }
    }

    /// The tensor with its axes in the given order, which names each once: PyTorch's `permute`.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let pixels = device.arange(0, 6, 1, warploom::DType::I32)?.reshape([1, 2, 3])?;
    /// let planes = pixels.transpose([2, 0, 1])?;
    /// assert_eq!(planes.shape(), [3, 1, 2]);
    /// assert_eq!(planes.to_vec::<i32>()?, [0, 3, 1, 4, 2, 5]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn transpose(&self, axes: impl Into<Axes>) -> Result<Self> {
        let axes = axes.into().resolve(self.ndim()).map_err(|e| e.of("transpose"))?;
        ensure!(
            axes.len() == self.ndim(),
            Shape,
            "transpose: the axes {axes:?} do not name each of {:?}",
            self.shape()
        );
        Ok(self.viewed(self.view.layout.permuted(&axes)))
    }

    /// The axes in reverse order, as NumPy's `x.T`.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3, 4, 5, 6], [2, 3], &device)?;
    /// assert_eq!(x.t().shape(), [3, 2]);
    /// assert_eq!(x.t().to_vec::<i32>()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn t(&self) -> Self {
        self.viewed(self.view.layout.permuted(&(0..self.ndim()).rev().collect::<Dims>()))
    }

    /// The tensor with two axes exchanged.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3, 4, 5, 6], [1, 2, 3], &device)?;
    /// let y = x.swapaxes(-1, -2)?;
    /// assert_eq!(y.shape(), [1, 3, 2]);
    /// assert_eq!(y.to_vec::<i32>()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn swapaxes(&self, first: isize, second: isize) -> Result<Self> {
        let resolve = |axis| resolve_axis(axis, self.ndim()).map_err(|e| e.of("swapaxes"));
        let mut axes: Dims = (0..self.ndim()).collect();
        axes.swap(resolve(first)?, resolve(second)?);
        Ok(self.viewed(self.view.layout.permuted(&axes)))
    }

    /// `N` equal parts along `axis`, as views.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let [q, k, v] = device.randn([10, 192], 1)?.split(-1)?;
    /// assert_eq!(k.shape(), [10, 64]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn split<const N: usize>(&self, axis: isize) -> Result<[Self; N]> {
        let axis = resolve_axis(axis, self.ndim()).map_err(|e| e.of("split"))?;
        let (shape, size) = (self.shape(), self.shape()[axis]);
        let is_even = N > 0 && size.is_multiple_of(N);
        ensure!(is_even, Shape, "split: axis {axis} of {shape:?} does not make {N} equal parts");
        Ok(std::array::from_fn(|part| {
            let mut layout = self.view.layout.clone();
            layout.narrow(axis, part * (size / N), size / N, 1);
            self.viewed(layout)
        }))
    }

    /// The tensor repeated along new leading axes, and along axes of size one.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3], [3], &device)?;
    /// assert_eq!(x.broadcast_to([2, 3])?.to_vec::<i32>()?, [1, 2, 3, 1, 2, 3]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        self.stretched(shape.as_ref()).map_err(|e| e.of("broadcast_to"))
    }

    pub(crate) fn stretched(&self, shape: &[usize]) -> Result<Self> {
        check_shape(shape)?;
        let layout = self.view.layout.broadcast_to(shape);
        Ok(self.viewed(
            layout.ok_or_else(|| {
                error!(Shape, "{:?} does not broadcast to {shape:?}", self.shape())
            })?,
        ))
    }

    /// The elements in reverse order along these axes.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3, 4, 5, 6], [2, 3], &device)?;
    /// assert_eq!(x.flip(-1)?.to_vec::<i32>()?, [3, 2, 1, 6, 5, 4]);
    /// assert_eq!(x.flip(..)?.to_vec::<i32>()?, [6, 5, 4, 3, 2, 1]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn flip(&self, axes: impl Into<Axes>) -> Result<Self> {
        let mut layout = self.view.layout.clone();
        for axis in axes.into().resolve(self.ndim()).map_err(|e| e.of("flip"))? {
            let size = layout.shape[axis];
            layout.narrow(axis, size.saturating_sub(1), size, -1);
        }
        Ok(self.viewed(layout))
    }
}
