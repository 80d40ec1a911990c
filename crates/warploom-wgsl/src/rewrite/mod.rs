//! Copies a shader into a new module, while a [`Pass`] replaces what it wants to.
//!
//! Types, constants, variables and functions are copied when first named, so what a pass leaves
//! unused is dropped. A pass can write its replacements in WGSL, and [call](Body::helper) them.

mod body;
mod build;

use std::fmt::Write;
use std::num::NonZeroU32;

use naga::proc::{IndexableLength, Layouter};
use naga::{
    AddressSpace, ArraySize, Constant, EntryPoint, Expression, Function, GlobalVariable, Handle,
    Literal, Module, ResourceBinding, Scalar, Span, Statement, Type, TypeInner,
};
use rustc_hash::FxHashMap;

pub(crate) use self::body::Body;
use crate::Id;
use crate::error::{Error, Result};
use crate::layout::scalar_types;
use crate::shader::Shader;

/// A change to a shader's code. It is asked about each old expression and statement in order.
pub(crate) trait Pass {
    /// The new expression that stands for `id`, unless that is a plain copy.
    fn expression(&self, _: &mut Body, _id: Id) -> Result<Option<Id>> {
        Ok(None)
    }

    /// Writes what stands for the statement, or says that it did not.
    fn statement(&self, _: &mut Body, _: &Statement) -> Result<bool> {
        Ok(false)
    }
}

/// The pass that only copies, which leaves every array's length a number.
impl Pass for () {}

/// The module being written, which the shader and its helpers are all copied into.
#[derive(Default)]
pub(crate) struct Output {
    pub(crate) module: Module,
    /// Each helper by its name and its prelude.
    helpers: FxHashMap<(String, String), Handle<Function>>,
}

pub(crate) struct Rewriter<'a> {
    pub(crate) from: &'a Shader,
    pub(crate) to: &'a mut Output,
    /// Whether `f16` becomes `f32`, in types and in literals.
    pub(crate) widens: bool,
    /// A pass may enter its own replacements here before it runs.
    pub(crate) globals: FxHashMap<Handle<GlobalVariable>, Handle<GlobalVariable>>,
    types: FxHashMap<Handle<Type>, Handle<Type>>,
    constants: FxHashMap<Handle<Constant>, Handle<Constant>>,
    functions: FxHashMap<Handle<Function>, Handle<Function>>,
}

/// What `pass` makes of `shader`.
pub(crate) fn rewrite(shader: &Shader, pass: &dyn Pass) -> Result<Shader> {
    Rewriter::new(shader, &mut Output::default()).run(pass)
}

impl<'a> Rewriter<'a> {
    pub(crate) fn new(from: &'a Shader, to: &'a mut Output) -> Self {
        let (globals, types, constants, functions) = Default::default();
        Self { from, to, widens: false, globals, types, constants, functions }
    }

    /// Copies the entry point or, where there is none, every function.
    pub(crate) fn run(mut self, pass: &dyn Pass) -> Result<Shader> {
        let from = self.from;
        // A shader's bindings are a contract with its launch, whether or not it uses them.
        for (handle, global) in from.module.global_variables.iter() {
            if global.binding.is_some_and(|binding| binding.group == 0) {
                self.global(handle)?;
            }
        }
        let Some((entry, info)) = from.entry() else {
            from.module.functions.iter().try_for_each(|it| self.function(pass, it.0).map(drop))?;
            return from.successor(std::mem::take(&mut self.to.module));
        };
        let function = Body::copy(&mut self, pass, &entry.function, info)?;
        self.finish(function)
    }

    /// The shader whose entry point is `function`.
    pub(crate) fn finish(self, function: Function) -> Result<Shader> {
        let mut module = std::mem::take(&mut self.to.module);
        module
            .entry_points
            .push(EntryPoint { function, ..self.from.module.entry_points[0].clone() });
        self.from.successor(module)
    }

    pub(crate) fn function(
        &mut self,
        pass: &dyn Pass,
        old: Handle<Function>,
    ) -> Result<Handle<Function>> {
        if let Some(&new) = self.functions.get(&old) {
            return Ok(new);
        }
        let from = self.from;
        // Whatever it calls is appended first, as naga requires.
        let function = Body::copy(self, pass, &from.module.functions[old], &from.info[old])?;
        let new = self.to.module.functions.append(function, Span::UNDEFINED);
        self.functions.insert(old, new);
        Ok(new)
    }

    /// The function `name` of `library`, after `prelude`. In a library an empty line ends an item.
    fn helper(
        &mut self,
        pass: &dyn Pass,
        library: &str,
        name: &str,
        prelude: &str,
    ) -> Result<Handle<Function>> {
        let key = (name.to_owned(), prelude.to_owned());
        if let Some(&known) = self.to.helpers.get(&key) {
            return Ok(known);
        }
        let (mut text, library) = (prelude.to_owned(), library.replace('\r', ""));
        // An item uses only those before it.
        for item in library.rsplit("\n\n") {
            let defined = item.lines().find_map(|line| line.strip_prefix("fn ")?.split('(').next());
            if defined.is_some_and(|it| it == name || text.contains(&format!("{it}("))) {
                let _ = write!(text, "\n{item}");
            }
        }
        let shader = Shader::trusted(&text)?;
        let found =
            shader.module.functions.fetch_if(|function| function.name.as_deref() == Some(name));
        let found = found
            .ok_or_else(|| Error::unsupported(format!("the function {name} is not supported")))?;
        let new = Rewriter::new(&shader, self.to).function(pass, found)?;
        self.to.helpers.insert(key, new);
        Ok(new)
    }

    pub(crate) fn global(&mut self, old: Handle<GlobalVariable>) -> Result<Handle<GlobalVariable>> {
        if let Some(&new) = self.globals.get(&old) {
            return Ok(new);
        }
        let global = &self.from.module.global_variables[old];
        let (ty, init) =
            (self.ty(global.ty), global.init.map(|init| self.constant_value(init)).transpose()?);
        let new = self.add_global(GlobalVariable { ty, init, ..global.clone() });
        self.globals.insert(old, new);
        Ok(new)
    }

    pub(crate) fn add_global(&mut self, global: GlobalVariable) -> Handle<GlobalVariable> {
        self.to.module.global_variables.append(global, Span::UNDEFINED)
    }

    /// A variable of a pass's own.
    pub(crate) fn add_variable(
        &mut self,
        name: &str,
        space: AddressSpace,
        binding: Option<ResourceBinding>,
        ty: Handle<Type>,
    ) -> Handle<GlobalVariable> {
        let (name, memory_decorations) = (Some(name.into()), Default::default());
        self.add_global(GlobalVariable { name, space, binding, ty, init: None, memory_decorations })
    }

    fn constant(&mut self, old: Handle<Constant>) -> Result<Handle<Constant>> {
        if let Some(&new) = self.constants.get(&old) {
            return Ok(new);
        }
        let Constant { name, ty, init } = &self.from.module.constants[old];
        let constant =
            Constant { name: name.clone(), ty: self.ty(*ty), init: self.constant_value(*init)? };
        let new = self.to.module.constants.append(constant, Span::UNDEFINED);
        self.constants.insert(old, new);
        Ok(new)
    }

    /// A module-level expression, which naga has already evaluated.
    fn constant_value(&mut self, old: Id) -> Result<Id> {
        let new = match self.from.module.global_expressions[old] {
            Expression::Literal(literal) => Expression::Literal(self.literal(literal)),
            Expression::Constant(constant) => {
                return self.constant_value(self.from.module.constants[constant].init);
            }
            Expression::ZeroValue(ty) => Expression::ZeroValue(self.ty(ty)),
            Expression::Splat { size, value } => {
                Expression::Splat { size, value: self.constant_value(value)? }
            }
            Expression::Compose { ty, ref components } => Expression::Compose {
                ty: self.ty(ty),
                components: components
                    .iter()
                    .map(|&part| self.constant_value(part))
                    .collect::<Result<_>>()?,
            },
            _ => return Err(Error::unsupported("a constant cannot be evaluated")),
        };
        Ok(self.to.module.global_expressions.append(new, Span::UNDEFINED))
    }

    fn literal(&self, literal: Literal) -> Literal {
        match literal {
            Literal::F16(half) if self.widens => Literal::F32(half.to_f32()),
            _ => literal,
        }
    }

    fn scalar(&self, scalar: Scalar) -> Scalar {
        if self.widens && scalar == Scalar::F16 { Scalar::F32 } else { scalar }
    }

    pub(crate) fn ty(&mut self, old: Handle<Type>) -> Handle<Type> {
        if let Some(&new) = self.types.get(&old) {
            return new;
        }
        let from = &self.from.module;
        let Type { name, inner } = &from.types[old];
        let special = from.special_types.predeclared_types.iter().find(|it| *it.1 == old);
        let new = match special.filter(|_| !self.changes(inner)) {
            Some((kind, _)) => self.to.module.generate_predeclared_type(kind.clone()),
            None => {
                let inner = self.inner(inner);
                let name = name.clone().filter(|_| matches!(inner, TypeInner::Struct { .. }));
                self.to.module.types.insert(Type { name, inner }, Span::UNDEFINED)
            }
        };
        self.types.insert(old, new);
        new
    }

    /// An unnamed type of the new module.
    pub(crate) fn add_type(&mut self, inner: TypeInner) -> Handle<Type> {
        self.to.module.types.insert(Type { name: None, inner }, Span::UNDEFINED)
    }

    fn changes(&self, inner: &TypeInner) -> bool {
        self.widens && scalar_types(&self.from.module.types, inner).contains(&Scalar::F16)
    }

    fn inner(&mut self, old: &TypeInner) -> TypeInner {
        let mut new = old.clone();
        match &mut new {
            TypeInner::Scalar(scalar)
            | TypeInner::Vector { scalar, .. }
            | TypeInner::Matrix { scalar, .. } => {
                *scalar = self.scalar(*scalar);
            }
            TypeInner::Pointer { base, .. } => *base = self.ty(*base),
            TypeInner::Array { base, size, .. } => {
                *base = self.ty(*base);
                // naga leaves a length pending even when its override has a value.
                if let Ok(IndexableLength::Known(length)) = size.resolve(self.from.module.to_ctx())
                {
                    *size = NonZeroU32::new(length).map_or(*size, ArraySize::Constant);
                }
            }
            TypeInner::Struct { members, .. } => {
                members.iter_mut().for_each(|it| it.ty = self.ty(it.ty))
            }
            _ => {}
        }
        if self.changes(old) {
            self.lay_out(&mut new);
        }
        new
    }

    /// Gives a composite whose parts have grown its natural layout.
    fn lay_out(&self, inner: &mut TypeInner) {
        let mut layouter = Layouter::default();
        layouter.update(self.to.module.to_ctx()).expect("the types were valid, and stay small");
        match inner {
            TypeInner::Array { base, stride, .. } => *stride = layouter[*base].to_stride(),
            TypeInner::Struct { members, span } => {
                *span = 0;
                for member in members.iter_mut() {
                    member.offset = layouter[member.ty].alignment.round_up(*span);
                    *span = member.offset + layouter[member.ty].size;
                }
                members
                    .iter()
                    .for_each(|member| *span = layouter[member.ty].alignment.round_up(*span));
            }
            _ => {}
        }
    }
}
