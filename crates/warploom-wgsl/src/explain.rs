//! naga's errors in a user's terms. Its own words are of handles and flags.

use std::error::Error;

use naga::valid::{EntryPointError, ExpressionError, FunctionError, GlobalVariableError};
use naga::{Handle, Module, Span, Type, TypeInner};

use crate::layout::numeric_name;

/// An error's causes, less those that only say where it is.
pub(crate) fn explain(module: &Module, error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let mut causes: Vec<String> =
        chain.map(|cause| reworded(module, cause).unwrap_or_else(|| cause.to_string())).collect();
    let last = causes.pop();
    causes.retain(|cause| !cause.ends_with(" is invalid"));
    causes.extend(last);
    causes.join(": ")
}

/// The most common mistakes.
fn reworded(module: &Module, cause: &(dyn Error + 'static)) -> Option<String> {
    let name = |inner: &TypeInner| {
        Some(numeric_name(inner)).filter(|name| !name.is_empty()).unwrap_or("a composite".into())
    };
    if let Some(ExpressionError::InvalidBinaryOperandTypes { lhs_type, rhs_type, .. }) =
        cause.downcast_ref()
    {
        return Some(format!(
            "this operator does not take {} and {}; WGSL converts nothing by itself",
            name(lhs_type),
            name(rhs_type)
        ));
    }
    if let Some(GlobalVariableError::MissingTypeFlags { .. }) = cause.downcast_ref() {
        return Some("its address space cannot hold this type; for a bool in a buffer or a uniform, use a u32".into());
    }
    let in_function = match cause.downcast_ref() {
        Some(EntryPointError::Function(error)) => error,
        _ => cause.downcast_ref()?,
    };
    Some(match in_function {
        FunctionError::InvalidStorePointer(_) => {
            "this cannot be written; a tensor can if it is var<storage, read_write>".into()
        }
        FunctionError::InvalidStoreTypes { .. } => {
            "the value does not have the type of what it is assigned to".into()
        }
        FunctionError::InvalidReturnType { expected_ty: Some(ty), .. } => {
            format!(
                "every path of this function must return {}",
                name(&module.types.get_handle(*ty).ok()?.inner)
            )
        }
        FunctionError::InvalidArgumentPointerSpace { name, .. } => {
            format!("the parameter {name} can only point to a function or a private variable")
        }
        _ => return None,
    })
}

/// The declaration of a variable that has `ty` in it.
pub(crate) fn variable_of(module: &Module, ty: Handle<Type>) -> Option<Span> {
    let globals = &module.global_variables;
    let mut variables: Vec<_> =
        globals.iter().map(|(it, global)| (global.ty, globals.get_span(it))).collect();
    let entries = module.entry_points.iter().map(|entry| &entry.function);
    for function in module.functions.iter().map(|it| it.1).chain(entries) {
        let locals = &function.local_variables;
        variables.extend(locals.iter().map(|(it, local)| (local.ty, locals.get_span(it))));
    }
    variables.into_iter().find(|it| holds(module, it.0, ty)).map(|it| it.1)
}

fn holds(module: &Module, outer: Handle<Type>, inner: Handle<Type>) -> bool {
    outer == inner
        || match &module.types[outer].inner {
            TypeInner::Array { base, .. } => holds(module, *base, inner),
            TypeInner::Struct { members, .. } => {
                members.iter().any(|member| holds(module, member.ty, inner))
            }
            _ => false,
        }
}
