//! Compiled kernels on disk.
//!
//! An entry is named by a hash of all that its binary depends on. It holds a checksum of that
//! name and the binary, then the binary. It is renamed into place whole. So whatever goes wrong
//! with the folder, or whoever else writes to it, the result is a miss.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::error::{Result, error};

const EXTENSION: &str = "kernel";

/// The folder of compiled kernels, which all processes of a user share.
///
/// ```
/// if let Some(cache) = warploom::DiskCache::locate() {
///     let (kernels, bytes) = cache.usage()?;
///     println!("{kernels} kernels, {bytes} bytes, in {}", cache.path().display());
/// }
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DiskCache {
    folder: PathBuf,
}

impl DiskCache {
    /// The cache under `WARPLOOM_CACHE_DIR`, or else under the platform's usual folder, if the
    /// user has one.
    pub fn locate() -> Option<Self> {
        let root = match std::env::var_os("WARPLOOM_CACHE_DIR").filter(|root| !root.is_empty()) {
            Some(root) => PathBuf::from(root),
            None => {
                etcetera::base_strategy::choose_native_strategy().ok()?.cache_dir().join("warploom")
            }
        };
        Some(Self::under(&root))
    }

    pub(crate) fn under(root: &Path) -> Self {
        Self { folder: root.join("kernels") }
    }

    /// The folder, which may not exist yet.
    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// The number of kernels, and their bytes.
    pub fn usage(&self) -> Result<(usize, u64)> {
        let entries = self.entries()?;
        Ok((
            entries.len(),
            entries.iter().filter_map(|path| Some(path.metadata().ok()?.len())).sum(),
        ))
    }

    /// Deletes every kernel, and nothing else.
    pub fn clear(&self) -> Result<()> {
        self.entries()?.iter().try_for_each(|path| match fs::remove_file(path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                Err(error!(Io, "{}: {cause}", path.display()))
            }
            _ => Ok(()),
        })
    }

    fn entries(&self) -> Result<Vec<PathBuf>> {
        let ours =
            |path: &PathBuf| path.extension().is_some_and(|extension| extension == EXTENSION);
        match self.folder.read_dir() {
            Ok(entries) => Ok(entries.flatten().map(|entry| entry.path()).filter(ours).collect()),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(cause) => Err(error!(Io, "{}: {cause}", self.folder.display())),
        }
    }

    fn entry(&self, key: &blake3::Hash) -> PathBuf {
        self.folder.join(format!("{}.{EXTENSION}", &key.to_hex()[..32]))
    }

    pub(super) fn read(&self, key: &blake3::Hash) -> Option<Vec<u8>> {
        let content = fs::read(self.entry(key)).ok()?;
        let (checksum, binary) = content.split_at_checked(blake3::OUT_LEN)?;
        (blake3::keyed_hash(key.as_bytes(), binary) == *checksum).then(|| binary.to_vec())
    }

    pub(super) fn write(&self, key: &blake3::Hash, binary: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let suffix = format!(".{EXTENSION}");
        let mut file = tempfile::Builder::new().suffix(&suffix).tempfile_in(&self.folder)?;
        file.write_all(blake3::keyed_hash(key.as_bytes(), binary).as_bytes())?;
        file.write_all(binary)?;
        file.persist(self.entry(key))?;
        Ok(())
    }
}
