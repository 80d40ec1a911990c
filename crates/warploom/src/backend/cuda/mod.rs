//! NVIDIA cards through the CUDA driver. Kernels are translated to CUDA C and compiled by NVRTC.

mod api;
mod describe;
mod driver;
mod graph;
mod launch;
mod launcher;
pub(crate) mod nvrtc;
mod queue;
mod search;
mod sharing;
mod tensor_map;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::api::{Address, Object, Status, cuda};
pub(super) use self::describe::find;
use self::driver::{Buffer, Context, Event, Owned, check};
use self::graph::Chains;
use self::launch::{Kernel, Launch};
use self::launcher::Launcher;
use self::queue::Queue;
use super::rtc::Compiler;
use super::{
    Backend, DeviceInfo, Handle, Limits, Memory, Pinned, Priority, Region, Script, Sharing, Source,
    own, pending_or,
};
use crate::error::Result;

struct Cuda {
    info: DeviceInfo,
    limits: Limits,
    nvrtc: Compiler,
    context: Arc<Context>,
}

fn address(region: &Region) -> Address {
    own::<Buffer>(region.buffer).raw + region.offset as u64
}

/// Makes a call that is given the queue's stream, behind all that has been launched on it.
fn on(queue: &Handle, call: impl FnOnce(Object) -> Status) -> Result<()> {
    own::<Launcher>(queue).interrupt().with(|stream| check(call(stream)))
}

impl Memory for Cuda {
    fn splits(&self) -> bool {
        true
    }

    fn overlaps(&self) -> bool {
        true
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        // SAFETY: `new` makes the context current.
        let allocate = |out| unsafe { (cuda().cuMemAlloc_v2)(out, bytes) };
        Ok(Arc::new(Buffer::new(&self.context, allocate, cuda().cuMemFree_v2)?))
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(self)
    }

    fn pin(&self, bytes: usize) -> Result<Pinned> {
        // SAFETY: `detached` makes the context current.
        let allocate = |out| unsafe { (cuda().cuMemHostAlloc)(out, bytes, 0) };
        let memory = Owned::detached(&self.context, allocate, cuda().cuMemFreeHost)?;
        Pinned::new(memory.raw.cast(), bytes, Arc::new(memory))
    }

    fn queue(&self, priority: Priority) -> Result<Handle> {
        Ok(Arc::new(Launcher::new(Queue::new(&self.context, priority)?)))
    }

    unsafe fn upload(&self, queue: &Handle, to: Region, from: *const u8) -> Result<()> {
        // SAFETY: a region lies within its buffer, and the caller vouches for the host's side.
        on(queue, |stream| unsafe {
            (cuda().cuMemcpyHtoDAsync_v2)(address(&to), from.cast(), to.bytes, stream)
        })
    }

    unsafe fn download(&self, queue: &Handle, from: Region, to: *mut u8) -> Result<()> {
        // SAFETY: a region lies within its buffer, and the caller vouches for the host's side.
        on(queue, |stream| unsafe {
            (cuda().cuMemcpyDtoHAsync_v2)(to.cast(), address(&from), from.bytes, stream)
        })
    }

    fn copy(&self, queue: &Handle, from: Region, to: Region) -> Result<()> {
        assert_eq!(from.bytes, to.bytes);
        // SAFETY: each region lies within its buffer.
        on(queue, |stream| unsafe {
            (cuda().cuMemcpyDtoDAsync_v2)(address(&to), address(&from), to.bytes, stream)
        })
    }

    fn mark(&self, queue: &Handle) -> Result<Handle> {
        Ok(Arc::new(Event::record(own::<Launcher>(queue).interrupt(), false)?))
    }

    fn follow(&self, queue: &Handle, mark: &Handle) -> Result<()> {
        // SAFETY: the event is of the stream's context.
        on(queue, |stream| unsafe { (cuda().cuStreamWaitEvent)(stream, own::<Event>(mark).raw, 0) })
    }

    fn has_passed(&self, mark: &Handle, waits: bool) -> Result<bool> {
        own::<Event>(mark).has_passed(waits)
    }

    fn stamped(
        &self,
        queue: &Handle,
        last: Option<Handle>,
        work: &mut dyn FnMut(),
    ) -> Result<[Handle; 2]> {
        let stamp = || Ok(Arc::new(Event::record(own::<Launcher>(queue).interrupt(), true)?) as _);
        let start = pending_or(self, last, stamp)?;
        work();
        Ok([start, stamp()?])
    }

    fn stamps_are_marks(&self) -> bool {
        true
    }

    fn is_stamped(&self, stamp: &Handle, waits: bool) -> Result<bool> {
        self.has_passed(stamp, waits)
    }

    fn between(&self, from: &Handle, to: &Handle) -> Result<f64> {
        Ok(f64::from(own::<Event>(to).milliseconds_since(own(from))?) / 1e3)
    }
}

impl Backend for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn limits(&self) -> Limits {
        self.limits.clone()
    }

    fn compiler_input(&self, source: &Source) -> Result<String> {
        Ok(self.nvrtc.unit(source)?.to_string())
    }

    fn compile(&self, source: &Source) -> Result<(Handle, Option<Vec<u8>>)> {
        let (image, _log) = self.nvrtc.compile(source)?;
        Ok((self.load(source, &image)?, Some(image)))
    }

    fn load(&self, source: &Source, binary: &[u8]) -> Result<Handle> {
        // SAFETY: the binary is NVRTC's whole output; the cache verifies what it reads back.
        Ok(Arc::new(unsafe { Kernel::load(&self.context, binary, source) }?))
    }

    fn launch(
        &self,
        queue: &Handle,
        kernel: &Handle,
        arguments: &[u8],
        buffers: &[Region],
        grid: [u32; 3],
    ) -> Result<()> {
        // SAFETY: a shader stays in its bindings, which were made for its signature. Whoever
        // launches native code has vouched for the same.
        let launch = unsafe { Launch::new(kernel, grid, arguments, buffers.iter().map(address)) };
        own::<Launcher>(queue).launch(launch)
    }

    fn replay(&self, queue: &Handle, script: &Script, buffers: &[Region]) -> Result<()> {
        let mut prepared = script.prepared.lock();
        let chains = prepared.get_or_insert_with(|| Box::new(Chains::default()));
        let chains: &mut Chains = chains.downcast_mut().expect("a script stays with its device");
        own::<Launcher>(queue).interrupt().with(|stream| {
            // SAFETY: each command is a launch as above.
            unsafe { chains.prepare(&self.context, &script.commands, buffers) }?.start(stream)
        })
    }

    fn pause(&self, queue: &Handle) -> Result<()> {
        extern "C" fn nap(_: *mut std::ffi::c_void) {
            std::thread::sleep(std::time::Duration::from_micros(300));
        }
        // SAFETY: the function takes no data, and does not call the driver.
        on(queue, |stream| unsafe { (cuda().cuLaunchHostFunc)(stream, nap, std::ptr::null_mut()) })
    }

    fn clear(&self, queue: &Handle, region: Region) -> Result<()> {
        // SAFETY: a region lies within its buffer.
        on(queue, |stream| unsafe {
            (cuda().cuMemsetD8Async)(address(&region), 0, region.bytes, stream)
        })
    }
}
