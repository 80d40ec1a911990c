//! Writes subgroup operations in terms of a ballot and a shuffle, which every C dialect has.

use naga::{
    Barrier, CollectiveOperation, Direction, GatherMode as G, Scalar, Statement,
    SubgroupOperation as Op,
};

use crate::Id;
use crate::error::Result;
use crate::layout::scalar_name;
use crate::rewrite::{Body, Pass, rewrite};
use crate::shader::Shader;
use crate::uniformity::{Analysis, analyze};

const HELPERS: &str = include_str!("subgroups.wgsl");

pub(crate) fn shuffle(shader: &Shader) -> Result<Shader> {
    rewrite(shader, &Shuffle(analyze(&shader.module, &shader.info)))
}

struct Shuffle(Analysis);

impl Pass for Shuffle {
    fn statement(&self, body: &mut Body, old: &Statement) -> Result<bool> {
        let (Statement::SubgroupBallot { result, .. }
        | Statement::SubgroupGather { result, .. }
        | Statement::SubgroupCollectiveOperation { result, .. }) = *old
        else {
            return Ok(false);
        };
        // NVIDIA's threads need not meet again after a branch unless they are told to.
        if !self.0.is_divergent(body.old, result) {
            body.push(Statement::ControlBarrier(Barrier::SUB_GROUP));
        }
        let value = match *old {
            Statement::SubgroupBallot { predicate, .. } => {
                let always = body.flag(true);
                let predicate = predicate.map_or(Ok(always), |old| body.get(old))?;
                body.helper(HELPERS, "ballot", "", &[predicate])?
            }
            Statement::SubgroupGather { mode, argument, .. } => gather(body, mode, argument)?,
            Statement::SubgroupCollectiveOperation { op, collective_op, argument, .. } => {
                collect(body, op, collective_op, argument)?
            }
            _ => unreachable!("the statement has a result"),
        };
        body.set(result, value);
        Ok(true)
    }
}

/// Calls a helper on each component of `old`.
fn each(body: &mut Body, name: &str, prelude: &str, old: Id, lane: Option<Id>) -> Result<Id> {
    let ty = body.type_of(old);
    let prelude =
        format!("alias T = {}; {prelude}", scalar_name(ty.scalar().unwrap_or(Scalar::U32)));
    let operands = body.typed(&[old])?;
    body.each_component(ty, &operands, |body, value| {
        body.helper(HELPERS, name, &prelude, &[value, lane.as_slice()].concat())
    })
}

fn gather(body: &mut Body, mode: G, old: Id) -> Result<Id> {
    let (name, operand) = match mode {
        G::BroadcastFirst => return each(body, "from_first", "", old, None),
        G::Broadcast(lane) | G::Shuffle(lane) => ("from_lane", body.get(lane)?),
        G::ShuffleDown(delta) => ("from_above", body.get(delta)?),
        G::ShuffleUp(delta) => ("from_below", body.get(delta)?),
        G::ShuffleXor(mask) => ("from_across", body.get(mask)?),
        G::QuadBroadcast(lane) => ("from_quad", body.get(lane)?),
        G::QuadSwap(Direction::X) => ("from_across", body.number(1)),
        G::QuadSwap(Direction::Y) => ("from_across", body.number(2)),
        G::QuadSwap(Direction::Diagonal) => ("from_across", body.number(3)),
    };
    let operand = body.convert(operand, Scalar::U32);
    each(body, name, "", old, Some(operand))
}

fn collect(body: &mut Body, op: Op, collective: CollectiveOperation, old: Id) -> Result<Id> {
    let combined = match op {
        Op::All => return each(body, "all_agree", "", old, None),
        Op::Any => return each(body, "any_agrees", "", old, None),
        Op::Add => "a + b",
        Op::Mul => "a * b",
        Op::Min => "min(a, b)",
        Op::Max => "max(a, b)",
        Op::And => "a & b",
        Op::Or => "a | b",
        Op::Xor => "a ^ b",
    };
    let name = match collective {
        CollectiveOperation::Reduce => "reduction",
        CollectiveOperation::InclusiveScan => "inclusive_scan",
        CollectiveOperation::ExclusiveScan => "exclusive_scan",
    };
    let identity = u32::from(op == Op::Mul);
    let prelude = format!(
        "const IDENTITY = {identity}; fn combine(a: T, b: T) -> T {{ return {combined}; }}"
    );
    each(body, name, &prelude, old, None)
}
