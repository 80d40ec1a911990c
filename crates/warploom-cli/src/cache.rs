//! `warploom cache`

use std::io::Write;

use warploom::DiskCache;

use crate::{Failure, Outcome};

#[derive(Clone, Copy, PartialEq, clap::Subcommand)]
pub enum Action {
    /// Print the folder, and how much it holds
    Show,
    /// Delete the compiled kernels
    Clear,
}

pub fn run(action: Action, out: &mut impl Write) -> Outcome {
    let cache = DiskCache::locate()
        .ok_or_else(|| Failure::Work("there is no cache folder; set WARPLOOM_CACHE_DIR".into()))?;
    let (kernels, bytes) = cache.usage()?;
    if action == Action::Clear {
        cache.clear()?;
        write!(out, "deleted ")?;
    }
    let noun = if kernels == 1 { "kernel" } else { "kernels" };
    Ok(writeln!(
        out,
        "{kernels} {noun}, {} KiB, in {}",
        bytes.div_ceil(1024),
        cache.path().display()
    )?)
}
