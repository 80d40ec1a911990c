//! How WGSL lays types out in memory.

use naga::{ArraySize, Scalar, ScalarKind, Type, TypeInner, UniqueArena, VectorSize};

pub(crate) type Types = UniqueArena<Type>;

/// A scalar type's name in WGSL, and in the C that is printed.
pub fn scalar_name(scalar: Scalar) -> String {
    let letter = match scalar.kind {
        ScalarKind::Bool => return "bool".into(),
        ScalarKind::Uint => 'u',
        ScalarKind::Sint | ScalarKind::AbstractInt => 'i',
        ScalarKind::Float | ScalarKind::AbstractFloat => 'f',
    };
    format!("{letter}{}", 8 * scalar.width)
}

/// The name in WGSL of a scalar, a vector or a matrix.
pub(crate) fn numeric_name(inner: &TypeInner) -> String {
    let scalar = inner.scalar().map(scalar_name).unwrap_or_default();
    match *inner {
        TypeInner::Vector { size, .. } => format!("vec{}<{scalar}>", size as u8),
        TypeInner::Matrix { columns, rows, .. } => {
            format!("mat{}x{}<{scalar}>", columns as u8, rows as u8)
        }
        _ => scalar,
    }
}

/// The alignment of a vector, which is also its stride in an array or a matrix.
pub(crate) fn vector_stride(size: VectorSize, scalar: Scalar) -> u32 {
    (size as u32).next_power_of_two() * u32::from(scalar.width)
}

/// What a pointer points to. Any other type is itself.
pub(crate) fn pointee(types: &Types, inner: &TypeInner) -> TypeInner {
    match *inner {
        TypeInner::Pointer { base, .. } => types[base].inner.clone(),
        TypeInner::ValuePointer { size: Some(size), scalar, .. } => {
            TypeInner::Vector { size, scalar }
        }
        TypeInner::ValuePointer { scalar, .. } => TypeInner::Scalar(scalar),
        _ => inner.clone(),
    }
}

/// How many parts a composite has. A scalar has none, and nor has an array of unknown length.
pub(crate) fn parts(inner: &TypeInner) -> Option<u32> {
    match *inner {
        TypeInner::Vector { size, .. } | TypeInner::Matrix { columns: size, .. } => {
            Some(size as u32)
        }
        TypeInner::Array { size: ArraySize::Constant(count), .. } => Some(count.get()),
        TypeInner::Struct { ref members, .. } => Some(members.len() as u32),
        _ => None,
    }
}

/// The type of a composite's part, and its offset in bytes.
pub(crate) fn part(types: &Types, inner: &TypeInner, index: u32) -> (TypeInner, u32) {
    let (ty, stride) = match *inner {
        TypeInner::Struct { ref members, .. } => {
            let member = &members[index as usize];
            return (types[member.ty].inner.clone(), member.offset);
        }
        TypeInner::Array { base, stride, .. } => (types[base].inner.clone(), stride),
        TypeInner::Matrix { rows, scalar, .. } => {
            (TypeInner::Vector { size: rows, scalar }, vector_stride(rows, scalar))
        }
        TypeInner::Vector { scalar, .. } => (TypeInner::Scalar(scalar), scalar.width.into()),
        _ => unreachable!("naga checks what is indexed"),
    };
    (ty, index.wrapping_mul(stride))
}

/// Every scalar of a type of known size, in order, with its offset.
pub(crate) fn scalars(types: &Types, inner: &TypeInner) -> Vec<(u32, Scalar)> {
    if let TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) = *inner {
        return vec![(0, scalar)];
    }
    let within = |index| {
        let (ty, start) = part(types, inner, index);
        scalars(types, &ty).into_iter().map(move |(offset, scalar)| (start + offset, scalar))
    };
    (0..parts(inner).unwrap_or(0)).flat_map(within).collect()
}

/// The scalar types that occur in a type, each once.
pub(crate) fn scalar_types(types: &Types, inner: &TypeInner) -> Vec<Scalar> {
    let members = match *inner {
        TypeInner::Atomic(scalar) => return vec![scalar],
        TypeInner::Array { base, .. } => vec![base],
        TypeInner::Struct { ref members, .. } => members.iter().map(|member| member.ty).collect(),
        _ => return inner.scalar().into_iter().collect(),
    };
    let mut all: Vec<_> =
        members.iter().flat_map(|&ty| scalar_types(types, &types[ty].inner)).collect();
    all.sort();
    all.dedup();
    all
}
