//! What the ops on images mean, as the plainest loops.

use crate::image::Boundary;
use crate::selftest::array::Array;

/// An image that goes on past its edges.
#[derive(Clone, Copy)]
pub(crate) struct Endless<'a> {
    pub(crate) image: &'a Array,
    pub(crate) mode: Boundary,
    pub(crate) cval: f64,
}

impl Array {
    pub(crate) fn endless(&self, mode: Boundary, cval: f64) -> Endless<'_> {
        Endless { image: self, mode, cval }
    }

    pub(crate) fn filled(shape: &[usize], value: f64) -> Self {
        Self::from_fn(shape, |_| value)
    }

    /// The places of the elements that are not zero, in order.
    fn places(&self) -> Vec<Vec<isize>> {
        let mut places = Vec::new();
        Self::from_fn(&self.shape, |at| {
            places.extend((self.at(at) != 0.0).then(|| signed(at)));
            0.0
        });
        places
    }

    /// Numbers what `structure` joins, by flooding each object from its first pixel.
    pub(crate) fn labelled(&self, structure: &Self) -> Self {
        let (mut labels, steps, mut count) = (self.map(|_| 0.0), structure.places(), 0.0);
        let position = |place: &[isize]| {
            place.iter().zip(&self.shape).try_fold(0, |position, (&at, &size)| {
                (0..size as isize).contains(&at).then(|| position * size + at as usize)
            })
        };
        for first in self.places() {
            count += f64::from(position(&first).is_some_and(|it| labels.values[it] == 0.0));
            let mut wet = vec![first];
            while let Some(place) = wet.pop() {
                let is_due = |&it: &usize| self.values[it] != 0.0 && labels.values[it] == 0.0;
                let Some(own) = position(&place).filter(is_due) else { continue };
                labels.values[own] = count;
                let moved =
                    |step: &Vec<_>| place.iter().zip(step).map(|(a, b)| a + b - 1).collect();
                wet.extend(steps.iter().map(moved));
            }
        }
        labels
    }

    /// The distance to the nearest zero.
    pub(crate) fn distances(&self, sampling: &[f64]) -> Self {
        let zeros = self.map(|x| (x == 0.0).into()).places();
        Self::from_fn(&self.shape, |at| {
            let squared = |zero: &Vec<isize>| {
                let along = |axis: usize| (zero[axis] as f64 - at[axis] as f64) * sampling[axis];
                (0..at.len()).map(|axis| along(axis).powi(2)).sum()
            };
            zeros.iter().map(squared).fold(f64::INFINITY, f64::min).sqrt()
        })
    }
}

fn signed(index: &[usize]) -> Vec<isize> {
    index.iter().map(|&at| at as isize).collect()
}

/// The value of this rank, unless one is NaN.
pub(crate) fn ranked(values: &[f64], rank: usize) -> f64 {
    let mut sorted = values.to_vec();
    let found = *sorted.select_nth_unstable_by(rank, f64::total_cmp).1;
    if values.iter().any(|x| x.is_nan()) { f64::NAN } else { found }
}

impl Endless<'_> {
    fn at(self, place: impl Iterator<Item = isize>) -> f64 {
        let mut position = 0;
        for (mut at, &size) in place.zip(&self.image.shape) {
            let last = size as isize - 1;
            while at < 0 || at > last {
                let (edge, outwards) = if at < 0 { (0, -1) } else { (last, 1) };
                at = match self.mode {
                    Boundary::Constant | Boundary::GridConstant => return self.cval,
                    Boundary::Reflect => 2 * edge + outwards - at,
                    Boundary::Mirror if last > 0 => 2 * edge - at,
                    Boundary::Wrap | Boundary::GridWrap => at - outwards * (last + 1),
                    _ => edge,
                };
            }
            position = position * size + at as usize;
        }
        self.image.values[position]
    }

    /// `reduce` of the pixels that `footprint` marks around each. Axes that `origin` lacks have none.
    pub(crate) fn filtered(
        self,
        footprint: &Array,
        origin: &[isize],
        reduce: impl Fn(&[f64]) -> f64,
    ) -> Array {
        let (taps, sizes) = (footprint.places(), signed(&footprint.shape));
        let before = |axis: usize| sizes[axis] / 2 + origin.get(axis).unwrap_or(&0);
        Array::from_fn(&self.image.shape, |at| {
            let pixel = |tap: &Vec<isize>| {
                self.at((0..at.len()).map(|axis| at[axis] as isize + tap[axis] - before(axis)))
            };
            reduce(&taps.iter().map(pixel).collect::<Vec<_>>())
        })
    }

    pub(crate) fn correlated(self, weights: &Array, origin: &[isize]) -> Array {
        let taken: Vec<_> = weights.values.iter().filter(|&&weight| weight != 0.0).collect();
        self.filtered(weights, origin, |pixels| {
            pixels.iter().zip(&taken).map(|(x, w)| x * *w).sum()
        })
    }

    /// Correlated along each axis in turn.
    pub(crate) fn passed(self, passes: &[(usize, Vec<f64>)]) -> Array {
        passes.iter().fold(self.image.clone(), |image, (axis, weights)| {
            let mut shape = vec![1; image.shape.len()];
            shape[*axis] = weights.len();
            Endless { image: &image, ..self }
                .correlated(&Array::line(weights).reshaped(&shape), &[])
        })
    }

    /// The coefficients of the cubic spline through the pixels, by Jacobi's iteration along each axis.
    pub(crate) fn coefficients(self) -> Array {
        (0..self.image.shape.len()).fold(self.image.clone(), |wanted, axis| {
            (0..50).fold(wanted.clone(), |guess, _| {
                let sides =
                    Endless { image: &guess, ..self }.passed(&[(axis, vec![1.0, 0.0, 1.0])]);
                wanted.zip(&sides, |wanted, sides| (6.0 * wanted - sides) / 4.0)
            })
        })
    }

    /// The B-spline of this order at a point.
    pub(crate) fn spline(self, order: usize, point: &[f64]) -> f64 {
        let weight = |distance: f64| match (order, distance.abs()) {
            (0, _) => 1.0,
            (1, d) => 1.0 - d,
            (_, d) => ((2.0 - d).powi(3) - 4.0 * (1.0 - d).max(0.0).powi(3)) / 6.0,
        };
        let first = |x: f64| (x + 0.5 - order as f64 / 2.0).floor();
        let terms = Array::from_fn(&vec![order + 1; point.len()], |tap| {
            let place = || point.iter().zip(tap).map(|(&x, &step)| first(x) + step as f64);
            let share: f64 = place().zip(point).map(|(at, x)| weight(at - x)).product();
            share * self.at(place().map(|at| at as isize))
        });
        terms.values.iter().sum()
    }
}

/// The sampled Gaussian out to four sigmas, or its first derivative, as a correlation's weights.
pub(crate) fn bell(sigma: f64, is_slope: bool) -> Vec<f64> {
    let radius = (4.0 * sigma + 0.5) as i32;
    let height = |x: i32| (-f64::from(x * x) / (2.0 * sigma * sigma)).exp();
    let total: f64 = (-radius..=radius).map(height).sum();
    let factor = |x: i32| if is_slope { f64::from(x) / (sigma * sigma) } else { 1.0 };
    (-radius..=radius).map(|x| factor(x) * height(x) / total).collect()
}
