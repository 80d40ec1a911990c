//! Lists of axes, and of values for them, as arguments.

use std::ops::RangeFull;

use crate::error::{Result, ensure};
use crate::layout::{Dims, Strides, resolve_axes};
use crate::options::conversions;

/// Some of a tensor's axes: one, as `-1`; several, as `[1, 2]`; or all, as `..`.
/// Negative axes count from the end.
#[derive(Clone, Debug)]
pub struct Axes(Option<Strides>);

impl Axes {
    pub(crate) fn resolve(&self, rank: usize) -> Result<Dims> {
        self.0.as_ref().map_or_else(|| Ok((0..rank).collect()), |axes| resolve_axes(axes, rank))
    }
}

conversions!(Axes);

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self(None)
    }
}

/// Makes `$list` from an integer, or an array, slice or `Vec` of them, through `$make`.
macro_rules! from_integers {
    ($list:ty, $make:expr) => {
        $crate::ops::axes::from_integers!($list, $make; i32, i64, isize, usize);
    };
    ($list:ty, $make:expr; $($int:ty),*) => {$(
        impl From<&[$int]> for $list {
            fn from(values: &[$int]) -> Self {
                $make(values.iter().map(|&value| $crate::ops::axes::signed(value)).collect())
            }
        }

        impl From<$int> for $list {
            fn from(value: $int) -> Self {
                [value].into()
            }
        }

        impl<const N: usize> From<[$int; N]> for $list {
            fn from(values: [$int; N]) -> Self {
                values.as_slice().into()
            }
        }

        impl From<Vec<$int>> for $list {
            fn from(values: Vec<$int>) -> Self {
                values.as_slice().into()
            }
        }
    )*};
}

pub(super) use from_integers;

from_integers!(Axes, |axes| Self(Some(axes)));

/// An integer too large for `isize` is out of any range all the same.
pub(super) fn signed(value: impl TryInto<isize>) -> isize {
    value.try_into().unwrap_or(isize::MAX)
}

/// One value for all of the chosen axes, as `1.5`, or one for each in their order, as `[0.0, 1.5]`.
#[derive(Clone, Debug)]
pub struct PerAxis<T> {
    values: Vec<T>,
    is_shared: bool,
}

impl<T> From<T> for PerAxis<T> {
    fn from(value: T) -> Self {
        Self { values: vec![value], is_shared: true }
    }
}

impl<T> From<Vec<T>> for PerAxis<T> {
    fn from(values: Vec<T>) -> Self {
        Self { values, is_shared: false }
    }
}

impl<T, const N: usize> From<[T; N]> for PerAxis<T> {
    fn from(values: [T; N]) -> Self {
        Vec::from(values).into()
    }
}

impl<T: Clone> From<&[T]> for PerAxis<T> {
    fn from(values: &[T]) -> Self {
        values.to_vec().into()
    }
}

impl<T: Default> Default for PerAxis<T> {
    fn default() -> Self {
        T::default().into()
    }
}

impl<T: Copy> PerAxis<T> {
    /// The value for each of `count` axes.
    pub(super) fn each(&self, name: &str, count: usize) -> Result<Vec<T>> {
        if self.is_shared {
            return Ok(vec![self.values[0]; count]);
        }
        let (given, noun) = (self.values.len(), if count == 1 { "axis" } else { "axes" });
        ensure!(
            given == count,
            Argument,
            "{name} has {given} values for {count} {noun}; give one value, or one for each axis"
        );
        Ok(self.values.clone())
    }
}
