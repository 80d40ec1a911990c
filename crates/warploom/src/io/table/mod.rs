//! Tables of numbers as text, as spreadsheets and instruments save them.
//!
//! The start of a file tells its `dialect` and its `heading`. All rows are then read under a guess of what each column
//! is, while a `census` of their cells is taken. If that gives another verdict, they are read again.

mod body;
mod cell;
mod census;
mod dialect;
mod display;
mod heading;
mod names;
mod oddities;
mod options;
mod read;
mod records;
#[cfg(test)]
mod tests;
mod text;
mod write;

use std::path::Path;

pub use self::options::{Csv, Decimal};
pub(super) use self::write::write;
use super::{Format, replace};
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::tensor::Tensor;

/// A tensor with names for its columns, and perhaps for its rows. `Display` shows it under them.
///
/// ```
/// use warploom::io::{Csv, Table};
/// use warploom::stats::Correlation;
/// # let device = warploom::Device::cpu();
///
/// let table = Csv::new().parse("height;weight\n1,80;75\n1,65;60\n", &device)?;
/// assert_eq!(table.column("height")?.to_vec::<f64>()?, [1.8, 1.65]);
///
/// let r = Table::from(table.values().corrcoef(Correlation::of_columns())?);
/// let r = r.with_columns(table.columns())?.with_rows(table.columns())?;
/// assert!(r.to_string().starts_with("        height  weight\nheight"));
/// # Ok::<(), warploom::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Table {
    values: Tensor,
    columns: Vec<String>,
    rows: Vec<String>,
}

/// A table without names.
impl From<Tensor> for Table {
    fn from(values: Tensor) -> Self {
        Self { values, columns: Vec::new(), rows: Vec::new() }
    }
}

impl Table {
    /// Reads a file with the defaults of [`Csv`].
    pub fn read(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        Csv::new().read(path, device)
    }

    /// Names the columns of a matrix, or the elements of a vector, which is then one row.
    pub fn with_columns(self, names: impl IntoIterator<Item = impl ToString>) -> Result<Self> {
        let size = self.values.shape().last().filter(|_| self.values.ndim() <= 2);
        Ok(Self { columns: self.checked("columns", size, names)?, ..self })
    }

    /// Names the rows of a matrix.
    pub fn with_rows(self, names: impl IntoIterator<Item = impl ToString>) -> Result<Self> {
        let size = self.values.shape().first().filter(|_| self.values.ndim() == 2);
        Ok(Self { rows: self.checked("rows", size, names)?, ..self })
    }

    fn checked(
        &self,
        what: &str,
        size: Option<&usize>,
        names: impl IntoIterator<Item = impl ToString>,
    ) -> Result<Vec<String>> {
        let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
        let (count, shape) = (names.len(), self.values.shape());
        ensure!(
            count == 0 || size == Some(&count),
            Shape,
            "table: {count} names do not fit the {what} of {shape:?}"
        );
        Ok(names)
    }

    /// The numbers. Those of a file are `f64`, rows by columns.
    pub fn values(&self) -> &Tensor {
        &self.values
    }

    /// The columns' names, or none.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The rows' names, or none.
    pub fn rows(&self) -> &[String] {
        &self.rows
    }

    /// The one column that has this name, as a view.
    pub fn column(&self, name: &str) -> Result<Tensor> {
        let mut places = (0..self.columns.len()).filter(|&at| self.columns[at] == name);
        let place =
            places.next().ok_or_else(|| error!(Argument, "table: no column is named {name:?}"))?;
        ensure!(places.next().is_none(), Argument, "table: several columns are named {name:?}");
        self.values.slice((crate::ops::Slice::Rest, place))
    }

    /// Writes it as [`io::write`](super::write()) would. A `.csv`, `.tsv` or `.txt` file gets the names too.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, format) = (path.as_ref(), Format::for_path(&path)?);
        if !format.is_table() {
            return super::write(path, &self.values);
        }
        // Computed first, so that a failure of the work is not said of the file.
        self.values.eval()?;
        replace(path, |file| write(file, self, format)).map_err(|error| error.of(path.display()))
    }

    /// The numbers as rows by columns. A vector without names is a column.
    fn matrix(&self) -> Result<Tensor> {
        match *self.values.shape() {
            [_, _] => Ok(self.values.clone()),
            [length] if !self.columns.is_empty() => self.values.reshape([1, length]),
            [] | [_] => self.values.reshape([self.values.size(), 1]),
            ref shape => Err(error!(
                Shape,
                "a table has two axes at most, not {shape:?}; reshape it, or use .npy"
            )),
        }
    }
}
