//! Searching a space of parameters, and predicting the best of it. Nothing here knows a device: a
//! search proposes points, and is told what they cost.

mod annealing;
mod bayesian;
mod genetic;
mod lattice;
mod model;
mod process;
mod space;

#[cfg(test)]
mod tests;

use fastrand::Rng;

use self::annealing::Annealing;
use self::bayesian::Bayesian;
use self::lattice::Lattice;
pub(crate) use self::model::{Example, Prediction, predict};
pub use self::space::{Choice, Space};

/// How the tuner picks the next candidates to try.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strategy {
    /// Each in turn.
    Exhaustive,
    /// Any that is untried.
    Random,
    /// Crosses and mutates the best so far.
    Genetic,
    /// Walks from neighbour to neighbour, and at first uphill too.
    Annealing,
    /// Fits a Gaussian process to the results so far, and tries where it expects the most gain.
    #[default]
    Bayesian,
}

/// How many points are proposed together, so that they compile side by side. A strategy that learns
/// gets fewer. Neither depends on the machine, so that a seed means the same everywhere.
const WIDE_BATCH: usize = 32;
const NARROW_BATCH: usize = 4;

pub(crate) struct Search {
    strategy: Strategy,
    state: State,
    annealing: Annealing,
    bayesian: Bayesian,
    hints: Vec<usize>,
}

/// What every strategy works from.
struct State {
    lattice: Lattice,
    /// The logarithm of each point's cost, which is infinite if it failed.
    costs: Vec<Option<f64>>,
    /// The points that have a cost, the cheapest first.
    ranked: Vec<usize>,
    /// Whether each point has yet to be proposed.
    is_open: Vec<bool>,
    random: Rng,
}

impl Search {
    /// A point is a place among `choices`.
    pub(crate) fn new(choices: &[Choice], strategy: Strategy, seed: u64) -> Self {
        let state = State {
            lattice: Lattice::new(choices),
            costs: vec![None; choices.len()],
            ranked: Vec::new(),
            is_open: vec![true; choices.len()],
            random: Rng::with_seed(seed),
        };
        let (bayesian, (annealing, hints)) = (Bayesian::new(&state.lattice), Default::default());
        Self { strategy, state, annealing, bayesian, hints }
    }

    /// Has the next batch be these points, if the strategy is one that builds on good ones.
    pub(crate) fn hint(&mut self, points: impl Iterator<Item = usize>) {
        if !matches!(self.strategy, Strategy::Exhaustive | Strategy::Random) {
            self.hints.extend(points.take(NARROW_BATCH));
        }
    }

    /// What a point costs, unless it failed. It need not have been proposed.
    pub(crate) fn tell(&mut self, point: usize, cost: Option<f64>) {
        let cost = cost.map_or(f64::INFINITY, |cost| cost.max(f64::MIN_POSITIVE).ln());
        let state = &mut self.state;
        state.ranked.insert(state.ranked.partition_point(|&it| state.cost(it) <= cost), point);
        (state.costs[point], state.is_open[point]) = (Some(cost), false);
    }

    /// The points to try next. There are none once all have been proposed.
    pub(crate) fn ask(&mut self) -> Vec<usize> {
        let state = &mut self.state;
        self.hints.retain(|&point| state.take(point).is_some());
        if !self.hints.is_empty() {
            return std::mem::take(&mut self.hints);
        }
        match self.strategy {
            Strategy::Exhaustive => {
                (0..state.costs.len()).filter_map(|it| state.take(it)).take(WIDE_BATCH).collect()
            }
            Strategy::Random => state.draw(WIDE_BATCH),
            Strategy::Genetic => genetic::propose(state),
            Strategy::Annealing => self.annealing.propose(state),
            Strategy::Bayesian => self.bayesian.propose(state),
        }
    }
}

impl State {
    fn cost(&self, point: usize) -> f64 {
        self.costs[point].unwrap_or(f64::INFINITY)
    }

    fn open(&self) -> Vec<usize> {
        (0..self.is_open.len()).filter(|&point| self.is_open[point]).collect()
    }

    /// The point, if it was still open.
    fn take(&mut self, point: usize) -> Option<usize> {
        std::mem::take(&mut self.is_open[point]).then_some(point)
    }

    /// Takes up to `count` points at random.
    fn draw(&mut self, count: usize) -> Vec<usize> {
        let mut open = self.open();
        self.random.shuffle(&mut open);
        open.into_iter().filter_map(|point| self.take(point)).take(count).collect()
    }

    /// Takes the open point that is nearest to `place`, which the constraints may have ruled out.
    fn take_near(&mut self, place: &[f64]) -> Option<usize> {
        // The noise only breaks ties.
        let distance =
            |point| (self.lattice.distance(point, place) + 1e-6 * self.random.f64(), point);
        let open = (0..self.is_open.len()).filter(|&point| self.is_open[point]);
        let (_, nearest) = open.map(distance).min_by(|a, b| a.0.total_cmp(&b.0))?;
        self.take(nearest)
    }
}
