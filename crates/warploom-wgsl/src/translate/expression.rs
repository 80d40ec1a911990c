//! Expressions. A value is printed as an rvalue, and a pointer as the lvalue that it points to.

use naga::{
    CooperativeData, CooperativeRole, Expression, MathFunction, RelationalFunction, Scalar,
    TypeInner,
};

use super::function::FunctionPrinter;
use super::{operator, types, untranslatable};
use crate::Id;
use crate::error::Result;
use crate::layout::{parts, pointee, scalar_name};

impl<'a> FunctionPrinter<'a, '_> {
    /// The variable that holds `id`, or else the expression itself.
    pub(super) fn value(&mut self, id: Id) -> Result<String> {
        if self.held[id.index()] { Ok(format!("e{}", id.index())) } else { self.expression(id) }
    }

    pub(super) fn inner(&self, id: Id) -> &'a TypeInner {
        self.info[id].ty.inner_with(&self.module.ir.types)
    }

    pub(super) fn is_pointer(&self, id: Id) -> bool {
        self.inner(id).pointer_space().is_some()
    }

    pub(super) fn expression(&mut self, id: Id) -> Result<String> {
        use Expression as E;
        let ir = self.module.ir;
        if let Some(table) = self.module.table(&self.function.expressions, id) {
            return table;
        }
        Ok(match self.function.expressions[id] {
            E::Literal(literal) => operator::literal(literal)?,
            E::Constant(constant) => self.module.constant(ir.constants[constant].init)?,
            E::ZeroValue(ty) => self.module.types.zero(ty)?,
            E::FunctionArgument(index) => {
                let argument = &self.function.arguments[index as usize];
                let name = types::identifier(&argument.name, 'a', index as usize);
                if self.is_pointer(id) { format!("(*{name})") } else { name }
            }
            E::GlobalVariable(global) => self.module.global_place(global),
            E::LocalVariable(local) => {
                types::identifier(&self.function.local_variables[local].name, 'v', local.index())
            }
            E::Load { pointer } => self.accessed(pointer)?,
            E::Access { base, index } => {
                let index = self.value(index)?;
                self.element(base, &index)?
            }
            E::AccessIndex { base, index } => self.member(base, index as usize)?,
            E::Compose { ty, ref components } => {
                let mut parts = Vec::new();
                for &part in components {
                    match ir.types[ty].inner {
                        TypeInner::Vector { .. } => parts.extend(self.components(part)?),
                        _ => parts.push(self.value(part)?),
                    }
                }
                self.composite(id, parts)?
            }
            E::Splat { value, .. } => self.each(id, &[value], |v| v[0].clone())?,
            E::Swizzle { size, vector, pattern } => {
                let all = self.components(vector)?;
                let picked = pattern[..size as usize].iter().map(|&c| all[c as usize].clone());
                self.composite(id, picked.collect())?
            }
            E::Select { condition, accept, reject } => {
                let operands = [condition, accept, reject];
                self.each(id, &operands, |v| format!("({} ? {} : {})", v[0], v[1], v[2]))?
            }
            E::Relational { fun: RelationalFunction::All, argument } => {
                format!("({})", self.components(argument)?.join(" && "))
            }
            E::Relational { fun: RelationalFunction::Any, argument } => {
                format!("({})", self.components(argument)?.join(" || "))
            }
            E::Unary { op, expr } => {
                self.compute(id, &[expr], |ty, v| operator::unary(op, ty, &v[0]))?
            }
            E::Binary { op, left, right } => {
                self.compute(id, &[left, right], |ty, v| operator::binary(op, ty, &v[0], &v[1]))?
            }
            E::As { expr, target } => {
                self.compute(id, &[expr], |ty, v| operator::convert(ty, widened(target), &v[0]))?
            }
            E::Math { fun: MathFunction::Pack2x16float, arg, .. } => {
                format!("wl_pack_f16({})", self.components(arg)?.join(", "))
            }
            E::Math { fun: MathFunction::Unpack2x16float, arg, .. } => {
                let word = self.value(arg)?;
                self.composite(
                    id,
                    ["", " >> 16"].map(|shift| format!("wl_from_f16({word}{shift})")).into(),
                )?
            }
            E::Math { fun, arg, arg1, arg2, arg3 } => {
                let args: Vec<Id> = [Some(arg), arg1, arg2, arg3].into_iter().flatten().collect();
                self.compute(id, &args, |ty, v| operator::math(fun, ty, v))?
            }
            E::Bitcast { expr, .. } => {
                let parts =
                    operator::bitcast(self.scalar(expr), self.scalar(id), &self.components(expr)?);
                self.composite(id, parts)?
            }
            E::CooperativeLoad { role, ref data, .. } => {
                let (start, [row, column]) = (self.value(data.pointer)?, self.strides(data)?);
                let (side, depth) =
                    if role == CooperativeRole::A { (row, column) } else { (column, row) };
                format!("matrix_load(&{start}, {side}, {depth})")
            }
            E::CooperativeMultiplyAdd { a, b, c } => {
                format!(
                    "MATRIX_PRODUCT({}, {}, {})",
                    self.value(a)?,
                    self.value(b)?,
                    self.value(c)?
                )
            }
            ref other => return Err(untranslatable(format_args!("the expression {other:?}"))),
        })
    }

    /// A cooperative matrix's steps in memory from row to row, and from column to column.
    pub(super) fn strides(&mut self, data: &CooperativeData) -> Result<[String; 2]> {
        let (stride, one) = (self.value(data.stride)?, "1".into());
        Ok(if data.row_major { [stride, one] } else { [one, stride] })
    }

    /// What `pointer` points to, for a load or a store.
    pub(super) fn accessed(&mut self, pointer: Id) -> Result<String> {
        let place = self.value(pointer)?;
        Ok(match (self.pointee(pointer), self.inner(pointer).pointer_space()) {
            (TypeInner::Atomic(scalar), Some(space)) => {
                format!("(*(volatile {}{}*)&{place})", types::qualifier(space), scalar_name(scalar))
            }
            _ => place,
        })
    }

    fn pointee(&self, id: Id) -> TypeInner {
        pointee(&self.module.ir.types, self.inner(id))
    }

    fn member(&mut self, base: Id, index: usize) -> Result<String> {
        let TypeInner::Struct { members, .. } = self.pointee(base) else {
            return self.element(base, &index.to_string());
        };
        let (whole, member) = (self.value(base)?, &members[index]);
        if !types::is_unsized(&self.module.ir.types[member.ty].inner) {
            return Ok(format!("{whole}.{}", types::member(&members, index)));
        }
        Ok(format!(
            "((GLOBAL {}*)((GLOBAL char*)&{whole} + {}))",
            self.module.types.name(member.ty)?,
            member.offset
        ))
    }

    fn element(&mut self, base: Id, index: &str) -> Result<String> {
        let inner = self.pointee(base);
        let array = if types::is_unsized(&inner) { "" } else { ".e" };
        let slot = if types::has_slots(self.module.ir, &inner) { ".v" } else { "" };
        Ok(format!("{}{array}[{index}]{slot}", self.value(base)?))
    }

    fn scalar(&self, id: Id) -> Scalar {
        self.inner(id).scalar().expect("naga checks what is computed with")
    }

    fn components(&mut self, id: Id) -> Result<Vec<String>> {
        Ok(types::components(self.value(id)?, self.inner(id)))
    }

    /// A value of `id`'s type. A scalar is its one part.
    fn composite(&mut self, id: Id, mut parts: Vec<String>) -> Result<String> {
        match self.inner(id) {
            TypeInner::Scalar(_) => Ok(parts.remove(0)),
            _ => self.module.types.compose(&self.info[id].ty, parts),
        }
    }

    /// Applies `apply` to each component of the result, repeating scalar operands.
    fn each(
        &mut self,
        id: Id,
        operands: &[Id],
        apply: impl Fn(&[String]) -> String,
    ) -> Result<String> {
        let operands: Vec<_> =
            operands.iter().map(|&operand| self.components(operand)).collect::<Result<_>>()?;
        let component = |c: usize| {
            apply(&operands.iter().map(|all| all[c % all.len()].clone()).collect::<Vec<_>>())
        };
        let count = parts(self.inner(id)).unwrap_or(1) as usize;
        self.composite(id, (0..count).map(component).collect())
    }

    /// [`Self::each`] for arithmetic, which is told the first operand's type. A half is its bits, so
    /// it is widened first and rounded afterwards.
    fn compute(
        &mut self,
        id: Id,
        operands: &[Id],
        apply: impl Fn(Scalar, &[String]) -> String,
    ) -> Result<String> {
        let (types, result): (Vec<_>, _) =
            (operands.iter().map(|&id| self.scalar(id)).collect(), self.scalar(id));
        let call = |ty, function, value: &String| match ty {
            Scalar::F16 => format!("{function}({value})"),
            _ => value.clone(),
        };
        self.each(id, operands, |values| {
            let values: Vec<_> =
                types.iter().zip(values).map(|(&ty, value)| call(ty, "from_half", value)).collect();
            call(result, "to_half", &apply(widened(types[0]), &values))
        })
    }
}

fn widened(scalar: Scalar) -> Scalar {
    if scalar == Scalar::F16 { Scalar::F32 } else { scalar }
}
