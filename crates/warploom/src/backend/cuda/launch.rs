//! Kernels, and how one is started.

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys;
use smallvec::SmallVec;

use super::driver::{Context, Owned, check};
use super::tensor_map;
use crate::backend::rtc::c_string;
use crate::backend::{Handle, Parameter, Signature, Source, TensorMap, own};
use crate::error::Result;

/// A loaded module and its one function.
pub(super) struct Kernel {
    _module: Owned<sys::CUmodule>,
    function: sys::CUfunction,
    signature: Signature,
    starts_early: bool,
}

// SAFETY: the function is a part of the module, which is thread-safe.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

impl Kernel {
    /// # Safety
    /// `image` is a whole cubin, or PTX that ends in a zero byte.
    pub(super) unsafe fn load(
        context: &Arc<Context>,
        image: &[u8],
        source: &Source,
    ) -> Result<Self> {
        let name = c_string(source.entry())?;
        // SAFETY: the caller vouches for the image, and `new` makes the context current.
        unsafe {
            let load = |out| sys::cuModuleLoadData(out, image.as_ptr().cast());
            let module = Owned::new(context, load, sys::cuModuleUnload)?;
            let mut function = null_mut();
            match sys::cuModuleGetFunction(&mut function, module.raw, name.as_ptr()) {
                sys::CUresult::CUDA_ERROR_NOT_FOUND => return Err(source.missing_entry()),
                status => check(status)?,
            }
            if let bytes @ 1.. = source.signature.shared_bytes {
                let most =
                    sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                check(sys::cuFuncSetAttribute(function, most, bytes as i32))?;
            }
            let (signature, starts_early) = (source.signature.clone(), source.starts_early);
            Ok(Self { _module: module, function, signature, starts_early })
        }
    }
}

/// A kernel with all that it needs to start.
pub(super) struct Launch {
    pub(super) kernel: Handle,
    grid: [u32; 3],
    arguments: SmallVec<[u8; 64]>,
    buffers: SmallVec<[sys::CUdeviceptr; 4]>,
}

impl Launch {
    /// # Safety
    /// The arguments and the buffers are those that the kernel takes, and it stays in their bounds.
    /// The launch is issued or owed before a buffer is freed.
    pub(super) unsafe fn new(
        kernel: &Handle,
        grid: [u32; 3],
        arguments: &[u8],
        buffers: impl Iterator<Item = sys::CUdeviceptr>,
    ) -> Self {
        Self {
            kernel: kernel.clone(),
            grid,
            arguments: SmallVec::from_slice(arguments),
            buffers: buffers.collect(),
        }
    }

    /// Whether it can take the place of any other such launch in a graph. One with its own shared memory
    /// may also have clusters, which a node keeps, as it does an early start.
    pub(super) fn is_plain(&self) -> bool {
        own::<Kernel>(&self.kernel).signature.shared_bytes == 0 && !self.starts_early()
    }

    pub(super) fn starts_early(&self) -> bool {
        own::<Kernel>(&self.kernel).starts_early
    }

    /// Calls the driver with this launch in its terms. The driver copies what it keeps.
    pub(super) fn described(
        &self,
        call: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> sys::CUresult,
    ) -> Result<()> {
        let kernel = own::<Kernel>(&self.kernel);
        let mut parameters = kernel.signature.pointers(&self.arguments, &self.buffers);
        let mut maps = Vec::new();
        for (place, parameter) in kernel.signature.parameters.iter().enumerate() {
            if let Parameter::TensorMap(bytes) = parameter {
                // SAFETY: it points to one of `self.buffers`.
                let buffer = unsafe { *parameters[place].cast() };
                maps.push((
                    place,
                    tensor_map::encode(&TensorMap::read(&self.arguments[bytes.clone()]), buffer)?,
                ));
            }
        }
        maps.iter().for_each(|(place, map)| parameters[*place] = std::ptr::from_ref(map).cast());
        let [x, y, z] = kernel.signature.workgroup;
        check(call(&sys::CUDA_KERNEL_NODE_PARAMS {
            func: kernel.function,
            gridDimX: self.grid[0],
            gridDimY: self.grid[1],
            gridDimZ: self.grid[2],
            blockDimX: x,
            blockDimY: y,
            blockDimZ: z,
            sharedMemBytes: kernel.signature.shared_bytes as u32,
            kernelParams: parameters.as_mut_ptr().cast(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        }))
    }

    /// The stream's context is current.
    pub(super) fn issue(&self, stream: sys::CUstream) -> Result<()> {
        let [x, y, z] = self.grid;
        // SAFETY: the caller of `new` vouched for the launch.
        self.described(|it| unsafe {
            sys::cuLaunchKernel(
                it.func,
                x,
                y,
                z,
                it.blockDimX,
                it.blockDimY,
                it.blockDimZ,
                it.sharedMemBytes,
                stream,
                it.kernelParams,
                null_mut(),
            )
        })
    }
}
