//! Operands as the copying instructions need them.

use super::{Element, LINE_BYTES};
use crate::backend::{Limits, TensorMap};
use crate::codegen::{Launch, Window};
use crate::expr::{Action, Leaf, Program};
use crate::layout::{Dims, Layout, Strides, collapse};
use crate::op::{Map, Plan};

/// A batch of matrices whose lines are packed and start at multiples of 16 bytes.
pub(crate) struct Matrices {
    pub(crate) element: Element,
    /// Whether a line runs along k.
    pub(crate) is_deep: bool,
    /// Over the batch's outer and inner axis, the lines, and the elements of one.
    pub(crate) layout: Layout,
    buffer: usize,
    extent: usize,
}

impl Matrices {
    /// Operands over `[.., side, k]`, with one batch. Those that do not suit are repacked by `plan` first.
    pub(crate) fn of<const N: usize>(
        operands: [(&Program, Element); N],
        plan: &mut Plan,
        limits: &Limits,
    ) -> [Self; N] {
        let operands = operands.map(|(operand, element)| {
            // Only types of 16 bits can be other than deep.
            let is_deep = element.size() != 2 || !operand.is_turned();
            (if is_deep { operand.clone() } else { operand.transposed() }, element, is_deep)
        });
        let shape = &operands[0].0.shape;
        let batch = &shape[..shape.len() - 2];
        // The kernels know two axes of a batch. Where more would be needed, every matrix gets a place of its own.
        let mut shares = true;
        if batch.len() > 2 {
            let mut leaves = operands.each_ref().map(|(operand, element, _)| {
                in_place(operand, *element).unwrap_or_else(|| {
                    place(&operand.distinct_matrices(), *element, &mut Plan::default())
                })
            });
            shares = batch_of(batch, &mut leaves).len() <= 2;
        }
        let mut leaves = operands.each_ref().map(|(operand, element, _)| {
            in_place(operand, *element).filter(|_| shares).unwrap_or_else(|| {
                let distinct = if shares { operand.distinct_matrices() } else { operand.clone() };
                repack(distinct, *element, plan, limits)
            })
        });
        let pitches = leaves.each_ref().map(|leaf| leaf.strides[batch.len()]);
        let sizes = batch_of(batch, &mut leaves);
        std::array::from_fn(|at| {
            let ((operand, element, is_deep), leaf) = (&operands[at], &leaves[at]);
            let lacking = 2 - sizes.len();
            let layout = Layout {
                shape: Dims::from_slice(
                    &[&[1][..lacking], &sizes, &operand.shape[batch.len()..]].concat(),
                ),
                strides: Strides::from_slice(
                    &[&[0][..lacking], &leaf.strides, &[pitches[at], 1]].concat(),
                ),
                offset: leaf.offset,
            };
            let buffer = leaf.buffer.expect("an operand is in memory");
            Self { element: *element, is_deep: *is_deep, layout, buffer, extent: leaf.extent }
        })
    }

    /// An operand of just those four axes, with its last as the lines.
    pub(crate) fn lined(
        operand: &Program,
        element: Element,
        plan: &mut Plan,
        limits: &Limits,
    ) -> Self {
        let leaf = in_place(operand, element)
            .unwrap_or_else(|| repack(operand.distinct_matrices(), element, plan, limits));
        let buffer = leaf.buffer.expect("an operand is in memory");
        Self { element, is_deep: true, layout: operand.layout(&leaf), buffer, extent: leaf.extent }
    }

    /// Whether [`Self::lined`] would copy nothing.
    pub(crate) fn lies_ready(operand: &Program, element: Element) -> bool {
        in_place(operand, element).is_some()
    }

    /// The size of the batch's inner axis.
    pub(crate) fn inner_batch(&self) -> usize {
        self.layout.shape[1]
    }

    /// Whether a line ends within a piece of 16 bytes.
    pub(crate) fn is_ragged(&self) -> bool {
        !(self.layout.shape[3] * self.element.size()).is_multiple_of(TensorMap::ALIGNMENT)
    }

    /// For a kernel that finds the elements itself, by these arguments: an offset and three strides.
    pub(crate) fn pointed_to(
        &self,
        [offset, strides @ ..]: [&'static str; 4],
        launch: &mut Launch,
    ) -> Window {
        launch.index(offset, self.layout.offset).reaching(self.extent);
        for (name, &stride) in strides.into_iter().zip(&self.layout.strides) {
            launch.index(name, stride as usize);
        }
        self.pointer()
    }

    pub(crate) fn extent(&self) -> usize {
        self.extent
    }

    pub(crate) fn pointer(&self) -> Window {
        Window { buffer: self.buffer, bytes: self.extent * self.element.size(), map: None }
    }

    /// For the copy engine, which loads one of `parts` of a stage's tile at a time.
    pub(crate) fn map(&self, side: usize, parts: usize) -> Window {
        let size = self.element.size();
        let lines = if self.is_deep { side } else { LINE_BYTES / size };
        let map = TensorMap::of(&self.layout, size, [lines / parts, 1]);
        Window {
            map: Some(TensorMap { rounds: self.element == Element::Tf32, ..map }),
            ..self.pointer()
        }
    }
}

/// Whether a leaf's lines are packed and aligned, and follow each other forwards.
pub(super) fn has_aligned_lines(shape: &[usize], leaf: &Leaf) -> bool {
    let unit = TensorMap::ALIGNMENT / leaf.dtype.size();
    let suits = |(&size, &stride): (&usize, &isize)| {
        size == 1 || (stride >= 0 && stride.unsigned_abs().is_multiple_of(unit))
    };
    let last = shape.len() - 1;
    (leaf.step() == 1 || shape[last] == 1)
        && leaf.offset.is_multiple_of(unit)
        && shape[..last].iter().zip(&leaf.strides).all(suits)
}

pub(super) fn in_place(operand: &Program, element: Element) -> Option<Leaf> {
    let ([step], [leaf]) = (&operand.steps[..], &operand.leaves[..]) else { return None };
    let is_plain = matches!(step.action, Action::Load(_)) && leaf.dtype == element.dtype();
    (is_plain && has_aligned_lines(&operand.shape, leaf)).then(|| leaf.clone())
}

fn repack(operand: Program, element: Element, plan: &mut Plan, limits: &Limits) -> Leaf {
    let leaf = place(&operand, element, plan);
    let store = Program::storing(&operand.shape, leaf.clone());
    plan.append(Map::copy(operand, store, limits));
    leaf
}

/// Room for a copy in the scratch, which broadcasts along its axes of size one.
fn place(operand: &Program, element: Element, plan: &mut Plan) -> Leaf {
    let (mut padded, last) = (operand.shape.clone(), operand.shape.len() - 1);
    padded[last] = padded[last].next_multiple_of(LINE_BYTES / element.size());
    let mut leaf = plan.reserve(element.dtype(), &padded);
    leaf.strides.iter_mut().zip(padded).filter(|it| it.1 == 1).for_each(|(stride, _)| *stride = 0);
    leaf
}

/// The batch over as few axes as the leaves allow, which are left with their strides along those.
fn batch_of<const N: usize>(batch: &[usize], leaves: &mut [Leaf; N]) -> Dims {
    let mut sizes = Dims::from_slice(batch);
    collapse(&mut sizes, &mut leaves.each_mut().map(|leaf| &mut leaf.strides));
    sizes
}
