//! A shader's functions, for a kernel that is written by hand.

use std::fmt::Write;

use naga::{AddressSpace, TypeInner};

use super::{Dialect, Printer, types, untranslatable};
use crate::error::Result;
use crate::shader::Shader;

impl Shader {
    /// CUDA C for a hand-written kernel to follow. The shader has bindings and no other globals.
    ///
    /// The kernel declares `PORT_PARAMETERS` first, and starts with `const Ports ports{PORT_ARGUMENTS}`.
    /// That has a method for each of the functions `called`, and one for each member of the uniform.
    pub fn to_ports(&self, called: &[&str]) -> Result<String> {
        let expanded = self.expanded()?;
        let mut printer = Printer::new(expanded.as_ref().unwrap_or(self), Dialect::Cuda);
        let ir = printer.ir;
        let (mut parameters, mut arguments, mut members) = (Vec::new(), Vec::new(), String::new());
        for (handle, global) in printer.globals() {
            let (pointer, name) = (printer.global_pointer(handle)?, printer.global_name(handle));
            let _ = writeln!(members, "  {pointer} {name};");
            match (global.space, &ir.types[global.ty].inner) {
                (AddressSpace::Storage { .. }, _) => {
                    parameters.push(format!("{pointer} RESTRICT {name}"));
                    arguments.push(name);
                }
                (AddressSpace::Uniform, TypeInner::Struct { members: fields, .. }) => {
                    parameters.push(format!("const {} {name}", printer.types.name(global.ty)?));
                    arguments.push(format!("&{name}"));
                    for (index, field) in fields.iter().enumerate() {
                        let (method, member) = (
                            field.name.as_deref().unwrap_or_default(),
                            types::member(fields, index),
                        );
                        let _ = writeln!(
                            members,
                            "  INLINE auto {method}() const {{ return {name}->{member}; }}"
                        );
                    }
                }
                _ => return Err(untranslatable("a global that is no binding")),
            }
        }
        for &name in called {
            let named = ir.functions.iter().find(|(_, it)| it.name.as_deref() == Some(name));
            let (handle, function) =
                named.ok_or_else(|| untranslatable(format_args!("the missing {name}")))?;
            let (declared, passed) =
                (printer.parameters(function)?.join(", "), types::arguments(function));
            let call = printer.call(handle, passed.collect())?;
            let _ =
                writeln!(members, "  INLINE auto {name}({declared}) const {{ return {call}; }}");
        }
        Ok(format!(
            "{}struct Ports {{\n{members}}};\n#define PORT_PARAMETERS {}\n#define PORT_ARGUMENTS {}\n",
            printer.definitions(),
            parameters.join(", "),
            arguments.join(", ")
        ))
    }
}
