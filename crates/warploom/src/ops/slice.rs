//! Indexing with integers and ranges, by Python's rules.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use super::axes::signed;
use crate::error::{Result, ensure, error};
use crate::layout::{Layout, check_shape};
use crate::options::conversions;
use crate::tensor::Tensor;

/// What to keep of one axis. Integers and Rust's ranges convert to it.
/// Negative places count from the end, and a range stops at the axis's ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Slice {
    /// One place. The axis is dropped.
    At(isize),
    /// Python's `start:stop:step`.
    Range(Option<isize>, Option<isize>, isize),
    /// A new axis of size one, as NumPy's `None`.
    NewAxis,
    /// All of the axes that the other slices leave, as NumPy's `...`.
    Rest,
}

impl Slice {
    /// Every `step`th element of a whole axis; from its end if `step` is negative.
    pub const fn every(step: isize) -> Self {
        Self::Range(None, None, step)
    }
}

impl From<RangeFull> for Slice {
    fn from(_: RangeFull) -> Self {
        Self::every(1)
    }
}

macro_rules! from_ranges {
    ($($int:ty),*) => {$(
        impl From<$int> for Slice {
            fn from(place: $int) -> Self {
                Self::At(signed(place))
            }
        }

        impl From<Range<$int>> for Slice {
            fn from(range: Range<$int>) -> Self {
                Self::Range(Some(signed(range.start)), Some(signed(range.end)), 1)
            }
        }

        impl From<RangeFrom<$int>> for Slice {
            fn from(range: RangeFrom<$int>) -> Self {
                Self::Range(Some(signed(range.start)), None, 1)
            }
        }

        impl From<RangeTo<$int>> for Slice {
            fn from(range: RangeTo<$int>) -> Self {
                Self::Range(None, Some(signed(range.end)), 1)
            }
        }
    )*};
}

from_ranges!(i32, i64, isize, usize);

/// A [`Slice`] for each leading axis: one alone, a tuple, or a `Vec`.
#[derive(Clone, Debug)]
pub struct Slices(Vec<Slice>);

impl<S: Into<Slice>> From<S> for Slices {
    fn from(slice: S) -> Self {
        Self(vec![slice.into()])
    }
}

conversions!(Slices);

impl From<Vec<Slice>> for Slices {
    fn from(slices: Vec<Slice>) -> Self {
        Self(slices)
    }
}

macro_rules! from_tuples {
    ($(($($S:ident $field:tt),*))*) => {$(
        impl<$($S: Into<Slice>),*> From<($($S,)*)> for Slices {
            fn from(slices: ($($S,)*)) -> Self {
                Self(vec![$(slices.$field.into()),*])
            }
        }
    )*};
}

from_tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));

impl Slices {
    pub(super) fn apply(&self, whole: &Layout) -> Result<Layout> {
        let named =
            self.0.iter().filter(|slice| matches!(slice, Slice::At(_) | Slice::Range(..))).count();
        let rest = whole.shape.len().checked_sub(named);
        let rest = rest.ok_or_else(|| {
            error!(Index, "{named} indices are too many for the shape {:?}", whole.shape)
        })?;
        ensure!(
            self.0.iter().filter(|&&slice| slice == Slice::Rest).count() <= 1,
            Index,
            "an index can have only one ellipsis"
        );

        // `axis` is in the result, and `source` in the whole.
        let (mut layout, mut axis, mut source) = (whole.clone(), 0, 0);
        for &slice in &self.0 {
            match slice {
                Slice::At(place) => {
                    let size = layout.shape[axis];
                    let resolved = if place < 0 {
                        size.checked_add_signed(place)
                    } else {
                        Some(place as usize)
                    };
                    let refusal = || {
                        error!(
                            Index,
                            "index {place} is out of range for axis {source} of size {size}"
                        )
                    };
                    layout.narrow(
                        axis,
                        resolved.filter(|&at| at < size).ok_or_else(refusal)?,
                        1,
                        1,
                    );
                    layout.shape.remove(axis);
                    layout.strides.remove(axis);
                    source += 1;
                }
                Slice::Range(start, stop, step) => {
                    ensure!(step != 0, Index, "a step cannot be zero");
                    let (start, length) = span(start, stop, step, layout.shape[axis] as isize);
                    layout.narrow(axis, start, length, step);
                    (axis, source) = (axis + 1, source + 1);
                }
                Slice::NewAxis => {
                    layout.shape.insert(axis, 1);
                    layout.strides.insert(axis, 0);
                    axis += 1;
                }
                Slice::Rest => (axis, source) = (axis + rest, source + rest),
            }
        }
        check_shape(&layout.shape)?;
        Ok(layout)
    }
}

/// The first place of a range, and its length.
fn span(start: Option<isize>, stop: Option<isize>, step: isize, size: isize) -> (usize, usize) {
    let (low, high) = if step > 0 { (0, size) } else { (-1, size - 1) };
    let bound = |place: isize| if place < 0 { place + size } else { place }.clamp(low, high);
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let (start, stop) = (start.map_or(first, bound), stop.map_or(last, bound));
    let distance = ((stop - start) * step.signum()).max(0) as usize;
    (start.max(0) as usize, distance.div_ceil(step.unsigned_abs()))
}

impl Tensor {
    /// A view of a part, as Python's `x[1:, ::-1, 0]`.
    ///
    /// ```
    /// use warploom::{DType, Slice};
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = device.arange(0, 12, 1, DType::I32)?.reshape([3, 2, 2])?;
    /// assert_eq!(x.slice((1.., Slice::every(-1), 0))?.to_vec::<i32>()?, [6, 4, 10, 8]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    pub fn slice(&self, slices: impl Into<Slices>) -> Result<Self> {
        Ok(self.viewed(slices.into().apply(&self.view.layout).map_err(|e| e.of("slice"))?))
    }
}
