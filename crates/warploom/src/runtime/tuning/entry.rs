//! What is known of one kernel at one size. The names of these fields are those of the file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::search::{Choice, Example};

/// What the tuner makes least.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Objective {
    /// The seconds of one run.
    #[default]
    Time,
    /// The joules of one run. It needs a card whose power NVML reports, and takes about a second a candidate.
    Energy,
}

/// The tasks that share a result.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Case {
    /// A hash of the kernel's source and of all that is fixed in it, but for the tuned parameters.
    pub(crate) source: String,
    /// The choice that the heuristic makes.
    pub(crate) default: String,
    /// Each size's logarithm to base two, rounded up.
    pub(crate) bucket: Vec<u8>,
    /// For a user's kernel, the part of each size that its parameters could divide. A result holds only
    /// for sizes that are as round, since a choice may be right only where its tile divides them.
    pub(crate) roundness: Vec<u64>,
}

impl Case {
    pub(crate) fn new(source: &[u8], default: String, sizes: &[usize]) -> Self {
        let source = blake3::hash(source).to_hex()[..32].into();
        Self { source, default, bucket: Self::bucket(sizes).to_vec(), roundness: Vec::new() }
    }

    pub(crate) fn bucket(sizes: &[usize]) -> SmallVec<[u8; 16]> {
        sizes
            .iter()
            .map(|size| (usize::BITS - size.saturating_sub(1).leading_zeros()) as u8)
            .collect()
    }

    pub(super) fn octaves(&self) -> Vec<f64> {
        self.bucket.iter().copied().map(f64::from).collect()
    }

    /// Whether what was measured in this case says anything of `other`.
    pub(super) fn informs(&self, other: &Self) -> bool {
        self.source == other.source
            && self.roundness.iter().zip(&other.roundness).all(|(a, b)| b.is_multiple_of(*a))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// The driver with its version, and the card.
    pub(crate) device: String,
    /// For people who read the file.
    pub(crate) kernel: String,
    pub(crate) case: Case,
    pub(crate) objective: Objective,
    /// Milliseconds since 1970.
    pub(crate) saved: u64,
    /// When its search began afresh, if it did. What was saved before that is void.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) since: u64,
    pub(crate) winner: String,
    /// Each choice that passed its check, with its nanoseconds or nanojoules.
    pub(crate) costs: BTreeMap<String, u64>,
    /// Each that did not, with the reason.
    pub(crate) failures: BTreeMap<String, String>,
}

fn is_zero(value: &u64) -> bool {
    *value == 0
}

impl Entry {
    pub(super) fn key(&self) -> (&str, &Case, Objective) {
        (&self.device, &self.case, self.objective)
    }

    /// Adds this to `entries`, which are in the order of their keys.
    pub(super) fn merge_into(self, entries: &mut Vec<Self>) {
        match entries.binary_search_by(|known| known.key().cmp(&self.key())) {
            Ok(place) => entries[place] = self.merged(entries[place].clone()),
            Err(place) => entries.insert(place, self),
        }
    }

    /// The newer's winner stands, unless it never met the older's and that is better.
    fn merged(self, other: Self) -> Self {
        let (mut new, old) = if self.saved >= other.saved { (self, other) } else { (other, self) };
        if old.saved < new.since {
            return new;
        }
        new.since = new.since.max(old.since);
        let cost = |entry: &Self| entry.costs.get(&entry.winner).copied().unwrap_or(u64::MAX);
        if !new.costs.contains_key(&old.winner) && cost(&old) < cost(&new) {
            new.winner = old.winner;
        }
        new.costs = old.costs.into_iter().chain(new.costs).collect();
        new.failures.extend(old.failures);
        new.costs.retain(|choice, _| !new.failures.contains_key(choice));
        if new.failures.contains_key(&new.winner) {
            new.winner = new.case.default.clone();
        }
        new
    }

    pub(super) fn example(&self) -> Example {
        let costs = self.costs.iter().map(|(choice, &cost)| (choice, Some(cost as f64)));
        let all = costs.chain(self.failures.keys().map(|choice| (choice, None)));
        let costs = all.filter_map(|(choice, cost)| Some((Choice::parse(choice)?, cost))).collect();
        Example { octaves: self.case.octaves(), costs }
    }
}
