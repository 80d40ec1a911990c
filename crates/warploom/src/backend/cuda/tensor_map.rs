//! The driver's form of a tensor map.

use std::sync::LazyLock;

use super::api::*;
use super::driver::query;
use crate::backend::TensorMap;
use crate::error::Result;

/// Up to CUDA 13.1, the driver sets a flag that is wrong for arrays smaller than this.
const SMALL: u64 = 128 << 10;

static MISFLAGS: LazyLock<bool> = LazyLock::new(|| {
    // SAFETY: the driver is loaded, since a launch is under way.
    query(|out| unsafe { (cuda().cuDriverGetVersion)(out) }).is_ok_and(|version| version <= 13_010)
});

pub(super) fn encode(map: &TensorMap, buffer: Address) -> Result<EncodedMap> {
    let element = match map.element_bytes {
        _ if map.rounds => CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        1 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        2 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        _ => CU_TENSOR_MAP_DATA_TYPE_UINT32,
    };
    let line = (TensorMap::ROW_BYTES as u64 / map.element_bytes) as u32;
    let [rows, layers] = map.sides.map(|it| it as u32);
    let address = std::ptr::without_provenance_mut((buffer + map.offset) as usize);
    let (sizes, strides) = (map.sizes.as_ptr(), map.strides.as_ptr());
    let interleave = CU_TENSOR_MAP_INTERLEAVE_NONE;
    let swizzle = CU_TENSOR_MAP_SWIZZLE_128B;
    let promotion = CU_TENSOR_MAP_L2_PROMOTION_L2_256B;
    let fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
    // SAFETY: each array has the length that the rank asks for, and the address is not followed.
    #[rustfmt::skip]
    let mut encoded = query(|out| unsafe {
        match map.walks {
            None => (cuda().cuTensorMapEncodeTiled)(
                out, element, 4, address, sizes, strides,
                [line, rows, layers, 1].as_ptr(), [1; 4].as_ptr(),
                interleave, swizzle, promotion, fill,
            ),
            Some([x, y]) => (cuda().cuTensorMapEncodeIm2col)(
                out, element, 4, address, sizes, strides,
                [x.first as i32, y.first as i32].as_ptr(), [x.last as i32, y.last as i32].as_ptr(),
                line, rows, [1, x.step as u32, y.step as u32, 1].as_ptr(),
                interleave, swizzle, promotion, fill,
            ),
        }
    })?;
    let outer = map.sizes[1..].iter().zip(map.strides).map(|(size, stride)| (size - 1) * stride);
    if map.sizes[0] * map.element_bytes + outer.sum::<u64>() < SMALL && *MISFLAGS {
        encoded.0[1] &= !(1 << 21);
    }
    Ok(encoded)
}
