//! Launches that count the elements of rows into bins.

use super::lines::{lanes_along, sizes};
use crate::backend::THREADS;
use crate::codegen::{Launch, Scratch};
use crate::dtype::Lane;
use crate::expr::Program;

/// Enough workgroups to fill the largest GPU.
const ENOUGH_GROUPS: usize = 2048;

/// The scratch as counts, to which any workgroup adds. Integers sum alike in any order.
pub(super) const COUNTS: Scratch = Scratch { element: "atomic<u32>", writes: true };

/// How much of a row a workgroup takes: a multiple of `step`.
pub(super) fn span_of([rows, length]: [usize; 2], step: usize) -> usize {
    length.div_ceil(ENOUGH_GROUPS.div_ceil(rows)).next_multiple_of(step)
}

/// A launch with the prelude of `tally.wgsl`.
pub(super) fn launch(name: &'static str, rows: &Program, span: usize, bins: usize) -> Launch {
    let ([count, length], lanes) = (sizes(rows), lanes_along(rows, 8));
    let constants = [("BINS", bins as u32), ("LANES", lanes), ("THREADS", THREADS)];
    let mut launch = Launch::new(name, rows.lane(), &constants, count * length.div_ceil(span));
    launch.body(include_str!("tally.wgsl")).port("load", rows.clone(), lanes).unrolled();
    launch.index("length", length).index("span", span).index("parts", length.div_ceil(span));
    launch
}

/// The launch that sets so many [`COUNTS`] to zero.
pub(super) fn clear(words: usize) -> Launch {
    let groups = words.div_ceil(THREADS as usize);
    let mut launch = Launch::new("clear", Lane::U32, &[("THREADS", THREADS)], groups);
    launch.body(include_str!("clear.wgsl")).index("words", words).reaching(words).scratch(COUNTS);
    launch
}
