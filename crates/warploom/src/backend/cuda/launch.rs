//! Kernels, and how one is started.

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys;
use smallvec::SmallVec;

use super::driver::{Context, Owned, check};
use crate::backend::rtc::c_string;
use crate::backend::{Handle, Signature, Source, own};
use crate::error::Result;

/// A loaded module and its one function.
pub(super) struct Kernel {
    _module: Owned<sys::CUmodule>,
    function: sys::CUfunction,
    signature: Signature,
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
            Ok(Self { _module: module, function, signature: source.signature.clone() })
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

    /// Calls the driver with this launch in its terms. The driver copies what it keeps.
    pub(super) fn described(
        &self,
        call: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> sys::CUresult,
    ) -> Result<()> {
        let kernel = own::<Kernel>(&self.kernel);
        let mut parameters = kernel.signature.pointers(&self.arguments, &self.buffers);
        let [x, y, z] = kernel.signature.workgroup;
        check(call(&sys::CUDA_KERNEL_NODE_PARAMS {
            func: kernel.function,
            gridDimX: self.grid[0],
            gridDimY: self.grid[1],
            gridDimZ: self.grid[2],
            blockDimX: x,
            blockDimY: y,
            blockDimZ: z,
            sharedMemBytes: 0,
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
                0,
                stream,
                it.kernelParams,
                null_mut(),
            )
        })
    }
}
