//! Function bodies: one variable for each expression, and WGSL's control flow.

use std::fmt::Write;

use naga::proc::any_statement;
use naga::valid::FunctionInfo;
use naga::{
    AddressSpace, AtomicFunction, Barrier, Block, Expression, Function, Handle, Module, Statement,
    SwitchValue, TypeInner,
};

use super::{Printer, operator, types, untranslatable};
use crate::Id;
use crate::error::Result;

pub(super) struct FunctionPrinter<'a, 'p> {
    pub(super) module: &'p mut Printer<'a>,
    pub(super) function: &'a Function,
    pub(super) info: &'a FunctionInfo,
    /// Whether each expression has a variable yet.
    pub(super) held: Vec<bool>,
    /// Every variable is declared at the top, so that `goto` never skips a declaration.
    declarations: String,
    statements: String,
    depth: usize,
    /// For each enclosing loop, its label and whether a `continue` has jumped to it.
    loops: Vec<(usize, bool)>,
    labels: usize,
}

impl<'a, 'p> FunctionPrinter<'a, 'p> {
    /// The declarations and statements of `function`.
    pub(super) fn body(
        module: &'p mut Printer<'a>,
        function: &'a Function,
        info: &'a FunctionInfo,
    ) -> Result<String> {
        let mut printer = Self {
            module,
            function,
            info,
            held: vec![false; function.expressions.len()],
            declarations: String::new(),
            statements: String::new(),
            depth: 0,
            loops: Vec::new(),
            labels: 0,
        };
        for (handle, local) in function.local_variables.iter() {
            let ty = printer.module.types.name(local.ty)?;
            let name = types::identifier(&local.name, 'v', handle.index());
            let value = local.init.map_or(Ok("{0}".into()), |init| printer.value(init))?;
            let _ = writeln!(printer.declarations, "  {ty} {name} = {value};");
        }
        printer.block(&function.body)?;
        Ok(printer.declarations + &printer.statements)
    }

    fn line(&mut self, text: impl std::fmt::Display) {
        let _ = writeln!(self.statements, "{:1$}{text}", "", 2 * self.depth);
    }

    fn block(&mut self, block: &Block) -> Result<()> {
        self.depth += 1;
        block.iter().try_for_each(|statement| self.statement(statement))?;
        self.depth -= 1;
        Ok(())
    }

    /// Evaluates `value`, keeping it as the expression `result` if there is one.
    fn hold(&mut self, result: Option<Id>, value: String) -> Result<()> {
        let Some(id) = result else {
            self.line(format_args!("{value};"));
            return Ok(());
        };
        let ty = self.module.types.resolved(&self.info[id].ty)?;
        if !std::mem::replace(&mut self.held[id.index()], true) {
            let _ = writeln!(self.declarations, "  {ty} e{};", id.index());
        }
        self.line(format_args!("e{} = {value};", id.index()));
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        match *statement {
            Statement::Emit(ref range) => {
                for id in range.clone() {
                    // A table is named where it is used, since a variable would be a copy of it.
                    let is_table = self.module.table(&self.function.expressions, id).is_some();
                    if !self.is_pointer(id) && !is_table {
                        let value = self.expression(id)?;
                        self.hold(Some(id), value)?;
                    }
                }
            }
            Statement::Block(ref block) => self.block(block)?,
            Statement::If { condition, ref accept, ref reject } => {
                let condition = self.value(condition)?;
                self.line(format_args!("if ({condition}) {{"));
                self.block(accept)?;
                if !reject.is_empty() {
                    self.line("} else {");
                    self.block(reject)?;
                }
                self.line("}");
            }
            Statement::Switch { selector, ref cases } => {
                let selector = self.value(selector)?;
                self.line(format_args!("switch ({selector}) {{"));
                for case in cases {
                    match case.value {
                        SwitchValue::I32(value) => self.line(format_args!("case {value}:")),
                        SwitchValue::U32(value) => self.line(format_args!("case {value}u:")),
                        SwitchValue::Default => self.line("default:"),
                    }
                    self.block(&case.body)?;
                    self.line(if case.fall_through { "  ;" } else { "  break;" });
                }
                self.line("}");
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                self.repeat(body, continuing, break_if)?;
            }
            Statement::Break => self.line("break;"),
            Statement::Continue => {
                let (label, used) = self.loops.last_mut().expect("naga checks `continue`");
                *used = true;
                let label = *label;
                self.line(format_args!("goto next{label};"));
            }
            Statement::Return { value } => {
                let value = value.map(|value| self.value(value)).transpose()?;
                self.line(format_args!("return {};", value.unwrap_or_default()));
            }
            Statement::ControlBarrier(Barrier::SUB_GROUP) => self.line("subgroup_barrier();"),
            Statement::ControlBarrier(Barrier::STORAGE) => self.line("storage_barrier();"),
            Statement::ControlBarrier(_) => self.line("workgroup_barrier();"),
            Statement::Store { pointer, value } => {
                let is_seen = matches!(
                    self.inner(pointer).pointer_space(),
                    Some(AddressSpace::Storage { .. })
                );
                let (ty, place, value) =
                    (self.inner(value), self.accessed(pointer)?, self.value(value)?);
                // The padding of a struct may be elements of a user's tensor, which a store leaves alone.
                let parts = if is_seen && self.module.has_guest {
                    self.module.types.dense_parts(ty)
                } else {
                    vec![String::new()]
                };
                parts
                    .iter()
                    .for_each(|part| self.line(format_args!("{place}{part} = {value}{part};")));
            }
            Statement::Atomic { pointer, fun, value, result } => {
                self.atomic(pointer, fun, value, result)?
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                self.line("workgroup_barrier();");
                let place = self.accessed(pointer)?;
                self.hold(Some(result), place)?;
                self.line("workgroup_barrier();");
            }
            Statement::Call { function, ref arguments, result } => {
                let mut values = Vec::new();
                for &argument in arguments {
                    let address = if self.is_pointer(argument) { "&" } else { "" };
                    values.push(format!("{address}{}", self.value(argument)?));
                }
                let call = self.module.call(function, values)?;
                self.hold(result, call)?;
                // An entry point may have a whole workgroup pass over its call.
                let ir = self.module.ir;
                let is_entry =
                    ir.entry_points.iter().any(|it| std::ptr::eq(self.function, &it.function));
                if is_entry && self.depth > 1 && has_barrier(ir, function) {
                    self.line("REJOIN");
                }
            }
            Statement::CooperativeStore { target, ref data } => {
                let (sums, start, [row, column]) =
                    (self.value(target)?, self.value(data.pointer)?, self.strides(data)?);
                self.line(format_args!("matrix_store({sums}, &{start}, {row}, {column});"));
            }
            _ => return Err(untranslatable("a statement")),
        }
        Ok(())
    }

    fn atomic(
        &mut self,
        pointer: Id,
        function: AtomicFunction,
        value: Id,
        result: Option<Id>,
    ) -> Result<()> {
        let (name, place, value) =
            (operator::atomic(function), self.value(pointer)?, self.value(value)?);
        let (AtomicFunction::Exchange { compare: Some(compare) }, Some(result)) =
            (function, result)
        else {
            return self.hold(result, format!("{name}(&{place}, {value})"));
        };
        let (compare, TypeInner::Struct { members, .. }) =
            (self.value(compare)?, self.inner(result))
        else {
            unreachable!("naga checks the result of a comparison");
        };
        let parts = vec![format!("{name}(&{place}, {compare}, {value})"), "false".into()];
        let outcome = self.module.types.compose(&self.info[result].ty, parts)?;
        self.hold(Some(result), outcome)?;
        let [old, exchanged] =
            [0, 1].map(|index| format!("e{}.{}", result.index(), types::member(members, index)));
        self.line(format_args!("{exchanged} = {old} == {compare};"));
        Ok(())
    }

    /// Whether a loop starts by comparing with a constant.
    fn has_constant_bound(&self, body: &Block) -> bool {
        let expressions = &self.function.expressions;
        let first = body.iter().find(|statement| !matches!(statement, Statement::Emit(_)));
        let Some(&Statement::If { condition, .. }) = first else { return false };
        matches!(expressions[condition], Expression::Binary { right, .. }
            if matches!(expressions[right], Expression::Literal(_) | Expression::Constant(_)))
    }

    fn repeat(&mut self, body: &Block, continuing: &Block, break_if: Option<Id>) -> Result<()> {
        self.labels += 1;
        self.loops.push((self.labels, false));
        // Our kernels keep arrays in registers, which needs the loops over them unrolled.
        let unrolled = !self.module.has_guest && self.has_constant_bound(body);
        self.line(if unrolled { "UNROLLED for (;;) {" } else { "for (;;) {" });
        self.block(body)?;
        if let Some((label, true)) = self.loops.pop() {
            self.line(format_args!("next{label}:;"));
        }
        self.block(continuing)?;
        if let Some(condition) = break_if {
            let condition = self.value(condition)?;
            self.line(format_args!("  if ({condition}) break;"));
        }
        self.line("}");
        Ok(())
    }
}

/// Whether a function has its whole workgroup wait, so that all of its threads call it alike.
fn has_barrier(ir: &Module, function: Handle<Function>) -> bool {
    any_statement(&ir.functions[function].body, &mut |statement| match *statement {
        Statement::ControlBarrier(barrier) => barrier != Barrier::SUB_GROUP,
        Statement::WorkGroupUniformLoad { .. } => true,
        Statement::Call { function, .. } => has_barrier(ir, function),
        _ => false,
    })
}
