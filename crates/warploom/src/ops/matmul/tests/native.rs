//! The kernels for tensor cores through NVIDIA's compiler, which needs no GPU.

use super::sample::{Inputs, samples};
use crate::testing::{card, compiles_cleanly};

fn compile(capability: usize, kernel: &str, every: usize) {
    let settings = card(capability);
    let samples: Vec<_> = samples(&settings).into_iter().step_by(every).collect();
    let inputs: Vec<_> = samples.iter().map(|&sample| Inputs::new(sample).unwrap()).collect();
    let candidates = inputs.iter().map(|it| it.candidates(&settings, kernel));
    compiles_cleanly(&settings, samples.iter().zip(candidates), |at, device| {
        inputs[at].product(device)
    });
}

#[test]
fn wgmma_compiles_cleanly() {
    compile(90, "wgmma", 1);
}

#[test]
fn decode_compiles_cleanly() {
    [75, 90].into_iter().for_each(|capability| compile(capability, "decode", 1));
}

#[test]
fn mma_compiles_cleanly_for_ada() {
    compile(89, "mma", 1);
}

#[test]
fn mma_compiles_cleanly_for_turing_hopper_and_blackwell() {
    [(75, 2), (90, 6), (120, 4)]
        .into_iter()
        .for_each(|(capability, every)| compile(capability, "mma", every));
}
