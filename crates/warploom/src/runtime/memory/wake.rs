//! The work that may still be using a segment's free memory.
//!
//! A block is freed as soon as its owner lets go, while queued work still uses it. The same lane can
//! have it at once, since its next command runs later. Another lane would have to wait, so it looks
//! for other memory first.

use std::sync::Arc;

use super::arena::Span;
use crate::runtime::lane::{Lane, Point};

/// The parts of a segment that are told apart.
const STRIPS: usize = 32;

pub(super) struct Wake {
    strip: usize,
    /// For each strip, the number of the lane's commands after which none uses its free memory.
    lanes: Vec<(Arc<Lane>, [u64; STRIPS])>,
}

impl Wake {
    pub(super) fn new(segment_bytes: usize) -> Self {
        Self { strip: segment_bytes.div_ceil(STRIPS), lanes: Vec::new() }
    }

    fn strips(&self, span: Span) -> std::ops::Range<usize> {
        span.offset / self.strip..span.end().div_ceil(self.strip)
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
        let last_busy = self.lanes.iter().filter_map(|(other, counts)| {
            let (mut strips, latest) = (self.strips(span), counts.iter().max()?);
            let is_busy = |count: u64| !lane.is_after(other, count);
            (other.index != lane.index && is_busy(*latest))
                .then(|| strips.rfind(|&strip| is_busy(counts[strip])))?
        });
        last_busy.max().map_or(span.offset, |strip| (strip + 1) * self.strip)
    }
}
