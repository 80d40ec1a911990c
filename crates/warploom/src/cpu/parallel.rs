//! Loops that threads share. Their bodies are behind `dyn`, so that rayon is compiled once and not for each.

use std::ops::Range;

use parking_lot::Mutex;
use rayon::iter::{ParallelIterator, split};

use crate::error::Result;

/// Has `work` do ranges that make up `0..count`, which are split no further than `least`.
pub(crate) fn spread(count: usize, least: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    let halves = |range: Range<usize>| match range.len() / 2 {
        half if half < least.max(1) => (range, None),
        half => (range.start..range.start + half, Some(range.start + half..range.end)),
    };
    match halves(0..count) {
        (all, None) => work(all),
        _ => split(0..count, halves).for_each(work),
    }
}

/// Has `work` do each of `count` long pieces of work, any of which an idle thread may take.
pub(crate) fn each(count: usize, work: &(dyn Fn(usize) + Sync)) {
    fn halve(range: Range<usize>, work: &(dyn Fn(usize) + Sync)) {
        let middle = range.start + range.len() / 2;
        match range.len() {
            0 | 1 => range.for_each(work),
            _ => drop(rayon::join(
                || halve(range.start..middle, work),
                || halve(middle..range.end, work),
            )),
        }
    }
    halve(0..count, work);
}

/// What `work` makes of each number below `count`, with a `state` that serves `least` or more in turn.
pub(crate) fn collect<S, R: Send>(
    count: usize,
    least: usize,
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize) -> R + Sync,
) -> Vec<R> {
    let results: Vec<_> = (0..count).map(|_| Mutex::new(None)).collect();
    spread(count, least, &|range| {
        let mut state = state();
        range.for_each(|index| *results[index].lock() = Some(work(&mut state, index)));
    });
    results.into_iter().filter_map(Mutex::into_inner).collect()
}

/// Gives `work` each chunk of `size` values with its number. A thread takes `least` chunks or more.
pub(crate) fn each_chunk<T: Send>(
    values: &mut [T],
    size: usize,
    least: usize,
    work: impl Fn(usize, &mut [T]) + Sync,
) {
    let (least, length) = (least.max(1), values.len());
    let shares: Vec<_> = values.chunks_mut(size * least).map(Mutex::new).collect();
    spread(length.div_ceil(size * least), 1, &|range| {
        for share in range {
            let mut values = shares[share].lock();
            (share * least..).zip(values.chunks_mut(size)).for_each(|(at, chunk)| work(at, chunk));
        }
    });
}

/// [`each_chunk`] for work that can fail.
pub(crate) fn try_each_chunk<T: Send>(
    values: &mut [T],
    size: usize,
    least: usize,
    work: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    let outcome = Mutex::new(Ok(()));
    each_chunk(values, size, least, |index, chunk| {
        work(index, chunk).unwrap_or_else(|error| *outcome.lock() = Err(error));
    });
    outcome.into_inner()
}
