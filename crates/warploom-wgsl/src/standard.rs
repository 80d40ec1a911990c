//! Standard WGSL that naga does not take as it is.

use naga::{Arena, Block, Expression, GatherMode, Literal, Module, Span, Statement};

use crate::Id;

/// `source` without `enable subgroups`, which naga refuses although it has the functions. `f16` is
/// enabled anyway, and fills the place, so that every position is kept.
pub(crate) fn directives(source: &str) -> String {
    let (mut mended, mut start) = (source.to_owned(), 0);
    for statement in without_comments(source).split_inclusive(';') {
        if let (Some("enable"), Some(at)) =
            (statement.split_whitespace().next(), statement.find("subgroups"))
        {
            mended.replace_range(start + at..start + at + "subgroups".len(), "f16      ");
        }
        start += statement.len();
    }
    mended
}

/// The functions that `source` calls, and naga lacks.
pub(crate) fn functions(source: &str) -> &'static str {
    let code = without_comments(source);
    match code.contains("subgroupElect") && !code.contains("fn subgroupElect") {
        true => "fn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }",
        false => "",
    }
}

/// `source` with a space for each byte of a comment. Block comments nest.
pub(crate) fn without_comments(source: &str) -> String {
    let (mut code, mut depth) = (String::new(), 0);
    while let Some(next) = source[code.len()..].chars().next() {
        let rest = &source[code.len()..];
        let blanked = match rest.get(..2) {
            Some("//") if depth == 0 => rest.find('\n').unwrap_or(rest.len()),
            Some(mark @ ("/*" | "*/")) if mark == "/*" || depth > 0 => {
                depth += if mark == "/*" { 1 } else { -1 };
                2
            }
            _ if depth > 0 && next != '\n' => next.len_utf8(),
            _ => {
                code.push(next);
                0
            }
        };
        code.extend(std::iter::repeat_n(' ', blanked));
    }
    code
}

/// The lane that a subgroup operation reads from, or its distance.
pub(crate) fn operand(mode: &mut GatherMode) -> Option<&mut Id> {
    use GatherMode::{Broadcast, QuadBroadcast, Shuffle, ShuffleDown, ShuffleUp, ShuffleXor};
    match mode {
        Broadcast(id) | Shuffle(id) | ShuffleDown(id) | ShuffleUp(id) | ShuffleXor(id)
        | QuadBroadcast(id) => Some(id),
        _ => None,
    }
}

/// Makes a `u32` of a plain number that names a lane. naga makes an `i32` of it, and refuses that.
pub(crate) fn lanes(module: &mut Module) {
    let plain = module.functions.iter_mut().map(|(_, function)| function);
    for function in plain.chain(module.entry_points.iter_mut().map(|entry| &mut entry.function)) {
        lanes_in(&mut function.body, &mut function.expressions);
    }
}

fn lanes_in(block: &mut Block, expressions: &mut Arena<Expression>) {
    for statement in block.iter_mut() {
        match statement {
            Statement::Block(block) => lanes_in(block, expressions),
            Statement::If { accept: a, reject: b, .. }
            | Statement::Loop { body: a, continuing: b, .. } => {
                [a, b].into_iter().for_each(|block| lanes_in(block, expressions));
            }
            Statement::Switch { cases, .. } => {
                cases.iter_mut().for_each(|case| lanes_in(&mut case.body, expressions))
            }
            Statement::SubgroupGather { mode, .. } => {
                if let Some(id) = operand(mode)
                    && let Expression::Literal(Literal::I32(lane @ 0..)) = expressions[*id]
                {
                    *id = expressions
                        .append(Expression::Literal(Literal::U32(lane as u32)), Span::UNDEFINED);
                }
            }
            _ => {}
        }
    }
}
