//! Kernels, and how one is started.

use std::ptr::null_mut;
use std::sync::Arc;

use smallvec::SmallVec;

use super::api::*;
use super::driver::{Context, Owned, check, query};
use super::tensor_map;
use crate::backend::rtc::c_string;
use crate::backend::{Code, Handle, Parameter, Signature, Source, TensorMap, own};
use crate::error::{Result, ensure};

/// A loaded module and its one function.
pub(super) struct Kernel {
    _module: Owned<Object>,
    function: Object,
    signature: Signature,
    starts_early: bool,
    is_native: bool,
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
        let (name, _entered) = (c_string(source.entry())?, context.enter()?);
        // SAFETY: the caller vouches for the image, and the context is current.
        unsafe {
            let load = |out| (cuda().cuModuleLoadData)(out, image.as_ptr().cast());
            let module = Owned::new(context, load, cuda().cuModuleUnload)?;
            let mut function = null_mut();
            match (cuda().cuModuleGetFunction)(&mut function, module.raw, name.as_ptr()) {
                CUDA_ERROR_NOT_FOUND => return Err(source.missing_entry()),
                status => check(status)?,
            }
            // A launch would refuse it too, but perhaps on a launcher's thread, where a failure is final.
            let most = CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
            let most = query(|out| (cuda().cuFuncGetAttribute)(out, most, function))? as u32;
            let threads: u32 = source.signature.workgroup.iter().product();
            ensure!(
                threads <= most,
                Unsupported,
                "its registers or launch bounds allow {most} threads, not {threads}"
            );
            if let bytes @ 1.. = source.signature.shared_bytes {
                let most = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                check((cuda().cuFuncSetAttribute)(function, most, bytes as i32))?;
            }
            let (signature, starts_early) = (source.signature.clone(), source.starts_early);
            let is_native = matches!(source.code, Code::Native(_));
            Ok(Self { _module: module, function, signature, starts_early, is_native })
        }
    }
}

/// A kernel with all that it needs to start.
pub(super) struct Launch {
    pub(super) kernel: Handle,
    grid: [u32; 3],
    arguments: SmallVec<[u8; 64]>,
    buffers: SmallVec<[Address; 4]>,
}

impl Launch {
    /// # Safety
    /// The arguments and the buffers are those that the kernel takes, and it stays in their bounds.
    /// The launch is issued or owed before a buffer is freed.
    pub(super) unsafe fn new(
        kernel: &Handle,
        grid: [u32; 3],
        arguments: &[u8],
        buffers: impl Iterator<Item = Address>,
    ) -> Self {
        Self {
            kernel: kernel.clone(),
            grid,
            arguments: SmallVec::from_slice(arguments),
            buffers: buffers.collect(),
        }
    }

    /// Whether it can take the place of any other such launch in a graph. Native code may have
    /// clusters, which a node keeps, as it does an early start.
    pub(super) fn is_plain(&self) -> bool {
        !own::<Kernel>(&self.kernel).is_native && !self.starts_early()
    }

    pub(super) fn starts_early(&self) -> bool {
        own::<Kernel>(&self.kernel).starts_early
    }

    /// Calls the driver with this launch in its terms. The driver copies what it keeps.
    pub(super) fn described(&self, call: impl FnOnce(&KernelNode) -> Status) -> Result<()> {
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
        check(call(&KernelNode {
            function: kernel.function,
            grid: self.grid,
            workgroup: kernel.signature.workgroup,
            shared_bytes: kernel.signature.shared_bytes as u32,
            parameters: parameters.as_mut_ptr().cast(),
            unused: [null_mut(); 3],
        }))
    }

    /// The stream's context is current.
    pub(super) fn issue(&self, stream: Object) -> Result<()> {
        self.described(
            |&KernelNode { function, grid, workgroup, shared_bytes, parameters, .. }| {
                let (launch, [x, y, z], [w, h, d]) = (cuda().cuLaunchKernel, grid, workgroup);
                // SAFETY: the caller of `new` vouched for the launch.
                unsafe {
                    launch(function, x, y, z, w, h, d, shared_bytes, stream, parameters, null_mut())
                }
            },
        )
    }
}
