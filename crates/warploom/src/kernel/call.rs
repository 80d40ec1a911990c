//! One call of a WGSL kernel.

use std::panic::Location;

use smallvec::{SmallVec, smallvec};

use super::arguments::{self, by_name, missing};
use super::prepared::Prepared;
use super::tensors::{self, Argument};
use super::tunable::Offer;
use super::{Grid, Kernel};
use crate::dtype::DType;
use crate::error::Result;
use crate::graph::{Label, whole};
use crate::runtime::Site;
use crate::scalar::Scalar;
use crate::search::Choice;
use crate::tensor::Tensor;

/// The arguments of a [`Kernel`], by their names in its source. Nothing is checked until it is run.
#[must_use = "a call does nothing until it is run"]
pub struct Call<'a> {
    kernel: &'a Kernel,
    tensors: Vec<(&'a str, Argument<'a>)>,
    parameters: Vec<(&'a str, SmallVec<[Scalar; 1]>)>,
    constants: Vec<(&'a str, Scalar)>,
    flops: Option<u64>,
}

impl std::fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Call({:?})", self.kernel)
    }
}

impl<'a> Call<'a> {
    pub(super) fn new(kernel: &'a Kernel) -> Self {
        Self {
            kernel,
            tensors: Vec::new(),
            parameters: Vec::new(),
            constants: Vec::new(),
            flops: None,
        }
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

    /// How many arithmetic operations the call does, so that a [profile](crate::profile::Profile) can give their rate.
    pub fn flops(self, flops: u64) -> Self {
        Self { flops: Some(flops), ..self }
    }

    /// Checks the call, and queues it behind the work that its tensors still need. It does not wait
    /// for a GPU. After an error the outputs have their old values.
    #[track_caller]
    pub fn run(self, grid: impl Into<Grid>) -> Result<()> {
        let grid = grid.into();
        self.run_with(|_| grid)
    }

    /// [`Call::run`] on a grid that depends on a [tunable](Kernel::tunable) kernel's parameters.
    #[track_caller]
    pub fn run_with<G: Into<Grid>>(self, grid: impl Fn(&Choice) -> G + Sync) -> Result<()> {
        let kernel = self.kernel;
        self.launch(&|choice| grid(choice).into())
            .map_err(|e| e.of(format_args!("kernel {}", kernel.name())))
    }

    #[track_caller]
    fn launch(self, grid: &(dyn Fn(&Choice) -> Grid + Sync)) -> Result<()> {
        let Self { kernel, tensors, parameters, constants, flops } = self;
        let interface = kernel.0.program.interface();
        let device = tensors::device(tensors.iter().map(|(name, argument)| (*name, argument)))?;
        let (engine, settings) = (device.engine(), &device.engine().settings);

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

        let constants =
            by_name("constant", interface.constants.iter().map(|it| it.name.as_str()), constants)?;
        let values = |choice: &Choice| {
            let values = interface.constants.iter().zip(&constants).enumerate().filter_map(
                |(place, (constant, given))| {
                    let value = given.or_else(|| choice.get(&constant.name).map(Scalar::from))?;
                    Some(arguments::constant(constant, value).map(|value| (place, value)))
                },
            );
            values.collect::<Result<Vec<_>>>()
        };
        let parameters = by_name(
            "parameter",
            interface.parameters.iter().map(|it| it.name.as_str()),
            parameters,
        )?;
        let prepare = |choice: &Choice| {
            let mut prepared =
                Prepared::new(kernel, settings, &values(choice)?, grid(choice), &lengths)?;
            for (parameter, values) in interface.parameters.iter().zip(&parameters) {
                match values {
                    Some(values) => arguments::write(parameter, values, &mut prepared.scalars)?,
                    None if parameter.used => return Err(missing("parameter", &parameter.name)),
                    None => {}
                }
            }
            Ok(prepared)
        };

        // The grid must hear of a parameter that the call fixes.
        let mut default = kernel.1.as_ref().map_or_else(Choice::none, |it| it.default().clone());
        let mut is_fixed = false;
        for (name, value) in &mut default.values {
            let given = interface.constants.iter().zip(&constants).find(|it| *it.0.name == **name);
            if let Some((_, Some(given))) = given {
                (*value, is_fixed) = (given.to_i64() as u32, true);
            }
        }
        let (mut choice, mut prepared) = (&default, prepare(&default)?);
        let names = interface.bound().map(|it| it.name.as_str());
        tensors::check_limits(&device, names.zip(&bound), prepared.scalars.len())?;
        if prepared.is_empty() {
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
        if let Some(tunable) = kernel.1.as_ref().filter(|_| !is_fixed) {
            let bindings = whole(bound.iter().map(Argument::bytes));
            let offer = Offer {
                device: &device,
                identity: &kernel.key(&values(&Choice::none())?),
                grid: grid(&default),
                reads: &|place| interface.bound().nth(place).is_some_and(|it| it.reads),
                build: &|choice, kernels| prepare(choice)?.build(engine, kernels, bindings.clone()),
            };
            let best = tunable.choose(&offer, &mut bound)?;
            // What won at another size may not be able to run at this one.
            if *best != default
                && let Ok(better) = prepare(best)
                && !better.is_empty()
            {
                (choice, prepared) = (best, better);
            }
        }
        tensors::settle(&device, &mut bound)?;
        let site = Site { name: kernel.name(), caller: Location::caller() };
        let label = Label {
            site,
            identity: &kernel.0.identity,
            operand: bound.first().map(Argument::form),
            flops,
            choice: kernel.1.as_ref().map(|_| choice),
        };
        prepared.with(settings, |custom| engine.launch_on(&tensors::nodes(&bound), custom, &label))
    }
}
