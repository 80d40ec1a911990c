//! Errors that point into the expression.

use std::fmt;
use std::ops::Range;

use warploom::ErrorKind;

/// How many characters of the expression are shown on each side of an error's start.
const CONTEXT: usize = 50;

/// What is wrong with an expression. It prints with the place marked.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    kind: Option<ErrorKind>,
}

impl Error {
    /// That of the library's error behind it, if there is one, or `DType` for an argument of the wrong type.
    pub fn kind(&self) -> Option<ErrorKind> {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// A range of bytes in the expression.
pub(crate) type Span = Range<usize>;

/// An error on its way out. The innermost caller that knows a place supplies it.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) message: String,
    pub(crate) kind: Option<ErrorKind>,
    pub(crate) span: Option<Span>,
}

pub(crate) type Result<T> = std::result::Result<T, Fault>;

impl Fault {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: None, span: None }
    }

    pub(crate) fn at(mut self, span: &Span) -> Self {
        self.span.get_or_insert(span.clone());
        self
    }

    pub(crate) fn within(self, text: &str) -> Error {
        let span = self.span.unwrap_or(0..text.len());
        let (start, width) = (text[..span.start].chars().count(), text[span].chars().count());
        let skipped = start.saturating_sub(CONTEXT);
        let shown = text.chars().skip(skipped).take(2 * CONTEXT);
        let line: String = shown.map(|c| if c.is_whitespace() { ' ' } else { c }).collect();
        let marks = " ".repeat(start - skipped)
            + &"^".repeat(width.clamp(1, 2 * CONTEXT - (start - skipped)));
        Error { message: format!("{}\n    {line}\n    {marks}", self.message), kind: self.kind }
    }
}

/// For a call that no text made.
impl From<Fault> for Error {
    fn from(Fault { message, kind, .. }: Fault) -> Self {
        Self { message, kind }
    }
}

impl From<warploom::Error> for Fault {
    fn from(error: warploom::Error) -> Self {
        Self { kind: Some(error.kind()), ..Self::new(error.message()) }
    }
}

/// A hint at the one of `known` that `name` is probably a slip for, or else nothing.
pub(crate) fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let scored = known.into_iter().map(|known| {
        (strsim::damerau_levenshtein(&name.to_lowercase(), &known.to_lowercase()), known)
    });
    let nearest = scored.min().filter(|(distance, _)| *distance <= name.len().div_ceil(3));
    nearest.map(|(_, known)| format!("; did you mean {known:?}?")).unwrap_or_default()
}
