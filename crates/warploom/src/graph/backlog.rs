//! Keeps laziness bounded. A node with too much behind it runs as soon as it is made, so pending
//! work takes constant memory, and no chain is deep enough for its drop to trouble the stack.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::node::{Recipe, State, walk};
use crate::error::Result;

const MOST_NODES: usize = 256;

/// What a pending node keeps alive.
#[derive(Clone, Copy, Default)]
pub(super) struct Backlog {
    nodes: usize,
    bytes: usize,
}

impl Backlog {
    /// An estimate that takes constant time, but counts shared nodes once for each path to them.
    pub(super) fn estimate(recipe: &Recipe) -> Self {
        recipe.views().fold(Self { nodes: 1, bytes: 0 }, |sum, view| {
            let behind = view.node.backlog().unwrap_or(Self { nodes: 0, bytes: view.node.bytes() });
            Self { nodes: sum.nodes + behind.nodes, bytes: sum.bytes.saturating_add(behind.bytes) }
        })
    }

    /// The pending nodes, and the bytes of the buffers that only they hold.
    pub(super) fn count(recipe: &Recipe) -> Result<Self> {
        let pending = walk(recipe.views().map(|view| &view.node))?;
        let mut edges = FxHashMap::default();
        for view in pending.iter().flat_map(|pending| pending.recipe.views()).chain(recipe.views())
        {
            edges.entry(view.node.id).or_insert((&view.node, 0)).1 += 1;
        }
        let pinned = edges.into_values().filter(|(node, edges)| {
            Arc::strong_count(node) <= *edges && matches!(node.state(), State::Ready(_))
        });
        Ok(Self { nodes: pending.len() + 1, bytes: pinned.map(|(node, _)| node.bytes()).sum() })
    }

    /// Whether work that fails to run has piled up so far that it must be given up.
    pub(super) fn is_hopeless(self) -> bool {
        self.nodes >= 2 * MOST_NODES
    }

    /// Whether it is too much for a device with this much memory.
    pub(super) fn exceeds(self, memory: usize) -> bool {
        self.nodes >= MOST_NODES || self.bytes > (memory / 16).min(1 << 30)
    }
}
