//! A user's kernel with a space: which choice a call takes.

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::Grid;
use super::tensors::{self, Argument};
use crate::codegen::Key;
use crate::device::Device;
use crate::error::Result;
use crate::graph::{Built, Problem};
use crate::runtime::{Case, KernelCache};
use crate::search::{Choice, Space};

/// Powers of a prime past this are not told apart.
const ROUNDEST: u64 = 1 << 16;

pub(super) struct Tunable {
    /// The default is the first.
    choices: Vec<Choice>,
    known: FxHashSet<Choice>,
    tolerance: Option<f64>,
    /// Two, and the other primes that divide a parameter's value.
    primes: Vec<u64>,
}

/// A call of such a kernel, with any choice.
pub(super) struct Offer<'a> {
    pub(super) device: &'a Device,
    /// Stands for the source, and for the constants that the call gives.
    pub(super) identity: &'a [u8],
    /// The default's.
    pub(super) grid: Grid,
    /// Whether the kernel may read the argument at this place.
    pub(super) reads: &'a dyn Fn(usize) -> bool,
    pub(super) build: &'a (dyn Fn(&Choice, &KernelCache) -> Result<Built> + Sync),
}

impl Tunable {
    /// The default has the `usual` value of each parameter that has one. Otherwise it is the first choice.
    pub(super) fn new(
        kernel: &str,
        space: &Space,
        usual: impl Fn(&str) -> Option<u32>,
    ) -> Result<Self> {
        let kernel: Arc<str> = kernel.into();
        let named = |choice: &Choice| Choice { kernel: kernel.clone(), ..choice.clone() };
        let mut choices: Vec<Choice> = space.choices()?.iter().map(named).collect();
        let is_usual = |choice: &Choice| {
            choice.iter().all(|(name, value)| usual(name).is_none_or(|it| it == value))
        };
        let default =
            choices.iter().position(is_usual).map(|place| choices.remove(place)).unwrap_or_else(
                || {
                    let mut first = choices[0].clone();
                    first
                        .values
                        .iter_mut()
                        .for_each(|(name, value)| *value = usual(name).unwrap_or(*value));
                    first
                },
            );
        choices.insert(0, default);

        let values: FxHashSet<u32> = choices.iter().flat_map(Choice::iter).map(|it| it.1).collect();
        let mut primes: Vec<u64> = values.into_iter().flat_map(prime_factors).chain([2]).collect();
        primes.sort_unstable();
        primes.dedup();
        Ok(Self {
            known: choices.iter().cloned().collect(),
            choices,
            tolerance: space.tolerance,
            primes,
        })
    }

    pub(super) fn default(&self) -> &Choice {
        &self.choices[0]
    }

    /// The greatest divisor of `size` that is made of the primes.
    fn roundness(&self, size: usize) -> u64 {
        let power = |&prime: &u64| {
            let powers =
                std::iter::successors(Some(1), |&power| (power < ROUNDEST).then(|| power * prime));
            powers.take_while(|&power| (size as u64).is_multiple_of(power)).last().unwrap_or(1)
        };
        if size == 0 { 0 } else { self.primes.iter().map(power).product() }
    }

    /// The choice for this call, which is first tuned if that is due.
    #[track_caller]
    pub(super) fn choose(&self, offer: &Offer, arguments: &mut [Argument]) -> Result<&Choice> {
        let engine = offer.device.engine();
        let is_recorded = arguments.iter().any(|it| it.tensor().view.node.is_recorded());
        let session = engine.session().filter(|_| !is_recorded);
        if session.is_none() && !engine.uses_results() {
            return Ok(self.default());
        }
        let shapes = arguments.iter().flat_map(|it| it.tensor().shape());
        let sizes: SmallVec<[usize; 16]> = shapes.chain(offer.grid.used()).copied().collect();
        let roundness: SmallVec<[u64; 16]> =
            sizes.iter().map(|&size| self.roundness(size)).collect();
        let forms: SmallVec<[_; 8]> =
            arguments.iter().map(|it| (it.tensor().dtype(), it.tensor().ndim())).collect();
        let verdict = || {
            let (mut key, tolerance) = (Key::new(), self.tolerance.map(f64::to_bits));
            (offer.identity, &forms, tolerance, self.default(), Case::bucket(&sizes), &roundness)
                .hash(&mut key);
            engine.book.consult(key.0, || {
                let source =
                    [offer.identity, format!("{forms:?} {tolerance:?}").as_bytes()].concat();
                Case {
                    roundness: roundness.to_vec(),
                    ..Case::new(&source, self.default().to_string(), &sizes)
                }
            })
        };

        if let Some((session, verdict)) =
            session.map(|it| (it, verdict())).filter(|(it, verdict)| it.wants(verdict))
        {
            tensors::settle(offer.device, arguments)?;
            let (choices, build) = (&self.choices, offer.build);
            let problem = Problem {
                name: self.default().kernel.to_string(),
                sizes: &sizes,
                case: &verdict.case,
                choices,
                tolerance: self.tolerance,
                is_op: false,
                operands: &[],
                build: &|point, kernels| build(&choices[point], kernels),
            };
            let reads: Vec<bool> = (0..arguments.len()).map(offer.reads).collect();
            engine.tune_on(&session, &tensors::nodes(arguments), &reads, problem)?;
        }
        let verdict = engine.uses_results().then(verdict);
        let mut picks = verdict.iter().flat_map(|verdict| &verdict.picks);
        Ok(picks.find_map(|(choice, _)| self.known.get(choice)).unwrap_or(self.default()))
    }
}

fn prime_factors(value: u32) -> Vec<u64> {
    let (mut rest, mut factors) = (u64::from(value), Vec::new());
    for factor in (2..).take_while(|factor| factor * factor <= u64::from(value)) {
        while rest.is_multiple_of(factor) {
            factors.push(factor);
            rest /= factor;
        }
    }
    factors.into_iter().chain((rest > 1).then_some(rest)).collect()
}
