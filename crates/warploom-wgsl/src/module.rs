//! The translation unit: the kernel, the functions that it reaches, and global variables.
//!
//! Globals live in the kernel, and each function receives pointers to those that it uses.

use std::collections::HashSet;
use std::fmt::Write;

use naga::valid::ModuleInfo;
use naga::{
    AddressSpace, ArraySize, Binding, BuiltIn, EntryPoint, Expression, Function, GlobalVariable,
    Handle, Module, ShaderStage, StorageAccess, Type, TypeInner,
};

use crate::function::FunctionPrinter;
use crate::types::{self, Types};
use crate::{ENTRY, Printed, Unsupported, operator};

const SUPPORT: &str = include_str!("cuda.cu");

type Global = Handle<GlobalVariable>;

pub(crate) struct Printer<'a> {
    pub(crate) ir: &'a Module,
    pub(crate) types: Types<'a>,
    info: &'a ModuleInfo,
    printed: HashSet<Handle<Function>>,
    functions: String,
}

impl<'a> Printer<'a> {
    pub(crate) fn new(ir: &'a Module, info: &'a ModuleInfo) -> Self {
        Self { ir, types: Types::new(ir), info, printed: HashSet::new(), functions: String::new() }
    }

    pub(crate) fn finish(mut self) -> Printed {
        let kernel = match &self.ir.entry_points[..] {
            [entry] if entry.stage == ShaderStage::Compute => self.kernel(entry)?,
            _ => return Err(Unsupported::new("a source without exactly one @compute function")),
        };
        Ok(format!("{SUPPORT}\n{}\n{}{kernel}", self.types.definitions, self.functions))
    }

    fn kernel(&mut self, entry: &'a EntryPoint) -> Printed {
        let mut globals: Vec<_> = self.ir.global_variables.iter().collect();
        globals.sort_by_key(|(_, global)| global.binding);
        let (mut parameters, mut locals) = (Vec::new(), String::new());
        for (handle, global) in globals {
            let span = self.ir.global_variables.get_span(handle);
            let pointer = self.global_pointer(handle).map_err(|e| e.at(span))?;
            let (ty, name) = (self.types.name(global.ty)?, self.global_name(handle));
            match global.space {
                AddressSpace::Storage { .. } => {
                    parameters.push(format!("{pointer} __restrict__ {name}"));
                    continue;
                }
                AddressSpace::Uniform => parameters.push(format!("const {ty} {name}_value")),
                AddressSpace::WorkGroup => {
                    let _ = writeln!(locals, "  __shared__ {ty} {name}_value;");
                }
                AddressSpace::Private => {
                    let value = global.init.map_or(Ok("{}".into()), |init| self.constant(init))?;
                    let _ = writeln!(locals, "  {ty} {name}_value = {value};");
                }
                _ => return Err(Unsupported::new("a variable in this address space").at(span)),
            }
            let _ = writeln!(locals, "  {pointer} {name} = &{name}_value;");
        }
        for (index, argument) in entry.function.arguments.iter().enumerate() {
            let ty = self.types.name(argument.ty)?;
            let name = types::identifier(&argument.name, 'a', index);
            let value = built_in(&argument.binding, entry.workgroup_size)?;
            let _ = writeln!(locals, "  const {ty} {name} = {value};");
        }
        let body = FunctionPrinter::body(self, &entry.function, self.info.get_entry_point(0))?;
        // Without the promise of one workgroup alone, ptxas spills registers to fit more of them.
        let threads: u32 = entry.workgroup_size.iter().product();
        Ok(format!(
            "extern \"C\" __global__ void __launch_bounds__({threads}, 1) {ENTRY}({}) {{\n{locals}{body}}}\n",
            parameters.join(", ")
        ))
    }

    /// A call of `handle`, whose definition is printed the first time.
    pub(crate) fn call(&mut self, handle: Handle<Function>, mut arguments: Vec<String>) -> Printed {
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
            self.define(handle, &name, &globals)
                .map_err(|e| e.at(self.ir.functions.get_span(handle)))?;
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
                return Some(format!("(({ty}*){})[{index}] = {bits}", self.global_name(global)));
            }
        }
        SUPPORT.contains(&format!(" {name}(")).then(|| format!("{name}({})", arguments.join(", ")))
    }

    fn define(&mut self, handle: Handle<Function>, name: &str, globals: &[Global]) -> Printed<()> {
        let function = &self.ir.functions[handle];
        let mut parameters = Vec::new();
        for (index, argument) in function.arguments.iter().enumerate() {
            let name = types::identifier(&argument.name, 'a', index);
            parameters.push(format!("{} {name}", self.types.name(argument.ty)?));
        }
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
        let parameters = parameters.join(", ");
        let _ = writeln!(self.functions, "INLINE {result} {name}({parameters}) {{\n{body}}}\n");
        Ok(())
    }

    fn global_name(&self, global: Global) -> String {
        types::identifier(&self.ir.global_variables[global].name, 'g', global.index())
    }

    fn global_pointer(&mut self, global: Global) -> Printed {
        let global = &self.ir.global_variables[global];
        let constant = match global.space {
            AddressSpace::Storage { access } => !access.contains(StorageAccess::STORE),
            space => space == AddressSpace::Uniform,
        };
        Ok(format!("{}{}*", if constant { "const " } else { "" }, self.types.name(global.ty)?))
    }

    /// The lvalue of a global. An array of unknown length is the pointer itself.
    pub(crate) fn global_place(&self, global: Global) -> String {
        match self.ir.types[self.ir.global_variables[global].ty].inner {
            TypeInner::Array { size: ArraySize::Dynamic, .. } => self.global_name(global),
            _ => format!("(*{})", self.global_name(global)),
        }
    }

    pub(crate) fn compose(&mut self, ty: Handle<Type>, parts: &[String]) -> Printed {
        let name = self.types.name(ty)?;
        let TypeInner::Struct { members, .. } = &self.ir.types[ty].inner else {
            return Ok(format!("{name}{{{{{}}}}}", parts.join(", ")));
        };
        // By name, since the struct may hold padding between its members.
        let mut text = format!("[&] {{ {name} s = {{}}; ");
        for (index, part) in parts.iter().enumerate() {
            let _ = write!(text, "s.{} = {part}; ", types::member(members, index));
        }
        Ok(text + "return s; }()")
    }

    /// A module-level constant expression, which naga has already evaluated.
    pub(crate) fn constant(&mut self, id: Handle<Expression>) -> Printed {
        let (ir, expressions) = (self.ir, &self.ir.global_expressions);
        match expressions[id] {
            Expression::Literal(literal) => operator::literal(literal),
            Expression::Constant(constant) => self.constant(ir.constants[constant].init),
            Expression::ZeroValue(ty) => Ok(format!("{}{{}}", self.types.name(ty)?)),
            Expression::Splat { size, value } => {
                let name = self.types.name_of(self.info[id].inner_with(&ir.types))?;
                let parts = vec![self.constant(value)?; size as usize];
                Ok(format!("{name}{{{{{}}}}}", parts.join(", ")))
            }
            Expression::Compose { ty, ref components } => {
                let flat = naga::proc::flatten_compose(ty, components, expressions, &ir.types);
                let parts: Vec<_> = match ir.types[ty].inner {
                    TypeInner::Vector { .. } => flat.collect(),
                    _ => components.clone(),
                };
                let parts = parts.into_iter().map(|part| self.constant(part));
                let parts = parts.collect::<Printed<Vec<_>>>()?;
                self.compose(ty, &parts)
            }
            _ => Err(Unsupported::new("this constant").at(expressions.get_span(id))),
        }
    }
}

/// The initial value of an entry point's argument.
fn built_in(binding: &Option<Binding>, [x, y, z]: [u32; 3]) -> Printed {
    let axes = |of: &dyn Fn(char, u32) -> String| {
        format!("{{{{{}, {}, {}}}}}", of('x', x), of('y', y), of('z', z))
    };
    let Some(Binding::BuiltIn(built_in)) = binding else {
        return Err(Unsupported::new("an entry point's struct argument"));
    };
    Ok(match built_in {
        BuiltIn::LocalInvocationId => axes(&|axis, _| format!("threadIdx.{axis}")),
        BuiltIn::WorkGroupId => axes(&|axis, _| format!("blockIdx.{axis}")),
        BuiltIn::NumWorkGroups => axes(&|axis, _| format!("gridDim.{axis}")),
        BuiltIn::GlobalInvocationId => {
            axes(&|axis, size| format!("blockIdx.{axis} * {size}u + threadIdx.{axis}"))
        }
        BuiltIn::LocalInvocationIndex if y * z == 1 => "threadIdx.x".into(),
        BuiltIn::LocalInvocationIndex => {
            format!("(threadIdx.z * {y}u + threadIdx.y) * {x}u + threadIdx.x")
        }
        other => return Err(Unsupported::new(format!("the built-in value {other:?}"))),
    })
}
