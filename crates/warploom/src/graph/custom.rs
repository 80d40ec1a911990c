//! Runs users' kernels: on a stream, or onto a tape.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::check::Checks;
use super::dispatch::{Dispatch, regions, whole};
use super::engine::Engine;
use super::node::Node;
use crate::backend::Region;
use crate::dtype::DType;
use crate::error::Result;
use crate::runtime::{Cost, KernelKind, Site, Subject, Traits, aside};
use crate::search::Choice;

/// A user's kernel, as this device runs it.
pub(crate) enum Custom<'a> {
    Gpu(Dispatch<'a>),
    Cpu(&'a dyn Fn(&[Region]) -> Result<()>),
}

/// What a profile says of a user's kernel.
pub(crate) struct Label<'a> {
    pub(crate) site: Site<'a>,
    /// Stands for its source.
    pub(crate) identity: &'a blake3::Hash,
    /// Its first tensor.
    pub(crate) operand: Option<(DType, &'a [usize])>,
    pub(crate) flops: Option<u64>,
    pub(crate) choice: Option<&'a Choice>,
}

impl Engine {
    /// Queues a user's kernel on the first bytes of `nodes`. Each is ready, and comes with that size
    /// and with whether the kernel writes it, in which case it is the caller's alone.
    pub(crate) fn launch_on(
        &self,
        nodes: &[(&Arc<Node>, usize, bool)],
        kernel: Custom,
        label: &Label,
    ) -> Result<()> {
        let _span =
            tracing::trace_span!("kernel", name = label.site.name, caller = %label.site.caller)
                .entered();
        let bindings = whole(nodes.iter().map(|it| it.1));
        let cost = Cost { bytes: nodes.iter().map(|it| it.1 as u64).sum(), flops: label.flops };
        if let Some(tape) = self.tape_for(self.scope().tape, nodes.iter().map(|it| it.0))? {
            let buffers = nodes.iter().map(|&(node, _, writes)| tape.buffer(node, writes));
            let buffers = buffers.collect::<Result<Vec<_>>>()?;
            let Custom::Gpu(dispatch) = kernel else { return Ok(()) };
            return tape.push(self, dispatch, bindings, &buffers).and(tape.spend(cost));
        }

        let stored = nodes.iter().map(|it| it.0.stored()).collect::<Result<Vec<_>>>()?;
        let (stream, mut checks) = (self.stream(), Checks::default());
        stored.iter().for_each(|stored| checks.inherit(&stored.checks.lock()));
        checks.prune(&stream);
        let blocks = stored.iter().zip(nodes).map(|(it, node)| (&it.block, node.2));
        let (recorder, ops) = (self.runtime.probe.recorder(), &[label.site]);
        let subject = |was_built| {
            let candidate = label.choice.map(|it| it as &dyn Display);
            Subject {
                kind: KernelKind::Custom,
                identity: bytemuck::pod_read_unaligned(&label.identity.as_bytes()[..8]),
                operand: label.operand,
                ops,
                candidate,
                launches: 1,
                cost,
                traits: Traits::default(),
                was_built,
            }
        };
        match kernel {
            Custom::Gpu(dispatch) => {
                let (command, was_built) = dispatch.command(&self.kernels, self.gpu(), bindings)?;
                self.dispatch(
                    self.gpu(),
                    &stream,
                    blocks,
                    &[command],
                    recorder.as_deref().zip(Some(&subject(was_built))),
                )?
            }
            Custom::Cpu(run) => {
                stream.launch(
                    blocks,
                    1,
                    recorder.as_deref().zip(Some(&subject(false))),
                    |_, held| aside(|| run(&regions(held, &bindings))),
                )?;
                self.launches.fetch_add(1, Ordering::Relaxed);
            }
        }
        for (stored, _) in stored.iter().zip(nodes).filter(|(_, node)| node.2) {
            *stored.checks.lock() = checks.clone();
        }
        Ok(())
    }
}
