//! A buffer as Hopper's copy engine sees it.

use crate::layout::Layout;

/// An array of four axes, the innermost first, that is copied a box at a time. In shared memory a box has
/// rows of 128 bytes, whose pieces of 16 are swizzled. What lies outside the array is read as zeros. It is
/// not written either, except that a store may fill the rest of a row's last [`Self::ALIGNMENT`] bytes.
///
/// It names no address, so it is a plain argument, which the driver joins with a buffer at each launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TensorMap {
    pub(crate) element_bytes: u64,
    /// Whether the elements are `f32`, to be rounded to tf32 on their way in.
    pub(crate) rounds: bool,
    /// In bytes and a multiple of [`Self::ALIGNMENT`], as are the strides.
    pub(crate) offset: u64,
    pub(crate) sizes: [u64; 4],
    /// Of the axes after the first.
    pub(crate) strides: [u64; 3],
    /// A box's size along the second and the third axis.
    pub(crate) sides: [u64; 2],
    /// With these, for its second and third axis, it is images, and a box's rows are pixels that follow each other there.
    pub(crate) walks: Option<[Walk; 2]>,
}

/// The pixels that the copy engine visits along an axis of an image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Walk {
    /// How far the first lies past the axis's first, and the last past its last.
    pub(crate) first: i64,
    pub(crate) last: i64,
    pub(crate) step: i64,
}

impl Walk {
    pub(crate) fn is_possible(self) -> bool {
        [self.first, self.last].iter().all(|&end| i8::try_from(end).is_ok()) && self.step <= 8
    }
}

impl TensorMap {
    pub(crate) const ALIGNMENT: usize = 16;
    pub(crate) const ROW_BYTES: usize = 128;
    /// As an argument.
    pub(crate) const BYTES: usize = size_of::<[u64; 12]>() + size_of::<[[i64; 3]; 2]>();

    /// Of a layout of four axes, whose last is packed and whose others are aligned where they are longer than one.
    pub(crate) fn of(layout: &Layout, element_bytes: usize, sides: [usize; 2]) -> Self {
        let stride = |axis: usize| match layout.shape[axis] {
            1 => Self::ALIGNMENT as u64,
            _ => (layout.strides[axis] as usize * element_bytes) as u64,
        };
        Self {
            element_bytes: element_bytes as u64,
            rounds: false,
            offset: (layout.offset * element_bytes) as u64,
            sizes: [3, 2, 1, 0].map(|axis| layout.shape[axis] as u64),
            strides: [2, 1, 0].map(stride),
            sides: sides.map(|it| it as u64),
            walks: None,
        }
    }

    pub(crate) fn write(&self, arguments: &mut Vec<u8>) {
        let single = [self.element_bytes, self.rounds.into(), self.offset];
        let words = single.into_iter().chain(self.sides).chain(self.sizes).chain(self.strides);
        arguments.extend(words.flat_map(u64::to_le_bytes));
        let walks = self.walks.map(|walks| walks.map(|it| [it.first, it.last, it.step]));
        arguments.extend(bytemuck::bytes_of(&walks.unwrap_or_default()));
    }

    pub(super) fn read(argument: &[u8]) -> Self {
        let (words, walks) = argument.split_at(size_of::<[u64; 12]>());
        let [element_bytes, rounds, offset, rows, layers, a, b, c, d, strides @ ..]: [u64; 12] =
            bytemuck::pod_read_unaligned(words);
        let walks = bytemuck::pod_read_unaligned::<[[i64; 3]; 2]>(walks)
            .map(|[first, last, step]| Walk { first, last, step });
        let (rounds, walks) = (rounds != 0, (walks[0].step > 0).then_some(walks));
        Self {
            element_bytes,
            rounds,
            offset,
            sizes: [a, b, c, d],
            strides,
            sides: [rows, layers],
            walks,
        }
    }
}
