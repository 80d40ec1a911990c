//! Prints a shader as C: the kernel, the functions that it reaches, and global variables.
//!
//! The text is the same for every dialect. It is written in macros and functions that the support
//! code in front of it defines, and needs no header. Globals live in the kernel, and each function
//! receives pointers to those that it uses.

mod constant;
mod expression;
mod function;
mod operator;
mod ports;
mod types;

#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fmt::Write;

use naga::valid::{GlobalUse, ModuleInfo};
use naga::{
    AddressSpace, Binding, BuiltIn, EntryPoint, Function, GlobalVariable, Handle, Module,
    StorageAccess,
};

use self::function::FunctionPrinter;
use self::types::Types;
use crate::error::{Error, Result};
use crate::passes;
use crate::shader::{Feature, Shader};

/// The name of a translated kernel.
pub const ENTRY: &str = "warploom_kernel";

/// A language that shaders are printed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// CUDA C, for NVRTC.
    Cuda,
    /// HIP, for hiprtc.
    Hip,
    /// OpenCL C. `support/opencl.cl` tells the options that it takes.
    OpenCl,
}

impl Dialect {
    fn support(self) -> String {
        let (grid, ptx) = (include_str!("support/grid.cu"), include_str!("support/ptx.h"));
        let own: &[&str] = match self {
            Self::Cuda => &[grid, include_str!("support/cuda.cu"), ptx],
            Self::Hip => &[grid, include_str!("support/hip.cu")],
            Self::OpenCl => &[include_str!("support/opencl.cl"), ptx],
        };
        [own, &[include_str!("support/math.h")]].concat().join("\n")
    }
}

impl Shader {
    /// The kernel [`ENTRY`]. It keeps WGSL's rules for layout, wrapping, division by zero, shifts
    /// and conversions.
    pub fn to_c(&self, dialect: Dialect) -> Result<String> {
        let shuffled = self.needs(Feature::Subgroups).then(|| passes::shuffle(self)).transpose()?;
        let shader = shuffled.as_ref().unwrap_or(self);
        let expanded = shader.expanded()?;
        let mut printer = Printer::new(expanded.as_ref().unwrap_or(shader), dialect);
        let [entry] = &printer.ir.entry_points[..] else {
            return Err(untranslatable("a source without one entry point"));
        };
        let kernel = printer.kernel(entry)?;
        Ok(printer.definitions() + &kernel)
    }

    /// The same in the operations that C has, if it has others.
    fn expanded(&self) -> Result<Option<Self>> {
        (!passes::is_expanded(self)).then(|| passes::expand(self)).transpose()
    }
}

fn untranslatable(what: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("{what} cannot be translated to C"))
}

type Global = Handle<GlobalVariable>;

struct Printer<'a> {
    ir: &'a Module,
    types: Types<'a>,
    info: &'a ModuleInfo,
    support: String,
    has_guest: bool,
    printed: HashSet<Handle<Function>>,
    functions: String,
}

impl<'a> Printer<'a> {
    fn new(shader: &'a Shader, dialect: Dialect) -> Self {
        let mut support = dialect.support();
        if shader.has_cooperative_matrices() && dialect == Dialect::Hip {
            support += include_str!("support/matrices.hip");
        }
        Self {
            ir: &shader.module,
            types: Types::new(&shader.module),
            info: &shader.info,
            support,
            has_guest: shader.has_guest(),
            printed: HashSet::new(),
            functions: String::new(),
        }
    }

    /// All that has been needed so far.
    fn definitions(&self) -> String {
        format!("{}\n{}\n{}", self.support, self.types.definitions, self.functions)
    }

    /// In the order of their bindings.
    fn globals(&self) -> Vec<(Global, &'a GlobalVariable)> {
        let mut globals: Vec<_> = self.ir.global_variables.iter().collect();
        globals.sort_by_key(|(_, global)| global.binding);
        globals
    }

    fn parameters(&mut self, function: &Function) -> Result<Vec<String>> {
        let named = function.arguments.iter().zip(types::arguments(function));
        named
            .map(|(argument, name)| Ok(format!("{} {name}", self.types.name(argument.ty)?)))
            .collect()
    }

    fn kernel(&mut self, entry: &'a EntryPoint) -> Result<String> {
        let (info, size @ [x, y, z]) = (self.info.get_entry_point(0), entry.workgroup_size);
        let (mut parameters, mut locals, mut zeroing) = (Vec::new(), String::new(), String::new());
        for (handle, global) in self.globals() {
            let (pointer, name) = (self.global_pointer(handle)?, self.global_name(handle));
            let (ty, mut value) = (self.types.name(global.ty)?, format!("{name}_value"));
            match global.space {
                AddressSpace::Storage { .. } => {
                    // `restrict` would let a compiler move accesses across a barrier.
                    let exchanged =
                        info[handle].contains(GlobalUse::READ | GlobalUse::WRITE) && self.has_guest;
                    parameters.push(format!(
                        "{pointer}{} {name}",
                        if exchanged { "" } else { " RESTRICT" }
                    ));
                    continue;
                }
                AddressSpace::Uniform => parameters.push(format!("const {ty} {value}")),
                AddressSpace::WorkGroup if self.has_guest => {
                    let words = format!("(sizeof({ty}) + 3) / 4");
                    let _ = writeln!(
                        locals,
                        "  SHARED union {{ {ty} typed; u32 words[{words}]; }} {value};"
                    );
                    let steps =
                        format!("u32 i = {}; i < {words}; i += {}", thread_index(size), x * y * z);
                    let _ = writeln!(zeroing, "  for ({steps}) {value}.words[i] = 0;");
                    value += ".typed";
                }
                AddressSpace::WorkGroup => drop(writeln!(locals, "  SHARED {ty} {value};")),
                _ => {
                    let init = global.init.map_or(Ok("{0}".into()), |init| self.constant(init))?;
                    let _ = writeln!(locals, "  {ty} {value} = {init};");
                }
            }
            let _ = writeln!(locals, "  {pointer} {name} = &{value};");
        }
        for (index, argument) in entry.function.arguments.iter().enumerate() {
            let (ty, name) =
                (self.types.name(argument.ty)?, types::identifier(&argument.name, 'a', index));
            let _ =
                writeln!(locals, "  const {ty} {name} = {};", built_in(&argument.binding, size)?);
        }
        if !zeroing.is_empty() {
            locals += &(zeroing + "  workgroup_barrier();\n");
        }
        let body = FunctionPrinter::body(self, &entry.function, info)?;
        Ok(format!(
            "KERNEL({x}, {y}, {z}) {ENTRY}({}) {{\n  AWAIT_PREDECESSOR\n{locals}{body}}}\n",
            parameters.join(", ")
        ))
    }

    /// A call of `handle`, whose definition is printed the first time.
    fn call(&mut self, handle: Handle<Function>, mut arguments: Vec<String>) -> Result<String> {
        let function = &self.ir.functions[handle];
        let name = function.name.as_deref().unwrap_or_default();
        if let Some(native) = self.intrinsic(name, &arguments) {
            return Ok(native);
        }
        let used = |global: &Global| !self.info[handle][*global].is_empty();
        let globals: Vec<Global> =
            self.ir.global_variables.iter().map(|g| g.0).filter(used).collect();
        let name = types::identifier(&function.name, 'f', handle.index());
        if self.printed.insert(handle) {
            self.define(handle, &name, &globals)?;
        }
        arguments.extend(globals.iter().map(|&global| self.global_name(global)));
        Ok(format!("{name}({})", arguments.join(", ")))
    }

    fn intrinsic(&self, name: &str, arguments: &[String]) -> Option<String> {
        let rest = name.strip_prefix("wl_")?;
        for (prefix, ty) in [("store8_", "unsigned char"), ("store16_", "unsigned short")] {
            if let (Some(variable), [index, bits]) = (rest.strip_prefix(prefix), arguments) {
                let mut globals = self.ir.global_variables.iter();
                let (global, _) = globals.find(|(_, g)| g.name.as_deref() == Some(variable))?;
                return Some(format!(
                    "((GLOBAL {ty}*){})[{index}] = {bits}",
                    self.global_name(global)
                ));
            }
        }
        self.support
            .contains(&format!(" {name}("))
            .then(|| format!("{name}({})", arguments.join(", ")))
    }

    fn define(&mut self, handle: Handle<Function>, name: &str, globals: &[Global]) -> Result<()> {
        let function = &self.ir.functions[handle];
        let mut parameters = self.parameters(function)?;
        for &global in globals {
            parameters.push(format!(
                "{} {}",
                self.global_pointer(global)?,
                self.global_name(global)
            ));
        }
        let result = function.result.as_ref();
        let result = result.map_or(Ok("void".into()), |result| self.types.name(result.ty))?;
        let body = FunctionPrinter::body(self, function, &self.info[handle])?;
        let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
        let _ = writeln!(self.functions, "INLINE {result} {name}({parameters}) {{\n{body}}}\n");
        Ok(())
    }

    fn global_name(&self, global: Global) -> String {
        types::identifier(&self.ir.global_variables[global].name, 'g', global.index())
    }

    fn global_pointer(&mut self, global: Global) -> Result<String> {
        let GlobalVariable { space, ty, .. } = self.ir.global_variables[global];
        let constant = matches!(
            space,
            AddressSpace::Uniform | AddressSpace::Storage { access: StorageAccess::LOAD }
        );
        Ok(format!(
            "{}{}{}*",
            types::qualifier(space),
            if constant { "const " } else { "" },
            self.types.name(ty)?
        ))
    }

    /// The lvalue of a global. An array of unknown length is the pointer itself.
    fn global_place(&self, global: Global) -> String {
        match types::is_unsized(&self.ir.types[self.ir.global_variables[global].ty].inner) {
            true => self.global_name(global),
            false => format!("(*{})", self.global_name(global)),
        }
    }
}

fn thread_index([x, y, z]: [u32; 3]) -> String {
    match y * z {
        1 => "THREAD_ID(x, 0)".into(),
        _ => format!("(THREAD_ID(z, 2) * {y}u + THREAD_ID(y, 1)) * {x}u + THREAD_ID(x, 0)"),
    }
}

/// The initial value of an entry point's argument.
fn built_in(binding: &Option<Binding>, size: [u32; 3]) -> Result<String> {
    let axes = |of: &dyn Fn(&str, u32) -> String| {
        format!("{{{{{}, {}, {}}}}}", of("x, 0", size[0]), of("y, 1", size[1]), of("z, 2", size[2]))
    };
    let Some(Binding::BuiltIn(built_in)) = binding else {
        return Err(untranslatable("an entry point's struct argument"));
    };
    Ok(match built_in {
        BuiltIn::LocalInvocationId => axes(&|axis, _| format!("THREAD_ID({axis})")),
        BuiltIn::WorkGroupId => axes(&|axis, _| format!("GROUP_ID({axis})")),
        BuiltIn::GlobalInvocationId => {
            axes(&|axis, size| format!("GROUP_ID({axis}) * {size}u + THREAD_ID({axis})"))
        }
        BuiltIn::LocalInvocationIndex => thread_index(size),
        BuiltIn::SubgroupSize => "wl_lanes()".into(),
        BuiltIn::SubgroupInvocationId => "wl_lane()".into(),
        BuiltIn::SubgroupId => format!("SUBGROUP_ID({})", thread_index(size)),
        BuiltIn::NumSubgroups => format!("SUBGROUP_COUNT({}u)", size.iter().product::<u32>()),
        other => return Err(untranslatable(format_args!("the built-in value {other:?}"))),
    })
}
