//! DLPack, both ways. The library orders shared memory against every stream, so none is named here.

use std::ffi::CStr;
use std::ptr::NonNull;

use dlpark::DlpackFlags;
use dlpark::ffi::{
    DLDataType, DLDataTypeCode, DLDevice, DLDeviceType, DLManagedTensor, DLManagedTensorVersioned,
    DLPackVersion, DLTensor,
};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use warploom::{DType, Device, Driver, Export, Foreign, Tensor};

use crate::device;
use crate::failure::{Failure, Result, failure};
use crate::fork::Unforked;
use crate::tensor::PyTensor;
use crate::work::caught;

const VERSIONED: &CStr = c"dltensor_versioned";
const LEGACY: &CStr = c"dltensor";

fn refusal(message: String) -> Failure {
    PyBufferError::new_err(message).into()
}

fn encoded(dtype: DType) -> DLDataType {
    let code = match dtype {
        DType::Bool => DLDataTypeCode::BOOL,
        DType::U8 | DType::U16 | DType::U32 => DLDataTypeCode::UINT,
        DType::E4M3 => DLDataTypeCode::FLOAT8_E4M3FN,
        DType::E5M2 => DLDataTypeCode::FLOAT8_E5M2,
        DType::BF16 => DLDataTypeCode::BFLOAT,
        _ if dtype.is_float() => DLDataTypeCode::FLOAT,
        _ => DLDataTypeCode::INT,
    };
    DLDataType { code, bits: 8 * dtype.size() as u8, lanes: 1 }
}

pub(crate) fn place(device: &Device) -> (u32, usize) {
    let kind = match device.info().driver {
        Driver::Cpu => DLDeviceType::CPU,
        Driver::Cuda => DLDeviceType::CUDA,
        Driver::Hip => DLDeviceType::ROCM,
        Driver::OpenCl => DLDeviceType::OPENCL,
        Driver::Vulkan => DLDeviceType::VULKAN,
        Driver::Metal => DLDeviceType::METAL,
        _ => DLDeviceType::EXTDEV,
    };
    (kind.0, device.info().index)
}

/// A tensor over another library's array, on the CPU or on CUDA, without a copy.
///
/// An op on it is launched at the call, and sees the values of that moment. It is never written to. A device, if one
/// is given, is where the array lies.
#[pyfunction]
#[pyo3(signature = (array, /, *, device=None))]
pub(crate) fn from_dlpack(
    array: &Bound<'_, PyAny>,
    device: Option<&Bound<'_, PyAny>>,
) -> Result<PyTensor> {
    let py = array.py();
    let device = device.map(|device| device::resolve(py, Some(device))).transpose()?;
    let capsule = py.import("warploom._foreign")?.call_method1("capsule", (array,))?;
    Ok(PyTensor::new(import(capsule.cast().map_err(PyErr::from)?, device)?, 0))
}

/// The capsule is one that nobody else has. It is kept rather than consumed, so the producer's deleter runs with the
/// GIL, and no thread of ours ever waits for that.
pub(crate) fn import(capsule: &Bound<'_, PyCapsule>, device: Option<Device>) -> Result<Tensor> {
    // SAFETY: a capsule of either name holds that struct, whose version comes first in all versions.
    let (array, flags) = unsafe {
        if capsule.is_valid_checked(Some(VERSIONED)) {
            let managed = capsule.pointer_checked(Some(VERSIONED))?;
            let DLPackVersion { major: 1, .. } = *managed.cast().as_ptr() else {
                return Err(refusal(
                    "the array is of another major version of DLPack than 1".into(),
                ));
            };
            let managed = managed.cast::<DLManagedTensorVersioned>().as_ref();
            (managed.dl_tensor, managed.flags)
        } else {
            (
                capsule.pointer_checked(Some(LEGACY))?.cast::<DLManagedTensor>().as_ref().dl_tensor,
                DlpackFlags::empty(),
            )
        }
    };
    let (driver, index) = match array.device.device_type {
        DLDeviceType::CPU | DLDeviceType::CUDAHOST | DLDeviceType::ROCMHOST => (Driver::Cpu, 0),
        DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => {
            (Driver::Cuda, array.device.device_id as usize)
        }
        DLDeviceType(kind) => {
            return Err(refusal(format!(
                "only the CPU and CUDA share memory, not DLPack's device type {kind}"
            )));
        }
    };
    let device = device.map_or_else(|| device::holding(capsule.py(), driver, index), Ok)?;
    if (device.info().driver, device.info().index) != (driver, index) {
        return Err(refusal(format!(
            "the array is on {driver}:{index}, not {}; to copy it, use tensor",
            device.info().id()
        )));
    }
    let Some(&dtype) = DType::ALL.iter().find(|&&dtype| encoded(dtype) == array.dtype) else {
        let DLDataType { code: DLDataTypeCode(code), bits, .. } = array.dtype;
        let kind = ["int", "uint", "float", "handle", "bfloat", "complex"].get(usize::from(code));
        return Err(failure!(
            DType,
            "the array's dtype, a kind of {}{bits}, is not supported",
            kind.unwrap_or(&"float")
        ));
    };
    // SAFETY: the shape, and the strides unless they are null, have an entry for each axis.
    let entries =
        |list: *mut i64| (0..array.ndim as isize).map(move |axis| unsafe { *list.offset(axis) });
    let address = array.data.expose_provenance() + array.byte_offset as usize;
    let mut foreign = Foreign::new(
        address,
        dtype,
        entries(array.shape).map(|size| size as usize).collect::<Vec<_>>(),
    );
    if !array.strides.is_null() {
        // CuPy divides a negative step in bytes as if it were unsigned. Multiplying again brings its sign back.
        let size = dtype.size() as isize;
        let signed = |stride: i64| (stride as isize).wrapping_mul(size) / size;
        foreign = foreign.strides(entries(array.strides).map(signed).collect::<Vec<_>>());
    }
    let foreign =
        foreign.read_only(flags.contains(DlpackFlags::READ_ONLY)).owner(capsule.clone().unbind());
    // SAFETY: the producer vouches for the memory until the capsule goes.
    caught(|| Ok(unsafe { Tensor::import(foreign, &device) }?))
}

/// One of DLPack's two structs, and what it points to.
#[repr(C)]
struct Lent<M> {
    managed: M,
    _sizes: Vec<i64>,
    _export: Unforked<Export>,
}

unsafe extern "C" fn delete<M>(managed: *mut M) {
    // SAFETY: it is the first field of a `Lent` that `wrap` leaked, and the consumer calls this once.
    let lent = unsafe { Box::from_raw(managed.cast::<Lent<M>>()) };
    let _ = caught(|| {
        drop(lent);
        Ok(())
    });
}

/// A consumer renames the capsule, and then calls the deleter itself.
unsafe extern "C" fn discard(capsule: *mut pyo3::ffi::PyObject) {
    // SAFETY: `wrap` made the capsule, whose name tells its struct.
    unsafe {
        let has = |name: &CStr| pyo3::ffi::PyCapsule_IsValid(capsule, name.as_ptr()) == 1;
        let pointer = |name: &CStr| pyo3::ffi::PyCapsule_GetPointer(capsule, name.as_ptr());
        if has(VERSIONED) {
            delete::<DLManagedTensorVersioned>(pointer(VERSIONED).cast());
        } else if has(LEGACY) {
            delete::<DLManagedTensor>(pointer(LEGACY).cast());
        }
    }
}

fn wrap<'py, M>(
    py: Python<'py>,
    name: &'static CStr,
    export: Export,
    manage: impl FnOnce(DLTensor) -> M,
) -> Result<Bound<'py, PyCapsule>> {
    let (tensor, (kind, index)) = (export.tensor(), place(export.tensor().device()));
    let shape = tensor.shape().iter().map(|&size| size as i64);
    let mut sizes: Vec<i64> =
        shape.chain(export.strides().iter().map(|&stride| stride as i64)).collect();
    let managed = manage(DLTensor {
        data: std::ptr::with_exposed_provenance_mut(export.address()),
        device: DLDevice { device_type: DLDeviceType(kind), device_id: index as i32 },
        ndim: tensor.ndim() as i32,
        dtype: encoded(tensor.dtype()),
        shape: sizes.as_mut_ptr(),
        strides: sizes.as_mut_ptr().wrapping_add(tensor.ndim()),
        byte_offset: 0,
    });
    let lent = Box::leak(Box::new(Lent { managed, _sizes: sizes, _export: Unforked::new(export) }));
    // SAFETY: the struct lives until its deleter or `discard` is called.
    Ok(unsafe {
        PyCapsule::new_with_pointer_and_destructor(
            py,
            NonNull::from(lent).cast(),
            name,
            Some(discard),
        )
    }?)
}

pub(crate) fn export<'py>(
    py: Python<'py>,
    source: &PyTensor,
    is_versioned: bool,
    destination: Option<(u32, usize)>,
    copy: Option<bool>,
) -> Result<Bound<'py, PyCapsule>> {
    let own = source.lock(py)?.device().clone();
    let host = match destination.filter(|&asked| asked != place(&own)) {
        None if matches!(own.info().driver, Driver::Cpu | Driver::Cuda) => None,
        Some((1, 0)) if copy != Some(false) => Some(device::holding(py, Driver::Cpu, 0)?),
        _ => {
            let id = own.info().id();
            return Err(refusal(format!(
                "a tensor on {id} cannot be shared there; copy it to the host with numpy.asarray"
            )));
        }
    };
    let (export, is_copy) = source.evaluated(py, host.is_some(), move |tensor| {
        // SAFETY: the protocol leaves it to the user not to write during a call.
        let open = |tensor: Tensor| Ok::<_, Failure>(unsafe { tensor.export() }?);
        if let Some(host) = host {
            return Ok((open(tensor.to_device(&host)?)?, true));
        }
        if copy != Some(true) {
            let export = open(tensor.clone())?;
            // PyTorch cannot take a negative stride, and the older struct cannot forbid a write.
            let is_flipped = export
                .strides()
                .iter()
                .zip(tensor.shape())
                .any(|(&stride, &size)| stride < 0 && size > 1);
            match (copy, is_flipped, export.is_read_only() && !is_versioned) {
                (Some(false), _, true) => {
                    return Err(refusal("read-only memory needs DLPack 1".into()));
                }
                (Some(false), ..) | (_, false, false) => return Ok((export, false)),
                _ => {}
            }
        }
        Ok((open(tensor.copy()?)?, true))
    })?;
    let manager_ctx = std::ptr::null_mut();
    if !is_versioned {
        return wrap(py, LEGACY, export, |dl_tensor| DLManagedTensor {
            dl_tensor,
            manager_ctx,
            deleter: Some(delete),
        });
    }
    let mut flags = DlpackFlags::empty();
    flags.set(DlpackFlags::READ_ONLY, export.is_read_only());
    flags.set(DlpackFlags::IS_COPIED, is_copy);
    let version = DLPackVersion { major: 1, minor: 1 };
    wrap(py, VERSIONED, export, |dl_tensor| DLManagedTensorVersioned {
        version,
        manager_ctx,
        deleter: Some(delete),
        flags,
        dl_tensor,
    })
}
