//! Simulated annealing. Each round tries a few neighbours of the current point, and moves to the best
//! of them by the Metropolis rule. The number of rounds is not known ahead, so once it has cooled it
//! starts again from a random point.

use super::{NARROW_BATCH, State};

/// Temperatures, in the logarithm of the cost: at first a step that is 20% worse is often taken.
const HOT: f64 = 0.2;
const COLD: f64 = 0.005;
const COOLING: f64 = 0.75;

#[derive(Default)]
pub(super) struct Annealing {
    current: Option<usize>,
    proposed: Vec<usize>,
    temperature: f64,
}

impl Annealing {
    pub(super) fn propose(&mut self, state: &mut State) -> Vec<usize> {
        let best = self.proposed.iter().min_by(|&&a, &&b| state.cost(a).total_cmp(&state.cost(b)));
        let current = match (self.current, best) {
            (Some(current), Some(&best)) => {
                let rise = state.cost(best) - state.cost(current);
                Some(if state.random.f64() < (-rise / self.temperature).exp() {
                    best
                } else {
                    current
                })
            }
            _ => {
                self.temperature = HOT;
                best.or(state.ranked.first()).copied()
            }
        };
        self.temperature *= COOLING;
        self.current = current.filter(|_| self.temperature > COLD);
        self.proposed = match self.current {
            Some(current) => (0..NARROW_BATCH).filter_map(|_| neighbour(state, current)).collect(),
            None => state.draw(NARROW_BATCH),
        };
        self.proposed.clone()
    }
}

fn neighbour(state: &mut State, point: usize) -> Option<usize> {
    let mut place = state.lattice.place(point).to_vec();
    for _ in 0..state.random.usize(1..=2) {
        state.lattice.nudge(&mut place, &mut state.random);
    }
    state.take_near(&place)
}
