//! The table's kernels through the compilers of drivers that need not be here.

use naga::Module;
use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

use crate::backend::{Code, Source};
use crate::testing::{Recorded, cooperative, recorded};

/// Runs `compile` on each kernel, and tells of all that fail.
fn each<'a>(
    kernels: impl Iterator<Item = &'a Recorded>,
    compile: impl Fn(&Source) -> Result<(), String>,
) {
    let failure = |it: &Recorded| {
        compile(&it.source)
            .err()
            .map(|why| format!("{}, kernel {}: {why}", it.case, it.source.name))
    };
    let failures: Vec<_> = kernels.filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[cfg(feature = "cuda")]
fn compile_with_nvrtc(architecture: i32, kernels: &[Recorded]) {
    use crate::testing::is_affordable;
    let Ok(nvrtc) = crate::backend::cuda::nvrtc::find_uncached(architecture) else {
        return crate::testing::skip("NVRTC was not found; scripts/test installs it");
    };
    each(kernels.iter().filter(|it| is_affordable(&it.case, architecture)), |source| {
        let (_, log) = nvrtc.compile(source).map_err(|e| e.to_string())?;
        let mut reports = log.lines().filter(|line| line.contains("spill stores")).peekable();
        let is_clean =
            reports.peek().is_some() && reports.all(|line| line.contains(" 0 bytes spill stores"));
        if is_clean { Ok(()) } else { Err(format!("it spills registers: {log}")) }
    });
}

#[cfg(feature = "cuda")]
#[test]
fn kernels_compile_for_hopper_without_spills() {
    compile_with_nvrtc(90, recorded(false));
}

#[cfg(feature = "cuda")]
#[test]
fn wide_kernels_compile_for_turing_without_spills() {
    compile_with_nvrtc(75, recorded(true));
}

/// The kernels that Metal and DX12 can be given, neither of which has `f64`.
fn without_f64() -> impl Iterator<Item = &'static Recorded> {
    recorded(false).iter().filter(|kernel| validate(&kernel.source).is_some())
}

fn validate(source: &Source) -> Option<(&Module, ModuleInfo)> {
    let Code::Wgsl(shader) = &source.code else { return None };
    let mut validator =
        Validator::new(ValidationFlags::all(), Capabilities::all() - Capabilities::FLOAT64);
    Some((shader.module(), validator.validate(shader.module()).ok()?))
}

#[test]
fn every_kernel_translates_to_msl() {
    let options =
        msl::Options { lang_version: (2, 3), fake_missing_bindings: true, ..Default::default() };
    let on_units = cooperative(8, 32);
    each(on_units.iter().chain(without_f64().map(|it| it as &Recorded)), |source| {
        let (module, info) = validate(source).unwrap();
        let written = msl::write_string(module, &info, &options, &Default::default());
        written
            .map_err(|e| e.to_string())?
            .1
            .entry_point_names
            .remove(0)
            .map(drop)
            .map_err(|e| e.to_string())
    });
}

/// DX12 has no `subgroupBarrier`.
#[test]
fn every_kernel_translates_to_hlsl() {
    let options = hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_2,
        fake_missing_bindings: true,
        ..Default::default()
    };
    each(without_f64().filter(|kernel| !kernel.case.ends_with("subgroups_barrier")), |source| {
        let (module, info) = validate(source).unwrap();
        let written = hlsl::Writer::new(String::new(), &options, &Default::default())
            .write(module, &info, None);
        written
            .map_err(|e| e.to_string())?
            .entry_point_names
            .remove(0)
            .map(drop)
            .map_err(|e| e.to_string())
    });
}
