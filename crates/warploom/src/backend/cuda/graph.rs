//! Launches in a row as one graph, which costs the driver less to start than each of them does.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use super::address;
use super::api::{Address, Object, Status, cuda, since};
use super::driver::{Context, Owned, check};
use super::launch::Launch;
use crate::backend::{Command, Handle, Region};
use crate::error::{Result, error};

pub(super) struct Chain {
    executable: Owned<Object>,
    _graph: Owned<Object>,
    nodes: Vec<Object>,
    /// The kernels that the graph names, then those that the executable does.
    kernels: Vec<Handle>,
}

// SAFETY: the nodes are parts of the graph, which only the chain's owner touches.
unsafe impl Send for Chain {}

impl Chain {
    pub(super) fn new(context: &Arc<Context>, launches: &[Launch]) -> Result<Self> {
        let _entered = context.enter()?;
        // SAFETY: the context is current, and each node depends on one made before.
        unsafe {
            let create = |out| (cuda().cuGraphCreate)(out, 0);
            let graph = Owned::detached(context, create, cuda().cuGraphDestroy)?;
            let mut nodes = Vec::new();
            for launch in launches {
                let mut node = null_mut();
                launch.described(|it| {
                    (cuda().cuGraphAddKernelNode_v2)(&mut node, graph.raw, null(), 0, it)
                })?;
                if let Some(&before) = nodes.last() {
                    link(graph.raw, before, node, launch.starts_early())?;
                }
                nodes.push(node);
            }
            let instantiate = |out| (cuda().cuGraphInstantiateWithFlags)(out, graph.raw, 0);
            let executable = Owned::detached(context, instantiate, cuda().cuGraphExecDestroy)?;
            let kernels =
                launches.iter().chain(launches).map(|launch| launch.kernel.clone()).collect();
            Ok(Self { executable, _graph: graph, nodes, kernels })
        }
    }

    /// Puts `launch` at this place, for the starts to come. The context is current.
    pub(super) fn replace(&mut self, place: usize, launch: &Launch) -> Result<()> {
        // SAFETY: the node is of this graph. A change does not touch the starts before it.
        launch.described(|it| unsafe {
            (cuda().cuGraphExecKernelNodeSetParams_v2)(self.executable.raw, self.nodes[place], it)
        })?;
        self.kernels[self.nodes.len() + place].clone_from(&launch.kernel);
        Ok(())
    }

    /// The stream's context is current.
    pub(super) fn start(&self, stream: Object) -> Result<()> {
        // SAFETY: each node is a launch that was vouched for.
        check(unsafe { (cuda().cuGraphLaunch)(self.executable.raw, stream) })
    }
}

/// Makes `to` follow `from`: its end, or if `is_early`, the moment that all its workgroups have started or ended.
///
/// # Safety
/// Both are kernel nodes of `graph`. An early one waits for the other by itself.
unsafe fn link(graph: Object, from: Object, to: Object, is_early: bool) -> Result<()> {
    type Nodes = *const Object;
    type Link = unsafe extern "C" fn(Object, Nodes, Nodes, *const [u8; 8], usize) -> Status;
    // A `CUgraphEdgeData` whose first port and whose type are both programmatic.
    const PROGRAMMATIC: [u8; 8] = [1, 0, 1, 0, 0, 0, 0, 0];
    // SAFETY: the caller vouches for the nodes, and the symbol has the type that cuda.h declares since 12.3.
    check(unsafe {
        if is_early {
            let link = since::<Link>(12_030, c"cuGraphAddDependencies");
            let link =
                link.ok_or_else(|| error!(Driver, "the driver cannot start a kernel early"))?;
            link(graph, &from, &to, &PROGRAMMATIC, 1)
        } else {
            (cuda().cuGraphAddDependencies)(graph, &from, &to, 1)
        }
    })
}

/// A script's chains, each with the addresses that it was last given, the latest used first.
///
/// A loop's inputs and results take turns among a few blocks, so a few chains spare it all changes.
#[derive(Default)]
pub(super) struct Chains(Vec<(Vec<Address>, Chain)>);

impl Chains {
    const MOST: usize = 4;

    /// # Safety
    /// Each command, on these buffers, is a launch that [`Launch::new`] allows.
    pub(super) unsafe fn prepare(
        &mut self,
        context: &Arc<Context>,
        commands: &[Command],
        buffers: &[Region],
    ) -> Result<&Chain> {
        let addresses: Vec<_> = buffers.iter().map(address).collect();
        let launch = |command @ Command { kernel, grid, arguments, .. }: &Command| {
            let regions = command.regions(buffers);
            // SAFETY: the caller vouches for it.
            unsafe { Launch::new(kernel, *grid, arguments, regions.iter().map(address)) }
        };
        let chain = match self.0.iter().position(|(known, _)| *known == addresses) {
            Some(place) => self.0.remove(place).1,
            None if self.0.len() < Self::MOST => {
                Chain::new(context, &commands.iter().map(launch).collect::<Vec<_>>())?
            }
            None => {
                let (old, mut chain) = self.0.remove(Self::MOST - 1);
                let moved = |&[buffer, ..]: &[usize; 3]| old[buffer] != addresses[buffer];
                for (place, command) in commands.iter().enumerate() {
                    if command.bindings.iter().any(moved) {
                        chain.replace(place, &launch(command))?;
                    }
                }
                chain
            }
        };
        self.0.insert(0, (addresses, chain));
        Ok(&self.0[0].1)
    }
}
