//! The part of the CUDA driver's interface that we use, as of CUDA 12.0. The tests hold it to that `cuda.h`.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::sync::LazyLock;

use crate::backend::library::library;
pub(super) use crate::backend::library::{Object, Status};
use crate::error::{Result, error};

/// Of the device's memory.
pub(super) type Address = u64;

macro_rules! constants {
    ($($name:ident = $value:literal;)*) => {
        $(pub(super) const $name: c_int = $value;)*

        #[cfg(test)]
        pub(super) const CONSTANTS: &[(&str, c_int)] = &[$((stringify!($name), $value)),*];
    };
}

constants! {
    CUDA_SUCCESS = 0;
    CUDA_ERROR_OUT_OF_MEMORY = 2;
    CUDA_ERROR_NOT_FOUND = 500;
    CUDA_ERROR_NOT_READY = 600;
    CU_STREAM_NON_BLOCKING = 1;
    CU_EVENT_DISABLE_TIMING = 2;
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9;
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0;
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8;
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1;
    CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X = 2;
    CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y = 3;
    CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z = 4;
    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X = 5;
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK = 8;
    CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10;
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16;
    CU_DEVICE_ATTRIBUTE_INTEGRATED = 18;
    CU_DEVICE_ATTRIBUTE_PCI_BUS_ID = 33;
    CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID = 34;
    CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID = 50;
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75;
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76;
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 81;
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97;
    CU_TENSOR_MAP_DATA_TYPE_UINT8 = 0;
    CU_TENSOR_MAP_DATA_TYPE_UINT16 = 1;
    CU_TENSOR_MAP_DATA_TYPE_UINT32 = 2;
    CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 = 11;
    CU_TENSOR_MAP_INTERLEAVE_NONE = 0;
    CU_TENSOR_MAP_SWIZZLE_128B = 3;
    CU_TENSOR_MAP_L2_PROMOTION_L2_256B = 3;
    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE = 0;
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`
#[repr(C)]
pub(super) struct KernelNode {
    pub(super) function: Object,
    pub(super) grid: [c_uint; 3],
    pub(super) workgroup: [c_uint; 3],
    pub(super) shared_bytes: c_uint,
    pub(super) parameters: *mut Object,
    /// The other ways to give the parameters and the function, which are null.
    pub(super) unused: [Object; 3],
}

/// `CUtensorMap`
#[repr(C, align(64))]
pub(super) struct EncodedMap(pub(super) [u64; 16]);

library! {
    /// `libcuda`
    Driver since "CUDA 12" {
        cuInit(c_uint);
        cuDriverGetVersion(*mut c_int);
        cuGetErrorString(Status, *mut *const c_char);
        cuGetProcAddress_v2(*const c_char, *mut Object, c_int, u64, *mut c_int);
        cuDeviceGetCount(*mut c_int);
        cuDeviceGet(*mut c_int, c_int);
        cuDeviceGetName(*mut c_char, c_int, c_int);
        cuDeviceGetUuid_v2(*mut [u8; 16], c_int);
        cuDeviceTotalMem_v2(*mut usize, c_int);
        cuDeviceGetAttribute(*mut c_int, c_int, c_int);
        cuDevicePrimaryCtxRetain(*mut Object, c_int);
        cuDevicePrimaryCtxRelease_v2(c_int);
        cuCtxGetCurrent(*mut Object);
        cuCtxSetCurrent(Object);
        cuCtxSynchronize();
        cuCtxGetStreamPriorityRange(*mut c_int, *mut c_int);
        cuStreamCreateWithPriority(*mut Object, c_int, c_int);
        cuStreamWaitEvent(Object, Object, c_uint);
        cuStreamSynchronize(Object);
        cuStreamDestroy_v2(Object);
        cuEventCreate(*mut Object, c_int);
        cuEventRecord(Object, Object);
        cuEventQuery(Object);
        cuEventSynchronize(Object);
        cuEventElapsedTime(*mut f32, Object, Object);
        cuEventDestroy_v2(Object);
        cuMemAlloc_v2(*mut Address, usize);
        cuMemFree_v2(Address);
        cuMemHostAlloc(*mut Object, usize, c_uint);
        cuMemFreeHost(Object);
        cuMemcpyHtoDAsync_v2(Address, *const c_void, usize, Object);
        cuMemcpyDtoHAsync_v2(*mut c_void, Address, usize, Object);
        cuMemcpyDtoDAsync_v2(Address, Address, usize, Object);
        cuMemsetD8Async(Address, u8, usize, Object);
        cuPointerGetAttribute(*mut c_void, c_int, Address);
        cuModuleLoadData(*mut Object, *const c_void);
        cuModuleGetFunction(*mut Object, Object, *const c_char);
        cuModuleUnload(Object);
        cuFuncGetAttribute(*mut c_int, c_int, Object);
        cuFuncSetAttribute(Object, c_int, c_int);
        cuLaunchKernel(Object, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Object, *mut Object, *mut Object);
        cuLaunchHostFunc(Object, extern "C" fn(*mut c_void), *mut c_void);
        cuGraphCreate(*mut Object, c_uint);
        cuGraphAddKernelNode_v2(*mut Object, Object, *const Object, usize, *const KernelNode);
        cuGraphAddDependencies(Object, *const Object, *const Object, usize);
        cuGraphInstantiateWithFlags(*mut Object, Object, u64);
        cuGraphExecKernelNodeSetParams_v2(Object, Object, *const KernelNode);
        cuGraphLaunch(Object, Object);
        cuGraphExecDestroy(Object);
        cuGraphDestroy(Object);
        cuTensorMapEncodeTiled(
            *mut EncodedMap, c_int, u32, Object, *const u64, *const u64, *const u32, *const u32, c_int, c_int, c_int, c_int
        );
        cuTensorMapEncodeIm2col(
            *mut EncodedMap, c_int, u32, Object, *const u64, *const u64, *const c_int, *const c_int, u32, u32, *const u32,
            c_int, c_int, c_int, c_int
        );
    }
}

static DRIVER: LazyLock<Result<Driver>> = LazyLock::new(|| {
    let path = Path::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" });
    // SAFETY: NVIDIA's library has sound initialisers.
    let present = unsafe { libloading::Library::new(path) };
    let _present = present.map_err(|_| error!(Unavailable, "no NVIDIA driver is installed"))?;
    Driver::load(path).map_err(|why| why.of("the driver must be updated"))
});

pub(super) fn load() -> Result<&'static Driver> {
    DRIVER.as_ref().map_err(Clone::clone)
}

/// The driver, for code that has a card.
pub(super) fn cuda() -> &'static Driver {
    DRIVER.as_ref().expect("a card was found through it")
}

/// A function as it is in `version`, such as 12050, unless the driver is older than that.
///
/// # Safety
/// `F` is that function's type.
pub(super) unsafe fn since<F: Copy>(version: c_int, name: &CStr) -> Option<F> {
    let (mut function, mut outcome) = (std::ptr::null_mut(), 0);
    // SAFETY: the call only writes through its pointers, and the caller vouches for the type.
    unsafe {
        let status =
            (cuda().cuGetProcAddress_v2)(name.as_ptr(), &mut function, version, 0, &mut outcome);
        (status == CUDA_SUCCESS && !function.is_null()).then(|| std::mem::transmute_copy(&function))
    }
}
