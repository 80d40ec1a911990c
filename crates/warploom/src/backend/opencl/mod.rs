//! Any vendor's device through OpenCL. Kernels are translated to OpenCL C, which the driver compiles.

mod describe;
mod memory;
mod queue;
mod stamp;

use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Weak};
use std::time::Duration;

use opencl3::command_queue as commands;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::error_codes::{self, ClError};
use opencl3::memory::ClMem;
use opencl3::program::{Program, build_program};
use opencl3::types::cl_mem;
use parking_lot::Mutex;
use smallvec::SmallVec;
use warploom_wgsl::{Dialect, Feature};

use self::describe::Options;
pub(super) use self::describe::find;
use self::queue::{Queue, event};
use super::{
    Backend, Code, DeviceInfo, Handle, Limits, Parameter, Region, Signature, Source, Unit, own,
};
use crate::error::{Error, ErrorKind, Result, ensure};

type Buffer = opencl3::memory::Buffer<u8>;

fn check<T>(outcome: Result<T, impl Into<ClError>>) -> Result<T> {
    use error_codes::{
        CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY,
    };
    outcome.map_err(Into::into).map_err(|error: ClError| {
        let lacks_memory =
            [CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_INVALID_BUFFER_SIZE]
                .contains(&error.0);
        let kind = if lacks_memory { ErrorKind::OutOfMemory } else { ErrorKind::Driver };
        Error::new(kind, format!("the driver says {error} ({})", error.0))
    })
}

struct OpenCl {
    info: DeviceInfo,
    limits: Limits,
    options: Options,
    /// Whether a queue can be given a priority.
    priorities: bool,
    device: Device,
    /// For what allocating and pinning need, so that they wait behind no work.
    service: Arc<Queue>,
    queues: Mutex<Vec<Weak<Queue>>>,
    context: Context,
}

struct Kernel {
    /// Arguments are state of the object, so it is held from the first of them to the launch.
    object: Mutex<opencl3::kernel::Kernel>,
    signature: Signature,
}

impl OpenCl {
    fn open(
        device: Device,
        info: DeviceInfo,
        limits: Limits,
        options: Options,
        priorities: bool,
    ) -> Result<Self> {
        let context = check(Context::from_device(&device))?;
        let service = Arc::new(Queue::new(&context, None)?);
        Ok(Self {
            info,
            limits,
            options,
            priorities,
            device,
            service,
            queues: Mutex::default(),
            context,
        })
    }

    fn options<'a>(&'a self, source: &'a Source) -> &'a [String] {
        match &source.code {
            Code::Native(unit) => &unit.options,
            Code::Wgsl(shader) if shader.needs(Feature::Subgroups) => &self.options.subgroups,
            Code::Wgsl(_) => &self.options.plain,
        }
    }

    fn unit(&self, source: &Source) -> Result<Unit> {
        Ok(Unit { options: self.options(source).into(), ..source.unit(Dialect::OpenCl)? })
    }

    /// A binary must be given the options that its source was.
    fn build(&self, source: &Source, program: &Program) -> Result<Handle> {
        let options = CString::new(self.options(source).join(" "))
            .map_err(|_| source.refusal("the driver", "an option has a zero byte"))?;
        // `Program::build` also asks for the kernels' names. If there are none, NVIDIA's driver then overwrites the heap.
        let built = build_program(program.get(), &[self.device.id()], &options, None, null_mut());
        if let Err(error) = built.map_err(ClError) {
            let log = program.get_build_log(self.device.id()).unwrap_or_default();
            return Err(source.refusal("the driver", format!("{error}\n{log}").trim_end()));
        }
        let object = match opencl3::kernel::Kernel::create(program, source.entry()) {
            Err(ClError(error_codes::CL_INVALID_KERNEL_NAME)) => return Err(source.missing_entry()),
            object => Mutex::new(check(object)?),
        };
        Ok(Arc::new(Kernel { object, signature: source.signature.clone() }))
    }
}

impl Backend for OpenCl {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn limits(&self) -> Limits {
        self.limits.clone()
    }

    fn compiler_input(&self, source: &Source) -> Result<String> {
        Ok(self.unit(source)?.to_string())
    }

    fn compile(&self, source: &Source) -> Result<(Handle, Option<Vec<u8>>)> {
        // A length of zero would tell the driver that the text ends in a zero byte.
        let text = self.unit(source)?.text + "\n";
        let program = check(Program::create_from_source(&self.context, &text))?;
        let kernel = self.build(source, &program)?;
        // A software driver has its own cache, and compiles a second time to give a binary.
        let wanted = self.info.kind != super::DeviceKind::Software;
        let binary = wanted.then(|| program.get_binaries().ok()?.pop()).flatten();
        Ok((kernel, binary.filter(|binary| !binary.is_empty())))
    }

    fn load(&self, source: &Source, binary: &[u8]) -> Result<Handle> {
        // SAFETY: the device is the context's; the cache verifies what it reads back.
        let program = check(unsafe {
            Program::create_from_binary(&self.context, &[self.device.id()], &[binary])
        })?;
        self.build(source, &program)
    }

    fn launch(
        &self,
        queue: &Handle,
        kernel: &Handle,
        arguments: &[u8],
        buffers: &[Region],
        grid: [u32; 3],
    ) -> Result<()> {
        let (Kernel { object, signature }, queue) = (own(kernel), own::<Queue>(queue));
        let (mut parts, mut handles) = (Vec::new(), SmallVec::<[cl_mem; 4]>::new());
        for &Region { buffer, offset, bytes } in buffers {
            if offset > 0 {
                // SAFETY: the driver checks the range, and keeps the object while a launch uses it.
                parts.push(check(unsafe {
                    own::<Buffer>(buffer).create_sub_buffer(0, offset, bytes)
                })?);
            }
            handles.push(parts.last().filter(|_| offset > 0).unwrap_or(own(buffer)).get());
        }
        let local = signature.workgroup.map(|threads| threads as usize);
        let global = [0, 1, 2].map(|axis| grid[axis] as usize * local[axis]);

        let object = object.lock();
        for ((parameter, value), index) in
            signature.parameters.iter().zip(signature.pointers(arguments, &handles)).zip(0..)
        {
            let size = if let Parameter::Value(bytes) = parameter {
                bytes.len()
            } else {
                size_of::<cl_mem>()
            };
            // SAFETY: the value has that size, and the driver copies it.
            check(unsafe { opencl3::kernel::set_kernel_arg(object.get(), index, size, value) })?;
        }
        // SAFETY: a shader stays in its bindings, which were made for its signature. Whoever launches
        // native code has vouched for the same.
        let queued = unsafe {
            let (enqueue, kernel) = (commands::enqueue_nd_range_kernel, object.get());
            enqueue(queue.raw, kernel, 3, null(), global.as_ptr(), local.as_ptr(), 0, null())
        };
        drop(object);
        // A kernel that needs many registers may get fewer threads than the device has.
        ensure!(
            queued != Err(error_codes::CL_INVALID_WORK_GROUP_SIZE),
            Unsupported,
            "the driver cannot run it in workgroups of {local:?}; use smaller ones"
        );
        queue.launched(event(queued)?, grid.iter().map(|&count| u64::from(count)).product())
    }

    fn clear(&self, queue: &Handle, region: Region) -> Result<()> {
        let (queue, fill) = (own::<Queue>(queue).raw, commands::enqueue_fill_buffer);
        let (object, zero) = (memory::object(region), std::ptr::from_ref(&0u8).cast());
        // SAFETY: the driver checks the range, and copies the pattern.
        event(unsafe { fill(queue, object, zero, 1, region.offset, region.bytes, 0, null()) })
            .map(drop)
    }

    /// Between markers, since a wait for another queue has no start of its own.
    fn time(&self, queue: &Handle, work: &mut dyn FnMut()) -> Result<Duration> {
        let start = own::<Queue>(queue).marker()?;
        work();
        let end = own::<Queue>(queue).marker()?;
        check(end.wait())?;
        let [start, end] = [start, end].map(|event| check(event.profiling_command_end()));
        Ok(Duration::from_nanos(end?.saturating_sub(start?)))
    }
}
