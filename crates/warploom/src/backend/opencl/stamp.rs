//! Timestamps. Each command's own event has them, so they add nothing to a queue.

use std::cell::RefCell;
use std::sync::Arc;

use opencl3::event::Event;

use super::check;
use super::queue::{Queue, has_ended};
use crate::error::Result;

thread_local! {
    /// While this thread's commands are being timed, their events.
    static TIMED: RefCell<Option<Vec<Arc<Event>>>> = const { RefCell::new(None) };
}

pub(super) enum Stamp {
    Start(Arc<Event>),
    End(Arc<Event>),
}

/// Takes note of a command that this thread has queued.
pub(super) fn note(event: &Arc<Event>) {
    // It fails only while the thread is ending, when nothing is timed.
    let _ = TIMED.try_with(|timed| timed.borrow_mut().as_mut().map(|it| it.push(event.clone())));
}

/// The start of the first command that `work` queues, and the end of its last.
pub(super) fn stamped(queue: &Queue, work: &mut dyn FnMut()) -> Result<[Stamp; 2]> {
    TIMED.set(Some(Vec::new()));
    work();
    Ok(match TIMED.take().as_deref() {
        Some(events @ [first, ..]) => {
            [Stamp::Start(first.clone()), Stamp::End(events[events.len() - 1].clone())]
        }
        _ => queue.marker().map(|marker| [Stamp::End(marker.clone()), Stamp::End(marker)])?,
    })
}

impl Stamp {
    pub(super) fn is_readable(&self, waits: bool) -> Result<bool> {
        let (Self::Start(event) | Self::End(event)) = self;
        has_ended(event, waits)
    }

    pub(super) fn nanoseconds(&self) -> Result<u64> {
        check(match self {
            Self::Start(event) => event.profiling_command_start(),
            Self::End(event) => event.profiling_command_end(),
        })
    }
}
