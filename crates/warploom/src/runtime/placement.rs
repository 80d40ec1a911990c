//! Where blocks go within segments: best fit, with free neighbours merged. It knows no device.

use std::collections::{BTreeMap, BTreeSet};

const MIB: usize = 1 << 20;

/// A range of a segment, in bytes. Spans sort by size first, which is what best fit needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Span {
    pub(super) bytes: usize,
    pub(super) segment: usize,
    pub(super) offset: usize,
}

/// How segments serve requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scheme {
    /// Segments are split. Small blocks have segments of their own, so they pin no large one.
    Split,
    /// A segment serves one block, and sizes are rounded to sixteen classes an octave.
    Whole,
}

struct Segment {
    bytes: usize,
    small: bool,
    /// The size of the free range at each offset.
    gaps: BTreeMap<usize, usize>,
}

pub(super) struct Placement {
    scheme: Scheme,
    segments: BTreeMap<usize, Segment>,
    /// The free spans of large segments, then those of small ones.
    free: [BTreeSet<Span>; 2],
}

impl Scheme {
    /// The size of the block that serves a request, and of a new segment for it.
    pub(super) fn sizes(self, bytes: usize) -> (usize, usize) {
        let block = bytes.max(1).next_multiple_of(512);
        match self {
            Self::Whole => {
                let class = block.next_multiple_of(1 << (block.ilog2() - 4));
                (class, class)
            }
            Self::Split if block <= MIB => (block, 2 * MIB),
            Self::Split if block < 10 * MIB => (block, 20 * MIB),
            Self::Split => (block, block.next_multiple_of(2 * MIB)),
        }
    }
}

impl Placement {
    pub(super) fn new(scheme: Scheme) -> Self {
        Self { scheme, segments: BTreeMap::new(), free: Default::default() }
    }

    /// The best free span for a block of `bytes`, a size that [`Scheme::sizes`] gave.
    pub(super) fn take(&mut self, bytes: usize) -> Option<Span> {
        let free = &self.free[usize::from(bytes <= MIB)];
        let span = *free.range(Span { bytes, segment: 0, offset: 0 }..).next()?;
        if self.scheme == Scheme::Whole && span.bytes != bytes {
            return None;
        }
        self.remove(span);
        Some(self.split(span, bytes))
    }

    /// Adds a segment, and takes a block of `block` bytes from its start.
    pub(super) fn grow(&mut self, segment: usize, bytes: usize, block: usize) -> Span {
        self.segments
            .insert(segment, Segment { bytes, small: block <= MIB, gaps: BTreeMap::new() });
        self.split(Span { bytes, segment, offset: 0 }, block)
    }

    pub(super) fn give(&mut self, mut span: Span) {
        let gaps = &self.segments[&span.segment].gaps;
        let gap = |(&offset, &bytes)| Span { bytes, segment: span.segment, offset };
        let before = gaps.range(..span.offset).next_back().map(gap);
        let after = gaps.get_key_value(&(span.offset + span.bytes)).map(gap);
        for neighbour in
            before.filter(|gap| gap.offset + gap.bytes == span.offset).into_iter().chain(after)
        {
            self.remove(neighbour);
            (span.offset, span.bytes) =
                (span.offset.min(neighbour.offset), span.bytes + neighbour.bytes);
        }
        self.insert(span);
    }

    /// Forgets the segments that hold no block, and returns them.
    pub(super) fn drain_idle(&mut self) -> Vec<Span> {
        let whole = |span: &&Span| span.bytes == self.segments[&span.segment].bytes;
        let idle: Vec<Span> = self.free.iter().flatten().filter(whole).copied().collect();
        for &span in &idle {
            self.remove(span);
            self.segments.remove(&span.segment);
        }
        idle
    }

    /// Frees what `span` has beyond `bytes`, unless that is too little to serve its own class.
    fn split(&mut self, span: Span, bytes: usize) -> Span {
        let rest = Span { bytes: span.bytes - bytes, offset: span.offset + bytes, ..span };
        if rest.bytes <= if bytes <= MIB { 0 } else { MIB } {
            return span;
        }
        self.insert(rest);
        Span { bytes, ..span }
    }

    fn insert(&mut self, span: Span) {
        let segment = self.segments.get_mut(&span.segment).expect("a span has a segment");
        segment.gaps.insert(span.offset, span.bytes);
        self.free[usize::from(segment.small)].insert(span);
    }

    fn remove(&mut self, span: Span) {
        let segment = self.segments.get_mut(&span.segment).expect("a span has a segment");
        segment.gaps.remove(&span.offset);
        self.free[usize::from(segment.small)].remove(&span);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

    #[test]
    fn blocks_never_overlap_and_all_memory_returns() {
        for scheme in [Scheme::Split, Scheme::Whole] {
            let (mut random, mut placement) = (Random::new(7), Placement::new(scheme));
            let (mut live, mut sizes) = (Vec::<Span>::new(), Vec::new());
            for _ in 0..5000 {
                if !live.is_empty() && random.below(100) < 48 {
                    placement.give(live.swap_remove(random.below(live.len())));
                    continue;
                }
                let octave = random.below(26);
                let asked = random.below(1 << octave);
                let (block, segment) = scheme.sizes(asked);
                let span = placement.take(block).unwrap_or_else(|| {
                    sizes.push(segment);
                    placement.grow(sizes.len() - 1, segment, block)
                });
                assert!(span.bytes >= asked && span.offset + span.bytes <= sizes[span.segment]);
                for other in live.iter().filter(|other| other.segment == span.segment) {
                    assert_eq!(scheme, Scheme::Split);
                    assert!(
                        other.offset + other.bytes <= span.offset
                            || span.offset + span.bytes <= other.offset
                    );
                }
                live.push(span);
            }
            live.into_iter().for_each(|span| placement.give(span));
            assert_eq!(placement.drain_idle().len(), sizes.len());
        }
    }
}
