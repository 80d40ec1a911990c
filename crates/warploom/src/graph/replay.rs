//! A step that has been recorded, and its runs on a GPU.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::check::{Checks, Faults};
use super::engine::Engine;
use super::node::{Node, State, Stored};
use super::scope::Scope;
use super::tape::{Entry, Tape, Trace};
use crate::backend::{Backend, Command};
use crate::dtype::DType;
use crate::error::{ErrorKind, Result, ensure};
use crate::runtime::{Block, Buffer, Cost, KernelKind, Routine, Site, Subject, Traits};

pub(crate) struct Recorded {
    /// Declared first, since it holds the constants' blocks.
    routine: Routine,
    backend: Arc<dyn Backend>,
    /// As nodes, so that whoever updates one of them sees that it is shared.
    _constants: Vec<Arc<Node>>,
    /// Whether each argument is written in place.
    writes: Vec<bool>,
    /// The nodes that each run makes, which follow its arguments.
    fresh: Vec<(DType, usize)>,
    results: Vec<Origin>,
    faults: Faults,
    launches: u64,
    cost: Cost,
}

enum Origin {
    /// By its place among a run's arguments and fresh nodes.
    Given(usize),
    Constant(Arc<Node>),
}

/// Closes a tape even in a panic, so that its stray nodes keep nothing alive.
struct Closing(Arc<Tape>);

impl Drop for Closing {
    fn drop(&mut self) {
        drop(self.0.close());
    }
}

impl Engine {
    /// Records `step`, which is given a node for each of `arguments`, a dtype and a count, and gives
    /// its results. Nothing of it runs. On the CPU it is only checked.
    pub(crate) fn record(
        &self,
        arguments: &[(DType, usize)],
        step: impl FnOnce(Vec<Arc<Node>>) -> Result<Vec<Arc<Node>>>,
    ) -> Result<Option<Recorded>> {
        ensure!(!self.is_recording(), Argument, "record: a step is being recorded already");
        let Closing(tape) = &Closing(Tape::new());
        let nodes = arguments.iter().map(|&(dtype, count)| tape.node(dtype, count));
        let (nodes, scope) =
            (nodes.collect::<Result<_>>()?, Scope { tape: Some(tape.clone()), ..self.scope() });
        let entered = self.begin(scope);
        let results = step(nodes)?;
        drop(entered);
        self.tape_for(Some(tape.clone()), results.iter())?;
        results.iter().try_for_each(|node| self.launch(node))?;
        let trace = tape.close()?;
        let build = |backend| self.build(backend, trace, arguments.len(), &results);
        self.settings.backend.clone().map(build).transpose().map_err(|error| error.of("record"))
    }

    /// The trace's first buffers are its arguments.
    fn build(
        &self,
        backend: Arc<dyn Backend>,
        trace: Trace,
        arguments: usize,
        results: &[Arc<Node>],
    ) -> Result<Recorded> {
        let (mut given, mut fresh): (Vec<usize>, _) = ((0..arguments).collect(), Vec::new());
        let mut origin = |node: &Arc<Node>| {
            let State::Traced(buffer) = node.state() else { return Origin::Constant(node.clone()) };
            Origin::Given(given.iter().position(|&known| known == buffer).unwrap_or_else(|| {
                given.push(buffer);
                fresh.push((node.dtype, node.extent));
                given.len() - 1
            }))
        };
        let results = results.iter().map(&mut origin).collect();

        let constant =
            |entry: &Entry| if let Entry::Constant(it) = entry { Some(it.clone()) } else { None };
        let constants: Vec<_> = trace.buffers.iter().filter_map(constant).collect();
        let stored = constants.iter().map(|node| node.stored()).collect::<Result<Vec<_>>>()?;
        let mut blocks = stored.iter().map(|stored| Buffer::Constant(&stored.block));
        let mut buffers: Vec<Buffer> = (trace.buffers.iter())
            .filter_map(|entry| match *entry {
                Entry::Own { bytes, .. } => Some(Buffer::Temporary(bytes)),
                Entry::Constant(_) => blocks.next(),
                Entry::Flag(offset) => Some(Buffer::Flag(offset)),
            })
            .collect();
        given
            .iter()
            .enumerate()
            .for_each(|(place, &buffer)| buffers[buffer] = Buffer::Given(place));
        let is_written =
            |&at: &usize| matches!(trace.buffers[at], Entry::Own { is_written: true, .. });
        let writes: Vec<bool> = given.iter().map(is_written).collect();

        let kernels = trace.kernels.compile(&self.kernels, backend.as_ref())?;
        let launches = trace.launches.len() as u64;
        let commands = trace.launches.into_iter().map(|(kernel, arguments, bindings, grid)| {
            Command { kernel: Arc::clone(&kernels[kernel]), arguments, bindings, grid }
        });
        let routine = Routine::new(
            &self.stream(),
            commands.collect(),
            &buffers,
            writes.clone(),
            trace.flag_bytes,
        )?;
        let faults = trace.faults.into();
        Ok(Recorded {
            routine,
            backend,
            _constants: constants,
            writes,
            fresh,
            results,
            faults,
            launches,
            cost: trace.cost.unwrap_or(Cost::NONE),
        })
    }

    /// Queues a run, and gives its results. The arguments are ready, and those that it writes are the
    /// caller's alone.
    #[track_caller]
    pub(crate) fn replay(
        &self,
        recorded: &mut Recorded,
        arguments: &[&Arc<Node>],
    ) -> Result<Vec<Arc<Node>>> {
        let (stream, mut checks) = (self.stream(), Checks::default());
        let make = |&(dtype, count): &(DType, usize)| self.allocate(dtype, count);
        let fresh = recorded.fresh.iter().map(make).collect::<Result<Vec<_>>>()?;
        let given: Vec<&Arc<Node>> = arguments.iter().copied().chain(&fresh).collect();
        let stored =
            given.iter().map(|node| node.stored()).collect::<Result<Vec<Arc<Stored>>>>()?;
        stored.iter().for_each(|stored| checks.inherit(&stored.checks.lock()));
        checks.prune(&stream);

        let blocks: Vec<&Block> = stored.iter().map(|stored| &stored.block).collect();
        let _span = tracing::trace_span!("replay", launches = recorded.launches).entered();
        let subject = Subject {
            kind: KernelKind::Replay,
            identity: recorded.launches,
            operand: None,
            ops: &[Site { name: "replay", caller: Location::caller() }],
            candidate: None,
            launches: recorded.launches as usize,
            cost: recorded.cost,
            traits: Traits::default(),
            was_built: false,
        };
        let recorder = self.runtime.probe.recorder();
        let watched = recorder.as_deref().zip(Some(&subject));
        let outcome =
            match recorded.routine.run(recorded.backend.as_ref(), &stream, &blocks, watched) {
                Ok(flags) => {
                    flags.into_iter().for_each(|flags| checks.add(flags, recorded.faults.clone()));
                    self.launches.fetch_add(recorded.launches, Ordering::Relaxed);
                    Ok(())
                }
                Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(error),
                // Some of the launches may have changed the state.
                Err(error) => Err(checks.fail(error)),
            };
        for (stored, _) in stored.iter().zip(&recorded.writes).filter(|it| *it.1) {
            *stored.checks.lock() = checks.clone();
        }
        let node = |origin: &Origin| match origin {
            Origin::Given(place) => given[*place].clone(),
            Origin::Constant(node) => node.clone(),
        };
        outcome.map(|()| recorded.results.iter().map(node).collect())
    }
}

impl Recorded {
    /// Whether a run changes this argument in place.
    pub(crate) fn writes(&self, argument: usize) -> bool {
        self.writes[argument]
    }
}
