//! The self-test's table, under each setting that changes which code runs.

use crate::backend::Limits;
use crate::graph::Settings;
use crate::selftest::{Case, cases};
use crate::testing::{Guarded, gpu_settings, settings};
use crate::{DType, Device};

/// The cases whose kernels differ in more than their arithmetic.
fn is_structural(case: &Case) -> bool {
    !case.name().starts_with("elementwise/")
        || ["chain", "where"].iter().any(|word| case.name().contains(word))
}

/// Runs on poisoned, guarded buffers.
fn run(settings: Settings, wanted: fn(&Case) -> bool) {
    let guarded = Guarded::new(settings.memory.clone());
    let device = Device::with(Settings { memory: guarded.clone(), pooling: false, ..settings });
    let mut failures = Vec::new();
    for case in cases().iter().filter(|case| wanted(case)) {
        failures.extend(case.run(&device).err().map(|error| format!("{}: {error}", case.name())));
        assert!(guarded.is_intact(), "{device:?}: {} writes past a buffer", case.name());
    }
    assert!(failures.is_empty(), "{device:?}:\n{}", failures.join("\n"));
}

/// Small enough that the table's own tensors need folded grids, several bindings and small tiles.
fn shrunk(settings: Settings) -> Settings {
    let limits = Limits {
        groups: 16,
        binding_bytes: 256 << 10,
        bindings: 16,
        shared_bytes: 16 << 10,
        ..settings.limits
    };
    Settings { limits, ..settings }
}

fn widened(settings: Settings) -> Settings {
    Settings { limits: Limits { narrow_count: 0, wide_index: true, ..settings.limits }, ..settings }
}

#[test]
fn every_device_matches_the_reference() {
    settings().into_iter().for_each(|settings| run(settings, |_| true));
}

#[test]
fn second_candidates_match_the_reference() {
    gpu_settings()
        .into_iter()
        .for_each(|settings| run(Settings { candidate: 1, ..settings }, is_structural));
}

#[test]
fn later_candidates_match_the_reference() {
    let has_more =
        |case: &Case| case.name().starts_with("matmul/") || case.name().contains("transpose");
    for candidate in [2, 3] {
        gpu_settings()
            .into_iter()
            .for_each(|settings| run(Settings { candidate, ..settings }, has_more));
    }
}

#[test]
fn small_limits_change_no_result() {
    gpu_settings().into_iter().for_each(|settings| run(shrunk(settings), is_structural));
}

#[test]
fn wide_indices_change_no_result() {
    let able = gpu_settings().into_iter().filter(|settings| settings.limits.wide_index);
    able.for_each(|settings| run(widened(settings), is_structural));
}

#[cfg(feature = "cuda")]
mod nvrtc {
    use std::sync::Arc;

    use super::*;
    use crate::testing::{Mirror, skip};

    fn mirrored(architecture: i32) -> Option<Settings> {
        let wide = |settings: &Settings| settings.info.dtypes.contains(&DType::F64);
        let settings = gpu_settings().into_iter().find(wide)?;
        match Mirror::new(settings.backend.clone()?, architecture) {
            Ok(mirror) => Some(Settings { backend: Some(Arc::new(mirror)), ..settings }),
            Err(_) => {
                skip("NVRTC was not found; scripts/test installs it");
                None
            }
        }
    }

    #[test]
    fn every_kernel_compiles_for_hopper_without_spills() {
        mirrored(90).into_iter().for_each(|settings| run(settings, |_| true));
    }

    #[test]
    fn wide_kernels_compile_for_turing_without_spills() {
        mirrored(75).into_iter().for_each(|settings| run(widened(settings), is_structural));
    }
}
