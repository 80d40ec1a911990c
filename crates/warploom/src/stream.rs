//! Streams, as users see them.

use std::fmt;
use std::sync::Arc;

use crate::backend::Priority;
use crate::device::Device;
use crate::error::Result;
use crate::runtime::{self, Pending, StreamState, StreamStats};

/// A sequence of work on a device, which runs beside that of its other streams. A clone is the same
/// stream.
///
/// Tensors pass freely between streams: work that uses one waits, on the device, for the work that
/// wrote it. Through wgpu, all streams share one queue, so their work runs in the order given.
///
/// ```
/// use warploom::{Device, Priority};
///
/// let device = Device::best()?;
/// let x = device.randn([64, 64], 1)?;
/// let (bulk, urgent) = (device.stream(Priority::Low)?, device.stream(Priority::High)?);
/// let product = bulk.run(|| x.matmul(&x))?.eval_async();
/// let answer: f32 = urgent.run(|| x.max(..)?.item())?;
/// product.wait()?;
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream {
    device: Device,
    pub(crate) inner: Arc<runtime::Stream>,
}

impl Device {
    /// A new stream.
    pub fn stream(&self, priority: Priority) -> Result<Stream> {
        let inner = runtime::Stream::new(&self.engine().runtime, priority);
        Ok(Stream { device: self.clone(), inner: inner.map_err(|e| e.of("stream"))? })
    }

    /// The stream of all work that is not given another.
    pub fn default_stream(&self) -> Stream {
        Stream { device: self.clone(), inner: self.engine().default_stream.clone() }
    }

    /// Waits for the work that has been queued, on every stream. Tensors that are still pending stay so.
    pub fn synchronize(&self) -> Result<()> {
        self.engine().check_can_wait()?;
        self.engine().runtime.waiter()()
    }

    /// [`Device::synchronize`] as a future, or as a wait with a timeout.
    pub fn synchronize_async(&self) -> Pending<()> {
        let engine = self.engine();
        let start = |()| engine.runtime.wait_async();
        engine.check_can_wait().map_or_else(Pending::failed, start)
    }
}

impl Stream {
    /// Calls `work`, and gives this stream what that does on the device from this thread: the kernels,
    /// the copies, and the tensors that it leaves pending, unless another `run` evaluates those.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let _scope = self.device.engine().enter(&self.inner);
        work()
    }

    /// Waits for the work that has been queued on it.
    pub fn synchronize(&self) -> Result<()> {
        self.device.engine().check_can_wait()?;
        let (backlog, wait) = (self.inner.backlog(), self.inner.waiter());
        backlog.map_or(Ok(()), Pending::wait).and_then(|()| wait())
    }

    /// [`Stream::synchronize`] as a future, or as a wait with a timeout.
    pub fn synchronize_async(&self) -> Pending<()> {
        let start = |()| self.inner.later(self.inner.waiter());
        self.device.engine().check_can_wait().map_or_else(Pending::failed, start)
    }

    /// Whether its work has ended. It does not wait.
    pub fn state(&self) -> StreamState {
        self.inner.state()
    }

    /// What it has been given.
    pub fn stats(&self) -> StreamStats {
        *self.inner.stats.lock()
    }

    /// The priority that it was made with.
    pub fn priority(&self) -> Priority {
        self.inner.priority()
    }

    /// The device that it belongs to.
    pub fn device(&self) -> &Device {
        &self.device
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({}, {:?})", self.device.info().id(), self.priority())
    }
}
