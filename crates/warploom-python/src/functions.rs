//! The table of functions.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warploom_expr::{Function, Value};

use crate::failure::{Result, failure};
use crate::tensor::PyTensor;
use crate::value::{self, Arguments};
use crate::{device, work};

/// A function of the table, which takes a value for each of its parameters, in order.
#[pyclass(frozen, module = "warploom._native")]
pub(crate) struct Row {
    function: &'static Function,
    arity: usize,
    /// Which parameter is a dtype.
    dtype: Option<usize>,
    /// Whether it is one of scipy.ndimage.
    #[pyo3(get)]
    is_for_images: bool,
}

/// How many elements' work a pixel may be, in a large window.
const WINDOW: usize = 32;

#[pymethods]
impl Row {
    /// Each with the text of its default.
    #[getter]
    fn parameters(&self) -> Vec<(&str, Option<&str>)> {
        self.function.parameters().collect()
    }

    #[getter]
    fn summary(&self) -> &str {
        self.function.summary()
    }

    #[pyo3(signature = (*values, device=None))]
    fn __call__(
        &self,
        values: &Bound<'_, PyTuple>,
        device: Option<&Bound<'_, PyAny>>,
    ) -> Result<Py<PyAny>> {
        let (py, function, mut arguments) = (values.py(), self.function, Arguments::default());
        if values.len() != self.arity {
            return Err(failure!(DType, "{} takes {} values", function.signature(), self.arity));
        }
        let read = |(place, value): (usize, Bound<'_, PyAny>)| {
            if self.dtype == Some(place) && !value.is_none() {
                return Ok(Value::Text(value::dtype(&value)?.name().into()));
            }
            arguments.try_read(&value, 0)?.ok_or_else(|| {
                let parameter = function.parameters().nth(place).map_or("", |it| it.0);
                failure!(
                    DType,
                    "{}: {parameter} cannot be or hold {}",
                    function.name(),
                    value.get_type()
                )
            })
        };
        let values = values.iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
        let device = arguments.device(py, device)?;
        if self.is_for_images {
            arguments.weight = arguments.weight.saturating_mul(WINDOW);
        }
        let result = arguments.call(py, device, function.may_wait(), move |device| {
            Ok(function.call(&values, device)?)
        })?;
        Ok(arguments.result(py, result)?)
    }
}

/// The rows by name, in the table's order.
#[pyfunction]
pub(crate) fn rows() -> Vec<(&'static str, Row)> {
    let row = |function: &'static Function| Row {
        function,
        arity: function.parameters().count(),
        dtype: function.parameters().position(|it| it.0.ends_with("dtype")),
        is_for_images: function.is_for_images(),
    };
    warploom_expr::functions().map(|function| (function.name(), row(function))).collect()
}

/// How far `work` looks along an axis, and whether past one end to the other; nothing if it needs all of it.
type Reach = Option<(usize, bool)>;

/// The reach of `work` along each axis of images with these shapes and dtypes, and its result's dtype. It computes nothing.
#[pyfunction]
pub(crate) fn halo(
    work: &Bound<'_, PyAny>,
    images: Vec<(Vec<usize>, Bound<'_, PyAny>)>,
    device: &Bound<'_, PyAny>,
) -> Result<(Vec<Reach>, &'static str)> {
    let (py, mut dtype) = (work.py(), "");
    let device = device::resolve(py, Some(device))?;
    let images = images
        .iter()
        .map(|(shape, dtype)| Ok(device.zeros([], value::dtype(dtype)?)?.broadcast_to(shape)?));
    let images = images.collect::<Result<Vec<_>>>()?;
    let reach = work::bound(|| {
        device.halo(&images.iter().collect::<Vec<_>>(), |stand_ins| {
            let stand_ins = stand_ins.iter().map(|it| PyTensor::new(it.clone(), 0));
            let result = work.call1(PyTuple::new(py, stand_ins)?)?;
            let refusal =
                |_| failure!(DType, "the work must give a Tensor, not {}", result.get_type());
            result
                .cast::<PyTensor>()
                .map_err(refusal)?
                .get()
                .get(py)
                .inspect(|it| dtype = it.dtype().name())
        })
    })?;
    Ok((reach.into_iter().map(|it| it.map(|reach| (reach.distance, reach.wraps))).collect(), dtype))
}
