//! The policies that decide where a block goes.

use super::arena::{Gaps, Span};
use super::{GRAIN, MIB, rounded};

/// How the memory pool places tensors. `docs/performance.md` compares the choices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Placement {
    /// The first gap that is large enough, oldest memory first.
    FirstFit,
    /// The smallest gap that is large enough.
    #[default]
    BestFit,
    /// Sizes are rounded up to a power of two, and gaps are halved until they fit.
    Buddy,
    /// Sizes are rounded up to eight classes an octave, and each class has memory of its own.
    SizeClasses,
}

impl Placement {
    pub(super) fn policy(self) -> &'static dyn Policy {
        match self {
            Self::FirstFit => &FirstFit,
            Self::BestFit => &BestFit,
            Self::Buddy => &Buddy,
            Self::SizeClasses => &SizeClasses,
        }
    }
}

/// Gives the block's span within a gap that is large enough, unless that gap must not be used.
pub(super) type Within<'a> = &'a mut dyn FnMut(Span) -> Option<Span>;

pub(super) trait Policy: Sync {
    /// The size of the block that serves a request.
    fn block(&self, bytes: usize) -> usize {
        rounded(bytes)
    }

    /// The size of a new segment for a block. A large one leaves its tensor some room to grow.
    fn segment(&self, block: usize) -> usize {
        match block {
            ..=MIB => 2 * MIB,
            _ if block < 10 * MIB => 20 * MIB,
            _ => class(block, 32).next_multiple_of(2 * MIB),
        }
    }

    /// Whether blocks of these sizes may share a segment. Small ones must not pin a large segment.
    fn mixes(&self, a: usize, b: usize) -> bool {
        (a <= MIB) == (b <= MIB)
    }

    /// What the offset of a block is a multiple of.
    fn alignment(&self, _block: usize) -> usize {
        GRAIN
    }

    /// Offers gaps to `within`, and gives the best span that it accepts.
    fn choose(&self, gaps: &Gaps, block: usize, within: Within) -> Option<Span> {
        gaps.by_size(block).find_map(within)
    }
}

/// `bytes`, rounded up to one of this many sizes an octave.
pub(super) fn class(bytes: usize, classes: usize) -> usize {
    let bytes = rounded(bytes);
    bytes.next_multiple_of((1 << bytes.ilog2()) / classes)
}

struct FirstFit;

impl Policy for FirstFit {
    fn choose(&self, gaps: &Gaps, block: usize, within: Within) -> Option<Span> {
        gaps.by_address().filter(|gap| gap.bytes >= block).find_map(within)
    }
}

struct BestFit;

impl Policy for BestFit {}

/// Free neighbours are always merged, so the free buddies are what a gap splits into.
struct Buddy;

impl Buddy {
    /// The largest powers of two, each at a multiple of its size, that tile a gap.
    fn buddies(mut gap: Span) -> impl Iterator<Item = Span> {
        std::iter::from_fn(move || {
            let bytes = 1 << gap.bytes.checked_ilog2()?.min(gap.offset.trailing_zeros());
            let buddy = Span { bytes, ..gap };
            (gap.offset, gap.bytes) = (gap.offset + bytes, gap.bytes - bytes);
            Some(buddy)
        })
    }
}

impl Policy for Buddy {
    fn block(&self, bytes: usize) -> usize {
        rounded(bytes).next_power_of_two()
    }

    fn segment(&self, block: usize) -> usize {
        if block <= MIB { 2 * MIB } else { block.max(16 * MIB) }
    }

    fn alignment(&self, block: usize) -> usize {
        1 << block.ilog2()
    }

    fn choose(&self, gaps: &Gaps, block: usize, within: Within) -> Option<Span> {
        let buddies = gaps.by_size(block).flat_map(Self::buddies).filter(|it| it.bytes >= block);
        let places = buddies.filter_map(|buddy| Some((buddy.bytes, within(buddy)?)));
        places.min().map(|(_, span)| span)
    }
}

/// A segment is a slab of equal slots, and the smallest gap among them is used first.
struct SizeClasses;

impl Policy for SizeClasses {
    fn block(&self, bytes: usize) -> usize {
        class(bytes, 8)
    }

    fn segment(&self, block: usize) -> usize {
        block * (2 * MIB / block).max(1)
    }

    fn mixes(&self, a: usize, b: usize) -> bool {
        a == b
    }
}
