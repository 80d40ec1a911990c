//! Quantiles: the two elements around each, and the line between them.

mod select;

use self::select::Select;
use super::keys::Keys;
use super::lines::Lines;
use super::sort::Gives;
use crate::error::{Result, ensure};
use crate::layout::Dims;
use crate::op::Loads;
use crate::ops::{Reduce, Slice};
use crate::tensor::Tensor;

impl Tensor {
    /// The value below which a share `q` of the elements lies, along some axes. It is interpolated linearly, as in NumPy,
    /// and is NaN if any element is. Integers give `f32`.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[40, 10, 30, 20], [4], &device)?;
    /// assert_eq!(x.quantile(0.25, ..)?.item::<f32>()?, 17.5);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn quantile(&self, q: f64, over: impl Into<Reduce>) -> Result<Self> {
        quantiles("quantile", self, &[q], &over.into())?.slice(0)
    }

    /// Several [quantiles](Tensor::quantile) at once, along a new first axis.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let quartiles = device.randn([1000, 4], 1)?.quantiles(&[0.25, 0.5, 0.75], 0)?;
    /// assert_eq!(quartiles.shape(), [3, 4]);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn quantiles(&self, q: &[f64], over: impl Into<Reduce>) -> Result<Self> {
        quantiles("quantile", self, q, &over.into())
    }

    /// The middle element along some axes, or the mean of the middle two: the [quantile](Tensor::quantile) of one
    /// half. Integers give `f32`.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = warploom::Tensor::from_slice(&[40, 10, 30, 20], [4], &device)?;
    /// assert_eq!(x.median(..)?.item::<f32>()?, 25.0);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn median(&self, over: impl Into<Reduce>) -> Result<Self> {
        quantiles("median", self, &[0.5], &over.into())?.slice(0)
    }
}

#[track_caller]
fn quantiles(name: &str, x: &Tensor, q: &[f64], over: &Reduce) -> Result<Tensor> {
    for q in q {
        ensure!((0.0..=1.0).contains(q), Argument, "{name}: q must be from 0 to 1, not {q}");
    }
    let (dtype, device) = (x.dtype().or_f32(), x.device());
    let mut lines = Lines::along(name, x, &over.axes)?.countable(name)?;
    let shape: Dims = [q.len()].into_iter().chain(over.of(name, x.shape(), 1)?.shape).collect();
    if shape.contains(&0) {
        return device.zeros(shape, dtype);
    }

    let (last, lane) = (lines.length - 1, dtype.lane().dtype());
    let places: Vec<f64> = q.iter().map(|q| q * last as f64).collect();
    // The last rank shows whether there is a NaN.
    let around = places.iter().flat_map(|it| [it.floor() as usize, it.ceil() as usize]);
    lines.rows = lines.rows.astype(dtype)?;
    let found = ranked(&lines, &around.chain([last]).collect::<Vec<_>>())?.astype(lane)?.t();
    let every_other = |first| Slice::Range(Some(first), Some(2 * q.len() as isize), 2);
    let (low, high) = (found.slice(every_other(0))?, found.slice(every_other(1))?);

    // A place that is whole has one element on both sides. Half of each keeps an infinite one.
    let share = |place: &f64| if place.fract() == 0.0 { 0.5 } else { place.fract() };
    let shares: Vec<f64> = places.iter().map(share).collect();
    let rests: Vec<f64> = shares.iter().map(|share| 1.0 - share).collect();
    let (share, rest) = (column(&shares, &found)?, column(&rests, &found)?);
    let gap = high.try_sub(&low)?;
    let (near, far) =
        (gap.try_mul(&share)?.try_add(&low)?, low.try_mul(rest)?.try_add(high.try_mul(&share)?)?);
    let between = gap.isfinite()?.where_(near, far)?;
    found.slice(2 * q.len())?.isnan()?.where_(f64::NAN, between)?.astype(dtype)?.reshape(&shape[..])
}

/// The elements of each row that have these ranks, and perhaps more after them.
#[track_caller]
fn ranked(lines: &Lines, ranks: &[usize]) -> Result<Tensor> {
    let (rows, dtype) = (&lines.rows, lines.rows.dtype());
    if let Some(op) =
        Select::new(Keys::rising(dtype), ranks, lines.length, lines.loads(Loads::Conversions))
    {
        let shape = [lines.count, op.ranks.len()];
        return Tensor::computed(op, &[rows], dtype, &shape);
    }
    let ranks: Vec<i32> = ranks.iter().map(|&rank| rank as i32).collect();
    let sorted = lines.sorted(Keys::rising(dtype), Gives::Values, dtype)?;
    sorted.pick(&Tensor::from_slice(&ranks, [ranks.len()], rows.device())?, 1)
}

/// `values` as a column beside `x`. One alone needs no upload.
#[track_caller]
fn column(values: &[f64], x: &Tensor) -> Result<Tensor> {
    match values {
        &[value] => x.device().full([1, 1], value, x.dtype()),
        _ => x.beside(values)?.reshape([values.len(), 1]),
    }
}
