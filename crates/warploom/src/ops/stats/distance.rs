//! Distances between points, from their differences: expanding the square would cancel for points that are near.

use std::sync::Arc;

use super::centring::{
    binade, difference, each_row, in_units, is_wide_integer, reciprocal, settled,
};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::matmul::{Term, pair_rows};
use crate::options::conversions;
use crate::tensor::Tensor;

/// How [`Tensor::cdist`] measures. `()` converts to the Euclidean distance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metric {
    /// The length of the straight line.
    #[default]
    Euclidean,
    /// The square of that.
    SquaredEuclidean,
    /// One less the cosine of the angle between the points. It is NaN for a point at zero.
    Cosine,
    /// The sum of the distances along each axis.
    Cityblock,
}

conversions!(Metric, ());

impl Tensor {
    /// The distance from each row of this matrix to each row of `other`. That between equal points is zero exactly.
    /// Against itself, a matrix takes half the work.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let points = warploom::Tensor::from_slice(&[0.0f32, 0.0, 3.0, 4.0], [2, 2], &device)?;
    /// assert_eq!(points.cdist(&points, ())?.to_vec::<f32>()?, [0.0, 5.0, 5.0, 0.0]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn cdist(&self, other: &Self, metric: impl Into<Metric>) -> Result<Self> {
        self.check_device("cdist", other)?;
        let (metric, shapes) = (metric.into(), [self.shape(), other.shape()]);
        ensure!(
            matches!(shapes, [[_, k], [_, inner]] if k == inner && *k > 0),
            Shape,
            "cdist: it takes two matrices of points with as many coordinates, not {:?} and {:?}",
            shapes[0],
            shapes[1]
        );
        let dtype =
            DType::common([self.dtype(), other.dtype()]).map_err(|e| e.of("cdist"))?.or_f32();
        if self.size() == 0 || other.size() == 0 {
            return self.device().zeros([shapes[0][0], shapes[1][0]], dtype);
        }

        let is_same =
            Arc::ptr_eq(&self.view.node, &other.view.node) && self.view.layout == other.view.layout;
        let (mut sets, lane) = (Vec::new(), dtype.lane().dtype());
        let shifts = is_wide_integer(self.dtype()) && !other.dtype().is_float();
        for points in [self, other].into_iter().take(if is_same { 1 } else { 2 }) {
            sets.push(match metric {
                Metric::Cosine => directions(&points.astype(lane)?)?,
                _ if shifts => difference(points, &self.slice(..1)?, lane)?,
                _ => points.astype(lane)?,
            });
        }
        let distances = match metric {
            Metric::Cityblock => pair_rows(&sets[0], sets.get(1), Term::Gap)?,
            Metric::Cosine => {
                pair_rows(&sets[0], sets.get(1), Term::SquaredGap)?.try_mul(0.5)?.minimum(2)?
            }
            Metric::Euclidean | Metric::SquaredEuclidean => {
                let unit = common_unit(&sets)?;
                for points in &mut sets {
                    *points = points.try_mul(reciprocal(&unit)?)?;
                }
                let squares = pair_rows(&sets[0], sets.get(1), Term::SquaredGap)?;
                match metric {
                    Metric::Euclidean => squares.sqrt()?.try_mul(unit)?,
                    _ => in_units(&squares, [&unit, &unit])?,
                }
            }
        };
        distances.astype(dtype)
    }
}

/// The power of two in which the greatest finite coordinate is as large as it can be while no sum of squares overflows.
/// That leaves the small ones the most room.
#[track_caller]
fn common_unit(sets: &[Tensor]) -> Result<Tensor> {
    let (dtype, terms) = (sets[0].dtype(), sets[0].shape()[1]);
    let mut greatest = sets[0].device().zeros([], dtype)?;
    for points in sets {
        greatest = greatest.maximum(points.isfinite()?.where_(points.abs()?, 0)?.max(..)?)?;
    }
    let range = if dtype == DType::F64 { f64::MAX_EXP } else { f32::MAX_EXP };
    binade(&greatest.try_mul(2f64.powi(3 - (range - terms.ilog2() as i32) / 2))?)
}

/// Each row over its length.
#[track_caller]
fn directions(points: &Tensor) -> Result<Tensor> {
    let scales = reciprocal(&binade(&points.abs()?.max(each_row())?)?)?;
    let lengths = settled(&points.try_mul(&scales)?)?.pow(2)?.sum(each_row())?.sqrt()?;
    settled(&points.try_mul(&scales)?)?.try_div(lengths)
}
