//! Any text parses, or is refused with its place marked. It is not evaluated: that may rightly take any time.

#![cfg_attr(fuzzing, no_main)]

use warploom_expr::{Expression, is_name};

fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Err(error) = Expression::parse(&text) {
        assert!(error.to_string().ends_with('^') && !is_name(&text), "{error}");
    }
}

warploom_fuzz::target!(check);
