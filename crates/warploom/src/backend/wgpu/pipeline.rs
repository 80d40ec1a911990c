//! Compiling a kernel to a wgpu pipeline.

use std::borrow::Cow;

use wgpu::{BindGroupLayoutEntry, BindingType, BufferBindingType};

use crate::backend::{Code, Source};
use crate::error::{Result, ensure};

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
        let (label, module) = (Some(source.name.as_str()), module(device, source)?);
        let mut messages = pollster::block_on(module.get_compilation_info()).messages.into_iter();
        if let Some(fault) =
            messages.find(|message| message.message_type == wgpu::CompilationMessageType::Error)
        {
            return Err(source.refusal("the driver", &fault.message));
        }

        let storage = source
            .signature
            .writes()
            .map(|writes| BufferBindingType::Storage { read_only: !writes });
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
            entry_point: matches!(source.code, Code::Native(_)).then(|| source.entry()),
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: matches!(&source.code, Code::Wgsl(shader) if shader.has_guest()),
                ..Default::default()
            },
            cache,
        });
        Ok(Self { pipeline, layout })
    }
}

fn module(device: &wgpu::Device, source: &Source) -> Result<wgpu::ShaderModule> {
    let label = Some(source.name.as_str());
    match &source.code {
        Code::Wgsl(shader) => {
            let source = wgpu::ShaderSource::Naga(Cow::Owned(shader.module().clone()));
            let checks = wgpu::ShaderRuntimeChecks {
                int_div_checks: shader.has_guest(),
                ..wgpu::ShaderRuntimeChecks::unchecked()
            };
            // SAFETY: a shader ends its loops and stays in bounds, and ours guard their own
            // divisions. wgpu's checks for the first two make a matmul forty times slower.
            Ok(unsafe {
                device.create_shader_module_trusted(
                    wgpu::ShaderModuleDescriptor { label, source },
                    checks,
                )
            })
        }
        Code::Native(unit) => {
            let able = device.features().contains(wgpu::Features::PASSTHROUGH_SHADERS);
            ensure!(able, Unsupported, "this driver takes no native source");
            let entry = wgpu::PassthroughShaderEntryPoint {
                name: source.entry().into(),
                workgroup_size: source.signature.workgroup.into(),
            };
            let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
                label,
                entry_points: vec![entry].into(),
                msl: Some(unit.text.as_str().into()),
                ..Default::default()
            };
            // SAFETY: whoever launches native code vouches for it, and only Metal is given any.
            Ok(unsafe { device.create_shader_module_passthrough(descriptor) })
        }
    }
}
