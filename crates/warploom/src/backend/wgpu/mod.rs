//! Vulkan, Metal and DX12, through wgpu, which has one queue.

mod adapter;
mod batch;
mod link;
#[cfg(target_vendor = "apple")]
mod metal;
mod pipeline;
mod stamp;
#[cfg(any(windows, target_os = "linux", target_os = "android"))]
mod vulkan;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wgpu::{BufferUsages, Features};

pub(super) use self::adapter::find;
use self::batch::{ARGUMENT_BYTES, Batch};
use self::link::Link;
use self::pipeline::Kernel;
use self::stamp::Stamp;
use super::{
    Backend, Code, Cooperative, DeviceInfo, Driver, Handle, Limits, Memory, Region, Source, own,
};
use crate::error::{Bytes, Error, Result, ensure, error};

/// The most that one staging buffer carries.
const CHUNK: usize = 16 << 20;

/// wgpu copies whole words.
const WORD: usize = wgpu::COPY_BUFFER_ALIGNMENT as usize;

struct Wgpu {
    info: DeviceInfo,
    batch: Mutex<Batch>,
    link: Arc<Link>,
}

impl Drop for Wgpu {
    /// The link stays, and would hold on to the buffers of work that it has not seen end.
    fn drop(&mut self) {
        let _ = self.synchronize();
    }
}

fn driver_error(cause: impl std::fmt::Display) -> Error {
    error!(Driver, "{cause}")
}

impl Wgpu {
    fn open(adapter: &wgpu::Adapter, info: DeviceInfo) -> Result<Self> {
        let link = Link::take(adapter, &info)?;
        Ok(Self { info, batch: Mutex::new(Batch::new(&link.device, &link.queue)), link })
    }

    /// Runs `create`, and reports its errors here instead of as a failure of the device.
    fn scoped<T>(&self, create: impl FnOnce() -> Result<T>) -> Result<T> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let [first, second, third] = [OutOfMemory, Validation, Internal]
            .map(|filter| self.link.device.push_error_scope(filter));
        let created = create();
        let caught = [third, second, first].map(|scope| pollster::block_on(scope.pop()));
        match caught.into_iter().flatten().next_back() {
            None => created,
            Some(wgpu::Error::OutOfMemory { .. }) => {
                Err(error!(OutOfMemory, "the driver has too little free memory"))
            }
            Some(cause) => created.and(Err(driver_error(cause))),
        }
    }

    fn buffer(&self, bytes: usize, usage: BufferUsages) -> Result<wgpu::Buffer> {
        let descriptor = wgpu::BufferDescriptor {
            label: None,
            size: bytes as u64,
            usage,
            mapped_at_creation: false,
        };
        self.scoped(|| Ok(self.link.device.create_buffer(&descriptor)))
    }

    /// Records commands, and then waits outside the lock if too much is in flight.
    fn record<T>(&self, commands: impl FnOnce(&mut Batch) -> T) -> Result<T> {
        let mut batch = self.batch.lock();
        let outcome = commands(&mut batch);
        let overdue = batch.overdue();
        drop(batch);
        overdue.map_or_else(|| self.health(), |submission| self.wait(Some(submission)))?;
        Ok(outcome)
    }

    fn health(&self) -> Result<()> {
        self.link.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Whether that submission, or else the last, has ended within the time.
    fn poll(
        &self,
        submission_index: Option<wgpu::SubmissionIndex>,
        timeout: Option<Duration>,
    ) -> Result<bool> {
        self.health()?;
        // wgpu panics if the device is lost meanwhile.
        let poll = || self.link.device.poll(wgpu::PollType::Wait { submission_index, timeout });
        let polled = catch_unwind(AssertUnwindSafe(poll));
        let lost =
            |_| self.link.failure.get_or_init(|| error!(Driver, "the device was lost")).clone();
        self.health().and(match polled.map_err(lost)? {
            Err(wgpu::PollError::Timeout) => Ok(false),
            polled => polled.map(|_| true).map_err(driver_error),
        })
    }

    fn wait(&self, submission: Option<wgpu::SubmissionIndex>) -> Result<()> {
        self.poll(submission, None).map(drop)
    }

    fn synchronize(&self) -> Result<()> {
        let submission = self.batch.lock().submit();
        self.wait(submission)
    }

    /// Reads bytes from any offset, through a staging buffer.
    fn read(&self, from: &wgpu::Buffer, offset: usize, into: &mut [u8]) -> Result<()> {
        let skip = offset % WORD;
        let bytes = (skip + into.len()).next_multiple_of(WORD);
        let staging = self.buffer(bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        let mut batch = self.batch.lock();
        batch.encoder().copy_buffer_to_buffer(
            from,
            (offset - skip) as u64,
            &staging,
            0,
            bytes as u64,
        );
        let submission = batch.submit();
        drop(batch);

        let (sender, mapped) = mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, .., move |outcome| drop(sender.send(outcome)));
        self.wait(submission)?;
        // Another thread's poll may be the one that runs the callback.
        mapped.recv().map_err(driver_error)?.map_err(driver_error)?;
        into.copy_from_slice(
            &staging.get_mapped_range(..).map_err(driver_error)?[skip..][..into.len()],
        );
        Ok(())
    }

    fn build(
        &self,
        source: &Source,
        data: Option<&[u8]>,
    ) -> Result<(Handle, Option<wgpu::PipelineCache>)> {
        self.scoped(|| {
            let descriptor = wgpu::PipelineCacheDescriptor { label: None, data, fallback: false };
            let cache = self.link.device.features().contains(Features::PIPELINE_CACHE).then(|| {
                // SAFETY: the data is what `get_data` gave; the cache verifies what it reads back.
                unsafe { self.link.device.create_pipeline_cache(&descriptor) }
            });
            // naga's writers panic on some valid programs.
            let kernel = catch_unwind(AssertUnwindSafe(|| {
                Kernel::new(&self.link.device, source, cache.as_ref())
            }));
            let kernel =
                kernel.map_err(|_| error!(Driver, "naga cannot translate it for this driver"))?;
            Ok((Arc::new(kernel?) as Handle, cache))
        })
    }
}

impl Memory for Wgpu {
    /// wgpu's rule against reading and writing one buffer in a launch ignores ranges.
    fn splits(&self) -> bool {
        false
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        let most = self.link.device.limits().max_buffer_size as usize;
        ensure!(bytes <= most, OutOfMemory, "a buffer holds at most {}", Bytes(most));
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        // A dropped buffer's memory returns only once the work that uses it has ended.
        let retry = |_| self.synchronize().and_then(|()| self.buffer(bytes, usage));
        Ok(Arc::new(self.buffer(bytes, usage).or_else(retry)?))
    }

    unsafe fn upload(&self, _: &Handle, to: Region, from: *const u8) -> Result<()> {
        // SAFETY: the caller vouches for the bytes.
        let data = unsafe { std::slice::from_raw_parts(from, to.bytes) };
        for (index, chunk) in data.chunks(CHUNK).enumerate() {
            let (words, rest) = chunk.split_at(chunk.len() / WORD * WORD);
            let mut last = [0; WORD];
            last[..rest.len()].copy_from_slice(rest);
            let (buffer, offset) = (own(to.buffer), (to.offset + index * CHUNK) as u64);
            self.record(|batch| {
                // The queue's writes run ahead of the next submission, and the waiting commands
                // may still read what the buffer held before.
                batch.flush();
                self.link.queue.write_buffer(buffer, offset, words);
                if !rest.is_empty() {
                    self.link.queue.write_buffer(buffer, offset + words.len() as u64, &last);
                }
                batch.encoder();
            })?;
        }
        Ok(())
    }

    unsafe fn download(&self, _: &Handle, from: Region, to: *mut u8) -> Result<()> {
        // SAFETY: the caller vouches for the bytes.
        let into = unsafe { std::slice::from_raw_parts_mut(to, from.bytes) };
        let mut chunks = into.chunks_mut(CHUNK).enumerate();
        chunks.try_for_each(|(index, chunk)| {
            self.read(own(from.buffer), from.offset + index * CHUNK, chunk)
        })
    }

    fn copy(&self, _: &Handle, from: Region, to: Region) -> Result<()> {
        let (source, target, bytes) = (own(from.buffer), own(to.buffer), from.bytes as u64);
        let (start, end) = (from.offset as u64, to.offset as u64);
        self.record(|batch| {
            batch.encoder().copy_buffer_to_buffer(source, start, target, end, bytes)
        })
    }

    fn mark(&self, _: &Handle) -> Result<Handle> {
        let submission = self.batch.lock().submit();
        self.health().map(|()| Arc::new(submission) as Handle)
    }

    fn has_passed(&self, mark: &Handle, waits: bool) -> Result<bool> {
        let submission = own::<Option<wgpu::SubmissionIndex>>(mark).clone();
        self.poll(submission, (!waits).then_some(Duration::ZERO))
    }

    fn stamped(
        &self,
        _: &Handle,
        last: Option<Handle>,
        work: &mut dyn FnMut(),
    ) -> Result<[Handle; 2]> {
        let has_stamps = self.link.device.features().contains(Features::TIMESTAMP_QUERY);
        // Apple's GPUs stamp only passes, and give zero for an empty one. So the host waits, and reads its clock.
        if !has_stamps || self.info.driver == Driver::Metal {
            let now = || self.synchronize().map(|()| Arc::new(Instant::now()) as Handle);
            let start = now()?;
            work();
            return Ok([start, now()?]);
        }
        let start = self.batch.lock().start_timer(last.as_ref().map(own));
        work();
        let stamps = self.record(|batch| batch.stop_timer(start))?;
        Ok(stamps.map(|stamp| Arc::new(stamp) as Handle))
    }

    fn is_stamped(&self, stamp: &Handle, waits: bool) -> Result<bool> {
        let Some(stamp) = stamp.downcast_ref::<Stamp>() else { return Ok(true) };
        if waits && !stamp.is_readable() {
            self.batch.lock().close_sheet();
            self.synchronize()?;
        }
        self.health().map(|()| waits || stamp.is_readable())
    }

    fn between(&self, from: &Handle, to: &Handle) -> Result<f64> {
        if let [Some(&from), Some(&to)] = [from, to].map(|it| it.downcast_ref::<Instant>()) {
            return Ok((to - from).as_secs_f64() - (from - to).as_secs_f64());
        }
        let [from, to] = [from, to].map(|stamp| own::<Stamp>(stamp).ticks());
        let ticks = to?.wrapping_sub(from?) as i64 as f64;
        Ok(ticks * f64::from(self.link.queue.get_timestamp_period()) / 1e9)
    }
}

impl Backend for Wgpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn limits(&self) -> Limits {
        let (limits, features) = (self.link.device.limits(), self.link.device.features());
        let workgroup = [
            limits.max_compute_workgroup_size_x,
            limits.max_compute_workgroup_size_y,
            limits.max_compute_workgroup_size_z,
        ];
        let needed = Features::EXPERIMENTAL_COOPERATIVE_MATRIX | Features::SHADER_F16;
        let is_proven = self.info.driver == Driver::Vulkan
            && matches!(self.info.vendor.as_deref(), Some("NVIDIA" | "Mesa"));
        Limits {
            workgroup: workgroup
                .map(|side| side.min(limits.max_compute_invocations_per_workgroup) as usize),
            shared_bytes: limits.max_compute_workgroup_storage_size as usize,
            groups: limits.max_compute_workgroups_per_dimension as usize,
            // On Metal the arguments take one of the same slots.
            bindings: (limits.max_buffers_and_acceleration_structures_per_shader_stage - 1)
                .min(limits.max_storage_buffers_per_shader_stage) as usize,
            binding_bytes: limits.max_storage_buffer_binding_size as usize,
            argument_bytes: ARGUMENT_BYTES,
            wide_index: false,
            unrolls_freely: false,
            takes_f16: features.contains(Features::SHADER_F16),
            subgroup_barrier: features.contains(Features::SUBGROUP_BARRIER),
            cooperative: Cooperative::of(&self.info, is_proven)
                .filter(|_| features.contains(needed)),
            ..Limits::of(&self.info)
        }
    }

    /// A pipeline cache is keyed by the shader inside, so another naga's output only misses.
    fn compiler_input(&self, source: &Source) -> Result<String> {
        Ok(match &source.code {
            Code::Wgsl(shader) => shader.origin().into(),
            Code::Native(unit) => unit.to_string(),
        })
    }

    fn compile(&self, source: &Source) -> Result<(Handle, Option<Vec<u8>>)> {
        let (kernel, cache) = self.build(source, None)?;
        Ok((kernel, cache.and_then(|cache| cache.get_data())))
    }

    fn load(&self, source: &Source, binary: &[u8]) -> Result<Handle> {
        Ok(self.build(source, Some(binary))?.0)
    }

    fn launch(
        &self,
        _: &Handle,
        kernel: &Handle,
        arguments: &[u8],
        buffers: &[Region],
        grid: [u32; 3],
    ) -> Result<()> {
        self.record(|batch| batch.launch(kernel, arguments, buffers, grid))
    }

    fn clear(&self, _: &Handle, region: Region) -> Result<()> {
        let (offset, bytes) = (region.offset as u64, Some(region.bytes as u64));
        self.record(|batch| batch.encoder().clear_buffer(own(region.buffer), offset, bytes))
    }
}
