mod candidates;
mod drawn;
mod errors;
#[cfg(feature = "cuda")]
mod native;
mod plans;
mod sample;
mod values;
