//! Kernels in a driver's own language.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use super::Grid;
use super::tensors::{self, Argument};
use super::tunable::{Offer, Tunable};
use crate::backend::{Code, Driver, Parameter, Signature, Source, Unit};
use crate::dtype::Element;
use crate::error::{Result, ensure};
use crate::graph::{Built, Custom, Dispatch, Label, whole};
use crate::runtime::Site;
use crate::search::{Choice, Space};
use crate::tensor::Tensor;

/// A kernel in CUDA C, HIP, OpenCL C or Metal, for that one driver. Nothing checks what it does, so
/// running it is `unsafe`. It shares the pool, the kernel cache and the streams with everything else.
///
/// ```no_run
/// use warploom::{Device, Driver, NativeKernel};
///
/// let source = r#"extern "C" __global__ void scale(float* x, float by, unsigned count) {
///     unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
///     if (i < count) x[i] *= by;
/// }"#;
/// let scale = NativeKernel::new(Driver::Cuda, source, "scale").options(["--use_fast_math"]);
/// let mut x = Device::open("cuda")?.randn([1000], 1)?;
/// let call = scale.call().output(&mut x).scalar(2.0f32).scalar(1000u32);
/// // SAFETY: these are the kernel's parameters, and it stays below `count`.
/// unsafe { call.run(1000, 256) }?;
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone)]
pub struct NativeKernel {
    driver: Driver,
    entry: String,
    unit: Unit,
    /// Stands for all of the above in a device's cache.
    identity: blake3::Hash,
    tunable: Option<Arc<Tunable>>,
}

impl NativeKernel {
    /// The kernel `entry` of `source`, which is compiled when it first runs. In CUDA and HIP it is
    /// `extern "C"`.
    pub fn new(driver: Driver, source: &str, entry: &str) -> Self {
        Self::of(driver, entry.into(), Unit { text: source.into(), options: Vec::new() })
    }

    /// Adds options for the driver's compiler. Metal takes none.
    pub fn options(mut self, options: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.unit.options.extend(options.into_iter().map(Into::into));
        Self { tunable: self.tunable, ..Self::of(self.driver, self.entry, self.unit) }
    }

    /// [`Kernel::tunable`](crate::Kernel::tunable), with each parameter defined as a macro. The first
    /// choice is the default.
    pub fn tunable(self, space: Space) -> Result<Self> {
        let tunable = Tunable::new(&self.entry, &space, |_| None);
        let tunable = tunable.map_err(|e| e.of(format_args!("kernel {}", self.entry)))?;
        Ok(Self { tunable: Some(Arc::new(tunable)), ..self })
    }

    fn unit(&self, choice: &Choice) -> Unit {
        let macros: String =
            choice.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect();
        let head = if macros.is_empty() { macros } else { macros + "#line 1\n" };
        Unit { text: head + &self.unit.text, options: self.unit.options.clone() }
    }

    fn of(driver: Driver, entry: String, unit: Unit) -> Self {
        let identity = blake3::hash(format!("{driver} {entry:?} {unit}").as_bytes());
        Self { driver, entry, unit, identity, tunable: None }
    }

    /// Starts a call, which takes the kernel's parameters in order and is then [run](NativeCall::run).
    pub fn call<'a>(&'a self) -> NativeCall<'a> {
        NativeCall {
            kernel: self,
            parameters: Vec::new(),
            tensors: Vec::new(),
            scalars: Vec::new(),
            flops: None,
        }
    }
}

impl fmt::Debug for NativeKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NativeKernel({}, {})", self.entry, self.driver)
    }
}

/// The arguments of a [`NativeKernel`], in the order of its parameters.
///
/// A Metal kernel takes the scalars as one struct at `[[buffer(0)]]`, and the tensors from 1 on.
#[must_use = "a call does nothing until it is run"]
pub struct NativeCall<'a> {
    kernel: &'a NativeKernel,
    parameters: Vec<Parameter>,
    tensors: Vec<Argument<'a>>,
    scalars: Vec<u8>,
    flops: Option<u64>,
}

impl fmt::Debug for NativeCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NativeCall({:?})", self.kernel)
    }
}

impl<'a> NativeCall<'a> {
    /// A pointer to the tensor's elements in row-major order, which the kernel only reads.
    pub fn input(self, tensor: &Tensor) -> Self {
        self.tensor(Argument::Input(tensor.clone()))
    }

    /// A pointer that the kernel may write through, as [`Call::output`](crate::Call::output) has it.
    pub fn output(self, tensor: &'a mut Tensor) -> Self {
        self.tensor(Argument::Output(tensor))
    }

    fn tensor(mut self, argument: Argument<'a>) -> Self {
        self.parameters.push(Parameter::Buffer { writes: argument.writes() });
        self.tensors.push(argument);
        self
    }

    /// A parameter of exactly this type.
    pub fn scalar<T: Element>(mut self, value: T) -> Self {
        let start = self.scalars.len().next_multiple_of(size_of::<T>());
        self.scalars.resize(start, 0);
        self.scalars.extend_from_slice(bytemuck::bytes_of(&value));
        self.parameters.push(Parameter::Value(start..self.scalars.len()));
        self
    }

    /// As [`Call::flops`](crate::Call::flops).
    pub fn flops(self, flops: u64) -> Self {
        Self { flops: Some(flops), ..self }
    }

    /// Queues the kernel over `grid`, in workgroups of this many threads.
    ///
    /// # Safety
    ///
    /// The arguments are the kernel's parameters, in number and in type. It reads only within the
    /// tensors, writes only within the outputs, leaves only 0 or 1 in a `bool`, and has no behaviour
    /// that its language leaves undefined. For a [tunable](NativeKernel::tunable) kernel all this holds with
    /// each choice.
    #[track_caller]
    pub unsafe fn run(self, grid: impl Into<Grid>, workgroup: impl Into<Grid>) -> Result<()> {
        let shape = (grid.into(), workgroup.into());
        // SAFETY: the caller vouches for the same.
        unsafe { self.run_with(|_| shape) }
    }

    /// [`NativeCall::run`], with a grid and a workgroup that depend on a tunable kernel's parameters.
    ///
    /// # Safety
    ///
    /// As for that.
    #[track_caller]
    pub unsafe fn run_with<G: Into<Grid>, W: Into<Grid>>(
        self,
        shape: impl Fn(&Choice) -> (G, W) + Sync,
    ) -> Result<()> {
        let (entry, shape) = (&self.kernel.entry, |choice: &Choice| {
            let (grid, workgroup) = shape(choice);
            (grid.into(), workgroup.into().sides())
        });
        self.launch(&shape).map_err(|e| e.of(format_args!("kernel {entry}")))
    }

    #[track_caller]
    fn launch(self, shape: &(dyn Fn(&Choice) -> (Grid, [u32; 3]) + Sync)) -> Result<()> {
        let Self { kernel, parameters, mut tensors, scalars, flops } = self;
        let NativeKernel { driver, entry, unit, identity, tunable } = kernel;
        let names: Vec<_> = (1..=tensors.len()).map(|number| format!("tensor {number}")).collect();
        let device = tensors::device(names.iter().map(String::as_str).zip(&tensors))?;
        let (engine, settings) = (device.engine(), &device.engine().settings);
        let is_known = [Driver::Cuda, Driver::Hip, Driver::OpenCl, Driver::Metal].contains(driver);
        ensure!(is_known, Unsupported, "{driver} takes no native source; write a Kernel in WGSL");
        ensure!(
            *driver != Driver::Metal || unit.options.is_empty(),
            Unsupported,
            "metal takes no compiler options"
        );
        ensure!(
            settings.info.driver == *driver,
            Argument,
            "it is written for {driver}, and its tensors are on {}",
            settings.info.id()
        );
        let is_clean = unit.options.iter().chain([entry]).all(|text| !text.contains('\0'));
        ensure!(is_clean, Argument, "its name or an option holds a zero byte");
        tensors::check_limits(
            &device,
            names.iter().map(String::as_str).zip(&tensors),
            scalars.len(),
        )?;

        let prepare = |choice: &Choice| {
            let (grid, workgroup) = shape(choice);
            let (groups, most) = (grid.groups(workgroup, settings)?, settings.limits.grid());
            ensure!(
                settings.limits.holds(groups),
                Unsupported,
                "a grid of {groups:?} workgroups is longer than the {most:?} that {driver} allows"
            );
            let signature =
                Signature { workgroup, parameters: parameters.clone(), shared_bytes: 0 };
            let key = [identity.as_bytes(), format!("{signature:?} {choice}").as_bytes()].concat();
            let (name, choice) = (entry.clone(), choice.clone());
            let source = move || {
                Ok(Source {
                    starts_early: false,
                    name: name.clone(),
                    code: Code::Native(kernel.unit(&choice)),
                    signature: signature.clone(),
                })
            };
            Ok((key, source, groups))
        };
        let (none, arguments) = (Choice::none(), &scalars);
        let mut choice = tunable.as_ref().map_or(&none, |tunable| tunable.default());
        let mut prepared = prepare(choice)?;
        if prepared.2.contains(&0) {
            return Ok(());
        }
        if let Some(tunable) = tunable {
            let bindings = whole(tensors.iter().map(Argument::bytes));
            let build = |choice: &Choice, kernels: &_| {
                let (key, source, grid) = &prepare(choice)?;
                ensure!(!grid.contains(&0), Argument, "its grid is empty");
                Built::of(
                    Dispatch { key, source, arguments, grid: *grid },
                    engine,
                    kernels,
                    bindings.clone(),
                )
            };
            let offer = Offer {
                device: &device,
                identity: identity.as_bytes(),
                grid: shape(choice).0,
                reads: &|_| true,
                build: &build,
            };
            let best = tunable.choose(&offer, &mut tensors)?;
            if let Ok(better) = prepare(best)
                && !better.2.contains(&0)
            {
                (choice, prepared) = (best, better);
            }
        }
        tensors::settle(&device, &mut tensors)?;
        let ((key, source, grid), site) =
            (&prepared, Site { name: entry, caller: Location::caller() });
        let label = Label {
            site,
            identity,
            operand: tensors.first().map(Argument::form),
            flops,
            choice: tunable.as_ref().map(|_| choice),
        };
        engine.launch_on(
            &tensors::nodes(&tensors),
            Custom::Gpu(Dispatch { key, source, arguments, grid: *grid }),
            &label,
        )
    }
}
