//! Copies between host and device through two pinned buffers, so that the host fills or drains
//! one while the other is on the bus.

use std::sync::Arc;

use cudarc::driver::sys;

use super::driver::{Event, Pinned, Queue, check};
use crate::error::Result;

const CHUNK: usize = 4 << 20;

pub(super) struct Staging {
    queue: Arc<Queue>,
    /// Each buffer, with the event that follows the last copy to use it.
    slots: [(Pinned, Event); 2],
    /// The slot that the next upload takes.
    turn: usize,
}

impl Staging {
    pub(super) fn new(queue: &Arc<Queue>) -> Result<Self> {
        let slot = || Ok((Pinned::pin(queue, CHUNK)?, Event::create(queue)?));
        Ok(Self { queue: queue.clone(), slots: [slot()?, slot()?], turn: 0 })
    }

    /// # Safety
    /// `to` has room for `data`.
    pub(super) unsafe fn upload(&mut self, to: sys::CUdeviceptr, data: &[u8]) -> Result<()> {
        for (index, chunk) in data.chunks(CHUNK).enumerate() {
            let (pinned, done) = &self.slots[self.turn];
            self.turn ^= 1;
            done.wait()?;
            let to = to + (index * CHUNK) as u64;
            // SAFETY: the slot is idle and holds a chunk, and the caller vouches for `to`.
            check(unsafe {
                pinned.raw.cast::<u8>().copy_from_nonoverlapping(chunk.as_ptr(), chunk.len());
                sys::cuMemcpyHtoDAsync_v2(to, pinned.raw, chunk.len(), self.queue.enter()?)
            })?;
            done.record()?;
        }
        Ok(())
    }

    /// # Safety
    /// `from` holds as many bytes as `into`.
    pub(super) unsafe fn download(
        &mut self,
        from: sys::CUdeviceptr,
        into: &mut [u8],
    ) -> Result<()> {
        let total = into.len();
        let request = |index: usize| {
            let ((pinned, done), start) = (&self.slots[index % 2], index * CHUNK);
            if start >= total {
                return Ok(());
            }
            let (from, bytes) = (from + start as u64, CHUNK.min(total - start));
            // SAFETY: the slot holds a chunk, the stream orders its uses, and the caller vouches
            // for `from`.
            check(unsafe {
                sys::cuMemcpyDtoHAsync_v2(pinned.raw, from, bytes, self.queue.enter()?)
            })?;
            done.record()
        };
        request(0)?;
        for (index, chunk) in into.chunks_mut(CHUNK).enumerate() {
            request(index + 1)?;
            let (pinned, done) = &self.slots[index % 2];
            done.wait()?;
            // SAFETY: the copy of this many bytes into the slot has ended.
            chunk.copy_from_slice(unsafe {
                std::slice::from_raw_parts(pinned.raw.cast(), chunk.len())
            });
        }
        Ok(())
    }
}
