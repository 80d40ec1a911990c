//! Seeded properties: a table reads as what was saved, however it was saved, and damage never panics.

use super::{bits, read};
use crate::io::Csv;
use crate::testing::{Random, is_full};

impl Random {
    fn among<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// A number with its thousands parted by `gap`, and its value.
fn number(random: &mut Random, decimals: usize, mark: &str, gap: &str) -> (String, f64) {
    let size = 10f64.powf(9.0 * random.fraction() - 2.0);
    let (sign, plain) = (random.among(&["", "", "-"]), format!("{size:.decimals$}"));
    let (whole, fraction) = plain.split_at(plain.find('.').unwrap_or(plain.len()));
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    (
        format!("{sign}{}{}", groups.join(gap), fraction.replace('.', mark)),
        format!("{sign}{plain}").parse().unwrap(),
    )
}

/// A file, and the names and values that are in it.
fn saved(random: &mut Random) -> (Vec<u8>, Vec<String>, Vec<f64>) {
    let (delimiter, mark) = (random.among(&[",", ";", "\t", " "]), random.among(&[".", ","]));
    let gap = random.among(&["", "", "\u{a0}", if mark == "." { "," } else { "." }]);
    let (width, height, quotes_all) =
        (2 + random.below(5), 2 + random.below(12), random.below(4) == 0);
    let (has_header, text_at) = (random.below(4) > 0, random.below(3 * width));
    // `1,5 Köln 2,5` might as well be three cells between commas.
    let text_at = if delimiter == " " && [mark, gap].contains(&",") { usize::MAX } else { text_at };
    let line = |mut cells: Vec<String>, text: &str| {
        if text_at <= width {
            cells.insert(text_at, text.into());
        }
        let quoted = |cell: &String| {
            if quotes_all || cell.contains(delimiter) {
                format!("\"{cell}\"")
            } else {
                cell.clone()
            }
        };
        cells.iter().map(quoted).collect::<Vec<_>>().join(delimiter)
    };

    let (mut lines, mut names, mut values) = (Vec::new(), Vec::new(), Vec::new());
    if has_header {
        lines.extend(
            (random.below(3) == 0)
                .then(|| ["Readings of May".to_owned(), String::new()])
                .into_iter()
                .flatten(),
        );
        names = (0..width)
            .map(|at| format!("{}{at}", random.among(&["x", "Größe ", "a, b; c"])))
            .collect();
        lines.push(line(names.clone(), "site"));
    }
    for row in 0..height {
        // The first row leaves no doubt about the mark.
        let cell = |_| match random.below(8) {
            0 if row > 0 && delimiter != " " && values.len() % width > 0 => {
                (values.push(f64::NAN), String::new()).1
            }
            1 if row > 0 => {
                (values.push(f64::NAN), random.among(&["NA", "nan", "#N/A"]).to_owned()).1
            }
            _ => {
                let decimals = if row == 0 { 2 } else { random.among(&[0, 1, 3, 3, 12]) };
                let (text, value) = number(random, decimals, mark, gap);
                values.push(value);
                text
            }
        };
        let cells = (0..width).map(cell).collect();
        lines.push(line(cells, random.among(&["Köln", "2024-05-01", "St. Paul, MN"])));
        lines.extend((random.below(9) == 0).then(String::new));
    }

    let end = random.among(&["\n", "\r\n", "\r"]);
    let text = lines.join(end) + random.among(&[end, ""]);
    let marked = format!("\u{feff}{text}");
    let bytes = match random.below(5) {
        0 => marked.into(),
        1 => marked
            .encode_utf16()
            .flat_map(random.among(&[u16::to_le_bytes, u16::to_be_bytes]))
            .collect(),
        2 => text.chars().map(|letter| letter as u8).collect(),
        _ => text.into(),
    };
    (bytes, names, values)
}

fn seeds() -> std::ops::Range<u64> {
    0..if is_full() { 20_000 } else { 1500 }
}

#[test]
fn a_table_reads_as_it_was_saved() {
    for seed in seeds() {
        let (bytes, names, values) = saved(&mut Random::new(seed));
        let shown = String::from_utf8_lossy(&bytes).replace('\0', "");
        let got = read(&Csv::new(), &bytes)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{shown:?}"));
        assert_eq!((got.0, bits(&got.1)), (names, bits(&values)), "seed {seed}: {shown:?}");
    }
}

#[test]
fn a_damaged_table_is_read_or_refused() {
    let mut refusals = 0;
    for seed in seeds() {
        let random = &mut Random::new(seed);
        let mut bytes = saved(random).0;
        for _ in 0..1 + random.below(4) {
            let start = random.below(bytes.len());
            let end = bytes.len().min(start + random.among(&[0, 1, 1, 30]));
            bytes.splice(start..end, [random.among(b"\",;\t \r\n.-e7x#\xff")]);
        }
        match read(&Csv::new(), &bytes) {
            Ok((names, values, _)) => {
                assert!(!values.is_empty() && values.len() % names.len().max(1) == 0, "seed {seed}")
            }
            Err(error) => {
                assert_eq!(error.kind(), crate::ErrorKind::Format, "seed {seed}: {error}");
                refusals += 1;
            }
        }
    }
    assert!(refusals > seeds().end / 4);
}
