//! What the tests of an op's families of kernels have in common.

use std::collections::HashMap;
use std::fmt::Debug;

use tempfile::TempDir;

use super::{Mode, Tap, gpu_settings, is_full, is_sampled, is_slow};
use crate::backend::{Code, Limits, Source, TensorCores};
use crate::graph::Settings;
use crate::op::Candidate;
use crate::runtime::in_parallel;
use crate::{Device, DeviceKind, DiskCache, Result, Tensor};

/// A device that can plan for one of NVIDIA's cards, and computes on the CPU.
pub(crate) fn card(capability: usize) -> Settings {
    let shared_bytes = match capability {
        75 => 64 << 10,
        90 => 227 << 10,
        _ => 99 << 10,
    };
    let tensor_cores = Some(TensorCores { capability, takes_fp8: capability >= 89, shared_bytes });
    planning(Limits { tensor_cores, units: 132, registers: 256, ..Limits::POINTERS })
}

pub(crate) fn planning(limits: Limits) -> Settings {
    Settings { limits, disk: None, ..Settings::cpu() }
}

/// The kernels that would compute `result`, without their op's name.
pub(crate) fn kernels(result: Result<Tensor>) -> String {
    let result = result.unwrap();
    let sources = result.device().engine().sources(&result.view.node);
    let short = |it: &Source| {
        let bare = ["matmul_", "attention_", "conv_"].map(|op| it.name.strip_prefix(op));
        bare.into_iter().flatten().next().unwrap_or(&it.name).to_owned()
    };
    sources.iter().map(short).collect::<Vec<_>>().join(" ")
}

/// What a kernel in WGSL declares.
pub(crate) fn shared_bytes(source: &Source) -> usize {
    let Code::Wgsl(shader) = &source.code else { return source.signature.shared_bytes };
    let module = shader.module();
    let shared =
        module.global_variables.iter().filter(|it| it.1.space == naga::AddressSpace::WorkGroup);
    shared.map(|it| module.types[it.1.ty].inner.size(module.to_ctx()) as usize).sum()
}

pub(crate) fn has_units_for(settings: &Settings, kernel: &str) -> bool {
    match kernel {
        "tiled" | "few_rows" | "direct" => true,
        "cooperative" => settings.limits.cooperative.is_some(),
        _ => settings.limits.tensor_cores.is_some(),
    }
}

/// Each of NVIDIA's cards, with the instructions of Turing and of Ampere.
pub(crate) fn older_cards() -> Vec<Settings> {
    let older = |(settings, capability): (&Settings, usize)| {
        let cores = settings.limits.tensor_cores.filter(|it| it.capability > capability)?;
        let tensor_cores = Some(TensorCores { capability, takes_fp8: false, ..cores });
        Some(Settings { limits: Limits { tensor_cores, ..settings.limits }, ..settings.clone() })
    };
    gpu_settings().iter().flat_map(|it| [(it, 75), (it, 80)]).filter_map(older).collect()
}

/// Of an op's space, the members of one family: the default, and one of each shape, with some number of splits.
pub(crate) fn shapes(mut space: Vec<Candidate>, kernel: &str) -> Vec<Candidate> {
    let default = space.remove(0);
    let shapes =
        space.chunk_by(|a, b| a.kernel == b.kernel && a.parameters[1..] == b.parameters[1..]);
    // Every other one is whole, since only those have the store fused.
    let pick = |(at, splits): (usize, &[Candidate])| {
        let draw = blake3::hash(&at.to_le_bytes()).as_bytes()[0] as usize;
        splits[draw % 2 * (draw / 2) % splits.len()].clone()
    };
    [default]
        .into_iter()
        .chain(shapes.enumerate().map(pick))
        .filter(|it| it.kernel == kernel)
        .collect()
}

/// A sample's number and description, and a candidate for it.
type Trial = (usize, String, Candidate);

/// One in `share` of each sample's candidates. If there is no share, or it draws none, it is any one.
fn trials<S: Debug>(
    samples: impl Iterator<Item = (S, Vec<Candidate>)>,
    share: Option<u8>,
) -> Vec<Trial> {
    let mut trials = Vec::new();
    for (at, (sample, candidates)) in samples.enumerate() {
        let name = format!("{sample:?}");
        let is_due =
            |it: &&Candidate| share.is_some_and(|share| is_sampled(&format!("{name} {it}"), share));
        let mut drawn: Vec<_> = candidates.iter().filter(is_due).collect();
        if drawn.is_empty() {
            let draw = usize::from(blake3::hash(name.as_bytes()).as_bytes()[0]);
            drawn.extend(candidates.get(draw % candidates.len().max(1)));
        }
        trials.extend(drawn.into_iter().map(|it| (at, format!("{name}, {it}"), it.clone())));
    }
    trials
}

/// A device on which candidates are tried: with poisoned, guarded buffers, and so few multiprocessors that a workgroup
/// which stays gets many tiles.
pub(crate) struct Bench {
    pub(crate) settings: Settings,
    /// The trials share the kernels that copy and merge.
    _cache: TempDir,
}

impl Bench {
    pub(crate) fn new(settings: &Settings) -> Self {
        let cache = tempfile::tempdir().unwrap();
        let settings = Settings {
            limits: Limits { units: 4, ..settings.limits },
            config: settings.config.clone().pooling(false),
            disk: Some(DiskCache::under(cache.path())),
            ..settings.clone()
        };
        Self { settings, _cache: cache }
    }

    pub(crate) fn affordable<S>(&self, samples: Vec<S>) -> Vec<S> {
        let step = match self.settings.info.kind {
            DeviceKind::Software if is_slow(&self.settings) && !is_full() => samples.len(),
            DeviceKind::Software if !is_full() => 2,
            _ => 1,
        };
        samples.into_iter().step_by(step).collect()
    }

    /// Asks `fault` what is wrong with each sample under some of its candidates. The larger the `share`, the fewer.
    pub(crate) fn check<S: Debug>(
        &self,
        samples: impl Iterator<Item = (S, Vec<Candidate>)>,
        share: u8,
        fault: impl Fn(usize, &Device) -> Result<Option<String>> + Sync,
    ) {
        let (info, mut counts) = (&self.settings.info, HashMap::new());
        let mut trials = trials(samples, Some(share).filter(|_| info.kind != DeviceKind::Software));
        trials.sort_by_cached_key(|it| *blake3::hash(it.1.as_bytes()).as_bytes());
        trials.retain(|(.., candidate)| {
            let count = counts.entry(candidate.parameters[1..].to_vec()).or_insert(0);
            *count += 1;
            *count <= (32 / share).max(1)
        });
        let run = |(at, name, candidate): &Trial| {
            let (tap, settings) =
                Tap::on(self.settings.clone(), Mode { guards: true, ..Mode::default() });
            let device = Device::with(Settings { pinned: Some(candidate.clone()), ..settings });
            let fault = fault(*at, &device).unwrap_or_else(|error| Some(error.to_string()));
            let fault =
                fault.or_else(|| (!tap.is_intact()).then(|| "it writes past a buffer".into()));
            fault.map(|fault| format!("{name}: {fault}"))
        };
        let faults: Vec<_> = in_parallel(&trials, run).into_iter().flatten().collect();
        println!(
            "{}: {} trials of {}",
            info.id(),
            trials.len(),
            trials.first().map_or("none", |it| it.2.kernel)
        );
        assert!(faults.is_empty(), "{}:\n{}", info.id(), faults.join("\n"));
    }
}

/// Has NVRTC compile some of each sample's candidates for a [`card`]. None may spill, or have its products serialised.
#[cfg(feature = "cuda")]
pub(crate) fn compiles_cleanly<S: Debug>(
    settings: &Settings,
    samples: impl Iterator<Item = (S, Vec<Candidate>)>,
    result: impl Fn(usize, &Device) -> Result<Tensor> + Sync,
) {
    let capability = settings.limits.tensor_cores.unwrap().capability;
    let Ok(nvrtc) = crate::backend::cuda::nvrtc::find_uncached(capability as i32) else {
        return super::skip("NVRTC was not found; scripts/test installs it");
    };
    let fault = |(at, name, candidate): &Trial| {
        let device = Device::with(Settings { pinned: Some(candidate.clone()), ..settings.clone() });
        let sources = device.engine().sources(&result(*at, &device).unwrap().view.node);
        let source = sources.iter().find(|it| it.name.ends_with(&format!("_{}", candidate.kernel)));
        let log = match nvrtc.compile(source.unwrap()) {
            Ok((_, log)) => log,
            Err(error) => return Some(format!("{name}: {error}")),
        };
        // A trade of registers counts on the kernel starting with all that there are.
        let threads = candidate.size("THREADS");
        let trades = candidate.kernel == "wgmma"
            && threads >= 384
            && (source.unwrap().name.starts_with("attention") || candidate.get("WIDTH") >= 192);
        let is_clean = !log.contains("Potential Performance Loss")
            && log.contains(" 0 bytes spill stores")
            && (!trades || log.contains(&format!("Used {} registers", (8 << 10) / threads * 8)));
        (!is_clean).then(|| format!("{name}: {log}"))
    };
    let trials = trials(samples, Some(255));
    let faults: Vec<_> = in_parallel(&trials, fault).into_iter().flatten().collect();
    assert!(!trials.is_empty() && faults.is_empty(), "{}", faults.join("\n"));
}
