//! Writing new code into a function.

use naga::{
    BinaryOperator, Block, Expression, Handle, Literal, LocalVariable, MathFunction, Range, Scalar,
    Span, Statement, Type, TypeInner,
};

use super::Body;
use crate::Id;
use crate::error::Result;

impl Body<'_, '_> {
    /// Evaluates `expression` here, unless it is the result of a statement.
    pub(crate) fn add(&mut self, expression: Expression) -> Id {
        use Expression as E;
        let is_result = matches!(
            expression,
            E::CallResult(_)
                | E::AtomicResult { .. }
                | E::WorkGroupUniformLoadResult { .. }
                | E::SubgroupBallotResult
                | E::SubgroupOperationResult { .. }
        );
        let emitted = !is_result && !expression.needs_pre_emit();
        let id = self.new.expressions.append(expression, Span::UNDEFINED);
        if emitted {
            self.push(Statement::Emit(Range::new_from_bounds(id, id)));
        }
        id
    }

    pub(crate) fn push(&mut self, statement: Statement) {
        self.new.body.push(statement, Span::UNDEFINED);
    }

    pub(crate) fn push_if(&mut self, condition: Id, statement: Statement) {
        self.push(Statement::If {
            condition,
            accept: Block::from_vec(vec![statement]),
            reject: Block::new(),
        });
    }

    /// What `write` writes, as a block of its own.
    pub(crate) fn nested(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<Block> {
        let outer = std::mem::take(&mut self.new.body);
        write(self)?;
        Ok(std::mem::replace(&mut self.new.body, outer))
    }

    /// Runs what `write` writes only if `condition` holds.
    pub(crate) fn when(
        &mut self,
        condition: Id,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let accept = self.nested(write)?;
        self.push(Statement::If { condition, accept, reject: Block::new() });
        Ok(())
    }

    /// A pointer to a new variable, which is zero from here on.
    pub(crate) fn variable(&mut self, ty: Handle<Type>) -> Id {
        let local = LocalVariable { name: None, ty, init: None };
        let local = self.new.local_variables.append(local, Span::UNDEFINED);
        let (pointer, value) =
            (self.add(Expression::LocalVariable(local)), self.add(Expression::ZeroValue(ty)));
        self.push(Statement::Store { pointer, value });
        pointer
    }

    pub(crate) fn number(&mut self, value: u32) -> Id {
        self.add(Expression::Literal(Literal::U32(value)))
    }

    pub(crate) fn flag(&mut self, value: bool) -> Id {
        self.add(Expression::Literal(Literal::Bool(value)))
    }

    pub(crate) fn load(&mut self, pointer: Id) -> Id {
        self.add(Expression::Load { pointer })
    }

    pub(crate) fn part(&mut self, base: Id, index: u32) -> Id {
        self.add(Expression::AccessIndex { base, index })
    }

    pub(crate) fn binary(&mut self, left: Id, op: BinaryOperator, right: Id) -> Id {
        self.add(Expression::Binary { op, left, right })
    }

    /// `left op value`, for a `u32`.
    pub(crate) fn with_number(&mut self, left: Id, op: BinaryOperator, value: u32) -> Id {
        let right = self.number(value);
        self.binary(left, op, right)
    }

    pub(crate) fn math(&mut self, fun: MathFunction, args: &[Id]) -> Id {
        let [arg1, arg2, arg3] = [1, 2, 3].map(|index| args.get(index).copied());
        self.add(Expression::Math { fun, arg: args[0], arg1, arg2, arg3 })
    }

    pub(crate) fn convert(&mut self, expr: Id, target: Scalar) -> Id {
        self.add(Expression::As { expr, target })
    }

    pub(crate) fn compose(&mut self, ty: Handle<Type>, components: Vec<Id>) -> Id {
        self.add(Expression::Compose { ty, components })
    }

    /// Calls the function `name` of a WGSL library, after `prelude`, which declares what the library
    /// leaves open. The pass applies to the function too.
    pub(crate) fn helper(
        &mut self,
        library: &str,
        name: &str,
        prelude: &str,
        arguments: &[Id],
    ) -> Result<Id> {
        let function = self.rewriter.helper(self.pass, library, name, prelude)?;
        let result = self.add(Expression::CallResult(function));
        self.push(Statement::Call { function, arguments: arguments.into(), result: Some(result) });
        Ok(result)
    }

    /// A scalar or a vector of the old type `result`, each component of which is `apply` of that
    /// component of the operands. An operand comes with its old type, and a scalar one is repeated.
    pub(crate) fn each_component(
        &mut self,
        result: &TypeInner,
        operands: &[(Id, &TypeInner)],
        mut apply: impl FnMut(&mut Self, &[Id]) -> Result<Id>,
    ) -> Result<Id> {
        let mut component = |body: &mut Self, index| {
            let pick = |&(id, ty): &(Id, &TypeInner)| match ty {
                TypeInner::Vector { .. } => body.part(id, index),
                _ => id,
            };
            let scalars: Vec<Id> = operands.iter().map(pick).collect();
            apply(body, &scalars)
        };
        let TypeInner::Vector { size, .. } = *result else { return component(self, 0) };
        let components =
            (0..size as u32).map(|index| component(self, index)).collect::<Result<_>>()?;
        let ty = self.translated(result);
        Ok(self.compose(ty, components))
    }

    /// What stands for old expressions, each with its old type.
    pub(crate) fn typed<'t>(&mut self, old: &[Id]) -> Result<Vec<(Id, &'t TypeInner)>>
    where
        Self: 't,
    {
        old.iter().map(|&id| Ok((self.get(id)?, self.type_of(id)))).collect()
    }
}
