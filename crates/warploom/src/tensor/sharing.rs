//! Exchange with other libraries in the process, without a copy.

use std::fmt;
use std::sync::Arc;

use super::Tensor;
use crate::backend::Handle;
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::graph::Loan;
use crate::layout::{Dims, Layout, Strides, check_shape};

/// An array in another library's memory, for [`Tensor::import`].
#[must_use]
pub struct Foreign {
    address: usize,
    dtype: DType,
    shape: Dims,
    strides: Option<Strides>,
    owner: Handle,
    is_read_only: bool,
}

impl Foreign {
    /// An array in row-major order, whose first element is at `address`: a pointer on the CPU, and a `CUdeviceptr` on CUDA.
    pub fn new(address: usize, dtype: DType, shape: impl AsRef<[usize]>) -> Self {
        let shape = Dims::from_slice(shape.as_ref());
        Self { address, dtype, shape, strides: None, owner: Arc::new(()), is_read_only: false }
    }

    /// The step along each axis, in elements. It may be zero or negative.
    pub fn strides(self, strides: impl AsRef<[isize]>) -> Self {
        Self { strides: Some(Strides::from_slice(strides.as_ref())), ..self }
    }

    /// What keeps the memory alive. It is dropped, on any thread, when no tensor needs that any more.
    pub fn owner(self, owner: impl Send + Sync + 'static) -> Self {
        Self { owner: Arc::new(owner), ..self }
    }

    /// Whether nobody may write to it. Warploom never does, and tells those to whom it is [exported](Export::is_read_only).
    pub fn read_only(self, is_read_only: bool) -> Self {
        Self { is_read_only, ..self }
    }

    /// Its layout from its lowest element, and the elements from there to its highest.
    fn layout(&self) -> Result<(Layout, usize)> {
        let (Self { address, dtype, shape, .. }, mut extent) = (self, 1usize);
        check_shape(shape)?;
        let mut layout = Layout::packed(shape);
        let strides = self.strides.clone().unwrap_or_else(|| layout.strides.clone());
        ensure!(
            strides.len() == shape.len(),
            Shape,
            "the strides {strides:?} are not of the shape {shape:?}"
        );
        if layout.count() == 0 {
            return Ok((layout, 0));
        }
        ensure!(
            *address != 0 && address.is_multiple_of(dtype.size()),
            Argument,
            "{address:#x} is not the aligned address of a {dtype}"
        );
        // An axis of one element may have any stride.
        for (axis, (&size, &stride)) in
            shape.iter().zip(&strides).enumerate().filter(|it| *it.1.0 > 1)
        {
            let length = stride.unsigned_abs().saturating_mul(size - 1);
            (layout.strides[axis], extent) = (stride, extent.saturating_add(length));
            layout.offset = layout.offset.saturating_add(if stride < 0 { length } else { 0 });
        }
        let fits = check_shape(&[extent]).is_ok() && layout.offset * dtype.size() < *address;
        fits.then_some((layout, extent))
            .ok_or_else(|| error!(Argument, "the strides {strides:?} leave the memory"))
    }
}

/// A tensor's memory, open to another library until this is dropped. [`Tensor::export`] makes it.
pub struct Export {
    loan: Loan,
    tensor: Tensor,
}

impl Export {
    /// Where the first element is: a pointer on the CPU, and a `CUdeviceptr` on CUDA.
    pub fn address(&self) -> usize {
        self.loan.address + self.tensor.view.layout.offset * self.tensor.dtype().size()
    }

    /// The step along each axis, in elements. In a view it may be zero or negative.
    pub fn strides(&self) -> &[isize] {
        &self.tensor.view.layout.strides
    }

    /// Whether it is of memory that was imported as [read-only](Foreign::read_only).
    pub fn is_read_only(&self) -> bool {
        self.tensor.view.node.is_read_only()
    }

    /// The tensor, for its shape, its dtype and its device.
    pub fn tensor(&self) -> &Tensor {
        &self.tensor
    }
}

impl Tensor {
    /// A tensor over another library's memory, on the CPU or on CUDA. It is [shared](Tensor::is_shared), and is never
    /// written to: an update copies it first.
    ///
    /// ```
    /// use warploom::{DType, Device, Foreign, Tensor};
    ///
    /// let values = vec![1.0f32, 2.0, 3.0, 4.0];
    /// let columns = Foreign::new(values.as_ptr() as usize, DType::F32, [2, 2]).strides([1, 2]).owner(values);
    /// // SAFETY: the vector holds those elements, and the tensor owns it.
    /// let x = unsafe { Tensor::import(columns, &Device::cpu()) }?;
    /// assert_eq!(x.to_vec::<f32>()?, [1.0, 3.0, 2.0, 4.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    ///
    /// # Safety
    /// All from the lowest element to the highest is initialised memory of that device: on CUDA, of its primary
    /// context, as with the runtime API. It stays so until the [owner](Foreign::owner) is dropped or, without one, as
    /// long as the tensor or a view of it lives. Nothing writes to it during a call that reads it.
    pub unsafe fn import(array: Foreign, device: &Device) -> Result<Self> {
        let import = || {
            let (engine, size) = (device.engine(), array.dtype.size());
            let (stream, (mut layout, extent)) = (engine.stream(), array.layout()?);
            stream.sharing().and(device.check_dtype(array.dtype))?;
            if extent == 0 {
                return device.empty(&array.shape, array.dtype);
            }
            let lowest = array.address - layout.offset * size;
            // SAFETY: the caller vouches for that range.
            let (block, before) = unsafe { stream.borrow(lowest, extent * size, array.owner) }?;
            layout.offset += before / size;
            let node = engine.adopt_borrowed(
                array.dtype,
                before / size + extent,
                block,
                array.is_read_only,
            )?;
            Ok(device.tensor(node, layout))
        };
        import().map_err(|error| error.of("import"))
    }

    /// Evaluates the tensor, on the CPU or on CUDA, and opens its memory to another library. Until the export is
    /// dropped the tensor is [shared](Tensor::is_shared), and that memory is not moved, reused or updated in place.
    ///
    /// On CUDA it does not wait: whatever is queued from now on, on any stream of the process, follows the tensor's
    /// work. The export can be dropped while the other library's work on it is still queued.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = device.arange(0, 3, 1, warploom::DType::I32)?;
    /// // SAFETY: nothing is written, and the three elements are read while the export lives.
    /// unsafe {
    ///     let export = x.export()?;
    ///     assert_eq!(std::slice::from_raw_parts(export.address() as *const i32, 3), [0, 1, 2]);
    /// }
    /// # Ok::<(), warploom::Error>(())
    /// ```
    ///
    /// # Safety
    /// Nothing writes to the memory during a call that reads it. A write changes the tensor, its clones and its views,
    /// but no result of an op that was called before.
    pub unsafe fn export(&self) -> Result<Export> {
        let loan =
            self.device.engine().lend(&self.view.node).map_err(|error| error.of("export"))?;
        Ok(Export { loan, tensor: self.clone() })
    }

    /// Whether another library can reach its memory, since that was imported or is exported.
    ///
    /// Its views are shared too, as is the tensor itself where `astype` or `contiguous` gives it back. Any other
    /// op on it is launched at the call, and sees the values of that moment. On CUDA it runs after all
    /// that any stream of the process has been given, and before all that any is given later.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3], [3], &device)?;
    /// assert!(!x.is_shared());
    /// // SAFETY: nothing is written.
    /// let _export = unsafe { x.export() }?;
    /// assert!(x.is_shared());
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn is_shared(&self) -> bool {
        self.view.node.is_shared()
    }

    /// The same values, safe from another library's later writes.
    #[track_caller]
    pub(crate) fn unshared(&self) -> Result<Self> {
        if !self.is_shared() {
            return Ok(self.clone());
        }
        let copy = self.copy()?;
        self.device.engine().launch(&copy.view.node).map(|()| copy)
    }
}

impl Device {
    /// Calls `work`, in which ops on [shared](Tensor::is_shared) tensors are as lazy as any, and so fuse. What
    /// is left of them is launched when it returns.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// # let x = device.ones([8], warploom::DType::F32)?;
    /// // SAFETY: nothing is written.
    /// let _export = unsafe { x.export() }?;
    /// let before = device.kernel_stats().launches;
    /// let _total = device.fuse(|| (&x * 2 + 1).sum(..))?;
    /// assert_eq!(device.kernel_stats().launches, before + 1);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn fuse<T>(&self, work: impl FnOnce() -> T) -> T {
        self.engine().postponing(work)
    }
}

impl fmt::Debug for Foreign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Foreign({:#x}, {:?}, {})", self.address, self.shape, self.dtype)
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Export({:#x}, {:?})", self.address(), self.tensor)
    }
}
