//! Images as the copying instructions need them.

use smallvec::smallvec;

use super::operand::in_place;
use super::{Element, LINE_BYTES, SLICE_BYTES};
use crate::backend::TensorMap;
use crate::codegen::{Launch, Window};
use crate::expr::Program;
use crate::layout::Layout;
use crate::ops::sweep::Unfolding;

/// A left operand to be unfolded. Each group of a pixel's channels is packed, and starts at a multiple of 16 bytes.
pub(in crate::ops) struct Images {
    unfolding: Unfolding,
    element: Element,
    /// Over the images, their rows, their pixels, and the channels of all groups.
    layout: Layout,
    buffer: usize,
    extent: usize,
}

impl Images {
    /// The operand, if it lies so.
    pub(in crate::ops) fn of(
        operand: &Program,
        unfolding: Unfolding,
        element: Element,
    ) -> Option<Self> {
        let leaf = in_place(operand, element)?;
        let (&[images, height, width, groups, channels], strides) =
            (&operand.shape[..], &leaf.strides)
        else {
            unreachable!("what is unfolded has five axes")
        };
        let layout = Layout {
            shape: smallvec![images, height, width, groups * channels],
            strides: smallvec![strides[0], strides[1], strides[2], 1],
            offset: leaf.offset,
        };
        let suits = (groups == 1 || strides[3] == channels as isize)
            && (unfolding.pitch * element.size()).is_multiple_of(TensorMap::ALIGNMENT);
        suits.then_some(Self {
            unfolding,
            element,
            layout,
            buffer: leaf.buffer?,
            extent: leaf.extent,
        })
    }

    /// Those of one group.
    fn pixel_bytes(&self) -> usize {
        self.unfolding.channels * self.element.size()
    }

    /// Those of a line that can hold other than zeros.
    pub(in crate::ops) fn filled_slices(&self) -> usize {
        self.pixel_bytes().min(LINE_BYTES).div_ceil(SLICE_BYTES)
    }

    /// Whether a pixel ends within a piece of 16 bytes.
    pub(in crate::ops) fn is_ragged(&self) -> bool {
        !self.pixel_bytes().is_multiple_of(TensorMap::ALIGNMENT)
    }

    /// For a kernel that finds the elements itself, by `a_offset` and the strides `a_image`, `a_row` and `a_pixel`.
    pub(in crate::ops) fn pointed_to(&self, launch: &mut Launch) -> Window {
        launch.index("a_offset", self.layout.offset).reaching(self.extent);
        for (name, &stride) in ["a_image", "a_row", "a_pixel"].into_iter().zip(&self.layout.strides)
        {
            launch.index(name, stride as usize);
        }
        self.window(None)
    }

    /// For the copy engine, which loads one tap of so many windows at a time.
    pub(in crate::ops) fn map(&self, windows: usize) -> Window {
        let [down, across] = self.unfolding.sweeps;
        self.window(Some(TensorMap {
            rounds: self.element == Element::Tf32,
            walks: Some([across.walk(), down.walk()]),
            ..TensorMap::of(&self.layout, self.element.size(), [windows, 1])
        }))
    }

    /// For the copy engine, which loads so many rows and columns of pixels at a time.
    pub(in crate::ops) fn patches(&self, [rows, columns]: [usize; 2]) -> Window {
        self.window(Some(TensorMap::of(&self.layout, self.element.size(), [columns, rows])))
    }

    fn window(&self, map: Option<TensorMap>) -> Window {
        Window { buffer: self.buffer, bytes: self.extent * self.element.size(), map }
    }
}
