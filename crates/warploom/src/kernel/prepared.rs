//! A call of a WGSL kernel once its constants and its grid are known, and have been checked.

use std::sync::Arc;

use warploom_wgsl::Mapping;

use super::{Grid, Kernel, Variant, grid};
use crate::backend::{Bindings, Region, Source};
use crate::cpu;
use crate::error::{Bytes, Result, ensure, from_wgsl};
use crate::graph::{Built, Custom, Dispatch, Engine, Settings};
use crate::runtime::KernelCache;

pub(super) struct Prepared {
    kernel: Kernel,
    variant: Arc<Variant>,
    mapping: Mapping,
    /// The launch's arguments, with zeros for the parameters at first.
    pub(super) scalars: Vec<u8>,
    /// What the driver is given.
    launched: [u32; 3],
}

impl Prepared {
    /// The constants are as [`Kernel::key`] takes them, and the lengths are the bound buffers'.
    pub(super) fn new(
        kernel: &Kernel,
        settings: &Settings,
        constants: &[(usize, f64)],
        grid: Grid,
        lengths: &[u32],
    ) -> Result<Self> {
        let (variant, id) = (kernel.variant(constants)?, || settings.info.id());
        let specialized = &variant.specialized;
        specialized.check(&id(), |feature| settings.has(feature)).map_err(from_wgsl)?;
        let (shared, most) = (specialized.workgroup_bytes(), settings.limits.shared_bytes);
        ensure!(
            shared <= most,
            Unsupported,
            "it takes {} of workgroup memory, and {} has {}",
            Bytes(shared),
            id(),
            Bytes(most)
        );

        let groups = grid.groups(specialized.workgroup_size(), settings)?;
        let threads = specialized.workgroup_size().iter().product::<u32>() as usize;
        let (held, most) = (threads * specialized.thread_bytes(), settings.limits.variable_bytes);
        ensure!(
            held <= most,
            Unsupported,
            "a workgroup's threads hold {} of variables, and {} allows {}",
            Bytes(held),
            id(),
            Bytes(most)
        );
        let (mapping, launched) = grid::map(groups, specialized.best_share(), settings)?;
        let scalars = kernel.0.program.interface().arguments(groups, launched[0], lengths);
        Ok(Self { kernel: kernel.clone(), variant, mapping, scalars, launched })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.launched.contains(&0)
    }

    /// Has `launch` take it as the device runs it.
    pub(super) fn with<T>(&self, settings: &Settings, launch: impl FnOnce(Custom) -> T) -> T {
        if settings.backend.is_none() {
            return launch(Custom::Cpu(&|buffers| self.interpret(buffers)));
        }
        let Self { kernel, variant, mapping, scalars, launched } = self;
        let source = || {
            let shader = variant.specialized.shader(*mapping).map_err(from_wgsl)?;
            Source::wgsl(kernel.name(), shader, &settings.limits)
        };
        let key = [&variant.key[..], &[mapping.share as u8, mapping.folded.into()]].concat();
        launch(Custom::Gpu(Dispatch {
            key: &key,
            source: &source,
            arguments: scalars,
            grid: *launched,
        }))
    }

    /// Compiles it for the tuner.
    pub(super) fn build(
        self,
        engine: &Engine,
        kernels: &KernelCache,
        bindings: Bindings,
    ) -> Result<Built> {
        ensure!(!self.is_empty(), Argument, "its grid is empty");
        let compiled = self.with(&engine.settings, |custom| match custom {
            Custom::Gpu(dispatch) => Some(Built::of(dispatch, engine, kernels, bindings)),
            Custom::Cpu(_) => None,
        });
        compiled.unwrap_or_else(|| Ok(Built::Cpu(Box::new(move |buffers| self.interpret(buffers)))))
    }

    fn interpret(&self, buffers: &[Region]) -> Result<()> {
        let (interpreter, [x, y, z]) = (self.variant.interpreter()?, self.launched);
        let words =
            self.scalars.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes).into());
        let scalars: Vec<_> = words.collect();
        let bindings: Vec<_> =
            [&scalars[..]].into_iter().chain(buffers.iter().copied().map(cpu::words)).collect();
        let run =
            |group: u32| interpreter.run(&bindings, [group % x, group / x % y, group / x / y]);
        cpu::spread((x * y * z) as usize, 1, &|groups| groups.for_each(|group| run(group as u32)));
        Ok(())
    }
}
