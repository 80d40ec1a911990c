//! A Gaussian process with a Matérn 3/2 kernel and a length for each axis. One process serves any number
//! of series of values at the same points.
//!
//! Its Cholesky factor grows a row at a time, which is all the linear algebra that it needs.

use super::lattice::Lattice;

/// The variance of a measurement, as a share of the signal's.
const NOISE: f64 = 0.01;

pub(super) struct Process<'a> {
    lattice: &'a Lattice,
    pub(super) lengths: Vec<f64>,
    points: Vec<usize>,
    /// The rows of the lower triangle.
    factor: Vec<Vec<f64>>,
}

/// Values at a process's points.
pub(super) struct Series {
    mean: f64,
    /// The values less their mean, through the factor's inverse.
    whitened: Vec<f64>,
    pub(super) variance: f64,
}

/// How another point stands to a process's points.
pub(super) struct Outlook {
    pub(super) point: usize,
    /// Its covariances with them, through the factor's inverse.
    row: Vec<f64>,
    /// The share of a series' variance that they leave open.
    pub(super) unexplained: f64,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl<'a> Process<'a> {
    pub(super) fn new(lattice: &'a Lattice, lengths: Vec<f64>, points: &[usize]) -> Self {
        let mut process = Self { lattice, lengths, points: Vec::new(), factor: Vec::new() };
        points.iter().for_each(|&point| process.add(process.outlook(point)));
        process
    }

    /// Tries each length longer and shorter, and keeps what explains all of these values better.
    pub(super) fn refined(mut self, values: &[Vec<f64>]) -> Self {
        let mut least = self.surprise(values);
        for axis in 0..self.lengths.len() {
            for factor in [1.5, 1.0 / 1.5] {
                let mut lengths = self.lengths.clone();
                lengths[axis] *= factor;
                let other = Self::new(self.lattice, lengths, &self.points);
                let surprise = other.surprise(values);
                if surprise < least {
                    (self, least) = (other, surprise);
                    break;
                }
            }
        }
        self
    }

    /// The negative logarithm of the likelihood, with a prior that keeps the lengths near the lattice's.
    fn surprise(&self, values: &[Vec<f64>]) -> f64 {
        let spread: f64 = self.factor.iter().filter_map(|row| row.last()).map(|it| it.ln()).sum();
        let variance =
            values.iter().map(|it| self.series(it).variance).sum::<f64>() / values.len() as f64;
        let strays =
            self.lengths.iter().zip(&self.lattice.lengths).map(|(a, b)| (a / b).ln().powi(2));
        spread + 0.5 * self.points.len() as f64 * variance.ln() + 0.25 * strays.sum::<f64>()
    }

    fn covariance(&self, a: usize, b: usize) -> f64 {
        let axes = self.lattice.place(a).iter().zip(self.lattice.place(b)).zip(&self.lengths);
        let distance =
            (3.0 * axes.map(|((a, b), length)| ((a - b) / length).powi(2)).sum::<f64>()).sqrt();
        (1.0 + distance) * (-distance).exp()
    }

    pub(super) fn series(&self, values: &[f64]) -> Series {
        let (mean, mut whitened) = (values.iter().sum::<f64>() / values.len() as f64, Vec::new());
        for (value, row) in values.iter().zip(&self.factor) {
            whitened.push((value - mean - dot(&whitened, row)) / row[whitened.len()]);
        }
        Series {
            mean,
            variance: (dot(&whitened, &whitened) / values.len() as f64).max(1e-12),
            whitened,
        }
    }

    pub(super) fn outlook(&self, point: usize) -> Outlook {
        let mut outlook =
            Outlook { point, row: Vec::with_capacity(self.points.len() + 16), unexplained: 1.0 };
        self.update(&mut outlook);
        outlook
    }

    /// Takes in the points that were added after `outlook` was formed.
    pub(super) fn update(&self, outlook: &mut Outlook) {
        for (at, row) in self.factor.iter().enumerate().skip(outlook.row.len()) {
            let entry = (self.covariance(outlook.point, self.points[at]) - dot(&outlook.row, row))
                / row[at];
            outlook.row.push(entry);
            outlook.unexplained = (outlook.unexplained - entry * entry).max(1e-12);
        }
    }

    /// The outlook is up to date. Earlier series take the point to have the value that they expect.
    pub(super) fn add(&mut self, Outlook { point, mut row, unexplained }: Outlook) {
        row.push((unexplained + NOISE).sqrt());
        self.factor.push(row);
        self.points.push(point);
    }
}

impl Series {
    /// The value to expect there.
    pub(super) fn at(&self, outlook: &Outlook) -> f64 {
        self.mean + dot(&self.whitened, &outlook.row)
    }
}

/// The chance that a standard normal variable is below `z`.
pub(super) fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / std::f64::consts::SQRT_2)
}
