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
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = device.zeros([2, 3], warploom::DType::F32)?;
    /// assert_eq!(x.shape(), [2, 3]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn shape(&self) -> &[usize] {
        &self.view.layout.shape
    }

    /// The number of axes.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = device.zeros([2, 3], warploom::DType::F32)?;
    /// assert_eq!(x.ndim(), 2);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = device.zeros([2, 3], warploom::DType::F32)?;
    /// assert_eq!(x.size(), 6);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn size(&self) -> usize {
        self.view.layout.count()
    }

    /// The type of the elements.
    ///
    /// ```
    /// use warploom::DType;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = warploom::Tensor::from_slice(&[1u8, 2, 3], [3], &device)?;
    /// assert_eq!(x.dtype(), DType::U8);
    /// assert_eq!((x / 2).dtype(), DType::F32);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn dtype(&self) -> DType {
        self.view.node.dtype
    }

    /// The device that holds it.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3], [3], &device)?;
    /// let ones = x.device().ones(x.shape(), x.dtype())?;
    /// assert_eq!((x + ones).to_vec::<i32>()?, [2, 3, 4]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Queues the work that computes this tensor, and keeps the result. It does not wait for that
    /// work, unless it has to learn whether an index was in range.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = device.arange(0, 3, 1, warploom::DType::I32)? * 2;
    /// x.eval()?; // computed once, for all that use it
    /// assert_eq!((&x + 1).to_vec::<i32>()?, [1, 3, 5]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn eval(&self) -> Result<()> {
        self.device.engine().evaluate(&self.view.node)
    }

    /// The same values in row-major order without gaps. It copies only if they are not so already.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3, 4, 5, 6], [2, 3], &device)?;
    /// let columns = x.t().contiguous()?; // a copy, in which each column of x is in one piece
    /// assert_eq!(columns.to_vec::<i32>()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn contiguous(&self) -> Result<Self> {
        if self.view.layout.is_packed() {
            Ok(self.clone())
        } else {
            self.converted("contiguous", self.dtype())
        }
    }

    /// The same values in a buffer of their own.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3, 4, 5, 6], [2, 3], &device)?;
    /// let row = x.slice(0)?.copy()?;
    /// row.eval()?; // unlike a view, it no longer keeps all of x alive
    /// assert_eq!(row.to_vec::<i32>()?, [1, 2, 3]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn copy(&self) -> Result<Self> {
        self.converted("copy", self.dtype())
    }

    /// How reading this tensor would compute it: what fuses into each pass and, on a GPU, the
    /// kernels chosen and their source. The text is for people, and its form may change.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1.0f32, 2.0, 3.0], [3], &device)?;
    /// let plan = (&x * 2 + 1).sum(..)?.explain()?;
    /// assert!(plan.starts_with("1 pass"), "{plan}");
    /// # Ok::<(), warploom::Error>(())
    /// ```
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

    /// Gives this tensor a ready buffer that nothing else sees, to be changed.
    #[track_caller]
    pub(crate) fn own(&mut self, inputs: &[Input]) -> Result<()> {
        let device = self.device().clone();
        let shared = |tensor: &Self| Arc::strong_count(&tensor.view.node) > 1;
        // Pending inputs may be what shares it, as in `x[0] = x[1] * 2`. Once run, they let go.
        for input in inputs {
            if let Input::View(view) = input
                && shared(self)
            {
                device.engine().launch(&view.node)?;
            }
        }
        let is_outside = device.engine().is_outside_recording(&self.view.node);
        if shared(self) || self.is_shared() || self.view.layout.repeats() || is_outside {
            let copy = self.copy()?;
            device.engine().launch(&copy.view.node)?;
            *self = copy;
        }
        // The count is a relaxed load. This orders the write after other threads' last reads.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        self.view.node.forget_copies();
        device.engine().launch(&self.view.node)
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
