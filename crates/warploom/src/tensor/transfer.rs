//! How values get into a tensor and out of it.

use std::sync::Arc;

use super::{HostBuffer, Tensor};
use crate::device::Device;
use crate::dtype::{DType, Element};
use crate::error::{Result, ensure};
use crate::layout::{Layout, check_shape};
use crate::runtime::{Block, Held, Pending, Stream};

impl Tensor {
    /// A tensor of `values`, which are in row-major order.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3, 4, 5, 6], [2, 3], &device)?;
    /// assert_eq!(x.slice(1)?.to_vec::<i32>()?, [4, 5, 6]); // the second row
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn from_slice<T: Element>(
        values: &[T],
        shape: impl AsRef<[usize]>,
        device: &Device,
    ) -> Result<Self> {
        Self::upload(bytemuck::cast_slice(values), T::DTYPE, shape.as_ref(), device)
            .map_err(|e| e.of("from_slice"))
    }

    /// A tensor of little-endian elements in row-major order. Any byte but zero is a true `bool`.
    ///
    /// ```
    /// use warploom::{DType, Tensor};
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = Tensor::from_bytes(&[1, 0, 0, 1], DType::U16, [2], &device)?;
    /// assert_eq!(x.to_vec::<u16>()?, [1, 256]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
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

    /// A tensor of the buffer's values, which are in row-major order. The device fetches them from
    /// there while the caller goes on; a write to the buffer waits for that.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let mut buffer = device.host_buffer::<f32>(2)?;
    /// buffer.copy_from_slice(&[1.0, 2.0]);
    /// let x = warploom::Tensor::from_host(&buffer, [2])?;
    /// assert_eq!(x.to_vec::<f32>()?, [1.0, 2.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn from_host<T: Element>(
        buffer: &HostBuffer<T>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Self> {
        let bytes = size_of_val(&**buffer);
        let upload = |stream: &Stream| stream.upload_pinned(&buffer.block, bytes);
        Self::uploaded(bytes, T::DTYPE, shape.as_ref(), &buffer.device, upload)
            .map_err(|e| e.of("from_host"))
    }

    pub(super) fn upload(
        bytes: &[u8],
        dtype: DType,
        shape: &[usize],
        device: &Device,
    ) -> Result<Self> {
        Self::uploaded(bytes.len(), dtype, shape, device, |stream| stream.upload(bytes))
    }

    fn uploaded(
        bytes: usize,
        dtype: DType,
        shape: &[usize],
        device: &Device,
        upload: impl FnOnce(&Stream) -> Result<Block>,
    ) -> Result<Self> {
        check_shape(shape)?;
        device.check_dtype(dtype)?;
        let layout = Layout::packed(shape);
        let (count, given) = (layout.count(), bytes as f64 / dtype.size() as f64);
        ensure!(
            count * dtype.size() == bytes,
            Shape,
            "the shape {shape:?} has {count} elements, not {given}"
        );
        Ok(device.tensor(device.engine().adopt(dtype, count, upload)?, layout))
    }

    /// The elements in row-major order. `T` must be the tensor's own type; see [`Tensor::astype`].
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3, 4], [2, 2], &device)?;
    /// assert_eq!(x.to_vec::<i32>()?, [1, 2, 3, 4]);
    /// assert!(x.to_vec::<f32>().is_err());
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.check_element::<T>("to_vec")?;
        Ok(T::from_stored(self.download()?))
    }

    /// The value of a tensor that has one element, whatever its number of axes. `T` must be the tensor's own type.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3], [3], &device)?;
    /// assert_eq!(x.sum(..)?.item::<i64>()?, 6);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn item<T: Element>(&self) -> Result<T> {
        ensure!(
            self.size() == 1,
            Shape,
            "item: the shape {:?} does not have one element",
            self.shape()
        );
        self.check_element::<T>("item")?;
        Ok(self.to_vec()?[0])
    }

    /// The elements' little-endian bytes, in row-major order.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1u16, 256], [2], &device)?;
    /// assert_eq!(x.to_bytes()?, [1, 0, 0, 1]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.download()
    }

    /// [`Tensor::eval`] as a future, which is ready when the work has ended.
    ///
    /// On a GPU the work is queued at the call, which compiles any kernel that is new; see
    /// [`Device::precompile`]. On the CPU it runs on the stream's thread.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let total = device.ones([1000], warploom::DType::F32)?.sum(..)?;
    /// total.eval_async().wait()?; // or `.await?`
    /// assert_eq!(total.item::<f32>()?, 1000.0);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn eval_async(&self) -> Pending<()> {
        let (engine, node) = (self.device.engine(), &self.view.node);
        if engine.settings.backend.is_none() {
            return self.later(Self::eval).unwrap_or_else(Pending::failed);
        }
        let stream = engine.stream_of(node);
        let started = engine.check_can_read(node).and_then(|()| engine.start(node));
        started.map_or_else(Pending::failed, |finish| stream.later(finish))
    }

    /// [`Tensor::to_vec`] as a future. The work starts as in [`Tensor::eval_async`].
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3], [3], &device)?;
    /// let pending = (x * 2).to_vec_async::<i32>();
    /// assert_eq!(pending.wait()?, [2, 4, 6]); // or `pending.await?`
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn to_vec_async<T: Element>(&self) -> Pending<Vec<T>> {
        let checked = self.check_element::<T>("to_vec_async").and(self.captured());
        checked.and_then(|packed| packed.later(Self::to_vec)).unwrap_or_else(Pending::failed)
    }

    /// [`Tensor::to_bytes`] as a future.
    #[track_caller]
    pub(crate) fn to_bytes_async(&self) -> Pending<Vec<u8>> {
        self.captured()
            .and_then(|packed| packed.later(Self::to_bytes))
            .unwrap_or_else(Pending::failed)
    }

    /// [`Tensor::to_vec_async`] into a buffer of the tensor's size, which the future gives back.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[1, 2, 3], [3], &device)?;
    /// let buffer = (x * 2).to_host_async(device.host_buffer::<i32>(3)?).wait()?;
    /// assert_eq!(buffer[..], [2, 4, 6]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn to_host_async<T: Element>(&self, buffer: HostBuffer<T>) -> Pending<HostBuffer<T>> {
        let checked = self.check_buffer("to_host_async", &buffer).and(self.captured());
        checked.and_then(|packed| packed.fill(buffer)).unwrap_or_else(Pending::failed)
    }

    /// Where queues overlap, the copy is queued at once, so that the bus never waits for a thread.
    fn fill<T: Element>(&self, mut buffer: HostBuffer<T>) -> Result<Pending<HostBuffer<T>>> {
        let (engine, node, bytes) = (self.device.engine(), &self.view.node, size_of_val(&*buffer));
        if !engine.settings.memory.overlaps() {
            return self.later(move |tensor| {
                tensor.read(|stream, block, start| {
                    stream.download_pinned(block, start, &mut buffer.block, bytes)
                })?;
                buffer.block.settle();
                Ok(buffer)
            });
        }
        let (stream, start) = (engine.stream_of(node), self.view.layout.offset * size_of::<T>());
        let finish = engine.start(node)?;
        node.with_block(|block| stream.download_pinned(block, start, &mut buffer.block, bytes))?;
        Ok(stream.later(move || {
            buffer.block.settle();
            finish().map(|()| buffer)
        }))
    }

    fn check_element<T: Element>(&self, name: &str) -> Result<()> {
        let (own, asked) = (self.dtype(), T::DTYPE);
        ensure!(
            own == asked,
            DType,
            "{name}: the tensor holds {own}, not {asked}; convert it with astype"
        );
        Ok(())
    }

    fn check_buffer<T: Element>(&self, name: &str, buffer: &HostBuffer<T>) -> Result<()> {
        let (own, room) = (self.size(), buffer.len());
        ensure!(own == room, Shape, "{name}: the tensor has {own} elements, and the buffer {room}");
        ensure!(buffer.device == self.device, Argument, "{name}: the buffer is another device's");
        self.check_element::<T>(name)
    }

    /// [`Tensor::contiguous`], by the stream that this tensor belongs to.
    #[track_caller]
    fn packed(&self) -> Result<Self> {
        let engine = self.device.engine();
        engine.check_can_read(&self.view.node)?;
        let _scope = engine.enter(&engine.stream_of(&self.view.node));
        self.contiguous()
    }

    /// [`Tensor::packed`], for a read that comes after the call.
    #[track_caller]
    fn captured(&self) -> Result<Self> {
        self.packed()?.unshared()
    }

    /// Starts this tensor's work on a GPU, and has its stream's thread run `job` on it.
    fn later<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<Pending<T>> {
        let (engine, node, tensor) = (self.device.engine(), &self.view.node, self.clone());
        engine.check_can_read(node)?;
        let stream = engine.stream_of(node);
        if engine.settings.backend.is_some() {
            drop(engine.start(node)?);
        }
        Ok(Arc::clone(&stream).later(move || {
            let _scope = tensor.device.engine().enter(&stream);
            job(&tensor)
        }))
    }

    /// Has `copy` read a packed tensor's block, from the byte given.
    fn read(&self, copy: impl FnOnce(&Stream, &Block, usize) -> Result<()>) -> Result<()> {
        let start = self.view.layout.offset * self.dtype().size();
        self.device.engine().read(&self.view.node, |stream, block| copy(stream, block, start))
    }

    #[track_caller]
    fn download<T: bytemuck::Pod>(&self) -> Result<Vec<T>> {
        let mut values = Vec::new();
        self.packed()?.read(|stream, block, start| {
            values = crate::cpu::scratch(self.size() * self.dtype().size() / size_of::<T>())?;
            let into: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
            crate::cpu::prefer_huge_pages(into.as_mut_ptr(), into.len());
            stream.download(block, start, into)
        })?;
        Ok(values)
    }

    /// The same values on `device`, by way of the host.
    ///
    /// ```
    /// use warploom::{Device, Tensor};
    ///
    /// let x = Tensor::from_slice(&[1, 2, 3], [3], &Device::cpu())?;
    /// let moved = x.to_device(&Device::best()?)?;
    /// assert_eq!(moved.to_vec::<i32>()?, [1, 2, 3]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        if *device == self.device {
            return Ok(self.clone());
        }
        let upload = |bytes: &[u8]| {
            Self::upload(bytes, self.dtype(), self.shape(), device).map_err(|e| e.of("to_device"))
        };
        let [from_gpu, to_gpu] =
            [&self.device, device].map(|it| it.engine().settings.backend.is_some());
        if from_gpu || !to_gpu || self.size() == 0 {
            return upload(&self.to_bytes()?);
        }
        // The GPU takes the bytes from where they lie, so the host never has them twice.
        let (length, mut moved) = (self.size() * self.dtype().size(), None);
        self.packed()?.read(|stream, block, start| {
            let send = |_: &_, held: &[Held]| {
                upload(crate::cpu::bytes(held[0].region().part(start, length)))
                    .map(|it| moved = Some(it))
            };
            stream.submit([(block, false)], 0, send).map(drop)
        })?;
        Ok(moved.expect("work that was submitted has run"))
    }
}
