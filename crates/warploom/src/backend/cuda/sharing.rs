//! Other libraries' memory and streams, which are of the same primary context.
//!
//! Nothing tells which streams use a buffer, and a stream's handle dangles once its owner is done with it. So work
//! is ordered against the whole context.

use std::sync::{Arc, LazyLock};

use super::api::{CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, Object, Status, cuda, since};
use super::driver::{Buffer, Event, check, query};
use super::launcher::Launcher;
use super::{Cuda, address};
use crate::backend::{Handle, Region, Sharing, own, padded};
use crate::error::{Result, ensure};

type Fence = unsafe extern "C" fn(Object, Object) -> Status;

/// Recording a whole context's work in an event, and having all of it wait for one. Before CUDA 12.5 there are
/// none, and the host waits.
static FENCES: LazyLock<Option<[Fence; 2]>> = LazyLock::new(|| {
    // SAFETY: both functions have this type in that version.
    unsafe { Some([since(12_050, c"cuCtxRecordEvent")?, since(12_050, c"cuCtxWaitEvent")?]) }
});

impl Sharing for Cuda {
    /// Kernels read whole aligned vectors. What they take from beside the range is in its pages, and is ignored.
    unsafe fn borrow(&self, address: usize, bytes: usize) -> Result<(Handle, usize, usize)> {
        let _entered = self.context.enter()?;
        let ordinal = CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
        // SAFETY: this attribute is an `int`, and the address is not followed.
        let card = query(|out: *mut i32| unsafe {
            (cuda().cuPointerGetAttribute)(out.cast(), ordinal, address as u64)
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
        // SAFETY: the context is current, and the stream and the event are of it.
        own::<Launcher>(queue).interrupt().with(|stream| unsafe {
            let Some([record, _]) = *FENCES else { return check((cuda().cuCtxSynchronize)()) };
            let event = Event::unrecorded(&self.context, false)?;
            check(record(self.context.raw, event.raw))?;
            check((cuda().cuStreamWaitEvent)(stream, event.raw, 0))
        })
    }

    fn lead_others(&self, queue: &Handle) -> Result<()> {
        let _entered = self.context.enter()?;
        let event = Event::record(own::<Launcher>(queue).interrupt(), false)?;
        match *FENCES {
            // SAFETY: the event is of that context.
            Some([_, wait]) => check(unsafe { wait(self.context.raw, event.raw) }),
            None => event.has_passed(true).map(drop),
        }
    }
}
