//! Faults that only a running kernel can find, such as an index out of range.
//!
//! The kernel sets a word in device memory. Whatever is computed from its result inherits the
//! duty to look at that word before its own values are given out.

use std::sync::{Arc, OnceLock};

use crate::error::{Error, Result};
use crate::runtime::Block;

/// The checks that may wait on one value. Past that they are made, at the price of a wait.
const MOST_WAITING: usize = 64;

struct Check {
    flag: Block,
    fault: Error,
    outcome: OnceLock<Result<()>>,
}

impl Check {
    fn outcome(&self) -> Result<()> {
        let read = || {
            let mut word = [0; 4];
            self.flag.download(0, &mut word)?;
            if word == [0; 4] { Ok(()) } else { Err(self.fault.clone()) }
        };
        self.outcome.get_or_init(read).clone()
    }
}

#[derive(Clone, Default)]
pub(super) struct Checks(Vec<Arc<Check>>);

impl Checks {
    pub(super) fn add(&mut self, flag: Block, fault: Error) {
        self.0.push(Arc::new(Check { flag, fault, outcome: OnceLock::new() }));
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
    pub(super) fn prune(&mut self) {
        if self.0.len() > MOST_WAITING {
            self.0 =
                self.0.iter().find(|check| check.outcome().is_err()).cloned().into_iter().collect();
        }
    }

    /// Waits for the kernels concerned.
    pub(super) fn verify(&self) -> Result<()> {
        self.0.iter().try_for_each(|check| check.outcome())
    }
}
