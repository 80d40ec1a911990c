//! A description of the passes that a node would take.

use std::fmt::Write;
use std::sync::Arc;

use super::engine::Engine;
use super::node::Node;
use super::pass::schedule;
use crate::error::Result;
use crate::expr::{Action, Program};

impl Engine {
    /// Runs nothing and allocates nothing.
    pub(crate) fn explain(&self, node: &Arc<Node>) -> Result<String> {
        let limits = &self.settings.limits;
        let passes = schedule(node, None, &self.settings)?;
        let (total, mut text, mut sources) = (passes.len(), String::new(), String::new());
        let noun = if total == 1 { "pass" } else { "passes" };
        let _ = writeln!(text, "{total} {noun} on {}", self.settings.info.id());
        for (number, (pass, task)) in (1..).zip(passes.into_iter().rev()) {
            let names: Vec<_> = pass.computes.iter().map(|(_, site)| site.name).collect();
            let _ = writeln!(text, "\npass {number}: {}", names.join(", "));
            let mut outputs = pass.buffers[..pass.outputs].iter();
            if let Some(root) = outputs.next() {
                let second =
                    outputs.next().map(|_| format!(", and the result of {}", pass.op().name()));
                let _ = writeln!(
                    text,
                    "  stores {} {:?}{}",
                    root.dtype,
                    task.store.shape,
                    second.unwrap_or_default()
                );
            }
            if self.settings.backend.is_none() {
                task.operands.iter().for_each(|operand| describe(&mut text, "operand", operand));
                describe(&mut text, "store", &task.store);
                continue;
            }
            let (candidate, basis) = self.choose(pass.op(), &task);
            let _ = writeln!(text, "  candidate {candidate}, {basis}");
            for launch in pass.op().plan(task, &candidate, limits).into_launches() {
                let _ = writeln!(text, "  kernel {}, workgroups: {}", launch.name, launch.groups);
                let _ = write!(
                    sources,
                    "\n// Pass {number}, kernel {}\n\n{}",
                    launch.name,
                    launch.listing(limits)
                );
            }
        }
        Ok(text + &sources)
    }
}

/// The steps that the CPU interprets.
fn describe(text: &mut String, role: &str, program: &Program) {
    let _ = writeln!(text, "  {role} over {:?}", program.shape);
    for (index, step) in program.steps.iter().enumerate() {
        let leaf = |leaf: u16| {
            let leaf = &program.leaves[leaf as usize];
            format!("{} at {} by {:?}", leaf.dtype, leaf.offset, leaf.strides)
        };
        let what = match step.action {
            Action::Load(from) => format!("load {}", leaf(from)),
            Action::Position(of) => format!("position {}", leaf(of)),
            Action::Scalar(_) => "scalar".into(),
            Action::Result => "result".into(),
            Action::Cast(_, dtype) => format!("cast to {dtype}"),
            Action::Call(func, _) => func.name().into(),
            Action::Store(to, _) => format!("store {}", leaf(to)),
        };
        let operands: String =
            step.action.operands().iter().map(|from| format!(" v{from}")).collect();
        let _ = writeln!(text, "    v{index}: {} = {what}{operands}", step.lane);
    }
}
