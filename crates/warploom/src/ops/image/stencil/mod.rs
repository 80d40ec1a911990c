//! The skeleton of every filter that looks at a window around each pixel. It stages a tile with its halo, resolving the
//! borders as it loads, and leaves a kernel only the arithmetic.

mod cpu;
mod gpu;

pub(super) use self::cpu::{STRIP, Staged, Tile};
pub(super) use self::gpu::{SHAPES, Shape, Tiling};
use super::grid::Grid;
use super::{AXES, Boundary, LONGEST, padded};
use crate::error::{Result, ensure};
use crate::op::Reach;
use crate::tensor::Tensor;

/// The most pixels in a window that is gone through pixel by pixel.
const LARGEST: usize = 1 << 24;

/// A window along one axis.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Span {
    pub(super) axis: usize,
    pub(super) size: usize,
    /// How many of its pixels come before the result's.
    pub(super) before: usize,
    pub(super) mode: Boundary,
}

impl Span {
    const POINT: Self = Self { axis: 0, size: 1, before: 0, mode: Boundary::Nearest };

    pub(super) fn new(axis: usize, size: usize, origin: isize, mode: Boundary) -> Result<Self> {
        ensure!(size > 0, Argument, "size must be 1 or more, not 0");
        ensure!(size <= LONGEST, Argument, "size must be at most {LONGEST}, not {size}");
        let (least, most) = (-(size as isize / 2), (size as isize - 1) / 2);
        ensure!(
            (least..=most).contains(&origin),
            Argument,
            "origin must be from {least} to {most} for a window of {size}, not {origin}"
        );
        Ok(Self { axis, size, before: (origin - least) as usize, mode: mode.at_pixels() })
    }

    pub(super) fn after(&self) -> usize {
        self.size - 1 - self.before
    }

    pub(super) fn flipped(self) -> Self {
        Self { before: self.after(), ..self }
    }

    pub(super) fn sees_constant(&self) -> bool {
        self.size > 1 && self.mode == Boundary::Constant
    }
}

/// An image's shape, and a window on it.
#[derive(Clone)]
pub(super) struct Stencil {
    pub(super) name: &'static str,
    pub(super) shape: [usize; AXES],
    pub(super) spans: [Span; AXES],
    /// What a constant boundary holds.
    pub(super) fill: f64,
    rank: usize,
}

impl Stencil {
    pub(super) fn new(name: &'static str, image: &Tensor, given: &[Span], fill: f64) -> Self {
        let (rank, mut spans) = (image.ndim(), [Span::POINT; AXES]);
        given.iter().for_each(|span| spans[AXES - rank + span.axis] = *span);
        Self { name, shape: padded(image.shape(), 1), spans, fill, rank }
    }

    pub(super) fn window(&self) -> [usize; AXES] {
        self.spans.map(|span| span.size)
    }

    /// The pixels of the window.
    pub(super) fn volume(&self) -> usize {
        self.window().into_iter().fold(1, usize::saturating_mul)
    }

    pub(super) fn check_volume(volume: usize) -> Result<()> {
        ensure!(
            volume <= LARGEST,
            Argument,
            "the window has {volume} pixels, and the limit is {LARGEST}"
        );
        Ok(())
    }

    pub(super) fn grid(&self) -> Grid {
        Grid::new(self.shape, self.window().map(|size| size > 1))
    }

    /// The window's sizes, in the order in which a GPU's kernel sees the axes.
    pub(super) fn arranged_window(&self) -> [usize; AXES] {
        self.grid().arranged(self.window())
    }

    pub(super) fn reach(&self) -> Option<Vec<Reach>> {
        let reach = |span: &Span| Reach {
            distance: span.before.max(span.after()),
            wraps: span.size > 1 && span.mode == Boundary::Wrap,
        };
        Some(self.spans[AXES - self.rank..].iter().map(reach).collect())
    }

    /// The sizes that decide which tile is best.
    pub(super) fn sizes(&self) -> [usize; 4] {
        let [.., rows, columns] = self.arranged_window();
        [self.shape.iter().product(), self.grid().plane()[1], rows, columns]
    }
}
