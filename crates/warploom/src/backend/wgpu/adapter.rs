//! Finding wgpu's adapters, and asking what they can do.

use std::sync::Arc;

use parking_lot::Mutex;
use wgpu::{
    Adapter, Backends, CooperativeMatrixProperties, CooperativeScalarType, DeviceType, Features,
};

use super::Wgpu;
use crate::backend::info::vendor;
use crate::backend::{DeviceInfo, DeviceKind, Driver, Found, MatrixType, MatrixUnit, THREADS};
use crate::dtype::DType;
use crate::error::{Result, ensure, error};

/// The first Mesa whose lavapipe finishes long loops. Earlier ones stop an invocation's loops
/// after 65,535 iterations, without a word.
const SOUND_LAVAPIPE: u32 = 25;

pub(in crate::backend) fn find(driver: Driver) -> Result<Vec<Result<Found>>> {
    let (backends, platform) = match driver {
        Driver::Metal => (Backends::METAL, "Apple's systems"),
        Driver::Dx12 => (Backends::DX12, "Windows"),
        _ => (Backends::VULKAN, "Linux, Windows and Android"),
    };
    ensure!(
        wgpu::Instance::enabled_backend_features().contains(backends),
        Unavailable,
        "it runs only on {platform}"
    );
    // An instance is made once and kept, as its links are.
    static KNOWN: Mutex<Vec<(Backends, Vec<Adapter>)>> = Mutex::new(Vec::new());
    let mut known = KNOWN.lock();
    let at = known.iter().position(|it| it.0 == backends).unwrap_or_else(|| {
        known.push((backends, enumerate(backends)));
        known.len() - 1
    });
    let adapters = &known[at].1;
    let needs =
        if driver == Driver::Dx12 { "put DXC's dxcompiler.dll on the PATH" } else { "its loader" };
    ensure!(
        !adapters.is_empty(),
        Unavailable,
        "no device was found; install the GPU's driver, and {needs}"
    );
    Ok(adapters
        .iter()
        .cloned()
        .enumerate()
        .map(|(index, adapter)| describe(driver, index, adapter))
        .collect())
}

fn enumerate(backends: Backends) -> Vec<Adapter> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    (descriptor.backends, descriptor.flags) = (backends, wgpu::InstanceFlags::empty());
    // The compiler that comes with Windows refuses valid kernels, and has no 64-bit integers.
    descriptor.backend_options.dx12.shader_compiler = wgpu::Dx12Compiler::default_dynamic_dxc();
    let mut adapters =
        pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends));
    adapters.sort_by_key(|adapter| kind(adapter) as u8);
    adapters
}

fn kind(adapter: &Adapter) -> DeviceKind {
    match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => DeviceKind::Discrete,
        DeviceType::Cpu => DeviceKind::Software,
        _ => DeviceKind::Integrated,
    }
}

fn describe(driver: Driver, index: usize, adapter: Adapter) -> Result<Found> {
    let (about, limits, features) = (adapter.get_info(), adapter.limits(), adapter.features());
    check_lavapipe(&about.driver, &about.driver_info)?;
    let threads =
        limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
    ensure!(
        threads >= THREADS,
        Unavailable,
        "{} runs {threads} threads a workgroup, not {THREADS}",
        about.name
    );
    let supported = |dtype: &DType| match dtype {
        DType::I64 => features.contains(Features::SHADER_INT64),
        // The f64 functions take their operands apart as 64-bit integers.
        DType::F64 => features.contains(Features::SHADER_F64 | Features::SHADER_INT64),
        _ => true,
    };
    let version = format!("{} {}", about.driver, about.driver_info);
    let (least, most) = (about.subgroup_min_size as usize, about.subgroup_max_size as usize);
    let info = DeviceInfo {
        // Metal tells no number, and the name starts with the maker's.
        vendor: vendor(about.vendor).or_else(|| {
            about.name.split(' ').next().filter(|_| driver == Driver::Metal).map(Into::into)
        }),
        pci_address: Some(about.device_pci_bus_id).filter(|address| !address.is_empty()),
        driver_version: Some(version.trim().to_owned()).filter(|version| !version.is_empty()),
        workgroup_threads: Some(threads as usize),
        workgroup_memory: Some(limits.max_compute_workgroup_storage_size as usize),
        subgroup_sizes: features.contains(Features::SUBGROUP).then_some(least..=most),
        dtypes: DType::ALL.iter().copied().filter(supported).collect(),
        f16: Some(features.contains(Features::SHADER_F16)),
        f64: Some(features.contains(Features::SHADER_F64)),
        // wgpu does not ask DX12.
        matrix_units: (driver != Driver::Dx12).then(|| matrix_units(&adapter)),
        ..DeviceInfo::new(driver, index, about.name, kind(&adapter))
    };
    #[cfg(any(windows, target_os = "linux", target_os = "android"))]
    let info = super::vulkan::complete(&adapter, info);
    #[cfg(target_vendor = "apple")]
    let info = super::metal::complete(&adapter, info);
    Ok(Found {
        info: info.clone(),
        open: Box::new(move || Ok(Arc::new(Wgpu::open(&adapter, info)?))),
    })
}

fn check_lavapipe(driver: &str, version: &str) -> Result<()> {
    let major =
        version.strip_prefix("Mesa ").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
    match major {
        Some(major) if driver == "llvmpipe" && major < SOUND_LAVAPIPE => Err(error!(
            Unavailable,
            "lavapipe from {version} cuts long loops short; install Mesa {SOUND_LAVAPIPE} or later"
        )),
        _ => Ok(()),
    }
}

fn matrix_units(adapter: &Adapter) -> Vec<MatrixUnit> {
    let precision = |scalar| match scalar {
        CooperativeScalarType::F16 => MatrixType::F16,
        CooperativeScalarType::F32 => MatrixType::F32,
        CooperativeScalarType::I32 => MatrixType::I32,
        CooperativeScalarType::U32 => MatrixType::U32,
    };
    let unit = |it: CooperativeMatrixProperties| MatrixUnit {
        shape: [it.m_size, it.n_size, it.k_size].map(|size| size as usize),
        input: precision(it.ab_type),
        sum: precision(it.cr_type),
    };
    adapter
        .cooperative_matrix_properties()
        .into_iter()
        .filter(|it| !it.saturating_accumulation)
        .map(unit)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::check_lavapipe;

    #[test]
    fn only_an_old_lavapipe_is_refused() {
        let refusal = check_lavapipe("llvmpipe", "Mesa 22.3.6 (LLVM 15.0.6)").unwrap_err();
        assert!(refusal.to_string().contains("cuts long loops short"));
        assert!(check_lavapipe("llvmpipe", "Mesa 25.0.7").is_ok());
        assert!(check_lavapipe("radv", "Mesa 22.3.6").is_ok());
    }
}
