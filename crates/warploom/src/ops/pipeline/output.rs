//! The two forms of `epilogue.cuh`.

use super::LINE_BYTES;
use super::operand::has_aligned_lines;
use crate::backend::TensorMap;
use crate::codegen::{Launch, Native, Port, Window};
use crate::expr::{Action, Program};
use crate::layout::Layout;

/// The rows of a warp's sums.
const STRIP: usize = 16;

/// A longer store is not worth unrolling for each of a thread's sums.
const MOST_STEPS: usize = 24;

/// How a kernel's sums reach a store.
pub(crate) struct Output {
    store: Program,
    /// The store's position for each of `[outer, layers, rows, columns]`. A row's follow each other.
    positions: Layout,
    /// How many a warp has for the copy engine. With none, it does its own writing.
    patches: usize,
    /// The rows that a strip has of one layer. It goes on in the next.
    rows: usize,
}

impl Output {
    /// The threads write.
    pub(crate) fn plain(store: Program, positions: Layout) -> Self {
        Self { store, positions, patches: 0, rows: STRIP }
    }

    /// The copy engine writes, if it can. A tile's row must fill its lines.
    pub(crate) fn copied(store: Program, positions: Layout, width: usize, patches: usize) -> Self {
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
                && (positions.shape[3] * leaf.dtype.size()).is_multiple_of(TensorMap::ALIGNMENT)
                && has_aligned_lines(&positions.shape, leaf)
        };
        match store.through(&positions).filter(suits) {
            Some(store) => Self { store, positions, patches, rows: STRIP },
            None => Self::plain(store, positions),
        }
    }

    /// With strips that have only so many rows of each layer.
    pub(crate) fn with_rows(self, rows: usize) -> Self {
        Self { rows, ..self }
    }

    /// The shared memory of one warp, for sums of this size.
    pub(crate) fn bytes(patches: usize, size: usize) -> usize {
        STRIP * (patches * LINE_BYTES).max(32 * size)
    }

    /// Its window, if any, comes last.
    pub(crate) fn attach(self, launch: &mut Launch, native: &mut Native) {
        let Self { store, positions: Layout { shape, strides, .. }, patches, rows } = self;
        let lanes = if shape[3].is_multiple_of(4) { 4 } else { 1 };
        launch.index("out_rows", shape[2]).index("out_columns", shape[3]);
        launch.constant("PATCHES", patches as u32).constant("LANES", lanes);
        launch.constant("STRIP_LAYERS", (STRIP / rows) as u32);
        if rows < STRIP {
            launch.index("out_layers", shape[1]);
        }
        if patches == 0 {
            for (name, step) in ["outer_step", "layer_step", "row_step"].into_iter().zip(strides) {
                launch.index(name, step as usize);
            }
            native.calls.push("store");
            launch.port("store", store, lanes);
            return;
        }
        let leaf = store.leaves.last().expect("a store has a leaf");
        let (layout, size) = (store.layout(leaf), leaf.dtype.size());
        let buffer = leaf.buffer.expect("what is stored is in memory");
        let map = Some(TensorMap::of(&layout, size, [rows, STRIP / rows]));
        native.windows.push(Window { buffer, bytes: leaf.extent * size, map });
        native.calls.push("finish");
        launch.with(Port::finishing("finish", store, 2));
    }
}
