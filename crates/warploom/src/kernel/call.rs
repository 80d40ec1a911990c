//! One call of a WGSL kernel.

use rayon::prelude::*;
use smallvec::{SmallVec, smallvec};

use super::arguments::{self, by_name, missing};
use super::tensors::{self, Argument};
use super::{Grid, Kernel, Variant, grid};
use crate::backend::{Region, Source};
use crate::cpu;
use crate::dtype::DType;
use crate::error::{Bytes, Result, ensure, from_wgsl};
use crate::graph::{Custom, Dispatch};
use crate::scalar::Scalar;
use crate::tensor::Tensor;

/// The arguments of a [`Kernel`], by their names in its source. Nothing is checked until it is run.
#[must_use = "a call does nothing until it is run"]
pub struct Call<'a> {
    kernel: &'a Kernel,
    tensors: Vec<(&'a str, Argument<'a>)>,
    parameters: Vec<(&'a str, SmallVec<[Scalar; 1]>)>,
    constants: Vec<(&'a str, Scalar)>,
}

impl<'a> Call<'a> {
    pub(super) fn new(kernel: &'a Kernel) -> Self {
        Self { kernel, tensors: Vec::new(), parameters: Vec::new(), constants: Vec::new() }
    }

    /// A read-only `storage` variable. The kernel sees the tensor's elements in row-major order.
    pub fn input(mut self, name: &'a str, tensor: &Tensor) -> Self {
        self.tensors.push((name, Argument::Input(tensor.clone())));
        self
    }

    /// A `read_write` variable, which starts with the tensor's values. It is changed in place, unless
    /// a clone, a view or pending work shares its buffer; those keep the old values.
    pub fn output(mut self, name: &'a str, tensor: &'a mut Tensor) -> Self {
        self.tensors.push((name, Argument::Output(tensor)));
        self
    }

    /// A scalar `uniform` variable, or a member of one: `params.scale`, or `scale` if that is clear.
    pub fn scalar(mut self, name: &'a str, value: impl Into<Scalar>) -> Self {
        self.parameters.push((name, smallvec![value.into()]));
        self
    }

    /// [`Call::scalar`] for a vector, an array, or a matrix column by column.
    pub fn scalars(
        mut self,
        name: &'a str,
        values: impl IntoIterator<Item = impl Into<Scalar>>,
    ) -> Self {
        self.parameters.push((name, values.into_iter().map(Into::into).collect()));
        self
    }

    /// An `override`. Each set of values is compiled on its own, so they can size a workgroup and
    /// its memory.
    pub fn constant(mut self, name: &'a str, value: impl Into<Scalar>) -> Self {
        self.constants.push((name, value.into()));
        self
    }

    /// Checks the call, and queues it behind the work that its tensors still need. It does not wait
    /// for a GPU. After an error the outputs have their old values.
    #[track_caller]
    pub fn run(self, grid: impl Into<Grid>) -> Result<()> {
        let kernel = self.kernel;
        self.launch(grid.into()).map_err(|e| e.of(format_args!("kernel {}", kernel.name())))
    }

    #[track_caller]
    fn launch(self, grid: Grid) -> Result<()> {
        let Self { kernel, tensors, parameters, constants } = self;
        let interface = kernel.0.program.interface();
        let device = tensors::device(tensors.iter().map(|(name, argument)| (*name, argument)))?;
        let (engine, id) = (device.engine(), || device.info().id());

        let (mut bound, mut lengths) = (Vec::new(), Vec::new());
        let given =
            by_name("tensor", interface.buffers.iter().map(|it| it.name.as_str()), tensors)?;
        for (buffer, argument) in interface.buffers.iter().zip(given) {
            let length = argument
                .as_ref()
                .map(|argument| arguments::length(buffer, argument))
                .transpose()?;
            if buffer.used {
                bound.push(argument.ok_or_else(|| missing("tensor", &buffer.name))?);
                lengths.extend(length);
            }
        }

        let given =
            by_name("constant", interface.constants.iter().map(|it| it.name.as_str()), constants)?;
        let values = given.into_iter().enumerate().filter_map(|(place, value)| {
            Some(
                arguments::constant(&interface.constants[place], value?)
                    .map(|value| (place, value)),
            )
        });
        let variant = kernel.variant(&values.collect::<Result<Vec<_>>>()?)?;
        let (specialized, settings) = (&variant.specialized, &engine.settings);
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
        let mut scalars = interface.arguments(groups, launched[0], &lengths);
        tensors::check_limits(
            &device,
            interface.bound().map(|it| it.name.as_str()).zip(&bound),
            scalars.len(),
        )?;
        let given = by_name(
            "parameter",
            interface.parameters.iter().map(|it| it.name.as_str()),
            parameters,
        )?;
        for (parameter, values) in interface.parameters.iter().zip(given) {
            match values {
                Some(values) => arguments::write(parameter, &values, &mut scalars)?,
                None if parameter.used => return Err(missing("parameter", &parameter.name)),
                None => {}
            }
        }
        if groups.contains(&0) {
            return Ok(());
        }

        // A clamped index into an empty tensor reaches one item of zeros.
        for (argument, buffer) in
            bound.iter_mut().zip(interface.bound()).filter(|it| it.0.bytes() == 0)
        {
            let zeros = device.zeros([buffer.least_bytes], DType::U8)?;
            *argument =
                if buffer.writes { Argument::Discarded(zeros) } else { Argument::Input(zeros) };
        }
        let source = || {
            let shader = specialized.shader(mapping).map_err(from_wgsl)?;
            Source::wgsl(kernel.name(), shader, &settings.limits)
        };
        let key = [&variant.key[..], &[mapping.share as u8, mapping.folded.into()]].concat();
        let interpret = |buffers: &[Region]| interpret(&variant, &scalars, buffers, launched);
        let custom = match settings.backend {
            Some(_) => Custom::Gpu(Dispatch {
                key: &key,
                source: &source,
                arguments: &scalars,
                grid: launched,
            }),
            None => Custom::Cpu(&interpret),
        };
        tensors::launch_on(&device, &mut bound, custom)
    }
}

fn interpret(
    variant: &Variant,
    scalars: &[u8],
    buffers: &[Region],
    [x, y, z]: [u32; 3],
) -> Result<()> {
    let interpreter = variant.interpreter()?;
    let words = scalars.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes).into());
    let scalars: Vec<_> = words.collect();
    let bindings: Vec<_> =
        [&scalars[..]].into_iter().chain(buffers.iter().copied().map(cpu::words)).collect();
    (0..x * y * z)
        .into_par_iter()
        .for_each(|group| interpreter.run(&bindings, [group % x, group / x % y, group / x / y]));
    Ok(())
}
