//! What a driver says about a device.

use std::fmt;
use std::ops::RangeInclusive;

use crate::dtype::DType;

/// A way to reach a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Driver {
    /// NVIDIA's CUDA driver, with NVRTC.
    Cuda,
    /// AMD's HIP runtime, with hiprtc.
    Hip,
    /// Apple's Metal.
    Metal,
    /// Vulkan.
    Vulkan,
    /// Direct3D 12.
    Dx12,
    /// OpenCL 1.2 or later.
    OpenCl,
    /// The processor, with threads and SIMD.
    Cpu,
}

impl Driver {
    /// Every driver, in the order of preference.
    pub const ALL: &'static [Driver] =
        &[Self::Cuda, Self::Hip, Self::Metal, Self::Vulkan, Self::Dx12, Self::OpenCl, Self::Cpu];

    /// The name that [`Device::open`](crate::Device::open) takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::Metal => "metal",
            Self::Vulkan => "vulkan",
            Self::Dx12 => "dx12",
            Self::OpenCl => "opencl",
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
    /// A GPU driver that runs on the processor, such as lavapipe or PoCL.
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
    /// The hardware's maker, such as `NVIDIA`.
    pub vendor: Option<String>,
    /// The product's name.
    pub name: String,
    /// What sort of hardware it is.
    pub kind: DeviceKind,
    /// Its place on the PCI bus, such as `0000:3b:00.0`.
    pub pci_address: Option<String>,
    /// The identifier that its vendor's drivers share.
    pub uuid: Option<[u8; 16]>,
    /// The instruction set or the compute capability, such as `sm_90`, `gfx1100` or `AVX2`.
    pub architecture: Option<String>,
    /// The versions of the driver and, where it is separate, of its compiler.
    pub driver_version: Option<String>,
    /// Its memory, in bytes.
    pub memory: Option<usize>,
    /// Its multiprocessors, or the CPU's threads.
    pub compute_units: Option<usize>,
    /// The most threads in a workgroup. On the CPU this and the next two are the interpreter's.
    pub workgroup_threads: Option<usize>,
    /// The most shared memory of a workgroup, in bytes.
    pub workgroup_memory: Option<usize>,
    /// The least and the most threads in a subgroup, if kernels can use subgroup operations.
    pub subgroup_sizes: Option<RangeInclusive<usize>>,
    /// The dtypes that it can compute with, whether or not it has instructions for them.
    pub dtypes: Vec<DType>,
    /// Whether it has instructions that compute with `f16`, in its matrix units or outside them.
    pub f16: Option<bool>,
    /// The same for `bf16`.
    pub bf16: Option<bool>,
    /// The same for `f64`.
    pub f64: Option<bool>,
    /// The same for floats of 8 bits.
    pub fp8: Option<bool>,
    /// The products that its matrix units take in one instruction.
    pub matrix_units: Option<Vec<MatrixUnit>>,
}

/// A matrix instruction: an `m` by `k` matrix times a `k` by `n` one, added to a sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MatrixUnit {
    /// The sizes `[m, n, k]`.
    pub shape: [usize; 3],
    /// The type of the factors.
    pub input: MatrixType,
    /// The type of the sum.
    pub sum: MatrixType,
}

impl MatrixUnit {
    /// A unit that sums in the widest type that is usual for its input.
    pub(crate) const fn new(input: MatrixType, shape: [usize; 3]) -> Self {
        let sum = match input {
            MatrixType::I8 => MatrixType::I32,
            MatrixType::F64 => MatrixType::F64,
            _ => MatrixType::F32,
        };
        Self { shape, input, sum }
    }
}

impl fmt::Display for MatrixUnit {
    /// As in `16x8x16 f16>f32`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { shape: [m, n, k], input, sum } = self;
        write!(f, "{m}x{n}x{k} {input}>{sum}")
    }
}

/// A type that matrix units work in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MatrixType {
    /// `i8`
    I8,
    /// `i32`
    I32,
    /// `u32`
    U32,
    /// Floats of 8 bits.
    Fp8,
    /// `f16`
    F16,
    /// `bf16`
    BF16,
    /// `f32` with a fraction of 10 bits.
    Tf32,
    /// `f32`
    F32,
    /// `f64`
    F64,
}

impl fmt::Display for MatrixType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The maker that has this PCI or Khronos number.
pub(super) fn vendor(id: u32) -> Option<String> {
    let name = match id {
        0x1002 | 0x1022 => "AMD",
        0x1010 => "Imagination",
        0x106b => "Apple",
        0x10de => "NVIDIA",
        0x13b5 => "Arm",
        0x1414 => "Microsoft",
        0x14e4 => "Broadcom",
        0x5143 => "Qualcomm",
        0x8086 => "Intel",
        0x10005 => "Mesa",
        _ => return None,
    };
    Some(name.into())
}

pub(super) fn pci_address(domain: usize, bus: usize, device: usize, function: usize) -> String {
    format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}")
}

impl DeviceInfo {
    /// A device of which nothing else is known yet.
    pub(crate) fn new(driver: Driver, index: usize, name: String, kind: DeviceKind) -> Self {
        Self {
            driver,
            index,
            vendor: None,
            name,
            kind,
            pci_address: None,
            uuid: None,
            architecture: None,
            driver_version: None,
            memory: None,
            compute_units: None,
            workgroup_threads: None,
            workgroup_memory: None,
            subgroup_sizes: None,
            dtypes: DType::ALL.to_vec(),
            f16: None,
            bf16: None,
            f64: None,
            fp8: None,
            matrix_units: None,
        }
    }

    /// The name that opens this device, such as `cuda:0`.
    pub fn id(&self) -> String {
        match self.driver {
            Driver::Cpu => self.driver.to_string(),
            driver => format!("{driver}:{}", self.index),
        }
    }
}
