//! The part of HIP's interface that we use, as of ROCm 6. The tests hold it to ROCm's headers.

use std::ffi::{c_char, c_int, c_uint, c_void};

use crate::backend::library::library;
pub(super) use crate::backend::library::{Object, Status};

type Strings = *const *const c_char;

pub(super) const ERROR_OUT_OF_MEMORY: Status = 2;
pub(super) const ERROR_NOT_FOUND: Status = 500;
pub(super) const ERROR_NOT_READY: Status = 600;
pub(super) const EVENT_DISABLE_TIMING: c_uint = 2;
pub(super) const STREAM_NON_BLOCKING: c_uint = 1;
pub(super) const HOST_TO_DEVICE: c_int = 1;
pub(super) const DEVICE_TO_HOST: c_int = 2;
pub(super) const DEVICE_TO_DEVICE: c_int = 3;

/// `hipDeviceProp_tR0600`, with gaps for what we do not read.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Properties {
    pub(super) name: [u8; 256],
    pub(super) uuid: [u8; 16],
    _luid: [u8; 16],
    pub(super) memory: usize,
    pub(super) shared_memory: usize,
    _registers: c_int,
    pub(super) wavefront: c_int,
    _pitch: usize,
    pub(super) threads: c_int,
    pub(super) workgroup: [c_int; 3],
    pub(super) grid: [c_int; 3],
    _clock_to_alignment: [u8; 40],
    pub(super) compute_units: c_int,
    _timeout: c_int,
    pub(super) integrated: c_int,
    _textures: [u8; 184],
    pub(super) pci_bus: c_int,
    pub(super) pci_device: c_int,
    pub(super) pci_domain: c_int,
    _features: [u8; 564],
    pub(super) architecture: [u8; 256],
    _rest: [u8; 56],
}

library! {
    /// `libamdhip64`
    Runtime since "ROCm 6" {
        hipInit(c_uint);
        hipGetErrorString(Status) -> *const c_char;
        hipGetLastError();
        hipRuntimeGetVersion(*mut c_int);
        hipGetDeviceCount(*mut c_int);
        hipGetDevicePropertiesR0600(*mut Properties, c_int);
        hipGetDevice(*mut c_int);
        hipSetDevice(c_int);
        hipDeviceSynchronize();
        hipDeviceGetStreamPriorityRange(*mut c_int, *mut c_int);
        hipStreamCreateWithPriority(*mut Object, c_uint, c_int);
        hipStreamWaitEvent(Object, Object, c_uint);
        hipStreamDestroy(Object);
        hipMalloc(*mut Object, usize);
        hipFree(Object);
        hipHostMalloc(*mut Object, usize, c_uint);
        hipHostFree(Object);
        hipMemcpyAsync(Object, *const c_void, usize, c_int, Object);
        hipMemsetAsync(Object, c_int, usize, Object);
        hipModuleLoadData(*mut Object, *const c_void);
        hipModuleGetFunction(*mut Object, Object, *const c_char);
        hipModuleUnload(Object);
        hipModuleLaunchKernel(Object, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Object, *mut Object, *mut Object);
        hipEventCreateWithFlags(*mut Object, c_uint);
        hipEventQuery(Object);
        hipEventRecord(Object, Object);
        hipEventSynchronize(Object);
        hipEventElapsedTime(*mut f32, Object, Object);
        hipEventDestroy(Object);
    }
}

library! {
    /// `libhiprtc`
    Rtc since "ROCm 6" {
        hiprtcVersion(*mut c_int, *mut c_int);
        hiprtcCreateProgram(*mut Object, *const c_char, *const c_char, c_int, Strings, Strings);
        hiprtcCompileProgram(Object, c_int, Strings);
        hiprtcDestroyProgram(*mut Object);
        hiprtcGetProgramLogSize(Object, *mut usize);
        hiprtcGetProgramLog(Object, *mut c_char);
        hiprtcGetCodeSize(Object, *mut usize);
        hiprtcGetCode(Object, *mut c_char);
    }
}
