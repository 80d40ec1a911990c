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
use std::time::Duration;

use smallvec::SmallVec;

use self::api::{DEVICE_TO_HOST, ERROR_NOT_FOUND, HOST_TO_DEVICE, Object};
pub(super) use self::describe::find;
use self::driver::{Owned, Queue};
use super::rtc::{Compiler, c_string};
use super::{Backend, DeviceInfo, Handle, Limits, Memory, Region, Signature, Source, own};
use crate::error::Result;

struct Hip {
    info: DeviceInfo,
    limits: Limits,
    hiprtc: Compiler,
    queue: Arc<Queue>,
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

fn address(region: &Region) -> Object {
    own::<Owned>(region.buffer).raw.wrapping_byte_add(region.offset)
}

impl Hip {
    /// # Safety
    /// Both sides have that many bytes, and are where `direction` says.
    unsafe fn copy(
        &self,
        to: *mut c_void,
        from: *const c_void,
        bytes: usize,
        direction: i32,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the memory, and the copy has ended when the call returns.
        self.queue.call(|hip, stream| unsafe {
            (hip.hipMemcpyWithStream)(to, from, bytes, direction, stream)
        })
    }

    /// An event behind the work queued so far.
    fn timestamp(&self) -> Result<Owned> {
        let hip = &self.queue.runtime;
        // SAFETY: the event is made on the stream's device.
        unsafe {
            let event =
                Owned::new(&self.queue, |out| (hip.hipEventCreate)(out), hip.hipEventDestroy)?;
            self.queue.call(|hip, stream| (hip.hipEventRecord)(event.raw, stream)).map(|()| event)
        }
    }
}

impl Memory for Hip {
    fn splits(&self) -> bool {
        true
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        let hip = &self.queue.runtime;
        // SAFETY: it only writes the pointer.
        Ok(Arc::new(Owned::new(
            &self.queue,
            |out| unsafe { (hip.hipMalloc)(out, bytes) },
            hip.hipFree,
        )?))
    }

    fn upload(&self, to: Region, data: &[u8]) -> Result<()> {
        assert!(data.len() <= to.bytes);
        // SAFETY: the region has room.
        unsafe { self.copy(address(&to), data.as_ptr().cast(), data.len(), HOST_TO_DEVICE) }
    }

    fn download(&self, from: Region, into: &mut [u8]) -> Result<()> {
        assert_eq!(into.len(), from.bytes);
        // SAFETY: the region holds that many bytes.
        unsafe { self.copy(into.as_mut_ptr().cast(), address(&from), into.len(), DEVICE_TO_HOST) }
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
        let (hip, image, name) = (&self.queue.runtime, binary.to_vec(), c_string(source.entry())?);
        // SAFETY: the image is hiprtc's whole output; the cache verifies what it reads back.
        unsafe {
            let module = Owned::new(
                &self.queue,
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
        self.queue.call(|hip, stream| unsafe {
            (hip.hipModuleLaunchKernel)(
                *function,
                x,
                y,
                z,
                width,
                height,
                depth,
                0,
                stream,
                parameters,
                null_mut(),
            )
        })
    }

    fn clear(&self, region: Region) -> Result<()> {
        // SAFETY: a region lies within its buffer.
        self.queue.call(|hip, stream| unsafe {
            (hip.hipMemsetAsync)(address(&region), 0, region.bytes, stream)
        })
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()
    }

    fn time(&self, queue: &mut dyn FnMut()) -> Result<Duration> {
        let start = self.timestamp()?;
        queue();
        let (end, hip) = (self.timestamp()?, &self.queue.runtime);
        // SAFETY: both events have been recorded on this device.
        let milliseconds = unsafe {
            self.queue.call(|hip, _| (hip.hipEventSynchronize)(end.raw))?;
            hip.query(|out| (hip.hipEventElapsedTime)(out, start.raw, end.raw))?
        };
        Ok(Duration::from_secs_f64(f64::from(milliseconds).max(0.0) / 1e3))
    }
}
