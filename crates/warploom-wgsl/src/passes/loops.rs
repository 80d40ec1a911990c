//! Recognises loops that plainly end. They need no counter, which would keep a compiler from
//! unrolling them.

use std::ops::RangeInclusive;

use naga::{BinaryOperator as B, Block, Expression, Handle, Literal, LocalVariable, Statement};

use crate::Id;
use crate::rewrite::Body;

type Local = Handle<LocalVariable>;

/// The clauses of `for (..; counter test bound; counter = counter step by)`.
struct Count {
    test: B,
    /// Unless it is only known at run time.
    bound: Option<Integer>,
    step: B,
    by: i64,
}

/// A constant, with the range of its type.
struct Integer {
    value: i64,
    range: RangeInclusive<i64>,
}

pub(super) fn ends(body: &Body, inner: &Block, continuing: &Block) -> bool {
    Count::of(body, inner, continuing).is_some_and(|count| count.ends())
}

impl Count {
    /// The clauses, if this is such a loop and nothing else changes its counter.
    fn of(body: &Body, inner: &Block, continuing: &Block) -> Option<Self> {
        let Statement::If { condition, accept, reject } = effects(inner).next()? else {
            return None;
        };
        let [Statement::Store { pointer, value }] = effects(continuing).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let counter = local(body, *pointer)?;
        let (test, bound) = operation(body, inner, counter, *condition)?;
        let (step, by) = operation(body, continuing, counter, *value)?;
        let leaves = accept.is_empty() && matches!(reject[..], [Statement::Break]);
        let count = Self { test, bound: integer(body, bound), step, by: integer(body, by)?.value };
        (leaves && !writes(body, inner, counter)).then_some(count)
    }

    /// Whether the steps must bring the counter past its bound, without wrapping.
    fn ends(&self) -> bool {
        let by = self.by;
        match (self.test, self.step, &self.bound) {
            (B::Less, B::Add, _) | (B::Greater, B::Subtract, _) if by == 1 => true,
            (B::Less | B::LessEqual, B::Add, Some(bound)) => {
                by > 0 && bound.range.contains(&(bound.value + by))
            }
            (B::Greater | B::GreaterEqual, B::Subtract, Some(bound)) => {
                by > 0 && bound.range.contains(&(bound.value - by))
            }
            (B::Greater, B::ShiftRight, Some(bound)) => (1..32).contains(&by) && bound.value >= 0,
            (B::Greater, B::Divide, Some(bound)) => by > 1 && bound.value >= 0,
            _ => false,
        }
    }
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

/// The rest of `counter op operand`, if `block` itself loads the counter: a value from before the
/// loop would never change.
fn operation(body: &Body, block: &Block, counter: Local, id: Id) -> Option<(B, Id)> {
    let Expression::Binary { op, left, right } = body.old.expressions[id] else { return None };
    let Expression::Load { pointer } = body.old.expressions[left] else { return None };
    let loads =
        |it: &Statement| matches!(it, Statement::Emit(range) if range.clone().any(|id| id == left));
    (local(body, pointer)? == counter && block.iter().any(loads)).then_some((op, right))
}

fn integer(body: &Body, id: Id) -> Option<Integer> {
    let module = &body.rewriter.from.module;
    let mut expression = &body.old.expressions[id];
    while let Expression::Constant(constant) = *expression {
        expression = &module.global_expressions[module.constants[constant].init];
    }
    match *expression {
        Expression::Literal(Literal::U32(value)) => {
            Some(Integer { value: value.into(), range: 0..=u32::MAX.into() })
        }
        Expression::Literal(Literal::I32(value)) => {
            Some(Integer { value: value.into(), range: i32::MIN.into()..=i32::MAX.into() })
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
