//! Compiled kernels on disk.
//!
//! An entry is named by a hash of all that its binary depends on. It holds its usage, a checksum of
//! that name and the binary, and then the binary. It is renamed into place whole, and only its usage
//! changes afterwards. So whatever goes wrong with the folder, or whoever else writes to it, the
//! result is a miss.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use etcetera::BaseStrategy;

use super::{CacheConfig, Usage};
use crate::error::{Result, error};

const EXTENSION: &str = "kernel";

/// When an entry was made and last loaded, in nanoseconds since 1970, and its count of uses.
type Header = [u64; 3];

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64)
}

fn header(usage: Usage) -> [u8; size_of::<Header>()] {
    bytemuck::cast([usage.created, usage.last_used, usage.uses])
}

fn usage(header: [u8; size_of::<Header>()], bytes: u64) -> Usage {
    let [created, last_used, uses]: Header = bytemuck::cast(header);
    Usage { bytes, created, last_used, uses }
}

/// The folder of compiled kernels, which all processes of a user share.
///
/// ```
/// if let Some(cache) = warploom::DiskCache::locate() {
///     let warploom::DiskUsage { kernels, bytes, .. } = cache.usage()?;
///     println!("{kernels} kernels, {bytes} bytes, in {}", cache.path().display());
/// }
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DiskCache {
    folder: PathBuf,
}

/// What a [`DiskCache`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiskUsage {
    /// How many kernels.
    pub kernels: usize,
    /// Their size.
    pub bytes: u64,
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

    /// How much it holds.
    pub fn usage(&self) -> Result<DiskUsage> {
        let entries = self.entries()?;
        Ok(DiskUsage { kernels: entries.len(), bytes: entries.iter().map(|entry| entry.1).sum() })
    }

    /// Deletes every kernel, and nothing else.
    pub fn clear(&self) -> Result<()> {
        self.entries()?.iter().try_for_each(|(path, _)| match fs::remove_file(path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                Err(error!(Io, "{}: {cause}", path.display()))
            }
            _ => Ok(()),
        })
    }

    /// Each with its size.
    fn entries(&self) -> Result<Vec<(PathBuf, u64)>> {
        let ours = |entry: fs::DirEntry| {
            let path = Some(entry.path()).filter(|it| it.extension() == Some(EXTENSION.as_ref()));
            Some((path?, entry.metadata().ok()?.len()))
        };
        match self.folder.read_dir() {
            Ok(entries) => Ok(entries.flatten().filter_map(ours).collect()),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(cause) => Err(error!(Io, "{}: {cause}", self.folder.display())),
        }
    }

    fn entry(&self, key: &blake3::Hash) -> PathBuf {
        self.folder.join(format!("{}.{EXTENSION}", &key.to_hex()[..32]))
    }

    pub(super) fn read(&self, key: &blake3::Hash) -> Option<Vec<u8>> {
        let content = fs::read(self.entry(key)).ok()?;
        let (&start, rest) = content.split_first_chunk()?;
        let (checksum, binary) = rest.split_at_checked(blake3::OUT_LEN)?;
        let mut usage = usage(start, 0);
        usage.touch(now());
        // A folder that can only be read still serves.
        let file = File::options().write(true).open(self.entry(key));
        let _ = file.and_then(|mut file| file.write_all(&header(usage)));
        (blake3::keyed_hash(key.as_bytes(), binary) == *checksum).then(|| binary.to_vec())
    }

    /// Stores a binary that fits the bound, and tells how many others were deleted for it.
    pub(super) fn write(
        &self,
        key: &blake3::Hash,
        binary: &[u8],
        config: &CacheConfig,
    ) -> io::Result<usize> {
        let checksum = blake3::keyed_hash(key.as_bytes(), binary);
        let content = [&header(Usage::new(0, now()))[..], checksum.as_bytes(), binary].concat();
        if content.len() as u64 > config.disk_bytes {
            return Ok(0);
        }
        fs::create_dir_all(&self.folder)?;
        let suffix = format!(".{EXTENSION}");
        let mut file = tempfile::Builder::new().suffix(&suffix).tempfile_in(&self.folder)?;
        file.write_all(&content)?;
        file.persist(self.entry(key))?;
        Ok(self.evict(&self.entry(key), config))
    }

    /// Brings the folder within its bound. An entry whose usage cannot be read counts as the stalest.
    fn evict(&self, newest: &Path, config: &CacheConfig) -> usize {
        let entries = self.entries().unwrap_or_default();
        let total: u64 = entries.iter().map(|entry| entry.1).sum();
        let Some(excess @ 1..) = total.checked_sub(config.disk_bytes) else { return 0 };
        let others = entries.into_iter().filter(|entry| entry.0 != newest).map(|(path, bytes)| {
            let mut start = [0; size_of::<Header>()];
            let _ = File::open(&path).and_then(|mut file| file.read_exact(&mut start));
            let usage = usage(start, bytes);
            let is_sane = usage.created <= usage.last_used && usage.last_used <= now();
            (path, if is_sane { usage } else { Usage::new(bytes, 0) })
        });
        let victims = config.eviction.victims(others.collect(), excess);
        victims.iter().filter(|path| fs::remove_file(path).is_ok()).count()
    }
}
