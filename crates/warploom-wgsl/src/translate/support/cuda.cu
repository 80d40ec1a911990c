// What CUDA does in its own way.

#define PTX_ARCH __CUDA_ARCH__

#define truncated_i32_f32 __float2int_rz
#define truncated_u32_f32 __float2uint_rz
// With 64 bits on either side, the instruction does not give zero for NaN.
#define truncated_i64_f32(x) (x != x ? 0 : __float2ll_rz(x))
#define truncated_u64_f32(x) (x != x ? 0 : __float2ull_rz(x))
#define truncated_i32_f64(x) (x != x ? 0 : __double2int_rz(x))
#define truncated_u32_f64(x) (x != x ? 0 : __double2uint_rz(x))
#define truncated_i64_f64(x) (x != x ? 0 : __double2ll_rz(x))
#define truncated_u64_f64(x) (x != x ? 0 : __double2ull_rz(x))

#define subgroup_barrier() __syncwarp()
#define wl_lanes() 32u
#define wl_lane() (((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) & 31u)
#define wl_ballot(predicate) (u64)__ballot_sync(__activemask(), predicate)
#define wl_shuffle(present, value, lane) __shfl_sync((u32)(present), value, lane)
