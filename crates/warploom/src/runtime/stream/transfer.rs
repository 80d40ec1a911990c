//! Copies between the host and a device.
//!
//! Where queues overlap, ordinary memory goes through a ring of pinned pieces, so that the host fills
//! or drains one while others are on the bus.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use super::staging::{HostBlock, RING, Staging, host_copy, touch_pages};
use super::{Stream, submit};
use crate::error::Result;
use crate::runtime::Block;
use crate::runtime::lane::{Lane, Point};
use crate::runtime::probe::Event;

/// A copy up to this size has small pieces, and as an upload goes ahead of the kernels in their lane.
const SMALL: usize = 64 << 10;

/// The bytes of a ring's pieces, for small copies and for large ones.
const PIECES: [usize; 2] = [4 * SMALL, 8 << 20];

impl Stream {
    fn lane<'a>(&'a self, slot: &'a OnceLock<Arc<Lane>>) -> Result<&'a Arc<Lane>> {
        if let Some(lane) =
            slot.get().or((!self.runtime.lanes.memory.overlaps()).then_some(&self.compute))
        {
            return Ok(lane);
        }
        if let Err(spare) = slot.set(self.runtime.lanes.take(self.priority())?) {
            spare.give_back();
        }
        Ok(slot.wait())
    }

    fn staged(
        &self,
        lane: &Lane,
        bytes: usize,
        copy: impl FnOnce(&mut Staging) -> Result<()>,
    ) -> Result<()> {
        let (lane, piece, mut idle) =
            (lane.index, PIECES[usize::from(bytes > SMALL)], self.runtime.staging.lock());
        let place = idle.iter().position(|it| (it.lane, it.piece) == (lane, piece));
        let new = || Staging::new(lane, piece);
        let mut staging = place.map_or_else(new, |place| idle.swap_remove(place));
        drop(idle);
        let copied = copy(&mut staging);
        self.runtime.staging.lock().push(staging);
        copied
    }

    /// A new block, which `fill` is given with its lane unless it is empty.
    fn uploaded(
        &self,
        bytes: usize,
        fill: impl FnOnce(&Arc<Lane>, &Block) -> Result<()>,
    ) -> Result<Block> {
        let lane = if bytes > SMALL { self.lane(&self.uploads)? } else { &self.compute };
        let _span = tracing::debug_span!("upload", bytes).entered();
        let block = self.runtime.pool.allocate(bytes, lane)?;
        if bytes > 0 {
            fill(lane, &block)?;
            if lane.index != self.compute.index {
                lane.end().mark()?;
            }
            let mut stats = self.stats.lock();
            stats.uploads += 1;
            stats.uploaded_bytes += bytes as u64;
        }
        Ok(block)
    }

    /// A block that holds `data`, once what is queued has run.
    pub(crate) fn upload(&self, data: &[u8]) -> Result<Block> {
        self.uploaded(data.len(), |lane, block| {
            if !lane.memory.overlaps() {
                // SAFETY: the copy is done with `data` when it returns.
                return unsafe { self.send(lane, data.as_ptr(), (block, 0, data.len())) };
            }
            self.staged(lane, data.len(), |staging| {
                let size = staging.piece;
                data.chunks(size).enumerate().try_for_each(|(index, chunk)| {
                    let (piece, offset) = staging.claim(self, chunk.len())?;
                    // SAFETY: that part of the piece is idle, and stays as it is until it is settled.
                    let sent = unsafe {
                        host_copy(chunk.as_ptr(), piece.at(offset), chunk.len());
                        self.send(lane, piece.at(offset), (block, index * size, chunk.len()))
                    };
                    piece.note(lane.end());
                    if data.len() > SMALL { sent.and(lane.end().mark()) } else { sent }
                })
            })
        })
    }

    /// [`Self::upload`] of the start of `host`, with no copy on the host.
    pub(crate) fn upload_pinned(&self, host: &HostBlock, bytes: usize) -> Result<Block> {
        assert!(bytes <= host.memory.bytes);
        self.uploaded(bytes, |lane, block| {
            // SAFETY: whoever changes or frees `host` settles it first.
            let sent = unsafe { self.send(lane, host.at(0), (block, 0, bytes)) };
            host.note(lane.end());
            sent
        })
    }

    /// Has `drain` copy from `block` on a lane, and reports any failure before that.
    fn downloaded(
        &self,
        block: &Block,
        bytes: usize,
        drain: impl FnOnce(&Arc<Lane>) -> Result<()>,
    ) -> Result<()> {
        let _span = tracing::debug_span!("download", bytes).entered();
        if bytes > 0 {
            // Right behind the kernel that wrote it, a small copy holds up nothing, and needs no wait between lanes.
            let is_last = |end: Point| {
                end.lane.index == self.compute.index && end.count == self.compute.end().count
            };
            let follows = bytes <= SMALL && block.writer().is_some_and(is_last);
            drain(if follows { &self.compute } else { self.lane(&self.downloads)? })?;
            let mut stats = self.stats.lock();
            stats.downloads += 1;
            stats.downloaded_bytes += bytes as u64;
        }
        self.runtime.lanes.poll()
    }

    /// Waits for the work that writes `block`, and for no other, and copies it from `start`.
    pub(crate) fn download(&self, block: &Block, start: usize, into: &mut [u8]) -> Result<()> {
        self.downloaded(block, into.len(), |lane| {
            if !lane.memory.overlaps() {
                // SAFETY: the copy is done with `into` when it returns.
                return unsafe {
                    self.fetch(lane, (block, start, into.len()), true, into.as_mut_ptr())
                }
                .map(drop);
            }
            self.staged(lane, into.len(), |staging| {
                let land = |(end, from, chunk): (Point, *mut u8, &mut [u8])| {
                    // SAFETY: the copy into that part of the piece has ended, and no other has begun.
                    end.wait().map(|()| unsafe { host_copy(from, chunk.as_mut_ptr(), chunk.len()) })
                };
                let (size, mut on_the_way) = (staging.piece, VecDeque::new());
                if into.len() > size {
                    touch_pages(into);
                }
                for (index, chunk) in into.chunks_mut(size).enumerate() {
                    if on_the_way.len() == RING {
                        on_the_way.pop_front().map_or(Ok(()), land)?;
                    }
                    let (piece, offset) = staging.claim(self, chunk.len())?;
                    let part = (block, start + index * size, chunk.len());
                    // SAFETY: that part of the piece is idle, and stays so until it is settled.
                    let end = unsafe { self.fetch(lane, part, index == 0, piece.at(offset)) };
                    piece.note(lane.end());
                    on_the_way.push_back((end?, piece.at(offset), chunk));
                }
                on_the_way.into_iter().try_for_each(land)
            })
        })
    }

    /// Starts [`Self::download`] to the start of `host`, with no copy on the host. The bytes are there
    /// once `host` is settled, unless the device has failed by then.
    pub(crate) fn download_pinned(
        &self,
        block: &Block,
        start: usize,
        host: &mut HostBlock,
        bytes: usize,
    ) -> Result<()> {
        assert!(bytes <= host.memory.bytes);
        host.settle();
        self.downloaded(block, bytes, |lane| {
            // SAFETY: `host` is idle, and is settled before it is read or freed.
            let end = unsafe { self.fetch(lane, (block, start, bytes), true, host.at(0)) };
            host.note(lane.end());
            end.map(drop)
        })
    }

    /// # Safety
    /// As for [`Memory::upload`](crate::backend::Memory::upload).
    unsafe fn send(
        &self,
        lane: &Arc<Lane>,
        from: *const u8,
        (block, offset, bytes): Part,
    ) -> Result<()> {
        let sent = submit(lane, [(block, true)], &mut 0, |held| {
            let to = held[0].region().part(offset, bytes);
            // SAFETY: the caller vouches for it.
            self.copy(lane, Event::Upload(bytes, offset == 0), || unsafe {
                lane.memory.upload(&lane.queue, to, from)
            })
        });
        sent.map(drop)
    }

    /// Gives the end of the copy, which is marked. It may be the first piece of a larger one.
    ///
    /// # Safety
    /// As for [`Memory::download`](crate::backend::Memory::download).
    unsafe fn fetch(
        &self,
        lane: &Arc<Lane>,
        (block, offset, bytes): Part,
        is_first: bool,
        to: *mut u8,
    ) -> Result<Point> {
        let end = submit(lane, [(block, false)], &mut 0, |held| {
            let from = held[0].region().part(offset, bytes);
            // SAFETY: the caller vouches for it.
            self.copy(lane, Event::Download(bytes, is_first), || unsafe {
                lane.memory.download(&lane.queue, from, to)
            })
        })?;
        if lane.memory.overlaps() { end.mark().map(|()| end) } else { Ok(end) }
    }

    fn copy(&self, lane: &Lane, event: Event, copy: impl FnOnce() -> Result<()>) -> Result<()> {
        match self.runtime.probe.recorder() {
            Some(recorder) => recorder.time((self, lane), event, copy),
            None => copy(),
        }
    }
}

/// A block, an offset and a size.
type Part<'a> = (&'a Block, usize, usize);
