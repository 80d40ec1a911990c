//! Changes to a shader, each of which leaves a valid one.
//!
//! A user's kernel is guarded and then bound. C and the interpreter take it expanded, and C with
//! its subgroup operations made of shuffles. Its halves are widened where wgpu has none. Our own
//! kernels may have their loops unrolled.

mod bind;
mod defer;
mod expand;
mod guard;
mod halves;
mod loops;
mod matrices;
mod subgroups;
mod unroll;

pub(crate) use self::bind::bind;
pub(crate) use self::defer::can_defer;
pub(crate) use self::expand::{expand, is_expanded};
pub(crate) use self::guard::guard;
pub(crate) use self::halves::widen_halves;
pub(crate) use self::subgroups::shuffle;
pub(crate) use self::unroll::unroll;
