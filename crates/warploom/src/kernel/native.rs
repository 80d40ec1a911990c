//! Kernels in a driver's own language.

use std::fmt;

use super::Grid;
use super::tensors::{self, Argument};
use crate::backend::{Code, Driver, Parameter, Signature, Source, Unit};
use crate::dtype::Element;
use crate::error::{Result, ensure};
use crate::graph::{Custom, Dispatch};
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
        Self::of(self.driver, self.entry, self.unit)
    }

    fn of(driver: Driver, entry: String, unit: Unit) -> Self {
        let identity = blake3::hash(format!("{driver} {entry:?} {unit}").as_bytes());
        Self { driver, entry, unit, identity }
    }

    /// Starts a call, which takes the kernel's parameters in order and is then [run](NativeCall::run).
    pub fn call<'a>(&'a self) -> NativeCall<'a> {
        NativeCall {
            kernel: self,
            parameters: Vec::new(),
            tensors: Vec::new(),
            scalars: Vec::new(),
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

    /// Queues the kernel over `grid`, in workgroups of this many threads.
    ///
    /// # Safety
    ///
    /// The arguments are the kernel's parameters, in number and in type. It reads only within the
    /// tensors, writes only within the outputs, leaves only 0 or 1 in a `bool`, and has no behaviour
    /// that its language leaves undefined.
    #[track_caller]
    pub unsafe fn run(self, grid: impl Into<Grid>, workgroup: impl Into<Grid>) -> Result<()> {
        let entry = &self.kernel.entry;
        self.launch(grid.into(), workgroup.into().sides())
            .map_err(|e| e.of(format_args!("kernel {entry}")))
    }

    #[track_caller]
    fn launch(self, grid: Grid, workgroup: [u32; 3]) -> Result<()> {
        let Self {
            kernel: NativeKernel { driver, entry, unit, identity },
            parameters,
            mut tensors,
            scalars,
        } = self;
        let names: Vec<_> = (1..=tensors.len()).map(|number| format!("tensor {number}")).collect();
        let device = tensors::device(names.iter().map(String::as_str).zip(&tensors))?;
        let settings = &device.engine().settings;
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

        let (groups, most) = (grid.groups(workgroup, settings)?, settings.limits.grid());
        ensure!(
            settings.limits.holds(groups),
            Unsupported,
            "a grid of {groups:?} workgroups is longer than the {most:?} that {driver} allows"
        );
        if groups.contains(&0) {
            return Ok(());
        }

        let signature = Signature { workgroup, parameters };
        let key = [identity.as_bytes(), format!("{signature:?}").as_bytes()].concat();
        let source = || {
            let (name, code) = (entry.clone(), Code::Native(unit.clone()));
            Ok(Source { name, code, signature: signature.clone() })
        };
        let dispatch = Dispatch { key: &key, source: &source, arguments: &scalars, grid: groups };
        tensors::launch_on(&device, &mut tensors, Custom::Gpu(dispatch))
    }
}
