//! The two forms of `epilogue.cuh`.

use super::LINE_BYTES;
use super::operand::has_aligned_lines;
use crate::backend::TensorMap;
use crate::codegen::{Launch, Native, Port, Window};
use crate::expr::{Action, Program};

/// The rows of a warp's sums.
const STRIP: usize = 16;

/// A longer store is not worth unrolling for each of a thread's sums.
const MOST_STEPS: usize = 24;

/// How a kernel's sums reach a store over `[layers, m, n]`.
pub(crate) struct Output {
    store: Program,
    /// How many a warp has for the copy engine. With none, it does its own writing.
    patches: usize,
}

impl Output {
    /// The threads write.
    pub(crate) fn plain(store: Program) -> Self {
        Self { store, patches: 0 }
    }

    /// The copy engine writes, if it can. A tile's row must fill its lines.
    pub(crate) fn copied(store: Program, shape: [usize; 3], width: usize, patches: usize) -> Self {
        let suits = |store: &Program| {
            let (Some(leaf), Some((last, rest))) = (store.leaves.last(), store.steps.split_last())
            else {
                return false;
            };
            matches!(last.action, Action::Store(to, _) if usize::from(to) == store.leaves.len() - 1)
                && rest.iter().all(|step| !matches!(step.action, Action::Store(..)))
                && rest.len() < MOST_STEPS
                && matches!(leaf.dtype.size(), 2 | 4)
                && width * leaf.dtype.size() >= LINE_BYTES
                && shape[2].is_multiple_of(2)
                && has_aligned_lines(&shape, leaf)
        };
        store
            .reshaped(&shape)
            .filter(suits)
            .map_or(Self::plain(store), |store| Self { store, patches })
    }

    /// The shared memory of one warp, for sums of this size.
    pub(crate) fn bytes(patches: usize, size: usize) -> usize {
        STRIP * (patches * LINE_BYTES).max(32 * size)
    }

    /// Its window, if any, comes last.
    pub(crate) fn attach(self, n: usize, launch: &mut Launch, native: &mut Native) {
        let (Self { store, patches }, lanes) = (self, if n.is_multiple_of(4) { 4 } else { 1 });
        launch.constant("PATCHES", patches as u32).constant("LANES", lanes);
        if patches == 0 {
            native.calls.push("store");
            launch.port("store", store, lanes);
            return;
        }
        let leaf = store.leaves.last().expect("a store has a leaf");
        let (mut layout, size) = (store.layout(leaf), leaf.dtype.size());
        layout.shape.insert(0, 1);
        layout.strides.insert(0, 0);
        let buffer = leaf.buffer.expect("what is stored is in memory");
        let map = Some(TensorMap::of(&layout, size, STRIP));
        native.windows.push(Window { buffer, bytes: leaf.extent * size, map });
        native.calls.push("finish");
        launch.with(Port::finishing("finish", store, 2));
    }
}
