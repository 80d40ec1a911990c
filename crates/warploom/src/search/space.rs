//! Named parameters with constraints, and one choice of their values.

use std::fmt;
use std::ops::Index;
use std::panic::Location;
use std::sync::Arc;

use crate::error::{Result, ensure, error};

/// The most choices that a space lists.
const MOST_CHOICES: usize = 100_000;

/// The values that the tuner may give a kernel's constants. See [`Kernel::tunable`](crate::Kernel::tunable).
///
/// ```
/// let space = warploom::tune::Space::new()
///     .parameter("WIDTH", [8, 16, 32, 64])
///     .parameter("HEIGHT", [1, 2, 4, 8, 16])
///     .require(|choice| choice["WIDTH"] * choice["HEIGHT"] <= 256);
/// assert_eq!(space.choices()?.len(), 17);
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Space {
    /// Or why there are none.
    choices: Result<Vec<Choice>>,
    pub(crate) tolerance: Option<f64>,
}

impl Default for Space {
    fn default() -> Self {
        Self { choices: Ok(vec![Choice::none()]), tolerance: None }
    }
}

impl Space {
    /// A space with no parameter yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a parameter, which can take each of `values` beside any values of the others.
    pub fn parameter(self, name: &str, values: impl IntoIterator<Item = u32>) -> Self {
        let extend = |choices: Vec<Choice>| {
            let is_word = name.chars().all(|it| it.is_alphanumeric() || it == '_');
            ensure!(is_word && !name.is_empty(), Argument, "{name:?} cannot name a parameter");
            ensure!(
                choices[0].get(name).is_none(),
                Argument,
                "the parameter {name} is given twice"
            );
            let mut values: Vec<u32> = values.into_iter().take(MOST_CHOICES + 1).collect();
            ensure!(!values.is_empty(), Argument, "the space is empty: {name} has no values");
            let mut seen = rustc_hash::FxHashSet::default();
            ensure!(
                choices.len() * values.len() <= MOST_CHOICES,
                Argument,
                "with {name} the space has more than {MOST_CHOICES} choices; put constraints before it"
            );
            values.retain(|&value| seen.insert(value));
            let name: Arc<str> = name.into();
            let with = |choice: &Choice, value| Choice {
                kernel: choice.kernel.clone(),
                values: choice.values.iter().cloned().chain([(name.clone(), value)]).collect(),
            };
            Ok(choices.iter().flat_map(|it| values.iter().map(|&value| with(it, value))).collect())
        };
        Self { choices: self.choices.and_then(extend), ..self }
    }

    /// Keeps the choices that meet `constraint`, which sees the parameters that were added before it.
    #[track_caller]
    pub fn require(self, constraint: impl FnMut(&Choice) -> bool) -> Self {
        let caller = Location::caller();
        let filter = |mut choices: Vec<Choice>| {
            let before = choices.len();
            choices.retain(constraint);
            ensure!(
                !choices.is_empty(),
                Argument,
                "the space is empty: the constraint at {caller} rules out all {before} choices"
            );
            Ok(choices)
        };
        Self { choices: self.choices.and_then(filter), ..self }
    }

    /// How far a candidate's floats may be from the default's, as a share of each value's magnitude plus
    /// the median magnitude. By default that is 1e-4 for `f32`, 1e-11 for `f64`, and 4e-3 for `f16`.
    pub fn tolerance(self, tolerance: f64) -> Self {
        let check = |choices| match tolerance >= 0.0 && tolerance.is_finite() {
            true => Ok(choices),
            false => Err(error!(Argument, "a tolerance of {tolerance} is not a share")),
        };
        Self { choices: self.choices.and_then(check), tolerance: Some(tolerance) }
    }

    /// All that meet the constraints, or why there are none.
    pub fn choices(&self) -> Result<&[Choice]> {
        let choices = self.choices.as_ref().map_err(Clone::clone)?;
        ensure!(!choices[0].values.is_empty(), Argument, "the space is empty: it has no parameter");
        Ok(choices)
    }
}

/// A kernel with a value for each of its parameters. It shows as `tiled WIDTH=64 DEPTH=16`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Choice {
    pub(crate) kernel: Arc<str>,
    pub(crate) values: Vec<(Arc<str>, u32)>,
}

impl Choice {
    /// That of a kernel without parameters.
    pub(crate) fn none() -> Self {
        Self { kernel: Arc::default(), values: Vec::new() }
    }

    /// The value of this parameter, if there is one. Indexing gives it too, and panics if there is not.
    pub fn get(&self, name: &str) -> Option<u32> {
        self.iter().find(|known| known.0 == name).map(|known| known.1)
    }

    /// Each parameter with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u32)> {
        self.values.iter().map(|(name, value)| (&**name, *value))
    }

    /// The inverse of `to_string`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut words = text.split(' ');
        let pair = |word: &str| {
            word.split_once('=').and_then(|(name, value)| Some((name.into(), value.parse().ok()?)))
        };
        Some(Self { kernel: words.next()?.into(), values: words.map(pair).collect::<Option<_>>()? })
    }
}

impl Index<&str> for Choice {
    type Output = u32;

    #[track_caller]
    fn index(&self, name: &str) -> &u32 {
        match self.values.iter().find(|known| *known.0 == *name) {
            Some((_, value)) => value,
            None => panic!("there is no parameter {name} in `{self}`"),
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.iter().map(|(name, value)| format!("{name}={value}"));
        let kernel = Some(self.kernel.to_string()).filter(|it| !it.is_empty());
        f.pad(&kernel.into_iter().chain(words).collect::<Vec<_>>().join(" "))
    }
}

impl fmt::Debug for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Choice({self})")
    }
}
