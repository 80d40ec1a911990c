//! The flags that say how tables are read.

use warploom::ErrorKind;
use warploom::io::{Csv, Decimal};

use crate::{Failure, Outcome};

#[derive(clap::Args, Default, PartialEq)]
#[group(id = "tables")]
#[command(next_help_heading = "Tables (what is not given is told from each file)")]
pub struct Options {
    /// The character between cells, or tab or space
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter)]
    delimiter: Option<char>,

    /// The mark before a number's fraction: point or comma
    #[arg(long, value_name = "MARK", value_parser = decimal)]
    decimal: Option<Decimal>,

    /// Whether a row of names comes before the numbers: yes or no
    #[arg(long, value_name = "YES|NO", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,

    /// The lines before the table, blank ones included
    #[arg(long, value_name = "LINES")]
    skip_rows: Option<usize>,

    /// One more spelling of a missing value, such as -999; it can be repeated
    #[arg(long, value_name = "CELL", allow_hyphen_values = true)]
    missing: Vec<String>,
}

fn delimiter(text: &str) -> Result<char, String> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        _ => text.parse().map_err(|_| "give one character, or tab or space".into()),
    }
}

fn decimal(text: &str) -> Result<Decimal, String> {
    match text {
        "point" | "." => Ok(Decimal::Point),
        "comma" | "," => Ok(Decimal::Comma),
        _ => Err("give point or comma".into()),
    }
}

impl Options {
    /// It is an error to give any when there is no table to read.
    pub fn reader(&self, has_table: bool) -> Outcome<Csv> {
        if !has_table && *self != Self::default() {
            return Err(Failure::Usage(
                "the flags for tables need an input that is a table".into(),
            ));
        }
        let mut reader = Csv::new().missing(&self.missing);
        reader = self.delimiter.into_iter().fold(reader, Csv::delimiter);
        reader = self.decimal.into_iter().fold(reader, Csv::decimal);
        reader = self.header.into_iter().fold(reader, Csv::header);
        Ok(self.skip_rows.into_iter().fold(reader, Csv::skip_rows))
    }
}

/// The reader's advice in terms of these flags.
pub fn flagged(message: &str) -> String {
    let options = ["delimiter", "decimal", "header", "skip_rows", "missing"];
    let flag = |text: String, name: &str| {
        text.replace(&format!("the option {name}"), &format!("--{}", name.replace('_', "-")))
    };
    options.into_iter().fold(message.into(), flag)
}

pub fn with_flags(error: warploom::Error) -> Failure {
    match error.kind() {
        ErrorKind::Argument => Failure::usage(error),
        _ => Failure::Work(flagged(error.message()).into()),
    }
}
