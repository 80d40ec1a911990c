//! What Metal tells about a device, and wgpu does not pass on.

use objc2_metal::MTLDevice;

use crate::backend::DeviceInfo;

/// `info` with what more is known, if `adapter` is Metal's.
pub(super) fn complete(adapter: &wgpu::Adapter, info: DeviceInfo) -> DeviceInfo {
    // SAFETY: the handle is only read, while the adapter lives.
    let Some(metal) = (unsafe { adapter.as_hal::<wgpu::hal::api::Metal>() }) else { return info };
    // wgpu gives one range for all of Metal's GPUs.
    let is_apples = info.name.starts_with("Apple");
    DeviceInfo {
        // Metal allocates beyond this, and fails only when the memory is used.
        memory: Some(metal.raw_device().recommendedMaxWorkingSetSize() as usize),
        subgroup_sizes: info.subgroup_sizes.clone().map(|it| if is_apples { 32..=32 } else { it }),
        ..info
    }
}
