//! Makes a user's code safe, and gives it one meaning on every driver.
//!
//! - An index past either end reaches the last element. A store or an atomic operation that such an
//!   index would send to a storage buffer does nothing, so a grid may overhang its tensors.
//! - Every loop ends, since compilers may assume so, and drop bounds checks on the strength of it.
//! - What naga or a driver gets wrong is said another way.

use naga::{
    AddressSpace, AtomicFunction, BinaryOperator as B, Expression, MathFunction, Scalar,
    ScalarKind, Statement, TypeInner, VectorSize,
};

use super::{expand, loops};
use crate::Id;
use crate::error::Result;
use crate::layout::{parts, scalar_name};
use crate::rewrite::{Body, Pass, rewrite};
use crate::shader::Shader;

const HELPERS: &str = include_str!("guard.wgsl");

/// Guards every function, or `only` one.
pub(crate) fn guard(shader: &Shader, only: Option<&str>) -> Result<Shader> {
    rewrite(shader, &Guard { only })
}

struct Guard<'a> {
    only: Option<&'a str>,
}

impl Guard<'_> {
    fn skips(&self, body: &Body) -> bool {
        let is_helper = !body.rewriter.from.has_guest();
        self.only.is_some_and(|name| body.old.name.as_deref() != Some(name) && !is_helper)
    }
}

impl Pass for Guard<'_> {
    fn expression(&self, body: &mut Body, old: Id) -> Result<Option<Id>> {
        if self.skips(body) {
            return Ok(None);
        }
        if let Some((base, index, length)) = access(body, old)? {
            let length = body.helper(HELPERS, "last_index", "", &[length])?;
            let (base, index) = (body.get(base)?, body.math(MathFunction::Min, &[index, length]));
            return Ok(Some(body.add(Expression::Access { base, index })));
        }
        let scalar = |id| body.type_of(id).scalar().unwrap_or(Scalar::BOOL);
        Ok(Some(match body.old.expressions[old] {
            // SPIR-V leaves a shift by the width or more undefined.
            Expression::Binary { op: op @ (B::ShiftLeft | B::ShiftRight), left, right } => {
                let (mask, operands) =
                    (8 * u32::from(scalar(left).width) - 1, body.typed(&[right])?);
                let masked =
                    |body: &mut Body, count: &[Id]| Ok(body.with_number(count[0], B::And, mask));
                let (left, count) =
                    (body.get(left)?, body.each_component(body.type_of(right), &operands, masked)?);
                body.binary(left, op, count)
            }
            Expression::Binary { op: B::Modulo, left, right }
                if scalar(left).kind == ScalarKind::Sint =>
            {
                let (prelude, operands) = (
                    format!("alias T = {};", scalar_name(scalar(left))),
                    body.typed(&[left, right])?,
                );
                body.each_component(body.type_of(old), &operands, |body, pair| {
                    body.helper(HELPERS, "remainder", &prelude, pair)
                })?
            }
            // naga's SPIR-V extends by the sign of the target, and not of the source.
            Expression::As { expr, target } if is_integer(target) && is_integer(scalar(expr)) => {
                let (kind, value) = (scalar(expr).kind, body.get(expr)?);
                let resized = body.convert(value, Scalar { kind, ..target });
                body.convert(resized, target)
            }
            Expression::Math { fun, arg, .. } if is_unreliable(fun, scalar(arg)) => {
                return expand::builtin(body, old);
            }
            _ => return Ok(None),
        }))
    }

    fn statement(&self, body: &mut Body, old: &Statement) -> Result<bool> {
        match *old {
            _ if self.skips(body) => return Ok(false),
            Statement::Store { pointer, .. } => return write_within(body, old, pointer, None),
            Statement::Atomic { pointer, result, .. } => {
                return write_within(body, old, pointer, result);
            }
            Statement::Call { ref arguments, .. } => call_with_copies(body, old, arguments)?,
            Statement::Loop { body: ref inner, ref continuing, break_if }
                if !loops::ends(body, inner, continuing) =>
            {
                let ty = body
                    .rewriter
                    .add_type(TypeInner::Vector { size: VectorSize::Bi, scalar: Scalar::U32 });
                let count = body.variable(ty);
                let inner = body.nested(|body| {
                    let condition = body.helper(HELPERS, "count_overflows", "", &[count])?;
                    body.push_if(condition, Statement::Break);
                    body.statements(inner)
                })?;
                let (continuing, break_if) =
                    (body.block(continuing)?, break_if.map(|id| body.get(id)));
                body.push(Statement::Loop {
                    body: inner,
                    continuing,
                    break_if: break_if.transpose()?,
                });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn is_integer(scalar: Scalar) -> bool {
    matches!(scalar.kind, ScalarKind::Sint | ScalarKind::Uint)
}

/// Vulkan has the functions on bits for 32 of them only, naga's `frexp` of an `f64` has an exponent
/// that Vulkan's has not, and lavapipe gets the sign of an integer wrong.
fn is_unreliable(function: MathFunction, operand: Scalar) -> bool {
    match function {
        MathFunction::Frexp => operand.width == 8,
        MathFunction::Sign => is_integer(operand),
        _ => is_integer(operand) && operand.width == 8,
    }
}

/// Whether `old` points to a part of a variable.
fn is_interior(body: &Body, old: Id) -> bool {
    body.type_of(old).pointer_space().is_some()
        && matches!(
            body.old.expressions[old],
            Expression::Access { .. } | Expression::AccessIndex { .. }
        )
}

/// naga's SPIR-V passes pointers only to whole variables, so a part is lent as a copy, and copied
/// back. WGSL forbids the aliasing that could tell the difference.
fn call_with_copies(body: &mut Body, old: &Statement, arguments: &[Id]) -> Result<()> {
    let mut lent = Vec::new();
    for &argument in arguments {
        if !is_interior(body, argument) {
            continue;
        }
        let ty = match *body.type_of(argument) {
            TypeInner::Pointer { base, .. } => body.rewriter.ty(base),
            _ => body.translated(&body.pointee(argument)),
        };
        let copy = match body.type_of(argument).pointer_space() {
            Some(AddressSpace::Private) => {
                let global = body.rewriter.add_variable("lent", AddressSpace::Private, None, ty);
                body.add(Expression::GlobalVariable(global))
            }
            _ => body.variable(ty),
        };
        let part = body.get(argument)?;
        let value = body.load(part);
        body.push(Statement::Store { pointer: copy, value });
        body.set(argument, copy);
        lent.push((argument, part, copy));
    }
    body.copy_statement(old)?;
    for (argument, part, copy) in lent.into_iter().rev() {
        let value = body.load(copy);
        body.push(Statement::Store { pointer: part, value });
        body.set(argument, part);
    }
    Ok(())
}

/// If `old` indexes where naga could not check it: the old base, the index as a `u32`, and the length.
fn access(body: &mut Body, old: Id) -> Result<Option<(Id, Id, Id)>> {
    let (base, index) = match body.old.expressions[old] {
        Expression::Access { base, index } => {
            let value = body.get(index)?;
            let index = match body.type_of(index).scalar_width() {
                Some(8) => {
                    let wide = body.convert(value, Scalar::U64);
                    body.helper(HELPERS, "narrow_index", "", &[wide])?
                }
                _ => body.convert(value, Scalar::U32),
            };
            (base, index)
        }
        Expression::AccessIndex { base, index } if parts(&body.pointee(base)).is_none() => {
            (base, body.number(index))
        }
        _ => return Ok(None),
    };
    let length = match parts(&body.pointee(base)) {
        Some(count) => body.number(count),
        None => {
            let array = body.get(base)?;
            body.add(Expression::ArrayLength(array))
        }
    };
    Ok(Some((base, index, length)))
}

/// Has a statement write to storage only if no index of `pointer` was clamped. If it does not, its
/// `result` is zero; or, for a comparison, a success, so that a loop that retries it ends.
fn write_within(
    body: &mut Body,
    old: &Statement,
    mut pointer: Id,
    result: Option<Id>,
) -> Result<bool> {
    if !matches!(body.type_of(pointer).pointer_space(), Some(AddressSpace::Storage { .. })) {
        return Ok(false);
    }
    let mut within = None;
    while let Expression::Access { base, .. } | Expression::AccessIndex { base, .. } =
        body.old.expressions[pointer]
    {
        if let Some((_, index, length)) = access(body, pointer)? {
            let fits = body.binary(index, B::Less, length);
            within = Some(within.map_or(fits, |all| body.binary(all, B::LogicalAnd, fits)));
        }
        pointer = base;
    }
    let Some(within) = within else { return Ok(false) };
    let kept = result.map(|result| {
        let ty = body.new_type(result);
        (result, body.variable(ty))
    });
    if let (
        Statement::Atomic { fun: AtomicFunction::Exchange { compare: Some(compare) }, .. },
        Some((result, pointer)),
    ) = (old, kept)
    {
        let (ty, outcome) = (body.new_type(result), vec![body.get(*compare)?, body.flag(true)]);
        let value = body.compose(ty, outcome);
        body.push(Statement::Store { pointer, value });
    }
    body.when(within, |body| {
        body.copy_statement(old)?;
        if let Some((result, pointer)) = kept {
            let value = body.get(result)?;
            body.push(Statement::Store { pointer, value });
        }
        Ok(())
    })?;
    if let Some((result, pointer)) = kept {
        let value = body.load(pointer);
        body.set(result, value);
    }
    Ok(true)
}
