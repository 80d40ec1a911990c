//! Candidates against `f64`. With `WARPLOOM_TEST_FULL`, a real GPU gets every kernel of every family.

use std::collections::HashMap;

use super::sample::{Inputs, Sample, any, sample, samples, some};
use crate::backend::{Limits, TensorCores};
use crate::graph::Settings;
use crate::op::Candidate;
use crate::runtime::in_parallel;
use crate::testing::{Mode, Tap, gpu_settings, is_slow};
use crate::{Device, DeviceKind, DiskCache};

/// Which of `samples` to try with which candidate. The larger a family's `share`, the fewer each kernel gets.
fn trials(
    settings: &Settings,
    samples: &[Sample],
    inputs: &[Inputs],
    kernel: &str,
    share: u8,
) -> Vec<(usize, Candidate)> {
    let mut trials = Vec::new();
    for (at, sample) in samples.iter().enumerate() {
        let mut candidates = inputs[at].candidates(settings);
        candidates.retain(|it| it.kernel == kernel);
        let picks = match settings.info.kind {
            DeviceKind::Software => any(&candidates, sample),
            _ => some(candidates, sample, share),
        };
        trials.extend(picks.into_iter().map(|it| (at, it)));
    }
    trials.sort_by_cached_key(|(at, it)| *blake3::hash(format!("{at} {it}").as_bytes()).as_bytes());
    let mut counts = HashMap::new();
    trials.retain(|(_, candidate)| {
        let count = counts.entry(candidate.parameters[1..].to_vec()).or_insert(0);
        *count += 1;
        *count <= (32 / share).max(1)
    });
    trials
}

/// On poisoned, guarded buffers, and with so few multiprocessors that a workgroup which stays gets many tiles.
fn check(settings: &Settings, kernel: &str, share: u8) {
    let lacks_units = match kernel {
        "tiled" | "few_rows" => false,
        "cooperative" => settings.limits.cooperative.is_none(),
        _ => settings.limits.tensor_cores.is_none(),
    };
    if lacks_units {
        return;
    }
    // The trials share the kernels that copy and merge.
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings {
        limits: Limits { units: 4, ..settings.limits },
        config: settings.config.clone().pooling(false),
        disk: Some(DiskCache::under(folder.path())),
        ..settings.clone()
    };
    let samples: Vec<_> =
        samples(&settings).into_iter().step_by(if is_slow(&settings) { 6 } else { 1 }).collect();
    let inputs = in_parallel(&samples, |&sample| Inputs::new(sample).unwrap());
    let expected = in_parallel(&inputs, |it| it.expected().unwrap());
    let fault = |&(at, ref candidate): &(usize, Candidate)| {
        let (tap, settings) = Tap::on(settings.clone(), Mode { guards: true, ..Mode::default() });
        let device = Device::with(Settings { pinned: Some(candidate.clone()), ..settings });
        let fault = inputs[at].product(&device).and_then(|got| expected[at].fault(&got));
        let fault = fault.unwrap_or_else(|error| Some(error.to_string()));
        let fault = fault.or_else(|| (!tap.is_intact()).then(|| "it writes past a buffer".into()));
        fault.map(|fault| format!("{:?}, {candidate}: {fault}", samples[at]))
    };
    let trials = trials(&settings, &samples, &inputs, kernel, share);
    let faults: Vec<_> = in_parallel(&trials, fault).into_iter().flatten().collect();
    println!("{}: {} trials of {kernel}", settings.info.id(), trials.len());
    assert!(faults.is_empty(), "{}:\n{}", settings.info.id(), faults.join("\n"));
}

#[test]
fn tiled_is_right() {
    gpu_settings().iter().for_each(|settings| check(settings, "tiled", 64));
}

#[test]
fn tiled_is_right_for_subgroups_of_any_size() {
    let sample = sample(crate::DType::F32, [140, 132, 70], [true, false]);
    let inputs = Inputs::new(sample).unwrap();
    let expected = inputs.expected().unwrap();
    for (settings, subgroup) in
        gpu_settings().iter().flat_map(|it| [8, 16, 32, 64].map(|size| (it, size)))
    {
        let device = Device::with(Settings {
            limits: Limits { subgroup, ..settings.limits },
            ..settings.clone()
        });
        assert_eq!(
            expected.fault(&inputs.product(&device).unwrap()).unwrap(),
            None,
            "{device:?}, {subgroup}"
        );
    }
}

#[test]
fn few_rows_is_right() {
    gpu_settings().iter().for_each(|settings| check(settings, "few_rows", 32));
}

#[test]
fn cooperative_is_right() {
    gpu_settings().iter().for_each(|settings| check(settings, "cooperative", 8));
}

#[test]
fn wgmma_is_right() {
    gpu_settings().iter().for_each(|settings| check(settings, "wgmma", 2));
}

#[test]
fn decode_is_right() {
    gpu_settings().iter().for_each(|settings| check(settings, "decode", 2));
}

#[test]
fn mma_is_right() {
    gpu_settings().iter().for_each(|settings| check(settings, "mma", 8));
}

#[test]
fn tensor_cores_are_right_with_the_instructions_of_older_cards() {
    for (settings, capability) in gpu_settings().iter().flat_map(|it| [(it, 75), (it, 80)]) {
        let Some(cores) = settings.limits.tensor_cores.filter(|it| it.capability > capability)
        else {
            continue;
        };
        let tensor_cores = Some(TensorCores { capability, takes_fp8: false, ..cores });
        let older =
            Settings { limits: Limits { tensor_cores, ..settings.limits }, ..settings.clone() };
        ["mma", "decode"].into_iter().for_each(|kernel| check(&older, kernel, 16));
    }
}
