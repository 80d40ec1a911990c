//! The kernels for tensor cores through NVIDIA's compiler, which needs no GPU.

use super::sample::{Inputs, samples, some};
use super::strategy::card;
use crate::Device;
use crate::backend::cuda::nvrtc;
use crate::graph::Settings;
use crate::op::Candidate;
use crate::runtime::in_parallel;
use crate::testing::skip;

fn compile(capability: usize, kernel: &str, every: usize) {
    let Ok(nvrtc) = nvrtc::find(capability as i32, 13) else {
        return skip("NVRTC was not found; scripts/test installs it");
    };
    let (settings, mut faults, mut count) = (card(capability), Vec::new(), 0);
    for sample in samples(&settings).into_iter().step_by(every) {
        let inputs = Inputs::new(sample).unwrap();
        let fault = |candidate: &Candidate| {
            let device =
                Device::with(Settings { pinned: Some(candidate.clone()), ..settings.clone() });
            let sources = device.engine().sources(&inputs.product(&device).unwrap().view.node);
            let source =
                sources.iter().find(|it| it.name.ends_with(&format!("_{kernel}"))).unwrap();
            let log = match nvrtc.compile(source) {
                Ok((_, log)) => log,
                Err(error) => return Some(format!("{sample:?}, {candidate}: {error}")),
            };
            // The first makes ptxas run the products one after the other. The trade of registers counts on 168.
            let trades = kernel == "wgmma"
                && candidate.get("THREADS") == 384
                && candidate.get("WIDTH") >= 192;
            let is_clean = !log.contains("Potential Performance Loss")
                && log.contains(" 0 bytes spill stores")
                && (!trades || log.contains("Used 168 registers"));
            (!is_clean).then(|| format!("{sample:?}, {candidate}: {log}"))
        };
        let mut candidates = inputs.candidates(&settings);
        candidates.retain(|it| it.kernel == kernel);
        let candidates = some(candidates, &sample, 255);
        count += candidates.len();
        faults.extend(in_parallel(&candidates, fault).into_iter().flatten());
    }
    assert!(count > 0 && faults.is_empty(), "{}", faults.join("\n"));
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
