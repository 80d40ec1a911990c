//! A source as its author wrote it, so that errors point at the author's own line and column.

use naga::valid::{Capabilities, ModuleInfo, ValidationError, ValidationFlags, Validator};
use naga::{Module, Span, WithSpan};

use crate::error::{Error, Result};
use crate::explain::{explain, variable_of};
use crate::standard;

/// naga's directives change between its versions, so no source has to state them.
const DIRECTIVES: &str = "enable f16, wgpu_f64;";

/// How many characters an error quotes on either side of its place.
const QUOTED: usize = 80;

/// What a kernel may use beyond the core of WGSL.
pub(crate) const SUBSET: Capabilities = Capabilities::FLOAT64
    .union(Capabilities::SHADER_INT64)
    .union(Capabilities::SHADER_FLOAT16)
    .union(Capabilities::SUBGROUP)
    .union(Capabilities::SUBGROUP_BARRIER);

#[derive(Clone, Debug)]
pub(crate) struct Text {
    pub(crate) source: String,
    /// The bytes that the parser saw before the source.
    offset: usize,
}

impl Text {
    /// Parses `source` between two pieces of our own.
    pub(crate) fn parse(before: &str, source: &str, after: &str) -> Result<(Self, Module)> {
        let text = Self { source: source.into(), offset: DIRECTIVES.len() + before.len() };
        let whole = format!("{DIRECTIVES}{before}{}\n{after}", standard::directives(source));
        match naga::front::wgsl::parse_str(&whole) {
            Ok(mut module) => {
                standard::lanes(&mut module);
                Ok((text, module))
            }
            Err(error) => {
                let (span, label) = error.labels().next().unwrap_or_default();
                let label = Some(label).filter(|label| !error.message().contains(label));
                let parts = [error.message()].into_iter().chain(label).chain(error.notes());
                Err(text.locate(Error::invalid(parts.collect::<Vec<_>>().join("; ")), span))
            }
        }
    }

    pub(crate) fn validate(&self, module: &Module, allowed: Capabilities) -> Result<ModuleInfo> {
        Validator::new(ValidationFlags::all(), allowed).validate(module).map_err(|error| {
            self.locate(
                Error::invalid(explain(module, error.as_inner())),
                self.blame(module, &error),
            )
        })
    }

    /// [`Self::validate`] within the [`SUBSET`], telling what is wrong from what is only beyond it.
    pub(crate) fn validate_subset(&self, module: &Module) -> Result<ModuleInfo> {
        self.validate(module, SUBSET).or_else(|beyond| {
            self.validate(module, Capabilities::all())?;
            let message = format!("{beyond}\nKernels cannot use this extension of WGSL.");
            Err(Error::unsupported(message))
        })
    }

    /// Says `what` of the first place that needs more than is `allowed`.
    pub(crate) fn refuse_beyond(
        &self,
        module: &Module,
        allowed: Capabilities,
        what: &str,
    ) -> Result<ModuleInfo> {
        Validator::new(ValidationFlags::all(), allowed)
            .validate(module)
            .map_err(|error| self.locate(Error::unsupported(what), self.blame(module, &error)))
    }

    /// The innermost place of an error that lies in the source. naga gives none for a type or for an
    /// entry point as a whole, so a variable of the type or the function's name stands in.
    fn blame(&self, module: &Module, error: &WithSpan<ValidationError>) -> Span {
        let is_own = |span: &Span| {
            span.to_range().is_some_and(|range| range.start <= self.offset + self.source.len())
        };
        let stand_in = || match error.as_inner() {
            ValidationError::Type { handle, .. } => variable_of(module, *handle),
            ValidationError::EntryPoint { name, .. } => {
                let start = self.offset + self.source.find(&format!("fn {name}("))? + "fn ".len();
                Some(Span::from(start..start + name.len()))
            }
            _ => None,
        };
        error
            .spans()
            .map(|context| context.0)
            .filter(is_own)
            .last()
            .or_else(stand_in)
            .unwrap_or_default()
    }

    /// The line and the column of `span`, counted from 1, and its offset in the source.
    fn place(&self, span: Span) -> Option<(usize, usize, usize)> {
        let start = span.to_range()?.start.checked_sub(self.offset)?;
        let before = self.source.get(..start.min(self.source.trim_end().len()))?;
        let column = before.rsplit('\n').next()?.chars().count();
        Some((before.matches('\n').count() + 1, column + 1, before.len()))
    }

    pub(crate) fn line(&self, span: Span) -> Option<usize> {
        self.place(span).map(|(line, ..)| line)
    }

    /// `error` at `span`, with that line quoted and the span underlined.
    pub(crate) fn locate(&self, error: Error, span: Span) -> Error {
        let Some((line, column, start)) = self.place(span) else { return error };
        let whole = self.source.lines().nth(line - 1).unwrap_or_default();
        let indent = whole.chars().take(column - 1).take_while(|c| c.is_whitespace()).count();
        let skipped = indent.max(column.saturating_sub(QUOTED));
        let quoted: String = whole.chars().skip(skipped).take(2 * QUOTED).collect();
        let bytes = span.to_range().map_or(0, |range| range.len());
        let marked = self.source[start..].char_indices();
        let width = marked.take_while(|&(at, c)| at < bytes && c != '\n').count().clamp(1, QUOTED);
        let (gap, marks) = (" ".repeat(column - 1 - skipped), "^".repeat(width));
        Error {
            message: format!("{line}:{column}: {error}\n    {quoted}\n    {gap}{marks}"),
            ..error
        }
    }
}
