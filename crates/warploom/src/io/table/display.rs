//! A table in a terminal: its numbers in columns, under their names.

use std::fmt;

use super::Table;
use crate::error::Result;
use crate::tensor::Tensor;

/// The most rows and columns that are shown, and how many of each end are if there are more.
const ROWS: (usize, usize) = (60, 5);
const COLUMNS: (usize, usize) = (20, 4);

const GAP: &str = "...";

/// Evaluates the tensor. If that fails, the text is the error.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if (self.columns.is_empty() && self.rows.is_empty()) || self.values.size() == 0 {
            return self.values.fmt(f);
        }
        match self.text() {
            Ok(text) => f.write_str(&text),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}

/// The places that are shown along an axis, with `None` for the gap.
fn shown(size: usize, (most, edge): (usize, usize)) -> Vec<Option<usize>> {
    if size <= most {
        return (0..size).map(Some).collect();
    }
    (0..edge).map(Some).chain([None]).chain((size - edge..size).map(Some)).collect()
}

impl Table {
    fn text(&self) -> Result<String> {
        let mut matrix = self.matrix()?;
        let [rows, columns] = [shown(matrix.shape()[0], ROWS), shown(matrix.shape()[1], COLUMNS)];
        for (axis, places) in [(0, &rows), (1, &columns)] {
            let places: Vec<_> = places.iter().map(|it| it.unwrap_or(0) as i64).collect();
            matrix = matrix
                .take(&Tensor::from_slice(&places, [places.len()], matrix.device())?, axis)?;
        }
        // A name cannot steer the terminal.
        let name = |names: &[String], at: &Option<usize>| match at {
            Some(at) => names[*at].replace(char::is_control, " "),
            None => GAP.into(),
        };

        let mut lines = vec![Vec::new(); rows.len() + 1];
        let mut add = |cells: Vec<String>, is_left: bool| {
            let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
            for (line, cell) in lines.iter_mut().zip(cells) {
                line.push(if is_left {
                    format!("{cell:width$}")
                } else {
                    format!("{cell:>width$}")
                });
            }
        };
        if !self.rows.is_empty() {
            add(
                [String::new()]
                    .into_iter()
                    .chain(rows.iter().map(|at| name(&self.rows, at)))
                    .collect(),
                true,
            );
        }
        for (index, column) in columns.iter().enumerate() {
            let head =
                if self.columns.is_empty() { String::new() } else { name(&self.columns, column) };
            let cells = matrix.slice((.., index))?.cells()?.into_iter().zip(&rows);
            let cells =
                cells.map(|(cell, row)| if row.and(*column).is_some() { cell } else { GAP.into() });
            add([head].into_iter().chain(cells).collect(), false);
        }
        let lines = lines.iter().skip(self.columns.is_empty().into()).map(|cells| cells.join("  "));
        Ok(lines.collect::<Vec<_>>().join("\n"))
    }
}
