//! A fused elementwise expression, which both executors take as it is.

use smallvec::SmallVec;

use super::Func;
use crate::dtype::{DType, Lane};
use crate::layout::{Dims, Layout, Strides, collapse};

/// The value of the step with this index.
pub(crate) type Register = u16;

/// Steps that are evaluated at each index of a shape.
///
/// An op's operand is a program whose last step is the operand's value. An op's store is a program
/// that receives the op's [`Action::Result`] and ends in [`Action::Store`]. Either is addressed by
/// the row-major position in `shape`, so a kernel never sees a stride.
#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub(crate) shape: Dims,
    pub(crate) steps: SmallVec<[Step; 4]>,
    pub(crate) leaves: Vec<Leaf>,
    /// The bits of the [`Action::Scalar`] steps. They are arguments, and no part of the structure.
    pub(crate) scalars: SmallVec<[u64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub(crate) action: Action,
    pub(crate) lane: Lane,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Action {
    /// The element of this leaf.
    Load(u16),
    /// The place that this leaf's strides give.
    Position(u16),
    Scalar(u16),
    /// What the op computed.
    Result,
    /// Converts, and rounds or wraps as storing in the dtype would.
    Cast(Register, DType),
    /// Registers past the function's arity repeat the first.
    Call(Func, [Register; 3]),
    /// Writes to this leaf.
    Store(u16, Register),
}

impl Action {
    pub(crate) fn operands(&self) -> &[Register] {
        match self {
            Self::Cast(from, _) | Self::Store(_, from) => std::slice::from_ref(from),
            Self::Call(func, operands) => &operands[..func.arity()],
            _ => &[],
        }
    }
}

/// A view of a buffer, over the program's shape.
#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    /// The index among the task's buffers. A position has none.
    pub(crate) buffer: Option<usize>,
    pub(crate) dtype: DType,
    /// How many elements the whole buffer has.
    pub(crate) extent: usize,
    pub(crate) strides: Strides,
    pub(crate) offset: usize,
}

impl Leaf {
    pub(crate) fn new(buffer: Option<usize>, dtype: DType, extent: usize, view: &Layout) -> Self {
        Self {
            buffer,
            dtype,
            extent,
            strides: Strides::from_slice(&view.strides),
            offset: view.offset,
        }
    }

    /// The stride of the last axis.
    pub(crate) fn step(&self) -> isize {
        self.strides.last().copied().unwrap_or(0)
    }
}

impl Program {
    pub(crate) fn new(shape: &[usize]) -> Self {
        Self { shape: Dims::from_slice(shape), ..Self::default() }
    }

    /// The operand that is a leaf's elements.
    pub(crate) fn loading(shape: &[usize], leaf: Leaf) -> Self {
        let mut program = Self::new(shape);
        program.push_leaf(leaf, Action::Load);
        program
    }

    /// The operand that is one number everywhere.
    pub(crate) fn constant(shape: &[usize], value: u32) -> Self {
        let mut program = Self { scalars: smallvec::smallvec![value.into()], ..Self::new(shape) };
        program.push(Action::Scalar(0), Lane::I32);
        program
    }

    /// The store that writes to a leaf, and does nothing else.
    pub(crate) fn storing(shape: &[usize], leaf: Leaf) -> Self {
        let mut program = Self::new(shape);
        let result = program.push(Action::Result, leaf.dtype.lane());
        program.push_leaf(leaf, |to| Action::Store(to, result));
        program
    }

    /// The operand that is each position's place along the last axis.
    pub(crate) fn counting(shape: &[usize]) -> Self {
        let (mut program, length) = (Self::new(shape), shape[shape.len() - 1]);
        let places = Layout::packed(&[length]).broadcast_to(shape).expect("it is the last axis");
        program.push_leaf(Leaf::new(None, DType::U32, length, &places), Action::Position);
        program
    }

    /// The store that drops what it receives.
    pub(crate) fn discarding(shape: &[usize], lane: Lane) -> Self {
        let mut program = Self::new(shape);
        program.push(Action::Result, lane);
        program
    }

    pub(crate) fn push(&mut self, action: Action, lane: Lane) -> Register {
        self.steps.push(Step { action, lane });
        (self.steps.len() - 1) as Register
    }

    /// Adds `leaf` and the step that `action` makes of it.
    pub(crate) fn push_leaf(&mut self, leaf: Leaf, action: impl FnOnce(u16) -> Action) -> Register {
        let lane = leaf.dtype.lane();
        self.leaves.push(leaf);
        self.push(action(self.leaves.len() as u16 - 1), lane)
    }

    pub(crate) fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn layout(&self, leaf: &Leaf) -> Layout {
        Layout { shape: self.shape.clone(), strides: leaf.strides.clone(), offset: leaf.offset }
    }

    /// The type of an operand's value.
    pub(crate) fn lane(&self) -> Lane {
        self.steps[self.steps.len() - 1].lane
    }

    /// The type that a store receives.
    pub(crate) fn result(&self) -> Option<Lane> {
        self.steps.iter().find(|step| step.action == Action::Result).map(|step| step.lane)
    }

    /// The leaves that are in memory.
    pub(crate) fn buffers(&self) -> impl Iterator<Item = &Leaf> + Clone {
        self.leaves.iter().filter(|leaf| leaf.buffer.is_some())
    }

    /// The leaf in memory whose order is best followed: the one with the most bytes to move.
    pub(crate) fn heaviest(&self) -> Option<&Leaf> {
        let bytes = |leaf: &&Leaf| {
            let moving = self.shape.iter().zip(&leaf.strides).filter(|(_, stride)| **stride != 0);
            moving.map(|(size, _)| size).product::<usize>() * leaf.dtype.size()
        };
        self.buffers().min_by_key(|leaf| std::cmp::Reverse(bytes(leaf)))
    }

    /// The one leaf, if the program only moves values that need no conversion.
    pub(crate) fn bare(&self) -> Option<&Leaf> {
        let moves = |step: &Step| {
            matches!(step.action, Action::Load(_) | Action::Result | Action::Store(..))
        };
        match &self.leaves[..] {
            [leaf] if self.steps.iter().all(moves) && leaf.dtype == self.lane().dtype() => {
                Some(leaf)
            }
            _ => None,
        }
    }

    /// The same positions over as few axes as possible.
    pub(crate) fn collapsed(mut self) -> Self {
        let mut strides: SmallVec<[_; 8]> =
            self.leaves.iter_mut().map(|l| &mut l.strides).collect();
        collapse(&mut self.shape, &mut strides);
        drop(strides);
        self
    }

    /// The program over a shape that `change` rearranges.
    fn viewed(&self, change: impl Fn(Layout) -> Layout) -> Self {
        let mut program = self.clone();
        program.shape = change(Layout::packed(&self.shape)).shape;
        for leaf in &mut program.leaves {
            let view = change(self.layout(leaf));
            (leaf.strides, leaf.offset) = (view.strides, view.offset);
        }
        program
    }

    pub(crate) fn permuted(&self, axes: &[usize]) -> Self {
        self.viewed(|layout| layout.permuted(axes))
    }

    /// With its last two axes swapped.
    pub(crate) fn transposed(&self) -> Self {
        let last = self.shape.len() - 1;
        self.permuted(&(0..last - 1).chain([last, last - 1]).collect::<Dims>())
    }

    /// Whether its memory runs down its matrices, and not along their rows.
    pub(crate) fn is_turned(&self) -> bool {
        let last = self.shape.len() - 1;
        let finer =
            |leaf: &Leaf| (1..leaf.strides[last].abs()).contains(&leaf.strides[last - 1].abs());
        self.shape[last - 1] > 1 && self.heaviest().is_some_and(finer)
    }

    /// With each axis before the last two, if it only repeats, cut down to one.
    pub(crate) fn distinct_matrices(&self) -> Self {
        let repeats = |axis: &usize| self.leaves.iter().all(|leaf| leaf.strides[*axis] == 0);
        (0..self.shape.len() - 2)
            .filter(repeats)
            .fold(self.clone(), |it, axis| it.narrowed(axis, 0, 1))
    }

    /// The program at the positions that `view` gives, if every leaf's strides can express that.
    pub(crate) fn through(&self, view: &Layout) -> Option<Self> {
        let mut program = Self { shape: view.shape.clone(), ..self.clone() };
        for leaf in &mut program.leaves {
            let Layout { strides, offset, .. } = self.layout(leaf).through(view)?;
            (leaf.strides, leaf.offset) = (strides, offset);
        }
        Some(program)
    }

    /// The part from `start` to `start + length` along `axis`.
    pub(crate) fn narrowed(&self, axis: usize, start: usize, length: usize) -> Self {
        self.viewed(|mut layout| {
            layout.narrow(axis, start, length, 1);
            layout
        })
    }
}
