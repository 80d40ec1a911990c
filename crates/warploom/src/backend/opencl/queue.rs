//! A command queue, and what keeps the host from running far ahead of it.

use std::collections::VecDeque;
use std::ptr::null;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use opencl3::command_queue::{self, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PROPERTIES};
use opencl3::context::Context;
use opencl3::event::{CL_COMPLETE, Event};
use opencl3::types::{cl_command_queue, cl_event, cl_int};
use parking_lot::Mutex;

use super::{check, stamp};
use crate::backend::Priority;
use crate::error::Result;

/// The launches that may be running or waiting, before another waits for the oldest.
const IN_FLIGHT: usize = 1024;

/// Sending the queue to the device costs more than a launch, so it waits for this many workgroups.
const FULL_GROUPS: u64 = 4096;

/// The workgroups that a launch itself counts for.
const LAUNCH_GROUPS: u64 = 64;

/// Of `cl_khr_priority_hints`.
const QUEUE_PRIORITY: u64 = 0x1096;

/// In order, so that what is queued runs as it was given.
pub(super) struct Queue {
    pub(super) raw: cl_command_queue,
    /// The launches since the last mark.
    in_flight: Mutex<VecDeque<Arc<Event>>>,
    /// The workgroups that were queued since the queue was last sent.
    unsent: AtomicU64,
}

// SAFETY: a queue is thread-safe.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

/// A marker, with the launches just before it: it may complete although one of those failed.
pub(super) struct Mark {
    pub(super) event: Arc<Event>,
    launches: VecDeque<Arc<Event>>,
}

impl Queue {
    /// The device is the context's one. It is given a priority only if it takes them.
    pub(super) fn new(context: &Context, priority: Option<Priority>) -> Result<Self> {
        let (device, flags) = (context.default_device(), CL_QUEUE_PROFILING_ENABLE);
        let level = |priority| match priority {
            Priority::High => 1,
            Priority::Normal => 2,
            Priority::Low => 4,
        };
        // SAFETY: the device is the context's, and the list ends in a zero.
        let raw = check(unsafe {
            match priority.map(level) {
                Some(level) => {
                    let list = [CL_QUEUE_PROPERTIES.into(), flags, QUEUE_PRIORITY, level, 0];
                    let create = command_queue::create_command_queue_with_properties;
                    create(context.get(), device, list.as_ptr())
                }
                // Its successor needs OpenCL 2.0.
                #[allow(deprecated)]
                None => command_queue::create_command_queue(context.get(), device, flags),
            }
        })?;
        Ok(Self { raw, in_flight: Mutex::default(), unsent: 0.into() })
    }

    /// Takes note of a launch of this many workgroups.
    pub(super) fn launched(&self, event: Arc<Event>, groups: u64) -> Result<()> {
        let mut in_flight = self.in_flight.lock();
        in_flight.push_back(event);
        let overdue = (in_flight.len() > IN_FLIGHT).then(|| in_flight.pop_front()).flatten();
        drop(in_flight);
        let groups = groups + LAUNCH_GROUPS;
        if self.unsent.fetch_add(groups, Relaxed) + groups >= FULL_GROUPS {
            self.send()?;
        }
        overdue.map_or(Ok(()), |event| check(event.wait()))
    }

    pub(super) fn send(&self) -> Result<()> {
        self.unsent.store(0, Relaxed);
        check(command_queue::flush(self.raw))
    }

    /// A marker that the device has not been sent yet.
    pub(super) fn marker(&self) -> Result<Arc<Event>> {
        // SAFETY: it waits for no event.
        event(unsafe { command_queue::enqueue_marker_with_wait_list(self.raw, 0, null()) })
    }

    pub(super) fn mark(&self) -> Result<Mark> {
        let launches = std::mem::take(&mut *self.in_flight.lock());
        let event = self.marker()?;
        // Another queue may wait only for what has been sent.
        self.send().map(|()| Mark { event, launches })
    }

    pub(super) fn finish(&self) -> Result<()> {
        check(command_queue::finish(self.raw))
    }
}

/// Owns the event that a command gave.
pub(super) fn event(queued: Result<cl_event, cl_int>) -> Result<Arc<Event>> {
    check(queued).map(Event::new).map(Arc::new).inspect(stamp::note)
}

/// Whether the event's command has ended, which it has if the call `waits`.
pub(super) fn has_ended(event: &Event, waits: bool) -> Result<bool> {
    if waits {
        check(event.wait())?;
    }
    match check(event.command_execution_status())?.0 {
        failure @ ..0 => check(Err(failure)),
        status => Ok(status == CL_COMPLETE),
    }
}

impl Mark {
    pub(super) fn has_passed(&self, waits: bool) -> Result<bool> {
        if !has_ended(&self.event, waits)? {
            return Ok(false);
        }
        self.launches.iter().try_for_each(|it| has_ended(it, false).map(drop)).map(|()| true)
    }
}

impl Drop for Queue {
    /// Some drivers crash if the process ends while they compile or run what was queued.
    fn drop(&mut self) {
        let _ = self.finish();
        // SAFETY: nothing is left to use it.
        let _ = unsafe { command_queue::release_command_queue(self.raw) };
    }
}
