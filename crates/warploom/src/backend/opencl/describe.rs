//! Finding OpenCL's devices, and asking what they can do.

use std::sync::Arc;

use opencl3::device::{self, Device};
use opencl3::platform::get_platforms;
use parking_lot::Mutex;

use super::{OpenCl, check};
use crate::backend::info::{pci_address, vendor};
use crate::backend::{DeviceInfo, DeviceKind, Driver, Found, Limits, THREADS};
use crate::dtype::DType;
use crate::error::{Result, ensure};

/// The compiler options that `opencl.cl`, the translator's support code, asks for.
pub(super) struct Options {
    pub(super) plain: Vec<String>,
    /// For a kernel with subgroup operations.
    pub(super) subgroups: Vec<String>,
}

pub(in crate::backend) fn find() -> Result<Vec<Result<Found>>> {
    // A driver that is still starting on another thread may say that it has no device.
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = STARTING.lock();
    let platforms = get_platforms().unwrap_or_default();
    let ids = platforms
        .iter()
        .flat_map(|platform| platform.get_devices(device::CL_DEVICE_TYPE_ALL).unwrap_or_default());
    let mut devices: Vec<Device> = ids.map(Device::new).collect();
    ensure!(
        !devices.is_empty(),
        Unavailable,
        "no device was found; install the GPU's driver and the OpenCL loader"
    );
    // The first platform is often one that runs on the processor.
    devices.sort_by_key(|device| kind(device) as u8);
    Ok(devices.into_iter().enumerate().map(|(index, device)| describe(index, device)).collect())
}

fn kind(device: &Device) -> DeviceKind {
    match device.dev_type() {
        Ok(bits) if bits & device::CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Software,
        _ if device.host_unified_memory().is_ok_and(|unified| !unified) => DeviceKind::Discrete,
        _ => DeviceKind::Integrated,
    }
}

/// The numbers in a version such as `OpenCL 3.0 CUDA`.
fn version(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split(' ').nth(1)?.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

fn describe(index: usize, device: Device) -> Result<Found> {
    let (extensions, stated) = (check(device.extensions())?, check(device.version())?);
    let has = |name: &str| extensions.split(' ').any(|extension| extension == name);
    let (nvidia, amd) = (has("cl_nv_device_attribute_query"), has("cl_amd_device_attribute_query"));
    // AMD's name for a device is its architecture.
    let own_name = check(device.name())?.trim().to_owned();
    let name = amd.then(|| device.board_name_amd().ok()).flatten().filter(|name| !name.is_empty());
    let capability = nvidia.then(|| compute_capability(&device)).flatten();
    let (name, architecture) = match name {
        Some(board) => (board, Some(own_name)),
        None => (own_name, capability.map(|number| format!("sm_{number}"))),
    };

    let (major, minor) = version(&stated).unwrap_or_default();
    ensure!((major, minor) >= (1, 2), Unavailable, "{name} has {stated}, not 1.2 or later");
    ensure!(check(device.compiler_available())?, Unavailable, "{name} has no compiler");
    ensure!(check(device.endian_little())?, Unavailable, "{name} is big-endian");
    let has_longs = check(device.profile())? == "FULL_PROFILE" || has("cles_khr_int64");
    ensure!(has_longs, Unavailable, "{name} has no 64-bit integers");
    let sizes = check(device.max_work_item_sizes())?;
    let workgroup = [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
    let threads = check(device.max_work_group_size())?.min(workgroup[0]);
    ensure!(
        threads >= THREADS as usize,
        Unavailable,
        "{name} runs {threads} threads a workgroup, not {THREADS}"
    );

    let kind = kind(&device);
    // Pointers and arguments share the room for parameters.
    let room = check(device.max_parameter_size())?.min(4096);
    let bindings = (room / 32).min(Limits::POINTERS.bindings);
    let limits = Limits {
        shared_bytes: check(device.local_mem_size())? as usize,
        // PoCL keeps them, and copies of them, on the stack of one thread.
        variable_bytes: if kind == DeviceKind::Software { 1 << 20 } else { usize::MAX },
        workgroup: workgroup.map(|side| side.min(threads)),
        groups: Limits::GROUPS_OF_THREADS,
        bindings,
        argument_bytes: room - 8 * bindings,
        wide_index: check(device.address_bits())? == 64,
        units: (check(device.max_compute_units())? as usize).max(1),
        ..Limits::POINTERS
    };
    // They are in the core of 3.0, where Intel's cards leave the extension out.
    let shuffles = (major >= 3 || (major == 2 && has("cl_khr_subgroups")))
        && has("cl_khr_subgroup_ballot")
        && has("cl_khr_subgroup_shuffle");
    let requires = has("cl_intel_required_subgroup_size");
    // PoCL's subgroups take every lane to be active, and give wrong results where one is not.
    let subgroup = (shuffles && kind != DeviceKind::Software)
        .then(|| subgroup_size(&device, requires, amd))
        .flatten();
    let info = DeviceInfo {
        // PoCL gives any processor Intel's number.
        vendor: device
            .vendor_id()
            .ok()
            .and_then(vendor)
            .filter(|_| kind != DeviceKind::Software)
            .or_else(|| device.vendor().ok()),
        pci_address: has("cl_khr_pci_bus_info")
            .then(|| device.pcibusinfokhr_intel().ok())
            .flatten()
            .map(|it| {
                pci_address(
                    it.pci_domain as usize,
                    it.pci_bus as usize,
                    it.pci_device as usize,
                    it.pci_function as usize,
                )
            }),
        uuid: has("cl_khr_device_uuid").then(|| device.uuid_khr().ok()).flatten(),
        architecture,
        driver_version: Some(format!(
            "OpenCL {major}.{minor}, {}",
            check(device.driver_version())?
        )),
        memory: Some(check(device.global_mem_size())? as usize),
        compute_units: Some(check(device.max_compute_units())? as usize),
        workgroup_threads: Some(threads),
        workgroup_memory: Some(limits.shared_bytes),
        subgroup_sizes: subgroup.map(|size| size..=size),
        dtypes: DType::ALL
            .iter()
            .copied()
            .filter(|&dtype| dtype != DType::F64 || has("cl_khr_fp64"))
            .collect(),
        f16: Some(has("cl_khr_fp16")),
        f64: Some(has("cl_khr_fp64")),
        ..DeviceInfo::new(Driver::OpenCl, index, name, kind)
    };
    let limits = Limits { registers: Limits::of(&info).registers, ..limits };

    // Without `-w`, some drivers print their warnings on the user's terminal.
    let mut common = vec!["-w".to_owned()];
    common.extend(capability.map(|number| format!("-DPTX_ARCH={number}0")));
    common.extend((kind != DeviceKind::Software).then(|| "-DIS_GPU".into()));
    if check(device.single_fp_config())? & device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0 {
        common.extend(
            ["-cl-fp32-correctly-rounded-divide-sqrt", "-DEXACT_DIVISION"].map(String::from),
        );
    }
    let priorities = has("cl_khr_priority_hints") && major >= 2;
    let mut options = Options { plain: common.clone(), subgroups: common };
    options.plain.push("-cl-std=CL1.2".into());
    options.subgroups.extend([
        format!("-cl-std=CL{major}.0"),
        format!("-DSUBGROUP_SIZE={}", subgroup.unwrap_or(1)),
    ]);
    options.subgroups.extend(requires.then(|| "-DREQUIRE_SUBGROUP_SIZE".into()));
    Ok(Found {
        info: info.clone(),
        open: Box::new(move || {
            Ok(Arc::new(OpenCl::open(device, info, limits, options, priorities)?))
        }),
    })
}

/// As 90 for sm_90.
fn compute_capability(device: &Device) -> Option<u32> {
    Some(
        10 * device.compute_capability_major_nv().ok()?
            + device.compute_capability_minor_nv().ok()?,
    )
}

/// A width that a kernel can count on: one that it may require, or AMD's wavefront.
fn subgroup_size(device: &Device, requires: bool, amd: bool) -> Option<usize> {
    const SUB_GROUP_SIZES_INTEL: u32 = 0x4108;
    if !requires {
        return amd
            .then(|| device.wavefront_width_amd().ok())
            .flatten()
            .map(|width| width as usize);
    }
    let sizes: Vec<usize> =
        bytemuck::pod_collect_to_vec(&device.get_data(SUB_GROUP_SIZES_INTEL).ok()?);
    [16, 32, 8].into_iter().find(|size| sizes.contains(size))
}
