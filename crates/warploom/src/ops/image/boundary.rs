//! What lies beyond the edges of an image.

use std::str::FromStr;

use crate::error::{Error, error};

/// How an image `a b c d` goes on past its edges: SciPy's `mode`. It parses from SciPy's names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Boundary {
    /// `d c b a | a b c d | d c b a`
    #[default]
    Reflect,
    /// `k k k k | a b c d | k k k k`, where `k` is `cval`. Resampling gives `k` at any point outside.
    Constant,
    /// `a a a a | a b c d | d d d d`
    Nearest,
    /// `d c b | a b c d | c b a`
    Mirror,
    /// `a b c d | a b c d | a b c d`. In resampling, the first and the last pixel overlap.
    Wrap,
    /// [`Self::Constant`], but resampling interpolates between the edge and `k`.
    GridConstant,
    /// [`Self::Wrap`], but in resampling too no pixels overlap.
    GridWrap,
}

const NAMES: [(&str, Boundary); 8] = [
    ("reflect", Boundary::Reflect),
    ("constant", Boundary::Constant),
    ("nearest", Boundary::Nearest),
    ("mirror", Boundary::Mirror),
    ("wrap", Boundary::Wrap),
    ("grid-constant", Boundary::GridConstant),
    ("grid-wrap", Boundary::GridWrap),
    ("grid-mirror", Boundary::Reflect),
];

impl FromStr for Boundary {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        NAMES.iter().find(|known| known.0 == name).map(|known| known.1).ok_or_else(|| {
            let known = NAMES.map(|known| known.0).join(", ");
            error!(Argument, "unknown mode {name:?}; the modes are {known}")
        })
    }
}

impl Boundary {
    /// Defines `resolve`, and a constant for each of the five modes.
    pub(super) const WGSL: &str = include_str!("boundary.wgsl");

    /// The one of the first five that it is at whole coordinates.
    pub(super) fn at_pixels(self) -> Self {
        match self {
            Self::GridConstant => Self::Constant,
            Self::GridWrap => Self::Wrap,
            mode => mode,
        }
    }

    /// The pixel that stands at `at` in a line of `size`, unless the constant does.
    #[inline]
    pub(super) fn resolve(self, at: isize, size: usize) -> Option<usize> {
        let size = size as isize;
        let folded = |period: isize, turn: isize| match at.rem_euclid(period) {
            place if place < size => place,
            place => turn - place,
        };
        let place = match self {
            _ if (0..size).contains(&at) => at,
            Self::Constant | Self::GridConstant => return None,
            Self::Nearest => at.clamp(0, size - 1),
            Self::Wrap | Self::GridWrap => at.rem_euclid(size),
            Self::Reflect => folded(2 * size, 2 * size - 1),
            Self::Mirror => folded((2 * size - 2).max(1), 2 * size - 2),
        };
        Some(place as usize)
    }
}
