//! Which of an op's candidates runs: the tuner's, the model's, or the op's own best guess.

use std::sync::Arc;

use super::engine::Engine;
use super::pass::Pass;
use super::tune::{Built, Operand, Problem, Session};
use crate::error::Result;
use crate::op::{Candidate, Op, Plan, Task, Tunable};
use crate::runtime::{Basis, KernelCache, Stream, Tuning, Verdict, name_of};
use crate::search::Choice;

impl Engine {
    /// Whether any saved result could change a choice.
    pub(crate) fn uses_results(&self) -> bool {
        self.settings.config.tuning.mode != Tuning::Off && !self.book.is_empty()
    }

    pub(super) fn choose(&self, op: &dyn Op, task: &Task) -> (Candidate, Basis) {
        if let Some(pinned) = &self.settings.pinned
            && op.tunable(task).is_some_and(|it| {
                it.recheck(op, task, &pinned.into(), &self.settings.limits).is_some()
            })
        {
            return (pinned.clone(), Basis::Heuristic);
        }
        if self.settings.candidate > 0 {
            return (self.forced(op, task), Basis::Heuristic);
        }
        let (limits, default) =
            (&self.settings.limits, op.candidates(task, &self.settings.limits).swap_remove(0));
        let picked = self.uses_results().then(|| op.tunable(task)).flatten().and_then(|tunable| {
            let verdict = self.verdict(op, task, &tunable, &default);
            let recheck = |(choice, basis): &(Choice, Basis)| match default.is(choice) {
                true => Some((default.clone(), *basis)),
                false => Some((tunable.recheck(op, task, choice, limits)?, *basis)),
            };
            verdict.picks.iter().find_map(recheck)
        });
        picked.unwrap_or((default, Basis::Heuristic))
    }

    pub(super) fn plan(&self, op: &dyn Op, task: Task) -> Plan {
        let (candidate, _) = self.choose(op, &task);
        op.plan(task, &candidate, &self.settings.limits)
    }

    /// The candidate that a test asks for.
    fn forced(&self, op: &dyn Op, task: &Task) -> Candidate {
        let (limits, mut number) = (&self.settings.limits, self.settings.candidate);
        let mut all = op.candidates(task, limits);
        if let Some(tunable) = op.tunable(task).filter(|_| number >= all.len()) {
            all = tunable.candidates(op, task, limits);
            number *= task.store.count() + 7919;
        }
        all.swap_remove(number % all.len())
    }

    fn verdict(
        &self,
        op: &dyn Op,
        task: &Task,
        tunable: &Tunable,
        default: &Candidate,
    ) -> Arc<Verdict> {
        let fingerprint = tunable.fingerprint(op.name(), task, default);
        self.book.consult(fingerprint, || tunable.case(op.name(), task, default))
    }

    /// Tunes a pass on a GPU, if it has a space and the session wants it.
    pub(super) fn tune_pass(
        &self,
        session: &Session,
        stream: &Stream,
        (pass, task): (&Pass, &Task),
        operands: &[Operand],
    ) -> Result<()> {
        let (op, limits) = (pass.op(), &self.settings.limits);
        let Some(tunable) = op.tunable(task).filter(|_| op.has_fixed_work()) else { return Ok(()) };
        let verdict = self.verdict(op, task, &tunable, &op.candidates(task, limits)[0]);
        if !session.wants(&verdict) {
            return Ok(());
        }
        let candidates = tunable.candidates(op, task, limits);
        let build = |point: usize, kernels: &KernelCache| {
            let plan = op.plan(task.clone(), &candidates[point], limits);
            let scratch = plan.scratch();
            Ok(Built::Gpu { commands: self.commands(kernels, plan, operands.len())?.0, scratch })
        };
        let problem = Problem {
            name: name_of(pass.computes.iter().map(|it| &it.1)),
            sizes: &tunable.sizes,
            case: &verdict.case,
            choices: &candidates.iter().map(Choice::from).collect::<Vec<_>>(),
            tolerance: Some(tunable.tolerance),
            is_op: true,
            operands,
            build: &build,
        };
        session.tune(self, stream, &problem)
    }
}
