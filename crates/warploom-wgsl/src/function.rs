//! Function bodies: one variable for each expression, and WGSL's control flow.

use std::fmt::Write;

use naga::valid::FunctionInfo;
use naga::{Block, Expression, Function, Handle, Statement, SwitchValue};

use crate::module::Printer;
use crate::{Printed, Unsupported, operator, types};

pub(crate) struct FunctionPrinter<'a, 'p> {
    pub(crate) module: &'p mut Printer<'a>,
    pub(crate) function: &'a Function,
    pub(crate) info: &'a FunctionInfo,
    /// Whether each expression has a variable yet.
    pub(crate) held: Vec<bool>,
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
    pub(crate) fn body(
        module: &'p mut Printer<'a>,
        function: &'a Function,
        info: &'a FunctionInfo,
    ) -> Printed {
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
            let ty = printer.module.types.name(local.ty);
            let ty = ty.map_err(|e| e.at(function.local_variables.get_span(handle)))?;
            let name = types::identifier(&local.name, 'v', handle.index());
            let value = local.init.map_or(Ok("{}".into()), |init| printer.value(init))?;
            let _ = writeln!(printer.declarations, "  {ty} {name} = {value};");
        }
        printer.block(&function.body)?;
        Ok(printer.declarations + &printer.statements)
    }

    fn line(&mut self, text: impl std::fmt::Display) {
        let _ = writeln!(self.statements, "{:1$}{text}", "", 2 * self.depth);
    }

    fn block(&mut self, block: &Block) -> Printed<()> {
        self.depth += 1;
        for (statement, &span) in block.span_iter() {
            self.statement(statement).map_err(|e| e.at(span))?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// Evaluates `value`, keeping it as the expression `result` if there is one.
    fn hold(&mut self, result: Option<Handle<Expression>>, value: String) -> Printed<()> {
        let Some(id) = result else {
            self.line(format_args!("{value};"));
            return Ok(());
        };
        let ty = self.type_name(id).map_err(|e| e.at(self.function.expressions.get_span(id)))?;
        if !std::mem::replace(&mut self.held[id.index()], true) {
            let _ = writeln!(self.declarations, "  {ty} e{};", id.index());
        }
        self.line(format_args!("e{} = {value};", id.index()));
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Printed<()> {
        match *statement {
            Statement::Emit(ref range) => {
                for id in range.clone() {
                    if !self.is_pointer(id) {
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
            Statement::ControlBarrier(_) => self.line("__syncthreads();"),
            Statement::MemoryBarrier(_) => self.line("__threadfence_block();"),
            Statement::Store { pointer, value } => {
                let (place, value) = (self.value(pointer)?, self.value(value)?);
                self.line(format_args!("{place} = {value};"));
            }
            Statement::Atomic { pointer, ref fun, value, result } => {
                let (place, value) = (self.value(pointer)?, self.value(value)?);
                self.hold(result, format!("{}(&{place}, {value})", operator::atomic(fun)?))?;
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                self.line("__syncthreads();");
                let place = self.value(pointer)?;
                self.hold(Some(result), place)?;
                self.line("__syncthreads();");
            }
            Statement::Call { function, ref arguments, result } => {
                let mut values = Vec::new();
                for &argument in arguments {
                    let address = if self.is_pointer(argument) { "&" } else { "" };
                    values.push(format!("{address}{}", self.value(argument)?));
                }
                let call = self.module.call(function, values)?;
                self.hold(result, call)?;
            }
            _ => return Err(Unsupported::new("this statement")),
        }
        Ok(())
    }

    fn repeat(
        &mut self,
        body: &Block,
        continuing: &Block,
        break_if: Option<Handle<Expression>>,
    ) -> Printed<()> {
        self.labels += 1;
        self.loops.push((self.labels, false));
        self.line("for (;;) {");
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
