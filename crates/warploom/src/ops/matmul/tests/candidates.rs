//! Candidates against `f64`. With `WARPLOOM_TEST_FULL`, a real GPU gets every kernel of every family.

use super::sample::{Inputs, sample, samples};
use crate::Device;
use crate::backend::Limits;
use crate::graph::Settings;
use crate::runtime::in_parallel;
use crate::testing::{Bench, gpu_settings, has_units_for, is_full, is_slow, older_cards};

/// The larger a family's `share`, the fewer of its kernels are tried.
fn check(settings: &Settings, kernel: &str, share: u8) {
    if !has_units_for(settings, kernel) {
        return;
    }
    let bench = Bench::new(settings);
    let samples = bench.affordable(samples(settings));
    let inputs = in_parallel(&samples, |&sample| Inputs::new(sample).unwrap());
    let expected = in_parallel(&inputs, |it| it.expected().unwrap());
    let candidates = inputs.iter().map(|it| it.candidates(&bench.settings, kernel));
    bench.check(samples.iter().zip(candidates), share, |at, device| {
        expected[at].fault(&inputs[at].product(device)?)
    });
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
    for (settings, subgroup) in gpu_settings()
        .iter()
        .filter(|it| is_full() || !is_slow(it))
        .flat_map(|it| [8, 16, 32, 64].map(|size| (it, size)))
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
    for older in older_cards() {
        ["mma", "decode"].into_iter().for_each(|kernel| check(&older, kernel, 16));
    }
}
