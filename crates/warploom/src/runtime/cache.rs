//! The kernel cache: loaded kernels in memory, in front of binaries on disk.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::DiskCache;
use crate::backend::{Backend, Handle, Source};
use crate::error::Result;

/// How many kernels a device has run, and where they came from. The CPU compiles nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelStats {
    /// Kernels launched; on the CPU, fused passes run.
    pub launches: u64,
    /// Kernels compiled from source.
    pub compiled: u64,
    /// Kernels loaded from the [`DiskCache`].
    pub loaded: u64,
    /// The time spent compiling and loading.
    pub compile_time: Duration,
}

/// Threads that want one kernel wait on its slot, and hold up no other.
type Slot = Arc<OnceLock<Result<Handle>>>;

pub(crate) struct KernelCache {
    slots: Mutex<FxHashMap<Box<[u8]>, Slot>>,
    disk: Option<DiskCache>,
    stats: Mutex<KernelStats>,
}

impl KernelCache {
    pub(crate) fn new(disk: Option<DiskCache>) -> Self {
        Self { slots: Mutex::default(), disk, stats: Mutex::default() }
    }

    pub(crate) fn stats(&self) -> KernelStats {
        *self.stats.lock()
    }

    /// The kernel for `key`, which must determine the source. A hit never asks for the source.
    pub(crate) fn get(
        &self,
        backend: &dyn Backend,
        key: &[u8],
        source: impl FnOnce() -> Result<Source>,
    ) -> Result<Handle> {
        let mut slots = self.slots.lock();
        let slot = match slots.get(key) {
            Some(slot) => slot.clone(),
            None => slots.entry(key.into()).or_default().clone(),
        };
        drop(slots);
        let kernel = slot.get_or_init(|| self.build(backend, &source()?)).clone();
        if kernel.is_err() {
            // The cause may pass, as a lack of memory does.
            self.slots.lock().remove(key);
        }
        kernel
    }

    fn build(&self, backend: &dyn Backend, source: &Source) -> Result<Handle> {
        let (start, key) = (Instant::now(), disk_key(backend, source)?);
        let stored = self.disk.as_ref().and_then(|disk| disk.read(&key));
        let loaded = stored.and_then(|binary| backend.load(source, &binary).ok());
        let was_stored = loaded.is_some();
        let kernel = match loaded {
            Some(kernel) => kernel,
            None => {
                let (kernel, binary) = backend.compile(source)?;
                if let (Some(disk), Some(binary)) = (&self.disk, binary) {
                    // A cache that cannot be written only costs the next process some time.
                    let _ = disk.write(&key, &binary);
                }
                kernel
            }
        };
        let mut stats = self.stats.lock();
        *if was_stored { &mut stats.loaded } else { &mut stats.compiled } += 1;
        stats.compile_time += start.elapsed();
        Ok(kernel)
    }
}

fn disk_key(backend: &dyn Backend, source: &Source) -> Result<blake3::Hash> {
    let info = backend.info();
    let device = (info.driver, &info.name, &info.architecture, &info.driver_version);
    Ok(blake3::hash(format!("{device:?}\n{}", backend.compiler_input(source)?).as_bytes()))
}
