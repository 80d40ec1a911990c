//! Finding NVIDIA's cards, and asking what they can do.

use std::sync::Arc;

use super::api::*;
use super::driver::{Card, Context};
use super::{Cuda, nvrtc};
use crate::backend::info::pci_address;
use crate::backend::{
    DeviceInfo, DeviceKind, Driver, Found, Limits, MatrixType, MatrixUnit, TensorCores,
};
use crate::error::{Result, error};

/// Has a card use only the matrix instructions of an older one.
const OLDER: &str = "WARPLOOM_CUDA_CAPABILITY";

pub(in crate::backend) fn find() -> Result<Vec<Result<Found>>> {
    let (version, cards) = Card::all()?;
    Ok(cards.into_iter().enumerate().map(|(index, card)| describe(index, card, version)).collect())
}

fn describe(index: usize, card: Card, (major, minor): (i32, i32)) -> Result<Found> {
    let ask = |attribute| card.attribute(attribute);
    let capability = 10 * ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
        + ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let nvrtc = nvrtc::find(capability as i32, major)?;
    let (units, shared_bytes) =
        (usable(capability)?, ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?);
    let kind = if ask(CU_DEVICE_ATTRIBUTE_INTEGRATED)? == 0 {
        DeviceKind::Discrete
    } else {
        DeviceKind::Integrated
    };
    let (domain, bus) =
        (ask(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?, ask(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?);
    let (name, warp) = (card.name()?, ask(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?);
    let info = DeviceInfo {
        vendor: Some("NVIDIA".into()),
        pci_address: Some(pci_address(domain, bus, ask(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?, 0)),
        uuid: card.uuid().ok(),
        architecture: Some(format!("sm_{capability}")),
        driver_version: Some(format!(
            "CUDA {major}.{minor}, NVRTC {}.{}",
            nvrtc.version.0, nvrtc.version.1
        )),
        memory: Some(card.memory()?),
        compute_units: Some(ask(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?),
        workgroup_threads: Some(ask(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?),
        workgroup_memory: Some(shared_bytes),
        subgroup_sizes: Some(warp..=warp),
        f16: Some(capability >= 53),
        bf16: Some(capability >= 80),
        f64: Some(true),
        fp8: Some(capability >= 89),
        matrix_units: Some(matrix_units(units)),
        ..DeviceInfo::new(Driver::Cuda, index, name, kind)
    };
    let cores = TensorCores {
        capability: units,
        // `mma` has taken them since PTX 8.4.
        takes_fp8: units >= 89 && nvrtc.version >= (12, 4),
        shared_bytes: ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
    };
    let limits = Limits {
        shared_bytes,
        unit_shared_bytes: ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
        workgroup: [
            ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ],
        groups: ask(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
        starts_early: units >= 90 && (major, minor) >= (12, 3),
        tensor_cores: (units >= 75).then_some(cores),
        ..Limits::of(&info)
    };
    Ok(Found {
        info: info.clone(),
        open: Box::new(move || {
            Ok(Arc::new(Cuda { info, limits, nvrtc, context: Context::retain(card)? }))
        }),
    })
}

/// The compute capability whose matrix instructions are used.
fn usable(capability: usize) -> Result<usize> {
    let Some(text) = std::env::var_os(OLDER).filter(|text| !text.is_empty()) else {
        return Ok(capability);
    };
    let older = text
        .to_str()
        .and_then(|text| text.parse().ok())
        .filter(|it| (50..=capability).contains(it));
    // Hopper's instructions are on no later card.
    let older = older.map(|older| if older == 90 && capability > 90 { 89 } else { older });
    older.ok_or_else(|| {
        error!(Argument, "{OLDER} is {text:?}; it must be a compute capability from 50 to the card's {capability}")
    })
}

/// The largest dense shapes of `mma` and `wgmma` that PTX has for a compute capability.
fn matrix_units(capability: usize) -> Vec<MatrixUnit> {
    use MatrixType::{BF16, F16, F64, Fp8, I8, Tf32};
    const LATER: usize = usize::MAX;
    let instructions = [
        (70..75, F16, [8, 8, 4]),
        (75..80, F16, [16, 8, 8]),
        (75..80, I8, [8, 8, 16]),
        (80..LATER, F16, [16, 8, 16]),
        (80..LATER, BF16, [16, 8, 16]),
        (80..LATER, Tf32, [16, 8, 8]),
        (80..LATER, I8, [16, 8, 32]),
        (89..LATER, Fp8, [16, 8, 32]),
        (80..90, F64, [8, 8, 4]),
        (90..LATER, F64, [16, 8, 16]),
        (90..91, F16, [64, 256, 16]),
        (90..91, BF16, [64, 256, 16]),
        (90..91, Tf32, [64, 256, 8]),
        (90..91, I8, [64, 256, 32]),
        (90..91, Fp8, [64, 256, 32]),
    ];
    let present = instructions.into_iter().filter(|(cards, ..)| cards.contains(&capability));
    present.map(|(_, input, shape)| MatrixUnit::new(input, shape)).collect()
}
