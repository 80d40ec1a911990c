//! Constants. An array of them is a table in the device's memory, and not built by each thread.

use naga::proc::flatten_compose;
use naga::{Arena, Expression, TypeInner};

use super::{Printer, operator, types, untranslatable};
use crate::Id;
use crate::error::Result;
use crate::layout::parts;

impl Printer<'_> {
    /// A module-level expression, which naga has already evaluated.
    pub(super) fn constant(&mut self, id: Id) -> Result<String> {
        let (ir, expressions) = (self.ir, &self.ir.global_expressions);
        if let Some(table) = self.table(expressions, id) {
            return table;
        }
        let mut parts = Vec::new();
        match expressions[id] {
            Expression::Literal(literal) => return operator::literal(literal),
            Expression::Constant(constant) => return self.constant(ir.constants[constant].init),
            Expression::ZeroValue(ty) => return self.types.zero(ty),
            Expression::Splat { size, value } => parts.resize(size as usize, self.constant(value)?),
            Expression::Compose { ty, ref components } => {
                for &part in components {
                    let (value, inner) =
                        (self.constant(part)?, self.info[part].inner_with(&ir.types));
                    match ir.types[ty].inner {
                        TypeInner::Vector { .. } => parts.extend(types::components(value, inner)),
                        _ => parts.push(value),
                    }
                }
            }
            _ => return Err(untranslatable("a constant")),
        }
        self.types.compose(&self.info[id], parts)
    }

    /// The table that holds `id`, if that is an array of constants.
    pub(super) fn table(
        &mut self,
        expressions: &Arena<Expression>,
        id: Id,
    ) -> Option<Result<String>> {
        let Expression::Compose { ty, .. } = expressions[id] else { return None };
        let is_array = matches!(self.ir.types[ty].inner, TypeInner::Array { .. });
        let initializer = is_array.then(|| self.initializer(expressions, id))??;
        Some(self.types.table(ty, initializer))
    }

    /// `id` as C wants it outside a function, if it is constant.
    fn initializer(&self, expressions: &Arena<Expression>, id: Id) -> Option<String> {
        let (ir, part) = (self.ir, |id| self.initializer(expressions, id));
        match expressions[id] {
            Expression::Literal(literal) => operator::literal(literal).ok(),
            Expression::Constant(constant) => {
                self.initializer(&ir.global_expressions, ir.constants[constant].init)
            }
            Expression::ZeroValue(_) => Some("{0}".into()),
            Expression::Splat { size, value } => {
                Some(format!("{{{{{}}}}}", vec![part(value)?; size as usize].join(", ")))
            }
            Expression::Compose { ty, ref components } => {
                let (inner, flat) =
                    (&ir.types[ty].inner, flatten_compose(ty, components, expressions, &ir.types));
                let given: Vec<String> = match inner {
                    TypeInner::Vector { .. } => flat.map(part).collect::<Option<_>>()?,
                    _ => components.iter().copied().map(part).collect::<Option<_>>()?,
                };
                (parts(inner) == Some(given.len() as u32)).then(|| self.types.braces(inner, &given))
            }
            _ => None,
        }
    }
}
