//! Users' own WGSL.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use warploom::tune::Space;
use warploom::{DType, Device, Driver, Grid, Kernel, Scalar, Tensor};
use warploom_expr::Value;
use warploom_wgsl::Program;

use crate::failure::{Result, failure};
use crate::tensor::PyTensor;
use crate::value::Arguments;
use crate::work::caught;

/// A compute shader in WGSL, which runs on every device. entry names its function, if it has several.
///
/// Call it with the number of threads along up to three axes, and with its variables by name. A storage variable takes
/// an array, or a Tensor to change if it is read_write; a uniform takes numbers, and an override one.
///
/// space gives overrides the values that a device may try, if it tunes on first use. tolerance is how far their results
/// may differ.
#[pyclass(frozen, name = "Kernel", module = "warploom")]
pub(crate) struct PyKernel {
    kernel: Kernel,
    program: Arc<Program>,
    /// What it was made with, to be pickled.
    arguments: Py<PyAny>,
}

#[pymethods]
impl PyKernel {
    #[new]
    #[pyo3(signature = (source, entry=None, *, space=None, tolerance=None))]
    fn new(
        py: Python<'_>,
        source: &str,
        entry: Option<&str>,
        space: Option<&Bound<'_, PyDict>>,
        tolerance: Option<f64>,
    ) -> Result<Self> {
        let keywords = [
            ("space", space.map(|it| it.copy()).transpose()?.into_py_any(py)?),
            ("tolerance", tolerance.into_py_any(py)?),
        ];
        let arguments = ((source, entry), keywords.into_py_dict(py)?).into_py_any(py)?;
        let add = |space: Space, (name, values): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
            Ok::<_, PyErr>(
                space.parameter(&name.extract::<String>()?, values.extract::<Vec<u32>>()?),
            )
        };
        let space =
            space.map(|parameters| parameters.iter().try_fold(Space::new(), add)).transpose()?;
        caught(|| {
            let mut kernel = entry
                .map_or_else(|| Kernel::new(source), |entry| Kernel::with_entry(source, entry))?;
            if let Some(space) = space {
                kernel = kernel.tunable(tolerance.into_iter().fold(space, Space::tolerance))?;
            } else if tolerance.is_some() {
                return Err(failure!(Argument, "Kernel: a tolerance needs a space"));
            }
            let program =
                Program::parse(source, entry).map_err(|error| failure!(Source, "{error}"))?;
            Ok(Self { kernel, program: Arc::new(program), arguments })
        })
    }

    /// The name of its function.
    #[getter]
    fn name(&self) -> &str {
        self.kernel.name()
    }

    #[pyo3(signature = (threads, /, **variables))]
    fn __call__(
        &self,
        threads: &Bound<'_, PyAny>,
        variables: Option<&Bound<'_, PyDict>>,
    ) -> Result<()> {
        self.run(threads.py(), grid(threads)?, variables)
    }

    /// The same as a call, on a grid of this many workgroups.
    #[pyo3(signature = (workgroups, /, **variables))]
    fn on_workgroups(
        &self,
        workgroups: &Bound<'_, PyAny>,
        variables: Option<&Bound<'_, PyDict>>,
    ) -> Result<()> {
        self.run(workgroups.py(), Grid::workgroups(grid(workgroups)?), variables)
    }

    fn __getnewargs_ex__(&self) -> &Py<PyAny> {
        &self.arguments
    }

    fn __repr__(&self) -> String {
        format!("Kernel('{}')", self.name())
    }
}

fn grid(extent: &Bound<'_, PyAny>) -> Result<Grid> {
    let sides =
        extent.extract::<Vec<isize>>().or_else(|_| extent.extract().map(|side| vec![side]))?;
    if !(1..=3).contains(&sides.len()) || sides.iter().any(|&side| side < 0) {
        return Err(failure!(Argument, "a grid has one to three sizes, not {extent}"));
    }
    Ok([0, 1, 2].map(|axis| sides.get(axis).map_or(1, |&side| side as usize)).into())
}

/// In row-major order.
fn numbers(name: &str, value: &Value) -> Result<Vec<Scalar>> {
    let is_real = |array: &Tensor| array.dtype().is_float();
    Ok(match value {
        Value::Scalar(number) => vec![*number],
        Value::Sequence(items) => {
            items.iter().map(|item| numbers(name, item)).collect::<Result<Vec<_>>>()?.concat()
        }
        Value::Array(array) if is_real(array) => {
            array.astype(DType::F64)?.to_vec()?.into_iter().map(Scalar::Float).collect()
        }
        Value::Array(array) => {
            array.astype(DType::I64)?.to_vec()?.into_iter().map(Scalar::Int).collect()
        }
        _ => {
            return Err(failure!(
                DType,
                "{name} takes numbers, since it is no storage variable of the kernel"
            ));
        }
    })
}

impl PyKernel {
    fn run(&self, py: Python<'_>, grid: Grid, variables: Option<&Bound<'_, PyDict>>) -> Result<()> {
        let (mut arguments, mut inputs, mut outputs) =
            (Arguments::default(), Vec::new(), Vec::new());
        for (name, object) in variables.into_iter().flatten() {
            let (name, value) = (name.extract::<String>()?, arguments.read(&object)?);
            if self.program.interface().buffers.iter().any(|it| it.name == name && it.writes) {
                let refusal = |_| failure!(DType, "{name} is written to, so it takes a Tensor");
                outputs.push((object.cast_into::<PyTensor>().map_err(refusal)?.unbind(), name));
            } else {
                inputs.push((name, value));
            }
        }
        // Every call locks its outputs in one order.
        outputs.sort_by_key(|(tensor, _)| tensor.as_ptr());
        if let Some([first, second]) = outputs.windows(2).find(|pair| pair[0].0.is(&pair[1].0)) {
            return Err(failure!(
                Argument,
                "{} and {} are one tensor, and both are written to",
                first.1,
                second.1
            ));
        }
        let (kernel, program, device) =
            (self.kernel.clone(), self.program.clone(), arguments.device(py, None)?);
        // The interpreter is slow at any size.
        let is_cpu = device.info().driver == Driver::Cpu;
        arguments.weight = usize::MAX;
        arguments.call(py, device, is_cpu, move |device: &Device| {
            let mut locked = outputs
                .iter()
                .map(|(tensor, _)| tensor.get().lock_released())
                .collect::<Result<Vec<_>>>()?;
            let (mut call, interface) = (kernel.call(), program.interface());
            for (tensor, (_, name)) in locked.iter_mut().zip(&outputs) {
                call = call.output(name, tensor);
            }
            for (name, value) in &inputs {
                let is_constant = interface.constants.iter().any(|it| it.name == *name);
                call = match value {
                    _ if interface.buffers.iter().any(|it| it.name == *name) => {
                        call.input(name, &value.to_tensor(None, device)?)
                    }
                    Value::Scalar(number) if is_constant => call.constant(name, *number),
                    _ => call.scalars(name, numbers(name, value)?),
                };
            }
            Ok(call.run(grid)?)
        })
    }
}
