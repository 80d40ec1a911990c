//! Candidates against `f64`. A driver in software gets a sample of them.

use super::sample::{Inputs, sample, samples, some};
use crate::backend::{Limits, TensorCores};
use crate::graph::Settings;
use crate::op::Candidate;
use crate::runtime::in_parallel;
use crate::testing::{Mode, Tap, gpu_settings, is_slow};
use crate::{Device, DeviceKind};

/// On poisoned, guarded buffers, and with so few multiprocessors that a workgroup which stays gets many tiles.
fn check(settings: &Settings, kernel: &str, share: u8) {
    let settings = Settings { limits: Limits { units: 4, ..settings.limits }, ..settings.clone() };
    let (mut faults, mut count) = (Vec::new(), 0);
    for sample in samples(&settings).into_iter().step_by(if is_slow(&settings) { 6 } else { 1 }) {
        let inputs = Inputs::new(sample).unwrap();
        let (expected, mut candidates) = (inputs.expected().unwrap(), inputs.candidates(&settings));
        candidates.retain(|it| it.kernel == kernel);
        let fault = |candidate: &Candidate| {
            let (tap, settings) =
                Tap::on(settings.clone(), Mode { guards: true, ..Mode::default() });
            let config = settings.config.clone().pooling(false);
            let device =
                Device::with(Settings { pinned: Some(candidate.clone()), config, ..settings });
            let fault = inputs.product(&device).and_then(|got| expected.fault(&got));
            let fault = fault.unwrap_or_else(|error| Some(error.to_string()));
            let fault =
                fault.or_else(|| (!tap.is_intact()).then(|| "it writes past a buffer".into()));
            fault.map(|fault| format!("{sample:?}, {candidate}: {fault}"))
        };
        let candidates = some(
            candidates,
            &sample,
            if settings.info.kind == DeviceKind::Software { 255 } else { share },
        );
        count += candidates.len();
        faults.extend(in_parallel(&candidates, fault).into_iter().flatten());
    }
    println!("{}: {count} candidates of {kernel}", settings.info.id());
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
    gpu_settings().iter().for_each(|settings| check(settings, "wgmma", 4));
}

#[test]
fn mma_is_right() {
    gpu_settings().iter().for_each(|settings| check(settings, "mma", 8));
}

#[test]
fn mma_is_right_with_the_instructions_of_older_cards() {
    for (settings, capability) in gpu_settings().iter().flat_map(|it| [(it, 75), (it, 80)]) {
        let Some(cores) = settings.limits.tensor_cores.filter(|it| it.capability > capability)
        else {
            continue;
        };
        let tensor_cores = Some(TensorCores { capability, takes_fp8: false, ..cores });
        check(
            &Settings { limits: Limits { tensor_cores, ..settings.limits }, ..settings.clone() },
            "mma",
            16,
        );
    }
}
