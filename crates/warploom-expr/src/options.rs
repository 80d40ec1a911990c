//! From a call's keywords to the library's options.

use warploom::PerAxis;

use crate::error::{Fault, Result};
use crate::value::Value;

/// Options with each setter whose parameter the function has, unless that is `None`.
macro_rules! set {
    ($call:ident, $options:expr; $($key:ident: $read:expr),*) => {{
        let options = $options;
        $(let options = match $call.named(stringify!($key)) {
            Some(value) => options.$key($read(value).map_err(about(stringify!($key)))?),
            None => options,
        };)*
        Ok(options)
    }};
}
pub(crate) use set;

/// Has a value's refusal name its parameter.
pub(crate) fn about(parameter: &str) -> impl Fn(Fault) -> Fault {
    move |fault| match fault.message.strip_prefix("expected") {
        Some(rest) => Fault { message: format!("expected {parameter} to be{rest}"), ..fault },
        None => fault,
    }
}

/// Reads one value for all axes, or a sequence of them.
pub(crate) fn per_axis<T>(read: fn(&Value) -> Result<T>) -> impl Fn(&Value) -> Result<PerAxis<T>> {
    move |value| match value.is_list() {
        true => Ok(value.each(read)?.into()),
        false => read(value).map(PerAxis::from),
    }
}
