//! The pieces of which kernels for NVIDIA's tensor cores are made, in CUDA C.
//!
//! `elements` and `schedule` serve both routes, as does `epilogue`. Hopper's adds `barrier`, `tensor_map` and
//! `wgmma`, and that of the other cards `mma` and `feed`. With `unfold`, either takes images for its left operand.

mod images;
mod operand;
mod output;

pub(super) use self::images::Images;
pub(crate) use self::operand::Matrices;
pub(crate) use self::output::Output;
use crate::backend::{TensorCores, TensorMap};
use crate::dtype::DType;

/// The bytes of k that a stage holds.
pub(crate) const LINE_BYTES: usize = TensorMap::ROW_BYTES;

/// What one instruction takes of them.
pub(crate) const SLICE_BYTES: usize = 32;

/// The rows or columns that go together in an operand that is not deep.
pub(crate) const PANEL: usize = 64;

/// The text of a kernel: these pieces, in this order, and then its op's own.
macro_rules! assembled {
    ($($piece:literal),*; $($own:literal),+) => {
        concat!($(include_str!(concat!("../pipeline/", $piece, ".cuh")), "\n",)* $(include_str!($own)),+)
    };
}
pub(crate) use assembled;

/// What tensor cores multiply, numbered as in `elements.cuh`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Element {
    F16,
    BF16,
    Tf32,
    E4M3,
    E5M2,
    I8,
    F64,
}

impl Element {
    /// The one in which a card multiplies values of `dtype`. Only tf32 changes any.
    pub(crate) fn of(dtype: DType, cores: &TensorCores) -> Option<Self> {
        let (element, since) = match dtype {
            DType::E4M3 if cores.takes_fp8 => (Self::E4M3, 89),
            DType::E5M2 if cores.takes_fp8 => (Self::E5M2, 89),
            DType::F16 | DType::E4M3 | DType::E5M2 => (Self::F16, 75),
            DType::BF16 => (Self::BF16, 80),
            DType::F32 => (Self::Tf32, 80),
            DType::I8 => (Self::I8, 80),
            DType::F64 => (Self::F64, 80),
            _ => return None,
        };
        (cores.capability >= since).then_some(element)
    }

    /// Whether the card has Hopper's instruction, and that takes it.
    pub(crate) fn suits_hopper(self, cores: &TensorCores) -> bool {
        cores.capability == 90 && self != Self::F64
    }

    /// How it lies in memory.
    pub(crate) fn dtype(self) -> DType {
        use DType::*;
        [F16, BF16, F32, E4M3, E5M2, I8, F64][self as usize]
    }

    pub(crate) fn size(self) -> usize {
        self.dtype().size()
    }
}
