//! Timestamp queries. Reading them back costs a copy and a mapping, so many share one sheet.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use wgpu::{BufferUsages, CommandEncoder, QUERY_SIZE};

use super::driver_error;
use crate::error::Result;

const SLOTS: u32 = 256;

/// Set once the sheet's queries have run and been read.
type Ticks = Arc<OnceLock<Result<Vec<u64>>>>;

/// What a sheet is made of. Making these holds the device up, so they are used again.
pub(super) struct Parts {
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    staging: wgpu::Buffer,
}

pub(super) type Spares = Arc<Mutex<Vec<Parts>>>;

pub(super) struct Sheet {
    parts: Parts,
    used: u32,
    ticks: Ticks,
}

/// How much the queue had been given at some point.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Place {
    pub(super) commands: u64,
    pub(super) submissions: u64,
}

#[derive(Clone)]
pub(super) struct Stamp {
    ticks: Ticks,
    slot: u32,
    pub(super) place: Place,
}

impl Parts {
    fn new(device: &wgpu::Device) -> Self {
        let (label, size) = (None, u64::from(SLOTS * QUERY_SIZE));
        let buffer = |usage| {
            device.create_buffer(&wgpu::BufferDescriptor {
                label,
                size,
                usage,
                mapped_at_creation: false,
            })
        };
        let descriptor =
            wgpu::QuerySetDescriptor { label, ty: wgpu::QueryType::Timestamp, count: SLOTS };
        Self {
            queries: device.create_query_set(&descriptor),
            resolved: buffer(BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC),
            staging: buffer(BufferUsages::MAP_READ | BufferUsages::COPY_DST),
        }
    }
}

impl Sheet {
    pub(super) fn new(device: &wgpu::Device, spares: &Spares) -> Self {
        let spare = spares.lock().pop();
        Self {
            parts: spare.unwrap_or_else(|| Parts::new(device)),
            used: 0,
            ticks: Ticks::default(),
        }
    }

    pub(super) fn room(&self) -> u32 {
        SLOTS - self.used
    }

    /// The next slots, which `write` has the device fill. It is given the first.
    pub(super) fn stamps<const N: usize>(
        &mut self,
        place: Place,
        write: impl FnOnce(&wgpu::QuerySet, u32),
    ) -> [Stamp; N] {
        write(&self.parts.queries, self.used);
        std::array::from_fn(|_| {
            self.used += 1;
            Stamp { ticks: self.ticks.clone(), slot: self.used - 1, place }
        })
    }

    /// Has the timestamps read back when the encoder's commands have run.
    pub(super) fn close(self, spares: Spares, encoder: &mut CommandEncoder) {
        let (Self { parts, used, ticks }, mode) = (self, wgpu::MapMode::Read);
        encoder.resolve_query_set(&parts.queries, 0..used, &parts.resolved, 0);
        encoder.copy_buffer_to_buffer(
            &parts.resolved,
            0,
            &parts.staging,
            0,
            u64::from(used * QUERY_SIZE),
        );
        let reading = Reading(ticks);
        encoder.map_buffer_on_submit(&parts.staging.clone(), mode, .., move |mapped| {
            let view = || parts.staging.get_mapped_range(..).map_err(driver_error);
            let bytes = mapped.map_err(driver_error).and_then(|()| view());
            let ticks = bytes.map(|bytes| bytemuck::pod_collect_to_vec(&bytes[..]));
            if ticks.is_ok() {
                parts.staging.unmap();
                spares.lock().push(parts);
            }
            reading.end(ticks);
        });
    }
}

/// Sets the ticks even if a failed submission drops it unused, so that nobody waits for ever.
struct Reading(Ticks);

impl Reading {
    fn end(&self, ticks: Result<Vec<u64>>) {
        self.0.get_or_init(|| ticks);
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        self.end(Err(driver_error("the timestamps were lost")));
    }
}

impl Stamp {
    pub(super) fn is_readable(&self) -> bool {
        self.ticks.get().is_some()
    }

    /// Its submission has ended, but another thread's poll may still be reading it.
    pub(super) fn ticks(&self) -> Result<u64> {
        self.ticks.wait().as_ref().map(|ticks| ticks[self.slot as usize]).map_err(Clone::clone)
    }
}
