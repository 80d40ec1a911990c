//! Python's objects as the table's values, and back.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyCapsule, PyFloat, PyInt, PyList, PyString, PyTuple};
use warploom::{DType, Device, Driver, Scalar, Tensor};
use warploom_expr::Value;

use crate::failure::{Result, failure};
use crate::quantized::PyQuantized;
use crate::tensor::PyTensor;
use crate::work::{awaited, may_last};
use crate::{device, dlpack};

/// A level more than a tensor has axes. A list may hold itself.
const DEEPEST: usize = 33;

/// Reads the arguments of one call, and learns what that has to know of them.
#[derive(Default)]
pub(crate) struct Arguments {
    /// That of the first tensor.
    device: Option<Device>,
    /// The most elements in a tensor among them, or in one that their pending work needs.
    pub(crate) weight: usize,
    /// Whether another library can change one, so that the call cannot be lazy.
    is_shared: bool,
}

impl Arguments {
    pub(crate) fn read(&mut self, object: &Bound<'_, PyAny>) -> Result<Value> {
        let refusal =
            || failure!(DType, "expected an array or a number, not {}", object.get_type());
        self.try_read(object, 0)?.ok_or_else(refusal)
    }

    /// Nothing, for an object that is of no known kind.
    pub(crate) fn try_read(
        &mut self,
        object: &Bound<'_, PyAny>,
        depth: usize,
    ) -> Result<Option<Value>> {
        if let Ok(tensor) = object.cast_exact::<PyTensor>() {
            self.weight = self.weight.max(tensor.get().weight());
            return Ok(Some(self.note(tensor.get().get(object.py())?).into()));
        }
        if depth > DEEPEST {
            return Err(failure!(Argument, "a sequence is nested more than {DEEPEST} deep"));
        }
        Ok(Some(if object.is_none() {
            Value::None
        } else if let Ok(flag) = object.cast::<PyBool>() {
            Value::Scalar(Scalar::Bool(flag.is_true()))
        } else if object.is_instance_of::<PyInt>() {
            Value::Scalar(
                object
                    .extract()
                    .map(Scalar::Int)
                    .or_else(|_| object.extract().map(Scalar::Float))?,
            )
        } else if let Ok(number) = object.cast::<PyFloat>() {
            Value::Scalar(Scalar::Float(number.value()))
        } else if let Ok(text) = object.cast::<PyString>() {
            Value::Text(text.to_str()?.into())
        } else if object.is_instance_of::<PyTuple>() || object.is_instance_of::<PyList>() {
            let items = object.try_iter()?.map(|item| self.try_read(&item?, depth + 1));
            return Ok(items.collect::<Result<Option<_>>>()?.map(Value::Sequence));
        } else if let Ok(weights) = object.cast::<PyQuantized>() {
            let weights = weights.get().0.get()?;
            self.note(weights.words().clone());
            Value::Quantized(weights.clone().into())
        } else {
            return self.adapt(object, depth);
        }))
    }

    /// Another library's array or scalar.
    fn adapt(&mut self, object: &Bound<'_, PyAny>, depth: usize) -> Result<Option<Value>> {
        static ADAPT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let adapted = ADAPT.import(object.py(), "warploom._foreign", "adapt")?.call1((object,))?;
        let Ok(capsule) = adapted.cast::<PyCapsule>() else {
            return if adapted.is_none() { Ok(None) } else { self.try_read(&adapted, depth + 1) };
        };
        let tensor = dlpack::import(capsule, None)?;
        if tensor.device().info().driver != Driver::Cpu {
            return Ok(Some(self.note(tensor).into()));
        }
        (self.weight, self.is_shared) = (self.weight.max(tensor.size()), true);
        Ok(Some(Value::Array(tensor)))
    }

    fn note(&mut self, tensor: Tensor) -> Tensor {
        self.device.get_or_insert_with(|| tensor.device().clone());
        self.weight = self.weight.max(tensor.size());
        self.is_shared |= tensor.is_shared();
        tensor
    }

    /// The device that is asked for, or else that of the first tensor, or else the default.
    pub(crate) fn device(
        &self,
        py: Python<'_>,
        asked: Option<&Bound<'_, PyAny>>,
    ) -> Result<Device> {
        match (&self.device, asked) {
            (Some(device), None) => Ok(device.clone()),
            _ => device::resolve(py, asked),
        }
    }

    /// Has `work` make its calls of the library. Those on shared memory are launched together, when it ends.
    pub(crate) fn call<T: Send + 'static>(
        &self,
        py: Python<'_>,
        device: Device,
        may_wait: bool,
        work: impl FnOnce(&Device) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let is_shared = self.is_shared;
        let computes = is_shared && device.info().driver == Driver::Cpu;
        let is_long = (may_wait || computes) && may_last(&device, self.weight);
        awaited(
            py,
            is_long,
            move || if is_shared { device.fuse(|| work(&device)) } else { work(&device) },
        )
    }

    /// A result of the call.
    pub(crate) fn result(&self, py: Python<'_>, value: Value) -> PyResult<Py<PyAny>> {
        match value {
            Value::Tensor(tensor, _) => PyTensor::new(tensor, self.weight).into_py_any(py),
            Value::Quantized(weights) => PyQuantized::from(*weights).into_py_any(py),
            Value::Scalar(Scalar::Bool(flag)) => flag.into_py_any(py),
            Value::Scalar(Scalar::Int(number)) => number.into_py_any(py),
            Value::Scalar(Scalar::Float(number)) => number.into_py_any(py),
            Value::Sequence(items) => {
                let items = items.into_iter().map(|item| self.result(py, item));
                PyTuple::new(py, items.collect::<PyResult<Vec<_>>>()?)?.into_py_any(py)
            }
            _ => Err(failure!(Panicked, "a function gave what Python cannot take").into()),
        }
    }
}

/// The dtype that NumPy would take this for, or one of PyTorch's or of ours.
pub(crate) fn dtype(object: &Bound<'_, PyAny>) -> Result<DType> {
    let name = object.extract::<&str>().ok();
    if let Some(&dtype) = DType::ALL.iter().find(|dtype| Some(dtype.name()) == name) {
        return Ok(dtype);
    }
    let name = object.py().import("warploom._dtypes")?.call_method1("full_name", (object,))?;
    Ok(name.extract::<&str>()?.parse()?)
}
