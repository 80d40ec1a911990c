//! A source as its author wrote it, so that errors point at the author's own line and column.

use naga::valid::{Capabilities, ModuleInfo, ValidationError, ValidationFlags, Validator};
use naga::{Handle, Module, Span, Type, TypeInner, WithSpan};

use crate::error::{Error, Result, causes};
use crate::standard;

/// naga's directives change between its versions, so no source has to state them.
const DIRECTIVES: &str = "enable f16, wgpu_f64;";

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
            let innermost = place_of(module, &error);
            self.locate(Error::invalid(causes(error.as_inner())), innermost)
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
        Validator::new(ValidationFlags::all(), allowed).validate(module).map_err(|error| {
            let place = place_of(module, &error);
            self.locate(Error::unsupported(what), place)
        })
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
        let quoted: String = whole.chars().skip(indent).collect();
        let bytes = span.to_range().map_or(0, |range| range.len());
        let marked = self.source[start..].char_indices();
        let width = marked.take_while(|&(at, c)| at < bytes && c != '\n').count().max(1);
        let (gap, marks) = (" ".repeat(column - 1 - indent), "^".repeat(width));
        Error {
            message: format!("{line}:{column}: {error}\n    {quoted}\n    {gap}{marks}"),
            ..error
        }
    }
}

/// The innermost place of an error. A type has none of its own, so a variable of it stands in.
fn place_of(module: &Module, error: &WithSpan<ValidationError>) -> Span {
    let told = error.spans().last().map(|context| context.0);
    let (None, &ValidationError::Type { handle, .. }) = (told, error.as_inner()) else {
        return told.unwrap_or_default();
    };
    let globals = &module.global_variables;
    let mut variables: Vec<_> =
        globals.iter().map(|(it, global)| (global.ty, globals.get_span(it))).collect();
    for function in module
        .functions
        .iter()
        .map(|it| it.1)
        .chain(module.entry_points.iter().map(|it| &it.function))
    {
        let locals = &function.local_variables;
        variables.extend(locals.iter().map(|(it, local)| (local.ty, locals.get_span(it))));
    }
    variables.into_iter().find(|it| holds(module, it.0, handle)).map(|it| it.1).unwrap_or_default()
}

fn holds(module: &Module, outer: Handle<Type>, inner: Handle<Type>) -> bool {
    outer == inner
        || match &module.types[outer].inner {
            TypeInner::Array { base, .. } => holds(module, *base, inner),
            TypeInner::Struct { members, .. } => {
                members.iter().any(|member| holds(module, member.ty, inner))
            }
            _ => false,
        }
}
