//! What the CPU keeps while it reduces.

use std::marker::PhantomData;

use crate::cpu::{Value, combine};

/// A reduction of values of type `T`. The second operand repeats the first where there is only one.
pub(super) trait Accumulator<T: Value>: Sync {
    type State: Copy + Send;
    type Output: Value;

    fn start(&self) -> Self::State;

    fn add(&self, state: Self::State, x: T, y: T, position: usize) -> Self::State;

    /// The state of a run of values, which is not empty, from the position `first`.
    fn run(&self, x: &[T], y: &[T], first: usize) -> Self::State;

    /// `a` is of earlier positions than `b`.
    fn merge(&self, a: Self::State, b: Self::State) -> Self::State;

    fn finish(&self, state: Self::State) -> Self::Output;
}

/// Sums each run as `T`, and the runs as `Wide`.
pub(super) struct Sum<Wide>(pub(super) PhantomData<Wide>);

impl<T: Value, Wide: Value> Accumulator<T> for Sum<Wide> {
    type State = Wide;
    type Output = T;

    fn start(&self) -> Wide {
        Wide::zero()
    }

    #[inline(always)]
    fn add(&self, state: Wide, x: T, _: T, _: usize) -> Wide {
        state.plus(Wide::nearest(x))
    }

    #[inline(always)]
    fn run(&self, x: &[T], _: &[T], _: usize) -> Wide {
        Wide::nearest(combine(x, T::zero(), T::plus))
    }

    #[inline(always)]
    fn merge(&self, a: Wide, b: Wide) -> Wide {
        a.plus(b)
    }

    fn finish(&self, state: Wide) -> T {
        T::nearest(state)
    }
}

/// Combines values with a function, from its identity.
pub(super) struct Fold<T, F>(pub(super) T, pub(super) F);

impl<T: Value, F: Fn(T, T) -> T + Sync> Accumulator<T> for Fold<T, F> {
    type State = T;
    type Output = T;

    fn start(&self) -> T {
        self.0
    }

    #[inline(always)]
    fn add(&self, state: T, x: T, _: T, _: usize) -> T {
        self.1(state, x)
    }

    #[inline(always)]
    fn run(&self, x: &[T], _: &[T], _: usize) -> T {
        combine(x, self.0, &self.1)
    }

    #[inline(always)]
    fn merge(&self, a: T, b: T) -> T {
        self.1(a, b)
    }

    fn finish(&self, state: T) -> T {
        state
    }
}

/// The least or the greatest of two, or whichever is NaN.
#[inline(always)]
pub(super) fn extreme<T: Value, const GREATEST: bool>(a: T, b: T) -> T {
    if b.is_unordered() || if GREATEST { b > a } else { b < a } { b } else { a }
}

/// The position of the first least or greatest value. NaN beats every number.
pub(super) struct Extreme<const GREATEST: bool>;

impl<T: Value, const GREATEST: bool> Accumulator<T> for Extreme<GREATEST> {
    type State = (T, usize);
    type Output = i64;

    /// If nothing beats this, every value equals it, and the first position is the answer.
    fn start(&self) -> (T, usize) {
        (if GREATEST { T::LOWEST } else { T::HIGHEST }, 0)
    }

    #[inline(always)]
    fn add(&self, state: (T, usize), x: T, _: T, position: usize) -> (T, usize) {
        self.merge(state, (x, position))
    }

    #[inline(always)]
    fn run(&self, x: &[T], _: &[T], first: usize) -> (T, usize) {
        let best = combine(x, x[0], extreme::<T, GREATEST>);
        (best, first + x.iter().position(|&x| x == best || x.is_unordered()).unwrap_or(0))
    }

    #[inline(always)]
    fn merge(&self, a: (T, usize), b: (T, usize)) -> (T, usize) {
        if a.0.is_unordered() || extreme::<T, GREATEST>(a.0, b.0) == a.0 { a } else { b }
    }

    fn finish(&self, state: (T, usize)) -> i64 {
        state.1 as i64
    }
}
