//! The options of sorts, ranks and correlations.

use crate::ops::Reduce;
use crate::ops::axes::signed;
use crate::options::conversions;

/// Gives options that have an `axis` and a flag their constructor and their conversions.
macro_rules! along_an_axis {
    ($($Options:ident $flag:ident),*) => {$(
        impl $Options {
            /// Along the last axis.
            pub fn new() -> Self {
                Self::along(-1)
            }

            /// Along this axis. A negative one counts from the end.
            pub fn along(axis: isize) -> Self {
                Self { axis, $flag: false }
            }
        }

        impl Default for $Options {
            fn default() -> Self {
                Self::new()
            }
        }

        conversions!($Options, ());
        along_an_axis!(@from $Options: i32, i64, isize, usize);
    )*};
    (@from $Options:ident: $($int:ty),*) => {$(
        impl From<$int> for $Options {
            fn from(axis: $int) -> Self {
                Self::along(signed(axis))
            }
        }
    )*};
}

along_an_axis!(Sort descending, TopK smallest, Rank omit_nan);

/// The options of [`Tensor::sort`](crate::Tensor::sort). An axis converts to them, and `()` for the last.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Sort {
    pub(super) axis: isize,
    pub(super) descending: bool,
}

impl Sort {
    /// Whether the greatest comes first. NaN is still last, and equal elements still keep their order.
    pub fn descending(self, descending: bool) -> Self {
        Self { descending, ..self }
    }
}

/// The options of [`Tensor::top_k`](crate::Tensor::top_k). An axis converts to them, and `()` for the last.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct TopK {
    pub(super) axis: isize,
    pub(super) smallest: bool,
}

impl TopK {
    /// Whether to take the least elements instead, from the least up.
    pub fn smallest(self, smallest: bool) -> Self {
        Self { smallest, ..self }
    }
}

/// The options of [`Tensor::rankdata`](crate::Tensor::rankdata). An axis converts to them, and `()` for the last.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Rank {
    pub(super) axis: isize,
    pub(super) omit_nan: bool,
}

impl Rank {
    /// Whether the numbers are ranked among themselves, so that only a NaN's own rank is NaN.
    pub fn omit_nan(self, omit_nan: bool) -> Self {
        Self { omit_nan, ..self }
    }
}

/// What a correlation of two tensors runs over. Anything that converts to [`Reduce`] converts to it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Paired {
    pub(super) over: Reduce,
    pub(super) omit_nan: bool,
}

impl Paired {
    /// Over all elements along these axes.
    pub fn over(over: impl Into<Reduce>) -> Self {
        Self { over: over.into(), omit_nan: false }
    }

    /// Whether to leave out each pair that has a NaN. With fewer than two left, the result is NaN.
    pub fn omit_nan(self, omit_nan: bool) -> Self {
        Self { omit_nan, ..self }
    }
}

conversions!(Paired);

impl<R: Into<Reduce>> From<R> for Paired {
    fn from(over: R) -> Self {
        Self::over(over)
    }
}

/// The options of [`Tensor::corrcoef`](crate::Tensor::corrcoef). `()` converts to the defaults.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Correlation {
    pub(super) of_columns: bool,
    pub(super) omit_nan: bool,
    pub(super) by_ranks: bool,
}

impl Correlation {
    /// Each row is a variable, as in NumPy.
    pub fn of_rows() -> Self {
        Self::default()
    }

    /// Each column is a variable, as in a table.
    pub fn of_columns() -> Self {
        Self { of_columns: true, ..Self::default() }
    }

    /// Whether each pair of variables uses just the observations in which neither is NaN, as in pandas. The call then
    /// waits for the device.
    pub fn omit_nan(self, omit_nan: bool) -> Self {
        Self { omit_nan, ..self }
    }

    /// Whether it is Spearman's correlation, of the ranks, instead of Pearson's.
    pub fn by_ranks(self, by_ranks: bool) -> Self {
        Self { by_ranks, ..self }
    }
}

conversions!(Correlation, ());

/// The options of [`Tensor::cov`](crate::Tensor::cov). `()` converts to the defaults.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Covariance {
    pub(super) of_columns: bool,
    pub(super) omit_nan: bool,
    pub(super) ddof: usize,
}

impl Covariance {
    /// Each row is a variable, as in NumPy.
    pub fn of_rows() -> Self {
        Self { of_columns: false, omit_nan: false, ddof: 1 }
    }

    /// Each column is a variable, as in a table.
    pub fn of_columns() -> Self {
        Self { of_columns: true, ..Self::of_rows() }
    }

    /// As [`Correlation::omit_nan`].
    pub fn omit_nan(self, omit_nan: bool) -> Self {
        Self { omit_nan, ..self }
    }

    /// Divides by the count less `ddof`, instead of less one.
    pub fn ddof(self, ddof: usize) -> Self {
        Self { ddof, ..self }
    }
}

impl Default for Covariance {
    fn default() -> Self {
        Self::of_rows()
    }
}

conversions!(Covariance, ());
