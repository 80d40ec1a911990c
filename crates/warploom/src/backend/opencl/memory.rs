//! Buffers, and copies between them and the host.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use opencl3::command_queue as commands;
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_mem};

use super::queue::{Mark, Queue, event};
use super::stamp::{Stamp, stamped};
use super::{Buffer, OpenCl, check};
use crate::backend::{Backend, Handle, Memory, Pinned, Priority, Region, own};
use crate::error::{Error, ErrorKind, Result};

pub(super) fn object(region: Region) -> cl_mem {
    own::<Buffer>(region.buffer).get()
}

/// A buffer in the host's memory that stays mapped, which is how OpenCL pins.
struct Mapped {
    buffer: Buffer,
    start: *mut c_void,
    service: Arc<Queue>,
}

// SAFETY: the pointer is only given back to the driver.
unsafe impl Send for Mapped {}
// SAFETY: as above.
unsafe impl Sync for Mapped {}

impl Drop for Mapped {
    fn drop(&mut self) {
        let (queue, buffer) = (self.service.raw, self.buffer.get());
        // SAFETY: this is the mapping that the buffer has, and no copy is left to use it.
        let unmapped =
            unsafe { commands::enqueue_unmap_mem_object(queue, buffer, self.start, 0, null()) };
        let _ = event(unmapped).and_then(|_| self.service.finish());
    }
}

impl OpenCl {
    fn buffer(&self, flags: u64, bytes: usize) -> Result<Buffer> {
        // SAFETY: no memory of the host's is given.
        check(unsafe { Buffer::create(&self.context, flags, bytes, null_mut()) })
    }
}

impl Memory for OpenCl {
    /// A kernel's pointer is to the start of a buffer, and a sub-buffer for each would cost more.
    fn splits(&self) -> bool {
        false
    }

    fn overlaps(&self) -> bool {
        true
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        let allocate = || {
            let buffer: Handle = Arc::new(self.buffer(CL_MEM_READ_WRITE, bytes)?);
            // Drivers allocate at first use, and a lack of memory must show now.
            let start = Region { buffer: &buffer, offset: 0, bytes: bytes.min(4) };
            self.clear(&(self.service.clone() as Handle), start)?;
            self.service.finish().map(|()| buffer)
        };
        // A dropped buffer's memory returns only once the work that uses it has ended.
        allocate().or_else(|_: Error| {
            let queues = self.queues.lock().clone();
            queues.iter().filter_map(|queue| queue.upgrade()).try_for_each(|it| it.finish())?;
            // With the queues found sound, this code can mean nothing else.
            allocate().map_err(|error| match error.message().contains("CL_OUT_OF_RESOURCES") {
                true => Error::new(ErrorKind::OutOfMemory, error.message()),
                false => error,
            })
        })
    }

    fn pin(&self, bytes: usize) -> Result<Pinned> {
        let buffer = self.buffer(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes)?;
        let (queue, access, mut start) = (self.service.raw, CL_MAP_READ | CL_MAP_WRITE, null_mut());
        let (map, object) = (commands::enqueue_map_buffer, buffer.get());
        // SAFETY: the range is the buffer's own.
        event(unsafe { map(queue, object, CL_BLOCKING, access, 0, bytes, &mut start, 0, null()) })?;
        let mapped = Mapped { buffer, start, service: self.service.clone() };
        Pinned::new(start.cast(), bytes, Arc::new(mapped))
    }

    fn queue(&self, priority: Priority) -> Result<Handle> {
        let priority = self.priorities.then_some(priority);
        let (queue, mut all) = (Arc::new(Queue::new(&self.context, priority)?), self.queues.lock());
        all.retain(|queue| queue.strong_count() > 0);
        all.push(Arc::downgrade(&queue));
        Ok(queue)
    }

    unsafe fn upload(&self, queue: &Handle, to: Region, from: *const u8) -> Result<()> {
        let (queue, write) = (own::<Queue>(queue), commands::enqueue_write_buffer);
        let (object, Region { offset, bytes, .. }) = (object(to), to);
        // SAFETY: the driver checks the range, and the caller vouches for the host's side.
        event(unsafe {
            write(queue.raw, object, CL_NON_BLOCKING, offset, bytes, from.cast(), 0, null())
        })
        .map(drop)
    }

    unsafe fn download(&self, queue: &Handle, from: Region, to: *mut u8) -> Result<()> {
        let (queue, read) = (own::<Queue>(queue), commands::enqueue_read_buffer);
        let (object, Region { offset, bytes, .. }) = (object(from), from);
        // SAFETY: the driver checks the range, and the caller vouches for the host's side.
        event(unsafe {
            read(queue.raw, object, CL_NON_BLOCKING, offset, bytes, to.cast(), 0, null())
        })
        .map(drop)
    }

    fn copy(&self, queue: &Handle, from: Region, to: Region) -> Result<()> {
        let (queue, copy) = (own::<Queue>(queue).raw, commands::enqueue_copy_buffer);
        // SAFETY: the driver checks the ranges.
        event(unsafe {
            copy(queue, object(from), object(to), from.offset, to.offset, from.bytes, 0, null())
        })
        .map(drop)
    }

    fn mark(&self, queue: &Handle) -> Result<Handle> {
        Ok(Arc::new(own::<Queue>(queue).mark()?))
    }

    fn follow(&self, queue: &Handle, mark: &Handle) -> Result<()> {
        let (queue, marker) = (own::<Queue>(queue).raw, own::<Mark>(mark).event.get());
        // SAFETY: the list is one event of this context.
        event(unsafe { commands::enqueue_barrier_with_wait_list(queue, 1, &marker) }).map(drop)
    }

    fn has_passed(&self, mark: &Handle, waits: bool) -> Result<bool> {
        own::<Mark>(mark).has_passed(waits)
    }

    fn stamped(
        &self,
        queue: &Handle,
        _: Option<Handle>,
        work: &mut dyn FnMut(),
    ) -> Result<[Handle; 2]> {
        Ok(stamped(own(queue), work)?.map(|stamp| Arc::new(stamp) as Handle))
    }

    fn is_stamped(&self, stamp: &Handle, waits: bool) -> Result<bool> {
        own::<Stamp>(stamp).is_readable(waits)
    }

    fn between(&self, from: &Handle, to: &Handle) -> Result<f64> {
        let [from, to] = [from, to].map(|stamp| own::<Stamp>(stamp).nanoseconds());
        Ok(to?.wrapping_sub(from?) as i64 as f64 / 1e9)
    }
}
