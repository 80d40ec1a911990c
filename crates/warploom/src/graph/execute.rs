//! Runs passes and users' kernels: on a stream, or onto a tape.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::check::Checks;
use super::engine::Engine;
use super::node::{Node, State, Stored};
use super::pass::Pass;
use super::tape::Tape;
use crate::backend::{Backend, Bindings, Region, Source, padded};
use crate::cpu::Host;
use crate::error::Result;
use crate::op::{Candidate, Op, Plan, Task};
use crate::runtime::{Block, Held, Stream, aside};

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

/// A user's kernel, as this device runs it.
pub(crate) enum Custom<'a> {
    Gpu(Dispatch<'a>),
    Cpu(&'a dyn Fn(&[Region]) -> Result<()>),
}

/// Blocks, each with whether it is written.
type Accesses<'a> = SmallVec<[(&'a Block, bool); 4]>;

fn regions<'a>(held: &'a [Held], bindings: &[[usize; 3]]) -> SmallVec<[Region<'a>; 4]> {
    bindings
        .iter()
        .map(|&[block, offset, bytes]| held[block].region().part(offset, bytes))
        .collect()
}

impl Engine {
    /// Each pass is dropped once it is queued, which frees what only it needed.
    pub(super) fn run(
        &self,
        mut passes: Vec<(Pass, Task)>,
        tape: Option<&Tape>,
        ends_in_place: bool,
    ) -> Result<()> {
        let chosen = self.scope().stream;
        while let Some((pass, task)) = passes.pop() {
            let fresh = usize::from(ends_in_place && passes.is_empty())..pass.outputs;
            let stream = chosen.as_ref().or(pass.recipe.stream.as_ref());
            match tape {
                Some(tape) => self.record_pass(tape, &pass, task, fresh),
                None => self.run_pass(stream.unwrap_or(&self.default_stream), &pass, task, fresh),
            }
            .map_err(|error| pass.recipe.blame(error))?;
            pass.computes
                .iter()
                .for_each(|(node, _)| node.was_fused.store(true, Ordering::Relaxed));
        }
        Ok(())
    }

    /// The buffers in the range `fresh` have no memory yet.
    fn run_pass(
        &self,
        stream: &Stream,
        pass: &Pass,
        task: Task,
        fresh: std::ops::Range<usize>,
    ) -> Result<()> {
        let (mut buffers, mut checks) = (SmallVec::<[Arc<Stored>; 4]>::new(), Checks::default());
        for (index, node) in pass.buffers.iter().enumerate() {
            buffers.push(match fresh.contains(&index) {
                true => Stored::new(stream.allocate(node.bytes())?, Checks::default()),
                false => node.stored().inspect(|stored| checks.inherit(&stored.checks.lock()))?,
            });
        }

        let blocks =
            buffers.iter().enumerate().map(|(index, it)| (&it.block, index < pass.outputs));
        match &self.settings.backend {
            Some(backend) => {
                let plan = self.plan(pass.op(), task);
                let (bytes, fault) = (plan.scratch(), pass.op().fault());
                let scratch = (bytes > 0).then(|| stream.allocate(bytes)).transpose()?;
                if let Some(flag) = scratch.as_ref().filter(|_| fault.is_some()) {
                    stream.submit([(flag, true)], 0, |queue, held| {
                        backend.clear(queue, held[0].region().part(0, padded(bytes)))
                    })?;
                }
                let blocks: Accesses = blocks.chain(scratch.iter().map(|it| (it, true))).collect();
                self.each_launch(plan, buffers.len(), |dispatch, bindings| {
                    self.dispatch(backend.as_ref(), stream, &blocks, dispatch, &bindings)
                })?;
                drop(blocks);
                if let (Some(flag), Some(fault)) = (scratch, fault) {
                    checks.add(flag, [(0, pass.recipe.blame(fault))].into());
                }
            }
            None => {
                self.launches.fetch_add(1, Ordering::Relaxed);
                stream.submit(blocks, 1, |_, held| {
                    aside(|| pass.op().cpu(&task, &mut Host::new(held)))
                })?;
            }
        }

        checks.prune(stream);
        for (node, stored) in pass.buffers.iter().zip(&buffers).take(pass.outputs) {
            // What is written in place has passed its checks on, so none are lost.
            if !checks.is_empty() {
                *stored.checks.lock() = checks.clone();
            }
            node.settle(State::Ready(stored.clone()));
        }
        Ok(())
    }

    pub(super) fn choose(&self, op: &dyn Op, task: &Task) -> Candidate {
        let mut candidates = op.candidates(task, &self.settings.limits);
        candidates.swap_remove(self.settings.candidate % candidates.len())
    }

    pub(super) fn plan(&self, op: &dyn Op, task: Task) -> Plan {
        let candidate = self.choose(op, &task);
        op.plan(task, &candidate, &self.settings.limits)
    }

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
            encoded.bindings.extend(launch.has_scratch().then_some(shared));
            let (key, arguments, grid) = (&encoded.key, &encoded.arguments, encoded.grid);
            let dispatch = Dispatch { key, source: &|| launch.source(limits), arguments, grid };
            visit(dispatch, encoded.bindings)
                .map_err(|e| e.of(format_args!("kernel {}", launch.name)))?;
        }
        Ok(())
    }

    fn dispatch(
        &self,
        backend: &dyn Backend,
        stream: &Stream,
        blocks: &[(&Block, bool)],
        Dispatch { key, source, arguments, grid }: Dispatch,
        bindings: &[[usize; 3]],
    ) -> Result<()> {
        let kernel = self.kernels.get(backend, key, source)?;
        stream
            .separate(grid.iter().map(|&count| u64::from(count)).product::<u64>() < LARGE_GRID)?;
        stream.submit(blocks.iter().copied(), 1, |queue, held| {
            backend.launch(queue, &kernel, arguments, &regions(held, bindings), grid)
        })?;
        self.launches.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    /// Queues a user's kernel on the first bytes of `nodes`. Each is ready, and comes with that size
    /// and with whether the kernel writes it, in which case it is the caller's alone.
    pub(crate) fn launch_on(
        &self,
        nodes: &[(&Arc<Node>, usize, bool)],
        kernel: Custom,
    ) -> Result<()> {
        let bindings: Bindings = (0..).zip(nodes).map(|(at, it)| [at, 0, padded(it.1)]).collect();
        if let Some(tape) = self.tape_for(self.scope().tape, nodes.iter().map(|it| it.0))? {
            let buffers = nodes.iter().map(|&(node, _, writes)| tape.buffer(node, writes));
            let buffers = buffers.collect::<Result<Vec<_>>>()?;
            let Custom::Gpu(dispatch) = kernel else { return Ok(()) };
            return tape.push(&self.kernels, dispatch, bindings, &buffers);
        }

        let stored = nodes.iter().map(|it| it.0.stored()).collect::<Result<Vec<_>>>()?;
        let (stream, mut checks) = (self.stream(), Checks::default());
        stored.iter().for_each(|stored| checks.inherit(&stored.checks.lock()));
        checks.prune(&stream);
        let blocks: Accesses =
            stored.iter().zip(nodes).map(|(it, node)| (&it.block, node.2)).collect();
        match (kernel, &self.settings.backend) {
            (Custom::Gpu(dispatch), Some(backend)) => {
                self.dispatch(backend.as_ref(), &stream, &blocks, dispatch, &bindings)?
            }
            (Custom::Gpu(_), None) => unreachable!("the CPU is given no kernel for a GPU"),
            (Custom::Cpu(run), _) => {
                stream.submit(blocks, 1, |_, held| aside(|| run(&regions(held, &bindings))))?;
                self.launches.fetch_add(1, Ordering::Relaxed);
            }
        }
        for (stored, _) in stored.iter().zip(nodes).filter(|(_, node)| node.2) {
            *stored.checks.lock() = checks.clone();
        }
        Ok(())
    }
}
