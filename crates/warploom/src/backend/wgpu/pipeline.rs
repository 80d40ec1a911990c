//! Compiling a kernel to a wgpu pipeline.

use wgpu::{BindGroupLayoutEntry, BindingType, BufferBindingType};

use crate::backend::Source;
use crate::error::{Result, error};

pub(super) struct Kernel {
    pub(super) pipeline: wgpu::ComputePipeline,
    pub(super) layout: wgpu::BindGroupLayout,
}

impl Kernel {
    pub(super) fn new(
        device: &wgpu::Device,
        source: &Source,
        cache: Option<&wgpu::PipelineCache>,
    ) -> Result<Self> {
        let label = Some(source.name);
        let descriptor = wgpu::ShaderModuleDescriptor {
            label,
            source: wgpu::ShaderSource::Wgsl(source.wgsl.as_str().into()),
        };
        // SAFETY: our kernels end their loops, stay in bounds and guard their own divisions.
        // wgpu's checks for those make a matmul forty times slower.
        let module = unsafe {
            device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked())
        };
        let mut messages = pollster::block_on(module.get_compilation_info()).messages.into_iter();
        if let Some(fault) =
            messages.find(|message| message.message_type == wgpu::CompilationMessageType::Error)
        {
            return Err(error!(Driver, "{}", fault.message));
        }

        let storage =
            source.writes.iter().map(|&writes| BufferBindingType::Storage { read_only: !writes });
        let entry = |(ty, binding)| BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: BindingType::Buffer {
                ty,
                has_dynamic_offset: binding == 0,
                min_binding_size: None,
            },
            count: None,
        };
        let entries: Vec<_> =
            [BufferBindingType::Uniform].into_iter().chain(storage).zip(0..).map(entry).collect();
        let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label,
            entries: &entries,
        });
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 0,
        });
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&pipeline_layout),
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache,
        });
        Ok(Self { pipeline, layout })
    }
}
