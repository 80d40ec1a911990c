//! The host's memory, behind the same pool as a GPU's. Reuse spares large results their page faults.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::backend::{Handle, Memory, Region, Sharing, own};
use crate::error::{Bytes, Result, ensure, error};
use crate::runtime::{HUGE_PAGE, host_copy};

/// From this size on, free memory is checked first: the system would grant the request, and kill
/// the process when the pages are touched.
const LARGE: usize = 256 << 20;

/// Its buffers start on a huge page.
pub(crate) struct Heap;

struct Buffer {
    start: *mut u8,
    /// What was allocated, unless the memory is borrowed.
    own: Option<(*mut u8, Layout)>,
}

// SAFETY: the pool lends each range to one owner, and borrowed memory is only read.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some((base, layout)) = self.own {
            // SAFETY: `allocate` made it with this layout.
            unsafe { dealloc(base, layout) }
        }
    }
}

pub(super) fn address(region: Region) -> *mut u8 {
    own::<Buffer>(region.buffer).start.wrapping_add(region.offset)
}

/// The machine's total and free memory, within the process's control group.
pub(super) fn memory() -> Option<(usize, usize)> {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()),
    );
    let (total, free) = (system.total_memory(), system.available_memory() + system.free_swap());
    let (total, free) = match system.cgroup_limits() {
        Some(group) if group.total_memory < total => {
            (group.total_memory, free.min(group.total_memory.saturating_sub(group.rss)))
        }
        _ => (total, free),
    };
    (total > 0).then_some((total as usize, free as usize))
}

/// A region's words, for the interpreter.
pub(crate) fn words(region: Region<'_>) -> &[AtomicU32] {
    // SAFETY: blocks are aligned and initialised, and the region keeps its buffer. One that a kernel
    // writes is that kernel's alone, and all of its threads use these atomics.
    unsafe { std::slice::from_raw_parts(address(region).cast(), region.bytes / 4) }
}

/// The bytes of a region that is held for reading.
pub(crate) fn bytes(region: Region<'_>) -> &[u8] {
    // SAFETY: blocks are initialised, the region keeps its buffer, and one that can be read is not being written.
    unsafe { std::slice::from_raw_parts(address(region), region.bytes) }
}

/// Asks for fewer and larger page faults in memory that is about to be filled.
pub(crate) fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
    if bytes >= skipped + HUGE_PAGE {
        #[cfg(target_os = "linux")]
        // SAFETY: the advice changes no content.
        unsafe {
            let whole = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
            libc::madvise(start.wrapping_add(skipped).cast(), whole, libc::MADV_HUGEPAGE);
        }
    }
}

impl Memory for Heap {
    fn splits(&self) -> bool {
        true
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        if let Some((_, free)) = (bytes >= LARGE).then(memory).flatten() {
            ensure!(bytes <= free, OutOfMemory, "the system has {} free", Bytes(free));
        }
        // With a small alignment, zeroed memory comes untouched from the system.
        let layout = Layout::array::<u8>(bytes + HUGE_PAGE)
            .map_err(|cause| error!(OutOfMemory, "{cause}"))?;
        // SAFETY: the size is not zero.
        let base = unsafe { alloc_zeroed(layout) };
        ensure!(!base.is_null(), OutOfMemory, "the system refuses it");
        let start = base.wrapping_add(base.addr().wrapping_neg() % HUGE_PAGE);
        prefer_huge_pages(start, bytes);
        Ok(Arc::new(Buffer { start, own: Some((base, layout)) }))
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(self)
    }

    unsafe fn upload(&self, _: &Handle, to: Region, from: *const u8) -> Result<()> {
        // SAFETY: the region lies in a block that only the caller has, who vouches for the rest.
        unsafe { host_copy(from, address(to), to.bytes) };
        Ok(())
    }

    unsafe fn download(&self, _: &Handle, from: Region, to: *mut u8) -> Result<()> {
        // SAFETY: a block that can be read is not being written, and the caller vouches for the rest.
        unsafe { host_copy(address(from), to, from.bytes) };
        Ok(())
    }

    /// On this thread alone, since the pool is locked meanwhile.
    fn copy(&self, _: &Handle, from: Region, to: Region) -> Result<()> {
        assert_eq!(from.bytes, to.bytes);
        // SAFETY: the regions lie apart in their buffers, and the pool lends neither meanwhile.
        unsafe { address(to).copy_from_nonoverlapping(address(from), to.bytes) };
        Ok(())
    }

    /// Work runs at the call.
    fn mark(&self, _: &Handle) -> Result<Handle> {
        Ok(Arc::new(()))
    }

    fn has_passed(&self, _: &Handle, _: bool) -> Result<bool> {
        Ok(true)
    }
}

impl Sharing for Heap {
    /// The buffer is not padded. Only the interpreter would need that, and it is given a copy.
    unsafe fn borrow(&self, address: usize, bytes: usize) -> Result<(Handle, usize, usize)> {
        let start = std::ptr::with_exposed_provenance_mut(address);
        Ok((Arc::new(Buffer { start, own: None }), 0, bytes))
    }

    fn address(&self, region: Region) -> usize {
        address(region).expose_provenance()
    }
}
