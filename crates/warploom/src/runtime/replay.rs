//! Launches that are made again and again, with the memory that they keep between them.

use std::sync::Arc;

use super::lane::Point;
use super::{Block, Held, Recorder, Stream, Subject};
use crate::backend::{Backend, Command, Region, Script, padded};
use crate::error::Result;

/// What the commands of a routine bind.
#[derive(Clone, Copy)]
pub(crate) enum Buffer<'a> {
    /// A block that is given for each run, by its place among those.
    Given(usize),
    /// A block that never changes, and outlives the routine.
    Constant(&'a Block),
    /// This many bytes, which mean nothing outside a run.
    Temporary(usize),
    /// A part of the flags, from this offset. A run clears those first.
    Flag(usize),
}

pub(crate) struct Routine {
    script: Script,
    /// The blocks that are the same in each run. They are held, so they do not move.
    fixed: Vec<Held>,
    /// Of those, the routine's own. The flags, if there are any, are the first.
    _own: Vec<Block>,
    flag_bytes: usize,
    /// Whether a command writes each given block.
    writes: Vec<bool>,
    /// What the next run follows, since it uses the same temporaries.
    last: Point,
}

impl Routine {
    /// The bindings of `commands` are places among `buffers`.
    pub(crate) fn new(
        stream: &Stream,
        mut commands: Vec<Command>,
        buffers: &[Buffer],
        writes: Vec<bool>,
        flag_bytes: usize,
    ) -> Result<Self> {
        let (slots, sizes) = share_out(&commands, buffers);
        let sizes = [flag_bytes].into_iter().chain(sizes);
        let own = sizes.map(|bytes| stream.allocate(bytes)).collect::<Result<Vec<_>>>()?;
        let hold = |block: &Block, writes| block.hold(&stream.compute, writes, &mut 0);
        let mut fixed = own.iter().map(|block| hold(block, true)).collect::<Result<Vec<_>>>()?;

        // A run lists the given blocks, and then the fixed ones.
        let mut places = Vec::new();
        for (buffer, slot) in buffers.iter().zip(slots) {
            places.push(match *buffer {
                Buffer::Given(place) => (place, 0),
                Buffer::Flag(offset) => (writes.len(), offset),
                Buffer::Temporary(_) => (writes.len() + 1 + slot, 0),
                Buffer::Constant(block) => {
                    fixed.push(hold(block, false)?);
                    (writes.len() + fixed.len() - 1, 0)
                }
            });
        }
        for [buffer, offset, _] in commands.iter_mut().flat_map(|it| &mut it.bindings) {
            (*buffer, *offset) = (places[*buffer].0, places[*buffer].1 + *offset);
        }
        let (script, last) = (Script::new(commands), stream.compute.advanced());
        Ok(Self { script, fixed, _own: own, flag_bytes, writes, last })
    }

    /// Queues the commands on `given`, and gives a copy of the flags if there are any.
    pub(crate) fn run(
        &mut self,
        backend: &dyn Backend,
        stream: &Arc<Stream>,
        given: &[&Block],
        watched: Option<(&Recorder, &Subject)>,
    ) -> Result<Option<Block>> {
        let copy = (self.flag_bytes > 0).then(|| stream.allocate(self.flag_bytes)).transpose()?;
        let blocks = given.iter().copied().zip(self.writes.iter().copied());
        let blocks = blocks.chain(copy.iter().map(|block| (block, true)));
        stream.separate(false)?;
        stream.compute.follow(&self.last)?;
        let queued = stream.launch(blocks, self.script.commands.len(), watched, |queue, held| {
            let (given, copy) = held.split_at(given.len());
            let buffers: Vec<Region> = given.iter().chain(&self.fixed).map(Held::region).collect();
            let flags = self.fixed[0].region().part(0, self.flag_bytes);
            if !copy.is_empty() {
                backend.clear(queue, flags)?;
            }
            let replay = || match self.script.commands.is_empty() {
                true => Ok(()),
                false => backend.replay(queue, &self.script, &buffers),
            };
            if self.fixed.iter().any(Held::is_shared) {
                stream.compute.between_others(replay)?;
            } else {
                replay()?;
            }
            copy.iter()
                .try_for_each(|copy| backend.copy(queue, flags, copy.region().part(0, flags.bytes)))
        });
        self.last = stream.compute.end();
        stream.stats.lock().replays += 1;
        queued.map(|_| copy)
    }
}

impl Drop for Routine {
    fn drop(&mut self) {
        self.fixed.drain(..).for_each(|mut held| held.release(Some(&self.last)));
    }
}

/// Lets temporaries whose lives do not meet share a block. It gives each buffer's block, if it is a
/// temporary, and each block's size.
fn share_out(commands: &[Command], buffers: &[Buffer]) -> (Vec<usize>, Vec<usize>) {
    let mut lives = vec![None; buffers.len()];
    for (time, command) in commands.iter().enumerate() {
        for &[buffer, ..] in &command.bindings {
            lives[buffer].get_or_insert((time, time)).1 = time;
        }
    }
    let mut temporaries: Vec<_> = (0..buffers.len())
        .filter_map(|index| match buffers[index] {
            Buffer::Temporary(bytes) => Some((padded(bytes), lives[index]?, index)),
            _ => None,
        })
        .collect();
    // The largest come first, so that each block is as large as its first tenant.
    temporaries.sort_by_key(|&(bytes, life, _)| (std::cmp::Reverse(bytes), life));
    let (mut slots, mut sizes, mut tenants) = (vec![0; buffers.len()], Vec::new(), Vec::new());
    for (bytes, (first, last), index) in temporaries {
        let is_free =
            |lives: &Vec<(usize, usize)>| lives.iter().all(|it| it.1 < first || last < it.0);
        slots[index] = tenants.iter().rposition(is_free).unwrap_or_else(|| {
            sizes.push(bytes);
            tenants.push(Vec::new());
            sizes.len() - 1
        });
        tenants[slots[index]].push((first, last));
    }
    (slots, sizes)
}
