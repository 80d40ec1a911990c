//! The cost model: what was measured at some sizes, applied to another.
//!
//! At each measured size a choice has a *speed*, the best cost over its own. Where it was not tried, a
//! Gaussian process over the choices fills that in. A second process, over the sizes, learns which of them
//! matter, alone or multiplied in pairs, and carries each choice's gain over the default to the new size.

use rustc_hash::FxHashMap;

use super::Choice;
use super::lattice::Lattice;
use super::process::{Process, normal_cdf};

/// Bounds on the work: the sizes that are used, the best choices of each that are considered, and the
/// measurements of each that its process is fitted to.
const NEIGHBOURS: usize = 16;
const SHORTLIST: usize = 24;
const MOST_FITTED: usize = 64;

/// The octaves over which sizes are taken to be alike, until the measurements say otherwise.
const LENGTH: f64 = 4.5;

/// Standard deviations of a speed: that of a measurement, and what each octave from the nearest size adds.
const NOISE: f64 = 0.015;
const DRIFT: f64 = 0.03;

/// What was measured at one size.
pub(crate) struct Example {
    /// The logarithm of each of its sizes.
    pub(crate) octaves: Vec<f64>,
    /// A choice that failed has no cost.
    pub(crate) costs: Vec<(Choice, Option<f64>)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Prediction {
    pub(crate) choice: Choice,
    /// The chance that it beats the default.
    pub(crate) confidence: f64,
}

impl Prediction {
    /// If not, the heuristic stands.
    pub(crate) fn is_sure(&self) -> bool {
        self.confidence >= 0.9
    }
}

/// Choices for a task of these `octaves`, the most promising first. But for the default, each has passed its
/// check at one of the nearest sizes, and has failed at none.
pub(crate) fn predict(examples: &[Example], octaves: &[f64], default: &Choice) -> Vec<Prediction> {
    let distance = |it: &Example| {
        it.octaves.iter().zip(octaves).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
    };
    let is_useful = |it: &&Example| {
        it.octaves.len() == octaves.len() && it.costs.iter().any(|it| it.1.is_some())
    };
    let mut nearest: Vec<_> = examples.iter().filter(is_useful).collect();
    nearest.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    nearest.truncate(NEIGHBOURS);
    let Some(drift) = nearest.first().map(|it| DRIFT * distance(it)) else { return Vec::new() };

    let (choices, speeds) = speeds(&nearest, default);
    let mut shortlist: Vec<usize> =
        speeds.iter().flat_map(|it| it.iter().take(SHORTLIST)).map(|it| it.0).collect();
    let failed: Vec<usize> =
        speeds.iter().flatten().filter(|it| it.1 == 0.0).map(|it| it.0).collect();
    shortlist.retain(|point| !failed.contains(point));
    shortlist.push(0);
    shortlist.sort_unstable();
    shortlist.dedup();

    // For each of the shortlist, a value at each size.
    let lattice = Lattice::new(&choices).with_products();
    let filled: Vec<_> = speeds.iter().map(|speeds| fill(&lattice, speeds, &shortlist)).collect();
    let across =
        |value: &dyn Fn(&[Estimate]) -> f64| filled.iter().map(|it| value(it)).collect::<Vec<_>>();
    let values: Vec<_> = (0..shortlist.len()).map(|place| across(&|it| it[place].speed)).collect();

    let sizes = sizes(&nearest, octaves);
    let process = Process::new(&sizes, sizes.lengths.clone(), &Vec::from_iter(0..nearest.len()));
    let process = (0..8).fold(process, |process, _| process.refined(&values));
    let outlook = process.outlook(nearest.len());
    let judge = |place: usize| {
        let gains = process.series(&across(&|it| it[place].speed - it[0].speed));
        let unmeasured =
            process.series(&across(&|it| it[place].variance + it[0].variance)).at(&outlook);
        let variance = gains.variance * outlook.unexplained
            + unmeasured.max(0.0)
            + NOISE.powi(2)
            + drift.powi(2);
        let (gain, choice) = (gains.at(&outlook), choices[shortlist[place]].clone());
        (gain, Prediction { choice, confidence: normal_cdf(gain / variance.sqrt()) })
    };
    let mut judged: Vec<_> = (0..shortlist.len()).map(judge).collect();
    judged.sort_by(|a, b| b.0.total_cmp(&a.0));
    judged.into_iter().map(|it| it.1).collect()
}

/// Points with their speeds, the fastest first. One that failed has none.
type Speeds = Vec<(usize, f64)>;

/// All choices, with the default as point zero, and each example's speeds.
fn speeds(examples: &[&Example], default: &Choice) -> (Vec<Choice>, Vec<Speeds>) {
    let (mut choices, mut points) = (vec![default.clone()], FxHashMap::from_iter([(default, 0)]));
    let mut all = Vec::new();
    for Example { costs, .. } in examples {
        let (best, mut speeds) =
            (costs.iter().filter_map(|it| it.1).fold(f64::MAX, f64::min), Vec::new());
        for (choice, cost) in costs {
            let point = *points.entry(choice).or_insert_with(|| {
                choices.push(choice.clone());
                choices.len() - 1
            });
            speeds.push((point, cost.map_or(0.0, |cost| (best / cost).min(1.0))));
        }
        speeds.sort_by(|a, b| b.1.total_cmp(&a.1));
        all.push(speeds);
    }
    (choices, all)
}

struct Estimate {
    speed: f64,
    variance: f64,
}

/// The speed of each of `points` at one size, measured or not.
fn fill(lattice: &Lattice, speeds: &Speeds, points: &[usize]) -> Vec<Estimate> {
    let known: FxHashMap<usize, f64> = speeds.iter().copied().collect();
    let (fitted, values): (Vec<_>, Vec<_>) =
        speeds.iter().copied().step_by(speeds.len().div_ceil(MOST_FITTED)).unzip();
    let process = Process::new(lattice, lattice.lengths.clone(), &fitted);
    // A few measurements tell nothing of how far the others can lie.
    let (series, ignorance) = (process.series(&values), (fitted.len() as f64).powi(-2));
    let estimate = |&point: &usize| match known.get(&point) {
        Some(&speed) => Estimate { speed, variance: 0.0 },
        None => {
            let outlook = process.outlook(point);
            Estimate {
                speed: series.at(&outlook).clamp(0.0, 1.0),
                variance: series.variance * outlook.unexplained + ignorance,
            }
        }
    };
    points.iter().map(estimate).collect()
}

/// The examples as points, and then the task. The axes are the sizes that vary on their own.
fn sizes(examples: &[&Example], octaves: &[f64]) -> Lattice {
    let (points, mut axes) =
        (examples.iter().map(|it| &it.octaves[..]).chain([octaves]), Vec::<Vec<f64>>::new());
    for (index, own) in octaves.iter().enumerate() {
        let axis: Vec<f64> = points.clone().map(|it| it[index] - own).collect();
        if axis.iter().any(|&it| it != 0.0) && !axes.contains(&axis) {
            axes.push(axis);
        }
    }
    Lattice::of(&axes, LENGTH).with_products()
}
