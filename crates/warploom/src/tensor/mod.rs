//! The tensor. The ops are in `ops`.

mod display;
mod host;
#[cfg(feature = "ndarray")]
mod ndarray;
mod sharing;
mod transfer;

use std::fmt;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

pub use self::host::HostBuffer;
pub use self::sharing::{Export, Foreign};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::graph::{Input, Node, Recipe, View, Work};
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

impl Device {
    pub(crate) fn tensor(&self, node: Arc<Node>, layout: Layout) -> Tensor {
        Tensor { device: self.clone(), view: View { node, layout } }
    }

    /// Compiles the kernels that reading these pending tensors would need, side by side, and runs
    /// nothing. Tensors of other sizes mostly take the same kernels. For updates in place and for a
    /// [`Kernel`](crate::Kernel), [record](Device::record) a step instead.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = device.empty([8, 512], warploom::DType::F32)?;
    /// device.precompile(&[&x.softmax(-1)?, &x.matmul(&x.t())?])?;
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn precompile(&self, tensors: &[&Tensor]) -> Result<()> {
        let mut packed = Vec::new();
        for tensor in tensors {
            ensure!(tensor.device == *self, Argument, "precompile: a tensor is of another device");
            packed.push(tensor.contiguous()?);
        }
        self.engine().precompile(packed.iter().map(|tensor| &tensor.view.node))
    }
}

impl Tensor {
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

    /// Copies it, unless it is packed from the start of its buffer.
    #[track_caller]
    pub(crate) fn make_plain(&mut self) -> Result<()> {
        if !self.view.layout.is_packed() || self.view.layout.offset != 0 {
            *self = self.copy()?;
        }
        Ok(())
    }

    /// Another view of the same node.
    pub(crate) fn viewed(&self, layout: Layout) -> Self {
        self.device.tensor(self.view.node.clone(), layout)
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
        Ok(device.tensor(node, Layout::packed(shape)))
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
