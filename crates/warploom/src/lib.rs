//! GPU compute with no SDK. One binary runs fused tensor expressions, and your own WGSL as a
//! [`Kernel`], on CUDA, HIP, Vulkan, Metal, DX12, OpenCL or the CPU, whichever it finds.
//!
//! ```
//! use warploom::nn::Gelu;
//! use warploom::Device;
//!
//! let device = Device::best()?;
//! let (x, y) = (device.randn([64, 1000], 1)?, device.randn([64, 1000], 2)?);
//! let bias = device.randn([1000], 3)?;
//!
//! let hidden = (&x + &bias).gelu(Gelu::Erf)?; // nothing runs yet
//! let r: Vec<f32> = hidden.pearsonr(&y, 1)?.to_vec()?; // all of it runs here, fused
//! assert_eq!(r.len(), 64);
//! # Ok::<(), warploom::Error>(())
//! ```
//!
//! # The contract
//!
//! - A [`Tensor`] is immutable, cheap to clone, and can be shared between threads.
//! - Methods check shapes, dtypes and devices at the call, and return a [`Result`]. Operators panic
//!   on such a mismatch, and each has a `try_` twin. Nothing else panics.
//! - Work is lazy. What fails later, such as an allocation, is reported by the next read or
//!   [`Tensor::eval`] of a tensor that depends on it, with the op and the line that called it.
//! - Dtypes combine as in PyTorch. NaN and infinity behave as in NumPy on every device, and the
//!   same device and tuning give the same bits on every run. Nothing is silently narrowed or moved to
//!   the CPU.
//!
//! # Ops and their options
//!
//! An op is a method of [`Tensor`], named as in NumPy, SciPy or PyTorch, and a [`Device`] creates tensors. Required
//! operands come first, and then one value of options. That is built with setters, or converted from its
//! usual part, from a reference or, where all have defaults, from `()`:
//!
//! ```
//! use warploom::Reduce;
//! # let x = warploom::Device::cpu().randn([4, 3], 1)?;
//!
//! assert_eq!(x.sum(-1)?.shape(), [4]);
//! assert_eq!(x.sum(Reduce::over(-1).keepdims(true))?.shape(), [4, 1]);
//! assert_eq!(x.layer_norm(())?.shape(), [4, 3]);
//! # Ok::<(), warploom::Error>(())
//! ```
//!
//! [`nn`], [`image`] and [`stats`] list the ops of their fields, and hold their options.
//!
//! # Long-running programs
//!
//! A [`Config`] caps a device's memory and its kernel cache. A [`Stream`] or a [`StreamPool`] runs
//! work side by side, a [`Pending`] result can be awaited, and [`Device::record`] turns a repeated
//! step into one launch.
//!
//! # Other libraries
//!
//! On the CPU and on CUDA, [`Tensor::import`] and [`Tensor::export`] exchange memory without a copy.
//!
//! # Speed
//!
//! [`Device::profiler`] shows where the time goes, and [`Device::tune`] finds the fastest kernel for the
//! sizes at hand. The library prints nothing; it emits `tracing` spans.
//!
//! # Features
//!
//! None needs anything installed to build. `cuda`, `hip`, `opencl` and `wgpu` are the drivers, `nvml`
//! reads NVIDIA's sensors, and `npy`, `npz`, `safetensors`, `png`, `jpeg`, `tiff` and `csv` are the formats
//! of [`io`]; all of those are on by default. `ndarray` adds `Tensor::from_ndarray` and `Tensor::to_ndarray`,
//! for ndarray 0.17, and `selftest` the checks that `warploom selftest` runs on a device.

// With a driver or a format left out, some of what they share has no user.
#![cfg_attr(
    not(all(
        feature = "cuda",
        feature = "hip",
        feature = "wgpu",
        feature = "nvml",
        feature = "npy"
    )),
    allow(unused)
)]
#![warn(missing_debug_implementations, unnameable_types, unreachable_pub)]

#[cfg(target_endian = "big")]
compile_error!("warploom needs a little-endian target");

// Each group imports only from itself and those above it, as tests/layers.rs checks. docs/architecture.md
// tells what each is for.

mod dtype;
mod error;
mod fp8;
mod layout;
mod options;
mod scalar;

mod expr;

mod backend;
mod search;

mod runtime;

mod config;

mod codegen;
mod cpu;

mod op;

mod graph;

mod device;
mod inventory;
mod stream;
mod tensor;

mod ops;

pub mod io;
mod jobs;
mod kernel;
mod replay;
mod tiles;

mod measure;

pub mod image;
pub mod nn;
pub mod profile;
pub mod stats;
pub mod tune;

#[cfg(any(test, feature = "selftest"))]
pub mod selftest;

#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;

pub use half::{bf16, f16};

pub use crate::backend::{DeviceInfo, DeviceKind, Driver, MatrixType, MatrixUnit, Priority};
pub use crate::config::Config;
pub use crate::device::Device;
pub use crate::dtype::{DType, Element};
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::inventory::{Card, Inventory};
pub use crate::jobs::{Job, StreamPool};
pub use crate::kernel::{Call, Grid, Kernel, NativeCall, NativeKernel};
pub use crate::ops::{
    Axes, Factor, Matmul, Operand, PerAxis, Precision, Quantization, Quantized, Random, Reduce,
    Sizes, Slice, Slices, Variance,
};
pub use crate::replay::Replay;
pub use crate::runtime::{
    DiskCache, DiskUsage, Eviction, KernelStats, MemoryStats, Pending, Placement, Schedule,
    StreamState, StreamStats,
};
pub use crate::scalar::Scalar;
pub use crate::stream::Stream;
pub use crate::tensor::{Export, Foreign, HostBuffer, Tensor};
