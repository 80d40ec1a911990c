//! What Vulkan tells about a device, and wgpu does not pass on.

use ash::vk;

use crate::backend::DeviceInfo;

/// `info` with what more is known, if `adapter` is Vulkan's.
pub(super) fn complete(adapter: &wgpu::Adapter, info: DeviceInfo) -> DeviceInfo {
    // SAFETY: the handles are only read, while the adapter lives.
    let Some(vulkan) = (unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }) else { return info };
    let (shared, device, about) = (
        vulkan.shared_instance(),
        vulkan.raw_physical_device(),
        vulkan.physical_device_capabilities(),
    );
    let has = |extension| about.supports_extension(extension);
    let mut identity = vk::PhysicalDeviceIDProperties::default();
    let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
    let mut amd = vk::PhysicalDeviceShaderCoreProperties2AMD::default();

    let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut identity);
    if has(ash::nv::shader_sm_builtins::NAME) {
        all = all.push_next(&mut nvidia);
    }
    if has(ash::amd::shader_core_properties2::NAME) {
        all = all.push_next(&mut amd);
    }
    // SAFETY: the device is the instance's, and is asked only what its version and extensions have.
    let memory = unsafe {
        if shared.instance_api_version().min(about.properties().api_version) >= vk::API_VERSION_1_1
        {
            shared.raw_instance().get_physical_device_properties2(device, &mut all);
        }
        shared.raw_instance().get_physical_device_memory_properties(device)
    };
    let heaps = memory.memory_heaps_as_slice().iter();
    let local = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    DeviceInfo {
        uuid: Some(identity.device_uuid).filter(|uuid| *uuid != [0; 16]),
        memory: local.map(|heap| heap.size as usize).max(),
        compute_units: Some(nvidia.shader_sm_count.max(amd.active_compute_unit_count) as usize)
            .filter(|&units| units > 0),
        bf16: Some(has(c"VK_KHR_shader_bfloat16")),
        fp8: Some(has(c"VK_EXT_shader_float8")),
        ..info
    }
}
