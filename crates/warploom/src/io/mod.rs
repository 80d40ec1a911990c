//! Reading and writing tensors: NumPy's `.npy` and `.npz`, and `.safetensors`.
//!
//! A file is read by its content, whatever its name, and written by its extension, in any letter
//! case. Writing replaces a file whole or not at all.
//!
//! ```
//! use warploom::{Device, io};
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("x.npy");
//!
//! let device = Device::best()?;
//! io::write(&path, &device.rand([2, 3], 1)?)?;
//! assert_eq!(io::read(&path, &device)?.shape(), [2, 3]);
//! # Ok::<(), warploom::Error>(())
//! ```

#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "npz")]
mod npz;
#[cfg(feature = "safetensors")]
mod safetensors;
#[cfg(all(test, feature = "npz", feature = "safetensors"))]
mod tests;

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};
use std::path::Path;

use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Bytes, Error, Result, ensure, error};
use crate::tensor::Tensor;

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// One NumPy array.
    Npy,
    /// A zip archive of named NumPy arrays.
    Npz,
    /// Named tensors, as Hugging Face stores models.
    Safetensors,
}

impl Format {
    /// The format in which [`write()`] writes to this path.
    pub fn for_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let format = [Self::Npy, Self::Npz, Self::Safetensors]
            .into_iter()
            .find(|format| format.name() == extension);
        format.ok_or_else(|| {
            error!(Argument, "{}: the name must end in .npy, .npz or .safetensors", path.display())
        })
    }

    /// The dtype that a tensor of `dtype` has in such a file. NumPy's formats widen bf16 and fp8 to f32.
    pub fn stored(self, dtype: DType) -> DType {
        if (dtype == DType::BF16 || dtype.is_fp8()) && self != Self::Safetensors {
            DType::F32
        } else {
            dtype
        }
    }

    fn name(self) -> &'static str {
        ["npy", "npz", "safetensors"][self as usize]
    }

    fn of_content(start: &[u8]) -> Result<Self> {
        match start {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Ok(Self::Npy),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Ok(Self::Npz),
            [_, _, _, _, _, _, _, _, b'{'] => Ok(Self::Safetensors),
            [] => Err(error!(Format, "the file is empty")),
            _ => Err(error!(Format, "the content is not .npy, .npz or .safetensors")),
        }
    }

    fn left_out(self) -> Error {
        error!(Unsupported, "this build leaves out the cargo feature {:?}", self.name())
    }
}

/// The one tensor of a file.
pub fn read(path: impl AsRef<Path>, device: &Device) -> Result<Tensor> {
    let mut all = read_all(&path, device)?;
    let names: Vec<_> = all.iter().map(|(name, _)| name).collect();
    ensure!(
        all.len() == 1,
        Format,
        "{}: it holds the tensors {names:?}, not one; use read_all",
        path.as_ref().display()
    );
    Ok(all.remove(0).1)
}

/// The tensors of a file with their names, in the file's order. An `.npy` file's has an empty name.
pub fn read_all(path: impl AsRef<Path>, device: &Device) -> Result<Vec<(String, Tensor)>> {
    let read = || {
        let (mut file, mut start) = (File::open(&path).map_err(failure)?, Vec::new());
        (&file).take(9).read_to_end(&mut start).map_err(failure)?;
        file.rewind().map_err(|_| error!(Io, "it is a pipe or the like, not a regular file"))?;
        let length = file.metadata().map_err(failure)?.len();
        match Format::of_content(&start)? {
            #[cfg(feature = "npy")]
            Format::Npy => Ok(vec![(String::new(), npy::read(&mut file, length, device)?)]),
            #[cfg(feature = "npz")]
            Format::Npz => npz::read(file, device),
            #[cfg(feature = "safetensors")]
            Format::Safetensors => safetensors::read(&mut file, length, device),
            #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
            format => Err(format.left_out()),
        }
    };
    read().map_err(|error: Error| error.of(path.as_ref().display()))
}

/// Writes one tensor. In a format with names, it is `arr_0`, as NumPy has it.
pub fn write(path: impl AsRef<Path>, tensor: &Tensor) -> Result<()> {
    write_all(path, [("arr_0", tensor)])
}

/// Writes named tensors. An `.npy` file takes exactly one.
pub fn write_all<'a>(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (&'a str, &'a Tensor)>,
) -> Result<()> {
    let (path, format) = (path.as_ref(), Format::for_path(&path)?);
    let mut stored: Vec<(&str, Tensor)> = Vec::new();
    for (name, tensor) in tensors {
        ensure!(
            stored.iter().all(|known| known.0 != name),
            Argument,
            "{}: two tensors are named {name:?}",
            path.display()
        );
        // Computed first, so that a failure of the work is not said of the file.
        let tensor = tensor.astype(format.stored(tensor.dtype()))?.contiguous()?;
        tensor.eval()?;
        stored.push((name, tensor));
    }
    let written = replace(path, |file| match (format, &stored[..]) {
        #[cfg(feature = "npy")]
        (Format::Npy, [(_, tensor)]) => npy::write(file, tensor),
        (Format::Npy, [] | [_, _, ..]) => {
            Err(error!(Argument, "an .npy file holds one tensor, not {}", stored.len()))
        }
        #[cfg(feature = "npz")]
        (Format::Npz, all) => npz::write(file, all),
        #[cfg(feature = "safetensors")]
        (Format::Safetensors, all) => safetensors::write(file, all),
        #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
        _ => Err(format.left_out()),
    });
    written.map_err(|error| error.of(path.display()))
}

/// Writes beside `path`, and renames the result into place once it is whole.
fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
    // The target of a link is replaced, not the link.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    ensure!(
        path.is_file() || path.symlink_metadata().is_err(),
        Io,
        "it exists, and is not a regular file"
    );
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), Io, "its folder does not exist");
    let temporary =
        tempfile::Builder::new().prefix(".warploom").make_in(folder, |path| File::create_new(path));
    let temporary = temporary
        .map_err(|cause| error!(Io, "its folder cannot be written to: {}", cause.kind()))?;
    let mut file = BufWriter::new(temporary.as_file());
    write(&mut file)?;
    file.flush().map_err(failure)?;
    drop(file);
    if let Ok(existing) = path.metadata() {
        temporary.as_file().set_permissions(existing.permissions()).map_err(failure)?;
    }
    temporary.persist(&path).map(drop).map_err(|refusal| failure(refusal.error))
}

fn failure(cause: std::io::Error) -> Error {
    use std::io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    match cause.kind() {
        UnexpectedEof => error!(Format, "the file is truncated"),
        InvalidData | InvalidInput => error!(Format, "{cause}"),
        _ => error!(Io, "{cause}"),
    }
}

/// The next `claimed` bytes, of `left`. What a header claims is checked before memory is taken.
fn read_claimed(from: &mut impl Read, claimed: usize, left: u64) -> Result<Vec<u8>> {
    let truncated = |found| {
        error!(
            Format,
            "the file is truncated: its header claims {claimed} bytes where there are {found}"
        )
    };
    if claimed as u64 > left {
        return Err(truncated(left));
    }
    let mut bytes = Vec::new();
    bytes
        .try_reserve_exact(claimed)
        .map_err(|_| error!(OutOfMemory, "the host is out of memory for {}", Bytes(claimed)))?;
    let found = from.take(claimed as u64).read_to_end(&mut bytes).map_err(failure)?;
    if found < claimed { Err(truncated(found as u64)) } else { Ok(bytes) }
}
