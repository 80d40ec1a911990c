//! What a driver's queues are made with, and given.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Handle, Region};
use crate::error::{Bytes, Result, error};

/// How urgent work is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Work that can wait.
    Low,
    /// That of a device's default stream.
    #[default]
    Normal,
    /// Work that goes first.
    High,
}

impl Priority {
    /// Its number for CUDA or HIP, where the more urgent is the smaller.
    pub(super) fn within(self, least: i32, greatest: i32) -> i32 {
        match self {
            Self::Low => least,
            Self::Normal => (least - 1).max(greatest),
            Self::High => greatest,
        }
    }
}

/// The host's memory, with any content, in which a queue's copies can start or end.
pub(crate) struct Pinned {
    pub(crate) start: NonNull<u8>,
    pub(crate) bytes: usize,
    _owner: Handle,
}

// SAFETY: it is plain memory, and whoever has it says who may touch it.
unsafe impl Send for Pinned {}
// SAFETY: as above.
unsafe impl Sync for Pinned {}

impl Pinned {
    /// `start` is aligned for any element, and is valid for `bytes` until `owner` is dropped.
    pub(super) fn new(start: *mut u8, bytes: usize, owner: Handle) -> Result<Self> {
        let start = NonNull::new(start).ok_or_else(|| error!(Driver, "it pinned no memory"))?;
        Ok(Self { start, bytes, _owner: owner })
    }

    /// For a driver that takes any memory.
    pub(super) fn ordinary(bytes: usize) -> Result<Self> {
        let mut words: Vec<u64> = bytemuck::try_zeroed_vec(bytes.div_ceil(8))
            .map_err(|()| error!(OutOfMemory, "the host is out of memory for {}", Bytes(bytes)))?;
        Self::new(words.as_mut_ptr().cast(), bytes, Arc::new(words))
    }
}

/// A buffer, by its place in a list, then an offset and a size in bytes.
pub(crate) type Bindings = SmallVec<[[usize; 3]; 4]>;

/// A launch that is kept to be made again.
pub(crate) struct Command {
    pub(crate) kernel: Handle,
    pub(crate) arguments: Vec<u8>,
    pub(crate) bindings: Bindings,
    pub(crate) grid: [u32; 3],
}

impl Command {
    pub(crate) fn regions<'a>(&self, buffers: &[Region<'a>]) -> SmallVec<[Region<'a>; 4]> {
        let part = |&[buffer, offset, bytes]: &[usize; 3]| buffers[buffer].part(offset, bytes);
        self.bindings.iter().map(part).collect()
    }
}

/// Launches that run in order, on buffers that may differ from one time to the next.
pub(crate) struct Script {
    pub(crate) commands: Vec<Command>,
    /// What the driver has made of them.
    pub(super) prepared: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Script {
    pub(crate) fn new(commands: Vec<Command>) -> Self {
        Self { commands, prepared: Mutex::default() }
    }
}
