//! Compares buffers where they are, since copying a large one costs more than compiling a kernel.

use super::Plan;
use crate::backend::THREADS;
use crate::codegen::{Launch, Scratch};
use crate::cpu::{BLOCK, Host, pieces, with_lane};
use crate::dtype::DType;
use crate::expr::{Action, Func, Leaf, Program, Register};
use crate::layout::Layout;
use crate::scalar::Scalar;

/// A condition on some buffers of one dtype and size, as a program that is zero wherever it fails.
pub(crate) struct Verify {
    program: Program,
    dtype: DType,
}

/// How far a float may be from the one that is wanted.
pub(crate) struct Margin {
    /// A share of its magnitude plus `floor`.
    pub(crate) tolerance: f64,
    pub(crate) floor: f64,
    /// If it was changed in place, the like floor for the change. The same share of that bounds the error too,
    /// or a small update could be left out unseen.
    pub(crate) change_floor: Option<f64>,
}

impl Verify {
    fn new(dtype: DType, count: usize) -> Self {
        Self { program: Program::new(&[count]), dtype }
    }

    fn load(&mut self, buffer: usize) -> Register {
        let (count, layout) = (self.program.count(), Layout::packed(&self.program.shape));
        self.program.push_leaf(Leaf::new(Some(buffer), self.dtype, count, &layout), Action::Load)
    }

    fn number(&mut self, value: Scalar) -> Register {
        self.program.scalars.push(value.bits(self.dtype.lane()));
        self.program.push(Action::Scalar(self.program.scalars.len() as u16 - 1), self.dtype.lane())
    }

    fn call(&mut self, func: Func, a: Register, b: Register) -> Register {
        self.program.push(Action::Call(func, [a, b, a]), self.dtype.lane())
    }

    fn distance(&mut self, a: Register, b: Register) -> Register {
        let difference = self.call(Func::Subtract, a, b);
        self.call(Func::Abs, difference, difference)
    }

    /// `(value + offset) * factor`
    fn scaled(&mut self, value: Register, offset: f64, factor: f64) -> Register {
        let [offset, factor] = [offset, factor].map(|it| self.number(Scalar::Float(it)));
        let sum = self.call(Func::Add, value, offset);
        self.call(Func::Multiply, sum, factor)
    }

    /// That the one buffer holds nothing but zeros and NaN.
    pub(crate) fn blank(dtype: DType, count: usize) -> Self {
        let mut it = Self::new(dtype, count);
        let (value, zero) = (it.load(0), it.number(Scalar::Int(0)));
        let (is_zero, is_nan) =
            (it.call(Func::Equal, value, zero), it.call(Func::IsNan, value, value));
        it.call(Func::Add, is_zero, is_nan);
        it
    }

    /// That the first buffer matches the second, which started as the third. NaN matches NaN, and an infinity
    /// only itself.
    pub(crate) fn matching(dtype: DType, count: usize, margin: &Margin) -> Self {
        let mut it = Self::new(dtype, count);
        let [got, want] = [0, 1].map(|buffer| it.load(buffer));
        let is_same = it.call(Func::Equal, got, want);
        if !dtype.is_float() {
            return it;
        }
        let (error, magnitude) = (it.distance(got, want), it.call(Func::Abs, want, want));
        let bound = it.scaled(magnitude, margin.floor, margin.tolerance);
        let (is_near, is_finite) =
            (it.call(Func::LessEqual, error, bound), it.call(Func::IsFinite, want, want));
        let mut is_close = it.call(Func::Multiply, is_near, is_finite);
        if let Some(floor) = margin.change_floor {
            let start = it.load(2);
            let change = it.distance(want, start);
            let (share, rounding) = (
                it.scaled(change, floor, margin.tolerance),
                it.scaled(magnitude, 0.0, 2.0 * epsilon(dtype)),
            );
            let bound = it.call(Func::Add, share, rounding);
            // A start that is NaN bounds nothing.
            let is_far = it.call(Func::Greater, error, bound);
            is_close = it.call(Func::Greater, is_close, is_far);
        }
        let [got_nan, want_nan] = [got, want].map(|value| it.call(Func::IsNan, value, value));
        let both_nan = it.call(Func::Multiply, got_nan, want_nan);
        let either = it.call(Func::Add, is_close, both_nan);
        it.call(Func::Add, either, is_same);
        it
    }

    /// It sets its scratch, one word, if the condition fails.
    pub(crate) fn plan(&self) -> Plan {
        let (count, constants) = (self.program.count(), [("THREADS", THREADS)]);
        let mut launch =
            Launch::new("verify", self.dtype.lane(), &constants, count.div_ceil(THREADS as usize));
        launch.body(include_str!("verify.wgsl")).index("count", count).scratch(Scratch::FAULT);
        launch.port("load", self.program.clone(), 1);
        Plan::sharing(vec![launch], size_of::<u32>())
    }

    /// Whether it holds.
    pub(crate) fn cpu(&self, host: &Host) -> bool {
        let (mut reader, mut blocks) =
            (host.reader(&self.program), pieces(0..self.program.count(), BLOCK));
        with_lane!(self.dtype.lane(), T => blocks.all(|block| !reader.read::<T>(block).contains(&T::default())))
    }
}

fn epsilon(dtype: DType) -> f64 {
    0.5f64.powi(dtype.fraction_bits() as i32)
}
