//! What a reader of a table can be told.

use std::fs::File;
use std::io::Cursor;
use std::path::Path;

use super::Table;
use super::cell::Cell;
use super::read::read;
use crate::device::Device;
use crate::error::Result;
use crate::io::failure;

/// The mark before a number's fraction. The other of the two may then part its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decimal {
    /// As in `1,234.5`.
    Point,
    /// As in `1.234,5`.
    Comma,
}

/// A reader of tables. It finds out from the file whatever it is not told, and where the file leaves that open, its
/// error says which option settles it. What it leaves out or assumes is in the device's [notices](Device::take_notices).
///
/// ```
/// use warploom::io::{Csv, Decimal};
/// # let device = warploom::Device::cpu();
///
/// let text = "site;visits\nnorth;1.250\nsouth;-999\n";
/// assert!(Csv::new().parse(text, &device).is_err()); // 1.25, or 1250?
/// let table = Csv::new().decimal(Decimal::Comma).missing(["-999"]).parse(text, &device)?;
/// assert_eq!(table.columns(), ["visits"]);
/// assert_eq!(table.values().to_string(), "[[1250.0]\n [   nan]]");
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Csv {
    pub(super) delimiter: Option<char>,
    pub(super) decimal: Option<Decimal>,
    pub(super) header: Option<bool>,
    pub(super) skip_rows: Option<usize>,
    pub(super) missing: Vec<String>,
    /// Those of them that are numbers.
    pub(super) missing_values: Vec<f64>,
}

impl Csv {
    /// One that is told nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The ASCII character between cells. A space stands for any run of spaces and tabs.
    pub fn delimiter(self, delimiter: char) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// The decimal mark of every column.
    pub fn decimal(self, decimal: Decimal) -> Self {
        Self { decimal: Some(decimal), ..self }
    }

    /// Whether a row of names comes before the numbers.
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }

    /// How many lines come before the table, blank ones included. No others are then taken for a title.
    pub fn skip_rows(self, lines: usize) -> Self {
        Self { skip_rows: Some(lines), ..self }
    }

    /// Cells that are NaN, besides empty ones and the usual spellings such as `NA`. A number stands for its value, however it is spelled.
    pub fn missing(self, cells: impl IntoIterator<Item = impl ToString>) -> Self {
        let missing: Vec<_> = cells.into_iter().map(|cell| cell.to_string()).collect();
        let cells = missing.iter().map(|text| Cell::of(text.as_bytes(), &Self::new()));
        let missing_values =
            cells.filter(|cell| cell.is_number()).map(|cell| cell.value(Decimal::Point)).collect();
        Self { missing, missing_values, ..self }
    }

    /// The table in a file, whatever its name.
    pub fn read(&self, path: impl AsRef<Path>, device: &Device) -> Result<Table> {
        let (path, file) = (path.as_ref(), File::open(&path).map_err(failure));
        file.and_then(|file| self.read_file(file, path, device))
            .map_err(|error| error.of(path.display()))
    }

    pub(in crate::io) fn read_file(
        &self,
        mut file: File,
        path: &Path,
        device: &Device,
    ) -> Result<Table> {
        read(&mut file, self, device, |notice| {
            device.engine().book.notice(notice.of(path.display()))
        })
    }

    /// The table in the bytes of a file.
    pub fn parse(&self, bytes: impl AsRef<[u8]>, device: &Device) -> Result<Table> {
        read(&mut Cursor::new(bytes.as_ref()), self, device, |notice| {
            device.engine().book.notice(notice)
        })
    }
}
