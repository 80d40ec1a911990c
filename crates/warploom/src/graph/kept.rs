//! Rearranged copies that stay with the node that they were made of, so that a weight is repacked only once.

use std::sync::Arc;

use parking_lot::Mutex;

use super::engine::Engine;
use super::node::{Node, View};
use super::scope::{Entered, Scope};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::Layout;

/// How many times over a node's elements may be in its copies. Past that, the oldest go.
const MOST_TIMES: usize = 2;

/// All that tells one copy of a view from another.
pub(crate) type Form = (DType, [usize; 3]);

/// They have been computed, and so no longer hold the node.
#[derive(Default)]
pub(super) struct Copies(Mutex<Vec<Kept>>);

struct Kept {
    source: Layout,
    form: Form,
    copy: View,
}

impl Node {
    /// For a node whose values are about to change.
    pub(crate) fn forget_copies(&self) {
        self.copies.0.lock().clear();
    }
}

/// Finds one form of a view, or else keeps it. While it lives, the thread is outside any recording.
pub(crate) struct Keeper<'a> {
    engine: &'a Engine,
    source: &'a View,
    form: Form,
    /// Nothing is kept of a recorded step's own tensors, or of shared ones, since they change; nor in a rehearsal, which
    /// computes nothing.
    outside: Option<Entered<'a>>,
}

impl Engine {
    pub(crate) fn keeper<'a>(&'a self, source: &'a View, form: Form) -> Keeper<'a> {
        let scope = self.scope();
        let keeps =
            !source.node.is_recorded() && !source.node.is_shared() && scope.stand_ins.is_none();
        let outside = keeps.then(|| self.begin(Scope { tape: None, ..scope }));
        Keeper { engine: self, source, form, outside }
    }
}

impl Keeper<'_> {
    pub(crate) fn find(&self) -> Option<View> {
        let copies = self.source.node.copies.0.lock();
        let known =
            copies.iter().find(|it| it.source == self.source.layout && it.form == self.form);
        known.map(|it| it.copy.clone())
    }

    /// If it is a copy at all, it is queued at once.
    pub(crate) fn keep(self, copy: View) -> Result<View> {
        let View { node, layout } = self.source;
        if self.outside.is_some() && !Arc::ptr_eq(&copy.node, node) {
            self.engine.launch(&copy.node)?;
            let mut copies = node.copies.0.lock();
            let copied = |copies: &[Kept]| copies.iter().map(|it| it.source.count()).sum::<usize>();
            while !copies.is_empty() && copied(&copies) + layout.count() > MOST_TIMES * node.extent
            {
                copies.remove(0);
            }
            copies.push(Kept { source: layout.clone(), form: self.form, copy: copy.clone() });
        }
        Ok(copy)
    }
}
