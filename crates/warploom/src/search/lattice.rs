//! Choices as points. Each parameter is an axis, along which its values are one step apart in order
//! of size. Where there are several kernels, one more axis tells them apart.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::Choice;

pub(super) struct Lattice {
    /// How many values each axis has. One with a single value is left out.
    pub(super) levels: Vec<usize>,
    /// One point's after another.
    places: Vec<f64>,
}

impl Lattice {
    pub(super) fn new(choices: &[Choice]) -> Self {
        let kernels: BTreeSet<&str> = choices.iter().map(|choice| &*choice.kernel).collect();
        let mut parameters = BTreeMap::<&str, BTreeSet<u32>>::new();
        for (name, value) in choices.iter().flat_map(Choice::iter) {
            parameters.entry(name).or_default().insert(value);
        }
        let sorted = parameters.into_iter().map(|(name, values)| (name, Vec::from_iter(values)));
        let axes: Vec<(&str, Vec<u32>)> = sorted.filter(|axis| axis.1.len() > 1).collect();

        let mut places = Vec::new();
        for choice in choices {
            for (name, values) in &axes {
                let own = choice.get(name).unwrap_or(0);
                places.push(values.partition_point(|&value| value < own) as f64);
            }
            if kernels.len() > 1 {
                places.push(kernels.range(..&*choice.kernel).count() as f64);
            }
        }
        let levels = axes.iter().map(|axis| axis.1.len()).chain([kernels.len()]);
        Self { levels: levels.filter(|&levels| levels > 1).collect(), places }
    }

    pub(super) fn place(&self, point: usize) -> &[f64] {
        &self.places[point * self.levels.len()..][..self.levels.len()]
    }

    /// The square of the distance.
    pub(super) fn distance(&self, point: usize, place: &[f64]) -> f64 {
        self.place(point).iter().zip(place).map(|(a, b)| (a - b) * (a - b)).sum()
    }

    /// Moves `place` along one axis: by a step, or on a long axis by up to a quarter of its length.
    pub(super) fn nudge(&self, place: &mut [f64], random: &mut Rng) {
        if let Some(axis) = random.choice(0..self.levels.len()) {
            let steps = random.usize(1..=(self.levels[axis] / 4).max(1)) as f64;
            let moved = place[axis] + if random.bool() { steps } else { -steps };
            let is_inside = (0.0..self.levels[axis] as f64).contains(&moved);
            place[axis] = if is_inside { moved } else { 2.0 * place[axis] - moved };
        }
    }
}
