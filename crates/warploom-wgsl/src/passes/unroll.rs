//! Writes out each `for` loop whose turns are known, and works out the indices that follow from its counter.
//! NVIDIA's Vulkan driver keeps a large array in registers only if every index of it is a literal.

use naga::{BinaryOperator as B, Expression, Literal, Statement};

use super::loops::{self, Known, blocks, effects};
use crate::Id;
use crate::error::Result;
use crate::rewrite::{Body, Pass, rewrite};
use crate::shader::Shader;

/// A loop of more turns is left as it is.
const MOST_TURNS: usize = 72;

pub(crate) fn unroll(shader: &Shader) -> Result<Shader> {
    rewrite(shader, &Unroll)
}

struct Unroll;

impl Pass for Unroll {
    fn expression(&self, body: &mut Body, id: Id) -> Result<Option<Id>> {
        match body.old.expressions[id] {
            Expression::Binary { op, left, right } => {
                let (Some(Literal::U32(a)), Some(Literal::U32(b))) =
                    (literal(body, left)?, literal(body, right)?)
                else {
                    return Ok(None);
                };
                Ok(evaluate(a, op, b).map(|it| body.add(Expression::Literal(it))))
            }
            Expression::Select { condition, accept, reject } => {
                chosen(body, condition, accept, reject)?.map(|it| body.get(it)).transpose()
            }
            _ => Ok(None),
        }
    }

    fn statement(&self, body: &mut Body, old: &Statement) -> Result<bool> {
        // A branch that is never taken may have an index that is out of bounds.
        if let Statement::If { condition, accept, reject } = old
            && let Some(taken) = chosen(body, *condition, accept, reject)?
        {
            let block = body.block(taken)?;
            body.push(Statement::Block(block));
            return Ok(true);
        }
        // A loop's first effect is its test.
        let suits =
            |it: &Known| it.values.len() <= MOST_TURNS && !effects(it.inner).skip(1).any(leaves);
        loops::known(body, old)
            .filter(suits)
            .map_or(Ok(false), |it| write_out(body, it).map(|()| true))
    }
}

fn write_out(body: &mut Body, Known { counter, values, last, inner }: Known) -> Result<()> {
    let (expressions, variable) = (&body.old.expressions, Expression::LocalVariable(counter));
    let is_read = |it: &Expression| matches!(*it, Expression::Load { pointer } if expressions[pointer] == variable);
    let reads: Vec<_> = expressions.iter().filter(|it| is_read(it.1)).map(|it| it.0).collect();
    let test = inner.iter().position(|it| matches!(it, Statement::If { .. })).unwrap_or_default();
    for value in values {
        let value = body.add(Expression::Literal(Literal::U32(value)));
        let turn = body.once_more(&inner[test + 1..], &reads, value)?;
        body.push(Statement::Block(turn));
    }
    let (pointer, value) = (body.add(variable), body.add(Expression::Literal(Literal::U32(last))));
    body.push(Statement::Store { pointer, value });
    Ok(())
}

/// Whether it may end a turn of the loop that it is in.
fn leaves(statement: &Statement) -> bool {
    match statement {
        Statement::Break | Statement::Continue | Statement::Return { .. } => true,
        Statement::Loop { .. } => false,
        _ => blocks(statement).into_iter().flat_map(|it| it.iter()).any(leaves),
    }
}

/// What stands for `old`, if that is a literal.
fn literal(body: &mut Body, old: Id) -> Result<Option<Literal>> {
    let new = body.get(old)?;
    Ok(if let Expression::Literal(it) = body.new.expressions[new] { Some(it) } else { None })
}

fn chosen<T>(body: &mut Body, condition: Id, accept: T, reject: T) -> Result<Option<T>> {
    let Some(Literal::Bool(holds)) = literal(body, condition)? else { return Ok(None) };
    Ok(Some(if holds { accept } else { reject }))
}

fn evaluate(a: u32, op: B, b: u32) -> Option<Literal> {
    Some(match op {
        B::Add => Literal::U32(a.wrapping_add(b)),
        B::Subtract => Literal::U32(a.wrapping_sub(b)),
        B::Multiply => Literal::U32(a.wrapping_mul(b)),
        B::Divide => Literal::U32(a.checked_div(b)?),
        B::Modulo => Literal::U32(a.checked_rem(b)?),
        B::Less => Literal::Bool(a < b),
        B::Equal => Literal::Bool(a == b),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use crate::{Dialect, Shader};

    #[test]
    fn only_loops_of_known_turns_are_written_out() {
        let loops_and_stores = |code: &str| {
            let wgsl = format!(
                "@group(0) @binding(1) var<storage, read_write> x: array<u32>;
                 @compute @workgroup_size(1) fn main() {{ {code} }}"
            );
            let c =
                Shader::trusted(&wgsl).unwrap().unrolled().unwrap().to_c(Dialect::Cuda).unwrap();
            let kernel = &c[c.rfind("KERNEL").unwrap()..];
            (kernel.matches("for (;;)").count(), kernel.matches("77u").count())
        };
        for (code, want) in [
            (
                "for (var i = 0u; i < 3; i++) { for (var j = 1u; j < 6; j += 2) { x[i * j] = 77; } }",
                (0, 9),
            ),
            (
                "for (var i = 0u; i < x[0]; i++) { for (var j = 0u; j < 2; j++) { x[j] = 77; } }",
                (1, 2),
            ),
            ("for (var i = x[0]; i < 3; i++) { x[i] = 77; }", (1, 1)),
            ("for (var i = 0u; i < 3; i++) { if x[i] == 0 { break; } x[i] = 77; }", (1, 1)),
            ("if x[0] == 0 { for (var i = 0u; i < 3; i++) { x[i] = 77; } }", (0, 3)),
            (
                "while x[5] == 0 { if x[0] == 0 { for (var i = 0u; i < 3; i++) { x[i] = 77; } } }",
                (1, 3),
            ),
            ("var i = 0u; i = x[0]; for (; i < 3; i++) { x[i] = 77; }", (1, 1)),
            ("var i = 0u; while x[5] == 0 { for (; i < 3; i++) { x[i] = 77; } }", (2, 1)),
            ("for (var i = 0u; i < 1000; i++) { x[i] = 77; }", (1, 1)),
        ] {
            assert_eq!(loops_and_stores(code), want, "{code}");
        }
    }

    #[test]
    fn indices_become_literals_and_dead_branches_go() {
        let wgsl = "@group(0) @binding(1) var<storage, read_write> x: array<u32>;
            @compute @workgroup_size(1) fn main() {
                var own: array<u32, 2>;
                var i = 1u;
                let first = i;
                for (; i < 8; i += 2) {
                    if i < 4 { own[select(0, i / 3, i % 3 == 0)] = 100 * i + 1; x[first] = own[0]; }
                }
                x[0] = i;
            }";
        let c = Shader::trusted(wgsl).unwrap().unrolled().unwrap().to_c(Dialect::Cuda).unwrap();
        let kernel = &c[c.rfind("KERNEL").unwrap()..];
        let has = ["[0u] = 101u", "[1u] = 301u", "501u", "= 9u", "if ("]
            .map(|text| kernel.contains(text));
        assert_eq!(has, [true, true, false, true, false], "{kernel}");
    }
}
