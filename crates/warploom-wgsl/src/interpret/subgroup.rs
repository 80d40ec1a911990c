//! Subgroup operations, among the active lanes of each subgroup.

use naga::{
    BinaryOperator as B, CollectiveOperation, Direction, GatherMode, MathFunction, Scalar,
    Statement, SubgroupOperation as Op,
};

use super::value::Value;
use super::{Frame, Interpreter, Machine, scalar};
use crate::{Id, standard};

const WIDTH: usize = Interpreter::SUBGROUP_SIZE;

/// The active lanes of the subgroup of `lane`.
fn peers(active: &[usize], lane: usize) -> &[usize] {
    let start = |group| active.partition_point(|&other| other / WIDTH < group);
    &active[start(lane / WIDTH)..start(lane / WIDTH + 1)]
}

fn combine(op: Op, ty: Scalar, a: u64, b: u64) -> u64 {
    let op = match op {
        Op::Min => return scalar::math(MathFunction::Min, ty, [a, b, b]),
        Op::Max => return scalar::math(MathFunction::Max, ty, [a, b, b]),
        Op::Add => B::Add,
        Op::Mul => B::Multiply,
        Op::All | Op::And => B::And,
        Op::Any | Op::Or => B::InclusiveOr,
        Op::Xor => B::ExclusiveOr,
    };
    scalar::binary(op, ty, a, b)
}

impl Machine<'_> {
    pub(super) fn subgroup_operation(
        &mut self,
        frame: &mut Frame,
        statement: &Statement,
        active: &[usize],
    ) -> (Id, Value) {
        let lanes = self.lanes;
        let each = |components, scalar: &dyn Fn(usize, usize) -> u64| {
            Value::new(components, lanes, active.iter().copied(), scalar)
        };
        match *statement {
            Statement::SubgroupBallot { result, predicate } => {
                let predicate = predicate.map(|id| self.value(frame, id));
                let vote = |&lane: &usize| {
                    predicate.as_ref().map_or(1, |it| it.at(0, lane)) << (lane % WIDTH)
                };
                (
                    result,
                    each(4, &|at, lane| {
                        if at == 0 { peers(active, lane).iter().map(vote).sum() } else { 0 }
                    }),
                )
            }
            Statement::SubgroupGather { mode, argument, result } => {
                let (value, source) =
                    (self.value(frame, argument), self.sources(frame, mode, active));
                (
                    result,
                    each(value.components(), &|at, lane| value.at(at, source.at(0, lane) as usize)),
                )
            }
            Statement::SubgroupCollectiveOperation { op, collective_op, argument, result } => {
                let (value, ty) = (self.value(frame, argument), self.scalar_of(frame, argument));
                let total = |at, lane| {
                    let counted =
                        peers(active, lane).iter().filter(|&&other| match collective_op {
                            CollectiveOperation::Reduce => true,
                            CollectiveOperation::InclusiveScan => other <= lane,
                            CollectiveOperation::ExclusiveScan => other < lane,
                        });
                    let total = counted
                        .map(|&other| value.at(at, other))
                        .reduce(|a, b| combine(op, ty, a, b));
                    total.unwrap_or_else(|| {
                        scalar::convert(Scalar::BOOL, ty, (op == Op::Mul).into())
                    })
                };
                (result, each(value.components(), &total))
            }
            _ => unreachable!("an expanded shader has no other statement"),
        }
    }

    /// The lane that each lane reads from.
    fn sources(&mut self, frame: &mut Frame, mut mode: GatherMode, active: &[usize]) -> Value {
        use GatherMode as G;
        let operand = standard::operand(&mut mode).map(|id| self.value(frame, *id));
        Value::new(1, self.lanes, active.iter().copied(), |_, lane| {
            let operand = operand.as_ref().map_or(0, |operand| operand.at(0, lane) as usize);
            let source = match mode {
                G::BroadcastFirst => peers(active, lane)[0],
                G::Broadcast(_) | G::Shuffle(_) => operand,
                G::ShuffleDown(_) => lane.wrapping_add(operand),
                G::ShuffleUp(_) => lane.wrapping_sub(operand),
                G::ShuffleXor(_) => lane ^ operand,
                G::QuadSwap(Direction::X) => lane ^ 1,
                G::QuadSwap(Direction::Y) => lane ^ 2,
                G::QuadSwap(Direction::Diagonal) => lane ^ 3,
                G::QuadBroadcast(_) => lane & !3 | operand & 3,
            };
            (lane / WIDTH * WIDTH + source % WIDTH) as u64
        })
    }
}
