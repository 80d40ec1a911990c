//! Tensors that are computed from nothing. They take no memory if they fuse into what reads them.

use smallvec::smallvec;

use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Bytes, Result, ensure};
use crate::graph::{Input, Work};
use crate::layout::check_shape;
use crate::scalar::Scalar;
use crate::tensor::Tensor;

impl Device {
    /// A tensor for a [`Kernel`](crate::Kernel) to fill. Until then its values are arbitrary: it is
    /// not cleared, which spares a pass over its memory.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let output = device.empty([2, 3], warploom::DType::F32)?;
    /// assert_eq!(output.shape(), [2, 3]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn empty(&self, shape: impl AsRef<[usize]>, dtype: DType) -> Result<Tensor> {
        let zeros = self.create("empty", shape.as_ref(), dtype, Input::Scalar(0.into()))?;
        // Not every byte is a `bool`.
        if dtype == DType::Bool {
            return Ok(zeros);
        }
        let mut tensor = zeros;
        tensor.view.node =
            self.engine().allocate(dtype, tensor.size()).map_err(|e| e.of("empty"))?;
        Ok(tensor)
    }

    /// A tensor of zeros.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = device.zeros([2, 2], warploom::DType::F32)?;
    /// assert_eq!(x.to_vec::<f32>()?, [0.0, 0.0, 0.0, 0.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn zeros(&self, shape: impl AsRef<[usize]>, dtype: DType) -> Result<Tensor> {
        self.create("zeros", shape.as_ref(), dtype, Input::Scalar(0.into()))
    }

    /// A tensor of ones.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = device.ones([3], warploom::DType::U8)?;
    /// assert_eq!(x.to_vec::<u8>()?, [1, 1, 1]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn ones(&self, shape: impl AsRef<[usize]>, dtype: DType) -> Result<Tensor> {
        self.create("ones", shape.as_ref(), dtype, Input::Scalar(1.into()))
    }

    /// A tensor in which every element is `value`, cast to `dtype`.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = device.full([3], 2.5, warploom::DType::F32)?;
    /// assert_eq!(x.to_vec::<f32>()?, [2.5, 2.5, 2.5]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn full(
        &self,
        shape: impl AsRef<[usize]>,
        value: impl Into<Scalar>,
        dtype: DType,
    ) -> Result<Tensor> {
        self.create("full", shape.as_ref(), dtype, Input::Scalar(value.into().rounded_to(dtype)))
    }

    /// The numbers from `start`, by `step`, that come before `stop`.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// assert_eq!(device.arange(1, 2, 0.25, warploom::DType::F32)?.to_vec::<f32>()?, [1.0, 1.25, 1.5, 1.75]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn arange(
        &self,
        start: impl Into<Scalar>,
        stop: impl Into<Scalar>,
        step: impl Into<Scalar>,
        dtype: DType,
    ) -> Result<Tensor> {
        let (start, stop, step) = (start.into(), stop.into(), step.into());
        let whole = [start, stop, step].iter().all(|bound| !matches!(bound, Scalar::Float(_)));
        let steps = (stop.to_f64() - start.to_f64()) / step.to_f64();
        ensure!(
            steps.is_finite(),
            Argument,
            "arange: the bounds must be finite, and the step not zero"
        );
        let count = if whole {
            let distance = (i128::from(stop.to_i64()) - i128::from(start.to_i64()))
                * i128::from(step.to_i64().signum());
            usize::try_from((distance.max(0) as u128).div_ceil(step.to_i64().unsigned_abs().into()))
                .unwrap_or(usize::MAX)
        } else {
            steps.ceil() as usize
        };
        // Integers take whole steps, so that every element is exact.
        let exact = |bound: Scalar| bound.to_f64().fract() == 0.0;
        ensure!(
            dtype.is_float() || (exact(start) && exact(step)),
            DType,
            "arange: {dtype} needs a whole start and step"
        );
        let lane = dtype.lane().dtype();
        let positions = self.create("arange", &[count], lane, Input::Position)?;
        let [start, step] = [start, step].map(|bound| {
            if dtype.is_float() { bound } else { Scalar::Int(bound.to_i64()) }.rounded_to(lane)
        });
        positions.try_mul(step)?.try_add(start)?.astype(dtype)
    }

    #[track_caller]
    pub(super) fn create(
        &self,
        name: &'static str,
        shape: &[usize],
        dtype: DType,
        input: Input,
    ) -> Result<Tensor> {
        check_shape(shape).map_err(|e| e.of(name))?;
        let (bytes, memory) = (
            shape.iter().product::<usize>() * dtype.size(),
            self.info().memory.unwrap_or(usize::MAX),
        );
        ensure!(
            bytes <= memory,
            OutOfMemory,
            "{name}: {shape:?} takes {}, and the device's memory is {}",
            Bytes(bytes),
            Bytes(memory)
        );
        Tensor::pending(name, self, dtype, shape, Work::Convert, smallvec![input])
    }
}
