//! Tests of the library as a whole, on every device that is present. They are inside the crate so
//! that they can force candidates and shrink limits.

mod cache;
mod compile;
mod control;
mod devices;
mod errors;
mod faults;
mod formula;
mod fusion;
mod large;
mod memory;
mod property;
mod replay;
mod semantics;
mod sharing;
mod streams;
mod table;
mod threads;
mod tiles;
mod tuning;
mod tuning_check;
mod tuning_file;
