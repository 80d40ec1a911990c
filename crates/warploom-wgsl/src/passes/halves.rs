//! Emulates `f16` for a driver that has none. It takes an expanded shader.
//!
//! A half is held as an `f32`, and rounded after each operation. A buffer with halves in it keeps
//! its layout, so it becomes an array of words, and a pointer into it becomes an offset in bytes.

use std::num::NonZeroU32;

use naga::proc::TypeResolution;
use naga::{
    AddressSpace, ArraySize, AtomicFunction, BinaryOperator as B, Expression, GlobalVariable,
    Handle, Scalar, Statement, StorageAccess, TypeInner, UnaryOperator, VectorSize,
};

use crate::Id;
use crate::error::{Error, Result};
use crate::layout::{numeric_name, part, parts, scalar_name, scalar_types};
use crate::rewrite::{Body, Output, Pass, Rewriter};
use crate::shader::Shader;

const HELPERS: &str = include_str!("halves.wgsl");

type Global = Handle<GlobalVariable>;

/// Holds the old buffers that have become words.
struct Widen(Vec<Global>);

pub(crate) fn widen_halves(shader: &Shader) -> Result<Shader> {
    let (mut output, mut pass, module) = (Output::default(), Widen(Vec::new()), &shader.module);
    let mut rewriter = Rewriter::new(shader, &mut output);
    rewriter.widens = true;
    for (old, global) in
        module.global_variables.iter().filter(|(_, global)| global.binding.is_some())
    {
        let inner = &module.types[global.ty].inner;
        if !scalar_types(&module.types, inner).contains(&Scalar::F16) {
            continue;
        }
        let (element, size, stride) = match global.space {
            AddressSpace::Storage { access: StorageAccess::LOAD } => {
                (TypeInner::Scalar(Scalar::U32), ArraySize::Dynamic, 4)
            }
            AddressSpace::Storage { .. } => (TypeInner::Atomic(Scalar::U32), ArraySize::Dynamic, 4),
            _ => {
                let count = NonZeroU32::new(inner.size(module.to_ctx()).div_ceil(16))
                    .unwrap_or(NonZeroU32::MIN);
                (
                    TypeInner::Vector { size: VectorSize::Quad, scalar: Scalar::U32 },
                    ArraySize::Constant(count),
                    16,
                )
            }
        };
        let base = rewriter.add_type(element);
        let ty = rewriter.add_type(TypeInner::Array { base, size, stride });
        let new = rewriter.add_global(GlobalVariable { ty, ..global.clone() });
        rewriter.globals.insert(old, new);
        pass.0.push(old);
    }
    rewriter.run(&pass)
}

impl Widen {
    /// The buffer of words that an old pointer points into.
    fn buffer(&self, body: &Body, old: Id) -> Option<Global> {
        body.type_of(old).pointer_space()?;
        let mut root = old;
        while let Expression::Access { base, .. } | Expression::AccessIndex { base, .. } =
            body.old.expressions[root]
        {
            root = base;
        }
        self.0
            .iter()
            .copied()
            .find(|&global| body.old.expressions[root] == Expression::GlobalVariable(global))
    }
}

impl Pass for Widen {
    fn expression(&self, body: &mut Body, old: Id) -> Result<Option<Id>> {
        let is_half = |id| body.type_of(id).scalar() == Some(Scalar::F16);
        Ok(Some(match body.old.expressions[old] {
            _ if self.buffer(body, old).is_some() => offset(body, old)?,
            Expression::Load { pointer } => {
                let Some(buffer) = self.buffer(body, pointer) else { return Ok(None) };
                let at = body.get(pointer)?;
                load(body, buffer, at, &body.info[old].ty)?
            }
            Expression::Bitcast { expr, .. } if is_half(expr) != is_half(old) => {
                let (halves, other) = if is_half(expr) { (expr, old) } else { (old, expr) };
                let way = if is_half(expr) { "from" } else { "to" };
                let name = format!("{way}_halves{}", parts(body.type_of(halves)).unwrap_or(0));
                let prelude = format!("alias T = {};", numeric_name(body.type_of(other)));
                let value = body.get(expr)?;
                body.helper(HELPERS, &name, &prelude, &[value])?
            }
            Expression::Binary { .. } | Expression::Math { .. } | Expression::As { .. }
                if is_half(old) =>
            {
                let wide = body.copy_expression(old)?;
                round(body, old, wide)?
            }
            _ => return Ok(None),
        }))
    }

    fn statement(&self, body: &mut Body, old: &Statement) -> Result<bool> {
        match *old {
            Statement::Store { pointer, value } => {
                let Some(buffer) = self.buffer(body, pointer) else { return Ok(false) };
                let (at, new) = (body.get(pointer)?, body.get(value)?);
                store(body, buffer, at, body.type_of(value), new)?;
            }
            Statement::Atomic { pointer, .. } if self.buffer(body, pointer).is_some() => {
                return Err(Error::unsupported(
                    "this driver lacks f16, so one variable cannot hold both f16 and atomics",
                ));
            }
            Statement::SubgroupCollectiveOperation { result, .. }
                if body.type_of(result).scalar() == Some(Scalar::F16) =>
            {
                body.copy_statement(old)?;
                let wide = body.get(result)?;
                let rounded = round(body, result, wide)?;
                body.set(result, rounded);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// `wide`, which stands for `old`, as halves would hold it.
fn round(body: &mut Body, old: Id, wide: Id) -> Result<Id> {
    let ty = body.type_of(old);
    body.each_component(ty, &[(wide, ty)], |body, x| body.helper(HELPERS, "round_half", "", x))
}

/// The offset that stands for an old pointer.
fn offset(body: &mut Body, old: Id) -> Result<Id> {
    let (base, within) = match body.old.expressions[old] {
        Expression::AccessIndex { base, index } => {
            (base, body.number(part(body.old_types(), &body.pointee(base), index).1))
        }
        Expression::Access { base, index } => {
            let (stride, index) =
                (part(body.old_types(), &body.pointee(base), 1).1, body.get(index)?);
            let index = body.convert(index, Scalar::U32);
            (base, body.with_number(index, B::Multiply, stride))
        }
        _ => return Ok(body.number(0)),
    };
    let start = body.get(base)?;
    Ok(body.binary(start, B::Add, within))
}

/// A pointer to the word that holds the byte `past` bytes behind `at`.
fn word(body: &mut Body, buffer: Global, at: Id, past: u32) -> Result<Id> {
    let (global, at) = (body.rewriter.global(buffer)?, body.with_number(at, B::Add, past));
    let (mut base, mut index) =
        (body.add(Expression::GlobalVariable(global)), body.with_number(at, B::ShiftRight, 2));
    if body.rewriter.from.module.global_variables[buffer].space == AddressSpace::Uniform {
        let vector = body.with_number(index, B::ShiftRight, 2);
        (base, index) = (
            body.add(Expression::Access { base, index: vector }),
            body.with_number(index, B::And, 3),
        );
    }
    Ok(body.add(Expression::Access { base, index }))
}

fn load(body: &mut Body, buffer: Global, at: Id, old: &TypeResolution) -> Result<Id> {
    let inner = old.inner_with(body.old_types());
    if let TypeInner::Scalar(scalar) = *inner {
        let mut read = |past| word(body, buffer, at, past).map(|pointer| body.load(pointer));
        let arguments = [read(0)?, if scalar.width == 8 { read(4)? } else { at }];
        let (name, prelude) =
            (format!("from_bytes{}", scalar.width), format!("alias T = {};", scalar_name(scalar)));
        return body.helper(
            HELPERS,
            &name,
            if scalar == Scalar::F16 { "" } else { &prelude },
            &arguments,
        );
    }
    let mut components = Vec::new();
    for index in 0..parts(inner).unwrap_or(0) {
        let at = body.with_number(at, B::Add, part(body.old_types(), inner, index).1);
        let ty = inner.component_type(index as usize).expect("the index is of a part");
        components.push(load(body, buffer, at, &ty)?);
    }
    let ty = body.resolved(old);
    Ok(body.compose(ty, components))
}

fn store(body: &mut Body, buffer: Global, at: Id, old: &TypeInner, value: Id) -> Result<()> {
    let TypeInner::Scalar(scalar) = *old else {
        return (0..parts(old).unwrap_or(0)).try_for_each(|index| {
            let (ty, past) = part(body.old_types(), old, index);
            let (at, value) = (body.with_number(at, B::Add, past), body.part(value, index));
            store(body, buffer, at, &ty, value)
        });
    };
    if scalar == Scalar::F16 {
        // Another thread may own the word's other half.
        let (pointer, placed) =
            (word(body, buffer, at, 0)?, body.helper(HELPERS, "placed", "", &[value, at])?);
        let (mask, bits) = (body.part(placed, 0), body.part(placed, 1));
        let kept = body.add(Expression::Unary { op: UnaryOperator::BitwiseNot, expr: mask });
        let ty = body.rewriter.add_type(TypeInner::Scalar(Scalar::U32));
        for (fun, value) in [(AtomicFunction::And, kept), (AtomicFunction::InclusiveOr, bits)] {
            let result = body.add(Expression::AtomicResult { ty, comparison: false });
            body.push(Statement::Atomic { pointer, fun, value, result: Some(result) });
        }
        return Ok(());
    }
    let prelude = format!("alias T = {};", scalar_name(scalar));
    let words = body.helper(HELPERS, &format!("to_bytes{}", scalar.width), &prelude, &[value])?;
    for index in 0..u32::from(scalar.width) / 4 {
        let (pointer, value) = (word(body, buffer, at, 4 * index)?, body.part(words, index));
        body.push(Statement::Store { pointer, value });
    }
    Ok(())
}
