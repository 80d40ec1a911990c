//! Expressions.

use std::rc::Rc;

use naga::{Expression, MathFunction, RelationalFunction, Scalar, TypeInner};

use super::memory::Memory;
use super::value::Value;
use super::{Frame, Machine, scalar};
use crate::Id;
use crate::layout::{part, parts, pointee, scalars};

impl Machine<'_> {
    /// The type of `id`, or of what it points to.
    pub(super) fn type_of(&self, frame: &Frame, id: Id) -> TypeInner {
        let types = &self.shader.module.types;
        pointee(types, frame.info[id].ty.inner_with(types))
    }

    pub(super) fn scalar_of(&self, frame: &Frame, id: Id) -> Scalar {
        self.type_of(frame, id).scalar().expect("naga checks what is computed with")
    }

    /// How many scalars a value of this type has.
    fn components(&self, ty: &TypeInner) -> usize {
        let of = |index| self.components(&part(&self.shader.module.types, ty, index).0);
        match (ty, parts(ty)) {
            (TypeInner::Struct { .. }, Some(count)) => (0..count).map(of).sum(),
            (_, Some(count)) => count as usize * of(0),
            (_, None) => 1,
        }
    }

    /// What `id` was when it was last evaluated. Those that no statement evaluates never change.
    pub(super) fn value(&mut self, frame: &mut Frame, id: Id) -> Rc<Value> {
        if let Some(value) = &frame.values[id.index()] {
            return value.clone();
        }
        let value = match frame.function.expressions[id] {
            Expression::FunctionArgument(index) => frame.arguments[index as usize].clone(),
            Expression::GlobalVariable(global) => {
                Value::same(vec![self.addresses.globals[global.index()]]).into()
            }
            Expression::LocalVariable(local) => {
                Value::same(vec![frame.locals[local.index()]]).into()
            }
            ref constant => self.fixed(constant),
        };
        frame.values[id.index()].insert(value).clone()
    }

    /// A module-level expression.
    pub(super) fn constant(&mut self, id: Id) -> Rc<Value> {
        self.fixed(&self.shader.module.global_expressions[id])
    }

    fn fixed(&mut self, expression: &Expression) -> Rc<Value> {
        let module = &self.shader.module;
        Rc::new(match *expression {
            Expression::Literal(literal) => Value::same(vec![scalar::literal(literal)]),
            Expression::ZeroValue(ty) => {
                Value::same(vec![0; self.components(&module.types[ty].inner)])
            }
            Expression::Splat { size, value } => {
                Value::same(vec![self.constant(value).at(0, 0); size as usize])
            }
            Expression::Compose { ref components, .. } => concatenate(
                &components.iter().map(|&id| self.constant(id)).collect::<Vec<_>>(),
                &[],
            ),
            Expression::Constant(constant) => {
                let known = self.constants[constant.index()].take();
                let value = known.unwrap_or_else(|| self.constant(module.constants[constant].init));
                return self.constants[constant.index()].insert(value).clone();
            }
            _ => unreachable!("naga checks that an expression is evaluated before it is used"),
        })
    }

    pub(super) fn load(&self, pointer: &Rc<Value>, ty: &TypeInner, active: &[usize]) -> Value {
        let scalars = scalars(&self.shader.module.types, ty);
        let read = |component: usize, lane| {
            let (offset, scalar) = scalars[component];
            self.memory.read(pointer.at(0, lane) + u64::from(offset), scalar.width, lane)
        };
        match Memory::is_private(pointer.at(0, active[0])) {
            true => Value::new(scalars.len(), self.lanes, active.iter().copied(), read),
            false => Value::of(&[pointer], scalars.len(), active, read),
        }
    }

    /// The part of `base` at `index`, which for a struct is the same in all lanes.
    fn access(&mut self, frame: &mut Frame, base: Id, index: Rc<Value>, active: &[usize]) -> Value {
        let (types, whole) = (&self.shader.module.types, self.type_of(frame, base));
        let is_pointer = frame.info[base].ty.inner_with(types).pointer_space().is_some();
        // In bytes behind a pointer, and otherwise in scalars: where the part is, or how far apart parts are.
        let (member, step) =
            if let TypeInner::Struct { .. } = whole { (index.at(0, 0) as u32, 0) } else { (0, 1) };
        let count = |index| self.components(&part(types, &whole, index).0);
        let (start, stride, components) = match is_pointer {
            true => (
                part(types, &whole, member).1 as usize,
                step * part(types, &whole, step as u32).1 as usize,
                1,
            ),
            false => ((0..member).map(count).sum(), step * count(0), count(member)),
        };
        let base = self.value(frame, base);
        Value::of(&[&base, &index], components, active, |component, lane| {
            let place = start + index.at(0, lane) as usize * stride;
            if is_pointer {
                base.at(0, lane) + place as u64
            } else {
                base.at(place + component, lane)
            }
        })
    }

    pub(super) fn evaluate(&mut self, frame: &mut Frame, id: Id, active: &[usize]) -> Value {
        use Expression as E;
        let (ty, function) = (self.type_of(frame, id), frame.function);
        let ids = match function.expressions[id] {
            E::Access { base, index } => {
                let index = self.value(frame, index);
                return self.access(frame, base, index, active);
            }
            E::AccessIndex { base, index } => {
                return self.access(frame, base, Value::same(vec![index.into()]).into(), active);
            }
            E::Compose { ref components, .. } => components.clone(),
            E::Binary { left, right, .. } => vec![left, right],
            E::Select { condition, accept, reject } => vec![condition, accept, reject],
            E::Math { arg, arg1, arg2, .. } => {
                [Some(arg), arg1, arg2].into_iter().flatten().collect()
            }
            E::Load { pointer: a }
            | E::Splat { value: a, .. }
            | E::Swizzle { vector: a, .. }
            | E::Unary { expr: a, .. }
            | E::Relational { argument: a, .. }
            | E::As { expr: a, .. }
            | E::Bitcast { expr: a, .. } => vec![a],
            _ => unreachable!("an expanded shader has no other expression"),
        };
        let operands: Vec<_> = ids.iter().map(|&id| self.value(frame, id)).collect();
        let (a, b, c) = (&operands[0], &operands[1 % ids.len()], &operands[ids.len() - 1]);
        let (from, components) =
            (self.type_of(frame, ids[0]).scalar().unwrap_or(Scalar::BOOL), self.components(&ty));
        let each =
            |scalar: &dyn Fn(usize, usize) -> u64| Value::of(&operands, components, active, scalar);
        match function.expressions[id] {
            E::Load { .. } => self.load(a, &ty, active),
            E::Compose { .. } => concatenate(&operands, active),
            E::Splat { .. } => each(&|_, lane| a.at(0, lane)),
            E::Swizzle { pattern, .. } => each(&|at, lane| a.at(pattern[at] as usize, lane)),
            E::Select { .. } => {
                each(&|at, lane| if a.spread(at, lane) != 0 { b } else { c }.at(at, lane))
            }
            E::Relational { fun, .. } => {
                let wanted = if fun == RelationalFunction::All { a.components() } else { 1 };
                each(&|_, lane| {
                    ((0..a.components()).filter(|&at| a.at(at, lane) != 0).count() >= wanted).into()
                })
            }
            E::Unary { op, .. } => each(&|at, lane| scalar::unary(op, from, a.at(at, lane))),
            E::Binary { op, .. } => {
                each(&|at, lane| scalar::binary(op, from, a.spread(at, lane), b.spread(at, lane)))
            }
            E::As { target, .. } => each(&|at, lane| scalar::convert(from, target, a.at(at, lane))),
            E::Math { fun: MathFunction::Pack2x16float, .. } => {
                let half = |at, lane| scalar::convert(Scalar::F32, Scalar::F16, a.at(at, lane));
                each(&|_, lane| half(0, lane) | half(1, lane) << 16)
            }
            E::Math { fun: MathFunction::Unpack2x16float, .. } => each(&|at, lane| {
                scalar::convert(Scalar::F16, Scalar::F32, a.at(0, lane) >> (16 * at) & 0xffff)
            }),
            E::Math { fun, .. } => {
                each(&|at, lane| scalar::math(fun, from, [a, b, c].map(|it| it.spread(at, lane))))
            }
            _ => {
                let (given, wanted) =
                    (usize::from(from.width), usize::from(self.scalar_of(frame, id).width));
                let byte =
                    |place: usize, lane| a.at(place / given, lane) >> (place % given * 8) & 0xff;
                each(&|at, lane| {
                    (0..wanted).map(|place| byte(at * wanted + place, lane) << (8 * place)).sum()
                })
            }
        }
    }
}

/// The scalars of each of `parts` in turn.
fn concatenate(parts: &[Rc<Value>], active: &[usize]) -> Value {
    let sources: Vec<_> =
        parts.iter().flat_map(|part| (0..part.components()).map(move |at| (part, at))).collect();
    Value::of(parts, sources.len(), active, |at, lane| sources[at].0.at(sources[at].1, lane))
}
