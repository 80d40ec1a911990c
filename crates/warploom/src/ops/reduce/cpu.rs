//! Reductions on the CPU. Threads share the results or, where those are few, parts of the length.
//! The split depends on the shape alone, so results repeat to the bit.

use std::marker::PhantomData;
use std::ops::Range;

use super::accumulators::{Accumulator, Extreme, Fold, Sum, extreme};
use super::moments::Moments;
use super::{Arranged, Kind};
use crate::cpu::{BLOCK, GRAIN, Host, Reader, Value, collect, pieces, vectorized, with_lane};
use crate::dtype::Lane;
use crate::expr::Program;

/// Enough pieces of work for the threads of a large machine.
const ENOUGH_PIECES: usize = 128;

pub(super) fn reduce(kind: Kind, arranged: &Arranged, store: &Program, host: &Host) {
    let job = Job { arranged, store, host };
    let lane = arranged.operands[0].lane();
    macro_rules! floats {
        ($accumulator:expr) => {
            if lane == Lane::F32 {
                job.run::<f32, _>(&$accumulator)
            } else {
                job.run::<f64, _>(&$accumulator)
            }
        };
    }
    match kind {
        Kind::Sum if lane.is_float() => floats!(Sum::<f64>(PhantomData)),
        Kind::Sum => job.run::<i64, _>(&Sum::<i64>(PhantomData)),
        Kind::Product if lane.is_float() => floats!(Fold(1.0, Value::times)),
        Kind::Product => job.run(&Fold(1, i64::times)),
        Kind::Min => with_lane!(lane, T => job.run(&Fold(T::HIGHEST, extreme::<T, false>))),
        Kind::Max => with_lane!(lane, T => job.run(&Fold(T::LOWEST, extreme::<T, true>))),
        Kind::ArgMin => with_lane!(lane, T => job.run::<T, _>(&Extreme::<false>)),
        Kind::ArgMax => with_lane!(lane, T => job.run::<T, _>(&Extreme::<true>)),
        Kind::Variance { ddof, root } => {
            floats!(Moments::<false> { divisor: arranged.length.saturating_sub(ddof) as f64, root })
        }
        Kind::Pearson => floats!(Moments::<true> { divisor: 1.0, root: false }),
    }
}

struct Job<'a> {
    arranged: &'a Arranged,
    store: &'a Program,
    host: &'a Host<'a>,
}

struct Readers<'a>(Reader<'a>, Option<Reader<'a>>);

impl Readers<'_> {
    fn block(&self) -> usize {
        self.1.iter().map(Reader::block).fold(self.0.block(), usize::min)
    }

    fn read<T: Value>(&mut self, range: Range<usize>) -> (&[T], &[T]) {
        let x = self.0.read(range.clone());
        (x, self.1.as_mut().map_or(x, |y| y.read(range)))
    }
}

impl Job<'_> {
    fn readers(&self) -> Readers<'_> {
        let operands = &self.arranged.operands;
        Readers(self.host.reader(&operands[0]), operands.get(1).map(|y| self.host.reader(y)))
    }

    fn run<T: Value, A: Accumulator<T>>(&self, accumulator: &A) {
        let Arranged { outer, length, inner, .. } = *self.arranged;
        let chunk = (GRAIN / length).max(1).next_multiple_of(inner.min(BLOCK));
        let parts = (ENOUGH_PIECES / (outer * inner).div_ceil(chunk)).min(chunk * length / GRAIN);
        let span =
            length.div_ceil(parts.max(1)).next_multiple_of(if inner == 1 { BLOCK } else { 1 });

        self.host.write(
            self.store,
            chunk,
            || self.readers(),
            |readers, results, writer| {
                let states = if span >= length {
                    self.states(accumulator, readers, results.clone(), 0..length)
                } else {
                    let part = |readers: &mut _, part: usize| {
                        let rows = part * span..length.min((part + 1) * span);
                        self.states(accumulator, readers, results.clone(), rows)
                    };
                    let parts = collect(length.div_ceil(span), 1, || self.readers(), part);
                    let merge = |a: Vec<_>, b| {
                        a.into_iter().zip(b).map(|(a, b)| accumulator.merge(a, b)).collect()
                    };
                    parts.into_iter().reduce(merge).unwrap_or_default()
                };
                writer.write(
                    results.start,
                    &states.into_iter().map(|state| accumulator.finish(state)).collect::<Vec<_>>(),
                );
            },
        );
    }

    /// The states of some results, over a part of the length.
    fn states<T: Value, A: Accumulator<T>>(
        &self,
        accumulator: &A,
        readers: &mut Readers,
        results: Range<usize>,
        part: Range<usize>,
    ) -> Vec<A::State> {
        let mut states = vec![accumulator.start(); results.len()];
        let Arranged { length, inner, .. } = *self.arranged;
        if inner > 1 {
            let mut done = 0;
            while done < states.len() {
                let (outer, column) =
                    ((results.start + done) / inner, (results.start + done) % inner);
                let width = (inner - column).min(states.len() - done).min(BLOCK);
                let first = outer * length * inner + column;
                self.down_columns(
                    accumulator,
                    readers,
                    first,
                    part.clone(),
                    &mut states[done..][..width],
                );
                done += width;
            }
        } else if part.len() == length && length <= BLOCK {
            for (rows, states) in
                pieces(results, BLOCK / length).zip(states.chunks_mut(BLOCK / length))
            {
                let (x, y) = readers.read(rows.start * length..rows.end * length);
                vectorized(
                    #[inline(always)]
                    || {
                        for (state, (x, y)) in
                            states.iter_mut().zip(x.chunks(length).zip(y.chunks(length)))
                        {
                            *state = accumulator.run(x, y, 0);
                        }
                    },
                );
            }
        } else {
            for (row, state) in results.zip(&mut states) {
                for piece in pieces(part.clone(), readers.block()) {
                    let (x, y) = readers.read(row * length + piece.start..row * length + piece.end);
                    *state = accumulator.merge(
                        *state,
                        vectorized(
                            #[inline(always)]
                            || accumulator.run(x, y, piece.start),
                        ),
                    );
                }
            }
        }
        states
    }

    /// Adds `rows` to the states of neighbouring columns, the first of which starts at `first`.
    fn down_columns<T: Value, A: Accumulator<T>>(
        &self,
        accumulator: &A,
        readers: &mut Readers,
        first: usize,
        rows: Range<usize>,
        states: &mut [A::State],
    ) {
        let (inner, width) = (self.arranged.inner, states.len());
        // Whole rows follow each other, so short ones are read several at a time.
        for rows in pieces(rows, if width == inner { BLOCK / inner } else { 1 }) {
            let (x, y) =
                readers.read(first + rows.start * inner..first + (rows.end - 1) * inner + width);
            vectorized(
                #[inline(always)]
                || {
                    for (row, (x, y)) in rows.zip(x.chunks(width).zip(y.chunks(width))) {
                        for (state, (&x, &y)) in states.iter_mut().zip(x.iter().zip(y)) {
                            *state = accumulator.add(*state, x, y, row);
                        }
                    }
                },
            );
        }
    }
}
