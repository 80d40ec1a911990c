//! From plans to a GPU's commands, and from those to its queue.

use std::cell::Cell;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::engine::Engine;
use crate::backend::{Backend, Bindings, Command, Handle, Region, Source, padded};
use crate::codegen::Scratch;
use crate::error::{Bytes, Result, ensure};
use crate::op::Plan;
use crate::runtime::{Block, Held, KernelCache, Recorder, Stream, Subject};

/// A kernel of this many workgroups takes far longer than a mark does.
const LARGE_GRID: u64 = 512;

/// A kernel for a GPU, with all but its buffers.
#[derive(Clone, Copy)]
pub(crate) struct Dispatch<'a> {
    /// Determines the source.
    pub(crate) key: &'a [u8],
    pub(crate) source: &'a dyn Fn() -> Result<Source>,
    pub(crate) arguments: &'a [u8],
    pub(crate) grid: [u32; 3],
}

pub(crate) type Commands = SmallVec<[Command; 1]>;

impl Dispatch<'_> {
    pub(super) fn groups(&self) -> u64 {
        groups(self.grid)
    }

    /// The launch, and whether its kernel had to be built for it.
    pub(super) fn command(
        self,
        kernels: &KernelCache,
        backend: &dyn Backend,
        bindings: Bindings,
    ) -> Result<(Command, bool)> {
        let was_built = Cell::new(false);
        let kernel = kernels.get(backend, self.key, || {
            was_built.set(true);
            (self.source)()
        })?;
        Ok((
            Command { kernel, arguments: self.arguments.to_vec(), bindings, grid: self.grid },
            was_built.get(),
        ))
    }
}

fn groups(grid: [u32; 3]) -> u64 {
    grid.into_iter().map(u64::from).product()
}

/// Binds the first bytes of each buffer in turn.
pub(crate) fn whole(bytes: impl Iterator<Item = usize>) -> Bindings {
    bytes.enumerate().map(|(at, bytes)| [at, 0, padded(bytes)]).collect()
}

pub(super) fn regions<'a>(held: &'a [Held], bindings: &[[usize; 3]]) -> SmallVec<[Region<'a>; 4]> {
    bindings
        .iter()
        .map(|&[block, offset, bytes]| held[block].region().part(offset, bytes))
        .collect()
}

pub(super) fn issue(
    backend: &dyn Backend,
    queue: &Handle,
    commands: &[Command],
    held: &[Held],
) -> Result<()> {
    commands.iter().try_for_each(|it| {
        backend.launch(queue, &it.kernel, &it.arguments, &regions(held, &it.bindings), it.grid)
    })
}

impl Engine {
    /// Visits a plan's launches, whose bindings name the task's buffers, and the scratch as `scratch`.
    pub(super) fn each_launch(
        &self,
        plan: Plan,
        scratch: usize,
        mut visit: impl FnMut(Dispatch, Bindings) -> Result<()>,
    ) -> Result<()> {
        let (limits, shared) = (&self.settings.limits, [scratch, 0, padded(plan.scratch())]);
        for launch in &plan.into_launches() {
            let mut encoded = launch.encode(limits)?;
            let shares =
                encoded.bindings.iter_mut().filter(|[buffer, ..]| *buffer == Scratch::BUFFER);
            shares.for_each(|[buffer, ..]| *buffer = scratch);
            ensure!(
                !launch.has_scratch() || shared[2] <= limits.binding_bytes,
                Unsupported,
                "it needs {} of working memory, and this driver binds at most {}",
                Bytes(shared[2]),
                Bytes(limits.binding_bytes)
            );
            encoded.bindings.extend(launch.has_scratch().then_some(shared));
            let (key, arguments, grid) = (&encoded.key, &encoded.arguments, encoded.grid);
            let dispatch = Dispatch { key, source: &|| launch.source(limits), arguments, grid };
            visit(dispatch, encoded.bindings)
                .map_err(|e| e.of(format_args!("kernel {}", launch.name)))?;
        }
        Ok(())
    }

    /// Those launches with their kernels, and whether any of these had to be built.
    pub(super) fn commands(
        &self,
        kernels: &KernelCache,
        plan: Plan,
        scratch: usize,
    ) -> Result<(Commands, bool)> {
        let (mut commands, mut any_built) = (Commands::new(), false);
        self.each_launch(plan, scratch, |dispatch, bindings| {
            let (command, was_built) = dispatch.command(kernels, self.gpu(), bindings)?;
            commands.push(command);
            any_built |= was_built;
            Ok(())
        })?;
        Ok((commands, any_built))
    }

    pub(super) fn dispatch<'a>(
        &self,
        backend: &dyn Backend,
        stream: &Stream,
        blocks: impl IntoIterator<Item = (&'a Block, bool)>,
        commands: &[Command],
        watched: Option<(&Recorder, &Subject)>,
    ) -> Result<()> {
        stream.separate(commands.iter().all(|it| groups(it.grid) < LARGE_GRID))?;
        if watched.is_some_and(|(_, subject)| subject.was_built) {
            stream.submit([], 0, |queue, _| backend.pause(queue))?;
        }
        stream.launch(blocks, commands.len(), watched, |queue, held| {
            issue(backend, queue, commands, held)
        })?;
        self.launches.fetch_add(commands.len() as u64, Ordering::Relaxed);
        Ok(())
    }
}
