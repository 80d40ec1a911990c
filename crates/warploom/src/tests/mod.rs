//! Tests of the library as a whole, on every device that is present. They are inside the crate so
//! that they can force candidates and shrink limits.

mod cache;
mod compile;
mod devices;
mod errors;
mod formula;
mod fusion;
mod large;
mod memory;
mod property;
mod semantics;
mod table;
mod threads;
