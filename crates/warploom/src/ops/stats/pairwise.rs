//! Statistics of each two variables over the observations in which neither is NaN.
//!
//! Products of the centred values and of their presence give all pairs' sums at once. But the centre of what a pair has
//! in common may lie far from a variable's own, and then those sums cancel. Such pairs are computed again, each by itself.

use super::centring::{Centred, Moments, as_floats, each_row, in_units, presence};
use super::lines::Lines;
use super::matrices::{Statistic, diagonal};
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::matmul::{Term, pair_rows};
use crate::tensor::Tensor;

/// How many times a sum of squares may exceed what centring leaves of it.
const MOST_CANCELLATION: f64 = 16.0;

/// The elements of the pairs that are computed again at one time.
const BATCH: usize = 1 << 24;

/// Both, with NaN where either has one. An integer beside a float becomes `lane`.
#[track_caller]
pub(super) fn in_common([x, y]: [&Tensor; 2], lane: DType) -> Result<[Tensor; 2]> {
    Ok([masked(x, y, lane)?, masked(y, x, lane)?])
}

#[track_caller]
fn masked(x: &Tensor, by: &Tensor, lane: DType) -> Result<Tensor> {
    if by.dtype().is_float() {
        by.isnan()?.where_(f64::NAN, as_floats(x, lane)?)
    } else {
        Ok(x.clone())
    }
}

/// What is known of pairs of variables. The tensors broadcast.
pub(super) struct Pairs {
    pub(super) moments: Moments,
    counts: Tensor,
    units: [Tensor; 2],
}

impl Pairs {
    /// Of each row and the one beside it, which has its NaNs in the same places.
    #[track_caller]
    pub(super) fn of([x, y]: [&Tensor; 2]) -> Result<Self> {
        let (a, b) = (Centred::omitting(x)?, Centred::omitting(y)?);
        let products = a.values.try_mul(&b.values)?.sum(each_row())?;
        let squares = [a.values.pow(2)?.sum(each_row())?, b.values.pow(2)?.sum(each_row())?];
        let counts = presence(x)?.sum(each_row())?;
        Ok(Self { moments: Moments { products, squares }, counts, units: [a.units, b.units] })
    }

    /// Of each two rows, and whether each pair's sums kept their digits.
    #[track_caller]
    fn among(rows: &Tensor) -> Result<(Self, Tensor)> {
        let (Centred { values, units }, present) = (Centred::omitting(rows)?, presence(rows)?);
        let counts = pair_rows(&present, None, Term::Product)?;
        let sums = pair_rows(&values, Some(&present), Term::Product)?;
        let raw_squares = pair_rows(&values.pow(2)?, Some(&present), Term::Product)?;
        let shifts = super::centring::settled(&sums.try_mul(sums.t())?)?.try_div(&counts)?;
        let products = pair_rows(&values, None, Term::Product)?.try_sub(shifts)?;
        let squares = raw_squares.try_sub(sums.pow(2)?.try_div(&counts)?)?;
        // Below the floor, the product of two such sums would vanish.
        let holds = squares.try_mul(MOST_CANCELLATION)?.greater(raw_squares.try_add(1e-15)?)?;
        let is_sound = holds.try_bitand(holds.t())?.try_bitor(counts.less(1)?)?;
        // A variable's own sums are those that its correlation with itself divides.
        let own = rows.device().arange(0, rows.shape()[0] as i64, 1, DType::I32)?;
        let squares = own.reshape([own.size(), 1])?.equal(&own)?.where_(&products, squares)?;
        let moments = Moments { products, squares: [squares.clone(), squares.t()] };
        Ok((Self { moments, counts, units: [units.clone(), units.t()] }, is_sound))
    }

    #[track_caller]
    fn give(&self, statistic: Statistic) -> Result<Tensor> {
        let Statistic::Covariance { ddof } = statistic else { return self.moments.correlation() };
        let divisors = self.counts.try_sub(ddof as f64)?;
        let covariances =
            in_units(&self.moments.products.try_div(&divisors)?, self.units.each_ref())?;
        divisors.greater(0)?.where_(covariances, f64::NAN)
    }
}

/// The statistic of each two rows of floats.
#[track_caller]
pub(super) fn matrix(rows: &Tensor, statistic: Statistic) -> Result<Tensor> {
    let (count, length, device) = (rows.shape()[0], rows.shape()[1], rows.device());
    let (pairs, mut is_sound) = Pairs::among(&scores(rows, statistic)?)?;
    if statistic == Statistic::Spearman {
        // A variable's ranks hold for a pair only if that has all of its observations.
        let has_all = pairs.counts.equal(diagonal(&pairs.counts)?)?;
        is_sound = is_sound.try_bitand(has_all.try_bitand(has_all.t())?)?;
    }
    let (matrix, is_sound) = (pairs.give(statistic)?, is_sound.to_vec::<bool>()?);
    let upper = (0..count).flat_map(|row| (row..count).map(move |column| [row, column]));
    let doubtful: Vec<_> = upper.filter(|[row, column]| !is_sound[row * count + column]).collect();
    if doubtful.is_empty() {
        return Ok(matrix);
    }

    let mut parts = vec![matrix.reshape(count * count)?];
    for batch in doubtful.chunks((BATCH / length).max(1)) {
        let side = |side: usize| {
            let indices: Vec<_> = batch.iter().map(|pair| pair[side] as i64).collect();
            Tensor::from_slice(&indices, [batch.len()], device)
        };
        let [x, y] =
            in_common([&rows.pick(&side(0)?, 0)?, &rows.pick(&side(1)?, 0)?], rows.dtype())?;
        let pairs = Pairs::of([&scores(&x, statistic)?, &scores(&y, statistic)?])?;
        let part = pairs.give(statistic)?.reshape(batch.len())?;
        part.eval()?;
        parts.push(part);
    }
    let mut sources: Vec<i64> = (0..(count * count) as i64).collect();
    for (source, [row, column]) in ((count * count) as i64..).zip(doubtful) {
        (sources[row * count + column], sources[column * count + row]) = (source, source);
    }
    Tensor::concatenate(&parts, 0)?.pick(&Tensor::from_slice(&sources, [count, count], device)?, 0)
}

/// What is correlated: the values or their ranks.
#[track_caller]
fn scores(rows: &Tensor, statistic: Statistic) -> Result<Tensor> {
    match statistic {
        Statistic::Spearman => Lines::along("corrcoef", rows, &1.into())?
            .countable("corrcoef")?
            .double_ranks_or_nan(rows.dtype()),
        _ => Ok(rows.clone()),
    }
}
