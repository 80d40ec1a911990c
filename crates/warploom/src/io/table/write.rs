//! Writing a table, in the fewest digits that read back as the same numbers.

use std::fmt::Write as _;
use std::io::Write;

use csv::{QuoteStyle, WriterBuilder};

use super::cell::Cell;
use super::{Csv, Table};
use crate::dtype::DType;
use crate::error::Result;
use crate::io::{Format, failure};
use crate::tensor::Tensor;

/// About the values that are fetched at a time.
const BAND: usize = 1 << 20;

/// Whether a spreadsheet would compute a cell that begins so.
pub(super) fn is_formula(name: &str) -> bool {
    name.starts_with(['\t', '\r']) || name.trim_start().starts_with(['=', '+', '-', '@'])
}

fn as_text(name: &str) -> String {
    if is_formula(name) { format!("'{name}") } else { name.into() }
}

pub(in crate::io) fn write(file: &mut impl Write, table: &Table, format: Format) -> Result<()> {
    let matrix = table.matrix()?;
    let (rows, width) = (matrix.shape()[0], matrix.shape()[1]);
    // Without the mark, Excel would take UTF-8 for Latin-1.
    if table.columns.iter().chain(&table.rows).any(|name| !name.is_ascii()) {
        file.write_all("\u{feff}".as_bytes()).map_err(failure)?;
    }
    let delimiter = if format == Format::Csv { b',' } else { b'\t' };
    let refusal = |cause: csv::Error| failure(cause.into());
    if !table.columns.is_empty() {
        // Quotes tell names that are numbers from a first row.
        let are_words =
            table.columns.iter().all(|name| Cell::of(name.as_bytes(), &Csv::new()) == Cell::Word);
        let style = if are_words { QuoteStyle::Necessary } else { QuoteStyle::Always };
        let mut header =
            WriterBuilder::new().delimiter(delimiter).quote_style(style).from_writer(&mut *file);
        let corner = table.rows.first().map(|_| String::new());
        header
            .write_record(corner.into_iter().chain(table.columns.iter().map(|name| as_text(name))))
            .map_err(refusal)?;
        header.flush().map_err(failure)?;
    }
    let mut writer = WriterBuilder::new().delimiter(delimiter).from_writer(file);
    let (height, mut cell) = (BAND.div_ceil(width.max(1)), String::new());
    for top in (0..rows).step_by(height) {
        let band = Band::of(&matrix.slice(top..rows.min(top + height))?)?;
        for row in top..rows.min(top + height) {
            table
                .rows
                .get(row)
                .map_or(Ok(()), |name| writer.write_field(as_text(name)))
                .map_err(refusal)?;
            for column in 0..width {
                band.spell((row - top) * width + column, &mut cell);
                writer.write_field(&cell).map_err(refusal)?;
            }
            writer.write_record(None::<&[u8]>).map_err(refusal)?;
        }
    }
    writer.flush().map_err(failure)
}

enum Band {
    Integers(Vec<i64>),
    Singles(Vec<f32>),
    Doubles(Vec<f64>),
}

impl Band {
    fn of(values: &Tensor) -> Result<Self> {
        Ok(match values.dtype() {
            DType::F64 => Self::Doubles(values.to_vec()?),
            dtype if dtype.is_float() => Self::Singles(values.astype(DType::F32)?.to_vec()?),
            _ => Self::Integers(
                values.to_device(&crate::device::Device::cpu())?.astype(DType::I64)?.to_vec()?,
            ),
        })
    }

    fn spell(&self, at: usize, cell: &mut String) {
        cell.clear();
        let _ = match self {
            Self::Integers(values) => write!(cell, "{}", values[at]),
            Self::Singles(values) => write!(cell, "{:?}", values[at]),
            Self::Doubles(values) => write!(cell, "{:?}", values[at]),
        };
    }
}
