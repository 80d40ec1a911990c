//! The tensor, and how values get in and out of it. The ops are in `ops`.

mod display;
#[cfg(feature = "ndarray")]
mod ndarray;

use std::fmt;

use smallvec::{SmallVec, smallvec};

use crate::device::Device;
use crate::dtype::{DType, Element};
use crate::error::{Result, ensure};
use crate::graph::{Input, Recipe, View, Work};
use crate::layout::{Layout, check_shape};
use crate::op::Op;

/// An immutable array on a device. A clone shares its values.
///
/// An op checks its operands at once, but only records its work. That runs, fused, when a result
/// is read or [evaluated](Tensor::eval). Slices, transposes and broadcasts are views, which every
/// op takes as they are.
///
/// ```
/// use warploom::{Device, Tensor};
///
/// let device = Device::best()?;
/// let x = Tensor::from_slice(&[1.0f32, 2.0, 3.0, 4.0], [2, 2], &device)?;
/// let squares = (&x * &x + 1).sum(-1)?; // one kernel
/// assert_eq!(squares.to_vec::<f32>()?, [7.0, 27.0]);
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor {
    device: Device,
    pub(crate) view: View,
}

impl Tensor {
    /// A tensor of `values`, which are in row-major order.
    pub fn from_slice<T: Element>(
        values: &[T],
        shape: impl AsRef<[usize]>,
        device: &Device,
    ) -> Result<Self> {
        Self::upload(bytemuck::cast_slice(values), T::DTYPE, shape.as_ref(), device)
            .map_err(|e| e.of("from_slice"))
    }

    /// A tensor of little-endian elements in row-major order. Any byte but zero is a true `bool`.
    pub fn from_bytes(
        bytes: &[u8],
        dtype: DType,
        shape: impl AsRef<[usize]>,
        device: &Device,
    ) -> Result<Self> {
        let flags = (dtype == DType::Bool)
            .then(|| bytes.iter().map(|&byte| byte.min(1)).collect::<Vec<_>>());
        Self::upload(flags.as_deref().unwrap_or(bytes), dtype, shape.as_ref(), device)
            .map_err(|e| e.of("from_bytes"))
    }

    fn upload(bytes: &[u8], dtype: DType, shape: &[usize], device: &Device) -> Result<Self> {
        check_shape(shape)?;
        device.check_dtype(dtype)?;
        let layout = Layout::packed(shape);
        let (count, given) = (layout.count(), bytes.len() as f64 / dtype.size() as f64);
        ensure!(
            count * dtype.size() == bytes.len(),
            Shape,
            "the shape {shape:?} has {count} elements, not {given}"
        );
        Ok(Self {
            view: View { node: device.engine().upload(dtype, bytes)?, layout },
            device: device.clone(),
        })
    }

    /// The size along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.view.layout.shape
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.view.layout.count()
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.view.node.dtype
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Queues the work that computes this tensor, and keeps the result. It does not wait for that
    /// work, unless it has to learn whether an index was in range.
    pub fn eval(&self) -> Result<()> {
        self.device.engine().evaluate(&self.view.node)
    }

    /// The elements in row-major order. `T` must be the tensor's own type; see [`Tensor::astype`].
    #[track_caller]
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let (own, asked) = (self.dtype(), T::DTYPE);
        ensure!(
            own == asked,
            DType,
            "to_vec: the tensor holds {own}, not {asked}; convert it with astype"
        );
        Ok(T::from_stored(self.download()?))
    }

    /// The one element of a tensor of any shape.
    #[track_caller]
    pub fn item<T: Element>(&self) -> Result<T> {
        ensure!(
            self.size() == 1,
            Shape,
            "item: the shape {:?} does not have one element",
            self.shape()
        );
        Ok(self.to_vec()?[0])
    }

    /// The elements' little-endian bytes, in row-major order.
    #[track_caller]
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.download()
    }

    #[track_caller]
    fn download<T: bytemuck::Pod>(&self) -> Result<Vec<T>> {
        let packed = self.contiguous()?;
        packed.eval()?;
        let mut values = crate::cpu::scratch(self.size() * self.dtype().size() / size_of::<T>())?;
        let into = bytemuck::cast_slice_mut(&mut values);
        self.device.engine().download(&packed.view.node, packed.view.layout.offset, into)?;
        Ok(values)
    }

    /// The same values on `device`, by way of the host.
    #[track_caller]
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        if *device == self.device {
            return Ok(self.clone());
        }
        Self::upload(&self.to_bytes()?, self.dtype(), self.shape(), device)
            .map_err(|e| e.of("to_device"))
    }

    /// The same values in row-major order without gaps. It copies only if they are not so already.
    #[track_caller]
    pub fn contiguous(&self) -> Result<Self> {
        if self.view.layout.is_packed() {
            Ok(self.clone())
        } else {
            self.converted("contiguous", self.dtype())
        }
    }

    /// The same values in a buffer of their own.
    #[track_caller]
    pub fn copy(&self) -> Result<Self> {
        self.converted("copy", self.dtype())
    }

    /// How reading this tensor would compute it: what fuses into each pass and, on a GPU, the
    /// kernels chosen and their source. The text is for people, and its form may change.
    pub fn explain(&self) -> Result<String> {
        self.device.engine().explain(&self.contiguous()?.view.node)
    }

    /// Another view of the same node.
    pub(crate) fn viewed(&self, layout: Layout) -> Self {
        Self { device: self.device.clone(), view: View { node: self.view.node.clone(), layout } }
    }

    #[track_caller]
    pub(crate) fn converted(&self, name: &'static str, dtype: DType) -> Result<Self> {
        Self::pending(
            name,
            &self.device,
            dtype,
            self.shape(),
            Work::Convert,
            smallvec![Input::View(self.view.clone())],
        )
    }

    /// The result of `op`, whose operands are on one device and are not empty.
    #[track_caller]
    pub(crate) fn computed(
        op: impl Op + 'static,
        operands: &[&Self],
        dtype: DType,
        shape: &[usize],
    ) -> Result<Self> {
        let inputs = operands.iter().map(|operand| Input::View(operand.view.clone())).collect();
        Self::pending(op.name(), &operands[0].device, dtype, shape, Work::Op(Box::new(op)), inputs)
    }

    #[track_caller]
    pub(crate) fn pending(
        name: &'static str,
        device: &Device,
        dtype: DType,
        shape: &[usize],
        work: Work,
        inputs: SmallVec<[Input; 2]>,
    ) -> Result<Self> {
        let computes_in = if let Work::Call(_, dtype) = work { dtype } else { dtype };
        let checked =
            check_shape(shape).and(device.check_dtype(dtype)).and(device.check_dtype(computes_in));
        checked.map_err(|e| e.of(name))?;
        let node = device.engine().defer(dtype, Recipe::new(name, shape, work, inputs))?;
        Ok(Self { device: device.clone(), view: View { node, layout: Layout::packed(shape) } })
    }

    pub(crate) fn check_device(&self, name: &str, other: &Self) -> Result<()> {
        ensure!(
            self.device == other.device,
            Argument,
            "{name}: the operands are on separately opened devices, {} and {}; move one with to_device",
            self.device.info().id(),
            other.device.info().id()
        );
        Ok(())
    }
}

/// Shape, dtype and device. `Display` gives the values.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({:?}, {}, {})", self.shape(), self.dtype(), self.device.info().id())
    }
}
