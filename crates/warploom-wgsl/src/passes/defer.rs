//! Puts off a kernel's stores. When a thread takes several turns, all of their loads are then in
//! flight together, since no store comes between them.
//!
//! A store only notes where and what it would write, in private variables. Each turn's notes are
//! read out after it, and acted on after the last.

use naga::proc::any_statement;
use naga::valid::GlobalUse;
use naga::{
    AddressSpace, BinaryOperator, Expression, Function, GlobalVariable, Handle, Scalar, Statement,
    TypeInner,
};

use crate::Id;
use crate::error::Result;
use crate::rewrite::Body;
use crate::shader::Shader;

type Global = Handle<GlobalVariable>;

/// Whether no thread could tell. Each store must run at most once, and no load may follow a store
/// to the same buffer. The shader has no loop.
pub(crate) fn can_defer(shader: &Shader) -> bool {
    let Some((entry, info)) = shader.entry() else { return false };
    let (module, function) = (&shader.module, &entry.function);
    let written = || {
        module
            .global_variables
            .iter()
            .map(|it| it.0)
            .filter(|&it| info[it].contains(GlobalUse::WRITE))
    };
    let is_left_alone =
        |callee: Handle<Function>| written().all(|global| shader.info[callee][global].is_empty());
    // `any_statement` goes in the order of the text, which without loops is that of any run.
    let mut stored = Vec::new();
    let mut could_tell = |statement: &Statement| match *statement {
        Statement::Store { pointer, .. } => {
            stored.extend(function.originating_global(pointer));
            false
        }
        Statement::Emit(ref range) => range.clone().any(|id| match function.expressions[id] {
            Expression::Load { pointer } => {
                function.originating_global(pointer).is_some_and(|it| stored.contains(&it))
            }
            _ => false,
        }),
        _ => matches!(statement, Statement::Atomic { .. }),
    };
    module.functions.iter().all(|it| is_left_alone(it.0))
        && !any_statement(&function.body, &mut could_tell)
}

enum Index<T> {
    Fixed(u32),
    Noted(T),
}

/// One store statement. `T` is first a variable that it notes in, and then what a turn left there.
pub(super) struct Store<T> {
    buffer: Global,
    /// From the buffer inwards.
    path: Vec<Index<T>>,
    reached: T,
    value: T,
}

impl Store<Global> {
    /// Writes the noting that stands for an old store, if that is to a buffer. The condition
    /// that guards one is noted too, since a compiler would move its loads behind a branch.
    pub(super) fn note(body: &mut Body, old: &Statement) -> Result<Option<Self>> {
        let (condition, store) = match old {
            Statement::If { condition, accept, reject }
                if accept.len() == 1 && reject.is_empty() =>
            {
                (Some(*condition), &accept[0])
            }
            _ => (None, old),
        };
        let &Statement::Store { mut pointer, value } = store else { return Ok(None) };
        let is_storage =
            matches!(body.type_of(pointer).pointer_space(), Some(AddressSpace::Storage { .. }));
        let Some(old) = body.old.originating_global(pointer).filter(|_| is_storage) else {
            return Ok(None);
        };
        let noted = |body: &mut Body, ty, value| {
            let variable = body.rewriter.add_variable("noted", AddressSpace::Private, None, ty);
            let pointer = body.add(Expression::GlobalVariable(variable));
            body.push(Statement::Store { pointer, value });
            variable
        };
        let copied = |body: &mut Body, old| {
            let (ty, value) = (body.new_type(old), body.get(old)?);
            Ok(noted(body, ty, value))
        };
        let mut path = Vec::new();
        loop {
            let (base, index) = match body.old.expressions[pointer] {
                Expression::AccessIndex { base, index } => (base, Index::Fixed(index)),
                Expression::Access { base, index } => (base, Index::Noted(copied(body, index)?)),
                _ => break,
            };
            path.insert(0, index);
            pointer = base;
        }
        let (flag, yes) =
            (body.rewriter.add_type(TypeInner::Scalar(Scalar::BOOL)), body.flag(true));
        let reached = condition.map_or(Ok(yes), |old| body.get(old))?;
        Ok(Some(Self {
            buffer: body.rewriter.global(old)?,
            path,
            reached: noted(body, flag, reached),
            value: copied(body, value)?,
        }))
    }

    /// Reads out what a turn has noted, and leaves nothing for the next. The notes of a turn that
    /// is not `wanted` come to nothing.
    pub(super) fn take(&self, body: &mut Body, wanted: Id) -> Store<Id> {
        let mut read = |variable| {
            let pointer = body.add(Expression::GlobalVariable(variable));
            body.load(pointer)
        };
        let path = self.path.iter().map(|index| match *index {
            Index::Fixed(index) => Index::Fixed(index),
            Index::Noted(variable) => Index::Noted(read(variable)),
        });
        let path = path.collect();
        let (reached, value) = (read(self.reached), read(self.value));
        let taken = Store {
            buffer: self.buffer,
            path,
            reached: body.binary(reached, BinaryOperator::LogicalAnd, wanted),
            value,
        };
        let (pointer, value) =
            (body.add(Expression::GlobalVariable(self.reached)), body.flag(false));
        body.push(Statement::Store { pointer, value });
        taken
    }
}

impl Store<Id> {
    pub(super) fn commit(self, body: &mut Body) {
        let buffer = body.add(Expression::GlobalVariable(self.buffer));
        let pointer = self.path.into_iter().fold(buffer, |base, index| match index {
            Index::Fixed(index) => body.part(base, index),
            Index::Noted(index) => body.add(Expression::Access { base, index }),
        });
        body.push_if(self.reached, Statement::Store { pointer, value: self.value });
    }
}
