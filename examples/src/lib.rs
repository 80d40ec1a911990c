//! What the examples share.

pub mod hub;
pub mod testing;
pub mod trace;
mod weights;

pub use crate::weights::Weights;

/// A result whose error is for the user to read.
pub type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
