//! What a user's kernel takes, and where each argument lies in the uniform that carries them.
//!
//! That uniform starts with the grid: the workgroups along each axis, and the width into which they
//! are folded. The length of each buffer follows, and then the user's own uniform variables.

use naga::proc::Layouter;
use naga::valid::{FunctionInfo, GlobalUse};
use naga::{
    AddressSpace, ArraySize, Expression, Handle, Literal, Module, Scalar, StorageAccess, TypeInner,
};

use crate::layout::{part, parts, scalar_types, scalars};

/// The words of the uniform that tell the grid.
pub(crate) const GRID_WORDS: usize = 4;

/// The arguments of a [`Program`](crate::Program), in the order of their declarations.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// The `storage` variables.
    pub buffers: Vec<Buffer>,
    /// The `uniform` variables, with each member of a struct on its own.
    pub parameters: Vec<Parameter>,
    /// The overrides.
    pub constants: Vec<Constant>,
    /// The uniform variables that are used, and where each starts.
    pub(crate) uniforms: Vec<(String, u32)>,
    pub(crate) argument_bytes: u32,
}

/// A `storage` variable.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// The variable's name.
    pub name: String,
    /// Whether the entry point uses it. Only such buffers are bound.
    pub used: bool,
    /// Whether it is `read_write`.
    pub writes: bool,
    /// Whether the entry point loads from it.
    pub reads: bool,
    /// The one scalar type that it is made of, unless it mixes several.
    pub scalar: Option<Scalar>,
    /// Its size, up to an array of unknown length.
    pub head_bytes: usize,
    /// The stride of that array.
    pub stride: Option<usize>,
    /// The least that a binding must show: its size with one element in that array, and padding.
    pub least_bytes: usize,
}

/// A scalar of a `uniform` variable, or a vector, a matrix or an array.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its path, such as `scale` or `params.size`.
    pub name: String,
    /// Whether the entry point uses its variable. Only such parameters have a place.
    pub used: bool,
    /// The offset of each of its scalars among the arguments.
    pub scalars: Vec<(u32, Scalar)>,
}

/// An override.
#[derive(Clone, Debug)]
pub struct Constant {
    /// Its name.
    pub name: String,
    /// Its type.
    pub scalar: Scalar,
    /// Its default, if that is written as a whole number that is not negative, or as a `bool`.
    pub default: Option<u32>,
}

impl Interface {
    pub(crate) fn of(module: &Module, entry: &FunctionInfo) -> Self {
        let mut interface = Self::default();
        let globals = || {
            module.global_variables.iter().map(|(handle, global)| {
                (global, global.name.clone().unwrap_or_default(), entry[handle])
            })
        };
        for (global, name, usage) in globals() {
            if let AddressSpace::Storage { access } = global.space {
                let inner = &module.types[global.ty].inner;
                let (head_bytes, stride) = extent(module, inner);
                let (types, writes) =
                    (scalar_types(&module.types, inner), access != StorageAccess::LOAD);
                let scalar = Some(types[0]).filter(|_| types.len() == 1);
                let least_bytes = inner.size(module.to_ctx()) as usize;
                interface.buffers.push(Buffer {
                    name,
                    used: !usage.is_empty(),
                    writes,
                    reads: usage.intersects(GlobalUse::READ | GlobalUse::ATOMIC),
                    scalar,
                    head_bytes,
                    stride,
                    least_bytes,
                });
            }
        }

        let mut layouter = Layouter::default();
        layouter.update(module.to_ctx()).expect("a valid module has a layout");
        let (mut end, mut most) = (4 * (GRID_WORDS + interface.bound().count()) as u32, 16);
        for (global, name, usage) in globals().filter(|it| it.0.space == AddressSpace::Uniform) {
            let used = !usage.is_empty();
            let alignment = layouter[global.ty].alignment.round_up(16);
            let start = end.next_multiple_of(alignment);
            interface.add_parameters(
                module,
                name.clone(),
                used,
                &module.types[global.ty].inner,
                start,
            );
            if used {
                interface.uniforms.push((name, start));
                (end, most) = (start.saturating_add(layouter[global.ty].size), most.max(alignment));
            }
        }
        interface.argument_bytes = end.next_multiple_of(most);

        for (_, constant) in module.overrides.iter() {
            if let (Some(name), Some(scalar)) =
                (&constant.name, module.types[constant.ty].inner.scalar())
            {
                interface.constants.push(Constant {
                    name: name.clone(),
                    scalar,
                    default: constant.init.and_then(|init| whole(module, init)),
                });
            }
        }
        interface
    }

    fn add_parameters(
        &mut self,
        module: &Module,
        name: String,
        used: bool,
        inner: &TypeInner,
        start: u32,
    ) {
        let TypeInner::Struct { members, .. } = inner else {
            let placed = scalars(&module.types, inner).into_iter().map(|(at, ty)| (start + at, ty));
            return self.parameters.push(Parameter { name, used, scalars: placed.collect() });
        };
        for member in members {
            let path = format!("{name}.{}", member.name.as_deref().unwrap_or_default());
            self.add_parameters(
                module,
                path,
                used,
                &module.types[member.ty].inner,
                start + member.offset,
            );
        }
    }

    /// The buffers in the order of their bindings.
    pub fn bound(&self) -> impl Iterator<Item = &Buffer> {
        self.buffers.iter().filter(|buffer| buffer.used)
    }

    /// The arguments of a launch, with zeros for the parameters. `lengths` has an entry for each
    /// bound buffer, and `width` counts only where the grid is folded.
    pub fn arguments(&self, groups: [u32; 3], width: u32, lengths: &[u32]) -> Vec<u8> {
        let words = groups.iter().chain([&width]).chain(lengths);
        let mut bytes: Vec<u8> = words.flat_map(|word| word.to_le_bytes()).collect();
        bytes.resize(self.argument_bytes as usize, 0);
        bytes
    }
}

fn whole(module: &Module, expression: Handle<Expression>) -> Option<u32> {
    match module.global_expressions[expression] {
        Expression::Constant(constant) => whole(module, module.constants[constant].init),
        Expression::Literal(Literal::U32(value)) => Some(value),
        Expression::Literal(Literal::I32(value)) => value.try_into().ok(),
        Expression::Literal(Literal::Bool(value)) => Some(value.into()),
        Expression::Literal(Literal::F32(value)) => {
            Some(value as u32).filter(|&it| it as f32 == value)
        }
        _ => None,
    }
}

/// A type's size up to its array of unknown length, and that array's stride.
fn extent(module: &Module, inner: &TypeInner) -> (usize, Option<usize>) {
    match *inner {
        TypeInner::Array { size: ArraySize::Dynamic, stride, .. } => (0, Some(stride as usize)),
        TypeInner::Struct { .. } if inner.is_dynamically_sized(&module.types) => {
            let (last, offset) = part(&module.types, inner, parts(inner).unwrap_or(1) - 1);
            (offset as usize, extent(module, &last).1)
        }
        _ => (inner.size(module.to_ctx()) as usize, None),
    }
}
