//! `warploom cache`

use std::io::Write;
use std::path::PathBuf;

use warploom::tune::TuningFile;
use warploom::{DiskCache, DiskUsage};

use crate::{Failure, Outcome};

#[derive(PartialEq, clap::Subcommand)]
pub enum Action {
    /// Print how many compiled kernels and tuning results there are, and where
    Show,
    /// Delete the compiled kernels; the tuning results stay
    Clear,
    /// Add the tuning results to a file, which an application can ship
    Export {
        /// A new file, or a tuning file
        file: PathBuf,
    },
    /// Add the results of a tuning file to those here
    Import {
        /// A file that export wrote
        file: PathBuf,
    },
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn locate() -> Outcome<(DiskCache, TuningFile)> {
    let found = DiskCache::locate().zip(TuningFile::locate());
    found.ok_or_else(|| Failure::Work("there is no cache folder; set WARPLOOM_CACHE_DIR".into()))
}

pub fn run(action: &Action, out: &mut impl Write) -> Outcome {
    let (cache, own) = locate()?;
    let shown = match action {
        Action::Show | Action::Clear => {
            let DiskUsage { kernels, bytes, .. } = cache.usage()?;
            if *action == Action::Clear {
                cache.clear()?;
                write!(out, "deleted ")?;
            }
            writeln!(
                out,
                "{}, {} KiB, in {}",
                counted(kernels, "kernel"),
                bytes.div_ceil(1024),
                cache.path().display()
            )?;
            own
        }
        Action::Export { .. } if own.results()? == 0 => {
            return Err(Failure::Work(
                "there are no tuning results to export; run warploom tune".into(),
            ));
        }
        Action::Export { file } => {
            let file = TuningFile::at(file);
            file.merge(&own).map(|()| file)?
        }
        Action::Import { file } => {
            own.results()
                .map_err(|error| Failure::Work(format!("{error}; move it away first").into()))?;
            own.merge(&TuningFile::at(file)).map(|()| own)?
        }
    };
    match shown.results() {
        _ if *action == Action::Clear => {}
        Ok(count) => {
            writeln!(out, "{} in {}", counted(count, "tuning result"), shown.path().display())?
        }
        Err(error) => eprintln!("note: {error}"),
    }
    Ok(())
}
