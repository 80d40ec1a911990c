//! The driver's form of a tensor map.

use std::sync::LazyLock;

use cudarc::driver::sys::{self, CUtensorMapDataType::*};

use super::driver::query;
use crate::backend::TensorMap;
use crate::error::Result;

/// Up to CUDA 13.1, the driver sets a flag that is wrong for arrays smaller than this.
const SMALL: u64 = 128 << 10;

static MISFLAGS: LazyLock<bool> = LazyLock::new(|| {
    // SAFETY: the driver is loaded, since a launch is under way.
    query(|out| unsafe { sys::cuDriverGetVersion(out) }).is_ok_and(|version| version <= 13_010)
});

pub(super) fn encode(map: &TensorMap, buffer: sys::CUdeviceptr) -> Result<sys::CUtensorMap> {
    let element = match map.element_bytes {
        _ if map.rounds => CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        1 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        2 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        _ => CU_TENSOR_MAP_DATA_TYPE_UINT32,
    };
    let sides =
        [TensorMap::ROW_BYTES as u64 / map.element_bytes, map.box_rows, 1, 1].map(|it| it as u32);
    // SAFETY: each array has the length that the rank asks for, and the address is not followed.
    let mut encoded = query(|out| unsafe {
        sys::cuTensorMapEncodeTiled(
            out,
            element,
            4,
            std::ptr::without_provenance_mut((buffer + map.offset) as usize),
            map.sizes.as_ptr(),
            map.strides.as_ptr(),
            sides.as_ptr(),
            [1; 4].as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    })?;
    let outer = map.sizes[1..].iter().zip(map.strides).map(|(size, stride)| (size - 1) * stride);
    if map.sizes[0] * map.element_bytes + outer.sum::<u64>() < SMALL && *MISFLAGS {
        encoded.opaque[1] &= !(1 << 21);
    }
    Ok(encoded)
}
