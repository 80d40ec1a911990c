//! Kernels that are gathered first, so that they can be compiled side by side.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;

use super::KernelCache;
use crate::backend::{Backend, Handle, Source};
use crate::error::Result;

#[derive(Default)]
pub(crate) struct KernelBatch {
    places: FxHashMap<Box<[u8]>, usize>,
    kernels: Vec<OnceLock<Result<Handle>>>,
    /// Those that the cache lacks, each with its place and its key.
    missing: Vec<(usize, Box<[u8]>, Source)>,
}

impl KernelBatch {
    /// The place that the kernel for `key` will have among those compiled.
    pub(crate) fn add(
        &mut self,
        cache: &KernelCache,
        key: &[u8],
        source: &dyn Fn() -> Result<Source>,
    ) -> Result<usize> {
        if let Some(&place) = self.places.get(key) {
            return Ok(place);
        }
        let (place, found) = (self.kernels.len(), cache.find(key));
        if found.is_none() {
            self.missing.push((place, key.into(), source()?));
        }
        self.kernels.push(found.map(Ok).map(OnceLock::from).unwrap_or_default());
        self.places.insert(key.into(), place);
        Ok(place)
    }

    /// On as many threads as there are cores.
    pub(crate) fn compile(self, cache: &KernelCache, backend: &dyn Backend) -> Result<Vec<Handle>> {
        let next = AtomicUsize::new(0);
        let work = || {
            while let Some((place, key, source)) =
                self.missing.get(next.fetch_add(1, Ordering::Relaxed))
            {
                let kernel = cache.get(backend, key, || Ok(source.clone()));
                self.kernels[*place].get_or_init(|| {
                    kernel.map_err(|e| e.of(format_args!("kernel {}", source.name)))
                });
            }
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            // What a thread that does not start would have done falls to the others.
            let builder = || std::thread::Builder::new().name("warploom-compiler".into());
            (1..cores.min(self.missing.len()))
                .for_each(|_| drop(builder().spawn_scoped(scope, work)));
            work();
        });
        self.kernels.into_iter().filter_map(OnceLock::into_inner).collect()
    }
}
