//! What a driver says about a device.

use std::fmt;

use crate::dtype::DType;

/// A way to reach a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Driver {
    /// NVIDIA's CUDA driver, with NVRTC.
    Cuda,
    /// Apple's Metal.
    Metal,
    /// Vulkan.
    Vulkan,
    /// Direct3D 12.
    Dx12,
    /// The processor, with threads and SIMD.
    Cpu,
}

impl Driver {
    /// Every driver, in the order of preference.
    pub const ALL: &'static [Driver] =
        &[Self::Cuda, Self::Metal, Self::Vulkan, Self::Dx12, Self::Cpu];

    /// The name that [`Device::open`](crate::Device::open) takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Metal => "metal",
            Self::Vulkan => "vulkan",
            Self::Dx12 => "dx12",
            Self::Cpu => "cpu",
        }
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What sort of hardware a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU with its own memory.
    Discrete,
    /// A GPU that shares the host's memory, or one whose driver does not say.
    Integrated,
    /// A GPU driver that runs on the processor, such as lavapipe.
    Software,
    /// The processor itself.
    Cpu,
}

/// A device's capabilities, all queried from its driver. What the driver does not tell is `None`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The driver that reaches it.
    pub driver: Driver,
    /// Its number among that driver's devices.
    pub index: usize,
    /// The product's name.
    pub name: String,
    /// What sort of hardware it is.
    pub kind: DeviceKind,
    /// The instruction set, such as `sm_90` or `AVX2`.
    pub architecture: Option<String>,
    /// The versions of the driver and, where it is separate, of its compiler.
    pub driver_version: Option<String>,
    /// Its memory, in bytes.
    pub memory: Option<usize>,
    /// Its multiprocessors, or the CPU's threads.
    pub compute_units: Option<usize>,
    /// The most threads in a workgroup.
    pub workgroup_threads: Option<usize>,
    /// The most shared memory of a workgroup, in bytes.
    pub workgroup_memory: Option<usize>,
    /// The dtypes that it can compute with.
    pub dtypes: Vec<DType>,
}

impl DeviceInfo {
    /// The name that opens this device, such as `cuda:0`.
    pub fn id(&self) -> String {
        match self.driver {
            Driver::Cpu => self.driver.to_string(),
            driver => format!("{driver}:{}", self.index),
        }
    }
}

/// What a launch must stay within.
#[derive(Clone, Debug)]
pub(crate) struct Limits {
    pub(crate) shared_bytes: usize,
    /// Workgroups along one axis of the grid.
    pub(crate) groups: usize,
    /// Buffers that one kernel can bind.
    pub(crate) bindings: usize,
    /// Bytes that one binding can show.
    pub(crate) binding_bytes: usize,
    pub(crate) argument_bytes: usize,
    /// The most elements that 32-bit indices may address.
    pub(crate) narrow_count: usize,
    /// Whether kernels can index with 64 bits.
    pub(crate) wide_index: bool,
    /// Whether the compiler unrolls a loop however long its body. If not, such a loop
    /// is best avoided.
    pub(crate) unrolls_freely: bool,
}

impl Limits {
    /// What holds where buffers are pointers. The margin below 2^32 lets a kernel step past an end.
    pub(crate) const POINTERS: Self = Self {
        shared_bytes: 48 << 10,
        groups: i32::MAX as usize,
        bindings: 64,
        binding_bytes: usize::MAX,
        argument_bytes: 3584,
        narrow_count: 1 << 31,
        wide_index: true,
        unrolls_freely: true,
    };

    /// The bytes of each binding when a buffer needs several: a power of two.
    pub(crate) fn page_bytes(&self) -> usize {
        1 << self.binding_bytes.ilog2()
    }

    /// How many bindings show a buffer of this size.
    pub(crate) fn pages(&self, bytes: usize) -> usize {
        let bytes = super::padded(bytes);
        if bytes <= self.binding_bytes { 1 } else { bytes.div_ceil(self.page_bytes()) }
    }
}
