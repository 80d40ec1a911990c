//! Bayesian optimisation: a Gaussian process of the costs so far, and the points of greatest expected
//! improvement. Within a batch, each pick is taken to cost what the process expects, so that the
//! next looks elsewhere.

use super::lattice::Lattice;
use super::process::{Outlook, Process, normal_cdf};
use super::{NARROW_BATCH, State, WIDE_BATCH};

/// The points that are tried at random before there is a process.
const FIRST: usize = 9;

/// Bounds on a round's work: the points that the process is fitted to, and those that it is asked about.
const MOST_FITTED: usize = 96;
const MOST_ASKED: usize = 2048;

pub(super) struct Bayesian {
    lattice: Lattice,
    /// Those of the latest process, from which the next starts.
    lengths: Vec<f64>,
}

impl Bayesian {
    pub(super) fn new(lattice: &Lattice) -> Self {
        let lattice = lattice.with_products();
        Self { lengths: lattice.lengths.clone(), lattice }
    }

    pub(super) fn propose(&mut self, state: &mut State) -> Vec<usize> {
        if state.ranked.len() < FIRST || state.cost(state.ranked[0]).is_infinite() {
            return state.draw(FIRST.saturating_sub(state.ranked.len()).max(NARROW_BATCH));
        }
        let ((fitted, speeds), asked) = (observations(state), asked(state));
        let process = Process::new(&self.lattice, self.lengths.clone(), &fitted);
        let mut process = process.refined(std::slice::from_ref(&speeds));
        self.lengths.clone_from(&process.lengths);
        let series = process.series(&speeds);
        let outlooks = asked.iter().map(|&point| process.outlook(point));
        let mut outlooks: Vec<(f64, Outlook)> = outlooks.map(|it| (series.at(&it), it)).collect();

        // The more is known, the less one result changes, so more can compile side by side.
        let (mut best, mut picks) = (1.0, Vec::new());
        while picks.len() < (state.ranked.len() / 6).clamp(NARROW_BATCH, WIDE_BATCH / 2) {
            let gains = outlooks
                .iter()
                .map(|(speed, it)| improvement(speed - best, series.variance * it.unexplained));
            let Some((place, _)) = gains.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)) else {
                break;
            };
            let (speed, pick) = outlooks.swap_remove(place);
            picks.push(pick.point);
            best = speed.max(best);
            process.add(pick);
            outlooks.iter_mut().for_each(|(_, outlook)| process.update(outlook));
        }
        picks.into_iter().filter_map(|point| state.take(point)).collect()
    }
}

/// The best points and a spread of the rest, the best first. Each has its speed as a share of the
/// best's, so that the very slow and the failed are all near zero, and do not drown what matters.
fn observations(state: &State) -> (Vec<usize>, Vec<f64>) {
    let (best, rest) = state.ranked.split_at(state.ranked.len().min(MOST_FITTED / 2));
    let spread = rest.iter().step_by(rest.len().div_ceil(MOST_FITTED / 2).max(1));
    let value = |&point: &usize| (point, (state.cost(best[0]) - state.cost(point)).exp());
    best.iter().chain(spread).map(value).unzip()
}

/// The open points or, of a large space, those nearest the best and some at random.
fn asked(state: &mut State) -> Vec<usize> {
    let mut open = state.open();
    state.random.shuffle(&mut open);
    if open.len() > MOST_ASKED {
        let distance = |point| state.lattice.distance(point, state.lattice.place(state.ranked[0]));
        let nearer = |&a: &usize, &b: &usize| distance(a).total_cmp(&distance(b));
        open[MOST_ASKED / 2..].select_nth_unstable_by(MOST_ASKED / 2, nearer);
        open.truncate(MOST_ASKED);
    }
    open
}

/// The mean of a normal variable where it is positive, and of zero elsewhere.
fn improvement(mean: f64, variance: f64) -> f64 {
    let z = mean / variance.sqrt();
    mean * normal_cdf(z) + (variance / std::f64::consts::TAU).sqrt() * (-0.5 * z * z).exp()
}
