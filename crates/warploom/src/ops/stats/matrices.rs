//! Covariance and correlation matrices: the rows are centred, and one triangle of their products is computed.

use super::centring::{Centred, Moments, as_floats, in_units};
use super::lines::Lines;
use super::options::{Correlation, Covariance};
use super::pairwise;
use crate::error::{Result, ensure, error};
use crate::ops::Slice;
use crate::ops::matmul::{Term, pair_rows};
use crate::tensor::Tensor;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Statistic {
    Covariance { ddof: usize },
    Pearson,
    Spearman,
}

impl Tensor {
    /// The covariance of each two variables of a matrix. A vector is one variable, and gives a number. Integers give `f32`.
    ///
    /// ```
    /// use warploom::stats::Covariance;
    /// use warploom::Tensor;
    /// # let device = warploom::Device::cpu();
    ///
    /// let table = Tensor::from_slice(&[1.0f32, 6.0, 2.0, 4.0, 3.0, 2.0], [3, 2], &device)?;
    /// assert_eq!(table.cov(Covariance::of_columns())?.to_vec::<f32>()?, [1.0, -2.0, -2.0, 4.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn cov(&self, options: impl Into<Covariance>) -> Result<Self> {
        let Covariance { of_columns, omit_nan, ddof } = options.into();
        matrix("cov", self, Statistic::Covariance { ddof }, of_columns, omit_nan)
    }

    /// The correlation of each two variables of a matrix. Those of a constant variable are NaN.
    ///
    /// ```
    /// use warploom::stats::Correlation;
    /// use warploom::Tensor;
    /// # let device = warploom::Device::cpu();
    ///
    /// let table = Tensor::from_slice(&[1.0, 6.0, 2.0, f64::NAN, 3.0, 2.0], [3, 2], &device)?;
    /// let r = table.corrcoef(Correlation::of_columns().omit_nan(true))?;
    /// assert_eq!(r.to_vec::<f64>()?, [1.0, -1.0, -1.0, 1.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn corrcoef(&self, options: impl Into<Correlation>) -> Result<Self> {
        let Correlation { of_columns, omit_nan, by_ranks } = options.into();
        let statistic = if by_ranks { Statistic::Spearman } else { Statistic::Pearson };
        matrix("corrcoef", self, statistic, of_columns, omit_nan)
    }
}

#[track_caller]
fn matrix(
    name: &str,
    x: &Tensor,
    statistic: Statistic,
    of_columns: bool,
    omit_nan: bool,
) -> Result<Tensor> {
    let mut rows = match x.ndim() {
        1 => x.slice(Slice::NewAxis)?,
        2 if of_columns => x.t(),
        2 => x.clone(),
        _ => {
            return Err(error!(
                Shape,
                "{name}: it takes a matrix or a vector, not {:?}",
                x.shape()
            ));
        }
    };
    let (count, length, dtype) = (rows.shape()[0], rows.shape()[1], x.dtype().or_f32());
    let least =
        if let Statistic::Covariance { ddof } = statistic { ddof.saturating_add(1) } else { 2 };
    let variables = if of_columns { "columns" } else { "rows" };
    ensure!(
        length >= least,
        Shape,
        "{name}: it needs {least} or more observations, and the {variables} of {:?} have {length}",
        x.shape()
    );
    let (lane, omits) = (dtype.lane().dtype(), omit_nan && x.dtype().is_float() && count > 0);
    if statistic == Statistic::Spearman && !omits {
        rows = Lines::along(name, &rows, &1.into())?.countable(name)?.double_ranks_or_nan(lane)?;
    }
    let rows = as_floats(&rows, lane)?;
    let matrix = if omits { pairwise::matrix(&rows, statistic)? } else { whole(&rows, statistic)? };
    if x.ndim() == 1 { matrix.astype(dtype)?.slice((0, 0)) } else { matrix.astype(dtype) }
}

#[track_caller]
fn whole(rows: &Tensor, statistic: Statistic) -> Result<Tensor> {
    let Centred { values, units } = Centred::of(rows)?;
    let products = pair_rows(&values, None, Term::Product)?;
    if let Statistic::Covariance { ddof } = statistic {
        return in_units(&products.try_div((rows.shape()[1] - ddof) as f64)?, [&units, &units.t()]);
    }
    let squares = diagonal(&products)?;
    Moments { products, squares: [squares.t(), squares] }.correlation()
}

/// That of a square matrix, as a column.
#[track_caller]
pub(super) fn diagonal(matrix: &Tensor) -> Result<Tensor> {
    let side = matrix.shape()[0];
    matrix.reshape([side * side, 1])?.slice(Slice::every(side as isize + 1))
}
