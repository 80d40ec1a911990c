//! Copying one function.

use naga::proc::TypeResolution;
use naga::valid::FunctionInfo;
use naga::{
    AtomicFunction, Block, Expression, Function, Handle, LocalVariable, Span, Statement,
    SwitchCase, Type, TypeInner,
};

use super::{Pass, Rewriter};
use crate::error::{Error, Result};
use crate::layout::{Types, pointee};
use crate::{Id, standard};

/// A function being written. An `Id` is of the old function where a parameter is called `old`, and
/// otherwise of the new one.
pub(crate) struct Body<'a, 'r> {
    pub(crate) rewriter: &'r mut Rewriter<'a>,
    pub(super) pass: &'r dyn Pass,
    pub(crate) old: &'a Function,
    pub(crate) info: &'a FunctionInfo,
    pub(crate) new: Function,
    copies: Vec<Option<Id>>,
}

impl<'a, 'r> Body<'a, 'r> {
    /// An empty function.
    pub(crate) fn new(
        rewriter: &'r mut Rewriter<'a>,
        pass: &'r dyn Pass,
        old: &'a Function,
        info: &'a FunctionInfo,
    ) -> Self {
        let new = Function { name: old.name.clone(), ..Function::default() };
        Self { rewriter, pass, old, info, new, copies: vec![None; old.expressions.len()] }
    }

    pub(crate) fn copy(
        rewriter: &'r mut Rewriter<'a>,
        pass: &'r dyn Pass,
        old: &'a Function,
        info: &'a FunctionInfo,
    ) -> Result<Function> {
        let mut body = Self::new(rewriter, pass, old, info);
        (body.new.arguments, body.new.result) = (old.arguments.clone(), old.result.clone());
        let arguments = body.new.arguments.iter_mut().map(|argument| &mut argument.ty);
        for ty in arguments.chain(body.new.result.as_mut().map(|result| &mut result.ty)) {
            *ty = body.rewriter.ty(*ty);
        }
        for (_, local) in old.local_variables.iter() {
            let local = LocalVariable {
                name: local.name.clone(),
                ty: body.rewriter.ty(local.ty),
                init: None,
            };
            body.new.local_variables.append(local, Span::UNDEFINED);
        }
        // An initialiser must be constant, and what a pass makes of one need not be.
        for (handle, local) in old.local_variables.iter() {
            if let Some(init) = local.init {
                let (pointer, value) =
                    (body.add(Expression::LocalVariable(handle)), body.get(init)?);
                body.push(Statement::Store { pointer, value });
            }
        }
        body.statements(&old.body)?;
        Ok(body.new)
    }

    pub(crate) fn old_types(&self) -> &'a Types {
        &self.rewriter.from.module.types
    }

    pub(crate) fn type_of(&self, old: Id) -> &'a TypeInner {
        self.info[old].ty.inner_with(self.old_types())
    }

    /// The type of an old expression, or of what it points to.
    pub(crate) fn pointee(&self, old: Id) -> TypeInner {
        pointee(self.old_types(), self.type_of(old))
    }

    /// The new module's type for an old expression's.
    pub(crate) fn new_type(&mut self, old: Id) -> Handle<Type> {
        self.resolved(&self.info[old].ty)
    }

    pub(crate) fn resolved(&mut self, old: &TypeResolution) -> Handle<Type> {
        match old {
            TypeResolution::Handle(ty) => self.rewriter.ty(*ty),
            TypeResolution::Value(inner) => self.translated(inner),
        }
    }

    /// The new module's type for an old one that is not a struct.
    pub(crate) fn translated(&mut self, old: &TypeInner) -> Handle<Type> {
        let inner = self.rewriter.inner(old);
        self.rewriter.add_type(inner)
    }

    /// What stands for an old expression.
    pub(crate) fn get(&mut self, old: Id) -> Result<Id> {
        if let Some(new) = self.copies[old.index()] {
            return Ok(new);
        }
        let new = match self.pass.expression(self, old)? {
            Some(new) => new,
            None => self.copy_expression(old)?,
        };
        self.set(old, new);
        Ok(new)
    }

    pub(crate) fn set(&mut self, old: Id, new: Id) {
        self.copies[old.index()] = Some(new);
    }

    /// The same operation, on what stands for its operands.
    pub(crate) fn copy_expression(&mut self, old: Id) -> Result<Id> {
        use Expression as E;
        let mut new = self.old.expressions[old].clone();
        let mut operands: Vec<&mut Id> = Vec::new();
        match &mut new {
            E::Literal(literal) => *literal = self.rewriter.literal(*literal),
            E::Constant(constant) => *constant = self.rewriter.constant(*constant)?,
            E::GlobalVariable(global) => *global = self.rewriter.global(*global)?,
            E::CallResult(function) => *function = self.rewriter.function(self.pass, *function)?,
            E::FunctionArgument(_) | E::LocalVariable(_) | E::SubgroupBallotResult => {}
            E::ZeroValue(ty)
            | E::AtomicResult { ty, .. }
            | E::WorkGroupUniformLoadResult { ty }
            | E::SubgroupOperationResult { ty } => *ty = self.rewriter.ty(*ty),
            E::Compose { ty, components } => {
                *ty = self.rewriter.ty(*ty);
                operands.extend(components);
            }
            E::As { expr, target } => {
                *target = self.rewriter.scalar(*target);
                operands.push(expr);
            }
            E::Bitcast { expr, ty } => {
                *ty = self.rewriter.ty(*ty);
                operands.push(expr);
            }
            E::AccessIndex { base: a, .. }
            | E::Splat { value: a, .. }
            | E::Swizzle { vector: a, .. }
            | E::Load { pointer: a }
            | E::Unary { expr: a, .. }
            | E::Relational { argument: a, .. }
            | E::ArrayLength(a) => operands.push(a),
            E::Access { base: a, index: b } | E::Binary { left: a, right: b, .. } => {
                operands.extend([a, b])
            }
            E::Select { condition, accept, reject } => operands.extend([condition, accept, reject]),
            E::CooperativeLoad { data, .. } => {
                operands.extend([&mut data.pointer, &mut data.stride])
            }
            E::CooperativeMultiplyAdd { a, b, c } => operands.extend([a, b, c]),
            E::Math { arg, arg1, arg2, arg3, .. } => {
                // The result of `modf` or `frexp` is a type that the module must declare.
                self.new_type(old);
                operands.extend(
                    [Some(arg), arg1.as_mut(), arg2.as_mut(), arg3.as_mut()].into_iter().flatten(),
                );
            }
            _ => return Err(Error::unsupported("an expression is not supported in a kernel")),
        }
        for operand in operands {
            *operand = self.get(*operand)?;
        }
        Ok(self.add(new))
    }

    /// Copies old statements to the end of the block being written.
    pub(crate) fn statements(&mut self, old: &[Statement]) -> Result<()> {
        for statement in old {
            if !self.pass.statement(self, statement)? {
                self.copy_statement(statement)?;
            }
        }
        Ok(())
    }

    pub(crate) fn block(&mut self, old: &Block) -> Result<Block> {
        self.nested(|body| body.statements(old))
    }

    /// A block of old statements that may be copied again, since it forgets what stands for their expressions.
    /// In it, `value` stands for those of `fixed` that have not been copied before.
    pub(crate) fn once_more(
        &mut self,
        old: &[Statement],
        fixed: &[Id],
        value: Id,
    ) -> Result<Block> {
        let known = self.copies.clone();
        for id in fixed {
            self.copies[id.index()].get_or_insert(value);
        }
        let block = self.nested(|body| body.statements(old));
        self.copies = known;
        block
    }

    pub(crate) fn copy_statement(&mut self, old: &Statement) -> Result<()> {
        let new = match *old {
            Statement::Emit(ref range) => {
                return range.clone().try_for_each(|id| self.get(id).map(drop));
            }
            Statement::Block(ref block) => Statement::Block(self.block(block)?),
            Statement::If { condition, ref accept, ref reject } => Statement::If {
                condition: self.get(condition)?,
                accept: self.block(accept)?,
                reject: self.block(reject)?,
            },
            Statement::Switch { selector, ref cases } => {
                let selector = self.get(selector)?;
                let case =
                    |case: &SwitchCase| Ok(SwitchCase { body: self.block(&case.body)?, ..*case });
                Statement::Switch {
                    selector,
                    cases: cases.iter().map(case).collect::<Result<_>>()?,
                }
            }
            Statement::Loop { ref body, ref continuing, break_if } => Statement::Loop {
                body: self.block(body)?,
                continuing: self.block(continuing)?,
                break_if: break_if.map(|id| self.get(id)).transpose()?,
            },
            _ => self.copy_simple(old.clone())?,
        };
        self.push(new);
        Ok(())
    }

    /// A statement that holds no block.
    fn copy_simple(&mut self, mut new: Statement) -> Result<Statement> {
        use Statement as S;
        let mut ids: Vec<&mut Id> = Vec::new();
        match &mut new {
            S::Break | S::Continue | S::ControlBarrier(_) => {}
            S::Return { value } => ids.extend(value),
            S::Store { pointer: a, value: b }
            | S::WorkGroupUniformLoad { pointer: a, result: b }
            | S::SubgroupCollectiveOperation { argument: a, result: b, .. } => ids.extend([a, b]),
            S::Atomic { pointer, fun, value, result } => {
                if let AtomicFunction::Exchange { compare } = fun {
                    ids.extend(compare);
                }
                ids.extend([pointer, value].into_iter().chain(result));
            }
            S::CooperativeStore { target, data } => {
                ids.extend([target, &mut data.pointer, &mut data.stride])
            }
            S::Call { function, arguments, result } => {
                *function = self.rewriter.function(self.pass, *function)?;
                ids.extend(arguments.iter_mut().chain(result));
            }
            S::SubgroupBallot { result, predicate } => {
                ids.extend(predicate.iter_mut().chain([result]))
            }
            S::SubgroupGather { mode, argument, result } => {
                ids.extend(standard::operand(mode).into_iter().chain([argument, result]));
            }
            _ => return Err(Error::unsupported("a statement is not supported in a kernel")),
        }
        for id in ids {
            *id = self.get(*id)?;
        }
        Ok(new)
    }
}
