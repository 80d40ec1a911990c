//! Candidates against plain loops. With `WARPLOOM_TEST_FULL`, a real GPU gets every kernel of every family.

use super::sample::{Inputs, Sample, deep, depthwise, products, shallow};
use crate::Device;
use crate::graph::Settings;
use crate::runtime::in_parallel;
use crate::testing::{Bench, card, gpu_settings, has_units_for, older_cards};

/// The larger a family's `share`, the fewer of its kernels are tried.
fn check(settings: &Settings, samples: Vec<Sample>, kernel: &str, share: u8) {
    if !has_units_for(settings, kernel) {
        return;
    }
    let bench = Bench::new(settings);
    let samples = bench.affordable(samples);
    let inputs = in_parallel(&samples, |&sample| Inputs::new(sample));
    let candidates = inputs.iter().map(|it| it.candidates(&bench.settings, kernel));
    bench.check(samples.iter().zip(candidates), share, |at, device| inputs[at].fault(device));
}

fn check_products(kernel: &str, share: u8) {
    gpu_settings().iter().for_each(|settings| check(settings, products(settings), kernel, share));
}

#[test]
fn tiled_is_right() {
    check_products("tiled", 64);
}

#[test]
fn a_split_product_is_right() {
    let inputs = Inputs::new(deep());
    for settings in gpu_settings() {
        let bench = Bench::new(&settings);
        let mut split = inputs.candidates(&bench.settings, "tiled");
        split.retain(|it| it.size("SPLITS") > 1);
        assert!(!split.is_empty());
        bench.check([(deep(), split)].into_iter(), 64, |_, device| inputs.fault(device));
    }
}

#[test]
fn cooperative_is_right() {
    check_products("cooperative", 8);
}

#[test]
fn wgmma_is_right() {
    check_products("wgmma", 2);
}

#[test]
fn halo_is_right() {
    gpu_settings().iter().for_each(|settings| check(settings, shallow(), "halo", 1));
}

#[test]
fn mma_is_right() {
    check_products("mma", 8);
}

#[test]
fn mma_is_right_with_the_instructions_of_older_cards() {
    older_cards().iter().for_each(|older| check(older, products(older), "mma", 16));
}

#[test]
fn direct_is_right() {
    gpu_settings().iter().for_each(|settings| check(settings, depthwise(), "direct", 4));
}

/// The CPU computes with the operands as a card would get them.
#[test]
fn the_packing_for_tensor_cores_is_right() {
    for sample in products(&card(90)) {
        let inputs = Inputs::new(sample);
        for capability in [80, 90] {
            let fault = inputs.fault(&Device::with(card(capability))).unwrap();
            assert_eq!(fault, None, "{sample:?} for {capability}");
        }
    }
}
