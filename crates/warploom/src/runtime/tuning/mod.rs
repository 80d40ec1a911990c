//! What the tuner has found: an `entry` for each case, a `file` of them, and a device's `book`.

mod book;
mod entry;
mod file;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::book::{Basis, Book, Verdict};
pub use self::entry::Objective;
pub(crate) use self::entry::{Case, Entry};
pub use self::file::TuningFile;

/// How a device chooses among a kernel's candidates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tuning {
    /// By saved results, and by what they predict for other sizes. It searches only in
    /// [`Device::tune`](crate::Device::tune).
    #[default]
    Saved,
    /// As above, but a kernel that has no result for its size is tuned when it first runs, for about this long.
    FirstUse(Duration),
    /// By the heuristics alone.
    Off,
}

/// [`Config`](crate::Config) tells what each means.
#[derive(Clone, Debug, Default)]
pub(crate) struct TuningConfig {
    pub(crate) mode: Tuning,
    pub(crate) file: Option<PathBuf>,
    pub(crate) shipped: Vec<Arc<str>>,
}
