//! A piece of device memory, and the work that uses it.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::arena::Span;
use super::pool::Pool;
use crate::backend::{Handle, Region};
use crate::error::Result;
use crate::runtime::lane::{Lane, Point};

/// It returns to its pool when dropped, and the pool may move it whenever it is not [`Held`].
pub(crate) struct Block {
    pub(super) pool: Arc<Pool>,
    pub(super) slot: Arc<Mutex<Slot>>,
    /// If the memory is not the pool's, what keeps it alive.
    pub(super) owner: Option<Handle>,
}

/// Where a block is. The pool's lock is taken before this one.
pub(super) struct Slot {
    pub(super) span: Span,
    /// The bytes that were asked for.
    pub(super) asked: usize,
    /// Until the block is freed.
    pub(super) buffer: Option<Handle>,
    pub(super) holds: usize,
    /// How many of those are other libraries'.
    pub(super) outsiders: usize,
    pub(super) writer: Option<Point>,
    /// Each lane's last use since then, or of this memory before it was this block's.
    pub(super) readers: SmallVec<[Point; 1]>,
}

impl Slot {
    pub(super) fn uses(&self) -> impl Iterator<Item = &Point> {
        self.writer.iter().chain(&self.readers)
    }

    pub(super) fn note(&mut self, point: &Point, writes: bool) {
        if writes {
            self.readers.clear();
        }
        let known = if writes { self.writer.as_mut_slice() } else { &mut self.readers[..] };
        match known.iter_mut().find(|known| known.lane.index == point.lane.index) {
            Some(known) => known.count = known.count.max(point.count),
            None if writes => self.writer = Some(point.clone()),
            None => self.readers.push(point.clone()),
        }
    }
}

/// A block that stays where it is, for the queueing of a command. It must not outlive the block.
pub(crate) struct Held {
    slot: Arc<Mutex<Slot>>,
    buffer: Handle,
    span: Span,
    writes: bool,
    /// Whether another library could reach the block when it was taken hold of.
    pub(in crate::runtime) was_shared: bool,
    is_released: bool,
}

impl Block {
    /// Holds it, and has `lane` wait for the other lanes' work that a read or a write must follow.
    /// Those waits are counted in `waits`.
    pub(in crate::runtime) fn hold(
        &self,
        lane: &Lane,
        writes: bool,
        waits: &mut u64,
    ) -> Result<Held> {
        let mut slot = self.slot.lock();
        slot.holds += 1;
        let buffer = slot.buffer.clone().expect("a block has a buffer until it is dropped");
        let (span, was_shared) = (slot.span, slot.outsiders > 0);
        let held =
            Held { slot: self.slot.clone(), buffer, span, writes, was_shared, is_released: false };
        let before = slot.writer.iter().chain(slot.readers.iter().filter(|_| writes));
        let before: SmallVec<[Point; 2]> =
            before.filter(|point| !lane.is_after(&point.lane, point.count)).cloned().collect();
        drop(slot);
        for point in &before {
            *waits += u64::from(lane.follow(point)?);
        }
        Ok(held)
    }

    /// The end of the work that gave it its values, if any did.
    pub(crate) fn writer(&self) -> Option<Point> {
        self.slot.lock().writer.clone()
    }

    /// Holds it for another library.
    pub(in crate::runtime) fn share(&self) {
        let mut slot = self.slot.lock();
        (slot.holds, slot.outsiders) = (slot.holds + 1, slot.outsiders + 1);
    }

    /// Undoes that. `end` is behind the library's work, and behind all other uses.
    pub(in crate::runtime) fn unshare(&self, end: &Point) {
        let mut slot = self.slot.lock();
        (slot.holds, slot.outsiders) = (slot.holds - 1, slot.outsiders - 1);
        slot.note(end, true);
    }
}

impl Held {
    pub(in crate::runtime) fn is_shared(&self) -> bool {
        self.slot.lock().outsiders > 0
    }

    pub(crate) fn region(&self) -> Region<'_> {
        Region { buffer: &self.buffer, offset: self.span.offset, bytes: self.span.bytes }
    }

    /// Lets the block move again, and tells it the end of the last command that used it.
    pub(in crate::runtime) fn release(&mut self, used: Option<&Point>) {
        if !std::mem::replace(&mut self.is_released, true) {
            let mut slot = self.slot.lock();
            slot.holds -= 1;
            used.inspect(|point| slot.note(point, self.writes));
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.release(None);
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.owner.is_none() {
            self.pool.free(&self.slot);
        }
    }
}
