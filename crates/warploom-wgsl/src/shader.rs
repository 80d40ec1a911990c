//! A kernel that is ready for a driver.

use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, EntryPoint, Function, GlobalVariable, Module, StorageAccess, TypeInner};

use crate::error::{Error, Result};
use crate::explain::explain;
use crate::passes;
use crate::text::{SUBSET, Text};

/// What a trusted kernel may use.
const OWN: Capabilities = SUBSET.union(Capabilities::COOPERATIVE_MATRIX);

/// What some kernels use and some devices lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// The type `f16`.
    F16,
    /// The type `f64`.
    F64,
    /// The types `i64` and `u64`.
    I64,
    /// Subgroup functions and built-in values.
    Subgroups,
    /// `subgroupBarrier`.
    SubgroupBarrier,
}

impl Feature {
    pub(crate) const ALL: [Self; 5] =
        [Self::F16, Self::F64, Self::I64, Self::Subgroups, Self::SubgroupBarrier];

    /// Its name in a sentence.
    pub(crate) fn name(self) -> &'static str {
        ["f16", "f64", "64-bit integers", "subgroups", "subgroupBarrier"][self as usize]
    }

    /// The subset without it.
    pub(crate) fn withheld(self) -> Capabilities {
        SUBSET.difference(match self {
            Self::F16 => Capabilities::SHADER_FLOAT16,
            Self::F64 => Capabilities::FLOAT64,
            Self::I64 => Capabilities::SHADER_INT64,
            Self::Subgroups => Capabilities::SUBGROUP,
            Self::SubgroupBarrier => Capabilities::SUBGROUP_BARRIER,
        })
    }
}

/// A valid module that stays within its buffers, and whose loops end.
#[derive(Clone, Debug)]
pub struct Shader {
    pub(crate) module: Module,
    pub(crate) info: ModuleInfo,
    pub(crate) origin: String,
    /// What a user's code in it needs. Trusted code is only given to devices that can run it.
    pub(crate) guest: Option<Vec<Feature>>,
}

impl Shader {
    /// A kernel that keeps its own bounds, and initialises its own workgroup memory. It may use
    /// cooperative matrices, which of the C dialects only HIP has: 16 x 16, loading `f16` factors and
    /// storing `f32` sums.
    ///
    /// ```
    /// use warploom_wgsl::{Dialect, ENTRY, Shader};
    ///
    /// let shader = Shader::trusted(
    ///     "@group(0) @binding(0) var<uniform> scale: f32;
    ///      @group(0) @binding(1) var<storage, read_write> x: array<f32>;
    ///      @compute @workgroup_size(64)
    ///      fn main(@builtin(global_invocation_id) id: vec3<u32>) { x[id.x] *= scale; }",
    /// )?;
    /// assert!(shader.to_c(Dialect::OpenCl)?.contains(ENTRY));
    /// # Ok::<(), warploom_wgsl::Error>(())
    /// ```
    pub fn trusted(wgsl: &str) -> Result<Self> {
        let (text, module) = Text::parse("enable wgpu_cooperative_matrix;", wgsl, "")?;
        let info = text.validate(&module, OWN)?;
        Ok(Self { module, info, origin: text.source, guest: None })
    }

    /// What a pass has made of this shader.
    pub(crate) fn successor(&self, module: Module) -> Result<Self> {
        let info = Validator::new(ValidationFlags::all(), OWN).validate(&module).map_err(|e| {
            Error::unsupported(format!("it is not valid: {}", explain(&module, e.as_inner())))
        })?;
        Ok(Self { module, info, origin: self.origin.clone(), guest: self.guest.clone() })
    }

    /// naga's IR.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The text and the choices that it was made from.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Whether it holds a user's code. Then its workgroup memory must start as zeros, and its
    /// divisions need WGSL's checks.
    pub fn has_guest(&self) -> bool {
        self.guest.is_some()
    }

    /// Whether a user's code in it needs `feature`.
    pub fn needs(&self, feature: Feature) -> bool {
        self.guest.as_ref().is_some_and(|features| features.contains(&feature))
    }

    /// Refuses a user's code, which was made from `text`, if it needs what `device` does not have.
    pub(crate) fn check(
        &self,
        text: &Text,
        device: &str,
        has: impl Fn(Feature) -> bool,
    ) -> Result<()> {
        let Some(&lack) = self.guest.iter().flatten().find(|&&feature| !has(feature)) else {
            return Ok(());
        };
        let what = format!("{device} does not support {}", lack.name());
        text.refuse_beyond(&self.module, lack.withheld(), &what).map(drop)
    }

    /// Whether it needs matrix units.
    pub(crate) fn has_cooperative_matrices(&self) -> bool {
        self.module
            .types
            .iter()
            .any(|(_, ty)| matches!(ty.inner, TypeInner::CooperativeMatrix { .. }))
    }

    /// The same kernel for a driver without `f16`.
    pub fn without_f16(&self) -> Result<Self> {
        passes::widen_halves(&passes::expand(self)?)
    }

    /// The same kernel with its short `for` loops of constant bounds written out, for a driver that would not do so.
    pub fn unrolled(&self) -> Result<Self> {
        passes::unroll(self)
    }

    /// The threads of a workgroup along each axis.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.module.entry_points[0].workgroup_size
    }

    /// The size of the uniform at binding 0.
    pub fn argument_bytes(&self) -> usize {
        self.bytes_in(AddressSpace::Uniform, 1)
    }

    /// For each storage buffer in order, whether it may be written.
    pub fn writes(&self) -> Vec<bool> {
        let buffer = |(_, global): (_, &GlobalVariable)| match global.space {
            AddressSpace::Storage { access } => {
                Some((global.binding, access != StorageAccess::LOAD))
            }
            _ => None,
        };
        let mut buffers: Vec<_> = self.module.global_variables.iter().filter_map(buffer).collect();
        buffers.sort();
        buffers.into_iter().map(|(_, writes)| writes).collect()
    }

    /// The workgroup memory that it takes, as WGSL counts it.
    pub(crate) fn workgroup_bytes(&self) -> usize {
        self.bytes_in(AddressSpace::WorkGroup, 16)
    }

    pub(crate) fn bytes_in(&self, space: AddressSpace, granule: usize) -> usize {
        let globals =
            self.module.global_variables.iter().filter(|(_, global)| global.space == space);
        let size = |ty| self.module.types[ty].inner.size(self.module.to_ctx()) as usize;
        globals.map(|(_, global)| size(global.ty).next_multiple_of(granule)).sum()
    }

    pub(crate) fn entry(&self) -> Option<(&EntryPoint, &FunctionInfo)> {
        self.module.entry_points.first().map(|entry| (entry, self.info.get_entry_point(0)))
    }

    /// Every function, the entry point last.
    pub(crate) fn functions(&self) -> impl Iterator<Item = (&Function, &FunctionInfo)> {
        let plain =
            self.module.functions.iter().map(|(handle, function)| (function, &self.info[handle]));
        plain.chain(self.entry().map(|(entry, info)| (&entry.function, info)))
    }
}

/// The features that a valid module uses.
pub(crate) fn features(module: &Module) -> Vec<Feature> {
    let needed = |feature: &Feature| {
        Validator::new(ValidationFlags::all(), feature.withheld()).validate(module).is_err()
    };
    Feature::ALL.into_iter().filter(needed).collect()
}
