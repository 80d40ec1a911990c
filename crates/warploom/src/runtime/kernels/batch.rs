//! Kernels that are gathered first, so that they can be compiled side by side.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::KernelCache;
use crate::backend::{Backend, Handle, Source};
use crate::error::Result;
use crate::runtime::in_parallel;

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
        in_parallel(&self.missing, |(place, key, source)| {
            let kernel = cache.get(backend, key, || Ok(source.clone()));
            self.kernels[*place]
                .get_or_init(|| kernel.map_err(|e| e.of(format_args!("kernel {}", source.name))));
        });
        self.kernels.into_iter().filter_map(OnceLock::into_inner).collect()
    }
}
