//! C names and definitions for WGSL types.
//!
//! Vectors and arrays are structs around one array, `e`, so that they copy by assignment and
//! are indexed alike. A vector carries WGSL's alignment, which is what makes its loads wide.

use std::collections::HashSet;
use std::fmt::Write;

use naga::{ArraySize, Handle, Module, Scalar, ScalarKind, StructMember, Type, TypeInner};

use crate::{Printed, Unsupported};

/// The types named so far, each defined before its first use.
pub(crate) struct Types<'a> {
    module: &'a Module,
    defined: HashSet<String>,
    pub(crate) definitions: String,
}

pub(crate) fn scalar(scalar: Scalar) -> Printed<&'static str> {
    Ok(match (scalar.kind, scalar.width) {
        (ScalarKind::Bool, _) => "bool",
        (ScalarKind::Sint, 4) => "i32",
        (ScalarKind::Sint, 8) => "i64",
        (ScalarKind::Uint, 4) => "u32",
        (ScalarKind::Uint, 8) => "u64",
        (ScalarKind::Float, 4) => "f32",
        (ScalarKind::Float, 8) => "f64",
        (_, width) => return Err(Unsupported::new(format!("a {}-bit number", width * 8))),
    })
}

/// An identifier that is unique through `index` and cannot be a C keyword.
pub(crate) fn identifier(name: &Option<String>, kind: char, index: usize) -> String {
    let plain: String = name.iter().flat_map(|name| name.chars()).filter(char::is_ascii).collect();
    format!("{plain}_{kind}{index}")
}

pub(crate) fn member(members: &[StructMember], index: usize) -> String {
    identifier(&members[index].name, 'm', index)
}

impl<'a> Types<'a> {
    pub(crate) fn new(module: &'a Module) -> Self {
        Self { module, defined: HashSet::new(), definitions: String::new() }
    }

    pub(crate) fn name(&mut self, ty: Handle<Type>) -> Printed {
        let Type { name, inner } = &self.module.types[ty];
        match inner {
            TypeInner::Struct { members, span } => {
                self.structure(identifier(name, 't', ty.index()), members, *span)
            }
            inner => self.name_of(inner),
        }
        .map_err(|e| e.at(self.module.types.get_span(ty)))
    }

    /// The name of any type but a struct. An array of unknown length goes by its element's.
    pub(crate) fn name_of(&mut self, inner: &TypeInner) -> Printed {
        match *inner {
            TypeInner::Scalar(s) | TypeInner::Atomic(s) => Ok(scalar(s)?.into()),
            TypeInner::Vector { size, scalar: s } => {
                let (element, count) = (scalar(s)?, size as u32);
                let align = count.next_power_of_two() * u32::from(s.width);
                let name = format!("{element}x{count}");
                Ok(self.define(name, align, format!("{element} e[{count}];")))
            }
            TypeInner::Array { base, size: ArraySize::Constant(count), .. } => {
                let element = self.name(base)?;
                let name = format!("{element}_by{count}");
                Ok(self.define(name, 0, format!("{element} e[{count}];")))
            }
            TypeInner::Array { base, size: ArraySize::Dynamic, .. } => self.name(base),
            TypeInner::Pointer { base, .. } => Ok(format!("{}*", self.name(base)?)),
            TypeInner::Array { .. } => Err(Unsupported::new("an array sized by an override")),
            TypeInner::Matrix { .. } => Err(Unsupported::new("a matrix")),
            _ => Err(Unsupported::new("this type")),
        }
    }

    fn structure(&mut self, name: String, members: &[StructMember], span: u32) -> Printed {
        if self.defined.contains(&name) {
            return Ok(name);
        }
        let (mut fields, mut end) = (String::new(), 0);
        for (index, field) in members.iter().enumerate() {
            let inner = &self.module.types[field.ty].inner;
            if matches!(inner, TypeInner::Array { size: ArraySize::Dynamic, .. }) {
                return Err(Unsupported::new("a struct that ends in an array of unknown length"));
            }
            // C cannot put a member in the fourth place of a three-component vector.
            let gap = field.offset.checked_sub(end);
            let gap = gap.ok_or_else(|| Unsupported::new("a member packed behind a vec3"))?;
            if gap > 0 {
                let _ = write!(fields, "char gap{index}[{gap}]; ");
            }
            let _ = write!(fields, "{} {}; ", self.name(field.ty)?, member(members, index));
            end = field.offset + self.size(inner);
        }
        if span > end {
            let _ = write!(fields, "char tail[{}];", span - end);
        }
        Ok(self.define(name, 0, fields))
    }

    fn size(&self, inner: &TypeInner) -> u32 {
        match *inner {
            TypeInner::Vector { size, scalar } => {
                (size as u32).next_power_of_two() * u32::from(scalar.width)
            }
            _ => inner.size(self.module.to_ctx()),
        }
    }

    fn define(&mut self, name: String, align: u32, fields: String) -> String {
        if self.defined.insert(name.clone()) {
            let align = if align == 0 { String::new() } else { format!("alignas({align}) ") };
            let _ = writeln!(self.definitions, "struct {align}{name} {{ {fields} }};");
        }
        name
    }
}
