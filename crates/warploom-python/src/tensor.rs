//! The tensor. `_tensor.py` adds its conversions, and `_functions.py` its ops.

#![allow(unsafe_op_in_unsafe_fn, reason = "within a macro of ours, PyO3's own code is linted")]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::{Mutex, MutexGuard};
use pyo3::IntoPyObjectExt;
use pyo3::basic::CompareOp;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyCapsule, PyDict, PyTuple};
use warploom::{DType, Device, Driver, Operand, Scalar, Tensor};
use warploom_expr::{Value, operate};

use crate::device::{self, PyDevice};
use crate::dlpack;
use crate::failure::Result;
use crate::fork::Unforked;
use crate::index::Index;
use crate::value::{self, Arguments};
use crate::work::{GLANCE, awaited, may_last, released};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// An array on a device. Make one with tensor or from_dlpack, and read it with numpy.asarray.
///
/// An op checks its operands at once, but only records its work. That runs, fused, when a result is read or evaluated.
/// A tensor is a value: an assignment to a part of it changes no view that was taken before, nor does one to a view
/// change it.
#[pyclass(frozen, weakref, name = "Tensor", module = "warploom")]
pub(crate) struct PyTensor {
    /// Nothing asks for the GIL while it holds this lock.
    tensor: Unforked<Mutex<Tensor>>,
    /// The most elements in it, or in a tensor that its pending work needs.
    weight: AtomicUsize,
}

impl PyTensor {
    pub(crate) fn new(tensor: Tensor, weight: usize) -> Self {
        Self { weight: weight.max(tensor.size()).into(), tensor: Unforked::new(Mutex::new(tensor)) }
    }

    /// For work that has released the GIL.
    pub(crate) fn lock_released(&self) -> Result<MutexGuard<'_, Tensor>> {
        Ok(self.tensor.get()?.lock())
    }

    /// An update on another thread may hold it for long.
    pub(crate) fn lock(&self, py: Python<'_>) -> Result<MutexGuard<'_, Tensor>> {
        let tensor = self.tensor.get()?;
        loop {
            if let Some(locked) = tensor.try_lock() {
                return Ok(locked);
            }
            py.detach(|| drop(tensor.try_lock_for(GLANCE)));
            py.check_signals()?;
        }
    }

    pub(crate) fn get(&self, py: Python<'_>) -> Result<Tensor> {
        Ok(self.lock(py)?.clone())
    }

    pub(crate) fn weight(&self) -> usize {
        self.weight.load(Relaxed)
    }

    /// Has `work` evaluate it. On a GPU that only queues, unless it `waits`.
    pub(crate) fn evaluated<T: Send + 'static>(
        &self,
        py: Python<'_>,
        waits: bool,
        work: impl FnOnce(Tensor) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let tensor = self.get(py)?;
        let (device, size) = (tensor.device(), tensor.size());
        let is_long =
            (waits || device.info().driver == Driver::Cpu) && may_last(device, self.weight());
        awaited(py, is_long, || work(tensor)).inspect(|_| self.weight.store(size, Relaxed))
    }

    /// A tensor that `work` makes of this one.
    fn derived(
        this: &Bound<'_, Self>,
        work: fn(&Tensor) -> warploom::Result<Tensor>,
    ) -> Result<Self> {
        let (py, mut arguments) = (this.py(), Arguments::default());
        let value = arguments.read(this)?;
        let work = move |device: &_| Ok(work(&value.to_tensor(None, device)?)?);
        Ok(Self::new(
            arguments.call(py, arguments.device(py, None)?, false, work)?,
            arguments.weight,
        ))
    }

    /// Has `work` change it, with these values.
    fn update(
        this: &Bound<'_, Self>,
        mut arguments: Arguments,
        work: impl FnOnce(&mut Tensor) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (py, target) = (this.py(), this.clone().unbind());
        let device = this.get().lock(py)?.device().clone();
        arguments.weight = arguments.weight.max(this.get().weight());
        let is_cpu = device.info().driver == Driver::Cpu;
        arguments.call(py, device, is_cpu, move |_| work(&mut *target.get().lock_released()?))
    }
}

fn operator<const N: usize>(symbol: &'static str, operands: [Object; N]) -> Result<Py<PyAny>> {
    let (py, mut arguments, mut values) =
        (operands[0].py(), Arguments::default(), [const { Value::None }; N]);
    for (value, operand) in values.iter_mut().zip(operands) {
        match arguments.try_read(operand, 0)? {
            None | Some(Value::None | Value::Text(_)) => return Ok(py.NotImplemented()),
            Some(read) => *value = read,
        }
    }
    let work = move |device: &_| Ok(operate(symbol, &values, device)?);
    let result = arguments.call(py, arguments.device(py, None)?, false, work)?;
    Ok(PyTensor::new(result, arguments.weight).into_py_any(py)?)
}

/// A number as it is, and anything else as a tensor beside `target`.
fn operand(value: &Value, target: &Tensor, casts: bool) -> Result<Operand> {
    match value {
        Value::Scalar(number) => Ok((*number).into()),
        other => Ok(other.to_tensor(casts.then(|| target.dtype()), target.device())?.into()),
    }
}

/// PyO3 takes a class's methods in one block, and expands no macro within it.
macro_rules! methods {
    ([$($symbol:literal $forward:ident $reflected:ident,)*] $($others:tt)*) => {
        #[pymethods]
        impl PyTensor {
            $(
                fn $forward(this: &Bound<'_, Self>, other: Object) -> Result<Py<PyAny>> {
                    operator($symbol, [this, other])
                }

                fn $reflected(this: &Bound<'_, Self>, other: Object) -> Result<Py<PyAny>> {
                    operator($symbol, [other, this])
                }
            )*
            $($others)*
        }
    };
}

methods! {
    [
        "+" __add__ __radd__,
        "-" __sub__ __rsub__,
        "*" __mul__ __rmul__,
        "/" __truediv__ __rtruediv__,
        "//" __floordiv__ __rfloordiv__,
        "%" __mod__ __rmod__,
        "@" __matmul__ __rmatmul__,
        "&" __and__ __rand__,
        "|" __or__ __ror__,
        "^" __xor__ __rxor__,
    ]

    fn __pow__(this: &Bound<'_, Self>, other: Object, modulus: Object) -> Result<Py<PyAny>> {
        if modulus.is_none() { operator("**", [this, other]) } else { Ok(this.py().NotImplemented()) }
    }

    fn __rpow__(this: &Bound<'_, Self>, other: Object, modulus: Object) -> Result<Py<PyAny>> {
        if modulus.is_none() { operator("**", [other, this]) } else { Ok(this.py().NotImplemented()) }
    }

    fn __richcmp__(this: &Bound<'_, Self>, other: Object, test: CompareOp) -> Result<Py<PyAny>> {
        let symbol = match test {
            CompareOp::Lt => "<",
            CompareOp::Le => "<=",
            CompareOp::Eq => "==",
            CompareOp::Ne => "!=",
            CompareOp::Gt => ">",
            CompareOp::Ge => ">=",
        };
        operator(symbol, [this, other])
    }

    fn __neg__(this: &Bound<'_, Self>) -> Result<Py<PyAny>> {
        operator("-", [this])
    }

    fn __pos__(this: &Bound<'_, Self>) -> Result<Py<PyAny>> {
        operator("+", [this])
    }

    fn __invert__(this: &Bound<'_, Self>) -> Result<Py<PyAny>> {
        operator("~", [this])
    }

    fn __abs__(this: &Bound<'_, Self>) -> Result<Self> {
        Self::derived(this, Tensor::abs)
    }

    fn __getitem__(this: &Bound<'_, Self>, key: Object) -> Result<Self> {
        let (py, mut arguments) = (this.py(), Arguments::default());
        let (value, index) = (arguments.read(this)?, Index::read(key, &mut arguments)?);
        let work = move |device: &_| index.get(&value.to_tensor(None, device)?, device);
        Ok(Self::new(arguments.call(py, arguments.device(py, None)?, false, work)?, arguments.weight))
    }

    fn __setitem__(this: &Bound<'_, Self>, key: Object, value: Object) -> Result<()> {
        let mut arguments = Arguments::default();
        let (index, value) = (Index::read(key, &mut arguments)?, arguments.read(value)?);
        Self::update(this, arguments, move |tensor| {
            let operand = operand(&value, tensor, true)?;
            // It may share the buffer, which would then be copied.
            drop(value);
            Ok(tensor.assign(index.slices(tensor.device())?, operand)?)
        })
    }

    /// Overwrites as many places along an axis as value has, from start: an integer, a tensor of one, or a vector
    /// with one for each batch.
    fn assign_at(this: &Bound<'_, Self>, axis: isize, start: Object, value: Object) -> Result<()> {
        let mut arguments = Arguments::default();
        let (start, value) = (arguments.read(start)?, arguments.read(value)?);
        Self::update(this, arguments, move |tensor| {
            let value = value.to_tensor(Some(tensor.dtype()), tensor.device())?;
            Ok(tensor.assign_at(axis, operand(&start, tensor, false)?, &value)?)
        })
    }

    /// The size along each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        Ok(PyTuple::new(py, self.get(py)?.shape())?)
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self, py: Python<'_>) -> Result<usize> {
        Ok(self.lock(py)?.ndim())
    }

    /// The number of elements.
    #[getter]
    fn size(&self, py: Python<'_>) -> Result<usize> {
        Ok(self.lock(py)?.size())
    }

    /// The type of the elements.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        static DTYPE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let name = self.lock(py)?.dtype().name();
        Ok(DTYPE.import(py, "warploom._dtypes", "DType")?.call1((name,))?)
    }

    /// The device that holds it.
    #[getter]
    fn device(&self, py: Python<'_>) -> Result<PyDevice> {
        Ok(self.lock(py)?.device().clone().into())
    }

    /// Whether another library can reach its memory. Ops on it are then launched at the call.
    #[getter]
    fn is_shared(&self, py: Python<'_>) -> Result<bool> {
        Ok(self.lock(py)?.is_shared())
    }

    /// A view with the axes reversed.
    #[getter(T)]
    fn t(&self, py: Python<'_>) -> Result<Self> {
        Ok(Self::new(self.lock(py)?.t(), self.weight()))
    }

    /// Queues the work that computes it, keeps the result, and gives it back. On a GPU it does not wait.
    fn eval<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, Self>> {
        this.get().evaluated(this.py(), false, |tensor| Ok(tensor.eval()?)).map(|()| this.clone())
    }

    /// The same values in row-major order without gaps. It copies only if they are not so already.
    fn contiguous(this: &Bound<'_, Self>) -> Result<Self> {
        Self::derived(this, Tensor::contiguous)
    }

    /// The same values in a buffer of their own.
    fn copy(this: &Bound<'_, Self>) -> Result<Self> {
        Self::derived(this, Tensor::copy)
    }

    /// The same values on a device, by way of the host.
    fn to_device(&self, py: Python<'_>, device: Object) -> Result<Self> {
        let device = device::resolve(py, Some(device))?;
        if device == *self.lock(py)?.device() {
            return Ok(Self::new(self.get(py)?, self.weight()));
        }
        Ok(Self::new(self.evaluated(py, true, move |tensor| Ok(tensor.to_device(&device)?))?, 0))
    }

    /// How reading it would compute it: what fuses into each pass and, on a GPU, the kernels' source.
    fn explain(&self, py: Python<'_>) -> Result<String> {
        let tensor = self.get(py)?;
        released(py, || Ok(tensor.explain()?))
    }

    /// The one element of a tensor of any shape, as one of Python's numbers. It waits for that.
    fn item(&self, py: Python<'_>) -> Result<Py<PyAny>> {
        let number = self.evaluated(py, true, |tensor| {
            Ok(match tensor.dtype() {
                DType::Bool => Scalar::Bool(tensor.item()?),
                DType::F64 => Scalar::Float(tensor.item()?),
                dtype if dtype.is_float() => tensor.astype(DType::F32)?.item::<f32>()?.into(),
                _ => Scalar::Int(tensor.astype(DType::I64)?.item()?),
            })
        })?;
        Ok(Arguments::default().result(py, Value::Scalar(number))?)
    }

    fn _bytes(&self, py: Python<'_>) -> Result<Bytes> {
        self.evaluated(py, true, |tensor| Ok(Bytes(tensor.to_bytes()?)))
    }

    /// A DLPack capsule. On CUDA, what any stream is given from now on follows the tensor's work.
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<Object>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, usize)>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyCapsule>> {
        let _ = stream;
        dlpack::export(py, self, max_version.is_some_and(|(major, _)| major >= 1), dl_device, copy)
    }

    /// DLPack's type and number for its device.
    fn __dlpack_device__(&self, py: Python<'_>) -> Result<(u32, usize)> {
        Ok(dlpack::place(self.lock(py)?.device()))
    }
}

/// A tensor's bytes, which NumPy takes over as they lie.
#[pyclass(module = "warploom._native")]
struct Bytes(Vec<u8>);

#[pymethods]
impl Bytes {
    #[getter(__array_interface__)]
    fn interface<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (data, shape) = ((self.0.as_mut_ptr().expose_provenance(), false), (self.0.len(),));
        let entries = [
            ("data", data.into_py_any(py)?),
            ("shape", shape.into_py_any(py)?),
            ("typestr", "|u1".into_py_any(py)?),
            ("version", 3.into_py_any(py)?),
        ];
        entries.into_py_dict(py)
    }
}

/// A tensor with a copy of the data: an array of any library, a number, or nested sequences of those.
///
/// An array keeps its dtype, and Python's numbers give float32, int64 or bool. Without a device, what is on a GPU or is
/// a tensor stays where it is, and the rest goes to the default device.
#[pyfunction]
#[pyo3(signature = (data, dtype=None, device=None))]
pub(crate) fn tensor(
    data: Object,
    dtype: Option<Object>,
    device: Option<Object>,
) -> Result<PyTensor> {
    let (py, mut arguments) = (data.py(), Arguments::default());
    let (value, dtype) = (arguments.read(data)?, dtype.map(value::dtype).transpose()?);
    let device = arguments.device(py, device)?;
    let moves = matches!(&value, Value::Tensor(tensor, _) if *tensor.device() != device);
    let tensor = arguments.call(py, device, moves, move |device| owned(&value, dtype, device))?;
    Ok(PyTensor::new(tensor, arguments.weight))
}

/// A tensor on `device` with memory of its own.
pub(crate) fn owned(value: &Value, dtype: Option<DType>, device: &Device) -> Result<Tensor> {
    let tensor = value.to_tensor(dtype, device)?.to_device(device)?;
    let is_same = matches!(value, Value::Tensor(it, _) if it.device() == device && it.dtype() == tensor.dtype());
    Ok(if is_same || tensor.is_shared() { tensor.copy()? } else { tensor })
}
