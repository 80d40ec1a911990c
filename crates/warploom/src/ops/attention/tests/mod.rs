//! Tests of attention. The self-test's table has more.

mod candidates;
#[cfg(feature = "cuda")]
mod native;
mod rules;
mod sample;
mod strategy;
