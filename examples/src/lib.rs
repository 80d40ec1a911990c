//! What the examples with a pretrained model share.

pub mod hub;
pub mod testing;
mod weights;

pub use crate::weights::Weights;

/// A result whose error is for the user to read.
pub type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
