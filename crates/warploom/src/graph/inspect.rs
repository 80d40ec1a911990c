//! What tests ask about the passes that would compute a node.

use std::sync::Arc;

use super::engine::Engine;
use super::node::Node;
use super::pass::schedule;
use crate::backend::Source;
use crate::op::Candidate;

impl Engine {
    /// All that the tuner may try for the op of this name, the default first.
    pub(crate) fn space(&self, name: &str, node: &Arc<Node>) -> Vec<Candidate> {
        let passes = schedule(node, None, &self.settings).unwrap();
        let (pass, task) = passes.iter().find(|it| it.0.op().name() == name).unwrap();
        pass.op().tunable(task).unwrap().candidates(pass.op(), task, &self.settings.limits)
    }

    /// The kernels that a GPU with these limits would be given.
    pub(crate) fn sources(&self, node: &Arc<Node>) -> Vec<Source> {
        let passes = schedule(node, None, &self.settings).unwrap().into_iter();
        let launches = passes.flat_map(|(pass, task)| self.plan(pass.op(), task).into_launches());
        launches.map(|launch| launch.source(&self.settings.limits).unwrap()).collect()
    }
}
