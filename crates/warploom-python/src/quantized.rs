//! Weights of 4 or 8 bits.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warploom::{Quantization, Quantized};

use crate::failure::{Result, failure};
use crate::fork::Unforked;
use crate::tensor::PyTensor;
use crate::value::Arguments;

/// A matrix of small integers, each standing for itself times its group's scale. matmul and linear take it as their
/// right operand. Make one with quantize, or from the words and the scales of another.
#[pyclass(frozen, name = "Quantized", module = "warploom")]
pub(crate) struct PyQuantized(pub(crate) Unforked<Quantized>);

impl From<Quantized> for PyQuantized {
    fn from(weights: Quantized) -> Self {
        Self(Unforked::new(weights))
    }
}

#[pymethods]
impl PyQuantized {
    #[new]
    #[pyo3(signature = (words, scales, bits=4, group_size=128))]
    fn new(
        words: &Bound<'_, PyAny>,
        scales: &Bound<'_, PyAny>,
        bits: i64,
        group_size: usize,
    ) -> Result<Self> {
        let (py, mut arguments) = (words.py(), Arguments::default());
        let (words, scales) = (arguments.read(words)?, arguments.read(scales)?);
        let quantization = match bits {
            4 => Quantization::int4(group_size),
            8 => Quantization::int8(group_size),
            _ => return Err(failure!(Argument, "bits is 4 or 8, not {bits}")),
        };
        arguments.call(py, arguments.device(py, None)?, false, move |device| {
            let [words, scales] =
                [words, scales].map(|part| crate::tensor::owned(&part, None, device));
            Ok(Quantized::from_parts(&words?, &scales?, quantization)?.into())
        })
    }

    /// The integers, packed.
    #[getter]
    fn words(&self) -> Result<PyTensor> {
        Ok(PyTensor::new(self.0.get()?.words().clone(), 0))
    }

    /// One for each group.
    #[getter]
    fn scales(&self) -> Result<PyTensor> {
        Ok(PyTensor::new(self.0.get()?.scales().clone(), 0))
    }

    /// The bits of an integer.
    #[getter]
    fn bits(&self) -> Result<usize> {
        Ok(self.0.get()?.quantization().bits())
    }

    /// How many integers share a scale.
    #[getter]
    fn group_size(&self) -> Result<usize> {
        Ok(self.0.get()?.quantization().group_size())
    }

    /// That of the matrix.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        Ok(PyTuple::new(py, self.0.get()?.shape())?)
    }

    /// The transposed matrix.
    #[getter(T)]
    fn t(&self) -> Result<Self> {
        Ok(self.0.get()?.t().into())
    }

    fn __repr__(&self) -> Result<String> {
        Ok(format!(
            "Quantized(shape={:?}, bits={}, group_size={})",
            self.0.get()?.shape(),
            self.bits()?,
            self.group_size()?
        ))
    }
}
