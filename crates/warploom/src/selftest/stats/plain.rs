//! The statistics, straight from their definitions.

use std::cmp::Ordering;

use crate::stats::Metric;

/// The indices that sort stably, with NaN last.
pub(crate) fn order(x: &[f64], descending: bool) -> Vec<usize> {
    let mut order: Vec<usize> = (0..x.len()).collect();
    order.sort_by(|&a, &b| match x[a].partial_cmp(&x[b]) {
        Some(order) if descending => order.reverse(),
        Some(order) => order,
        None => x[a].is_nan().cmp(&x[b].is_nan()),
    });
    order
}

pub(crate) fn sorted(x: &[f64]) -> Vec<f64> {
    order(x, false).iter().map(|&at| x[at]).collect()
}

/// Among the numbers; a NaN's is NaN.
pub(crate) fn ranks(x: &[f64]) -> Vec<f64> {
    let sorted = sorted(x);
    let rank = |x: &f64| {
        let places = sorted.partition_point(|it| it < x) + sorted.partition_point(|it| it <= x);
        if x.is_nan() { f64::NAN } else { (places + 1) as f64 / 2.0 }
    };
    x.iter().map(rank).collect()
}

pub(crate) fn quantile(x: &[f64], q: f64) -> f64 {
    let (sorted, place) = (sorted(x), q * (x.len() - 1) as f64);
    let (low, high) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    match sorted[x.len() - 1] {
        last if last.is_nan() => last,
        _ if low == high => low,
        _ => low * (1.0 - place.fract()) + high * place.fract(),
    }
}

pub(crate) fn histogram(x: &[f64], edges: &[f64]) -> Vec<f64> {
    let mut counts = vec![0.0; edges.len() - 1];
    for x in x.iter().filter(|x| (edges[0]..=edges[edges.len() - 1]).contains(x)) {
        counts[edges[1..edges.len() - 1].partition_point(|edge| edge <= x)] += 1.0;
    }
    counts
}

/// Without the pairs that have a NaN.
pub(crate) fn complete(x: &[f64], y: &[f64]) -> (Vec<f64>, Vec<f64>) {
    x.iter().zip(y).filter(|(x, y)| !x.is_nan() && !y.is_nan()).unzip()
}

/// The sum of the centred products.
pub(crate) fn comoment(x: &[f64], y: &[f64]) -> f64 {
    let centred = |x: &[f64]| {
        let mean = x.iter().map(|it| it - x[0]).sum::<f64>() / x.len() as f64;
        x.iter().map(|it| it - x[0] - mean).collect::<Vec<_>>()
    };
    centred(x).iter().zip(centred(y)).map(|(x, y)| x * y).sum()
}

pub(crate) fn pearson(x: &[f64], y: &[f64]) -> f64 {
    comoment(x, y) / comoment(x, x).sqrt() / comoment(y, y).sqrt()
}

pub(crate) fn spearman(x: &[f64], y: &[f64]) -> f64 {
    pearson(&ranks(x), &ranks(y))
}

pub(crate) fn distance(a: &[f64], b: &[f64], metric: Metric) -> f64 {
    let sum = |term: fn(f64, f64) -> f64| a.iter().zip(b).map(|(&a, &b)| term(a, b)).sum::<f64>();
    match metric {
        Metric::Euclidean => sum(|a, b| (a - b) * (a - b)).sqrt(),
        Metric::SquaredEuclidean => sum(|a, b| (a - b) * (a - b)),
        Metric::Cityblock => sum(|a, b| (a - b).abs()),
        Metric::Cosine => 1.0 - sum(|a, b| a * b) / (sum(|a, _| a * a) * sum(|_, b| b * b)).sqrt(),
    }
}

/// By comparing each score of the greater class with each of the lesser.
pub(crate) fn roc_auc(truth: &[f64], scores: &[f64]) -> f64 {
    let greater = truth.iter().copied().fold(f64::MIN, f64::max);
    let (positives, negatives): (Vec<_>, Vec<_>) =
        truth.iter().zip(scores).partition(|it| *it.0 == greater);
    let points = |a: f64, b: f64| match a.partial_cmp(&b) {
        Some(Ordering::Greater) => 1.0,
        Some(Ordering::Equal) => 0.5,
        _ => 0.0,
    };
    let won = |a: f64| negatives.iter().map(|b| points(a, *b.1)).sum::<f64>();
    positives.iter().map(|a| won(*a.1)).sum::<f64>() / (positives.len() * negatives.len()) as f64
}
