//! Reading and writing tensors: NumPy's `.npy` and `.npz`, `.safetensors`, PNG, JPEG, TIFF and tables.
//!
//! A file is read by its content, whatever its name, and written by its extension, in any letter
//! case. Writing replaces a file whole or not at all.
//!
//! An image keeps its file's depth, and is `[y, x]` or `[y, x, channel]`, after an axis of pages if
//! it has several. [`Format`] tells each kind's rules, and [`MAX_PIXELS`] the limit. A table is `f64`,
//! rows by columns; `Table` keeps its names, and `Csv` has its options.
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

#[cfg(feature = "jpeg")]
mod jpeg;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "npz")]
mod npz;
#[cfg(any(feature = "png", feature = "jpeg", feature = "tiff"))]
mod picture;
#[cfg(all(test, feature = "png", feature = "jpeg", feature = "tiff"))]
mod picture_tests;
#[cfg(feature = "png")]
mod png;
#[cfg(feature = "safetensors")]
mod safetensors;
#[cfg(feature = "csv")]
mod table;
#[cfg(all(test, feature = "npz", feature = "safetensors"))]
mod tests;
#[cfg(feature = "tiff")]
mod tiff;

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};
use std::path::Path;

#[cfg(feature = "csv")]
pub use self::table::{Csv, Decimal, Table};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Bytes, Error, Result, ensure, error};
use crate::tensor::Tensor;

/// The most pixels that an image file may have over all its pages, channels not counted. A file
/// that declares more is refused before memory is taken for them.
pub const MAX_PIXELS: usize = 1 << 31;

const WORKBOOKS: [&str; 5] = ["xlsx", "xlsm", "xls", "ods", "numbers"];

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
    /// One image of 1 to 4 channels.
    ///
    /// A palette is read as RGB or RGBA, grey of 1 bit as `bool`, and grey of 2 or 4 bits as `u8`
    /// scaled to 0..255. What is not `bool`, `u8` or `u16` is written rounded and clamped to
    /// 0..255, with a [notice](Device::take_notices) if clamping changed anything.
    Png,
    /// One image, read as grey or RGB and never written. Its EXIF orientation is not applied.
    Jpeg,
    /// Pages of one size and type, as TIFF or BigTIFF.
    ///
    /// Samples are read as they are stored, except that a palette and YCbCr give RGB. Thumbnails
    /// are skipped. In writing, a last axis of 3 or 4 among three or four axes is colour.
    Tiff,
    /// A table as text, in any dialect. It is written with commas.
    Csv,
    /// A table that is written with tabs.
    Tsv,
}

impl Format {
    /// The format in which [`write()`] writes to this path.
    pub fn for_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let advice = match extension.as_str() {
            "npy" => return Ok(Self::Npy),
            "npz" => return Ok(Self::Npz),
            "safetensors" => return Ok(Self::Safetensors),
            "png" => return Ok(Self::Png),
            "tif" | "tiff" => return Ok(Self::Tiff),
            "csv" => return Ok(Self::Csv),
            "tsv" | "txt" => return Ok(Self::Tsv),
            "jpg" | "jpeg" => "JPEG is read but not written; use PNG or TIFF",
            _ => {
                "the name must end in .npy, .npz, .safetensors, .png, .tif, .tiff, .csv, .tsv or .txt"
            }
        };
        Err(error!(Argument, "{}: {advice}", path.display()))
    }

    /// The format in which [`read()`] reads this file. Text has no signature, so a file that has none is a table,
    /// unless its name says otherwise.
    pub fn of_file(path: impl AsRef<Path>) -> Result<Self> {
        let format = File::open(&path)
            .map_err(failure)
            .and_then(|mut file| Self::of(&mut file, path.as_ref()));
        format.map_err(|error| error.of(path.as_ref().display()))
    }

    /// Whether it is [`Format::Csv`] or [`Format::Tsv`].
    pub fn is_table(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv)
    }

    /// The dtype that a tensor of `dtype` has in such a file. NumPy's formats widen bf16 and fp8 to
    /// f32, and TIFF widens f16 too. PNG keeps `u16`, and `bool` in grey alone; all else is `u8`. A table
    /// has the digits of any dtype.
    pub fn stored(self, dtype: DType) -> DType {
        let is_exotic = dtype == DType::BF16 || dtype.is_fp8();
        match self {
            Self::Npy | Self::Npz if is_exotic => DType::F32,
            Self::Tiff if is_exotic || dtype == DType::F16 => DType::F32,
            Self::Png if !matches!(dtype, DType::Bool | DType::U16) => DType::U8,
            Self::Jpeg => DType::U8,
            _ => dtype,
        }
    }

    fn name(self) -> &'static str {
        ["npy", "npz", "safetensors", "png", "jpeg", "tiff", "csv", "csv"][self as usize]
    }

    fn of(file: &mut File, path: &Path) -> Result<Self> {
        let mut start = Vec::new();
        file.take(9).read_to_end(&mut start).map_err(failure)?;
        file.rewind().map_err(|_| error!(Io, "it is a pipe or the like, not a regular file"))?;
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_binary = Self::for_path(path)
            .map_or(extension == "jpg" || extension == "jpeg", |it| !it.is_table());
        match start[..] {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Ok(Self::Npy),
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..]
                if WORKBOOKS.iter().any(|it| extension == *it) =>
            {
                Err(error!(Format, "it is a spreadsheet's own file; save the sheet as CSV"))
            }
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Ok(Self::Npz),
            [0x89, b'P', b'N', b'G', ..] => Ok(Self::Png),
            [0xff, 0xd8, 0xff, ..] => Ok(Self::Jpeg),
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Ok(Self::Tiff),
            [_, _, _, _, _, _, _, last, b'{'] if is_binary || !matches!(last, b'\t'..=b'~') => {
                Ok(Self::Safetensors)
            }
            [] => Err(error!(Format, "the file is empty")),
            _ if !is_binary => Ok(Self::Csv),
            _ => Err(error!(
                Format,
                "the content is not .npy, .npz, .safetensors, PNG, JPEG or TIFF"
            )),
        }
    }

    fn left_out(self) -> Error {
        error!(Unsupported, "this build leaves out the cargo feature {:?}", self.name())
    }
}

/// Reads a file that holds one tensor, in any [`Format`]. For a file of several, see [`read_all`].
///
/// ```
/// # let device = warploom::Device::cpu();
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
/// std::fs::write(folder.join("x.csv"), "0.5,1.5\n2.5,3.5\n").unwrap();
/// let x = warploom::io::read(folder.join("x.csv"), &device)?;
/// assert_eq!(x.to_vec::<f64>()?, [0.5, 1.5, 2.5, 3.5]);
/// # Ok::<(), warploom::Error>(())
/// ```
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

/// The tensors of a file with their names, in the file's order. That of an `.npy` file, an image or
/// a table has an empty name.
///
/// ```
/// # let device = warploom::Device::cpu();
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
/// # let ones = device.ones([2], warploom::DType::F32)?;
/// # warploom::io::write_all(folder.join("layer.npz"), [("weight", &ones), ("bias", &ones)])?;
/// let all = warploom::io::read_all(folder.join("layer.npz"), &device)?;
/// let (name, tensor) = &all[1];
/// assert_eq!(name, "bias");
/// assert_eq!(tensor.to_vec::<f32>()?, [1.0, 1.0]);
/// # Ok::<(), warploom::Error>(())
/// ```
pub fn read_all(path: impl AsRef<Path>, device: &Device) -> Result<Vec<(String, Tensor)>> {
    let read = || {
        let mut file = File::open(&path).map_err(failure)?;
        let length = file.metadata().map_err(failure)?.len();
        match Format::of(&mut file, path.as_ref())? {
            #[cfg(feature = "csv")]
            Format::Csv => Ok(vec![(
                String::new(),
                Csv::new().read_file(file, path.as_ref(), device)?.values().clone(),
            )]),
            #[cfg(feature = "npy")]
            Format::Npy => Ok(vec![(String::new(), npy::read(&mut file, length, device)?)]),
            #[cfg(feature = "npz")]
            Format::Npz => npz::read(file, device),
            #[cfg(feature = "safetensors")]
            Format::Safetensors => safetensors::read(&mut file, length, device),
            #[cfg(feature = "png")]
            Format::Png => Ok(vec![(String::new(), png::read(file, length, device)?)]),
            #[cfg(feature = "jpeg")]
            Format::Jpeg => Ok(vec![(String::new(), jpeg::read(file, length, device)?)]),
            #[cfg(feature = "tiff")]
            Format::Tiff => Ok(vec![(String::new(), tiff::read(file, length, device)?)]),
            #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
            format => Err(format.left_out()),
        }
    };
    read().map_err(|error: Error| error.of(path.as_ref().display()))
}

/// Writes one tensor, in the format that the path's extension names. In a format with names, the tensor's is
/// `arr_0`, as NumPy has it.
///
/// ```
/// use warploom::{Tensor, io};
/// # let device = warploom::Device::cpu();
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
///
/// let path = folder.join("x.npy");
/// io::write(&path, &Tensor::from_slice(&[1, 2, 3], [3], &device)?)?;
/// assert_eq!(io::read(&path, &device)?.to_vec::<i32>()?, [1, 2, 3]);
/// # Ok::<(), warploom::Error>(())
/// ```
pub fn write(path: impl AsRef<Path>, tensor: &Tensor) -> Result<()> {
    write_all(path, [("arr_0", tensor)])
}

/// Writes named tensors, in the format that the path's extension names. An `.npy` file, an image or a table
/// takes exactly one.
///
/// ```
/// use warploom::{DType, io};
/// # let device = warploom::Device::cpu();
/// # let temporary = tempfile::tempdir().unwrap();
/// # let folder = temporary.path();
///
/// let (weight, bias) = (device.ones([2, 2], DType::F32)?, device.zeros([2], DType::F32)?);
/// let path = folder.join("layer.safetensors");
/// io::write_all(&path, [("weight", &weight), ("bias", &bias)])?;
/// assert_eq!(io::read_all(&path, &device)?.len(), 2);
/// # Ok::<(), warploom::Error>(())
/// ```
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
        // PNG rounds and clamps for itself, where a conversion would truncate and wrap.
        let dtype =
            if format == Format::Png { tensor.dtype() } else { format.stored(tensor.dtype()) };
        // Computed first, so that a failure of the work is not said of the file.
        let tensor = tensor.astype(dtype)?.contiguous()?;
        tensor.eval()?;
        stored.push((name, tensor));
    }
    #[allow(unused_mut, reason = "only PNG has a notice, and its feature may be off")]
    let mut notice: Option<Error> = None;
    let written = replace(path, |file| match (format, &stored[..]) {
        #[cfg(feature = "npy")]
        (Format::Npy, [(_, tensor)]) => npy::write(file, tensor),
        #[cfg(feature = "png")]
        (Format::Png, [(_, tensor)]) => png::write(file, tensor).map(|given| notice = given),
        #[cfg(feature = "tiff")]
        (Format::Tiff, [(_, tensor)]) => tiff::write(file, tensor),
        #[cfg(feature = "csv")]
        (Format::Csv | Format::Tsv, [(_, tensor)]) => {
            table::write(file, &tensor.clone().into(), format)
        }
        (Format::Npy | Format::Png | Format::Tiff | Format::Csv | Format::Tsv, [] | [_, _, ..]) => {
            Err(error!(Argument, "such a file holds one tensor, not {}", stored.len()))
        }
        #[cfg(feature = "npz")]
        (Format::Npz, all) => npz::write(file, all),
        #[cfg(feature = "safetensors")]
        (Format::Safetensors, all) => safetensors::write(file, all),
        #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
        _ => Err(format.left_out()),
    });
    written.map_err(|error| error.of(path.display()))?;
    if let (Some(notice), [(_, tensor)]) = (notice, &stored[..]) {
        tensor.device().engine().book.notice(notice.of(path.display()));
    }
    Ok(())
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
