//! The work that may still be using a segment's free memory.
//!
//! A block is freed as soon as its owner lets go, while queued work still uses it. The same lane can
//! have it at once, since its next command runs later. Another lane would have to wait, so it looks
//! for other memory first.

use std::sync::Arc;

use super::arena::Span;
use crate::runtime::lane::{Lane, Point};

/// The most parts of a segment that are told apart.
const STRIPS: usize = 32;

pub(super) struct Wake {
    /// The logarithm of a strip's size.
    shift: u32,
    /// For each strip, the number of the lane's commands after which none uses its free memory.
    lanes: Vec<(Arc<Lane>, [u64; STRIPS])>,
}

impl Wake {
    pub(super) fn new(segment_bytes: usize) -> Self {
        Self {
            shift: segment_bytes.div_ceil(STRIPS).next_power_of_two().ilog2(),
            lanes: Vec::new(),
        }
    }

    fn strips(&self, span: Span) -> std::ops::Range<usize> {
        span.offset >> self.shift..((span.end() - 1) >> self.shift) + 1
    }

    pub(super) fn leave(&mut self, span: Span, point: &Point) {
        let place = self.lanes.iter().position(|(lane, _)| lane.index == point.lane.index);
        let (strips, place) = (self.strips(span), place.unwrap_or(self.lanes.len()));
        if place == self.lanes.len() {
            self.lanes.push((point.lane.clone(), [0; STRIPS]));
        }
        self.lanes[place].1[strips].iter_mut().for_each(|count| *count = point.count.max(*count));
    }

    /// What the next writer of `span` must come after.
    pub(super) fn over(&self, span: Span) -> impl Iterator<Item = Point> {
        self.lanes.iter().filter_map(move |(lane, counts)| {
            let count = *counts[self.strips(span)].iter().max()?;
            (!lane.has_ended(count)).then(|| Point { lane: lane.clone(), count })
        })
    }

    /// The span's own offset if `lane` can write there without waiting, or else the next to try.
    pub(super) fn calm_from(&self, span: Span, lane: &Lane) -> usize {
        let others = self.lanes.iter().filter(|(other, _)| other.index != lane.index);
        let last_busy = others.filter_map(|(other, counts)| {
            self.strips(span).rfind(|&strip| !lane.is_after(other, counts[strip]))
        });
        last_busy.max().map_or(span.offset, |strip| (strip + 1) << self.shift)
    }
}
