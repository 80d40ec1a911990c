//! Histograms, by NumPy's rules for the edges.

mod bins;

use self::bins::Bins;
use super::lines::Lines;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::op::Loads;
use crate::ops::Axes;
use crate::options::conversions;
use crate::tensor::Tensor;

const MOST_BINS: usize = 1 << 24;

/// The options of [`Tensor::histogram`]. A number of bins converts to them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Histogram {
    edges: Edges,
    axes: Axes,
}

#[derive(Clone, Debug)]
enum Edges {
    Even(usize, Option<[f64; 2]>),
    Given(Vec<f64>),
}

impl Histogram {
    /// So many bins of one width, from the least element to the greatest. The call waits for those.
    pub fn bins(bins: usize) -> Self {
        Self { edges: Edges::Even(bins, None), axes: (..).into() }
    }

    /// So many bins of one width, from `low` to `high`.
    pub fn between(bins: usize, low: f64, high: f64) -> Self {
        Self { edges: Edges::Even(bins, Some([low, high])), ..Self::bins(bins) }
    }

    /// A bin between each two of these edges, which do not fall.
    pub fn edges(edges: impl Into<Vec<f64>>) -> Self {
        Self { edges: Edges::Given(edges.into()), ..Self::bins(0) }
    }

    /// Counts along these axes only. The others stay, before the axis of the bins.
    pub fn axes(self, axes: impl Into<Axes>) -> Self {
        Self { axes: axes.into(), ..self }
    }

    #[track_caller]
    fn edges_for(&self, x: &Tensor) -> Result<Vec<f64>> {
        let (bins, range) = match &self.edges {
            Edges::Even(bins, range) => (*bins, *range),
            Edges::Given(edges) => (edges.len().saturating_sub(1), None),
        };
        ensure!(
            (1..=MOST_BINS).contains(&bins),
            Argument,
            "there must be from 1 to {MOST_BINS} bins, not {bins}"
        );
        if let Edges::Given(edges) = &self.edges {
            let is_ordered = edges.windows(2).all(|pair| pair[0] <= pair[1]);
            ensure!(is_ordered, Argument, "the edges must be numbers that do not fall");
            return Ok(edges.clone());
        }
        let [low, high] = match range {
            Some(range) => range,
            None if x.size() == 0 => [0.0, 1.0],
            None => [x.min(..)?.on_host()?[0], x.max(..)?.on_host()?[0]],
        };
        let hint =
            if range.is_none() { "; the elements are not all finite, so give a range" } else { "" };
        let is_range = low.is_finite() && high.is_finite() && low <= high;
        ensure!(
            is_range,
            Argument,
            "the range must be finite and rise, not go from {low} to {high}{hint}"
        );
        let [low, high] = if low == high { [low - 0.5, high + 0.5] } else { [low, high] };
        // NumPy rounds each step where the range is of `f32`, which decides the bin of a value on an edge.
        let round = |it| rounded(it, if range.is_none() { x.dtype() } else { DType::F64 });
        // In halves, so that no difference overflows.
        let half_step = round(round(high / 2.0 - low / 2.0) / bins as f64);
        let half = |bin| round(bin as f64 * half_step).min(high / 2.0 - low / 2.0) + low / 2.0;
        Ok((0..bins).map(|bin| 2.0 * half(bin)).chain([high]).collect())
    }
}

conversions!(Histogram);

impl From<usize> for Histogram {
    fn from(bins: usize) -> Self {
        Self::bins(bins)
    }
}

fn rounded(value: f64, lane: DType) -> f64 {
    if lane == DType::F32 { (value as f32).into() } else { value }
}

/// The `f32` that parts integers as `edge` does, if it is the edge of a bin or, if `is_last`, the end of all.
fn among_integers(edge: f64, is_last: bool) -> f64 {
    if is_last { edge.floor() + 0.5 } else { edge.ceil() }
}

impl Tensor {
    /// How many elements each bin has, as `i64`, and the bins' edges. A bin has its lower edge, and the last has its upper
    /// one too. What is outside them, or NaN, is not counted.
    ///
    /// ```
    /// use warploom::stats::Histogram;
    /// use warploom::Tensor;
    /// # let device = warploom::Device::cpu();
    ///
    /// let x = Tensor::from_slice(&[0.5f32, 1.0, 1.5, 2.0, 9.0], [5], &device)?;
    /// let (counts, edges) = x.histogram(Histogram::between(2, 0.0, 2.0))?;
    /// assert_eq!((counts.to_vec::<i64>()?, edges.to_vec::<f32>()?), (vec![1, 3], vec![0.0, 1.0, 2.0]));
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn histogram(&self, options: impl Into<Histogram>) -> Result<(Self, Self)> {
        let (options, device) = (options.into(), self.device());
        let lines = Lines::along("histogram", self, &options.axes)?.countable("histogram")?;
        let edges = options.edges_for(self).map_err(|e| e.of("histogram"))?;
        let (bins, is_float) = (edges.len() - 1, self.dtype().is_float());
        // Among small edges, `f32` holds every integer that counts, and the halves between them.
        let is_small =
            self.dtype().size() < 4 || edges.iter().all(|it| it.abs() < f64::from(1 << 22));
        let lane =
            if is_float || is_small { self.dtype().or_f32().lane().dtype() } else { DType::F64 };
        device.check_dtype(lane).map_err(|e| e.of("histogram"))?;
        let rows = lines.rows.astype(lane)?;
        let (shown, shape) = (rows.beside(&edges)?, [&lines.kept[..], &[bins]].concat());
        if lines.length == 0 {
            return Ok((device.zeros(shape, DType::I64)?, shown));
        }

        let exact = |(at, &edge)| {
            rounded(if is_float { edge } else { among_integers(edge, at == bins) }, lane)
        };
        let exact: Vec<f64> = edges.iter().enumerate().map(exact).collect();
        let parting = if is_float { shown.clone() } else { rows.beside(&exact)? };
        let op = Bins::new(exact, lane, lines.loads(Loads::Anything));
        Ok((Self::computed(op, &[&rows, &parting], DType::I64, &shape)?, shown))
    }
}
