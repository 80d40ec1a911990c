//! Any vendor's device through OpenCL. Kernels are translated to OpenCL C, which the driver compiles.

mod describe;

use std::collections::VecDeque;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use opencl3::command_queue::{self, CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::error_codes::{self, ClError};
use opencl3::event::Event;
use opencl3::memory::{CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_mem};
use parking_lot::Mutex;
use smallvec::SmallVec;
use warploom_wgsl::{Dialect, Feature};

use self::describe::Options;
pub(super) use self::describe::find;
use super::{
    Backend, Code, DeviceInfo, Handle, Limits, Memory, Parameter, Region, Signature, Source, Unit,
    own,
};
use crate::error::{Error, ErrorKind, Result, ensure};

/// The launches that may be running or waiting, before another waits for the oldest.
const IN_FLIGHT: usize = 1024;

/// Sending the queue to the device costs more than a launch, so it waits for this many workgroups.
const FULL_GROUPS: u64 = 4096;

/// The workgroups that a launch itself counts for.
const LAUNCH_GROUPS: u64 = 64;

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
    device: Device,
    /// In order, so that what is queued runs as it was given.
    queue: CommandQueue,
    context: Context,
    in_flight: Mutex<VecDeque<Event>>,
    /// The workgroups that were queued since the queue was last sent.
    unsent: AtomicU64,
}

struct Kernel {
    /// Arguments are state of the object, so it is held from the first of them to the launch.
    object: Mutex<opencl3::kernel::Kernel>,
    signature: Signature,
}

impl OpenCl {
    fn open(device: Device, info: DeviceInfo, limits: Limits, options: Options) -> Result<Self> {
        let context = check(Context::from_device(&device))?;
        // Its successor needs OpenCL 2.0. It is deprecated if any crate in the build asks for that.
        #[allow(deprecated)]
        let queue = check(CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE))?;
        Ok(Self {
            info,
            limits,
            options,
            device,
            queue,
            context,
            in_flight: Mutex::default(),
            unsent: 0.into(),
        })
    }

    fn unit(&self, source: &Source) -> Result<Unit> {
        let options = match &source.code {
            Code::Native(unit) => return Ok(unit.clone()),
            Code::Wgsl(shader) if shader.needs(Feature::Subgroups) => &self.options.subgroups,
            Code::Wgsl(_) => &self.options.plain,
        };
        Ok(Unit { options: options.clone(), ..source.unit(Dialect::OpenCl)? })
    }

    fn build(&self, source: &Source, program: &mut Program, options: &[String]) -> Result<Handle> {
        if let Err(error) = program.build(&[self.device.id()], &options.join(" ")) {
            let log = program.get_build_log(self.device.id()).unwrap_or_default();
            return Err(source.refusal("the driver", format!("{error}\n{log}").trim_end()));
        }
        let object = match opencl3::kernel::Kernel::create(program, source.entry()) {
            Err(ClError(error_codes::CL_INVALID_KERNEL_NAME)) => return Err(source.missing_entry()),
            object => Mutex::new(check(object)?),
        };
        Ok(Arc::new(Kernel { object, signature: source.signature.clone() }))
    }

    fn marker(&self) -> Result<Event> {
        // SAFETY: it waits for no event.
        check(unsafe { self.queue.enqueue_marker_with_wait_list(&[]) })
    }
}

impl Memory for OpenCl {
    /// A kernel's pointer is to the start of a buffer, and a sub-buffer for each would cost more.
    fn splits(&self) -> bool {
        false
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        let allocate = || {
            // SAFETY: no memory of the host's is given.
            let buffer = check(unsafe {
                Buffer::create(&self.context, CL_MEM_READ_WRITE, bytes, null_mut())
            })?;
            let buffer: Handle = Arc::new(buffer);
            // Drivers allocate at first use, and a lack of memory must show now.
            self.clear(Region { buffer: &buffer, offset: 0, bytes: bytes.min(4) })?;
            Ok(buffer)
        };
        // A dropped buffer's memory returns only once the work that uses it has ended.
        allocate().or_else(|_: Error| self.synchronize().and_then(|()| allocate()))
    }

    fn upload(&self, to: Region, data: &[u8]) -> Result<()> {
        let (queue, buffer, bytes) =
            (self.queue.get(), own::<Buffer>(to.buffer).get(), data.as_ptr().cast());
        // SAFETY: the driver checks the range, and has read `data` when a blocking write returns.
        let event = unsafe {
            command_queue::enqueue_write_buffer(
                queue,
                buffer,
                CL_BLOCKING,
                to.offset,
                data.len(),
                bytes,
                0,
                null(),
            )
        };
        check(event).map(|event| drop(Event::new(event)))
    }

    fn download(&self, from: Region, into: &mut [u8]) -> Result<()> {
        // SAFETY: the driver checks the range, and has filled `into` when a blocking read returns.
        check(unsafe {
            self.queue.enqueue_read_buffer(own(from.buffer), CL_BLOCKING, from.offset, into, &[])
        })
        .map(drop)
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
        let unit = self.unit(source)?;
        let mut program = check(Program::create_from_source(&self.context, &unit.text))?;
        let kernel = self.build(source, &mut program, &unit.options)?;
        // A software driver has its own cache, and compiles a second time to give a binary.
        let wanted = self.info.kind != super::DeviceKind::Software;
        let binary = wanted.then(|| program.get_binaries().ok()?.pop()).flatten();
        Ok((kernel, binary.filter(|binary| !binary.is_empty())))
    }

    fn load(&self, source: &Source, binary: &[u8]) -> Result<Handle> {
        // SAFETY: the device is the context's; the cache verifies what it reads back.
        let mut program = check(unsafe {
            Program::create_from_binary(&self.context, &[self.device.id()], &[binary])
        })?;
        self.build(source, &mut program, &[])
    }

    fn launch(
        &self,
        kernel: &Handle,
        arguments: &[u8],
        buffers: &[Region],
        grid: [u32; 3],
    ) -> Result<()> {
        let Kernel { object, signature } = own(kernel);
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
        let event = unsafe {
            self.queue.enqueue_nd_range_kernel(
                object.get(),
                3,
                null(),
                global.as_ptr(),
                local.as_ptr(),
                &[],
            )
        };
        drop(object);
        // A kernel that needs many registers may get fewer threads than the device has.
        let is_too_large = matches!(event, Err(ClError(error_codes::CL_INVALID_WORK_GROUP_SIZE)));
        ensure!(
            !is_too_large,
            Unsupported,
            "the driver cannot run it in workgroups of {local:?}; use smaller ones"
        );
        let event = check(event)?;

        let mut in_flight = self.in_flight.lock();
        in_flight.push_back(event);
        let overdue = (in_flight.len() > IN_FLIGHT).then(|| in_flight.pop_front()).flatten();
        drop(in_flight);
        let groups = grid.iter().map(|&count| u64::from(count)).product::<u64>() + LAUNCH_GROUPS;
        if self.unsent.fetch_add(groups, Relaxed) + groups >= FULL_GROUPS {
            self.unsent.store(0, Relaxed);
            check(self.queue.flush())?;
        }
        overdue.map_or(Ok(()), |event| check(event.wait()))
    }

    fn clear(&self, Region { buffer, offset, bytes }: Region) -> Result<()> {
        let (queue, buffer, zero) =
            (self.queue.get(), own::<Buffer>(buffer).get(), std::ptr::from_ref(&0u8).cast());
        // SAFETY: the driver checks the range, and copies the pattern.
        let event = unsafe {
            command_queue::enqueue_fill_buffer(queue, buffer, zero, 1, offset, bytes, 0, null())
        };
        check(event).map(|event| drop(Event::new(event)))
    }

    fn synchronize(&self) -> Result<()> {
        let ended = std::mem::take(&mut *self.in_flight.lock());
        check(self.queue.finish()).map(|()| drop(ended))
    }

    fn time(&self, queue: &mut dyn FnMut()) -> Result<Duration> {
        let start = self.marker()?;
        queue();
        let end = self.marker()?;
        check(end.wait())?;
        let [start, end] = [start, end].map(|event| check(event.profiling_command_end()));
        Ok(Duration::from_nanos(end?.saturating_sub(start?)))
    }
}

impl Drop for OpenCl {
    /// Some drivers crash if the process ends while they compile or run what was queued.
    fn drop(&mut self) {
        let _ = self.queue.finish();
    }
}
