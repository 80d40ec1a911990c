//! Expressions. A value is printed as an rvalue, and a pointer as the lvalue that it points to.

use naga::{Expression, Handle, MathFunction, RelationalFunction, Scalar, TypeInner};

use crate::function::FunctionPrinter;
use crate::{Printed, Unsupported, operator, types};

type Id = Handle<Expression>;

impl<'a> FunctionPrinter<'a, '_> {
    /// The variable that holds `id`, or else the expression itself.
    pub(crate) fn value(&mut self, id: Id) -> Printed {
        if self.held[id.index()] { Ok(format!("e{}", id.index())) } else { self.expression(id) }
    }

    pub(crate) fn expression(&mut self, id: Id) -> Printed {
        self.print(id).map_err(|e| e.at(self.function.expressions.get_span(id)))
    }

    pub(crate) fn inner(&self, id: Id) -> &'a TypeInner {
        self.info[id].ty.inner_with(&self.module.ir.types)
    }

    pub(crate) fn is_pointer(&self, id: Id) -> bool {
        self.inner(id).pointer_space().is_some()
    }

    pub(crate) fn type_name(&mut self, id: Id) -> Printed {
        match self.info[id].ty.handle() {
            Some(ty) => self.module.types.name(ty),
            None => self.module.types.name_of(self.inner(id)),
        }
    }

    fn print(&mut self, id: Id) -> Printed {
        use Expression as E;
        let ir = self.module.ir;
        Ok(match self.function.expressions[id] {
            E::Literal(literal) => operator::literal(literal)?,
            E::Constant(constant) => self.module.constant(ir.constants[constant].init)?,
            E::ZeroValue(ty) => format!("{}{{}}", self.module.types.name(ty)?),
            E::FunctionArgument(index) => {
                let argument = &self.function.arguments[index as usize];
                let name = types::identifier(&argument.name, 'a', index as usize);
                if self.is_pointer(id) { format!("(*{name})") } else { name }
            }
            E::GlobalVariable(global) => self.module.global_place(global),
            E::LocalVariable(local) => {
                types::identifier(&self.function.local_variables[local].name, 'v', local.index())
            }
            E::Load { pointer } => self.load(pointer)?,
            E::Access { base, index } => {
                let index = self.value(index)?;
                self.element(base, &index)?
            }
            E::AccessIndex { base, index } => match self.pointee(base) {
                TypeInner::Struct { members, .. } => {
                    format!("{}.{}", self.value(base)?, types::member(members, index as usize))
                }
                _ => self.element(base, &index.to_string())?,
            },
            E::Compose { ty, ref components } => {
                let mut parts = Vec::new();
                for &part in components {
                    match ir.types[ty].inner {
                        TypeInner::Vector { .. } => parts.extend(self.components(part)?),
                        _ => parts.push(self.value(part)?),
                    }
                }
                self.module.compose(ty, &parts)?
            }
            E::Splat { value, .. } => self.each(id, &[value], |v| Ok(v[0].clone()))?,
            E::Swizzle { size, vector, pattern } => {
                let all = self.components(vector)?;
                let picked = pattern[..size as usize].iter().map(|&c| all[c as usize].clone());
                self.vector(id, picked.collect())?
            }
            E::Unary { op, expr } => {
                let scalar = self.scalar(expr)?;
                self.each(id, &[expr], |v| Ok(operator::unary(op, scalar, &v[0])))?
            }
            E::Binary { op, left, right } => {
                let scalar = self.scalar(left)?;
                self.each(id, &[left, right], |v| Ok(operator::binary(op, scalar, &v[0], &v[1])))?
            }
            E::Select { condition, accept, reject } => {
                let operands = [condition, accept, reject];
                self.each(id, &operands, |v| Ok(format!("({} ? {} : {})", v[0], v[1], v[2])))?
            }
            E::Relational { fun: RelationalFunction::All, argument } => {
                format!("({})", self.components(argument)?.join(" && "))
            }
            E::Relational { fun: RelationalFunction::Any, argument } => {
                format!("({})", self.components(argument)?.join(" || "))
            }
            E::Math { fun, arg, arg1, arg2, arg3 } => {
                let args: Vec<Id> = [Some(arg), arg1, arg2, arg3].into_iter().flatten().collect();
                self.math(id, fun, &args)?
            }
            E::As { expr, target } => {
                let from = self.scalar(expr)?;
                self.each(id, &[expr], |v| operator::convert(from, target, &v[0]))?
            }
            E::Bitcast { expr, ty } => {
                format!("bitcast<{}>({})", self.module.types.name(ty)?, self.value(expr)?)
            }
            E::ArrayLength(_) => return Err(Unsupported::new("arrayLength")),
            E::Override(_) => return Err(Unsupported::new("an override")),
            _ => return Err(Unsupported::new("this expression")),
        })
    }

    fn load(&mut self, pointer: Id) -> Printed {
        let place = self.value(pointer)?;
        Ok(match *self.pointee(pointer) {
            TypeInner::Atomic(scalar) => {
                format!("(*(volatile {}*)&{place})", types::scalar(scalar)?)
            }
            _ => place,
        })
    }

    fn math(&mut self, id: Id, function: MathFunction, args: &[Id]) -> Printed {
        use naga::BinaryOperator::{Add, Multiply};
        let scalar = self.scalar(args[0])?;
        match function {
            MathFunction::Dot => {
                let (a, b) = (self.components(args[0])?, self.components(args[1])?);
                let terms = a.iter().zip(&b).map(|(a, b)| operator::binary(Multiply, scalar, a, b));
                Ok(terms.reduce(|a, b| operator::binary(Add, scalar, &a, &b)).unwrap_or_default())
            }
            MathFunction::Unpack2x16float => {
                let word = self.value(args[0])?;
                self.vector(
                    id,
                    vec![format!("from_half({word})"), format!("from_half({word} >> 16)")],
                )
            }
            _ => self.each(id, args, |v| operator::math(function, scalar, v)),
        }
    }

    /// The type of `id`, or of what it points to.
    fn pointee(&self, id: Id) -> &'a TypeInner {
        match self.inner(id) {
            TypeInner::Pointer { base, .. } => &self.module.ir.types[*base].inner,
            inner => inner,
        }
    }

    fn element(&mut self, base: Id, index: &str) -> Printed {
        let bare =
            matches!(self.pointee(base), TypeInner::Array { size: naga::ArraySize::Dynamic, .. });
        Ok(format!("{}{}[{index}]", self.value(base)?, if bare { "" } else { ".e" }))
    }

    fn scalar(&self, id: Id) -> Printed<Scalar> {
        match *self.inner(id) {
            TypeInner::Scalar(scalar) | TypeInner::Vector { scalar, .. } => Ok(scalar),
            _ => Err(Unsupported::new("arithmetic on a matrix")),
        }
    }

    /// A vector's components, or a scalar alone.
    fn components(&mut self, id: Id) -> Printed<Vec<String>> {
        let value = self.value(id)?;
        Ok(match *self.inner(id) {
            TypeInner::Vector { size, .. } => {
                (0..size as usize).map(|c| format!("{value}.e[{c}]")).collect()
            }
            _ => vec![value],
        })
    }

    fn vector(&mut self, id: Id, components: Vec<String>) -> Printed {
        Ok(format!("{}{{{{{}}}}}", self.type_name(id)?, components.join(", ")))
    }

    /// Applies `apply` to each component of the result, repeating scalar operands.
    fn each(&mut self, id: Id, operands: &[Id], apply: impl Fn(&[String]) -> Printed) -> Printed {
        let operands: Vec<_> =
            operands.iter().map(|&operand| self.components(operand)).collect::<Printed<_>>()?;
        let component = |c: usize| {
            apply(&operands.iter().map(|all| all[c % all.len()].clone()).collect::<Vec<_>>())
        };
        match *self.inner(id) {
            TypeInner::Vector { size, .. } => {
                self.vector(id, (0..size as usize).map(component).collect::<Printed<_>>()?)
            }
            _ => component(0),
        }
    }
}
