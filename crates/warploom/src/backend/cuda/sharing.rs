//! Other libraries' memory and streams, which are of the same primary context.
//!
//! Nothing tells which streams use a buffer, and a stream's handle dangles once its owner is done with it. So work
//! is ordered against the whole context.

use std::ffi::CStr;
use std::sync::{Arc, LazyLock};

use cudarc::driver::sys;

use super::driver::{Buffer, Event, check, query};
use super::launcher::Launcher;
use super::{Cuda, address};
use crate::backend::{Handle, Region, Sharing, own, padded};
use crate::error::{Result, ensure};

type Fence = unsafe extern "C" fn(sys::CUcontext, sys::CUevent) -> sys::CUresult;

/// Recording a whole context's work in an event, and having all of it wait for one. Before CUDA 12.5 there are
/// none, and the host waits.
static FENCES: LazyLock<Option<[Fence; 2]>> = LazyLock::new(|| {
    let find = |name: &CStr| {
        let (mut function, mut status) = (std::ptr::null_mut(), std::mem::MaybeUninit::uninit());
        // SAFETY: the driver is loaded, since a device is open. Both functions have this type in that version.
        unsafe {
            check(sys::cuGetProcAddress_v2(
                name.as_ptr(),
                &mut function,
                12_050,
                0,
                status.as_mut_ptr(),
            ))
            .ok()?;
            std::mem::transmute::<*mut std::ffi::c_void, Option<Fence>>(function)
        }
    };
    Some([find(c"cuCtxRecordEvent")?, find(c"cuCtxWaitEvent")?])
});

impl Sharing for Cuda {
    /// Kernels read whole aligned vectors. What they take from beside the range is in its pages, and is ignored.
    unsafe fn borrow(&self, address: usize, bytes: usize) -> Result<(Handle, usize, usize)> {
        self.context.enter()?;
        let ordinal = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
        // SAFETY: this attribute is an `int`, and the address is not followed.
        let card = query(|out: *mut i32| unsafe {
            sys::cuPointerGetAttribute(out.cast(), ordinal, address as u64)
        });
        ensure!(
            card.is_ok_and(|card| card as usize == self.info.index),
            Argument,
            "{address:#x} is not in the memory of {}",
            self.info.id()
        );
        let offset = address % padded(1);
        let buffer = Buffer::borrowed(&self.context, (address - offset) as u64);
        Ok((Arc::new(buffer), offset, padded(offset + bytes)))
    }

    fn address(&self, region: Region) -> usize {
        address(&region) as usize
    }

    fn follow_others(&self, queue: &Handle) -> Result<()> {
        let stream = own::<Launcher>(queue).interrupt().enter()?;
        // SAFETY: the context is current, and the stream and the event are of it.
        unsafe {
            let Some([record, _]) = *FENCES else { return check(sys::cuCtxSynchronize()) };
            let event = Event::unrecorded(&self.context, false)?;
            check(record(self.context.raw, event.raw))?;
            check(sys::cuStreamWaitEvent(stream, event.raw, 0))
        }
    }

    fn lead_others(&self, queue: &Handle) -> Result<()> {
        let event = Event::record(own::<Launcher>(queue).interrupt(), false)?;
        match *FENCES {
            // SAFETY: the event is of that context.
            Some([_, wait]) => check(unsafe { wait(self.context.raw, event.raw) }),
            None => event.has_passed(true).map(drop),
        }
    }
}
