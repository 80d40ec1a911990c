//! Translates a WGSL compute kernel to CUDA C.
//!
//! naga parses and validates the source, and this crate prints naga's IR. The result needs no
//! header, so NVRTC compiles it as it is.
//!
//! # The subset
//!
//! - One `@compute` entry point, which is printed as the kernel [`ENTRY`].
//! - `bool`, `i32`, `u32`, `i64`, `u64`, `f32` and `f64`; vectors, arrays and structs of them;
//!   32-bit atomics.
//! - Every operator and every kind of control flow, barriers, and the built-in functions that
//!   work on each component alone, with `all`, `any`, `dot` and `unpack2x16float`.
//!
//! Anything else is an [`Error`] that points into the source. WGSL's rules for wrapping,
//! division by zero, shifts and conversions hold. Indices are not clamped and workgroup memory
//! is not zeroed: the kernel is trusted.
//!
//! # Parameters
//!
//! Each `storage` variable becomes a pointer and each `uniform` variable a struct passed by
//! value, in order of group and binding, whether or not the kernel uses it.
//!
//! # Intrinsics
//!
//! A function whose name starts with `wl_` has a portable WGSL body, which is dropped where the
//! target has something better:
//!
//! - any function that `cuda.cu` defines, such as `wl_exp_f32`;
//! - `wl_store8_NAME(index, bits)` and `wl_store16_NAME(index, bits)`, which become a store of
//!   one or two bytes to the storage variable `NAME`.

mod expression;
mod function;
mod module;
mod operator;
mod types;

#[cfg(test)]
mod tests;

use std::fmt;

use naga::valid::{Capabilities, ValidationFlags, Validator};

/// The name of the translated kernel.
pub const ENTRY: &str = "warploom_kernel";

/// Why a source cannot be translated, with the place in it.
#[derive(Clone, Debug)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// A construct outside the subset. The innermost caller that knows a span supplies it.
struct Unsupported {
    what: String,
    span: naga::Span,
}

type Printed<T = String> = Result<T, Unsupported>;

impl Unsupported {
    fn new(what: impl Into<String>) -> Self {
        Self { what: what.into(), span: naga::Span::UNDEFINED }
    }

    fn at(mut self, span: naga::Span) -> Self {
        if !self.span.is_defined() {
            self.span = span;
        }
        self
    }

    fn into_error(self, source: &str) -> Error {
        let place = self.span.location(source);
        let line = source.lines().nth(place.line_number as usize - 1).unwrap_or_default();
        Error(format!(
            "{}:{}: {} cannot be translated\n    {}",
            place.line_number,
            place.line_position,
            self.what,
            line.trim()
        ))
    }
}

/// Translates `source` to CUDA C.
///
/// ```
/// let cuda = warploom_wgsl::to_cuda(
///     "@group(0) @binding(0) var<storage, read_write> x: array<f32>;
///      @compute @workgroup_size(64)
///      fn main(@builtin(global_invocation_id) id: vec3<u32>) { x[id.x] *= 2.0; }",
/// )?;
/// assert!(cuda.contains(warploom_wgsl::ENTRY));
/// # Ok::<(), warploom_wgsl::Error>(())
/// ```
pub fn to_cuda(source: &str) -> Result<String, Error> {
    let module =
        naga::front::wgsl::parse_str(source).map_err(|e| Error(e.emit_to_string(source)))?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate(&module)
        .map_err(|e| Error(e.emit_to_string(source)))?;
    module::Printer::new(&module, &info).finish().map_err(|e| e.into_error(source))
}
