//! Traces of the examples, whose `trace.rs` tells the format. To record them again:
//! `cargo test -p warploom-examples -- --ignored trace`.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Counted, compare, compilations, excess};
use crate::backend::Priority;
use crate::runtime::*;

const TRACES: [(&str, &str); 3] = [
    ("gpt2", include_str!("gpt2.trace")),
    ("resnet", include_str!("resnet.trace")),
    ("count_objects", include_str!("count_objects.trace")),
];

fn replay(trace: &str, placement: Placement, splits: bool) -> MemoryStats {
    let config = PoolConfig { placement, ..PoolConfig::default() };
    let runtime = Runtime::new(Arc::new(Counted { splits }), config, usize::MAX).unwrap();
    let (stream, mut blocks) = (Stream::new(&runtime, Priority::Normal).unwrap(), Vec::new());
    for word in trace.split_whitespace() {
        match (word.split_at(1), blocks.len()) {
            (("+", bytes), _) => {
                blocks.push(Some(stream.allocate(bytes.parse().unwrap()).unwrap()))
            }
            (("-", age), taken) => {
                drop(blocks[taken - 1 - age.parse::<usize>().unwrap()].take().unwrap())
            }
            _ => {}
        }
    }
    runtime.pool.stats()
}

fn kernels(trace: &str) -> impl Iterator<Item = (usize, u64)> {
    let pairs = trace.split_whitespace().filter_map(|word| word.split_once(':'));
    pairs.map(|(kernel, bytes)| (kernel.parse().unwrap(), bytes.parse().unwrap()))
}

#[test]
fn the_default_placement_reserves_the_least() {
    use Placement::*;
    for splits in [true, false] {
        let best = compare(&TRACES, [BestFit, FirstFit, Buddy, SizeClasses], |placement, trace| {
            let stats = replay(trace, placement, splits);
            (excess(stats), format!("{:.2}, {}", excess(stats), stats.driver_allocations))
        });
        assert_eq!(best, Placement::default(), "splitting: {splits}");
    }
}

/// The default cache holds all of their kernels many times over, so this one has room for three quarters.
#[test]
fn the_default_eviction_compiles_the_least() {
    use Eviction::*;
    let all = |trace| kernels(trace).collect::<FxHashMap<_, _>>();
    for (name, trace) in TRACES {
        let (count, bytes) = (all(trace).len(), all(trace).values().sum::<u64>());
        println!(
            "{name}: {} launches of {count} kernels, in {bytes} bytes",
            kernels(trace).count()
        );
        assert!(10 * bytes < CacheConfig::default().memory_bytes as u64);
    }
    let best =
        compare(&TRACES, [LeastRecent, LeastFrequent, Oldest, Largest], |eviction, trace| {
            compilations(eviction, all(trace).values().sum::<u64>() * 3 / 4, kernels(trace))
        });
    assert_eq!(best, Eviction::default());
}
