//! Evaluates a program a block of positions at a time. Each step is one SIMD loop over registers
//! that stay in the first-level cache, so a chain of any length passes through memory once.

use std::borrow::Cow;
use std::cell::RefCell;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use smallvec::SmallVec;

use super::simd::vectorized;
use super::value::{Stored, Value, with_lane, with_stored};
use crate::dtype::DType;
use crate::expr::{Action, Func, Leaf, Program, Step};
use crate::layout::Dims;

/// The most positions that are evaluated at once.
pub(crate) const BLOCK: usize = 1024;

/// A cache line of a register.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "it is reached through pointers")] [u8; 64]);

/// One for each step.
type PerStep<T> = SmallVec<[T; 8]>;

/// The registers' memory. Taking and clearing it would cost a small op more than its arithmetic, so a thread keeps some.
struct Storage(Vec<Line>);

thread_local! {
    static SPARE: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) };
}

impl Storage {
    const MOST_SPARE: usize = 8;

    /// With any content.
    fn new(lines: usize) -> Self {
        let mut storage =
            SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_default();
        storage.resize(lines.max(storage.len()), Line([0; 64]));
        Self(storage)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // It fails only while the thread is ending.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            spare.truncate(Self::MOST_SPARE - 1);
            spare.push(std::mem::take(&mut self.0));
        });
    }
}

pub(super) struct Evaluator<'a> {
    program: Cow<'a, Program>,
    buffers: &'a [*mut u8],
    _storage: Storage,
    /// For each step, the register that it may write.
    registers: PerStep<*mut u8>,
    /// For each step, where its values are: in its register, or in place in a buffer.
    values: PerStep<*const u8>,
    count: usize,
    /// The most positions that one call can take.
    pub(super) block: usize,
}

/// Gives each step a register that no live value is in, and tells how many that takes.
fn assign_registers(steps: &[Step]) -> (PerStep<usize>, usize) {
    let mut last_use: PerStep<usize> = (0..steps.len()).collect();
    for (index, step) in steps.iter().enumerate() {
        step.action.operands().iter().for_each(|&operand| last_use[operand as usize] = index);
    }
    // For each register, the last step that reads it.
    let mut busy_until = PerStep::<usize>::new();
    let mut assign = |(index, step): (usize, &Step)| {
        // A scalar is spread once, so its register is never shared.
        let pinned = matches!(step.action, Action::Scalar(_));
        let free = busy_until.iter().position(|&until| until < index && !pinned);
        let register = free.unwrap_or(busy_until.len());
        busy_until.resize(busy_until.len().max(register + 1), 0);
        busy_until[register] = if pinned { usize::MAX } else { last_use[index] };
        register
    };
    let assigned = steps.iter().enumerate().map(&mut assign).collect();
    (assigned, busy_until.len())
}

impl<'a> Evaluator<'a> {
    /// `buffers` are the starts of the task's buffers, which hold all that the leaves show.
    pub(super) fn new(program: &'a Program, buffers: &'a [*mut u8]) -> Self {
        let is_flat = matches!(program.shape[..], [size] if size > 1);
        let program =
            if is_flat { Cow::Borrowed(program) } else { Cow::Owned(program.clone().collapsed()) };
        let count = program.count();
        let (assigned, registers) = assign_registers(&program.steps);
        let widest = program.steps.iter().map(|step| step.lane.size()).max().unwrap_or(0);
        let lines = (count.min(BLOCK) * widest).div_ceil(size_of::<Line>());
        let mut storage = Storage::new(registers * lines);
        let start = storage.0.as_mut_ptr();
        let registers: PerStep<*mut u8> =
            assigned.iter().map(|&at| start.wrapping_add(at * lines).cast()).collect();
        for (step, &register) in program.steps.iter().zip(&registers) {
            if let Action::Scalar(slot) = step.action {
                let bytes = program.scalars[slot as usize].to_le_bytes();
                with_lane!(step.lane, T => {
                    let value = T::from_le_bytes(std::array::from_fn(|byte| bytes[byte]));
                    // SAFETY: a register holds a block of any of the program's lanes.
                    unsafe { from_raw_parts_mut(register.cast::<T>(), count.min(BLOCK)) }.fill(value);
                });
            }
        }
        let values = registers.iter().map(|register| register.cast_const()).collect();
        // An operand that is read where it lies needs no register, so calls can be fewer.
        let in_place = program.steps.len() == 1
            && program.shape.len() == 1
            && program.bare().is_some_and(|leaf| leaf.step() == 1);
        let block = if in_place { 8 * BLOCK } else { BLOCK };
        Self { program, buffers, _storage: storage, registers, values, count, block }
    }

    /// An operand's values at `length` positions from `start`; at most a block.
    pub(super) fn load<T: Value>(&mut self, start: usize, length: usize) -> &[T] {
        assert!(self.program.lane() == T::LANE && self.program.result().is_none());
        // SAFETY: an operand stores nothing and takes no result. Its last step has left `length`
        // values of this type, which stay until the next call.
        unsafe {
            self.run(start, length, std::ptr::null());
            from_raw_parts(self.values[self.values.len() - 1].cast(), length)
        }
    }

    /// Passes `results` through a store, for the positions from `start`.
    ///
    /// # Safety
    /// No other thread stores these positions.
    pub(super) unsafe fn store<T: Value>(&mut self, start: usize, results: &[T]) {
        assert_eq!(self.program.result(), Some(T::LANE));
        for (index, block) in results.chunks(BLOCK).enumerate() {
            // SAFETY: the block has the result's type, and the caller vouches for the positions.
            unsafe { self.run(start + index * BLOCK, block.len(), block.as_ptr().cast()) }
        }
    }

    /// # Safety
    /// If the program is a store, `result` holds `length` results and the positions are ours alone.
    unsafe fn run(&mut self, start: usize, length: usize, result: *const u8) {
        assert!(length <= self.block && start + length <= self.count);
        let Self { program, buffers, registers, values, .. } = self;
        let rows = Rows::new(&program.shape, start, length);
        for (index, step) in program.steps.iter().enumerate() {
            let (out, leaf) = (registers[index], |leaf: u16| &program.leaves[leaf as usize]);
            let buffer = |leaf: &Leaf| buffers[leaf.buffer.unwrap_or_default()];
            // SAFETY: every register and value holds `length` elements of its step's lane, a
            // step's register is none of its operands', and the positions lie in each leaf.
            unsafe {
                match step.action {
                    Action::Scalar(_) => {}
                    Action::Result => values[index] = result,
                    Action::Load(from) => {
                        let leaf = leaf(from);
                        values[index] = with_stored!(leaf.dtype, S => gather::<S>(&rows, leaf, buffer(leaf).cast(), out.cast()).cast());
                    }
                    Action::Position(of) => {
                        with_lane!(step.lane, T => positions::<T>(&rows, leaf(of), from_raw_parts_mut(out.cast(), length)))
                    }
                    Action::Cast(from, dtype) => {
                        with_lane!(program.steps[from as usize].lane, T => {
                            cast::<T>(from_raw_parts(values[from as usize].cast(), length), dtype, out);
                        })
                    }
                    Action::Call(func, operands) => with_lane!(step.lane, T => {
                        let operands = operands.map(|from| from_raw_parts(values[from as usize].cast(), length));
                        call::<T>(func, operands, from_raw_parts_mut(out.cast(), length));
                    }),
                    Action::Store(to, from) => {
                        let (leaf, values) = (leaf(to), values[from as usize]);
                        with_stored!(leaf.dtype, S => scatter::<S>(&rows, leaf, values.cast(), buffer(leaf).cast()));
                    }
                }
            }
        }
    }
}

/// A range of positions, as pieces of rows.
struct Rows<'a> {
    shape: &'a [usize],
    first: Dims,
    length: usize,
}

impl<'a> Rows<'a> {
    fn new(shape: &'a [usize], mut start: usize, length: usize) -> Self {
        let mut first: Dims = SmallVec::from_elem(0, shape.len());
        for axis in (1..shape.len()).rev() {
            (start, first[axis]) = (start / shape[axis], start % shape[axis]);
        }
        first[0] = start;
        Self { shape, first, length }
    }

    fn place(&self, leaf: &Leaf) -> isize {
        let steps = self.first.iter().zip(&leaf.strides).map(|(&at, stride)| at as isize * stride);
        leaf.offset as isize + steps.sum::<isize>()
    }

    fn is_one_piece(&self) -> bool {
        let last = self.shape.len() - 1;
        self.first[last] + self.length <= self.shape[last]
    }

    /// Visits each piece with its place in `leaf` and its range within the block.
    #[inline(always)]
    fn each(&self, leaf: &Leaf, mut visit: impl FnMut(isize, std::ops::Range<usize>)) {
        let (shape, strides, last) = (self.shape, &leaf.strides[..], self.shape.len() - 1);
        let (mut at, mut place, mut done) = (self.first.clone(), self.place(leaf), 0);
        let at = &mut at[..];
        while done < self.length {
            let length = (shape[last] - at[last]).min(self.length - done);
            visit(place, done..done + length);
            done += length;
            place -= std::mem::take(&mut at[last]) as isize * strides[last];
            for axis in (0..last).rev() {
                (at[axis], place) = (at[axis] + 1, place + strides[axis]);
                if at[axis] < shape[axis] {
                    break;
                }
                place -= std::mem::take(&mut at[axis]) as isize * strides[axis];
            }
        }
    }
}

/// Where a leaf's values are: in `buffer` if they are usable as they lie, else copied to `out`.
unsafe fn gather<S: Stored>(
    rows: &Rows,
    leaf: &Leaf,
    buffer: *const S,
    out: *mut S::Lane,
) -> *const S::Lane {
    let step = leaf.step();
    if step == 1 && size_of::<S>() >= 4 && rows.is_one_piece() {
        return buffer.wrapping_offset(rows.place(leaf)).cast();
    }
    vectorized(
        #[inline(always)]
        || {
            rows.each(
                leaf,
                #[inline(always)]
                |place, range| {
                    // SAFETY: the caller vouches for the leaf's places and for the register.
                    unsafe {
                        let (from, out) = (
                            buffer.offset(place),
                            from_raw_parts_mut(out.add(range.start), range.len()),
                        );
                        match step {
                            0 => out.fill((*from).widened()),
                            1 => convert(
                                from_raw_parts(from, range.len()),
                                out,
                                #[inline(always)]
                                |x| x.widened(),
                            ),
                            _ => (0..).zip(out).for_each(|(index, out)| {
                                *out = (*from.offset(index * step)).widened()
                            }),
                        }
                    }
                },
            )
        },
    );
    out
}

unsafe fn scatter<S: Stored>(rows: &Rows, leaf: &Leaf, values: *const S::Lane, buffer: *mut S) {
    let step = leaf.step();
    vectorized(
        #[inline(always)]
        || {
            rows.each(
                leaf,
                #[inline(always)]
                |place, range| {
                    // SAFETY: the caller vouches for the values, and that the leaf's places are ours alone.
                    unsafe {
                        let (values, to) = (
                            from_raw_parts(values.add(range.start), range.len()),
                            buffer.offset(place),
                        );
                        match step {
                            1 => convert(
                                values,
                                from_raw_parts_mut(to, range.len()),
                                #[inline(always)]
                                |x| S::narrow(x),
                            ),
                            _ => (0..)
                                .zip(values)
                                .for_each(|(index, &x)| *to.offset(index * step) = S::narrow(x)),
                        }
                    }
                },
            )
        },
    );
}

fn positions<T: Value>(rows: &Rows, leaf: &Leaf, out: &mut [T]) {
    let step = leaf.step() as i64;
    vectorized(
        #[inline(always)]
        || {
            rows.each(
                leaf,
                #[inline(always)]
                |place, range| {
                    for (index, out) in out[range].iter_mut().enumerate() {
                        *out = T::nearest(place as i64 + index as i64 * step);
                    }
                },
            )
        },
    );
}

unsafe fn cast<T: Value>(values: &[T], dtype: DType, out: *mut u8) {
    with_stored!(dtype, S => {
        // SAFETY: the caller vouches that the register holds that many of the dtype's lane.
        let out = unsafe { from_raw_parts_mut(out.cast(), values.len()) };
        vectorized(#[inline(always)] || convert(values, out, #[inline(always)] |x| S::narrow(x).widened()));
    })
}

fn call<T: Value>(func: Func, operands: [&[T]; 3], out: &mut [T]) {
    vectorized(
        #[inline(always)]
        || T::map(func, operands, out),
    );
}

#[inline(always)]
fn convert<A: Copy, B>(from: &[A], to: &mut [B], change: impl Fn(A) -> B) {
    for (to, &from) in to.iter_mut().zip(from) {
        *to = change(from);
    }
}
