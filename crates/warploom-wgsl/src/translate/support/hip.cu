// What HIP does in its own way. A wavefront has 32 or 64 lanes, as the target decides.

INLINE f32 from_half(f16 bits) { return (f32)__builtin_bit_cast(_Float16, bits); }
INLINE f16 to_half(f32 x) { return __builtin_bit_cast(f16, (_Float16)x); }

INLINE f32 wl_rough_exp2(f32 x) { return __builtin_amdgcn_exp2f(x); }
INLINE f32 wl_rough_reciprocal_f32(f32 x) { return __builtin_amdgcn_rcpf(x); }

// A cast is undefined for NaN, and below the type's range.
#define truncated_i32_f32(x) (i32)(x != x ? 0.f : fmax(x, -0x1p31f))
#define truncated_u32_f32(x) (u32)fmax(x, 0.f)
#define truncated_i64_f32(x) (i64)(x != x ? 0.f : fmax(x, -0x1p63f))
#define truncated_u64_f32(x) (u64)fmax(x, 0.f)
#define truncated_i32_f64(x) (i32)(x != x ? 0. : fmax(x, -0x1p31))
#define truncated_u32_f64(x) (u32)fmax(x, 0.)
#define truncated_i64_f64(x) (i64)(x != x ? 0. : fmax(x, -0x1p63))
#define truncated_u64_f64(x) (u64)fmax(x, 0.)

INLINE void subgroup_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

#define wl_lanes() (u32)__builtin_amdgcn_wavefrontsize()
#define wl_lane() (u32)__lane_id()
#define wl_ballot(predicate) ((u64)__ballot(predicate) & ~0ull >> (64 - wl_lanes()))
#define wl_shuffle(present, value, lane) __shfl(value, (i32)(lane), (i32)wl_lanes())
