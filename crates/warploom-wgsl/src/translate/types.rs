//! C names and definitions for WGSL types.
//!
//! Vectors, matrices and arrays are structs around one array, `e`, so that they copy by assignment
//! and are indexed alike. A vector carries WGSL's alignment, which is what makes its loads wide.
//! One of three components cannot, since a struct may put a member in its fourth place; in an array
//! or a matrix it lies in a *slot* that does.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use naga::proc::TypeResolution;
use naga::{
    AddressSpace, ArraySize, CooperativeRole, Function, Handle, Module, StructMember, Type,
    TypeInner, VectorSize,
};

use super::untranslatable;
use crate::error::Result;
use crate::layout::{part, parts, scalar_name, scalars, vector_stride};

/// The types named so far, each defined before its first use.
pub(super) struct Types<'a> {
    module: &'a Module,
    defined: HashSet<String>,
    /// The number of each table, by its type and its initialiser.
    tables: HashMap<(String, String), usize>,
    pub(super) definitions: String,
}

/// An identifier that is unique through `index`, and can be no keyword or macro.
pub(super) fn identifier(name: &Option<String>, kind: char, index: usize) -> String {
    let plain: String = name
        .iter()
        .flat_map(|name| name.chars())
        .filter(|&c| c.is_ascii_alphanumeric() || c == '_')
        .collect();
    format!("{kind}{index}_{}", plain.trim_start_matches('_'))
}

pub(super) fn arguments(function: &Function) -> impl Iterator<Item = String> {
    function.arguments.iter().enumerate().map(|(index, it)| identifier(&it.name, 'a', index))
}

pub(super) fn member(members: &[StructMember], index: usize) -> String {
    identifier(&members[index].name, 'm', index)
}

/// What OpenCL needs in front of a pointer into `space`.
pub(super) fn qualifier(space: AddressSpace) -> &'static str {
    match space {
        AddressSpace::Storage { .. } => "GLOBAL ",
        AddressSpace::WorkGroup => "LOCAL ",
        _ => "",
    }
}

pub(super) fn is_unsized(inner: &TypeInner) -> bool {
    matches!(inner, TypeInner::Array { size: ArraySize::Dynamic, .. })
}

/// Whether the elements of an array or a matrix lie in slots.
pub(super) fn has_slots(module: &Module, inner: &TypeInner) -> bool {
    matches!(inner, TypeInner::Array { .. } | TypeInner::Matrix { .. })
        && matches!(
            part(&module.types, inner, 0).0,
            TypeInner::Vector { size: VectorSize::Tri, .. }
        )
}

/// A vector's components, or a scalar alone.
pub(super) fn components(value: String, inner: &TypeInner) -> Vec<String> {
    match *inner {
        TypeInner::Vector { size, .. } => {
            (0..size as usize).map(|c| format!("{value}.e[{c}]")).collect()
        }
        _ => vec![value],
    }
}

impl<'a> Types<'a> {
    pub(super) fn new(module: &'a Module) -> Self {
        Self { module, defined: HashSet::new(), tables: HashMap::new(), definitions: String::new() }
    }

    pub(super) fn name(&mut self, ty: Handle<Type>) -> Result<String> {
        let Type { name, inner } = &self.module.types[ty];
        match inner {
            TypeInner::Struct { members, span } => {
                self.structure(identifier(name, 't', ty.index()), members, *span)
            }
            inner => self.name_of(inner),
        }
    }

    pub(super) fn resolved(&mut self, ty: &TypeResolution) -> Result<String> {
        match ty {
            TypeResolution::Handle(ty) => self.name(*ty),
            TypeResolution::Value(inner) => self.name_of(inner),
        }
    }

    /// The name of any type but a struct. An array of unknown length goes by its element's.
    fn name_of(&mut self, inner: &TypeInner) -> Result<String> {
        let mut element = match *inner {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => {
                return Ok(scalar_name(scalar));
            }
            TypeInner::CooperativeMatrix { role, .. } => {
                return Ok(if role == CooperativeRole::C {
                    "matrix_sums"
                } else {
                    "matrix_factor"
                }
                .into());
            }
            TypeInner::Pointer { base, .. } => return Ok(format!("{}*", self.name(base)?)),
            TypeInner::Vector { size, scalar } => {
                let (element, count) = (scalar_name(scalar), size as u32);
                let align = Some(vector_stride(size, scalar)).filter(|_| size != VectorSize::Tri);
                return Ok(self.define(
                    format!("{element}x{count}"),
                    align,
                    format!("{element} e[{count}];"),
                ));
            }
            TypeInner::Matrix { rows, scalar, .. } => {
                self.name_of(&TypeInner::Vector { size: rows, scalar })?
            }
            TypeInner::Array { base, .. } => self.name(base)?,
            _ => return Err(untranslatable("a type")),
        };
        if has_slots(self.module, inner) {
            let stride = part(&self.module.types, inner, 1).1;
            element = self.define(format!("{element}_slot"), Some(stride), format!("{element} v;"));
        }
        Ok(match parts(inner) {
            Some(count) => {
                self.define(format!("{element}_by{count}"), None, format!("{element} e[{count}];"))
            }
            None => element,
        })
    }

    /// A last member of unknown length is left out, and found by its offset.
    fn structure(&mut self, name: String, members: &[StructMember], span: u32) -> Result<String> {
        if self.defined.contains(&name) {
            return Ok(name);
        }
        let (mut fields, mut end) = (String::new(), 0);
        for (index, (field, gap)) in members.iter().zip(self.gaps(members)).enumerate() {
            let inner = &self.module.types[field.ty].inner;
            if is_unsized(inner) {
                break;
            }
            if gap > 0 {
                let _ = write!(fields, "char gap{index}[{gap}]; ");
            }
            let _ = write!(fields, "{} {}; ", self.name(field.ty)?, member(members, index));
            end = field.offset + inner.size(self.module.to_ctx());
        }
        if span > end {
            let _ = write!(fields, "char tail[{}];", span - end);
        }
        Ok(self.define(name, None, fields))
    }

    /// How to select each of the largest parts of a value that hold no padding.
    pub(super) fn dense_parts(&self, inner: &TypeInner) -> Vec<String> {
        let types = &self.module.types;
        let filled: u32 = scalars(types, inner).iter().map(|it| u32::from(it.1.width)).sum();
        if filled == inner.size(self.module.to_ctx()) {
            return vec![String::new()];
        }
        let within = |index: u32| {
            let selector = match inner {
                TypeInner::Struct { members, .. } => {
                    format!(".{}", member(members, index as usize))
                }
                _ => {
                    format!(".e[{index}]{}", if has_slots(self.module, inner) { ".v" } else { "" })
                }
            };
            self.dense_parts(&part(types, inner, index).0)
                .into_iter()
                .map(move |rest| format!("{selector}{rest}"))
        };
        (0..parts(inner).unwrap_or(0)).flat_map(within).collect()
    }

    /// The padding in front of each member.
    fn gaps(&self, members: &[StructMember]) -> Vec<u32> {
        let ends = members
            .iter()
            .map(|it| it.offset + self.module.types[it.ty].inner.size(self.module.to_ctx()));
        members
            .iter()
            .zip([0].into_iter().chain(ends))
            .map(|(member, end)| member.offset - end)
            .collect()
    }

    fn define(&mut self, name: String, align: Option<u32>, fields: String) -> String {
        if self.defined.insert(name.clone()) {
            let align = align.map(|bytes| format!("ALIGNED({bytes}) ")).unwrap_or_default();
            let _ =
                writeln!(self.definitions, "typedef struct {align}{name} {{ {fields} }} {name};");
        }
        name
    }

    pub(super) fn zero(&mut self, ty: Handle<Type>) -> Result<String> {
        Ok(format!("(MAKE({}){{AT_RUN_TIME(0)}})", self.name(ty)?))
    }

    /// A composite of these parts, which for a vector are scalars.
    pub(super) fn compose(
        &mut self,
        ty: &TypeResolution,
        mut parts: Vec<String>,
    ) -> Result<String> {
        parts[0] = format!("AT_RUN_TIME({})", parts[0]);
        Ok(format!(
            "(MAKE({}){})",
            self.resolved(ty)?,
            self.braces(ty.inner_with(&self.module.types), &parts)
        ))
    }

    /// An initialiser of these parts.
    pub(super) fn braces(&self, inner: &TypeInner, parts: &[String]) -> String {
        match inner {
            TypeInner::Struct { members, .. } => {
                let padded = |(part, gap)| format!("{}{part}", if gap > 0 { "{0}, " } else { "" });
                format!(
                    "{{{}}}",
                    parts.iter().zip(self.gaps(members)).map(padded).collect::<Vec<_>>().join(", ")
                )
            }
            _ if has_slots(self.module, inner) => format!("{{{{{{{}}}}}}}", parts.join("}, {")),
            _ => format!("{{{{{}}}}}", parts.join(", ")),
        }
    }

    /// The name of a constant in the device's memory, which is defined at first need.
    pub(super) fn table(&mut self, ty: Handle<Type>, initializer: String) -> Result<String> {
        let (ty, next) = (self.name(ty)?, self.tables.len());
        let number = *self.tables.entry((ty.clone(), initializer.clone())).or_insert(next);
        if number == next {
            let _ = writeln!(self.definitions, "CONSTANT {ty} table{number} = {initializer};");
        }
        Ok(format!("table{number}"))
    }
}
