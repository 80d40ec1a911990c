//! A Gaussian process over a lattice, with a Matérn 3/2 kernel and a length for each axis.
//!
//! Its Cholesky factor grows a row at a time, which is all the linear algebra that it needs.

use super::lattice::Lattice;

/// The variance of a measurement, as a share of the signal's.
const NOISE: f64 = 0.01;

pub(super) struct Process<'a> {
    lattice: &'a Lattice,
    /// One over each axis's length.
    scales: Vec<f64>,
    points: Vec<usize>,
    /// The rows of the lower triangle.
    factor: Vec<Vec<f64>>,
    /// The values less their mean, through the factor's inverse.
    whitened: Vec<f64>,
    mean: f64,
    variance: f64,
}

/// What a process believes of one point.
pub(super) struct Belief {
    point: usize,
    /// Its covariances with the observed points, through the factor's inverse.
    row: Vec<f64>,
    pub(super) mean: f64,
    /// The share of the prior's variance that is left.
    unexplained: f64,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl<'a> Process<'a> {
    /// Lengths that suit most spaces: most of each axis.
    pub(super) fn usual_scales(lattice: &Lattice) -> Vec<f64> {
        lattice
            .levels
            .iter()
            .map(|&levels| 1.0 / (levels as f64).sqrt().max(levels as f64 * 0.75))
            .collect()
    }

    pub(super) fn new(lattice: &'a Lattice, scales: &[f64], data: &[(usize, f64)]) -> Self {
        let count = data.len().max(1) as f64;
        let mean = data.iter().map(|it| it.1).sum::<f64>() / count;
        let (scales, (points, factor, whitened)) = (scales.to_vec(), Default::default());
        let mut process = Self { lattice, scales, points, factor, whitened, mean, variance: 1.0 };
        for &(point, value) in data {
            process.observe(process.believe(point), value);
        }
        process.variance = (dot(&process.whitened, &process.whitened) / count).max(1e-12);
        process
    }

    /// Tries each of `scales` larger and smaller, and keeps what explains the data better.
    pub(super) fn refine(lattice: &'a Lattice, scales: &mut [f64], data: &[(usize, f64)]) -> Self {
        let mut best = Self::new(lattice, scales, data);
        for axis in 0..scales.len() {
            for factor in [1.5, 1.0 / 1.5] {
                let mut changed = best.scales.clone();
                changed[axis] *= factor;
                let other = Self::new(lattice, &changed, data);
                if other.surprise() < best.surprise() {
                    best = other;
                    break;
                }
            }
        }
        scales.copy_from_slice(&best.scales);
        best
    }

    /// The negative logarithm of the likelihood, with a prior that keeps the lengths near the usual.
    fn surprise(&self) -> f64 {
        let spread: f64 = self.factor.iter().filter_map(|row| row.last()).map(|it| it.ln()).sum();
        let usual = Self::usual_scales(self.lattice);
        let strays: f64 = self.scales.iter().zip(usual).map(|(a, b)| (a / b).ln().powi(2)).sum();
        spread + 0.5 * self.points.len() as f64 * self.variance.ln() + 0.5 * strays
    }

    fn covariance(&self, a: usize, b: usize) -> f64 {
        let axes = self.lattice.place(a).iter().zip(self.lattice.place(b)).zip(&self.scales);
        let distance =
            (3.0 * axes.map(|((a, b), scale)| ((a - b) * scale).powi(2)).sum::<f64>()).sqrt();
        (1.0 + distance) * (-distance).exp()
    }

    pub(super) fn believe(&self, point: usize) -> Belief {
        let row = Vec::with_capacity(self.points.len() + 4);
        let mut belief = Belief { point, row, mean: self.mean, unexplained: 1.0 };
        self.update(&mut belief);
        belief
    }

    /// Takes in the observations that came after `belief` was formed.
    pub(super) fn update(&self, belief: &mut Belief) {
        for (at, row) in self.factor.iter().enumerate().skip(belief.row.len()) {
            let entry =
                (self.covariance(belief.point, self.points[at]) - dot(&belief.row, row)) / row[at];
            belief.row.push(entry);
            belief.mean += entry * self.whitened[at];
            belief.unexplained -= entry * entry;
        }
    }

    /// The belief is up to date.
    pub(super) fn observe(
        &mut self,
        Belief { point, mut row, mean, unexplained }: Belief,
        value: f64,
    ) {
        let pivot = (unexplained.max(0.0) + NOISE).sqrt();
        row.push(pivot);
        self.whitened.push((value - mean) / pivot);
        self.factor.push(row);
        self.points.push(point);
    }

    pub(super) fn variance(&self, belief: &Belief) -> f64 {
        self.variance * belief.unexplained.max(1e-12)
    }
}

impl Belief {
    pub(super) fn point(&self) -> usize {
        self.point
    }
}

/// The chance that a standard normal variable is below `z`.
pub(super) fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / std::f64::consts::SQRT_2)
}
