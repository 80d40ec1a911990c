//! Statements. Each takes the lanes that reach it, and leaves those that go on behind it.

use std::mem::take;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use naga::{AtomicFunction, Block, ScalarKind, Statement, SwitchCase, SwitchValue, TypeInner};

use super::value::Value;
use super::{Frame, Machine};
use crate::Id;
use crate::layout::scalars;

/// Adds lanes that arrive by another path. Lanes are kept in order.
fn rejoin(active: &mut Vec<usize>, others: Vec<usize>) {
    if !others.is_empty() {
        active.extend(others);
        active.sort_unstable();
    }
}

/// Takes out the lanes that are `chosen`.
fn split(active: &mut Vec<usize>, chosen: impl Fn(usize) -> bool) -> Vec<usize> {
    active.extract_if(.., |lane| chosen(*lane)).collect()
}

impl Machine<'_> {
    pub(super) fn block(&mut self, frame: &mut Frame, block: &Block, active: &mut Vec<usize>) {
        for statement in block {
            if active.is_empty() {
                break;
            }
            if let Some((id, value)) = self.statement(frame, statement, active) {
                frame.values[id.index()] = Some(Rc::new(value));
            }
        }
    }

    /// Gives the statement's result, if it has one.
    fn statement(
        &mut self,
        frame: &mut Frame,
        statement: &Statement,
        active: &mut Vec<usize>,
    ) -> Option<(Id, Value)> {
        match *statement {
            Statement::Emit(ref range) => {
                for id in range.clone() {
                    frame.values[id.index()] = Some(Rc::new(self.evaluate(frame, id, active)));
                }
            }
            Statement::Block(ref block) => self.block(frame, block, active),
            Statement::If { condition, ref accept, ref reject } => {
                let mut taken = self.those_with(frame, condition, active);
                self.block(frame, accept, &mut taken);
                self.block(frame, reject, active);
                rejoin(active, taken);
            }
            Statement::Switch { selector, ref cases } => {
                self.switch(frame, selector, cases, active)
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                let outer = (take(&mut frame.broke), take(&mut frame.continued));
                while !active.is_empty() {
                    self.block(frame, body, active);
                    rejoin(active, take(&mut frame.continued));
                    self.block(frame, continuing, active);
                    if let Some(condition) = break_if.filter(|_| !active.is_empty()) {
                        let leaving = self.those_with(frame, condition, active);
                        frame.broke.extend(leaving);
                    }
                }
                rejoin(active, take(&mut frame.broke));
                (frame.broke, frame.continued) = outer;
            }
            Statement::Break => frame.broke.append(active),
            Statement::Continue => frame.continued.append(active),
            Statement::Return { value } => {
                if let Some(value) = value.map(|id| self.value(frame, id)) {
                    let empty = || Value::new(value.components(), self.lanes, 0..0, |_, _| 0);
                    frame.result.get_or_insert_with(empty).merge(&value, active);
                }
                active.clear();
            }
            Statement::ControlBarrier(_) => {}
            Statement::Store { pointer, value } => {
                let (ty, pointer, value) = (
                    self.type_of(frame, value),
                    self.value(frame, pointer),
                    self.value(frame, value),
                );
                self.store(&pointer, &ty, &value, active);
            }
            Statement::Atomic { pointer, fun, value, result } => {
                let outcome = self.atomic(frame, pointer, fun, value, active);
                return result.zip(Some(outcome));
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                let pointer = self.value(frame, pointer);
                return Some((result, self.load(&pointer, &self.type_of(frame, result), active)));
            }
            Statement::Call { function, ref arguments, result } => {
                let arguments = arguments.iter().map(|&id| self.value(frame, id)).collect();
                return result.zip(self.call(function.index(), arguments, active.clone()));
            }
            _ => return Some(self.subgroup_operation(frame, statement, active)),
        }
        None
    }

    /// Takes out the lanes in which `condition` holds.
    fn those_with(
        &mut self,
        frame: &mut Frame,
        condition: Id,
        active: &mut Vec<usize>,
    ) -> Vec<usize> {
        let condition = self.value(frame, condition);
        split(active, |lane| condition.at(0, lane) != 0)
    }

    fn switch(
        &mut self,
        frame: &mut Frame,
        selector: Id,
        cases: &[SwitchCase],
        active: &mut Vec<usize>,
    ) {
        let (selector, outer) = (self.value(frame, selector), take(&mut frame.broke));
        let label = |lane| {
            let bits = selector.at(0, lane) as u32;
            let is_own = |label: &SwitchValue| {
                [SwitchValue::U32(bits), SwitchValue::I32(bits as i32)].contains(label)
            };
            cases.iter().map(|case| case.value).find(is_own).unwrap_or(SwitchValue::Default)
        };
        let mut inside = Vec::new();
        for case in cases {
            rejoin(&mut inside, split(active, |lane| label(lane) == case.value));
            self.block(frame, &case.body, &mut inside);
            if !case.fall_through {
                frame.broke.append(&mut inside);
            }
        }
        rejoin(active, std::mem::replace(&mut frame.broke, outer));
    }

    pub(super) fn store(&self, pointer: &Value, ty: &TypeInner, value: &Value, active: &[usize]) {
        for (component, (offset, scalar)) in
            scalars(&self.shader.module.types, ty).into_iter().enumerate()
        {
            for &lane in active {
                self.memory.write(
                    pointer.at(0, lane) + u64::from(offset),
                    scalar.width,
                    lane,
                    value.at(component, lane),
                );
            }
        }
    }

    /// The old value and, after a comparison, whether it was replaced.
    fn atomic(
        &mut self,
        frame: &mut Frame,
        pointer: Id,
        function: AtomicFunction,
        value: Id,
        active: &[usize],
    ) -> Value {
        use AtomicFunction as A;
        let signed = self.type_of(frame, value).scalar_kind() == Some(ScalarKind::Sint);
        let rank = |bits: &u32| bits ^ u32::from(signed) << 31;
        let (pointer, value) = (self.value(frame, pointer), self.value(frame, value));
        let expected = match function {
            A::Exchange { compare } => compare.map(|id| self.value(frame, id)),
            _ => None,
        };
        let mut replaced = vec![false; self.lanes];
        let components = 1 + usize::from(expected.is_some());
        Value::new(components, self.lanes, active.iter().copied(), |component, lane| {
            if component == 1 {
                return replaced[lane].into();
            }
            let operand = value.at(0, lane) as u32;
            let update = |old: u32| {
                let matches =
                    expected.as_ref().is_none_or(|expected| expected.at(0, lane) == old.into());
                matches.then_some(match function {
                    A::Add => old.wrapping_add(operand),
                    A::Subtract => old.wrapping_sub(operand),
                    A::And => old & operand,
                    A::InclusiveOr => old | operand,
                    A::ExclusiveOr => old ^ operand,
                    A::Min => std::cmp::min_by_key(old, operand, rank),
                    A::Max => std::cmp::max_by_key(old, operand, rank),
                    A::Exchange { .. } => operand,
                })
            };
            let outcome =
                self.memory.word(pointer.at(0, lane), lane).fetch_update(Relaxed, Relaxed, update);
            replaced[lane] = outcome.is_ok();
            outcome.unwrap_or_else(|old| old).into()
        })
    }
}
