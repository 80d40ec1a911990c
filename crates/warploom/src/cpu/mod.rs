//! The CPU executor. It compiles nothing: an op's loops read and write through evaluators, which
//! interpret the same fused programs that a GPU gets as WGSL.

mod aligned;
mod describe;
mod evaluator;
mod heap;
mod matrix;
mod parallel;
mod product;
mod simd;
mod value;

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;

pub(crate) use self::aligned::{Aligned, LINE_BYTES};
pub(crate) use self::describe::{WORKGROUP_BYTES, describe};
pub(crate) use self::evaluator::BLOCK;
use self::evaluator::Evaluator;
pub(crate) use self::heap::{Heap, bytes, prefer_huge_pages, words};
pub(crate) use self::matrix::Matrix;
pub(crate) use self::parallel::{collect, each, each_chunk, spread, try_each_chunk};
pub(crate) use self::product::multiply;
pub(crate) use self::simd::{combine, dot, fold, vectorized};
pub(crate) use self::value::{Value, with_lane, with_type};
use crate::error::{Bytes, Result, error};
use crate::expr::{Leaf, Program};
use crate::runtime::Held;

/// The elements that are worth a thread's waking.
pub(crate) const GRAIN: usize = 64 * BLOCK;

/// The buffers of one task. Those that its store writes are the task's alone.
pub(crate) struct Host<'a> {
    buffers: SmallVec<[*mut u8; 4]>,
    _blocks: std::marker::PhantomData<&'a Held>,
}

// SAFETY: threads only read shared buffers, and write disjoint ranges through `Writer`s.
unsafe impl Sync for Host<'_> {}

/// Evaluates an operand.
pub(crate) struct Reader<'a>(Evaluator<'a>);

/// Evaluates a store, within one range of its positions.
pub(crate) struct Writer<'a> {
    evaluator: Evaluator<'a>,
    range: Range<usize>,
}

impl<'a> Host<'a> {
    pub(crate) fn new(blocks: &'a [Held]) -> Self {
        let buffers = blocks.iter().map(|block| heap::address(block.region())).collect();
        Self { buffers, _blocks: std::marker::PhantomData }
    }

    pub(crate) fn reader<'b>(&'b self, operand: &'b Program) -> Reader<'b> {
        Reader(Evaluator::new(operand, &self.buffers))
    }

    /// The whole buffer that a [bare](Program::bare) operand views.
    pub(crate) fn buffer<T: Value>(&self, operand: &Program) -> Option<&[T]> {
        let leaf = operand
            .bare()
            .filter(|leaf| leaf.dtype == T::LANE.dtype() && operand.result().is_none())?;
        // SAFETY: the buffer holds that many elements of this type, and the task only reads it.
        Some(unsafe { std::slice::from_raw_parts(self.buffers[leaf.buffer?].cast(), leaf.extent) })
    }

    /// The whole buffer that a [bare](Program::bare) store fills.
    pub(crate) fn output<T: Value>(&mut self, store: &Program) -> Option<(&Self, &mut [T])> {
        let fills =
            |leaf: &&Leaf| leaf.dtype == T::LANE.dtype() && store.layout(leaf).covers(leaf.extent);
        let leaf = store.bare().filter(fills).filter(|_| store.result().is_some())?;
        // SAFETY: the buffer holds that many elements of this type, and is the task's alone.
        Some((self, unsafe {
            std::slice::from_raw_parts_mut(self.buffers[leaf.buffer?].cast(), leaf.extent)
        }))
    }

    /// An operand's values in row-major order: where they lie, if they lie so.
    pub(crate) fn packed<T: Value>(&self, operand: &Program) -> Result<Cow<'_, [T]>> {
        if let Some(values) = self.buffer(operand)
            && operand.layout(&operand.leaves[0]).is_packed()
        {
            return Ok(values[operand.leaves[0].offset..][..operand.count()].into());
        }
        let mut values = scratch(operand.count())?;
        each_chunk(&mut values, GRAIN, 1, |index, chunk| {
            self.reader(operand).read_into(index * GRAIN, chunk)
        });
        Ok(values.into())
    }

    /// Has `compute` fill the result itself if the store only moves values, and else a buffer that the store takes.
    pub(crate) fn fill<T: Value>(
        &mut self,
        store: &Program,
        compute: impl FnOnce(&Host, &mut [T]) -> Result<()>,
    ) -> Result<()> {
        if let Some((host, output)) = self.output::<T>(store) {
            return compute(host, output);
        }
        let mut results = scratch::<T>(store.count())?;
        compute(self, &mut results)?;
        self.write(
            store,
            GRAIN,
            || (),
            |(), range, writer| writer.write(range.start, &results[range]),
        );
        Ok(())
    }

    /// Splits a store's positions into ranges of `chunk`, and has `work` write each, in parallel.
    /// Threads get their own `state`.
    pub(crate) fn write<S>(
        &self,
        store: &Program,
        chunk: usize,
        state: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, Range<usize>, &mut Writer) + Sync,
    ) {
        let count = store.count();
        let run = |state: &mut S, index: usize, writer: &mut Writer| {
            writer.range = index * chunk..count.min((index + 1) * chunk);
            work(state, writer.range.clone(), writer);
        };
        // SAFETY: the ranges lie apart, and a writer keeps to its own.
        unsafe { self.write_parts(store, count.div_ceil(chunk), state, run) }
    }

    /// [`Self::write`] for parts of any shape, which `work` is told by their numbers.
    ///
    /// # Safety
    /// No two parts write the same position.
    pub(crate) unsafe fn write_parts<S>(
        &self,
        store: &Program,
        parts: usize,
        state: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, usize, &mut Writer) + Sync,
    ) {
        spread(parts, 1, &|parts| {
            let evaluator = Evaluator::new(store, &self.buffers);
            let (mut state, mut writer) = (state(), Writer { evaluator, range: 0..store.count() });
            parts.for_each(|part| work(&mut state, part, &mut writer));
        });
    }
}

impl Reader<'_> {
    /// The most positions that [`Self::read`] takes: a [`BLOCK`] or more.
    pub(crate) fn block(&self) -> usize {
        self.0.block
    }

    /// The values at these positions.
    pub(crate) fn read<T: Value>(&mut self, range: Range<usize>) -> &[T] {
        self.0.load(range.start, range.len())
    }

    /// The values from `start`, as many as `into` holds.
    pub(crate) fn read_into<T: Value>(&mut self, start: usize, into: &mut [T]) {
        for (index, block) in into.chunks_mut(BLOCK).enumerate() {
            block.copy_from_slice(self.0.load(start + index * BLOCK, block.len()));
        }
    }
}

impl Writer<'_> {
    pub(crate) fn write<T: Value>(&mut self, start: usize, results: &[T]) {
        assert!(self.range.start <= start && start + results.len() <= self.range.end);
        // SAFETY: no other writer has these positions.
        unsafe { self.evaluator.store(start, results) }
    }
}

/// Zeroed working memory, which the host may refuse.
pub(crate) fn scratch<T: bytemuck::Zeroable>(count: usize) -> Result<Vec<T>> {
    let refusal =
        |()| error!(OutOfMemory, "the host is out of memory for {}", Bytes(count * size_of::<T>()));
    bytemuck::try_zeroed_vec(count).map_err(refusal)
}

/// `range` in pieces of at most `size`.
pub(crate) fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}
