//! Workloads replayed under every policy, with no device. These choose the defaults, and print the tables of
//! `docs/performance.md`: `cargo test -p warploom --lib runtime::tests -- --nocapture`.

mod generated;
mod recorded;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::kernels::Usage;
use super::{Eviction, MemoryStats};
use crate::backend::{Handle, Memory, Region};
use crate::error::Result;

/// Prints a row for each policy, and tells which has the least sum of first figures, each as a ratio
/// to the best for its workload.
fn compare<P: Copy + std::fmt::Debug, W>(
    workloads: &[(&str, W); 3],
    policies: [P; 4],
    measure: impl Fn(P, &W) -> (f64, String),
) -> P {
    println!("\n| | {} |", workloads.each_ref().map(|it| it.0).join(" | "));
    let rows = policies.map(|policy| workloads.each_ref().map(|it| measure(policy, &it.1)));
    for (policy, row) in policies.iter().zip(&rows) {
        println!("| `{policy:?}` | {} |", row.each_ref().map(|cell| &*cell.1).join(" | "));
    }
    let best = |column: usize| rows.iter().map(|row| row[column].0).fold(f64::MAX, f64::min);
    let score = |row: usize| (0..3).map(|column| rows[row][column].0 / best(column)).sum::<f64>();
    policies[(0..4).min_by(|&a, &b| score(a).total_cmp(&score(b))).unwrap()]
}

/// Memory that is only counted.
struct Counted {
    splits: bool,
}

impl Memory for Counted {
    fn splits(&self) -> bool {
        self.splits
    }

    fn allocate(&self, _: usize) -> Result<Handle> {
        Ok(Arc::new(()))
    }

    unsafe fn upload(&self, _: &Handle, _: Region, _: *const u8) -> Result<()> {
        unreachable!("a trace has no values")
    }

    unsafe fn download(&self, _: &Handle, _: Region, _: *mut u8) -> Result<()> {
        unreachable!("a trace has no values")
    }

    fn copy(&self, _: &Handle, _: Region, _: Region) -> Result<()> {
        Ok(())
    }

    fn mark(&self, _: &Handle) -> Result<Handle> {
        Ok(Arc::new(()))
    }

    fn has_passed(&self, _: &Handle, _: bool) -> Result<bool> {
        Ok(true)
    }
}

fn excess(stats: MemoryStats) -> f64 {
    stats.peak_reserved as f64 / stats.peak as f64
}

/// How often a cache of this size misses, for kernels with their bytes.
fn compilations(
    eviction: Eviction,
    room: u64,
    kernels: impl Iterator<Item = (usize, u64)>,
) -> (f64, String) {
    let (mut cache, mut bytes, mut misses) = (FxHashMap::<usize, Usage>::default(), 0, 0);
    for (now, (kernel, size)) in (0..).zip(kernels) {
        if let Some(usage) = cache.get_mut(&kernel) {
            usage.touch(now);
            continue;
        }
        (bytes, misses) = (bytes + size, misses + 1);
        for victim in
            eviction.victims(cache.clone().into_iter().collect(), bytes.saturating_sub(room))
        {
            bytes -= cache.remove(&victim).unwrap().bytes;
        }
        cache.insert(kernel, Usage::new(size, now));
    }
    (f64::from(misses), misses.to_string())
}
