//! Host memory that a device copies to and from directly.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use crate::device::Device;
use crate::dtype::{DType, Element};
use crate::error::{Result, ensure, error};
use crate::runtime::HostBlock;

/// A slice in pinned memory, for copies at the full speed of the bus.
///
/// Other memory is first copied to pinned memory by the host. Pinning is slow, so keep a few buffers
/// and use them in turn. Through wgpu and on the CPU, this is ordinary memory.
///
/// ```
/// use warploom::{Device, Tensor};
///
/// let mut buffer = Device::best()?.host_buffer::<f32>(1024)?;
/// buffer.fill(2.0);
/// let squares = Tensor::from_host(&buffer, [32, 32])?.pow(2)?;
/// let buffer = squares.to_host_async(buffer).wait()?;
/// assert_eq!(buffer[1023], 4.0);
/// # Ok::<(), warploom::Error>(())
/// ```
pub struct HostBuffer<T> {
    pub(super) block: HostBlock,
    pub(super) device: Device,
    length: usize,
    element: PhantomData<T>,
}

impl Device {
    /// A buffer of zeros, for tensors of this device. `T` is any element but `bool`.
    pub fn host_buffer<T: Element>(&self, length: usize) -> Result<HostBuffer<T>> {
        // A kernel may leave any byte in a tensor, and not every byte is a `bool`.
        ensure!(T::DTYPE != DType::Bool, DType, "host_buffer: it cannot hold bool; use u8");
        let bytes =
            length.checked_mul(size_of::<T>()).filter(|&bytes| isize::try_from(bytes).is_ok());
        let bytes = bytes
            .ok_or_else(|| error!(OutOfMemory, "host_buffer: {length} elements are too many"))?;
        let block = self.engine().runtime.pin(bytes).map_err(|e| e.of("host_buffer"))?;
        // SAFETY: the block has that many bytes, and nothing else has it yet.
        unsafe { block.memory.start.write_bytes(0, bytes) };
        Ok(HostBuffer { block, device: self.clone(), length, element: PhantomData })
    }
}

impl<T: Element> Deref for HostBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the memory is aligned and initialised, and any bits are a `T`. A device writes it
        // only while a download owns the buffer.
        unsafe { std::slice::from_raw_parts(self.block.memory.start.as_ptr().cast(), self.length) }
    }
}

/// It waits for the uploads that are still reading the buffer.
impl<T: Element> DerefMut for HostBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.block.settle();
        // SAFETY: as above, and no copy is left to read it.
        unsafe {
            std::slice::from_raw_parts_mut(self.block.memory.start.as_ptr().cast(), self.length)
        }
    }
}

impl<T: Element> fmt::Debug for HostBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HostBuffer({}, {}, {})", self.length, T::DTYPE, self.device.info().id())
    }
}
