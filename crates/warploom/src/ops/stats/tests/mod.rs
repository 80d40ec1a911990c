//! Statistics beyond the self-test's table.

mod drawn;
mod errors;
mod plans;
mod values;
