//! Writes matrix arithmetic and most built-in functions in terms of the few that C and the
//! interpreter know.

use naga::{Expression, MathFunction as M, Scalar, TypeInner};

use super::matrices;
use crate::Id;
use crate::error::Result;
use crate::layout::{numeric_name, part, parts, scalar_name};
use crate::rewrite::{Body, Pass, rewrite};
use crate::shader::Shader;

const SCALARS: &str = include_str!("scalars.wgsl");
const VECTORS: &str = include_str!("vectors.wgsl");

pub(crate) fn expand(shader: &Shader) -> Result<Shader> {
    rewrite(shader, &Expand)
}

/// Whether there is nothing to expand.
pub(crate) fn is_expanded(shader: &Shader) -> bool {
    shader.functions().all(|(function, info)| {
        let inner = |id: Id| info[id].ty.inner_with(&shader.module.types);
        function.expressions.iter().all(|(id, expression)| match *expression {
            Expression::Math { fun, arg, .. } => is_basic(fun, inner(arg)),
            _ => !matches!(inner(id), TypeInner::Matrix { .. }),
        })
    })
}

/// Whether C and the interpreter have a function themselves.
fn is_basic(function: M, operand: &TypeInner) -> bool {
    const BASIC: &[M] = &[
        M::Abs,
        M::Min,
        M::Max,
        M::Clamp,
        M::Fma,
        M::Ceil,
        M::Floor,
        M::Round,
        M::Trunc,
        M::Sqrt,
        M::InverseSqrt,
        M::Ldexp,
        M::Exp,
        M::Exp2,
        M::Log,
        M::Log2,
        M::Pow,
        M::Sin,
        M::Cos,
        M::Tan,
        M::Asin,
        M::Acos,
        M::Atan,
        M::Atan2,
        M::Sinh,
        M::Cosh,
        M::Tanh,
        M::Asinh,
        M::Acosh,
        M::Atanh,
        M::Pack2x16float,
        M::Unpack2x16float,
    ];
    match function {
        M::CountLeadingZeros | M::CountOneBits => operand.scalar_width() == Some(4),
        _ => BASIC.contains(&function),
    }
}

struct Expand;

impl Pass for Expand {
    fn expression(&self, body: &mut Body, old: Id) -> Result<Option<Id>> {
        match matrices::arithmetic(body, old)? {
            None => builtin(body, old),
            done => Ok(done),
        }
    }
}

/// A call of the helper that has the name of a built-in function, unless that is a basic one.
pub(super) fn builtin(body: &mut Body, old: Id) -> Result<Option<Id>> {
    let Expression::Math { fun, arg, arg1, arg2, arg3 } = body.old.expressions[old] else {
        return Ok(None);
    };
    let (ty, result) = (body.type_of(arg), body.type_of(old));
    if is_basic(fun, ty) {
        return Ok(None);
    }
    let operands =
        body.typed(&[Some(arg), arg1, arg2, arg3].into_iter().flatten().collect::<Vec<_>>())?;
    let scalar = ty.scalar().unwrap_or(Scalar::U32);
    let (element, bits) = (scalar_name(scalar), 8 * scalar.width);
    let prelude =
        format!("alias T = {element}; alias Bits = u{}; const BITS = {bits}u;", bits.max(32));

    let mut name = format!("{fun:?}");
    let whole = match (fun, ty) {
        (M::Modf | M::Frexp, _) => {
            let member = |index| {
                let ty = part(body.old_types(), result, index).0;
                let prelude = format!(
                    "{prelude} alias Member = {};",
                    scalar_name(ty.scalar().unwrap_or(scalar))
                );
                body.each_component(&ty, &operands, |body, x| {
                    body.helper(SCALARS, &format!("{name}{index}"), &prelude, x)
                })
            };
            let (members, ty) = ((0..2).map(member).collect::<Result<_>>()?, body.new_type(old));
            return Ok(Some(body.compose(ty, members)));
        }
        (M::Length | M::Distance, TypeInner::Scalar(_)) => false,
        (M::Dot | M::Determinant, _) => {
            name += &parts(ty).unwrap_or_default().to_string();
            true
        }
        _ => VECTORS.contains(&format!("fn {name}(")),
    };
    if !whole {
        return body
            .each_component(result, &operands, |body, scalars| {
                body.helper(SCALARS, &name, &prelude, scalars)
            })
            .map(Some);
    }
    let prelude = format!("alias T = {element}; alias V = {};", numeric_name(ty));
    let arguments: Vec<Id> = operands.iter().map(|operand| operand.0).collect();
    body.helper(VECTORS, &name, &prelude, &arguments).map(Some)
}
