//! The loaded kernels of one device.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{CacheConfig, DiskCache, Usage};
use crate::backend::{Backend, Handle, Source};
use crate::error::Result;
use crate::runtime::{Activity, Probe};

/// How many kernels a device has run, and where they came from. The CPU compiles nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelStats {
    /// Kernels launched; on the CPU, fused passes run.
    pub launches: u64,
    /// How many times a kernel was found in memory, or already on its way there.
    pub hits: u64,
    /// How many times one was not.
    pub misses: u64,
    /// Kernels compiled from source.
    pub compiled: u64,
    /// Kernels loaded from the [`DiskCache`].
    pub loaded: u64,
    /// The time spent compiling and loading, summed over threads.
    pub compile_time: Duration,
    /// Kernels that left memory to make room.
    pub evictions: u64,
    /// Kernels that this device deleted from the disk to make room.
    pub disk_evictions: u64,
    /// The kernels in memory.
    pub cached: usize,
    /// Their size: that of their source and their binaries.
    pub cached_bytes: usize,
}

/// Threads that want one kernel wait on its slot, and hold up no other.
type Slot = Arc<OnceLock<Result<Handle>>>;

pub(crate) struct KernelCache {
    config: CacheConfig,
    disk: Option<DiskCache>,
    probe: Arc<Probe>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    ready: FxHashMap<Arc<[u8]>, (Handle, Usage)>,
    coming: FxHashMap<Box<[u8]>, Slot>,
    stats: KernelStats,
}

impl State {
    fn now(&self) -> u64 {
        self.stats.hits + self.stats.misses + self.stats.compiled + self.stats.loaded
    }

    fn hit(&mut self, key: &[u8]) -> Option<Handle> {
        let now = self.now() + 1;
        let (kernel, usage) = self.ready.get_mut(key)?;
        usage.touch(now);
        tracing::trace!(kernel = FxBuildHasher.hash_one(key), bytes = usage.bytes, "hit");
        self.stats.hits += 1;
        Some(kernel.clone())
    }
}

impl KernelCache {
    pub(crate) fn new(config: CacheConfig, disk: Option<DiskCache>, probe: Arc<Probe>) -> Self {
        Self {
            disk: disk.filter(|_| config.disk_bytes > 0),
            config,
            probe,
            state: Mutex::default(),
        }
    }

    pub(crate) fn stats(&self) -> KernelStats {
        let state = self.state.lock();
        KernelStats { cached: state.ready.len(), ..state.stats }
    }

    /// Forgets the kernels in memory. Each is unloaded once nothing else holds it.
    pub(crate) fn clear(&self) {
        let mut state = self.state.lock();
        state.stats.cached_bytes = 0;
        let kernels = std::mem::take(&mut state.ready);
        // Unloading may wait for the device.
        drop(state);
        drop(kernels);
    }

    /// The kernel for `key`, if it is in memory.
    pub(super) fn find(&self, key: &[u8]) -> Option<Handle> {
        self.state.lock().hit(key)
    }

    /// The kernel for `key`, which must determine the source. A hit never asks for the source.
    pub(crate) fn get(
        &self,
        backend: &dyn Backend,
        key: &[u8],
        source: impl FnOnce() -> Result<Source>,
    ) -> Result<Handle> {
        let mut state = self.state.lock();
        if let Some(kernel) = state.hit(key) {
            return Ok(kernel);
        }
        let is_coming = state.coming.contains_key(key);
        *if is_coming { &mut state.stats.hits } else { &mut state.stats.misses } += 1;
        let slot = state.coming.entry(key.into()).or_default().clone();
        drop(state);
        let mut evicted = Vec::new();
        let kernel = slot.get_or_init(|| {
            let built = source().and_then(|source| self.build(backend, &source));
            let mut state = self.state.lock();
            // A failure is not kept, since its cause may pass, as a lack of memory does.
            state.coming.remove(key);
            let (kernel, bytes) = built?;
            evicted = self.admit(&mut state, key, kernel.clone(), bytes);
            Ok(kernel)
        });
        kernel.clone()
    }

    /// Makes room for a kernel, which stays even if it alone passes the bound. It gives those that left.
    fn admit(&self, state: &mut State, key: &[u8], kernel: Handle, bytes: usize) -> Vec<Handle> {
        tracing::trace!(kernel = FxBuildHasher.hash_one(key), bytes, "miss");
        state.stats.cached_bytes += bytes;
        let mut evicted = Vec::new();
        if let Some(excess @ 1..) = state.stats.cached_bytes.checked_sub(self.config.memory_bytes) {
            let entries = state.ready.iter().map(|(key, (_, usage))| (key.clone(), *usage));
            let victims = self.config.eviction.victims(entries.collect(), excess as u64);
            for (kernel, usage) in victims.iter().filter_map(|key| state.ready.remove(key)) {
                state.stats.cached_bytes -= usage.bytes as usize;
                state.stats.evictions += 1;
                evicted.push(kernel);
            }
        }
        state.ready.insert(key.into(), (kernel, Usage::new(bytes as u64, state.now())));
        evicted
    }

    /// A kernel, and its size.
    fn build(&self, backend: &dyn Backend, source: &Source) -> Result<(Handle, usize)> {
        let _span = tracing::debug_span!("compile", kernel = source.name).entered();
        let (start, info, input) =
            (Instant::now(), backend.info(), backend.compiler_input(source)?);
        let device = (info.driver, &info.name, &info.architecture, &info.driver_version);
        let key = blake3::hash(format!("{device:?}\n{input}").as_bytes());
        let stored = self.disk.as_ref().and_then(|disk| disk.read(&key));
        let loaded = stored.and_then(|it| Some((backend.load(source, &it).ok()?, Some(it))));
        let was_stored = loaded.is_some();
        let (kernel, binary) = loaded.map_or_else(|| backend.compile(source), Ok)?;
        let new = self.disk.as_ref().zip(binary.as_ref()).filter(|_| !was_stored);
        // A cache that cannot be written only costs the next process some time.
        let deleted = new.and_then(|(disk, binary)| disk.write(&key, binary, &self.config).ok());

        if let Some(recorder) = self.probe.recorder() {
            let activity = if was_stored { Activity::Load } else { Activity::Compile };
            recorder.host(activity(source.name.clone()), start);
        }
        let stats = &mut self.state.lock().stats;
        *if was_stored { &mut stats.loaded } else { &mut stats.compiled } += 1;
        stats.disk_evictions += deleted.unwrap_or(0) as u64;
        stats.compile_time += start.elapsed();
        Ok((kernel, input.len() + binary.map_or(0, |binary| binary.len())))
    }
}
