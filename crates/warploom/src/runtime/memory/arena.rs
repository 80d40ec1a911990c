//! Segments and the gaps in them, as numbers alone.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::MIB;
use super::placement::{Placement, Policy, class};

/// A range of a segment, in bytes. Spans sort by size first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Span {
    pub(super) bytes: usize,
    pub(super) segment: usize,
    pub(super) offset: usize,
}

impl Span {
    pub(super) fn end(self) -> usize {
        self.offset + self.bytes
    }
}

/// Free ranges, no two of which touch.
#[derive(Default)]
pub(super) struct Gaps {
    by_size: BTreeSet<Span>,
    by_address: BTreeMap<(usize, usize), usize>,
}

impl Gaps {
    /// From the smallest that has `bytes`.
    pub(super) fn by_size(&self, bytes: usize) -> impl Iterator<Item = Span> {
        self.by_size.range(Span { bytes, segment: 0, offset: 0 }..).copied()
    }

    pub(super) fn by_address(&self) -> impl Iterator<Item = Span> {
        self.by_address.iter().map(Self::span)
    }

    fn span((&(segment, offset), &bytes): (&(usize, usize), &usize)) -> Span {
        Span { bytes, segment, offset }
    }

    fn of(&self, segment: usize) -> impl Iterator<Item = Span> {
        self.by_address.range((segment, 0)..(segment + 1, 0)).map(Self::span)
    }

    /// The last gap of the segment that starts at `offset` or before.
    fn at(&self, segment: usize, offset: usize) -> Option<Span> {
        self.by_address.range((segment, 0)..=(segment, offset)).next_back().map(Self::span)
    }

    fn insert(&mut self, gap: Span) {
        if gap.bytes > 0 {
            self.by_size.insert(gap);
            self.by_address.insert((gap.segment, gap.offset), gap.bytes);
        }
    }

    fn remove(&mut self, gap: Span) {
        self.by_size.remove(&gap);
        self.by_address.remove(&(gap.segment, gap.offset));
    }

    fn carve(&mut self, span: Span) {
        let gap = self.at(span.segment, span.offset).filter(|gap| span.end() <= gap.end());
        let gap = gap.expect("a span is cut from a gap");
        self.remove(gap);
        self.insert(Span { bytes: span.offset - gap.offset, ..gap });
        self.insert(Span { bytes: gap.end() - span.end(), offset: span.end(), ..gap });
    }

    fn merge(&mut self, mut span: Span) {
        if let Some(after) = self.at(span.segment, span.end()).filter(|it| it.offset == span.end())
        {
            self.remove(after);
            span.bytes += after.bytes;
        }
        if let Some(before) =
            self.at(span.segment, span.offset).filter(|it| it.end() == span.offset)
        {
            self.remove(before);
            span = Span { bytes: before.bytes + span.bytes, ..before };
        }
        self.insert(span);
    }
}

/// Which blocks a segment takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Serves {
    /// Those that the policy mixes with a block of this size.
    Like(usize),
    /// Any: it was reserved up front.
    All,
    /// Only the one that it was made for.
    One,
}

pub(super) struct Segment {
    pub(super) bytes: usize,
    pub(super) used: usize,
    pub(super) serves: Serves,
}

pub(super) struct Arena {
    policy: &'static dyn Policy,
    /// If not, a segment holds one block at a time.
    pub(super) splits: bool,
    gaps: Gaps,
    pub(super) segments: FxHashMap<usize, Segment>,
    next_segment: usize,
}

impl Arena {
    pub(super) fn new(placement: Placement, splits: bool) -> Self {
        let (gaps, segments, next_segment) = Default::default();
        Self { policy: placement.policy(), splits, gaps, segments, next_segment }
    }

    /// The size of the block that serves a request, and of a new segment for it.
    pub(super) fn sizes(&self, bytes: usize) -> (usize, usize) {
        let block = self.policy.block(bytes);
        (block, if self.splits { self.policy.segment(block) } else { class(block, 16) })
    }

    /// The size of a segment that has little room beyond these blocks.
    pub(super) fn tight(&self, blocks: usize) -> usize {
        if self.splits { blocks.next_multiple_of(2 * MIB) } else { class(blocks, 16) }
    }

    /// Adds a free segment, and gives its number.
    pub(super) fn add(&mut self, bytes: usize, serves: Serves) -> usize {
        let segment = self.next_segment;
        self.next_segment += 1;
        self.segments.insert(segment, Segment { bytes, used: 0, serves });
        self.gaps.insert(Span { bytes, segment, offset: 0 });
        segment
    }

    /// Forgets a free segment, and gives its size.
    pub(super) fn remove(&mut self, segment: usize) -> usize {
        let Segment { bytes, used, .. } = self.segments.remove(&segment).expect("it was added");
        assert_eq!(used, 0, "a segment is free when it is removed");
        self.gaps.remove(Span { bytes, segment, offset: 0 });
        bytes
    }

    pub(super) fn admits(&self, segment: usize, block: usize) -> bool {
        let Segment { bytes, used, serves } = self.segments[&segment];
        match serves {
            Serves::One => false,
            _ if !self.splits => used == 0 && bytes <= 2 * block,
            Serves::Like(first) => self.policy.mixes(first, block),
            Serves::All => true,
        }
    }

    /// Where the policy puts a block. `start` is shown a place in a gap, and tells its offset to
    /// accept it, a later one to try instead, or none to refuse the gap.
    pub(super) fn find(
        &self,
        block: usize,
        mut start: impl FnMut(Span) -> Option<usize>,
    ) -> Option<Span> {
        let alignment = self.policy.alignment(block);
        self.policy.choose(&self.gaps, block, &mut |gap| {
            let last = if self.splits { gap.end() - block } else { 0 };
            let mut span = Span { bytes: block, ..gap };
            while span.offset <= last && self.admits(gap.segment, block) {
                match start(span)? {
                    offset if offset == span.offset => return Some(span),
                    offset => span.offset = offset.next_multiple_of(alignment),
                }
            }
            None
        })
    }

    pub(super) fn take(&mut self, span: Span) {
        self.gaps.carve(span);
        self.segments.get_mut(&span.segment).expect("a span has a segment").used += span.bytes;
    }

    /// Frees a span, and tells whether its segment is free now.
    pub(super) fn give(&mut self, span: Span) -> bool {
        self.gaps.merge(span);
        let segment = self.segments.get_mut(&span.segment).expect("a span has a segment");
        segment.used -= span.bytes;
        segment.used == 0
    }

    /// The lowest place in its segment to which a block could slide, which may overlap its own.
    pub(super) fn lowest(&self, span: Span) -> Option<Span> {
        let alignment = self.policy.alignment(span.bytes);
        let mut below = self.gaps.of(span.segment).take_while(|gap| gap.offset < span.offset);
        below.find_map(|gap| {
            let to = Span { offset: gap.offset.next_multiple_of(alignment), ..span };
            let reach = if gap.end() == span.offset { span.end() } else { gap.end() };
            (to.offset < span.offset && to.end() <= reach).then_some(to)
        })
    }

    /// The free bytes of a segment that holds blocks. A reservation is never given back, so its
    /// largest gap is as good as free.
    pub(super) fn stranded_in(&self, segment: usize) -> usize {
        match self.segments[&segment] {
            Segment { used: 0, .. } => 0,
            Segment { bytes, used, serves: Serves::All } if self.splits => {
                bytes - used - self.gaps.of(segment).map(|gap| gap.bytes).max().unwrap_or(0)
            }
            Segment { bytes, used, .. } => bytes - used,
        }
    }

    pub(super) fn stranded(&self) -> usize {
        self.segments.keys().map(|&segment| self.stranded_in(segment)).sum()
    }
}

#[cfg(test)]
mod tests;
