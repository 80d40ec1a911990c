//! Gives a user's kernel the bindings that every shader has, as its [`Interface`] lays them out,
//! and an entry point of our own, which finds the workgroups that it stands for.

use std::cell::RefCell;

use naga::{
    AddressSpace, ArraySize, BinaryOperator, Binding, BuiltIn, Expression, FunctionArgument,
    GlobalVariable, Handle, ResourceBinding, Scalar, Span, Statement, StorageAccess, StructMember,
    Type, TypeInner, VectorSize,
};
use rustc_hash::FxHashMap;

use super::defer::Store;
use crate::Id;
use crate::error::Result;
use crate::interface::{GRID_WORDS, Interface};
use crate::mapping::Mapping;
use crate::rewrite::{Body, Output, Pass, Rewriter};
use crate::shader::Shader;

const HELPERS: &str = include_str!("bind.wgsl");

/// The first two members of the arguments.
const GROUPS: u32 = 0;
const WIDTH: u32 = 1;

const TRIPLE: TypeInner = TypeInner::Vector { size: VectorSize::Tri, scalar: Scalar::U32 };

struct Bind {
    arguments: Handle<GlobalVariable>,
    /// The member that holds each old uniform, or the length of each old buffer.
    members: FxHashMap<Handle<GlobalVariable>, u32>,
    /// The stores that were put off, if they are.
    deferred: Option<RefCell<Vec<Store<Handle<GlobalVariable>>>>>,
}

pub(crate) fn bind(shader: &Shader, interface: &Interface, mapping: Mapping) -> Result<Shader> {
    let mut output = Output::default();
    let mut rewriter = Rewriter::new(shader, &mut output);
    let pass = Bind {
        deferred: (mapping.share > 1).then(RefCell::default),
        ..Bind::new(&mut rewriter, interface)?
    };
    let (entry, info) = shader.entry().expect("a program has an entry point");

    let mut inner = Body::copy(&mut rewriter, &pass, &entry.function, info)?;
    inner.arguments.iter_mut().for_each(|argument| argument.binding = None);
    inner.name = Some("kernel".into());
    let function = rewriter.to.module.functions.append(inner, Span::UNDEFINED);

    let mut body = Body::new(&mut rewriter, &pass, &entry.function, info);
    let (groups, mut first) =
        (pass.argument(&mut body, GROUPS), input(&mut body, BuiltIn::WorkGroupId));
    let prelude = format!("const SHARE = {}u;", mapping.share);
    if mapping.folded {
        let width = pass.argument(&mut body, WIDTH);
        first = body.helper(HELPERS, "unfold", &prelude, &[first, width, groups])?;
    }
    let (deferred, mut stores) =
        (pass.deferred.as_ref().map(RefCell::take).unwrap_or_default(), Vec::new());
    for turn in 0..mapping.share {
        let turn = body.number(turn);
        let grid = Grid {
            group: body.helper(HELPERS, "shared_out", &prelude, &[first, turn])?,
            groups,
            size: entry.workgroup_size,
        };
        let arguments =
            entry.function.arguments.iter().map(|it| grid.value(&mut body, it.ty, &it.binding));
        let call = Statement::Call { function, arguments: arguments.collect(), result: None };
        let within = body.helper(HELPERS, "is_within", "", &[grid.group, groups])?;
        // A turn whose stores are put off changes nothing, so one too many may as well run.
        if mapping.folded && mapping.share == 1 {
            body.push_if(within, call)
        } else {
            body.push(call)
        }
        stores.extend(deferred.iter().map(|store| store.take(&mut body, within)));
    }
    stores.into_iter().for_each(|store| store.commit(&mut body));
    body.push(Statement::Return { value: None });
    let function = body.new;
    rewriter.finish(function)
}

impl Bind {
    fn new(rewriter: &mut Rewriter, interface: &Interface) -> Result<Self> {
        let globals = &rewriter.from.module.global_variables;
        // A variable that is only named, as in `_ = &x`, is part of the interface but not of the module.
        let named = |name: &str| globals.fetch_if(|global| global.name.as_deref() == Some(name));
        let member = |name: &str, ty, offset| StructMember {
            name: Some(name.into()),
            ty,
            binding: None,
            offset,
        };
        let (word, triple) =
            (rewriter.add_type(TypeInner::Scalar(Scalar::U32)), rewriter.add_type(TRIPLE));
        let mut fields = vec![member("groups", triple, 0), member("width", word, 12)];
        let mut members = FxHashMap::default();

        for (buffer, place) in interface.bound().zip(0..) {
            let binding = Some(ResourceBinding { group: 0, binding: place + 1 });
            let Some(old) = named(&buffer.name) else {
                let ty = rewriter.add_type(TypeInner::Array {
                    base: word,
                    size: ArraySize::Dynamic,
                    stride: 4,
                });
                rewriter.add_variable(
                    &buffer.name,
                    AddressSpace::Storage { access: StorageAccess::LOAD },
                    binding,
                    ty,
                );
                continue;
            };
            let new = rewriter.global(old)?;
            rewriter.to.module.global_variables[new].binding = binding;
            members.insert(old, fields.len() as u32);
            fields.push(member(
                &format!("{}_length", buffer.name),
                word,
                4 * (GRID_WORDS as u32 + place),
            ));
        }
        for (name, offset) in &interface.uniforms {
            let Some(old) = named(name) else { continue };
            members.insert(old, fields.len() as u32);
            fields.push(member(name, rewriter.ty(globals[old].ty), *offset));
        }

        let inner = TypeInner::Struct { members: fields, span: interface.argument_bytes };
        let ty = rewriter
            .to
            .module
            .types
            .insert(Type { name: Some("Arguments".into()), inner }, Span::UNDEFINED);
        let binding = Some(ResourceBinding { group: 0, binding: 0 });
        let arguments = rewriter.add_variable("arguments", AddressSpace::Uniform, binding, ty);
        Ok(Self { arguments, members, deferred: None })
    }

    fn pointer(&self, body: &mut Body, member: u32) -> Id {
        let arguments = body.add(Expression::GlobalVariable(self.arguments));
        body.part(arguments, member)
    }

    fn argument(&self, body: &mut Body, member: u32) -> Id {
        let pointer = self.pointer(body, member);
        body.load(pointer)
    }
}

impl Pass for Bind {
    fn expression(&self, body: &mut Body, old: Id) -> Result<Option<Id>> {
        Ok(match body.old.expressions[old] {
            Expression::GlobalVariable(global)
                if body.type_of(old).pointer_space() == Some(AddressSpace::Uniform) =>
            {
                Some(self.pointer(body, self.members[&global]))
            }
            // A binding is padded, so its size does not tell the tensor's.
            Expression::ArrayLength(array) => body
                .old
                .originating_global(array)
                .map(|global| self.argument(body, self.members[&global])),
            _ => None,
        })
    }

    fn statement(&self, body: &mut Body, old: &Statement) -> Result<bool> {
        let Some(deferred) = &self.deferred else { return Ok(false) };
        Ok(Store::note(body, old)?.map(|store| deferred.borrow_mut().push(store)).is_some())
    }
}

/// A built-in value as the driver gives it.
fn input(body: &mut Body, built_in: BuiltIn) -> Id {
    let binding = Some(Binding::BuiltIn(built_in));
    let known = body.new.arguments.iter().position(|argument| argument.binding == binding);
    let index = known.unwrap_or_else(|| {
        let is_triple = matches!(built_in, BuiltIn::WorkGroupId | BuiltIn::LocalInvocationId);
        let ty =
            body.rewriter.add_type(if is_triple { TRIPLE } else { TypeInner::Scalar(Scalar::U32) });
        body.new.arguments.push(FunctionArgument { name: None, ty, binding });
        body.new.arguments.len() - 1
    });
    body.add(Expression::FunctionArgument(index as u32))
}

/// The grid as the user's code sees it.
struct Grid {
    group: Id,
    groups: Id,
    size: [u32; 3],
}

impl Grid {
    /// An argument of the user's entry point: a built-in value, or a struct of them.
    fn value(&self, body: &mut Body, old: Handle<Type>, binding: &Option<Binding>) -> Id {
        let ty = body.rewriter.ty(old);
        match (binding, &body.old_types()[old].inner) {
            (Some(Binding::BuiltIn(BuiltIn::WorkGroupId)), _) => self.group,
            (Some(Binding::BuiltIn(BuiltIn::NumWorkGroups)), _) => self.groups,
            (Some(Binding::BuiltIn(BuiltIn::GlobalInvocationId)), _) => {
                let size = self.size.map(|threads| body.number(threads));
                let (size, local) =
                    (body.compose(ty, size.into()), input(body, BuiltIn::LocalInvocationId));
                let first = body.binary(self.group, BinaryOperator::Multiply, size);
                body.binary(first, BinaryOperator::Add, local)
            }
            (Some(Binding::BuiltIn(other)), _) => input(body, *other),
            (_, TypeInner::Struct { members, .. }) => {
                let values = members
                    .iter()
                    .map(|member| self.value(body, member.ty, &member.binding))
                    .collect();
                body.compose(ty, values)
            }
            _ => unreachable!("naga checks an entry point's arguments"),
        }
    }
}
