//! Recognises loops that plainly end. They need no counter, which would keep a compiler from
//! unrolling them.

use naga::{BinaryOperator as B, Block, Expression, Handle, Literal, LocalVariable, Statement};

use crate::Id;
use crate::rewrite::Body;

type Local = Handle<LocalVariable>;

/// Whether this is a `for` loop whose counter only its last clause changes, in steps that must
/// bring it past the bound without wrapping.
pub(super) fn ends(body: &Body, inner: &Block, continuing: &Block) -> bool {
    let counted = || {
        let Statement::If { condition, accept, reject } = effects(inner).next()? else {
            return None;
        };
        let [Statement::Store { pointer, value }] = effects(continuing).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (counter, (tested, test, bound)) =
            (local(body, *pointer)?, operation(body, *condition)?);
        let (stepped, step, by) = operation(body, *value)?;
        let leaves = accept.is_empty() && matches!(reject[..], [Statement::Break]);
        let is_own = tested == counter && stepped == counter && !writes(body, inner, counter);
        let (by, bound) = (integer(body, by)?.0, integer(body, bound));
        let passes = match (test, step) {
            (B::Less, B::Add) | (B::Greater, B::Subtract) if by == 1 => true,
            (B::Less | B::LessEqual, B::Add) => {
                by > 0 && bound.is_some_and(|(it, _, most)| it + by <= most)
            }
            (B::Greater | B::GreaterEqual, B::Subtract) => {
                by > 0 && bound.is_some_and(|(it, least, _)| it - by >= least)
            }
            (B::Greater, B::ShiftRight) => (1..32).contains(&by) && bound?.0 >= 0,
            (B::Greater, B::Divide) => by > 1 && bound?.0 >= 0,
            _ => false,
        };
        // The step must be of the counter's value in this turn, and not of one from before the loop.
        let is_fresh = |block: &Block, id: Id| {
            let Expression::Binary { left, .. } = body.old.expressions[id] else { return false };
            block.iter().any(
                |it| matches!(it, Statement::Emit(range) if range.clone().any(|id| id == left)),
            )
        };
        Some(
            leaves
                && is_own
                && passes
                && is_fresh(inner, *condition)
                && is_fresh(continuing, *value),
        )
    };
    counted().unwrap_or(false)
}

fn effects(block: &Block) -> impl Iterator<Item = &Statement> {
    block.iter().filter(|statement| !matches!(statement, Statement::Emit(_)))
}

fn local(body: &Body, pointer: Id) -> Option<Local> {
    match body.old.expressions[pointer] {
        Expression::LocalVariable(local) => Some(local),
        _ => None,
    }
}

/// `variable op operand`, for an integer variable.
fn operation(body: &Body, id: Id) -> Option<(Local, B, Id)> {
    let Expression::Binary { op, left, right } = body.old.expressions[id] else { return None };
    let Expression::Load { pointer } = body.old.expressions[left] else { return None };
    Some((local(body, pointer)?, op, right))
}

/// A constant integer, with the least and the greatest value of its type.
fn integer(body: &Body, id: Id) -> Option<(i64, i64, i64)> {
    let module = &body.rewriter.from.module;
    let mut expression = &body.old.expressions[id];
    while let Expression::Constant(constant) = *expression {
        expression = &module.global_expressions[module.constants[constant].init];
    }
    match *expression {
        Expression::Literal(Literal::U32(value)) => Some((value.into(), 0, u32::MAX.into())),
        Expression::Literal(Literal::I32(value)) => {
            Some((value.into(), i32::MIN.into(), i32::MAX.into()))
        }
        _ => None,
    }
}

/// Whether `block` stores to `variable`, or lends it to a function.
fn writes(body: &Body, block: &Block, variable: Local) -> bool {
    let is_it = |id: &Id| local(body, *id) == Some(variable);
    block.iter().any(|statement| match statement {
        Statement::Store { pointer, .. } => is_it(pointer),
        Statement::Call { arguments, .. } => arguments.iter().any(is_it),
        Statement::Block(block) => writes(body, block, variable),
        Statement::If { accept: a, reject: b, .. }
        | Statement::Loop { body: a, continuing: b, .. } => {
            writes(body, a, variable) || writes(body, b, variable)
        }
        Statement::Switch { cases, .. } => {
            cases.iter().any(|case| writes(body, &case.body, variable))
        }
        _ => false,
    })
}
