//! Scalar expressions: the table of elementwise functions, and programs made of them.

mod func;
mod integer;
mod program;
mod real;

pub(crate) use func::{Func, Rule};
pub(crate) use program::{Action, Leaf, Program, Register, Step};
pub(crate) use real::Real;
