//! What the processor can do.

use sysinfo::{CpuRefreshKind, RefreshKind, System};
use warploom_wgsl::Interpreter;

use crate::backend::{DeviceInfo, DeviceKind, Driver};

/// What the interpreter allows a workgroup: as much as the most generous GPUs do.
const WORKGROUP_THREADS: usize = 1024;
pub(crate) const WORKGROUP_BYTES: usize = 64 << 10;

pub(crate) fn describe() -> DeviceInfo {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let told = |fact: fn(&sysinfo::Cpu) -> &str| {
        system.cpus().first().map(|cpu| fact(cpu).trim()).filter(|it| !it.is_empty())
    };
    let vendor = told(sysinfo::Cpu::vendor_id)
        .map(|id| id.trim_start_matches("Genuine").trim_start_matches("Authentic"));
    let (name, [f16, bf16]) =
        (told(sysinfo::Cpu::brand).unwrap_or(std::env::consts::ARCH), halves());
    DeviceInfo {
        vendor: vendor.map(Into::into),
        architecture: Some(super::simd::name().into()),
        memory: super::heap::memory().map(|(total, _)| total),
        compute_units: Some(rayon::current_num_threads()),
        workgroup_threads: Some(WORKGROUP_THREADS),
        workgroup_memory: Some(WORKGROUP_BYTES),
        subgroup_sizes: Some(Interpreter::SUBGROUP_SIZE..=Interpreter::SUBGROUP_SIZE),
        f16,
        bf16,
        f64: Some(true),
        ..DeviceInfo::new(Driver::Cpu, 0, name.into(), DeviceKind::Cpu)
    }
}

/// Whether it has instructions that compute with `f16`, and with `bf16`.
fn halves() -> [Option<bool>; 2] {
    #[cfg(target_arch = "x86_64")]
    return [is_x86_feature_detected!("avx512fp16"), is_x86_feature_detected!("avx512bf16")]
        .map(Some);
    #[cfg(target_arch = "aarch64")]
    return [
        std::arch::is_aarch64_feature_detected!("fp16"),
        std::arch::is_aarch64_feature_detected!("bf16"),
    ]
    .map(Some);
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    [None; 2]
}
