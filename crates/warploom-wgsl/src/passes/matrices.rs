//! Arithmetic on matrices, column by column.

use naga::{BinaryOperator as B, Expression, MathFunction, TypeInner};

use crate::Id;
use crate::error::Result;
use crate::layout::{part, parts};
use crate::rewrite::Body;

/// What stands for `old`, if it computes with a matrix.
pub(super) fn arithmetic(body: &mut Body, old: Id) -> Result<Option<Id>> {
    let is_matrix = |id| matches!(body.type_of(id), TypeInner::Matrix { .. });
    let count = |id| parts(body.type_of(id)).unwrap_or(0);
    let (result, size) = (body.type_of(old), count(old));
    let pieces: Vec<Id> = match body.old.expressions[old] {
        Expression::Binary { op, left, right } if is_matrix(left) || is_matrix(right) => {
            let (matrices, inner) = ([left, right].map(is_matrix), [left, right].map(count));
            let (a, b) = (body.get(left)?, body.get(right)?);
            if op == B::Multiply && matrices == [true, false] && inner[1] > 0 {
                return Ok(Some(combine(body, a, b, inner[0])));
            }
            let piece = |index| match (op, matrices) {
                (B::Multiply, [_, true]) if inner[0] > 0 => {
                    let column = body.part(b, index);
                    combine(body, a, column, inner[0])
                }
                _ => {
                    let [a, b] = [(a, matrices[0]), (b, matrices[1])]
                        .map(|(id, is_matrix)| if is_matrix { body.part(id, index) } else { id });
                    body.binary(a, op, b)
                }
            };
            (0..size).map(piece).collect()
        }
        Expression::Unary { op, expr } if is_matrix(expr) => {
            columns(body, expr, |expr| Expression::Unary { op, expr })?
        }
        Expression::As { expr, target } if is_matrix(expr) => {
            columns(body, expr, |expr| Expression::As { expr, target })?
        }
        Expression::Math { fun: MathFunction::Transpose, arg, .. } => {
            let (width, matrix) = (count(arg), body.get(arg)?);
            let ty = body.translated(&part(body.old_types(), result, 0).0);
            let row = |row| {
                let element = |column| {
                    let column = body.part(matrix, column);
                    body.part(column, row)
                };
                let elements = (0..width).map(element).collect();
                body.compose(ty, elements)
            };
            (0..size).map(row).collect()
        }
        _ => return Ok(None),
    };
    let ty = body.new_type(old);
    Ok(Some(body.compose(ty, pieces)))
}

fn columns(body: &mut Body, old: Id, apply: impl Fn(Id) -> Expression) -> Result<Vec<Id>> {
    let (matrix, count) = (body.get(old)?, parts(body.type_of(old)).unwrap_or(0));
    let column = |index| {
        let column = body.part(matrix, index);
        body.add(apply(column))
    };
    Ok((0..count).map(column).collect())
}

/// The sum of the products of the parts of `a` and `b`: a dot product, or a matrix times a vector.
fn combine(body: &mut Body, a: Id, b: Id, count: u32) -> Id {
    let term = |body: &mut Body, index| {
        let (a, b) = (body.part(a, index), body.part(b, index));
        body.binary(a, B::Multiply, b)
    };
    (1..count).fold(term(body, 0), |sum, index| {
        let next = term(body, index);
        body.binary(sum, B::Add, next)
    })
}
