//! A step while it is being recorded. Its nodes have no memory: each is a numbered buffer.
//!
//! A node of a tape reads only that tape's nodes, and ready ones, which become its constants.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::dispatch::Dispatch;
use super::engine::Engine;
use super::node::{Node, State};
use super::pass::Pass;
use crate::backend::{Bindings, Source};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};
use crate::op::Task;
use crate::runtime::{Cost, KernelBatch};

/// What the offset of a binding is a multiple of, on every driver.
const BINDING_ALIGNMENT: usize = 512;

/// A kernel of more workgroups gains little from an early start, and so is not compiled again for one.
const SHORT_GRID: u64 = 4096;

/// What ends the key of a kernel that starts early.
const EARLY: &[u8] = b" early";

/// It is empty once the recording has ended.
pub(crate) struct Tape(Mutex<Option<Trace>>);

#[derive(Default)]
pub(super) struct Trace {
    pub(super) buffers: Vec<Entry>,
    /// The buffer of each constant, by its node's id.
    constants: FxHashMap<u64, usize>,
    pub(super) kernels: KernelBatch,
    /// Each with its kernel's place in the batch, its arguments, its bindings and its grid.
    pub(super) launches: Vec<(usize, Vec<u8>, Bindings, [u32; 3])>,
    /// What it means if the word at each offset of the flags is set.
    pub(super) faults: Vec<(usize, Error)>,
    pub(super) flag_bytes: usize,
    /// That of all its launches, once there is one.
    pub(super) cost: Option<Cost>,
}

pub(super) enum Entry {
    Own {
        bytes: usize,
        is_written: bool,
    },
    Constant(Arc<Node>),
    /// At this offset.
    Flag(usize),
}

impl Trace {
    fn add(&mut self, entry: Entry) -> usize {
        self.buffers.push(entry);
        self.buffers.len() - 1
    }
}

impl Tape {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(Some(Trace::default()))))
    }

    pub(super) fn stray() -> Error {
        error!(
            Argument,
            "the tensor was made while a step was recorded, and has no values outside it; return it from the step"
        )
    }

    fn trace(&self) -> Result<MappedMutexGuard<'_, Trace>> {
        MutexGuard::try_map(self.0.lock(), Option::as_mut).map_err(|_| Self::stray())
    }

    pub(super) fn check_open(&self) -> Result<()> {
        self.trace().map(drop)
    }

    pub(super) fn close(&self) -> Result<Trace> {
        self.0.lock().take().ok_or_else(Self::stray)
    }

    /// A node that is a new buffer.
    pub(super) fn node(self: &Arc<Self>, dtype: DType, count: usize) -> Result<Arc<Node>> {
        let buffer =
            self.trace()?.add(Entry::Own { bytes: count * dtype.size(), is_written: false });
        Ok(Node::new(dtype, count, State::Traced(buffer), Some(self.clone())))
    }

    /// The buffer of a node that has been launched.
    pub(super) fn buffer(&self, node: &Arc<Node>, writes: bool) -> Result<usize> {
        let mut trace = self.trace()?;
        if let State::Traced(buffer) = node.state() {
            if let Entry::Own { is_written, .. } = &mut trace.buffers[buffer] {
                *is_written |= writes;
            }
            return Ok(buffer);
        }
        node.stored()?;
        ensure!(!writes, Argument, "a recorded step can change only its state and its own tensors");
        let known = trace.constants.get(&node.id).copied();
        let buffer = known.unwrap_or_else(|| trace.add(Entry::Constant(node.clone())));
        trace.constants.insert(node.id, buffer);
        Ok(buffer)
    }

    /// Adds a launch, whose bindings name places among `buffers`.
    pub(super) fn push(
        &self,
        engine: &Engine,
        dispatch: Dispatch,
        mut bindings: Bindings,
        buffers: &[usize],
    ) -> Result<()> {
        let mut trace = self.trace()?;
        let Dispatch { key, source, .. } = dispatch;
        let kernel = if engine.settings.limits.starts_early && dispatch.groups() <= SHORT_GRID {
            trace
                .kernels
                .add(&engine.kernels, &[key, EARLY].concat(), &|| source().map(Source::early))?
        } else {
            trace.kernels.add(&engine.kernels, key, source)?
        };
        bindings.iter_mut().for_each(|[buffer, ..]| *buffer = buffers[*buffer]);
        trace.launches.push((kernel, dispatch.arguments.to_vec(), bindings, dispatch.grid));
        Ok(())
    }

    pub(super) fn spend(&self, cost: Cost) -> Result<()> {
        let mut trace = self.trace()?;
        trace.cost = Some(trace.cost.map_or(cost, |sum| sum.plus(cost)));
        Ok(())
    }

    fn scratch(&self, bytes: usize, fault: Option<Error>) -> Result<usize> {
        let mut trace = self.trace()?;
        let Some(fault) = fault else {
            return Ok(trace.add(Entry::Own { bytes, is_written: true }));
        };
        let offset = trace.flag_bytes;
        trace.flag_bytes += bytes.next_multiple_of(BINDING_ALIGNMENT);
        trace.faults.push((offset, fault));
        Ok(trace.add(Entry::Flag(offset)))
    }
}

impl Engine {
    /// The tape that work on `nodes` belongs on: this thread's, or else theirs. Those that are not of
    /// that tape are evaluated for real.
    pub(super) fn tape_for<'a>(
        &self,
        own: Option<Arc<Tape>>,
        nodes: impl Iterator<Item = &'a Arc<Node>> + Clone,
    ) -> Result<Option<Arc<Tape>>> {
        let Some(tape) = own.or_else(|| nodes.clone().find_map(|node| node.tape.clone())) else {
            return Ok(None);
        };
        tape.check_open()?;
        for node in nodes {
            match &node.tape {
                Some(other) if Arc::ptr_eq(other, &tape) => {}
                Some(_) => return Err(Tape::stray()),
                None => self.evaluate(node)?,
            }
        }
        Ok(Some(tape))
    }

    /// The buffers in the range `fresh` are new. The CPU keeps no launches.
    pub(super) fn record_pass(
        &self,
        tape: &Tape,
        pass: &Pass,
        task: Task,
        fresh: Range<usize>,
    ) -> Result<()> {
        let buffer = |(index, node): (usize, &Arc<Node>)| match fresh.contains(&index) {
            true => tape.scratch(node.bytes(), None),
            false => tape.buffer(node, index < pass.outputs),
        };
        let mut buffers =
            pass.buffers.iter().enumerate().map(buffer).collect::<Result<Vec<_>>>()?;
        if self.settings.backend.is_some() {
            tape.spend(pass.op().cost(&task))?;
            let (plan, fault) = (self.plan(pass.op(), task), pass.op().fault());
            buffers.push(tape.scratch(plan.scratch(), fault.map(|it| pass.recipe.blame(it)))?);
            self.each_launch(plan, pass.buffers.len(), |dispatch, bindings| {
                tape.push(self, dispatch, bindings, &buffers)
            })?;
        }
        fresh.for_each(|index| pass.buffers[index].settle(State::Traced(buffers[index])));
        Ok(())
    }
}
