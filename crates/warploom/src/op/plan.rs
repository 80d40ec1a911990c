//! The launches that do a task, and the memory that they share.

use crate::codegen::{Launch, Scratch};
use crate::dtype::DType;
use crate::expr::{Leaf, Program};
use crate::layout::Layout;

/// What a part of the scratch starts at a multiple of.
const ALIGNMENT: usize = 256;

#[derive(Default)]
pub(crate) struct Plan {
    launches: Vec<Launch>,
    scratch: usize,
}

impl Plan {
    /// The launches get one width of `Index`, since what they share may hold indices.
    pub(crate) fn sharing(mut launches: Vec<Launch>, scratch: usize) -> Self {
        let reach = launches.iter().map(|launch| launch.reach).max().unwrap_or(0);
        launches.iter_mut().for_each(|launch| launch.reach = reach);
        Self { launches, scratch }
    }

    /// A packed array of its own in the scratch.
    pub(crate) fn reserve(&mut self, dtype: DType, shape: &[usize]) -> Leaf {
        let offset = self.scratch.next_multiple_of(ALIGNMENT) / dtype.size();
        let layout = Layout { offset, ..Layout::packed(shape) };
        let extent = offset + layout.count();
        self.scratch = extent * dtype.size();
        Leaf::new(Some(Scratch::BUFFER), dtype, extent, &layout)
    }

    /// [`Self::reserve`], as the store that fills the array and the operand that reads it.
    pub(crate) fn between(&mut self, dtype: DType, shape: &[usize]) -> [Program; 2] {
        let leaf = self.reserve(dtype, shape);
        [Program::storing(shape, leaf.clone()), Program::loading(shape, leaf)]
    }

    pub(crate) fn push(&mut self, launch: Launch) {
        self.launches.push(launch);
    }

    /// Adds the launches of a plan that has no scratch of its own.
    pub(crate) fn append(&mut self, plan: Self) {
        self.launches.extend(plan.launches);
    }

    /// The bytes of the memory that the launches share.
    pub(crate) fn scratch(&self) -> usize {
        self.scratch
    }

    pub(crate) fn into_launches(self) -> Vec<Launch> {
        self.launches
    }
}

impl From<Launch> for Plan {
    fn from(launch: Launch) -> Self {
        Self::sharing(vec![launch], 0)
    }
}
