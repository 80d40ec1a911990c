//! How the window of a convolution or a pool moves over an image.

use super::pipeline::{Element, LINE_BYTES};
use crate::backend::Walk;
use crate::codegen::Launch;

/// A window's places along one axis. Every coordinate that it reaches fits in an `i32`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sweep {
    /// The image's pixels.
    pub(super) size: usize,
    pub(super) taps: usize,
    pub(super) stride: usize,
    pub(super) dilation: usize,
    /// How far the first window starts before the image.
    pub(super) before: usize,
    /// The windows.
    pub(super) count: usize,
}

impl Sweep {
    /// Each pixel alone.
    pub(super) fn single(size: usize) -> Self {
        Self { size, taps: 1, stride: 1, dilation: 1, before: 0, count: size }
    }

    pub(super) fn is_single(&self) -> bool {
        (self.taps, self.stride, self.before, self.count) == (1, 1, 0, self.size)
    }

    /// The pixel under one tap of one window, which may be outside the image.
    pub(super) fn place(&self, window: usize, tap: usize) -> isize {
        (window * self.stride + tap * self.dilation) as isize - self.before as isize
    }

    /// From the first pixel under so many windows in a row to the last.
    pub(super) fn span(&self, windows: usize) -> usize {
        (windows - 1) * self.stride + (self.taps - 1) * self.dilation + 1
    }

    /// Where the windows start.
    pub(super) fn walk(&self) -> Walk {
        let last = self.place(self.count - 1, 0) - (self.size as isize - 1);
        Walk { first: self.place(0, 0) as i64, last: last as i64, step: self.stride as i64 }
    }

    /// Defines each field for the sweeps down and across, as `args.size_y` and `args.size_x`.
    pub(super) fn describe(sweeps: &[Self; 2], launch: &mut Launch) {
        const NAMES: [[&str; 6]; 2] = [
            ["size_y", "taps_y", "stride_y", "dilation_y", "before_y", "count_y"],
            ["size_x", "taps_x", "stride_x", "dilation_x", "before_x", "count_x"],
        ];
        for (it, names) in sweeps.iter().zip(NAMES) {
            let values = [it.size, it.taps, it.stride, it.dilation, it.before, it.count];
            for (name, value) in names.into_iter().zip(values) {
                launch.word(name, value);
            }
        }
    }
}

/// Images of `[images, height, width, groups, channels]` as a matrix for each group, which is never stored. A row is
/// one window of one image, tap after tap.
#[derive(Clone, Copy, Debug)]
pub(super) struct Unfolding {
    pub(super) sweeps: [Sweep; 2],
    pub(super) channels: usize,
    /// What a tap takes of a row: its channels, and then zeros.
    pub(super) pitch: usize,
}

impl Unfolding {
    /// The length of a row.
    pub(super) fn depth(&self) -> usize {
        self.sweeps[0].taps * self.sweeps[1].taps * self.pitch
    }

    /// Whether Hopper's copy engine can do it, in whole lines of one tap each.
    pub(super) fn suits_copy_engine(&self, element: Element) -> bool {
        let suits =
            |it: &Sweep| it.walk().is_possible() && (it.taps - 1) * it.dilation <= u8::MAX.into();
        (self.pitch * element.size()).is_multiple_of(LINE_BYTES) && self.sweeps.iter().all(suits)
    }

    /// Defines `args.channels` and `args.pitch`, and the sweeps.
    pub(super) fn describe(&self, launch: &mut Launch) {
        Sweep::describe(
            &self.sweeps,
            launch.word("channels", self.channels).word("pitch", self.pitch),
        );
    }
}
