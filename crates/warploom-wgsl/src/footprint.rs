//! How much memory one thread of a user's code needs for itself.

use naga::{AddressSpace, Arena, Expression};

use crate::Id;
use crate::error::{Error, Result};
use crate::shader::Shader;

/// Twice the 8 KiB that WGSL promises for each of `private` and `function`. Drivers fail in their
/// own ways somewhere beyond.
const THREAD_BYTES: usize = 16 << 10;

/// The constant memory that OpenCL promises.
const TABLE_BYTES: usize = 64 << 10;

/// Its variables or its largest value, whichever is more, unless that is too much. Tables of
/// constants are shared, and have a limit of their own.
pub(crate) fn thread_bytes(shader: &Shader) -> Result<usize> {
    let (types, context) = (&shader.module.types, shader.module.to_ctx());
    let (mut variables, mut value, mut table) = (shader.bytes_in(AddressSpace::Private, 1), 0, 0);
    for (function, info) in shader.functions() {
        variables += function
            .local_variables
            .iter()
            .map(|it| types[it.1.ty].inner.size(context) as usize)
            .sum::<usize>();
        for (id, _) in function.expressions.iter() {
            let largest =
                if is_table(shader, &function.expressions, id) { &mut table } else { &mut value };
            *largest = (info[id].ty.inner_with(types).size(context) as usize).max(*largest);
        }
    }
    let (what, bytes, most) = match variables.max(value) {
        _ if table > TABLE_BYTES => ("a constant takes", table, TABLE_BYTES),
        bytes if bytes > THREAD_BYTES => ("each thread would hold", bytes, THREAD_BYTES),
        bytes => return Ok(bytes),
    };
    Err(Error::unsupported(format!("{what} {bytes} bytes, and the limit is {most}; use a tensor")))
}

/// Whether `id` is a constant that is written out, or a part of one.
fn is_table(shader: &Shader, expressions: &Arena<Expression>, id: Id) -> bool {
    let module = &shader.module;
    match expressions[id] {
        Expression::Literal(_) => true,
        Expression::Constant(constant) => {
            is_table(shader, &module.global_expressions, module.constants[constant].init)
        }
        Expression::Splat { value, .. } => is_table(shader, expressions, value),
        Expression::Compose { ref components, .. } => components.iter().all(|&part| {
            matches!(expressions[part], Expression::ZeroValue(_))
                || is_table(shader, expressions, part)
        }),
        _ => false,
    }
}
