//! Attention on the CPU. A thread takes a block of rows that read one head of keys, and goes through those a step at a
//! time, with scores that stay in its cache.

use std::ops::Range;

use super::attend::{Attend, Mask};
use crate::cpu::{GRAIN, Host, Matrix, Reader, Value, fold, multiply, pieces, vectorized};
use crate::expr::{Program, Real};
use crate::layout::Layout;
use crate::op::Task;

const ROWS: usize = 128;
const KEYS: usize = 512;

/// Where a thread gets an operand's rows.
enum Rows<'a, T> {
    InPlace(&'a [T], Layout),
    /// With room for those that it last gave.
    Converted(Box<Reader<'a>>, [usize; 3], Vec<T>),
}

impl<'a, T: Value> Rows<'a, T> {
    fn new(operand: &'a Program, host: &'a Host) -> Self {
        let sizes = [1, 2, 3].map(|axis| operand.shape[axis]);
        match host.buffer(operand) {
            Some(values) => Self::InPlace(values, operand.layout(&operand.leaves[0])),
            None => Self::Converted(Box::new(host.reader(operand)), sizes, Vec::new()),
        }
    }

    fn get(&mut self, batch: usize, head: usize, rows: Range<usize>) -> Matrix<'_, T> {
        match self {
            Self::InPlace(values, Layout { shape, strides, offset }) => {
                let steps = [batch, head, rows.start].into_iter().zip(&strides[..]);
                let first =
                    offset.wrapping_add_signed(steps.map(|(at, step)| at as isize * step).sum());
                Matrix::new(values, first, [rows.len(), shape[3]], [strides[2], strides[3]])
            }
            Self::Converted(reader, [heads, length, depth], room) => {
                room.resize(rows.len() * *depth, T::zero());
                reader.read_into(((batch * *heads + head) * *length + rows.start) * *depth, room);
                Matrix::packed(room, *depth)
            }
        }
    }
}

/// A row's softmax so far.
struct Tally<T> {
    sight: Range<usize>,
    greatest: T,
    total: T,
}

impl<T: Value + Real> Tally<T> {
    /// Turns scores into weights, and rescales the sums before them.
    #[inline(always)]
    fn weigh(&mut self, scores: &mut [T], sums: &mut [T]) {
        // A NaN need not survive this, since it reaches the total.
        let greater = |a: T, b: T| if b > a { b } else { a };
        let greatest = fold(scores, self.greatest, greater, greater);
        // While a row has seen nothing, its weights are zeros.
        let centre = if greatest == T::neg_infinity() { T::zero() } else { greatest };
        let factor = weight(self.greatest - centre);
        for score in &mut *scores {
            *score = weight(*score - centre);
        }
        for sum in sums {
            *sum = *sum * factor;
        }
        self.total = self.total * factor + fold(scores, T::zero(), T::plus, T::plus);
        self.greatest = greatest;
    }
}

/// The exponential, but zero where that is far too small to count. Denormal numbers would slow the products down.
#[inline(always)]
fn weight<T: Real>(exponent: T) -> T {
    let least = T::of(if size_of::<T>() == 4 { -64.0 } else { -512.0 });
    let is_negligible = exponent < least;
    let power = if is_negligible { least } else { exponent }.exponential();
    if is_negligible { T::zero() } else { power }
}

struct Worker<'a, T> {
    op: &'a Attend,
    queries: Reader<'a>,
    keys: Rows<'a, T>,
    values: Rows<'a, T>,
    mask: Option<Reader<'a>>,
    lengths: Option<Reader<'a>>,
    block: Vec<T>,
    scores: Vec<T>,
    sums: Vec<T>,
}

impl<'a, T: Value + Real> Worker<'a, T> {
    fn new(op: &'a Attend, Task { operands, .. }: &'a Task, host: &'a Host) -> Self {
        Self {
            op,
            queries: host.reader(&operands[0]),
            keys: Rows::new(&operands[1], host),
            values: Rows::new(&operands[2], host),
            mask: (op.mask != Mask::None).then(|| host.reader(&operands[3])),
            lengths: op.has_lengths.then(|| host.reader(&operands[operands.len() - 1])),
            block: Vec::new(),
            scores: Vec::new(),
            sums: Vec::new(),
        }
    }

    /// These rows of the result.
    fn attend(&mut self, rows: Range<usize>) -> &[T] {
        let Self { op, block, scores, sums, .. } = self;
        let matrix = rows.start / op.rows();
        let (batch, head) = (matrix / op.key_heads, matrix % op.key_heads);
        let count = self
            .lengths
            .as_mut()
            .map_or(op.keys, |it| it.read::<i32>(batch..batch + 1)[0] as usize);
        let open = |row| Tally {
            sight: op.sight(row % op.queries, count),
            greatest: T::neg_infinity(),
            total: T::zero(),
        };
        let mut tallies: Vec<_> = rows.clone().map(open).collect();
        let sights = tallies.iter().map(|it| it.sight.clone());
        let seen = sights.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();

        block.resize(rows.len() * op.depth, T::zero());
        self.queries.read_into(rows.start * op.depth, block);
        sums.clear();
        sums.resize(rows.len() * op.value_depth, T::zero());
        scores.resize(scores.len().max(rows.len() * seen.len().min(KEYS)), T::zero());
        for step in pieces(seen, KEYS) {
            let (scores, keys) =
                (&mut scores[..rows.len() * step.len()], self.keys.get(batch, head, step.clone()));
            multiply(
                scores,
                false,
                T::of(op.scale),
                Matrix::packed(block, op.depth),
                keys.t(),
                false,
            );
            let lines = scores.chunks_mut(step.len()).zip(sums.chunks_mut(op.value_depth));
            for ((row, tally), (scores, sums)) in rows.clone().zip(&mut tallies).zip(lines) {
                let [first, end] = [tally.sight.start, tally.sight.end]
                    .map(|it| it.clamp(step.start, step.end) - step.start);
                scores[..first].fill(T::zero());
                scores[end..].fill(T::zero());
                let scores = &mut scores[first..end];
                if let Some(mask) = self.mask.as_mut().filter(|_| first < end) {
                    apply(op.mask, mask, row * op.keys + step.start + first, scores);
                }
                vectorized(
                    #[inline(always)]
                    || tally.weigh(scores, sums),
                );
            }
            let weights = Matrix::packed(scores, step.len());
            multiply(sums, true, T::one(), weights, self.values.get(batch, head, step), false);
        }
        for (tally, sums) in tallies.iter().zip(sums.chunks_mut(op.value_depth)) {
            let factor = if tally.total.is_zero() { T::zero() } else { tally.total.recip() };
            sums.iter_mut().for_each(|sum| *sum = *sum * factor);
        }
        sums
    }
}

/// The mask's entries from `start`.
fn apply<T: Value + Real>(kind: Mask, mask: &mut Reader, start: usize, scores: &mut [T]) {
    let (entries, scores) = (start..start + scores.len(), scores.iter_mut());
    if kind == Mask::Boolean {
        let hide = |(score, &is_seen): (&mut T, &u32)| {
            *score = if is_seen != 0 { *score } else { T::neg_infinity() };
        };
        scores.zip(mask.read(entries)).for_each(hide);
    } else {
        scores.zip(mask.read::<T>(entries)).for_each(|(score, &entry)| *score = *score + entry);
    }
}

impl Attend {
    pub(super) fn on_cpu<T: Value + Real>(&self, task: &Task, host: &Host) {
        // A block ends with its head, unless heads are so short that several should share a pass over their keys.
        let run = if self.queries < ROWS / 4 { self.rows() } else { self.queries };
        let height = run.div_ceil(run.div_ceil(ROWS));
        let blocks = GRAIN.div_ceil(height * self.keys * self.depth);
        let start = || Worker::<T>::new(self, task, host);
        host.write(
            &task.store,
            blocks * height * self.value_depth,
            start,
            |worker, range, writer| {
                let (mut row, end) = (range.start / self.value_depth, range.end / self.value_depth);
                while row < end {
                    let next = end.min(row + height).min((row + 1).next_multiple_of(run));
                    writer.write(row * self.value_depth, worker.attend(row..next));
                    row = next;
                }
            },
        );
    }
}
