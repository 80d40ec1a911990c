//! What the self-test's table leaves out: each candidate, the choice among them, and the options.

mod candidates;
#[cfg(feature = "cuda")]
mod native;
mod rules;
mod sample;
mod strategy;
