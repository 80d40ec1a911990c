//! A tensor as the rows that an op along some of its axes works on.

use crate::backend::Limits;
use crate::codegen::Port;
use crate::error::{Result, ensure};
use crate::expr::Program;
use crate::layout::Dims;
use crate::op::Loads;
use crate::ops::Axes;
use crate::tensor::Tensor;

/// A line's places and counts fit an `i32`.
const LONGEST: usize = i32::MAX as usize;

pub(super) struct Lines {
    /// `[count, length]`, packed.
    pub(super) rows: Tensor,
    pub(super) count: usize,
    pub(super) length: usize,
    /// The sizes of the other axes.
    pub(super) kept: Dims,
    /// In increasing order.
    pub(super) axes: Dims,
    is_moved: bool,
}

impl Lines {
    #[track_caller]
    pub(super) fn along(name: &str, x: &Tensor, axes: &Axes) -> Result<Self> {
        let mut axes = axes.resolve(x.ndim()).map_err(|e| e.of(name))?;
        axes.sort_unstable();
        let others: Dims = (0..x.ndim()).filter(|axis| !axes.contains(axis)).collect();
        let kept: Dims = others.iter().map(|&axis| x.shape()[axis]).collect();
        let (count, length) =
            (kept.iter().product(), axes.iter().map(|&it| x.shape()[it]).product());
        let turned = x.viewed(x.view.layout.permuted(&[&others[..], &axes].concat()));
        let rows = turned.contiguous()?.reshape([count, length])?;
        Ok(Self { rows, count, length, kept, axes, is_moved: !turned.view.layout.is_packed() })
    }

    /// Refuses lines too long for an op that counts their elements.
    pub(super) fn countable(self, name: &str) -> Result<Self> {
        let length = self.length;
        ensure!(
            length <= LONGEST,
            Unsupported,
            "{name}: it takes {LONGEST} elements at most, not {length}"
        );
        Ok(self)
    }

    /// What an op that could take `most` should let fuse. A transposition is quicker in a pass of its own.
    pub(super) fn loads(&self, most: Loads) -> Loads {
        if self.is_moved { Loads::Nothing } else { most }
    }

    /// Rows of any length, as lines along the one axis that these came from.
    #[track_caller]
    pub(super) fn restore(&self, rows: &Tensor) -> Result<Tensor> {
        let lines = rows.reshape([&self.kept[..], &rows.shape()[1..]].concat())?;
        let mut order: Dims = (0..self.kept.len()).collect();
        order.insert(self.axes[0], self.kept.len());
        Ok(lines.viewed(lines.view.layout.permuted(&order)))
    }
}

/// The sizes of a program over `[rows, length]`.
pub(super) fn sizes(rows: &Program) -> [usize; 2] {
    [rows.shape[0], rows.shape[1]]
}

/// The most lanes, up to `most`, with which no pack spans two rows.
pub(super) fn lanes_along(rows: &Program, most: u32) -> u32 {
    let ([count, length], best) = (sizes(rows), Port::best_lanes([rows]).min(most));
    if count == 1 || length.is_multiple_of(best as usize) { best } else { 1 }
}

/// Whether a workgroup has room for so many words, beside those of `sum_before`.
pub(super) fn has_room(limits: &Limits, words: usize, threads: usize) -> bool {
    4 * (words + threads + threads / 16) <= limits.shared_bytes
}
