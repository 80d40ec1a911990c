//! What the graph knows of an op.

mod cost;
mod map;
mod plan;
mod space;
mod verify;

use std::fmt;

pub(crate) use self::map::{Map, STRAIGHT, fits_straight};
pub(crate) use self::plan::Plan;
pub(crate) use self::space::{Family, Tunable, WORKGROUPS};
pub(crate) use self::verify::{Margin, Verify};
use crate::backend::{Limits, THREADS};
use crate::codegen::Constants;
use crate::cpu::Host;
use crate::error::{Error, Result};
use crate::expr::Program;
use crate::runtime::Cost;

/// Work that needs a kernel of its own. Its `impl Tensor` has checked the operands and inferred
/// the result, and no operand or result is empty.
pub(crate) trait Op: Send + Sync {
    fn name(&self) -> &'static str;

    /// What may fuse into an operand's loads, besides views.
    fn loads(&self, _operand: usize) -> Loads {
        Loads::Anything
    }

    /// Whether elementwise work on the result may fuse into the store.
    fn fuses_store(&self) -> bool {
        true
    }

    /// Whether the store does that work even where a later pass could, as it loads or turns the result.
    fn claims_store(&self) -> bool {
        false
    }

    /// How many of its operands one launch binds. As a rule, more than two get a launch each.
    fn operands_per_launch(&self, operands: usize) -> usize {
        operands.min(2)
    }

    /// The kernels that can do the task on a GPU, best guess first. The last is always portable.
    fn candidates(&self, task: &Task, limits: &Limits) -> Vec<Candidate>;

    /// What the tuner may try besides.
    fn tunable(&self, _task: &Task) -> Option<Tunable<'_>> {
        None
    }

    /// Whether a member of its families can do the task.
    fn allows(&self, _task: &Task, _candidate: &Candidate, _limits: &Limits) -> bool {
        false
    }

    /// Whether its time is the same for any values. If not, one run tells the tuner nothing of the next.
    fn has_fixed_work(&self) -> bool {
        true
    }

    fn uses_matrix_units(&self, _candidate: &Candidate) -> bool {
        false
    }

    fn cost(&self, task: &Task) -> Cost {
        task.cost(0)
    }

    fn plan(&self, task: Task, candidate: &Candidate, limits: &Limits) -> Plan;

    fn cpu(&self, task: &Task, host: &mut Host) -> Result<()>;

    /// Whether each element of the result depends only on those at its place in the operands.
    fn is_elementwise(&self) -> bool {
        false
    }

    /// If each element of the result depends only on those near its place in the first operand: how near, for each axis.
    fn reach(&self) -> Option<Vec<Reach>> {
        None
    }

    /// What it means when a kernel sets the first word of the scratch, if the op can fail so.
    fn fault(&self) -> Option<Error> {
        None
    }
}

/// The elementwise work that an op can do as it loads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loads {
    Anything,
    /// Casts and copies, for an op that loads each element many times.
    Conversions,
    /// For an op that has chosen how its operand is to lie in memory.
    Nothing,
}

/// How far a result looks along an axis. [`Device::halo`](crate::Device::halo) tells it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reach {
    /// The most places that it looks to either side.
    pub distance: usize,
    /// Whether it looks past one end to the other.
    pub wraps: bool,
}

/// An op's operands and its store, with the elementwise work that fused into them.
#[derive(Clone)]
pub(crate) struct Task {
    pub(crate) operands: Vec<Program>,
    pub(crate) store: Program,
}

/// A kernel with its parameters, which are constants of its source.
#[derive(Clone, PartialEq)]
pub(crate) struct Candidate {
    pub(crate) kernel: &'static str,
    pub(crate) parameters: Constants,
}

impl Candidate {
    /// A candidate with the usual number of `THREADS`, unless the parameters say otherwise.
    pub(crate) fn new(kernel: &'static str, parameters: &[(&'static str, u32)]) -> Self {
        let mut parameters = Constants::from_slice(parameters);
        if parameters.iter().all(|parameter| parameter.0 != "THREADS") {
            parameters.push(("THREADS", THREADS));
        }
        Self { kernel, parameters }
    }

    /// The candidates of a kernel whose only parameter is `LANES`, which must divide `run`.
    pub(crate) fn by_lanes(kernel: &'static str, best: u32, run: usize) -> Vec<Self> {
        let possible = [best, 1].into_iter().filter(|&lanes| run.is_multiple_of(lanes as usize));
        possible.map(|lanes| Self::new(kernel, &[("LANES", lanes)])).collect()
    }

    pub(crate) fn get(&self, name: &str) -> u32 {
        let parameter = self.parameters.iter().find(|parameter| parameter.0 == name);
        parameter.expect("an op reads only parameters that it set").1
    }

    /// [`Self::get`], for arithmetic on sizes.
    pub(crate) fn size(&self, name: &str) -> usize {
        self.get(name) as usize
    }

    pub(crate) fn sizes<const N: usize>(&self, names: [&str; N]) -> [usize; N] {
        names.map(|name| self.size(name))
    }

    /// The values of its parameters after the first, which counts the splits of the work.
    pub(crate) fn shape<const N: usize>(&self) -> [usize; N] {
        std::array::from_fn(|axis| self.parameters[axis + 1].1 as usize)
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kernel)?;
        self.parameters.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}
