//! Rearranged copies that stay with the node that they were made of, so that a weight is repacked only once.

use std::sync::Arc;

use parking_lot::Mutex;

use super::engine::Engine;
use super::node::{Node, View};
use super::scope::Scope;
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

impl Engine {
    /// What `make` gives for `source`. If that is a copy, it is queued at once, outside any recording, and kept. Only
    /// a recorded step's own tensors are copied each time, since they change. A rehearsal computes nothing.
    pub(crate) fn kept(
        &self,
        source: &View,
        form: Form,
        make: impl FnOnce() -> Result<View>,
    ) -> Result<View> {
        let (View { node, layout }, copies) = (source, &source.node.copies.0);
        if node.is_recorded() || self.scope().stand_ins.is_some() {
            return make();
        }
        if let Some(known) = copies.lock().iter().find(|it| it.source == *layout && it.form == form)
        {
            return Ok(known.copy.clone());
        }
        let _outside = self.begin(Scope { tape: None, ..self.scope() });
        let copy = make()?;
        if !Arc::ptr_eq(&copy.node, node) {
            self.launch(&copy.node)?;
            let mut copies = copies.lock();
            let copied = |copies: &[Kept]| copies.iter().map(|it| it.source.count()).sum::<usize>();
            while !copies.is_empty() && copied(&copies) + layout.count() > MOST_TIMES * node.extent
            {
                copies.remove(0);
            }
            copies.push(Kept { source: layout.clone(), form, copy: copy.clone() });
        }
        Ok(copy)
    }
}
