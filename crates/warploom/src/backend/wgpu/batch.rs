//! Commands waiting to be submitted. A submission costs as much as several launches, so small
//! launches share one; a large one goes at once, so that the GPU does not idle.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::pipeline::Kernel;
use super::stamp::{Place, Sheet, Spares, Stamp};
use crate::backend::{Handle, Region, own};

/// The most bytes of arguments that a launch has, which is the size of their binding.
pub(super) const ARGUMENT_BYTES: usize = 4096;

/// The bytes of arguments, at one aligned slot or more for each launch, that fill a batch.
const FULL_BYTES: usize = 32 << 10;

/// The workgroups that fill a batch.
const FULL_GROUPS: u64 = 4096;

/// The submissions that may be running or waiting, before a launch waits for the oldest.
const IN_FLIGHT: usize = 16;

/// A kernel and its buffers, by address. The bind group keeps the objects alive, and the map
/// holds their handles, so no address is reused while it is a key.
type Bindings = SmallVec<[usize; 13]>;

pub(super) struct Batch {
    device: wgpu::Device,
    queue: wgpu::Queue,
    // Declared before the encoder, since it must end first.
    pass: Option<wgpu::ComputePass<'static>>,
    /// The timestamp that the open pass will write when it ends.
    end_of_pass: Option<Stamp>,
    encoder: Option<wgpu::CommandEncoder>,
    /// The launches' arguments, written to `uniforms` just ahead of the submission.
    arguments: Vec<u8>,
    uniforms: wgpu::Buffer,
    alignment: usize,
    bind_groups: FxHashMap<Bindings, (wgpu::BindGroup, Vec<Handle>)>,
    groups: u64,
    /// While a timer is open, size alone submits nothing: the gap would be timed too.
    timers: usize,
    sheet: Option<Sheet>,
    spares: Spares,
    place: Place,
    submitted: VecDeque<wgpu::SubmissionIndex>,
}

impl Batch {
    pub(super) fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let uniforms = device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("arguments"),
            size: (FULL_BYTES + ARGUMENT_BYTES) as u64,
            usage: wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        Self {
            device: device.clone(),
            queue: queue.clone(),
            pass: None,
            end_of_pass: None,
            encoder: None,
            arguments: Vec::new(),
            uniforms,
            alignment: device.limits().min_uniform_buffer_offset_alignment as usize,
            bind_groups: FxHashMap::default(),
            groups: 0,
            timers: 0,
            sheet: None,
            spares: Spares::default(),
            place: Place::default(),
            submitted: VecDeque::new(),
        }
    }

    /// The encoder, for a command outside a compute pass.
    pub(super) fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.end_pass();
        self.place.commands += 1;
        self.encoder.get_or_insert_with(|| self.device.create_command_encoder(&Default::default()))
    }

    fn end_pass(&mut self) {
        (self.pass, self.end_of_pass) = (None, None);
    }

    /// The open pass or a new one, which the caller puts back.
    fn take_pass(&mut self) -> wgpu::ComputePass<'static> {
        self.pass.take().unwrap_or_else(|| {
            self.encoder().begin_compute_pass(&Default::default()).forget_lifetime()
        })
    }

    pub(super) fn launch(
        &mut self,
        kernel: &Handle,
        arguments: &[u8],
        buffers: &[Region],
        [x, y, z]: [u32; 3],
    ) {
        let offset = self.arguments.len();
        self.arguments.extend_from_slice(arguments);
        self.arguments.resize(self.arguments.len().next_multiple_of(self.alignment), 0);

        let mut pass = self.take_pass();
        pass.set_pipeline(&own::<Kernel>(kernel).pipeline);
        pass.set_bind_group(0, self.bind_group(kernel, buffers), &[offset as u32]);
        pass.dispatch_workgroups(x, y, z);
        self.pass = Some(pass);

        self.place.commands += 1;
        self.groups += u64::from(x) * u64::from(y) * u64::from(z);
        if self.is_full() {
            self.submit();
        }
    }

    fn is_full(&self) -> bool {
        self.arguments.len() >= FULL_BYTES || (self.groups >= FULL_GROUPS && self.timers == 0)
    }

    /// The first of two timestamps. That is `last` if nothing has come since, not even a submission, after
    /// which the device takes some 20 us to go on.
    pub(super) fn start_timer(&mut self, last: Option<&Stamp>) -> Stamp {
        self.timers += 1;
        match last.filter(|last| last.place == self.place) {
            Some(last) => last.clone(),
            None if self.pass.is_some() => self.stamp(),
            None => {
                let [start, end] = self.stamped_pass();
                self.end_of_pass = Some(end);
                start
            }
        }
    }

    /// Once the first timestamp is on its way, the second must not wait for a later submission.
    pub(super) fn stop_timer(&mut self, start: Stamp) -> [Stamp; 2] {
        self.timers -= 1;
        let mut end = match self.end_of_pass.take() {
            Some(end) => {
                self.end_pass();
                end
            }
            None => self.stamp(),
        };
        end.place = self.place;
        if self.is_full() || start.place.submissions < self.place.submissions {
            self.submit();
        }
        [start, end]
    }

    fn stamp(&mut self) -> Stamp {
        if !self.device.features().contains(wgpu::Features::TIMESTAMP_QUERY_INSIDE_PASSES) {
            // The end of an empty pass, which costs the device and the host several times as much.
            let [end] = self.stamped_pass();
            self.end_pass();
            return end;
        }
        let [stamp] = self.stamps(|batch, query_set, slot| {
            let mut pass = batch.take_pass();
            pass.write_timestamp(query_set, slot);
            batch.pass = Some(pass);
        });
        stamp
    }

    /// Opens a pass with a timestamp at its end, or at both ends. wgpu then resets the two at once, ahead of the work.
    fn stamped_pass<const N: usize>(&mut self) -> [Stamp; N] {
        self.stamps(|batch, query_set, slot| {
            let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: (N == 2).then_some(slot),
                end_of_pass_write_index: Some(slot + N as u32 - 1),
            });
            let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
            batch.pass = Some(batch.encoder().begin_compute_pass(&descriptor).forget_lifetime());
        })
    }

    fn stamps<const N: usize>(
        &mut self,
        write: impl FnOnce(&mut Self, &wgpu::QuerySet, u32),
    ) -> [Stamp; N] {
        if self.sheet.as_ref().is_some_and(|sheet| sheet.room() < N as u32) {
            self.close_sheet();
        }
        let mut sheet = self.sheet.take().unwrap_or_else(|| Sheet::new(&self.device, &self.spares));
        let stamps = sheet.stamps(self.place, |query_set, slot| write(self, query_set, slot));
        self.sheet = Some(sheet);
        stamps
    }

    /// Has all timestamps so far become readable when the next submission ends.
    pub(super) fn close_sheet(&mut self) {
        if let Some(sheet) = self.sheet.take() {
            sheet.close(self.spares.clone(), self.encoder());
        }
    }

    fn bind_group(&mut self, kernel: &Handle, buffers: &[Region]) -> &wgpu::BindGroup {
        let address = |handle: &Handle| Arc::as_ptr(handle).addr();
        let regions =
            buffers.iter().flat_map(|region| [address(region.buffer), region.offset, region.bytes]);
        let key = regions.chain([address(kernel)]).collect();
        let create = || {
            let regions =
                buffers.iter().map(|region| (own(region.buffer), region.offset, region.bytes));
            let entry = |((buffer, offset, bytes), binding)| wgpu::BindGroupEntry {
                binding,
                resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                    buffer,
                    offset: offset as u64,
                    size: NonZeroU64::new(bytes as u64),
                }),
            };
            let all = [(&self.uniforms, 0, ARGUMENT_BYTES)].into_iter().chain(regions);
            let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &own::<Kernel>(kernel).layout,
                entries: &all.zip(0..).map(entry).collect::<Vec<_>>(),
            });
            (group, buffers.iter().map(|region| region.buffer).chain([kernel]).cloned().collect())
        };
        &self.bind_groups.entry(key).or_insert_with(create).0
    }

    /// Submits the waiting commands, if there are any.
    pub(super) fn flush(&mut self) {
        if self.encoder.is_some() {
            self.submit();
        }
    }

    /// Submits the waiting commands and the queue's pending writes. If that fails, the device's
    /// error handler hears why.
    pub(super) fn submit(&mut self) -> Option<wgpu::SubmissionIndex> {
        self.end_pass();
        if !self.arguments.is_empty() {
            self.queue.write_buffer(&self.uniforms, 0, &self.arguments);
        }
        let index = self.queue.submit(self.encoder.take().map(wgpu::CommandEncoder::finish));
        self.arguments.clear();
        self.bind_groups.clear();
        self.groups = 0;
        self.place.submissions += 1;
        self.submitted.extend(index.clone());
        index
    }

    /// The submission to wait for, when too many are in flight.
    pub(super) fn overdue(&mut self) -> Option<wgpu::SubmissionIndex> {
        let excess = self.submitted.len().saturating_sub(IN_FLIGHT);
        self.submitted.drain(..excess).next_back()
    }
}
