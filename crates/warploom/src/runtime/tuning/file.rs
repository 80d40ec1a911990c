//! The tuning file. docs/tuning.md gives its format.
//!
//! It is only ever replaced whole, by a rename, so a reader needs no lock. Whoever changes it holds a
//! lock on a second file, and merges with what is there.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Entry;
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::runtime::DiskCache;

const FORMAT: &str = "warploom-tuning";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Content {
    format: String,
    version: u64,
    checksum: String,
    entries: Vec<Entry>,
}

fn checksum(entries: &[Entry]) -> String {
    let text = serde_json::to_vec(entries).expect("entries have only text and integers");
    blake3::hash(&text).to_hex()[..32].into()
}

pub(super) fn parse(bytes: &[u8]) -> Result<Vec<Entry>> {
    #[derive(Deserialize)]
    struct Head {
        format: Option<String>,
        version: Option<u64>,
    }
    let damaged = |cause| error!(Format, "it is damaged, or not a tuning file: {cause}");
    let Head { format, version } = serde_json::from_slice(bytes).map_err(damaged)?;
    ensure!(format.as_deref() == Some(FORMAT), Format, "it is not a tuning file");
    let version = version.unwrap_or(0);
    ensure!(version == VERSION, Format, "it has version {version}, and this build reads {VERSION}");
    let content: Content = serde_json::from_slice(bytes).map_err(damaged)?;
    ensure!(content.checksum == checksum(&content.entries), Format, "its checksum does not match");
    let mut entries = Vec::new();
    content.entries.into_iter().for_each(|entry| entry.merge_into(&mut entries));
    Ok(entries)
}

/// A file of the tuner's results, for any number of devices. Processes can share one.
///
/// ```no_run
/// use warploom::tune::TuningFile;
///
/// // After tuning, add the results to a file that ships with the application.
/// if let Some(own) = TuningFile::locate() {
///     TuningFile::at("assets/tuning.json").merge(&own)?;
/// }
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TuningFile {
    path: PathBuf,
}

impl TuningFile {
    /// The one that devices use unless they are given [another](crate::Config::tuning_file). It is beside
    /// the [`DiskCache`].
    pub fn locate() -> Option<Self> {
        DiskCache::locate().as_ref().map(Self::beside)
    }

    /// Its name has the version, so that programs of two releases do not set each other's aside.
    pub(crate) fn beside(cache: &DiskCache) -> Self {
        Self::at(cache.path().with_file_name(format!("tuning-{VERSION}.json")))
    }

    /// The one at `path`, which need not exist.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How many results it holds: one for each device, kernel, size and objective.
    pub fn results(&self) -> Result<usize> {
        Ok(self.read()?.len())
    }

    /// Adds the results of `other`. If either is not a sound tuning file, that is an error, and nothing
    /// changes.
    pub fn merge(&self, other: &Self) -> Result<()> {
        fs::metadata(&other.path).map_err(|cause| other.failure(cause))?;
        // What is refused leaves no lock behind.
        self.read().and_then(|_| self.add(other.read()?, Err))
    }

    fn failure(&self, cause: io::Error) -> Error {
        error!(Io, "{}: {cause}", self.path.display())
    }

    fn read(&self) -> Result<Vec<Entry>> {
        let is_other = self.path.metadata().is_ok_and(|it| !it.is_file());
        ensure!(!is_other, Io, "{}: it is not a regular file", self.path.display());
        match fs::read(&self.path) {
            Ok(bytes) => parse(&bytes).map_err(|error| error.of(self.path.display())),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(cause) => Err(self.failure(cause)),
        }
    }

    /// Its entries. If it is unsound it is set aside, and `notice` is told.
    pub(super) fn load(&self, notice: impl Fn(Error)) -> Result<Vec<Entry>> {
        match self.read() {
            Err(error) if error.kind() == ErrorKind::Format => {
                // Another process may have put a sound one in its place.
                let _lock = self.lock().map_err(|_| error)?;
                self.read_or(|error| self.set_aside(error).map(notice))
            }
            read => read,
        }
    }

    /// Adds an entry, as [`Self::load`] reads.
    pub(super) fn save(&self, entry: Entry, notice: impl Fn(Error)) -> Result<()> {
        self.add(vec![entry], |error| self.set_aside(error).map(notice))
    }

    fn read_or(&self, unsound: impl FnOnce(Error) -> Result<()>) -> Result<Vec<Entry>> {
        match self.read() {
            Err(error) if error.kind() == ErrorKind::Format => unsound(error).map(|()| Vec::new()),
            read => read,
        }
    }

    fn add(&self, new: Vec<Entry>, unsound: impl FnOnce(Error) -> Result<()>) -> Result<()> {
        // A link is written through.
        if self.path.is_symlink()
            && let Ok(target) = self.path.canonicalize()
        {
            return Self::at(target).add(new, unsound);
        }
        let _lock = self.lock().map_err(|cause| self.failure(cause))?;
        let mut entries = self.read_or(unsound)?;
        new.into_iter().for_each(|entry| entry.merge_into(&mut entries));
        let content = Content {
            format: FORMAT.into(),
            version: VERSION,
            checksum: checksum(&entries),
            entries,
        };
        let replace = || {
            let mut file = File::create(self.suffixed("new"))?;
            file.write_all(&serde_json::to_vec_pretty(&content)?)?;
            file.sync_all()?;
            fs::rename(self.suffixed("new"), &self.path)
        };
        replace()
            .inspect_err(|_| drop(fs::remove_file(self.suffixed("new"))))
            .map_err(|cause| self.failure(cause))
    }

    fn suffixed(&self, suffix: &str) -> PathBuf {
        let mut name = self.path.clone().into_os_string();
        name.push(format!(".{suffix}"));
        name.into()
    }

    /// It is held until the file is dropped.
    fn lock(&self) -> io::Result<File> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file =
            File::options().create(true).append(true).read(true).open(self.suffixed("lock"))?;
        file.lock().map(|()| file)
    }

    /// Renames it, under the lock, and gives the notice.
    fn set_aside(&self, why: Error) -> Result<Error> {
        let mut names = (1..).map(|number| self.suffixed(&format!("aside-{number}")));
        let name = names.find(|name| !name.exists()).expect("the numbers do not end");
        match fs::rename(&self.path, &name) {
            Ok(()) => Ok(error!(Format, "{why}; it is set aside as {}", name.display())),
            Err(cause) => {
                Err(error!(Io, "{why}; it is not used, and cannot be set aside: {cause}"))
            }
        }
    }
}
