//! The cost model: what was measured at some sizes, applied to another.
//!
//! Each of the nearest sizes says how much faster than the default a choice is there: by its
//! measurement, or else by a Gaussian process of its other measurements. Their weighted mean is the
//! prediction. Their disagreement, the processes' doubt and the distance make its variance.

use rustc_hash::FxHashMap;

use super::Choice;
use super::lattice::Lattice;
use super::process::{Process, normal_cdf};

const NEIGHBOURS: usize = 5;

/// How many of each neighbour's best choices are considered.
const SHORTLIST: usize = 24;

/// The most measurements that a neighbour's process is fitted to.
const MOST_FITTED: usize = 64;

/// Standard deviations of a logarithm of speed: that of a measurement, and what each octave from the
/// nearest size adds.
const NOISE: f64 = 0.015;
const DRIFT: f64 = 0.04;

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

/// Choices for a task of these `octaves`, the most promising first. Each has passed its check at one of
/// the nearest sizes, and has failed at none.
pub(crate) fn predict(examples: &[Example], octaves: &[f64], default: &Choice) -> Vec<Prediction> {
    let distance = |example: &Example| {
        example.octaves.iter().zip(octaves).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
    };
    let mut nearest: Vec<_> = examples.iter().map(|it| (distance(it), it)).collect();
    nearest.retain(|it| {
        it.1.octaves.len() == octaves.len() && it.1.costs.iter().any(|it| it.1.is_some())
    });
    nearest.sort_by(|a, b| a.0.total_cmp(&b.0));
    nearest.truncate(NEIGHBOURS);
    let Some(&(least, _)) = nearest.first() else { return Vec::new() };

    // The default is point zero.
    let (mut choices, mut points) = (vec![default.clone()], FxHashMap::from_iter([(default, 0)]));
    let mut measured = Vec::new();
    for (_, example) in &nearest {
        let mut costs = Vec::new();
        for (choice, cost) in &example.costs {
            let point = *points.entry(choice).or_insert_with(|| {
                choices.push(choice.clone());
                choices.len() - 1
            });
            costs.push((point, cost.map_or(f64::INFINITY, |it| it.max(f64::MIN_POSITIVE).ln())));
        }
        costs.sort_by(|a, b| a.1.total_cmp(&b.1));
        measured.push(costs);
    }
    let mut shortlist: Vec<usize> = measured
        .iter()
        .flat_map(|costs| costs.iter().take(SHORTLIST))
        .map(|it| it.0)
        .chain([0])
        .collect();
    shortlist.sort_unstable();
    shortlist.dedup();

    let lattice = Lattice::new(&choices);
    let opinions: Vec<_> =
        measured.iter().map(|costs| opinions(&lattice, costs, &shortlist)).collect();
    let weights: Vec<f64> = nearest.iter().map(|it| (least - it.0).exp()).collect();
    let mean = |term: &dyn Fn(&[Opinion]) -> f64| {
        let terms = opinions.iter().zip(&weights).map(|(it, weight)| weight * term(it));
        terms.sum::<f64>() / weights.iter().sum::<f64>()
    };
    let judge = |place: usize| {
        let gain = |it: &[Opinion]| it[0].cost - it[place].cost;
        let expected = mean(&gain);
        let doubt = mean(&|it| (gain(it) - expected).powi(2) + it[0].variance + it[place].variance);
        let deviation = (doubt + NOISE.powi(2) + (DRIFT * least).powi(2)).sqrt();
        let choice = choices[shortlist[place]].clone();
        (expected, Prediction { choice, confidence: normal_cdf(expected / deviation) })
    };
    let mut judged: Vec<_> =
        (0..shortlist.len()).map(judge).filter(|it| it.0.is_finite()).collect();
    judged.sort_by(|a, b| b.0.total_cmp(&a.0));
    judged.into_iter().map(|it| it.1).collect()
}

/// What one size says of the logarithm of a choice's cost.
struct Opinion {
    cost: f64,
    variance: f64,
}

/// `costs` are in order, the least first.
fn opinions(lattice: &Lattice, costs: &[(usize, f64)], points: &[usize]) -> Vec<Opinion> {
    let known: FxHashMap<usize, f64> = costs.iter().copied().collect();
    let working = &costs[..costs.partition_point(|it| it.1.is_finite())];
    let data: Vec<_> =
        working.iter().copied().step_by(working.len().div_ceil(MOST_FITTED)).collect();
    let process = Process::new(lattice, &Process::usual_scales(lattice), &data);
    let opinion = |point: &usize| match known.get(point) {
        Some(&cost) => Opinion { cost, variance: 0.0 },
        None => {
            let belief = process.believe(*point);
            // So few measurements tell nothing of how far the others can lie.
            let ignorance = 1.0 / (data.len() * data.len()) as f64;
            Opinion {
                cost: belief.mean.max(working[0].1),
                variance: process.variance(&belief) + ignorance,
            }
        }
    };
    points.iter().map(opinion).collect()
}
