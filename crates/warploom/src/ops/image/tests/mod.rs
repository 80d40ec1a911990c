//! Beside these, the self-test's table has a case for each kernel.

mod drawn;
mod errors;
mod plans;
mod values;
