//! The self-test's table, under each setting that changes which code runs.

use crate::backend::Limits;
use crate::graph::Settings;
use crate::selftest::{Case, cases};
use crate::testing::{
    Mode, Tap, gpu_settings, is_affordable, is_full, is_heavy, is_sampled, is_slow, is_structural,
    settings, widened,
};
use crate::{Config, Device, DeviceKind, Tensor};

/// Runs on poisoned, guarded buffers. A slow device gets the corpus, and a sample of the rest that
/// differs from test to test. Any other in software gets a larger sample; `recorded` runs it all there.
fn run(settings: Settings, wanted: fn(&Case) -> bool) {
    let (is_slow, seed) = (
        is_slow(&settings),
        (settings.candidate, settings.limits.groups, settings.limits.narrow_count),
    );
    let is_software = settings.backend.is_some() && settings.info.kind == DeviceKind::Software;
    let is_due = |name: &str| match is_slow {
        true if is_heavy(name) => is_full(),
        true => name.starts_with("kernel/") || is_sampled(&format!("{seed:?} {name}"), 64),
        false => !is_software || is_affordable(name, seed),
    };
    let (guarded, settings) = Tap::on(settings, Mode { guards: true, ..Mode::default() });
    let device =
        Device::with(Settings { config: settings.config.clone().pooling(false), ..settings });
    let mut failures = Vec::new();
    for case in cases().iter().filter(|case| wanted(case) && is_due(case.name())) {
        failures.extend(case.run(&device).err().map(|error| format!("{}: {error}", case.name())));
        device.synchronize().unwrap();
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
    let has_more = |case: &Case| {
        ["matmul/", "attention/", "transpose"].iter().any(|it| case.name().contains(it))
    };
    for candidate in 2..if is_full() { 4 } else { 3 } {
        gpu_settings()
            .into_iter()
            .for_each(|settings| run(Settings { candidate, ..settings }, has_more));
    }
}

#[test]
fn the_tuners_candidates_match_the_reference() {
    let drawn = |settings| run(Settings { candidate: 11, ..settings }, is_structural);
    gpu_settings().into_iter().for_each(drawn);
}

/// The threads of the last tile part after a barrier, which PoCL 3.1 gets wrong without `REJOIN`.
#[test]
fn a_ragged_transposition_stays_within_its_result() {
    let values: Vec<f32> = (0..2 * 32 * 143u16).map(f32::from).collect();
    for settings in gpu_settings() {
        let (guarded, settings) = Tap::on(settings, Mode { guards: true, ..Mode::default() });
        let turned = |candidate| {
            let config = settings.config.clone().pooling(false);
            let device = Device::with(Settings { config, candidate, ..settings.clone() });
            Tensor::from_slice(&values, [2, 32, 143], &device)
                .and_then(|x| x.swapaxes(1, 2))
                .unwrap()
        };
        let is_due = |it: &Tensor| it.explain().unwrap().contains("TILE=16 LANES=1 THREADS=256");
        let turned = (1..100).map(turned).find(is_due).expect("the tuner has that candidate");
        let want = (0..values.len())
            .map(|at| values[(at / (32 * 143) * 32 + at % 32) * 143 + at / 32 % 143]);
        assert!(turned.to_vec::<f32>().unwrap().into_iter().eq(want), "{:?}", turned.device());
        assert!(guarded.is_intact(), "{:?} writes past a buffer", turned.device());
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

#[test]
fn without_fusion_no_result_changes() {
    // The reference keeps a chain of halves in `f32`, and steps that are stored round.
    let wanted = |case: &Case| {
        is_structural(case) && !(case.name().contains("chain") && case.name().contains("float16"))
    };
    run(Settings { config: Config::new().fusion(false), ..Settings::cpu() }, wanted);
}
