//! The kernels for tensor cores through NVIDIA's compiler, which needs no GPU.

use super::sample::{Inputs, products};
use crate::testing::{card, compiles_cleanly, is_full};

fn compile(capability: usize, kernel: &str, most: usize) {
    let settings = card(capability);
    let samples: Vec<_> =
        products(&settings).into_iter().take(if is_full() { usize::MAX } else { most }).collect();
    let inputs: Vec<_> = samples.iter().map(|&sample| Inputs::new(sample)).collect();
    let candidates = inputs.iter().map(|it| it.candidates(&settings, kernel));
    compiles_cleanly(&settings, samples.iter().zip(candidates), |at, device| {
        inputs[at].result(device)
    });
}

#[test]
fn wgmma_compiles_cleanly() {
    compile(90, "wgmma", 2);
}

#[test]
fn mma_compiles_cleanly_for_turing_and_ada() {
    [(75, 1), (89, 2)].into_iter().for_each(|(capability, most)| compile(capability, "mma", most));
}
