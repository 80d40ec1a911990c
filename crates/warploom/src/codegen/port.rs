//! How a kernel reaches a program's leaves.

use std::fmt;
use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use super::{Argument, Scratch};
use crate::backend::Limits;
use crate::expr::{Action, Leaf, Program};

/// A program as a WGSL function that handles `lanes` neighbouring positions, from a multiple of
/// `lanes` that is below the program's count.
///
/// An operand's is `fn name(i: Index) -> array<T, lanes>`, and a store's is
/// `fn name(i: Index, result: array<T, lanes>)`. Lanes past the count give junk and write nothing
/// that matters. Any number of lanes is right for any program; the layout only decides the speed.
pub(crate) struct Port {
    pub(super) name: &'static str,
    pub(super) program: Program,
    pub(super) lanes: usize,
    /// Whether the lanes may span two rows, so that each must find its own place.
    pub(super) ragged: bool,
    /// Whether it takes a `u32` for each axis in place of `i`.
    pub(super) by_coordinates: bool,
    pub(super) patterns: SmallVec<[Pattern; 8]>,
}

/// How the lanes lie in a leaf.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(super) enum Pattern {
    /// Side by side, in whole aligned words.
    Vector,
    /// All at one element.
    Fixed,
    Strided,
}

impl Pattern {
    fn of(leaf: &Leaf, lanes: usize) -> Self {
        let outer = &leaf.strides[..leaf.strides.len() - 1];
        let aligned = || {
            leaf.offset.is_multiple_of(lanes)
                && outer.iter().all(|stride| stride % lanes as isize == 0)
        };
        match leaf.step() {
            0 => Self::Fixed,
            1 if lanes > 1
                && leaf.buffer.is_some()
                && lanes * leaf.dtype.size() >= 4
                && aligned() =>
            {
                Self::Vector
            }
            _ => Self::Strided,
        }
    }
}

impl Port {
    /// The lanes that move 16 bytes of the widest type, and at least a word of the narrowest.
    pub(crate) fn best_lanes<'a>(programs: impl IntoIterator<Item = &'a Program>) -> u32 {
        let sizes = programs.into_iter().flat_map(Program::buffers).filter(|leaf| leaf.step() != 0);
        let (least, most) = sizes
            .map(|leaf| leaf.dtype.size())
            .fold((4, 1), |(least, most), size| (size.min(least), size.max(most)));
        (16 / most).max(4 / least) as u32
    }

    pub(super) fn new(name: &'static str, program: Program, lanes: usize) -> Self {
        let program = program.collapsed();
        let patterns = |lanes| program.leaves.iter().map(|leaf| Pattern::of(leaf, lanes)).collect();
        let mut port = Self {
            name,
            lanes,
            ragged: false,
            by_coordinates: false,
            patterns: patterns(lanes),
            program: Program::default(),
        };
        let row = program.shape[program.shape.len() - 1];
        let overrun_is_harmless = |(index, leaf): (usize, &Leaf)| match port.patterns[index] {
            // Buffers are padded, but the rest of one that is written in part must not change.
            Pattern::Vector => !stores(&program, index) || leaf.extent == row,
            Pattern::Fixed => true,
            Pattern::Strided => leaf.buffer.is_none(),
        };
        let single_row =
            program.shape.len() == 1 && program.leaves.iter().enumerate().all(overrun_is_harmless);
        if !row.is_multiple_of(lanes) && !single_row {
            (port.ragged, port.patterns) = (true, patterns(1));
        }
        Self { program, ..port }
    }

    /// One that takes `axis0: u32, ..` in place of `i`, and so divides nothing. The lanes divide the last axis.
    pub(crate) fn at(name: &'static str, program: Program, lanes: usize) -> Self {
        let patterns = program.leaves.iter().map(|leaf| Pattern::of(leaf, lanes)).collect();
        Self { name, program, lanes, ragged: false, by_coordinates: true, patterns }
    }

    /// [`Self::at`] for a kernel that does its own writing: it gives the words that it would write, as an
    /// `array<u32, _>`. Its one store is its last step, and the lanes fill whole words.
    pub(crate) fn finishing(name: &'static str, mut program: Program, lanes: usize) -> Self {
        program.leaves.last_mut().expect("a store has a leaf").buffer = None;
        Self::at(name, program, lanes)
    }

    /// Whether it has leaves, and one access serves all lanes of each.
    pub(crate) fn moves_vectors(&self) -> bool {
        !self.patterns.is_empty() && self.patterns.iter().all(|it| *it == Pattern::Vector)
    }

    pub(super) fn gives_words(&self) -> bool {
        self.program.result().is_some()
            && self.program.leaves.last().is_some_and(|leaf| leaf.buffer.is_none())
    }

    pub(super) fn writes_scratch(&self) -> bool {
        let mut leaves = self.program.leaves.iter().enumerate();
        leaves.any(|(index, leaf)| is_scratch(leaf) && stores(&self.program, index))
    }

    /// The most elements that an index must reach.
    pub(super) fn reach(&self) -> usize {
        let positions = if self.by_coordinates { 0 } else { self.program.count() };
        self.program.leaves.iter().map(|leaf| leaf.extent).fold(positions, usize::max)
    }

    /// The axes along which a leaf's stride is an argument.
    pub(super) fn strided_axes(&self, leaf: usize) -> impl Iterator<Item = usize> {
        let strides = &self.program.leaves[leaf].strides;
        let known = usize::from(self.patterns[leaf] == Pattern::Vector);
        (0..strides.len() - known).filter(|&axis| strides[axis] != 0)
    }

    pub(super) fn each_argument(&self, visit: &mut impl FnMut(fmt::Arguments, Argument)) {
        let (name, program) = (self.name, &self.program);
        if self.ragged {
            visit(format_args!("{name}_count"), Argument::Index(program.count()));
        }
        for (axis, &size) in
            program.shape.iter().enumerate().skip(1).filter(|_| !self.by_coordinates)
        {
            visit(format_args!("{name}_size{axis}"), Argument::Index(size));
        }
        for (index, leaf) in program.leaves.iter().enumerate() {
            visit(format_args!("{name}{index}_offset"), Argument::Index(leaf.offset));
            for axis in self.strided_axes(index) {
                visit(
                    format_args!("{name}{index}_stride{axis}"),
                    Argument::Index(leaf.strides[axis] as usize),
                );
            }
        }
        for step in &program.steps {
            if let Action::Scalar(slot) = step.action {
                visit(
                    format_args!("{name}_scalar{slot}"),
                    Argument::Bits(step.lane, program.scalars[slot as usize]),
                );
            }
        }
    }

    pub(super) fn hash_structure(&self, limits: &Limits, key: &mut impl Hasher) {
        let program = &self.program;
        (
            self.lanes,
            self.ragged,
            self.by_coordinates,
            program.shape.len(),
            &program.steps,
            &self.patterns,
        )
            .hash(key);
        for (index, leaf) in program.leaves.iter().enumerate() {
            let axes = self.strided_axes(index).fold(0u64, |mask, axis| mask | 1 << axis);
            let pages = leaf.buffer.map(|_| limits.pages(leaf.extent * leaf.dtype.size()));
            (leaf.dtype, axes, pages, is_scratch(leaf)).hash(key);
        }
    }
}

pub(super) fn is_scratch(leaf: &Leaf) -> bool {
    leaf.buffer == Some(Scratch::BUFFER)
}

/// Whether the program writes to this leaf.
pub(super) fn stores(program: &Program, leaf: usize) -> bool {
    program
        .steps
        .iter()
        .any(|step| matches!(step.action, Action::Store(to, _) if to as usize == leaf))
}
