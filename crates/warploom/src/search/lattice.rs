//! Choices as points. Each parameter is an axis, along which its values are one step apart in order
//! of size. Where there are several kernels, one more axis tells them apart.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::Choice;

const MOST_PAIRED: usize = 6;

pub(super) struct Lattice {
    /// How many values each axis has. One with a single value is left out.
    levels: Vec<usize>,
    /// The distance along each axis over which costs are usually alike.
    pub(super) lengths: Vec<f64>,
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
        let levels: Vec<_> = levels.filter(|&levels| levels > 1).collect();
        Self { lengths: levels.iter().map(|&levels| 1.5 * levels as f64).collect(), levels, places }
    }

    /// Points that are not choices, by their coordinates along each axis.
    pub(super) fn of(axes: &[Vec<f64>], length: f64) -> Self {
        let points = 0..axes.first().map_or(0, Vec::len);
        let places = points.flat_map(|point| axes.iter().map(move |axis| axis[point])).collect();
        Self { levels: Vec::new(), lengths: vec![length; axes.len()], places }
    }

    /// The same points with an axis for each two, if they are few. Values are mostly powers of two, so a sum
    /// of steps stands for a product, such as a tile's area, and costs often follow that.
    pub(super) fn with_products(&self) -> Self {
        let own = self.lengths.len();
        let pairs =
            (0..if own <= MOST_PAIRED { own } else { 0 }).flat_map(|a| (0..a).map(move |b| (a, b)));
        let extended = |values: &[f64], share: f64| -> Vec<f64> {
            values
                .iter()
                .copied()
                .chain(pairs.clone().map(|(a, b)| share * (values[a] + values[b])))
                .collect()
        };
        let mut lengths = extended(&self.lengths, 0.5);
        // More axes would otherwise put all points further apart.
        let stretch = (lengths.len() as f64 / own as f64).sqrt();
        lengths.iter_mut().for_each(|length| *length *= stretch);
        let places =
            self.places.chunks(own.max(1)).flat_map(|place| extended(place, 1.0)).collect();
        Self { levels: Vec::new(), lengths, places }
    }

    pub(super) fn place(&self, point: usize) -> &[f64] {
        &self.places[point * self.lengths.len()..][..self.lengths.len()]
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
