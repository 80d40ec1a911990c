//! Long jobs side by side, on threads of their own: a compiler would hold up rayon's for too long.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// What `work` makes of each item, on as many threads as there are cores.
pub(crate) fn in_parallel<T: Sync, R: Send + Sync>(
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let results: Vec<OnceLock<R>> = items.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let serve = || {
        while let Some((item, result)) =
            items.iter().zip(&results).nth(next.fetch_add(1, Ordering::Relaxed))
        {
            result.get_or_init(|| work(item));
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        // What a thread that does not start would have done falls to the others.
        let builder = || std::thread::Builder::new().name("warploom-compiler".into());
        (1..cores.min(items.len())).for_each(|_| drop(builder().spawn_scoped(scope, serve)));
        serve();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}
