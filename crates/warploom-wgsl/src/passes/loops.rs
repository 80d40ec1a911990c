//! Recognises loops that plainly end. They need no counter, which would keep a compiler from
//! unrolling them.

use std::iter::StepBy;
use std::ops::{Range, RangeInclusive};
use std::{ptr, slice};

use naga::{BinaryOperator as B, Block, Expression, Handle, Literal, LocalVariable, Statement};

use crate::Id;
use crate::rewrite::Body;

type Local = Handle<LocalVariable>;

/// The clauses of `for (..; counter test bound; counter = counter step by)`.
struct Count {
    counter: Local,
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

/// A `for` loop that counts a `u32` up from one constant to another.
pub(super) struct Known<'a> {
    pub(super) counter: Local,
    pub(super) values: StepBy<Range<u32>>,
    /// What the counter ends with.
    pub(super) last: u32,
    pub(super) inner: &'a Block,
}

/// The loop, if `statement` is such a one. Its first clause is a store just before it or, outside any other
/// loop, has become the counter's initial value.
pub(super) fn known<'a>(body: &Body, statement: &'a Statement) -> Option<Known<'a>> {
    let Statement::Loop { body: inner, continuing, break_if: None } = statement else {
        return None;
    };
    let count = Count::of(body, inner, continuing).filter(Count::ends)?;
    let Count { counter, test: B::Less, bound: Some(bound), step: B::Add, by } = count else {
        return None;
    };
    let start = match before(&body.old.body, statement) {
        Some(Statement::Store { pointer, value }) if local(body, *pointer) == Some(counter) => {
            *value
        }
        _ if is_untouched(body, &body.old.body, statement, counter) => {
            body.old.local_variables[counter].init?
        }
        _ => return None,
    };
    let start = integer(body, start).filter(|it| *it.range.start() == 0)?.value as u32;
    let values = (start..bound.value as u32).step_by(by as usize);
    Some(Known { counter, last: start + values.len() as u32 * by as u32, values, inner })
}

/// The effect before `goal` in its own block, which is within `block`.
fn before<'a>(block: &'a Block, goal: &Statement) -> Option<&'a Statement> {
    let own = effects(block).zip(effects(block).skip(1)).find(|pair| ptr::eq(pair.1, goal));
    own.map(|pair| pair.0)
        .or_else(|| block.iter().flat_map(blocks).find_map(|block| before(block, goal)))
}

/// The blocks of a statement.
pub(super) fn blocks(statement: &Statement) -> Vec<&Block> {
    match statement {
        Statement::Block(block) => vec![block],
        Statement::If { accept: a, reject: b, .. }
        | Statement::Loop { body: a, continuing: b, .. } => vec![a, b],
        Statement::Switch { cases, .. } => cases.iter().map(|case| &case.body).collect(),
        _ => Vec::new(),
    }
}

/// Whether `block` comes to `goal` outside any loop, and before anything that may change `variable`.
fn is_untouched(body: &Body, block: &[Statement], goal: &Statement, variable: Local) -> bool {
    match block.iter().find(|it| writes(body, slice::from_ref(it), variable)) {
        Some(first @ Statement::Loop { .. }) => ptr::eq(first, goal),
        first => first
            .into_iter()
            .flat_map(blocks)
            .any(|block| is_untouched(body, block, goal, variable)),
    }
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
        let count =
            Self { counter, test, bound: integer(body, bound), step, by: integer(body, by)?.value };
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

pub(super) fn effects(block: &Block) -> impl Iterator<Item = &Statement> {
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
fn writes(body: &Body, block: &[Statement], variable: Local) -> bool {
    let is_it = |id: &Id| local(body, *id) == Some(variable);
    block.iter().any(|statement| match statement {
        Statement::Store { pointer, .. } => is_it(pointer),
        Statement::Call { arguments, .. } => arguments.iter().any(is_it),
        _ => blocks(statement).into_iter().any(|block| writes(body, block, variable)),
    })
}
