//! Compares two buffers where they are, since copying a large one costs more than compiling a kernel.

use super::Plan;
use crate::backend::THREADS;
use crate::codegen::{Launch, Scratch};
use crate::cpu::{BLOCK, Host, pieces, with_lane};
use crate::dtype::DType;
use crate::expr::{Action, Func, Leaf, Program};
use crate::layout::Layout;
use crate::scalar::Scalar;

/// A program that is zero wherever the first buffer differs from the second.
pub(crate) struct Verify(Program);

impl Verify {
    /// Floats may differ by `tolerance` times the sum of `floor` and the second's magnitude. NaN matches
    /// NaN, and an infinity only itself.
    pub(crate) fn new(dtype: DType, count: usize, tolerance: f64, floor: f64) -> Self {
        let (mut program, layout, lane) =
            (Program::new(&[count]), Layout::packed(&[count]), dtype.lane());
        let [got, want] = [0, 1].map(|buffer| {
            program.push_leaf(Leaf::new(Some(buffer), dtype, count, &layout), Action::Load)
        });
        let same = program.push(Action::Call(Func::Equal, [got, want, got]), lane);
        if dtype.is_float() {
            program.scalars = [tolerance, floor].map(|it| Scalar::Float(it).bits(lane)).into();
            let [tolerance, floor] = [0, 1].map(|slot| program.push(Action::Scalar(slot), lane));
            let mut call = |func, a, b| program.push(Action::Call(func, [a, b, a]), lane);
            let [magnitude, is_finite] =
                [Func::Abs, Func::IsFinite].map(|func| call(func, want, want));
            let [got_nan, want_nan] = [got, want].map(|value| call(Func::IsNan, value, value));
            let (difference, scale) =
                (call(Func::Subtract, got, want), call(Func::Add, magnitude, floor));
            let (error, bound) =
                (call(Func::Abs, difference, difference), call(Func::Multiply, scale, tolerance));
            let is_near = call(Func::LessEqual, error, bound);
            let (close, both_nan) =
                (call(Func::Multiply, is_near, is_finite), call(Func::Multiply, got_nan, want_nan));
            let either = call(Func::Add, close, both_nan);
            call(Func::Add, either, same);
        }
        Self(program)
    }

    /// It sets its scratch, one word, if the buffers differ.
    pub(crate) fn plan(&self) -> Plan {
        let (count, constants) = (self.0.count(), [("THREADS", THREADS)]);
        let mut launch =
            Launch::new("verify", self.0.lane(), &constants, count.div_ceil(THREADS as usize));
        launch.body(include_str!("verify.wgsl")).index("count", count).scratch(Scratch::FAULT);
        launch.port("load", self.0.clone(), 1);
        Plan::sharing(vec![launch], size_of::<u32>())
    }

    /// Whether the buffers match.
    pub(crate) fn cpu(&self, host: &Host) -> bool {
        let (mut reader, mut blocks) = (host.reader(&self.0), pieces(0..self.0.count(), BLOCK));
        with_lane!(self.0.lane(), T => blocks.all(|block| !reader.read::<T>(block).contains(&T::default())))
    }
}
