//! The signs by which cells are told for names or units, and not for data.

use super::cell::Cell;
use super::dialect::Row;
use super::options::Decimal;

/// Those that take a prefix, and others.
const METRIC: &str =
    "m g s l L A V W J N K Pa Hz Wh eV mol M F H T S C B bar Ohm ohm \u{3a9} rad cal bit Sv Gy";
const PREFIXES: [&str; 12] = ["", "p", "n", "u", "\u{b5}", "\u{3bc}", "m", "c", "d", "h", "k", "M"];
const UNITS: &str = "% \u{2030} \u{b0} \u{b0}C \u{b0}F deg degC degF ppm ppb dB dBm rpm min h hr sec d days years yr in ft lb lbs oz \
                     mph psi atm mmHg GHz GB GPa counts a.u. AU UTC USD EUR GBP $ \u{20ac} \u{a3}";

/// How much a row with numbers looks like the columns' names.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Likeness {
    Unlike,
    Possible,
    Likely,
}

/// Whether a word is more likely a number with a slip or a remark in it than a name.
pub(super) fn is_mistyped(word: &str) -> bool {
    word.trim_start_matches(['-', '+', '.', '<', '>', '~'])
        .starts_with(|c: char| c.is_ascii_digit())
}

/// Such as `[any]`, `kg`, `m/s^2` or `hh:mm`.
pub(super) fn is_unit(text: &str) -> bool {
    let is_known = |part: &str| {
        let symbol = part.trim_end_matches(|c: char| c.is_numeric() || "^-\u{207b}".contains(c));
        let is_metric = |prefix| {
            symbol.strip_prefix(prefix).is_some_and(|base| METRIC.split(' ').any(|it| it == base))
        };
        part == "1"
            || UNITS.split(' ').any(|it| it == symbol)
            || PREFIXES.into_iter().any(is_metric)
    };
    let is_pattern = ["yy", "hh"].iter().any(|it| text.to_lowercase().contains(it));
    (text.starts_with(['[', '(']) && text.ends_with([']', ')']))
        || is_pattern
        || text.split(['/', '*', '\u{b7}', ' ']).all(is_known)
}

fn numbers(row: &Row) -> Vec<f64> {
    row.cells.iter().filter(|it| it.is_number()).map(|it| it.value(Decimal::Point)).collect()
}

/// Whether they are whole, and rise or fall.
fn are_in_steps(numbers: &[f64]) -> bool {
    numbers.iter().all(|it| it.fract() == 0.0)
        && (numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b))
}

fn are_years(numbers: &[f64]) -> bool {
    are_in_steps(numbers) && numbers.iter().all(|it| (1900.0..=2100.0).contains(it))
}

/// For such as `country,2019,2020`, `time,400,410`, `,0,1` or `"10","20"` above the `later` rows.
pub(super) fn numbers_as_names(row: &Row, later: &[Row], is_numeric: &[bool]) -> Likeness {
    let has_slip =
        row.cells.iter().zip(&row.texts).zip(is_numeric).any(|((cell, text), &is_numeric)| {
            is_numeric && *cell == Cell::Word && is_mistyped(text)
        });
    let Some(next) = later.first().filter(|_| !has_slip && row.cells.len() == is_numeric.len())
    else {
        return Likeness::Unlike;
    };
    let (own, has_corner) = (
        numbers(row),
        row.cells[0] == Cell::Empty && later.iter().all(|it| it.cells[0] != Cell::Empty),
    );
    let words = row.cells.iter().zip(is_numeric).filter(|it| *it.1 && *it.0 == Cell::Word).count();
    let is_full = row.filled() + usize::from(has_corner) == row.cells.len()
        && !row.cells.contains(&Cell::Missing);
    let counts = own.iter().zip(0..).all(|(own, at)| *own == f64::from(at));
    let is_axis = own.len() > 1 && (are_in_steps(&own) || own.is_sorted_by(|a, b| a < b));
    // Whole numbers in steps stand out above rows that all have fractions.
    let stands_out = are_in_steps(&own)
        && later.len() > 1
        && later.iter().all(|it| numbers(it).iter().any(|it| it.fract() != 0.0));

    let signs = [
        row.is_quoted && !later.iter().any(|it| it.is_quoted),
        words > own.len(),
        words > 0 && row.is_labelled() && is_axis,
        has_corner && (!is_numeric[0] || counts || (is_axis && are_in_steps(&own))),
        are_years(&own)
            && !later.iter().any(|it| are_years(&numbers(it)))
            && (own.len() > 1 || row.is_labelled()),
        stands_out && own.len() > 1 && (row.is_labelled() || (counts && own.len() > 2)),
    ];
    match is_full {
        true if signs.contains(&true) && next.has_number() => Likeness::Likely,
        true if has_corner || (own.len() > 1 && (counts || stands_out)) => Likeness::Possible,
        _ if words > own.len() => Likeness::Likely,
        _ => Likeness::Unlike,
    }
}
