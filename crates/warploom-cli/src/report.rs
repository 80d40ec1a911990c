//! `--profile`, `--trace` and `--report`

use std::fs::{File, Metadata};
use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use warploom::Device;
use warploom::profile::{Profile, Profiler, Profiling};

use crate::{Failure, Outcome};

#[derive(clap::Args)]
#[group(id = "profiling")]
pub struct Options {
    /// Then print the time of each kernel, the transfers, and any advice
    #[arg(long)]
    profile: bool,

    /// Write the timeline as a Chrome trace
    #[arg(long, value_name = "FILE.json")]
    trace: Option<PathBuf>,

    /// Write the profile as one web page, with a roofline plot, the timeline and the memory curve
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

type Render = fn(&Profile) -> String;

/// A file that takes its name only once it is whole.
struct Draft {
    file: NamedTempFile,
    path: PathBuf,
    render: Render,
}

pub struct Report {
    prints: bool,
    drafts: Vec<Draft>,
    profiler: Profiler,
}

fn failure(path: &Path, cause: &std::io::Error) -> Failure {
    // The cause's own text would name the draft.
    Failure::Work(format!("{}: {}", path.display(), cause.kind()).into())
}

impl Options {
    /// Refuses a file of its own that is also the other, the result's or an input.
    pub fn check<'a>(&self, others: impl Iterator<Item = &'a PathBuf>) -> Outcome {
        let whole = |it: &PathBuf| it.canonicalize().or_else(|_| std::path::absolute(it)).ok();
        let mut taken: Vec<_> = others.filter_map(whole).collect();
        for file in self.trace.iter().chain(&self.report).filter_map(whole) {
            if taken.contains(&file) {
                return Err(Failure::Usage(format!("{} is named for two files", file.display())));
            }
            taken.push(file);
        }
        Ok(())
    }

    /// Starts a profile if one is asked for. A file that cannot be written shows now, before any work.
    pub fn start(&self, device: &Device) -> Outcome<Option<Report>> {
        let forms: [(_, Render); 2] =
            [(&self.trace, Profile::chrome_trace), (&self.report, Profile::html)];
        let mut drafts = Vec::new();
        for (path, render) in forms.iter().filter_map(|it| Some((it.0.as_deref()?, it.1))) {
            // A link is written through, and a device or a folder is never replaced.
            let path = path.canonicalize().unwrap_or_else(|_| path.into());
            if !path.is_file() && path.symlink_metadata().is_ok() {
                return Err(Failure::Work(
                    format!("{}: it exists, and is not a regular file", path.display()).into(),
                ));
            }
            let folder = path.parent().unwrap_or(Path::new(""));
            let file = tempfile::Builder::new().make_in(folder, |name| File::create_new(name));
            drafts.push(Draft {
                file: file.map_err(|cause| failure(&path, &cause))?,
                path,
                render,
            });
        }
        if !self.profile && drafts.is_empty() {
            return Ok(None);
        }
        let options = Profiling::new().ceilings(self.profile || self.report.is_some());
        Ok(Some(Report { prints: self.profile, drafts, profiler: device.profiler(options)? }))
    }
}

impl Report {
    /// Writes the files, and gives the table if it is to be printed.
    pub fn finish(self) -> Outcome<Option<String>> {
        let mut profile = self.profiler.finish()?;
        // The lines that called the ops are this program's.
        profile.kernels.iter_mut().flat_map(|it| &mut it.ops).for_each(|op| op.source = None);
        for Draft { mut file, path, render } in self.drafts {
            let kept = |old: Metadata| file.as_file().set_permissions(old.permissions());
            path.metadata()
                .map_or(Ok(()), kept)
                .and_then(|()| file.write_all(render(&profile).as_bytes()))
                .and_then(|()| Ok(file.persist(&path)?))
                .map_err(|cause| failure(&path, &cause))?;
        }
        Ok(self.prints.then(|| profile.to_string()))
    }
}
