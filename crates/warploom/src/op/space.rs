//! The candidates that the tuner may try for an op.

use std::fmt::Debug;
use std::hash::Hash;

use smallvec::SmallVec;

use super::{Candidate, Op, Task};
use crate::backend::Limits;
use crate::codegen::{Constants, Key};
use crate::expr::{Leaf, Program};
use crate::layout::Dims;
use crate::runtime::Case;
use crate::search::Choice;

/// The sizes of workgroup that are worth trying.
pub(crate) const WORKGROUPS: (&str, &[u32]) = ("THREADS", &[64, 128, 256, 512, 1024]);

/// A kernel, and the values of its parameters. [`Op::allows`] holds the constraints between them.
pub(crate) struct Family {
    pub(crate) kernel: &'static str,
    /// Its body. Saved results lapse when that changes.
    pub(crate) source: &'static str,
    /// In the order in which the op's own candidates have them.
    pub(crate) axes: &'static [(&'static str, &'static [u32])],
}

impl Family {
    /// The candidate with these values, in the order of the axes.
    pub(crate) fn with(&self, values: impl IntoIterator<Item = usize>) -> Candidate {
        let parameters = self.axes.iter().zip(values).map(|(axis, value)| (axis.0, value as u32));
        Candidate { kernel: self.kernel, parameters: parameters.collect() }
    }

    fn candidates(&self) -> impl Iterator<Item = Candidate> {
        let count: usize = self.axes.iter().map(|axis| axis.1.len()).product();
        (0..count).map(|mut number| {
            let digit = |&(name, values): &(_, &[u32])| {
                let value = values[number % values.len()];
                number /= values.len();
                (name, value)
            };
            Candidate { kernel: self.kernel, parameters: self.axes.iter().map(digit).collect() }
        })
    }

    fn member(&self, choice: &Choice) -> Option<Candidate> {
        let listed = |&(name, values): &(&'static str, &[u32])| {
            choice.get(name).filter(|value| values.contains(value)).map(|value| (name, value))
        };
        let parameters = self.axes.iter().map(listed).collect::<Option<Constants>>()?;
        (*choice.kernel == *self.kernel).then_some(Candidate { kernel: self.kernel, parameters })
    }
}

/// What an op offers the tuner for one task.
pub(crate) struct Tunable<'a> {
    pub(crate) families: &'static [Family],
    /// Those that decide which candidate is best.
    pub(crate) sizes: Dims,
    /// Any source that the op brings besides.
    pub(crate) guest: &'a str,
    /// How far its candidates may differ by design, if that is more than rounding.
    pub(crate) tolerance: f64,
}

impl Tunable<'_> {
    pub(crate) fn new(families: &'static [Family], sizes: &[usize]) -> Self {
        Self { families, sizes: Dims::from_slice(sizes), guest: "", tolerance: 0.0 }
    }

    /// The default, and then all others that can do the task.
    pub(crate) fn candidates(&self, op: &dyn Op, task: &Task, limits: &Limits) -> Vec<Candidate> {
        let default = op.candidates(task, limits).swap_remove(0);
        // A kernel's key in the cache has the parameters' values, and not their names.
        let names = || default.parameters.iter().map(|it| it.0);
        debug_assert!(self.families.iter().any(|it| it.axes.iter().map(|it| it.0).eq(names())));
        let all = self.families.iter().flat_map(Family::candidates);
        let others = all.filter(|it| *it != default && can_do(op, task, it, limits));
        [default.clone()].into_iter().chain(others).collect()
    }

    /// The candidate that a saved choice stands for, if that can do this very task.
    pub(crate) fn recheck(
        &self,
        op: &dyn Op,
        task: &Task,
        choice: &Choice,
        limits: &Limits,
    ) -> Option<Candidate> {
        let candidate = self.families.iter().find_map(|family| family.member(choice))?;
        can_do(op, task, &candidate, limits).then_some(candidate)
    }

    /// Determines [`Self::case`], and builds no text.
    pub(crate) fn fingerprint(&self, name: &str, task: &Task, default: &Candidate) -> Vec<u8> {
        let mut key = Key::new();
        (name, self.guest, self.families.as_ptr().addr() as u64, self.families.len())
            .hash(&mut key);
        (Case::bucket(&self.sizes), default.kernel).hash(&mut key);
        default.parameters.iter().for_each(|(_, value)| value.hash(&mut key));
        task.programs().for_each(|program| structure(program).hash(&mut key));
        key.0
    }

    pub(crate) fn case(&self, name: &str, task: &Task, default: &Candidate) -> Case {
        // Not the line ends, which depend on where the library was checked out.
        let sources: Vec<_> = self.families.iter().flat_map(|it| it.source.lines()).collect();
        let programs: Vec<_> = task.programs().map(structure).collect();
        let source = format!("{name} {sources:?} {:?} {programs:?}", self.guest);
        Case::new(source.as_bytes(), default.to_string(), &self.sizes)
    }
}

fn can_do(op: &dyn Op, task: &Task, candidate: &Candidate, limits: &Limits) -> bool {
    candidate.size("THREADS") <= limits.workgroup[0] && op.allows(task, candidate, limits)
}

/// A program's steps, and each leaf's dtype with its innermost stride: 0, 1, or 2 for any more.
fn structure(program: &Program) -> impl Hash + Debug {
    let innermost = program.shape.iter().rposition(|&size| size > 1);
    let stride = |leaf: &Leaf| innermost.map_or(0, |axis| leaf.strides[axis].unsigned_abs().min(2));
    let leaves = program.leaves.iter().map(|leaf| (leaf.dtype, stride(leaf) as u8));
    (&program.steps, leaves.collect::<SmallVec<[_; 8]>>())
}

impl Candidate {
    pub(crate) fn is(&self, choice: &Choice) -> bool {
        *choice.kernel == *self.kernel && choice.iter().eq(self.parameters.iter().copied())
    }
}

impl From<&Candidate> for Choice {
    fn from(Candidate { kernel, parameters }: &Candidate) -> Self {
        let values = parameters.iter().map(|&(name, value)| (name.into(), value)).collect();
        Self { kernel: (*kernel).into(), values }
    }
}
