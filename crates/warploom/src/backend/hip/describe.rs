//! Finding AMD's cards, and asking what they can do.

use std::ffi::CStr;
use std::path::Path;
use std::sync::Arc;

use super::api::{Properties, Rtc, Runtime};
use super::driver::Card;
use super::{Hip, search};
use crate::backend::info::pci_address;
use crate::backend::{
    Cooperative, DeviceInfo, DeviceKind, Driver, Found, Limits, MatrixType, MatrixUnit,
};
use crate::error::{Result, ensure, error};

pub(in crate::backend) fn find() -> Result<Vec<Result<Found>>> {
    // The runtime is slow to load, and may bring an LLVM that clashes with another driver's.
    let has_driver = !cfg!(target_os = "linux")
        || ["/dev/kfd", "/dev/dxg"].iter().any(|node| Path::new(node).exists());
    ensure!(has_driver, Unavailable, "no AMD driver is loaded");
    find_in(search::runtime()?, search::rtc)
}

/// The compiler is large, and only loaded if there is a card.
pub(super) fn find_in(
    runtime: Runtime,
    rtc: impl FnOnce() -> Result<Rtc>,
) -> Result<Vec<Result<Found>>> {
    // SAFETY: the calls only write through the pointer given.
    let started = unsafe {
        runtime
            .check((runtime.hipInit)(0))
            .and_then(|()| runtime.query(|out| (runtime.hipGetDeviceCount)(out)))
    };
    let count = started.map_err(|e| error!(Unavailable, "the runtime finds no AMD card: {e}"))?;
    ensure!(count > 0, Unavailable, "the runtime finds no AMD card");
    let (runtime, rtc) = (Arc::new(runtime), rtc()?);
    Ok((0..count).map(|device| describe(runtime.clone(), &rtc, device)).collect())
}

fn describe(runtime: Arc<Runtime>, rtc: &Rtc, device: i32) -> Result<Found> {
    // SAFETY: the device exists, and the calls only write through the pointer given.
    let (about, version): (Properties, _) = unsafe {
        let about = runtime.query(|out| (runtime.hipGetDevicePropertiesR0600)(out, device))?;
        (about, runtime.query(|out| (runtime.hipRuntimeGetVersion)(out))?)
    };
    let text = |bytes: &[u8]| {
        CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
    };
    let (target, wavefront) = (text(&about.architecture), about.wavefront as usize);
    let (hiprtc, units) =
        (rtc.compiler(&target), matrix_units(target.split(':').next().unwrap_or_default()));
    let takes = |input| units.as_ref().map(|units| units.iter().any(|unit| unit.input == input));
    let kind = if about.integrated == 0 { DeviceKind::Discrete } else { DeviceKind::Integrated };
    let (major, minor, patch) = (version / 10_000_000, version / 100_000 % 100, version % 100_000);
    let info = DeviceInfo {
        vendor: Some("AMD".into()),
        pci_address: Some(pci_address(
            about.pci_domain as usize,
            about.pci_bus as usize,
            about.pci_device as usize,
            0,
        )),
        // ROCm writes XX for a card that has none.
        uuid: Some(about.uuid).filter(|uuid| *uuid != [0; 16] && !uuid.starts_with(b"XX")),
        driver_version: Some(format!(
            "HIP {major}.{minor}.{patch}, hiprtc {}.{}",
            hiprtc.version.0, hiprtc.version.1
        )),
        memory: Some(about.memory),
        compute_units: Some(about.compute_units as usize),
        workgroup_threads: Some(about.threads as usize),
        workgroup_memory: Some(about.shared_memory),
        subgroup_sizes: Some(wavefront..=wavefront),
        f16: Some(true),
        bf16: takes(MatrixType::BF16),
        f64: Some(true),
        fp8: takes(MatrixType::Fp8),
        matrix_units: units,
        architecture: Some(target),
        ..DeviceInfo::new(Driver::Hip, device as usize, text(&about.name), kind)
    };
    let limits = Limits {
        shared_bytes: about.shared_memory,
        workgroup: about.workgroup.map(|threads| threads as usize),
        groups: Limits::GROUPS_OF_THREADS.min(about.grid[0] as usize),
        cooperative: cooperative(&info),
        ..Limits::of(&info)
    };
    Ok(Found {
        info: info.clone(),
        open: Box::new(move || {
            Ok(Arc::new(Hip {
                info,
                limits,
                hiprtc,
                card: Arc::new(Card { runtime, index: device }),
            }))
        }),
    })
}

/// Every architecture that takes `f16` also has the instruction of depth 16, whatever its greatest.
fn cooperative(info: &DeviceInfo) -> Option<Cooperative> {
    let subgroup = *info.subgroup_sizes.as_ref()?.end();
    let has_halves = info.matrix_units.as_ref()?.iter().any(|it| it.input == MatrixType::F16);
    has_halves.then_some(Cooperative { side: 16, subgroup, is_proven: false })
}

/// The 16 by 16 instructions of an architecture's matrix cores, each with its greatest depth.
fn matrix_units(architecture: &str) -> Option<Vec<MatrixUnit>> {
    use MatrixType::{BF16, F16, F32, F64, Fp8, I8, Tf32};
    let depths: &[(MatrixType, usize)] = match architecture.strip_prefix("gfx")? {
        "908" => &[(F16, 16), (BF16, 8), (I8, 16), (F32, 4)],
        "90a" => &[(F16, 16), (BF16, 16), (I8, 16), (F32, 4), (F64, 4)],
        "940" | "941" | "942" => {
            &[(F16, 16), (BF16, 16), (I8, 32), (Fp8, 32), (Tf32, 8), (F32, 4), (F64, 4)]
        }
        "950" => &[(F16, 32), (BF16, 32), (I8, 64), (Fp8, 128), (F32, 4), (F64, 4)],
        number if number.starts_with("11") => &[(F16, 16), (BF16, 16), (I8, 16)],
        number if number.starts_with("120") => &[(F16, 16), (BF16, 16), (I8, 16), (Fp8, 16)],
        number if ["8", "90", "10"].iter().any(|family| number.starts_with(family)) => &[],
        _ => return None,
    };
    Some(depths.iter().map(|&(input, depth)| MatrixUnit::new(input, [16, 16, depth])).collect())
}
