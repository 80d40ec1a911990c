//! Faults that only a running kernel can find, such as an index out of range.
//!
//! The kernel sets a word in device memory. Whatever is computed from its result inherits the
//! duty to look at that word before its own values are given out.

use std::sync::{Arc, OnceLock};

use crate::error::{Error, Result};
use crate::runtime::{Block, Stream};

/// The checks that may wait on one value. Past that they are made, at the price of a wait.
const MOST_WAITING: usize = 64;

/// What it means if the word at each offset is set, in the order of the offsets.
pub(super) type Faults = Arc<[(usize, Error)]>;

struct Check {
    /// There are none if the outcome was known from the start.
    flags: Option<(Block, Faults)>,
    outcome: OnceLock<Result<()>>,
}

impl Check {
    fn outcome(&self, stream: &Stream) -> Result<()> {
        if let (None, Some((flags, faults))) = (self.outcome.get(), &self.flags) {
            let mut words = vec![0; faults.last().map_or(0, |fault| fault.0 + 4)];
            stream.download(flags, 0, &mut words)?;
            let found = faults.iter().find(|(offset, _)| words[*offset..][..4] != [0; 4]);
            self.outcome.get_or_init(|| found.map_or(Ok(()), |fault| Err(fault.1.clone())));
        }
        self.outcome.wait().clone()
    }
}

#[derive(Clone, Default)]
pub(super) struct Checks(Vec<Arc<Check>>);

impl Checks {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add(&mut self, flags: Block, faults: Faults) {
        self.0.push(Arc::new(Check { flags: Some((flags, faults)), outcome: OnceLock::new() }));
    }

    /// Adds one that has failed, and gives the error back.
    pub(super) fn fail(&mut self, error: Error) -> Error {
        self.0.push(Arc::new(Check { flags: None, outcome: Err(error.clone()).into() }));
        error
    }

    /// Takes on those of `other` that have not passed.
    pub(super) fn inherit(&mut self, other: &Self) {
        for check in other.0.iter().filter(|check| !matches!(check.outcome.get(), Some(Ok(())))) {
            if !self.0.iter().any(|own| Arc::ptr_eq(own, check)) {
                self.0.push(check.clone());
            }
        }
    }

    /// Keeps the list short; one failure is enough to remember.
    pub(super) fn prune(&mut self, stream: &Stream) {
        if self.0.len() > MOST_WAITING {
            let first = self.0.iter().position(|check| check.outcome(stream).is_err());
            self.0.drain(..first.unwrap_or(self.0.len()));
            // One that could not be read is not known to have failed, so those after it still count.
            if self.0.first().is_some_and(|check| check.outcome.get().is_some()) {
                self.0.truncate(1);
            }
        }
    }

    /// Waits for the kernels concerned.
    pub(super) fn verify(&self, stream: &Stream) -> Result<()> {
        self.0.iter().try_for_each(|check| check.outcome(stream))
    }
}
