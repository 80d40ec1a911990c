//! WGSL compute kernels for every driver: checked, made safe, printed as C, or interpreted.
//!
//! naga parses and validates, and everything here works on its IR.
//!
//! - A [`Shader`] is ready to run. wgpu takes its [module](Shader::module), the other drivers its
//!   [C](Shader::to_c), and the CPU an [`Interpreter`].
//! - Warploom's own kernels become one [as they are](Shader::trusted).
//! - A user's kernel is a [`Program`], and becomes one through passes that make it safe. A user's
//!   [`Formula`] is a function that is pasted into a trusted kernel, and made safe there.
//!
//! # A shader's bindings
//!
//! Binding 0 of group 0 is a uniform that holds all scalar arguments, and the storage buffers
//! follow. In C they are the parameters of the kernel [`ENTRY`]: a struct by value, then pointers.
//!
//! # Intrinsics
//!
//! In a trusted kernel, a function whose name starts with `wl_` has a portable WGSL body, which C
//! drops where it has something better:
//!
//! - any function that the dialect's support code defines, such as `wl_exp_f32`;
//! - `wl_store8_NAME(index, bits)` and `wl_store16_NAME(index, bits)`, which become a store of
//!   one or two bytes to the storage variable `NAME`.

mod error;
mod explain;
mod footprint;
mod formula;
mod interface;
mod interpret;
mod layout;
mod mapping;
mod passes;
mod program;
mod rewrite;
mod shader;
mod standard;
mod text;
mod translate;
mod uniformity;

#[cfg(test)]
mod tests;

pub use naga::{Scalar, ScalarKind};

pub use crate::error::{Error, ErrorKind};
pub use crate::formula::Formula;
pub use crate::interface::{Buffer, Constant, Interface, Parameter};
pub use crate::interpret::Interpreter;
pub use crate::layout::scalar_name;
pub use crate::mapping::Mapping;
pub use crate::program::{Program, Specialized};
pub use crate::shader::{Feature, Shader};
pub use crate::translate::{Dialect, ENTRY};

/// An expression of a function.
type Id = naga::Handle<naga::Expression>;
