//! The kernels for tensor cores through NVIDIA's compiler, which needs no GPU.

use super::sample::{Inputs, products, shallow};
use crate::testing::{card, compiles_cleanly, is_full};

/// A short run takes only the first few samples.
fn compile(capability: usize, kernel: &str, few: usize) {
    let settings = card(capability);
    let mut samples = if kernel == "halo" { shallow() } else { products(&settings) };
    samples.truncate(if is_full() { usize::MAX } else { few });
    let inputs: Vec<_> = samples.iter().map(|&sample| Inputs::new(sample)).collect();
    let candidates = inputs.iter().map(|it| it.candidates(&settings, kernel));
    compiles_cleanly(&settings, samples.iter().zip(candidates), |at, device| {
        inputs[at].result(device)
    });
}

#[test]
fn wgmma_and_halo_compile_cleanly() {
    compile(90, "wgmma", 1);
    compile(90, "halo", 2);
}

#[test]
fn mma_compiles_cleanly_for_turing_and_ada() {
    [(75, 1), (89, 1)].into_iter().for_each(|(capability, few)| compile(capability, "mma", few));
}
