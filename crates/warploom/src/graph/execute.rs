//! Runs passes: on a stream, or onto a tape.

use std::fmt::Display;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::check::Checks;
use super::engine::Engine;
use super::node::{Node, State, Stored};
use super::pass::Pass;
use super::tape::Tape;
use super::tune::{Operand, Session};
use crate::backend::padded;
use crate::cpu::Host;
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::Dims;
use crate::op::Task;
use crate::runtime::{Basis, Cost, KernelKind, Recorder, Site, Stream, Subject, Traits, aside};

/// What a profiler needs of a pass, taken before its task is used up.
struct Watch {
    recorder: Arc<Recorder>,
    ops: SmallVec<[Site<'static>; 8]>,
    cost: Cost,
    traits: Traits,
    /// The name of its kernel, hashed.
    identity: u64,
    operand: (DType, Dims),
}

impl Watch {
    fn subject<'a>(
        &'a self,
        candidate: Option<&'a dyn Display>,
        launches: usize,
        was_built: bool,
    ) -> Subject<'a> {
        let Self { ref ops, cost, traits, identity, operand: (dtype, ref shape), .. } = *self;
        Subject {
            kind: KernelKind::Ops,
            identity,
            operand: Some((dtype, shape)),
            ops,
            candidate,
            launches,
            cost,
            traits,
            was_built,
        }
    }
}

impl Engine {
    /// Each pass is dropped once it is queued, which frees what only it needed.
    pub(super) fn run(
        &self,
        mut passes: Vec<(Pass, Task)>,
        tape: Option<&Tape>,
        ends_in_place: bool,
    ) -> Result<()> {
        let scope = self.scope();
        scope.check_real(passes.iter().flat_map(|it| &it.0.computes).map(|it| &it.0))?;
        let session = scope.session.as_deref().or(self.first_use.as_deref());
        while let Some((pass, task)) = passes.pop() {
            let _span =
                tracing::trace_span!("pass", op = pass.recipe.name, caller = %pass.recipe.caller)
                    .entered();
            let fresh = usize::from(ends_in_place && passes.is_empty())..pass.outputs;
            let stream = scope.stream.as_ref().or(pass.recipe.stream.as_ref());
            match tape {
                Some(tape) => self.record_pass(tape, &pass, task, fresh),
                None => self.run_pass(
                    stream.unwrap_or(&self.default_stream),
                    session,
                    &pass,
                    task,
                    fresh,
                ),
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
        session: Option<&Session>,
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
        let mut watch = self.runtime.probe.recorder().map(|recorder| Watch {
            recorder,
            ops: pass.computes.iter().map(|it| it.1).collect(),
            identity: 0,
            operand: (
                task.operands[0].heaviest().map_or(pass.buffers[0].dtype, |leaf| leaf.dtype),
                task.operands[0].shape.clone(),
            ),
            cost: pass.op().cost(&task),
            traits: Traits {
                settled: self.settings.backend.is_none()
                    || !pass.op().has_fixed_work()
                    || pass.op().tunable(&task).is_none(),
                ..task.traits()
            },
        });

        if let Some(backend) = self.settings.backend.as_deref() {
            if let Some(session) = session {
                let operand = |((block, writes), node): ((_, bool), &Arc<Node>)| Operand {
                    block,
                    dtype: node.dtype,
                    count: node.extent,
                    reads: !writes,
                    writes,
                };
                let operands: Vec<_> = blocks.clone().zip(&pass.buffers).map(operand).collect();
                self.tune_pass(session, stream, (pass, &task), &operands)?;
            }
            let (candidate, basis) = self.choose(pass.op(), &task);
            if let Some(watch) = &mut watch {
                watch.traits.settled |= basis == Basis::Tuned;
                watch.traits.on_matrix_units = pass.op().uses_matrix_units(&candidate);
                watch.identity = FxBuildHasher.hash_one(candidate.kernel);
            }
            let plan = pass.op().plan(task, &candidate, &self.settings.limits);
            let (bytes, fault) = (plan.scratch(), pass.op().fault());
            let scratch = (bytes > 0).then(|| stream.allocate(bytes)).transpose()?;
            if let Some(flag) = scratch.as_ref().filter(|_| fault.is_some()) {
                stream.submit([(flag, true)], 0, |queue, held| {
                    backend.clear(queue, held[0].region().part(0, padded(bytes)))
                })?;
            }
            let (commands, was_built) = self.commands(&self.kernels, plan, buffers.len())?;
            let subject =
                watch.as_ref().map(|it| it.subject(Some(&candidate), commands.len(), was_built));
            let (blocks, watched) = (
                blocks.chain(scratch.iter().map(|it| (it, true))),
                watch.as_ref().map(|it| &*it.recorder).zip(subject.as_ref()),
            );
            self.dispatch(backend, stream, blocks, &commands, watched)
                .map_err(|e| e.of(format_args!("kernel {}", candidate.kernel)))?;
            if let (Some(flag), Some(fault)) = (scratch, fault) {
                checks.add(flag, [(0, pass.recipe.blame(fault))].into());
            }
        } else {
            self.launches.fetch_add(1, Ordering::Relaxed);
            let subject = watch.as_ref().map(|it| it.subject(None, 1, false));
            stream.launch(
                blocks,
                1,
                watch.as_ref().map(|it| &*it.recorder).zip(subject.as_ref()),
                |_, held| aside(|| pass.op().cpu(&task, &mut Host::new(held))),
            )?;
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
}
