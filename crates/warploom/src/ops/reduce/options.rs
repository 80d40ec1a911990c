//! The options of reductions.

use crate::error::{Result, ensure};
use crate::layout::Dims;
use crate::ops::Axes;
use crate::options::conversions;

/// What a reduction runs over. [`Axes`], such as `-1`, `[0, 2]` or `..`, convert to it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reduce {
    pub(in crate::ops) axes: Axes,
    pub(in crate::ops) keepdims: bool,
}

pub(in crate::ops) struct Reduced {
    /// In rising order.
    pub(in crate::ops) axes: Dims,
    /// The result's.
    pub(in crate::ops) shape: Dims,
    /// The elements behind each result.
    pub(in crate::ops) length: usize,
}

impl Reduce {
    /// Reduces these axes, and drops them.
    pub fn over(axes: impl Into<Axes>) -> Self {
        Self { axes: axes.into(), keepdims: false }
    }

    /// Whether the reduced axes stay, with size one, so that the result broadcasts against the input.
    pub fn keepdims(self, keepdims: bool) -> Self {
        Self { keepdims, ..self }
    }

    /// What it does to a shape, of which the op `name` needs `least` elements for each result.
    pub(in crate::ops) fn of(&self, name: &str, from: &[usize], least: usize) -> Result<Reduced> {
        let mut axes = self.axes.resolve(from.len()).map_err(|e| e.of(name))?;
        axes.sort_unstable();
        let length: usize = axes.iter().map(|&axis| from[axis]).product();
        ensure!(
            length >= least,
            Shape,
            "{name}: it needs {least} or more elements, and axes {axes:?} of {from:?} have {length}"
        );
        let size = |(axis, &size)| {
            if axes.contains(&axis) { self.keepdims.then_some(1) } else { Some(size) }
        };
        Ok(Reduced { shape: from.iter().enumerate().filter_map(size).collect(), axes, length })
    }
}

conversions!(Reduce);

impl<A: Into<Axes>> From<A> for Reduce {
    fn from(axes: A) -> Self {
        Self::over(axes)
    }
}

/// What a variance runs over, and its divisor. Anything that converts to [`Reduce`] converts to it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Variance {
    pub(super) over: Reduce,
    pub(super) ddof: usize,
}

impl Variance {
    /// The population variance over these axes.
    pub fn over(over: impl Into<Reduce>) -> Self {
        Self { over: over.into(), ddof: 0 }
    }

    /// Divides by the count less `ddof`. One gives the sample variance.
    pub fn ddof(self, ddof: usize) -> Self {
        Self { ddof, ..self }
    }
}

conversions!(Variance);

impl<R: Into<Reduce>> From<R> for Variance {
    fn from(over: R) -> Self {
        Self::over(over)
    }
}
