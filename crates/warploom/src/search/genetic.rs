//! A genetic search. The population is the best points so far, so a good one is never lost.

use super::State;

const POPULATION: usize = 8;

/// The children of a generation.
const BROOD: usize = 8;

/// The chance of each further mutation.
const MUTATION: f64 = 0.4;

pub(super) fn propose(state: &mut State) -> Vec<usize> {
    if state.ranked.len() < POPULATION {
        return state.draw(2 * POPULATION - state.ranked.len());
    }
    (0..BROOD).filter_map(|_| child(state)).collect()
}

fn child(state: &mut State) -> Option<usize> {
    let State { lattice, ranked, random, .. } = state;
    // Each parent is the better of two.
    let mut parent =
        || lattice.place(ranked[random.usize(..POPULATION).min(random.usize(..POPULATION))]);
    let genes = parent().iter().zip(parent());
    let mut place: Vec<f64> = genes.map(|(&a, &b)| if random.bool() { a } else { b }).collect();
    while random.f64() < MUTATION {
        lattice.nudge(&mut place, random);
    }
    state.take_near(&place)
}
