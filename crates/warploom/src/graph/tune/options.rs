//! What the tuner is asked, and what it answers.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use crate::error::Result;
use crate::options::conversions;
use crate::runtime::Objective;
use crate::search::{Choice, Strategy};

type Observer = Arc<dyn Fn(&Progress) -> ControlFlow<()> + Send + Sync>;

/// The options of [`Device::tune`](crate::Device::tune). `()` converts to the defaults.
#[derive(Clone)]
#[must_use]
pub struct Tune {
    pub(super) strategy: Strategy,
    pub(super) budget: Duration,
    pub(super) trials: usize,
    pub(super) seed: u64,
    pub(super) objective: Objective,
    pub(super) afresh: bool,
    pub(super) observer: Option<Observer>,
}

impl Default for Tune {
    fn default() -> Self {
        let (strategy, seed, objective, afresh, observer) = Default::default();
        Self {
            strategy,
            budget: Duration::from_secs(10),
            trials: usize::MAX,
            seed,
            objective,
            afresh,
            observer,
        }
    }
}

impl Tune {
    /// A Bayesian search for the least time, of ten seconds a kernel.
    pub fn new() -> Self {
        Self::default()
    }

    /// How the next candidates are picked.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self { strategy, ..self }
    }

    /// The time for each kernel. A compilation or a run that has begun is not cut short, and the best
    /// few are timed once more afterwards.
    pub fn budget(self, budget: Duration) -> Self {
        Self { budget, ..self }
    }

    /// The most candidates that are tried for each kernel, besides its default.
    pub fn trials(self, trials: usize) -> Self {
        Self { trials, ..self }
    }

    /// With one seed and the same measurements, a strategy makes the same picks.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// What is made least.
    pub fn objective(self, objective: Objective) -> Self {
        Self { objective, ..self }
    }

    /// With `true`, what earlier searches measured for these kernels is forgotten, and so is what failed.
    pub fn afresh(self, afresh: bool) -> Self {
        Self { afresh, ..self }
    }

    /// Is called before the first trial, and after each trial. If it breaks, what has been found is saved, and no more is tuned.
    pub fn progress(
        self,
        observer: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }
}

conversions!(Tune, ());

impl fmt::Debug for Tune {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { strategy, budget, objective, .. } = self;
        write!(f, "Tune({strategy:?}, {objective:?}, {budget:?})")
    }
}

/// How far the search for one kernel has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What has been found so far.
    pub tuned: &'a Tuned,
    /// From 0 to 1: of the budget or of the trials, whichever ends first.
    pub fraction: f64,
}

/// What the tuner found for one kernel. Costs are those of one run, in seconds or in joules.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuned {
    /// The names of its ops, or its own.
    pub kernel: String,
    /// The sizes that its result is filed under, such as a product's batch, `m`, `n` and `k`.
    pub sizes: Vec<usize>,
    /// How many candidates its space has at those sizes.
    pub candidates: usize,
    /// The candidate that runs without tuning.
    pub default: Choice,
    /// Its cost.
    pub before: f64,
    /// The winner, which is the default unless another is clearly better.
    pub best: Choice,
    /// Its cost.
    pub after: f64,
    /// Those tried this time, in order. An earlier search's are built on, and not repeated.
    pub trials: Vec<Trial>,
    /// How many were left out because they had failed before; see [`Tune::afresh`].
    pub failed_before: usize,
}

/// One candidate that was compiled, checked and measured.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// Its parameters.
    pub choice: Choice,
    /// Its cost, or why it failed.
    pub cost: Result<f64>,
}
