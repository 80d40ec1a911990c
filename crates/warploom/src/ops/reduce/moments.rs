//! Variance and correlation on the CPU, in `f64`. The scheme is that of spread.wgsl.

use super::accumulators::{Accumulator, extreme};
use crate::cpu::{Value, fold};

/// One variable's mean, apart from a pivot, and its centred squares, all times `scale`.
#[derive(Clone, Copy)]
struct Spread {
    scale: f64,
    pivot: f64,
    mean: f64,
    squares: f64,
}

/// The power of two that brings a value of this size near one. Any `f32` can be squared as it is.
#[inline(always)]
fn scale_for<T: Value>(size: impl FnOnce() -> f64) -> f64 {
    if size_of::<T>() < size_of::<f64>() {
        return 1.0;
    }
    f64::from_bits((2046 - (size().abs().to_bits() >> 52).clamp(7, 2039)) << 52)
}

impl Spread {
    #[inline(always)]
    fn of<T: Value>(x: f64) -> Self {
        let scale = scale_for::<T>(|| x);
        // Zero, or NaN for a value that is not finite.
        let squares = x * 0.0;
        Self { scale, pivot: x * scale, mean: 0.0, squares }
    }

    /// Merges `other`, and gives the distance between the means and what each side shrank by.
    #[inline(always)]
    fn unite(&mut self, other: Self, share: f64, weight: f64) -> (f64, [f64; 2]) {
        let scale = self.scale.min(other.scale);
        let [a, b] = if self.scale == other.scale {
            [1.0; 2]
        } else {
            [scale / self.scale, scale / other.scale]
        };
        let gap = (other.pivot * b - self.pivot * a) + (other.mean * b - self.mean * a);
        let squares = self.squares * a * a + other.squares * b * b + gap * gap * weight;
        *self = Self { scale, pivot: self.pivot * a, mean: self.mean * a + gap * share, squares };
        (gap, [a, b])
    }
}

#[derive(Clone, Copy)]
pub(super) struct State {
    count: f64,
    products: f64,
    x: Spread,
    y: Spread,
}

/// A variance with this divisor or, if `PAIRED`, a correlation.
pub(super) struct Moments<const PAIRED: bool> {
    pub(super) divisor: f64,
    pub(super) root: bool,
}

impl<T: Value, const PAIRED: bool> Accumulator<T> for Moments<PAIRED> {
    type State = State;
    type Output = T;

    fn start(&self) -> State {
        State { count: 0.0, products: 0.0, x: Spread::of::<T>(0.0), y: Spread::of::<T>(0.0) }
    }

    #[inline(always)]
    fn add(&self, state: State, x: T, y: T, _: usize) -> State {
        let (x, y) = (Spread::of::<T>(f64::nearest(x)), Spread::of::<T>(f64::nearest(y)));
        Accumulator::<T>::merge(self, state, State { count: 1.0, products: 0.0, x, y })
    }

    /// By sums of distances from the run's first value. A run is short, so centring those loses at
    /// most four of sixteen digits.
    #[inline(always)]
    fn run(&self, x: &[T], y: &[T], _: usize) -> State {
        let y = if PAIRED { y } else { x };
        let (x_scale, y_scale) = (
            scale_for::<T>(
                #[inline(always)]
                || largest(x),
            ),
            scale_for::<T>(
                #[inline(always)]
                || largest(y),
            ),
        );
        let (x_pivot, y_pivot) = (f64::nearest(x[0]) * x_scale, f64::nearest(y[0]) * y_scale);
        let (x_origin, y_origin) = ((x_scale, x_pivot), (y_scale, y_pivot));
        let ((x_rows, x_rest), (y_rows, y_rest)) = (x.as_chunks(), y.as_chunks());
        let mut sums = [[0.0; CHAINS]; 5];
        for (x, y) in x_rows.iter().zip(y_rows) {
            sums = added::<PAIRED>(sums, distances(x, x_origin), distances(y, y_origin));
        }
        // Without this fence the compiler follows the totals below, and leaves the loop scalar.
        sums = std::hint::black_box(sums);
        if !x_rest.is_empty() {
            // The first value is at no distance, so it fills the last row without effect.
            let filled = |rest: &[T], first| {
                std::array::from_fn(|at| rest.get(at).copied().unwrap_or(first))
            };
            sums = added::<PAIRED>(
                sums,
                distances(&filled(x_rest, x[0]), x_origin),
                distances(&filled(y_rest, y[0]), y_origin),
            );
        }
        let ([sx, sy, sxx, syy, sxy], count) =
            (sums.map(|sums| sums.iter().sum::<f64>()), x.len() as f64);
        let spread = |scale, pivot, sum: f64, squares: f64| Spread {
            scale,
            pivot,
            mean: sum / count,
            squares: squares - sum * sum / count,
        };
        State {
            count,
            products: sxy - sx * sy / count,
            x: spread(x_scale, x_pivot, sx, sxx),
            y: spread(y_scale, y_pivot, sy, syy),
        }
    }

    #[inline(always)]
    fn merge(&self, mut a: State, b: State) -> State {
        if a.count == 0.0 {
            return b;
        }
        let share = b.count / (a.count + b.count);
        let weight = a.count * share;
        let (x_gap, x_shrink) = a.x.unite(b.x, share, weight);
        if PAIRED {
            let (y_gap, y_shrink) = a.y.unite(b.y, share, weight);
            a.products = a.products * x_shrink[0] * y_shrink[0]
                + b.products * x_shrink[1] * y_shrink[1]
                + x_gap * y_gap * weight;
        }
        State { count: a.count + b.count, ..a }
    }

    fn finish(&self, State { products, x, y, .. }: State) -> T {
        let variance = x.squares / self.divisor;
        T::nearest(match self.root {
            _ if PAIRED => (products / (x.squares.sqrt() * y.squares.sqrt())).clamp(-1.0, 1.0),
            true => variance.sqrt() / x.scale,
            false => variance / x.scale / x.scale,
        })
    }
}

#[inline(always)]
fn largest<T: Value>(values: &[T]) -> f64 {
    fold(
        values,
        0.0,
        |most, x| extreme::<f64, true>(most, f64::nearest(x).abs()),
        extreme::<f64, true>,
    )
}

/// Independent sums that fill SIMD registers.
const CHAINS: usize = 8;

type Chains = [f64; CHAINS];

#[inline(always)]
fn chains(value: impl Fn(usize) -> f64) -> Chains {
    let mut all = [0.0; CHAINS];
    for (chain, slot) in all.iter_mut().enumerate() {
        *slot = value(chain);
    }
    all
}

#[inline(always)]
fn distances<T: Value>(values: &[T; CHAINS], (scale, pivot): (f64, f64)) -> Chains {
    chains(|at| f64::nearest(values[at]) * scale - pivot)
}

/// The sums of x, y, their squares and their product, with one more row.
#[inline(always)]
fn added<const PAIRED: bool>(
    [sx, sy, sxx, syy, sxy]: [Chains; 5],
    x: Chains,
    y: Chains,
) -> [Chains; 5] {
    let (sx, sxx) = (chains(|at| sx[at] + x[at]), chains(|at| x[at] * x[at] + sxx[at]));
    if !PAIRED {
        return [sx, sy, sxx, syy, sxy];
    }
    [
        sx,
        chains(|at| sy[at] + y[at]),
        sxx,
        chains(|at| y[at] * y[at] + syy[at]),
        chains(|at| x[at] * y[at] + sxy[at]),
    ]
}
