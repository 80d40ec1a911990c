//! AMD cards through the HIP runtime. Kernels are translated to HIP and compiled by hiprtc.

mod api;
mod describe;
mod driver;
mod search;
#[cfg(test)]
mod tests;

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use smallvec::SmallVec;

use self::api::{
    DEVICE_TO_DEVICE, DEVICE_TO_HOST, ERROR_NOT_FOUND, ERROR_NOT_READY, EVENT_DISABLE_TIMING,
    HOST_TO_DEVICE, Object, STREAM_NON_BLOCKING,
};
pub(super) use self::describe::find;
use self::driver::{Card, Owned};
use super::rtc::{Compiler, c_string};
use super::{
    Backend, DeviceInfo, Handle, Limits, Memory, Pinned, Priority, Region, Signature, Source, own,
    pending_or,
};
use crate::error::Result;

struct Hip {
    info: DeviceInfo,
    limits: Limits,
    hiprtc: Compiler,
    card: Arc<Card>,
}

struct Kernel {
    function: Object,
    signature: Signature,
    _module: Owned,
    /// The runtime may read it for as long as the module is loaded.
    _image: Vec<u8>,
}

// SAFETY: the function is a part of the module, which is thread-safe.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

fn raw(handle: &Handle) -> Object {
    own::<Owned>(handle).raw
}

fn address(region: &Region) -> Object {
    raw(region.buffer).wrapping_byte_add(region.offset)
}

impl Hip {
    /// # Safety
    /// Both sides have that many bytes until the copy ends, and are where `direction` says.
    unsafe fn transfer(
        &self,
        queue: &Handle,
        (to, from): (*mut c_void, *const c_void),
        bytes: usize,
        direction: i32,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        self.card
            .call(|hip| unsafe { (hip.hipMemcpyAsync)(to, from, bytes, direction, raw(queue)) })
    }

    /// An event behind the work that the queue has so far.
    fn event(&self, queue: &Handle, flags: u32) -> Result<Handle> {
        let hip = self.card.enter()?;
        // SAFETY: the event is made on the stream's device.
        unsafe {
            let create = |out| (hip.hipEventCreateWithFlags)(out, flags);
            let event = Owned::detached(&self.card, create, hip.hipEventDestroy)?;
            hip.check((hip.hipEventRecord)(event.raw, raw(queue)))?;
            Ok(Arc::new(event))
        }
    }
}

impl Memory for Hip {
    fn splits(&self) -> bool {
        true
    }

    fn overlaps(&self) -> bool {
        true
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        let hip = &self.card.runtime;
        // SAFETY: it only writes the pointer.
        let allocate = |out| unsafe { (hip.hipMalloc)(out, bytes) };
        Ok(Arc::new(Owned::new(&self.card, allocate, hip.hipFree)?))
    }

    fn pin(&self, bytes: usize) -> Result<Pinned> {
        let hip = &self.card.runtime;
        // SAFETY: it only writes the pointer.
        let allocate = |out| unsafe { (hip.hipHostMalloc)(out, bytes, 0) };
        let memory = Owned::detached(&self.card, allocate, hip.hipHostFree)?;
        Pinned::new(memory.raw.cast(), bytes, Arc::new(memory))
    }

    fn queue(&self, priority: Priority) -> Result<Handle> {
        let (hip, mut least, mut greatest) = (self.card.enter()?, 0, 0);
        // SAFETY: the calls only write through their pointers.
        unsafe {
            hip.check((hip.hipDeviceGetStreamPriorityRange)(&mut least, &mut greatest))?;
            let priority = priority.within(least, greatest);
            let create =
                |out| (hip.hipStreamCreateWithPriority)(out, STREAM_NON_BLOCKING, priority);
            Ok(Arc::new(Owned::new(&self.card, create, hip.hipStreamDestroy)?))
        }
    }

    unsafe fn upload(&self, queue: &Handle, to: Region, from: *const u8) -> Result<()> {
        // SAFETY: a region lies within its buffer, and the caller vouches for the host's side.
        unsafe { self.transfer(queue, (address(&to), from.cast()), to.bytes, HOST_TO_DEVICE) }
    }

    unsafe fn download(&self, queue: &Handle, from: Region, to: *mut u8) -> Result<()> {
        // SAFETY: a region lies within its buffer, and the caller vouches for the host's side.
        unsafe { self.transfer(queue, (to.cast(), address(&from)), from.bytes, DEVICE_TO_HOST) }
    }

    fn copy(&self, queue: &Handle, from: Region, to: Region) -> Result<()> {
        assert_eq!(from.bytes, to.bytes);
        // SAFETY: each region lies within its buffer.
        unsafe { self.transfer(queue, (address(&to), address(&from)), to.bytes, DEVICE_TO_DEVICE) }
    }

    fn mark(&self, queue: &Handle) -> Result<Handle> {
        self.event(queue, EVENT_DISABLE_TIMING)
    }

    fn follow(&self, queue: &Handle, mark: &Handle) -> Result<()> {
        // SAFETY: the event and the stream are of this device.
        self.card.call(|hip| unsafe { (hip.hipStreamWaitEvent)(raw(queue), raw(mark), 0) })
    }

    fn has_passed(&self, mark: &Handle, waits: bool) -> Result<bool> {
        let hip = self.card.enter()?;
        let ask = if waits { hip.hipEventSynchronize } else { hip.hipEventQuery };
        // SAFETY: the event has been recorded on this device.
        match unsafe { ask(raw(mark)) } {
            ERROR_NOT_READY => Ok(false),
            status => hip.check(status).map(|()| true),
        }
    }

    fn stamped(
        &self,
        queue: &Handle,
        last: Option<Handle>,
        work: &mut dyn FnMut(),
    ) -> Result<[Handle; 2]> {
        let start = pending_or(self, last, || self.event(queue, 0))?;
        work();
        Ok([start, self.event(queue, 0)?])
    }

    fn stamps_are_marks(&self) -> bool {
        true
    }

    fn is_stamped(&self, stamp: &Handle, waits: bool) -> Result<bool> {
        self.has_passed(stamp, waits)
    }

    fn between(&self, from: &Handle, to: &Handle) -> Result<f64> {
        let hip = self.card.enter()?;
        // SAFETY: both events have been recorded on this device.
        let milliseconds =
            hip.query(|out| unsafe { (hip.hipEventElapsedTime)(out, raw(from), raw(to)) })?;
        Ok(f64::from(milliseconds) / 1e3)
    }
}

impl Backend for Hip {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn limits(&self) -> Limits {
        self.limits.clone()
    }

    fn compiler_input(&self, source: &Source) -> Result<String> {
        Ok(self.hiprtc.unit(source)?.to_string())
    }

    fn compile(&self, source: &Source) -> Result<(Handle, Option<Vec<u8>>)> {
        let (image, _log) = self.hiprtc.compile(source)?;
        Ok((self.load(source, &image)?, Some(image)))
    }

    fn load(&self, source: &Source, binary: &[u8]) -> Result<Handle> {
        let (hip, image, name) = (self.card.enter()?, binary.to_vec(), c_string(source.entry())?);
        // SAFETY: the image is hiprtc's whole output; the cache verifies what it reads back.
        unsafe {
            let module = Owned::new(
                &self.card,
                |out| (hip.hipModuleLoadData)(out, image.as_ptr().cast()),
                hip.hipModuleUnload,
            )?;
            let mut function = null_mut();
            match (hip.hipModuleGetFunction)(&mut function, module.raw, name.as_ptr()) {
                ERROR_NOT_FOUND => return Err(source.missing_entry()),
                status => hip.check(status)?,
            }
            let signature = source.signature.clone();
            Ok(Arc::new(Kernel { function, signature, _module: module, _image: image }))
        }
    }

    fn launch(
        &self,
        queue: &Handle,
        kernel: &Handle,
        arguments: &[u8],
        buffers: &[Region],
        [x, y, z]: [u32; 3],
    ) -> Result<()> {
        let Kernel { function, signature, .. } = own(kernel);
        let addresses: SmallVec<[Object; 4]> = buffers.iter().map(address).collect();
        let (mut pointers, [width, height, depth]) =
            (signature.pointers(arguments, &addresses), signature.workgroup);
        let parameters = pointers.as_mut_ptr().cast();
        // SAFETY: a shader stays in its bindings, which were made for its signature. Whoever launches
        // native code has vouched for the same. The runtime copies the parameters.
        self.card.call(|hip| unsafe {
            (hip.hipModuleLaunchKernel)(
                *function,
                x,
                y,
                z,
                width,
                height,
                depth,
                0,
                raw(queue),
                parameters,
                null_mut(),
            )
        })
    }

    fn clear(&self, queue: &Handle, region: Region) -> Result<()> {
        // SAFETY: a region lies within its buffer.
        self.card.call(|hip| unsafe {
            (hip.hipMemsetAsync)(address(&region), 0, region.bytes, raw(queue))
        })
    }
}
