//! The CPU and the candidates against `f64`. With `WARPLOOM_TEST_FULL`, a real GPU gets every kernel of every family.

use super::sample::{Inputs, samples};
use crate::graph::Settings;
use crate::runtime::in_parallel;
use crate::testing::{Bench, gpu_settings, has_units_for, is_slow, older_cards, settings};
use crate::{Device, DeviceKind};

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
        expected[at].fault(&inputs[at].result(device)?)
    });
}

#[test]
fn the_cpu_is_right() {
    for sample in samples(&Settings::cpu()) {
        let inputs = Inputs::new(sample).unwrap();
        let fault = inputs.expected().unwrap().fault(&inputs.result(&Device::cpu()).unwrap());
        assert_eq!(fault.unwrap(), None, "{sample:?}");
    }
}

#[test]
fn tiled_is_right() {
    gpu_settings().iter().for_each(|settings| check(settings, "tiled", 8));
}

#[test]
fn few_rows_is_right() {
    gpu_settings().iter().for_each(|settings| check(settings, "few_rows", 8));
}

#[test]
fn cooperative_is_right() {
    gpu_settings().iter().for_each(|settings| check(settings, "cooperative", 2));
}

#[test]
fn wgmma_is_right() {
    gpu_settings().iter().for_each(|settings| check(settings, "wgmma", 2));
}

#[test]
fn mma_is_right() {
    gpu_settings().iter().for_each(|settings| check(settings, "mma", 4));
}

#[test]
fn mma_is_right_with_the_instructions_of_older_cards() {
    older_cards().iter().for_each(|settings| check(settings, "mma", 8));
}

#[test]
fn a_hundred_runs_give_the_same_bits() {
    for settings in settings().into_iter().filter(|it| !is_slow(it)) {
        // Software gets the case of decoding, whose keys are split.
        let is_real = !matches!(settings.info.kind, DeviceKind::Software | DeviceKind::Cpu);
        let device = Device::with(settings.clone());
        for &sample in &samples(&settings)[if is_real { 0..9 } else { 1..2 }] {
            let inputs = Inputs::new(sample).unwrap();
            let bits = || inputs.result(&device).unwrap().to_bytes().unwrap();
            let first = bits();
            assert!((1..100).all(|_| bits() == first), "{device:?}: {sample:?}");
        }
    }
}
