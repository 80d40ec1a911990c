//! The host's side of copies: pinned memory, and rings of it.

use std::collections::VecDeque;
use std::sync::LazyLock;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::Stream;
use crate::backend::Pinned;
use crate::error::Result;
use crate::runtime::lane::Point;
use crate::runtime::{Runtime, aside};

pub(super) const RING: usize = 4;

pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// Threads of their own, since those of rayon's global pool may all be waiting for a copy.
static COPIERS: LazyLock<Option<rayon::ThreadPool>> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let builder = rayon::ThreadPoolBuilder::new().thread_name(|_| "warploom-copy".into());
    builder.num_threads(cores.min(16)).build().ok()
});

/// Copies within the host's memory. One core cannot keep up with a bus.
///
/// # Safety
/// Both sides have that many bytes and lie apart, and nothing else uses `to` meanwhile.
pub(crate) unsafe fn host_copy(from: *const u8, to: *mut u8, bytes: usize) {
    const SHARE: usize = 512 << 10;
    // SAFETY: the caller vouches for both.
    let (from, to) = unsafe {
        (std::slice::from_raw_parts(from, bytes), std::slice::from_raw_parts_mut(to, bytes))
    };
    match (bytes > 2 * SHARE).then(|| COPIERS.as_ref()).flatten() {
        Some(threads) => {
            let shares = to.par_chunks_mut(SHARE).zip(from.par_chunks(SHARE));
            aside(|| threads.install(|| shares.for_each(|(to, from)| to.copy_from_slice(from))));
        }
        None => to.copy_from_slice(from),
    }
}

/// Writes to each huge page of memory that is about to be filled, so that the system clears them side by side. A piece
/// covers too few to keep the threads busy.
pub(super) fn touch_pages(memory: &mut [u8]) {
    if let Some(threads) = COPIERS.as_ref() {
        let pages = memory.par_chunks_mut(HUGE_PAGE);
        aside(|| threads.install(|| pages.for_each(|page| page[0] = 0)));
    }
}

/// Pinned memory, and the copies that may still be using it.
pub(crate) struct HostBlock {
    pub(crate) memory: Pinned,
    uses: Mutex<Vec<Point>>,
}

impl HostBlock {
    pub(super) fn note(&self, point: Point) {
        let mut uses = self.uses.lock();
        uses.retain(|known| known.lane.index != point.lane.index || known.count > point.count);
        uses.push(point);
    }

    /// Waits for those copies. If the device has failed, its next read says so.
    pub(crate) fn settle(&mut self) {
        self.uses.get_mut().drain(..).for_each(|point| point.outlast());
    }

    pub(super) fn at(&self, offset: usize) -> *mut u8 {
        self.memory.start.as_ptr().wrapping_add(offset)
    }
}

impl Drop for HostBlock {
    fn drop(&mut self) {
        self.settle();
    }
}

/// The pinned pieces of one lane, the longest unused first.
pub(in crate::runtime) struct Staging {
    pub(super) lane: usize,
    pub(super) piece: usize,
    ring: VecDeque<HostBlock>,
    /// How much of the last piece is taken.
    filled: usize,
}

impl Staging {
    pub(super) fn new(lane: usize, piece: usize) -> Self {
        Self { lane, piece, ring: VecDeque::new(), filled: 0 }
    }

    /// Room that no copy is using. It is in the ring's last piece, at the offset given.
    pub(super) fn claim(&mut self, stream: &Stream, bytes: usize) -> Result<(&HostBlock, usize)> {
        if self.ring.is_empty() || self.filled + bytes > self.piece {
            if self.ring.len() < RING {
                self.ring.push_front(stream.runtime.pin(self.piece)?);
            }
            self.ring[0].settle();
            self.ring.rotate_left(1);
            self.filled = 0;
        }
        let offset = self.filled;
        self.filled += bytes.next_multiple_of(64);
        Ok((&self.ring[self.ring.len() - 1], offset))
    }
}

impl Runtime {
    pub(crate) fn pin(&self, bytes: usize) -> Result<HostBlock> {
        Ok(HostBlock { memory: self.lanes.memory.pin(bytes.max(1))?, uses: Mutex::default() })
    }
}
