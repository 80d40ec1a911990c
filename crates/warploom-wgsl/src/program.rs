//! A user's kernel, from its text to a shader that is safe to run.

use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::compact::{KeepUnused, compact};
use naga::valid::ModuleInfo;
use naga::{AddressSpace, Module, ResourceBinding, ShaderStage};

use crate::error::{Error, Result};
use crate::explain::explain;
use crate::footprint::thread_bytes;
use crate::interface::Interface;
use crate::mapping::{Mapping, best_share};
use crate::rewrite::rewrite;
use crate::shader::{Feature, Shader, features};
use crate::text::{SUBSET, Text};
use crate::{passes, standard, uniformity};

/// A compute entry point that is valid, within the subset, and has no divergent barrier.
#[derive(Debug)]
pub struct Program {
    text: Text,
    module: Module,
    info: ModuleInfo,
    interface: Interface,
}

impl Program {
    /// The entry point of this name, or the only one.
    pub fn parse(source: &str, entry: Option<&str>) -> Result<Self> {
        let (text, mut module) = Text::parse("", source, standard::functions(source))?;
        choose(&mut module, entry)?;
        // Arguments go by name, so a source need not number its bindings.
        for ((_, global), binding) in module.global_variables.iter_mut().zip(0..) {
            use AddressSpace::{Handle, Storage, Uniform};
            let bound = matches!(global.space, Storage { .. } | Uniform | Handle);
            global.binding = bound.then_some(ResourceBinding { group: 1, binding });
        }
        // No function of a user's is an intrinsic.
        for (_, function) in module.functions.iter_mut() {
            function.name = function.name.take().map(|name| format!("user_{name}"));
        }

        let info = text.validate_subset(&module)?;
        let usage = info.get_entry_point(0);
        for (handle, global) in module.global_variables.iter() {
            if global.space == AddressSpace::Handle && !usage[handle].is_empty() {
                let what = "textures and samplers are not supported; pass an image as a tensor";
                let span = module.global_variables.get_span(handle);
                return Err(text.locate(Error::unsupported(what), span));
            }
        }
        if let Some((barrier, condition)) = uniformity::analyze(&module, &info).divergent_barrier {
            let line =
                text.line(condition).map(|line| format!(" on line {line}")).unwrap_or_default();
            let what = format!(
                "every thread of a workgroup must reach this barrier alike, but a value{line} can differ between them"
            );
            return Err(text.locate(Error::invalid(what), barrier));
        }
        Ok(Self { interface: Interface::of(&module, usage), text, module, info })
    }

    /// The entry point's name.
    pub fn name(&self) -> &str {
        &self.module.entry_points[0].name
    }

    /// What it takes.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// The program with values for overrides, each given by its place in the interface.
    pub fn specialize(&self, constants: &[(usize, f64)]) -> Result<Specialized> {
        let key = |index: usize| {
            let name = &self.interface.constants[index].name;
            let mut overrides = self.module.overrides.iter();
            let id = overrides
                .find(|(_, known)| known.name.as_ref() == Some(name))
                .and_then(|it| it.1.id);
            id.map_or_else(|| name.clone(), |id| id.to_string())
        };
        let values = constants.iter().map(|&(index, value)| (key(index), value)).collect();
        let entry = Some((ShaderStage::Compute, self.name()));
        let resolved = process_overrides(&self.module, &self.info, entry, &values);
        let mut module = resolved.map_err(|error| self.blame(error))?.0.into_owned();
        compact(&mut module, KeepUnused::No);

        let info = self.text.validate(&module, SUBSET)?;
        let (origin, guest) = (
            format!("{}\n// {} {constants:?}", self.text.source, self.name()),
            Some(features(&module)),
        );
        let located = Shader { module, info, origin, guest };
        let shader = rewrite(&located, &())
            .map_err(|error| Error::invalid(format!("with these constants {error}")))?;
        let (thread_bytes, best_share) =
            (thread_bytes(&shader)?, best_share(&shader, &self.interface));
        Ok(Specialized {
            text: self.text.clone(),
            interface: self.interface.clone(),
            located,
            shader,
            thread_bytes,
            best_share,
        })
    }

    fn blame(&self, error: PipelineConstantError) -> Error {
        match error {
            PipelineConstantError::MissingValue(key) => {
                let numbered = self
                    .module
                    .overrides
                    .iter()
                    .find(|it| it.1.id.is_some() && it.1.id == key.parse().ok());
                let name = numbered.and_then(|it| it.1.name.clone()).unwrap_or(key);
                Error::invalid(format!("the constant {name} has no default, and was not given"))
            }
            PipelineConstantError::ValidationError(error) => {
                let span = error.spans().last().map(|context| context.0).unwrap_or_default();
                let what =
                    format!("with these constants: {}", explain(&self.module, error.as_inner()));
                self.text.locate(Error::invalid(what), span)
            }
            error => {
                Error::invalid(format!("with these constants: {}", explain(&self.module, &error)))
            }
        }
    }
}

/// Leaves only the wanted compute entry point.
fn choose(module: &mut Module, wanted: Option<&str>) -> Result<()> {
    let entries = &mut module.entry_points;
    entries.retain(|entry| entry.stage == ShaderStage::Compute);
    let names = entries.iter().map(|entry| entry.name.as_str()).collect::<Vec<_>>().join(", ");
    entries.retain(|entry| wanted.is_none_or(|name| name == entry.name));
    Err(Error::invalid(match (entries.len(), wanted) {
        (1, _) => return Ok(()),
        _ if names.is_empty() => "the source has no @compute function".into(),
        (_, Some(name)) => format!("the source has no @compute function {name}; it has {names}"),
        _ => format!("the source has several @compute functions; choose one of {names}"),
    }))
}

/// A [`Program`] whose overrides have values.
#[derive(Debug)]
pub struct Specialized {
    text: Text,
    interface: Interface,
    /// With the places of the source, for errors.
    located: Shader,
    /// With every array's length a number. Neither is safe to run yet.
    shader: Shader,
    thread_bytes: usize,
    best_share: u32,
}

impl Specialized {
    /// The threads of a workgroup along each axis.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.shader.workgroup_size()
    }

    /// The workgroup memory that it takes.
    pub fn workgroup_bytes(&self) -> usize {
        self.shader.workgroup_bytes()
    }

    /// About how much one thread keeps in variables.
    pub fn thread_bytes(&self) -> usize {
        self.thread_bytes
    }

    /// Refuses it if it needs a feature that `device` does not have.
    pub fn check(&self, device: &str, has: impl Fn(Feature) -> bool) -> Result<()> {
        self.located.check(&self.text, device, has)
    }

    /// The [share](Mapping::share) that suits it on a large grid.
    pub fn best_share(&self) -> u32 {
        self.best_share
    }

    /// A shader that is safe whatever its arguments.
    pub fn shader(&self, mapping: Mapping) -> Result<Shader> {
        let guarded = passes::guard(&self.shader, None)?;
        let mut bound = passes::bind(&guarded, &self.interface, mapping)?;
        bound.origin += &format!(" {mapping:?}");
        Ok(bound)
    }
}
