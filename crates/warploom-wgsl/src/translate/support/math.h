// What every dialect ends with: WGSL's rules where C's differ, and the intrinsics that the math
// library has natively.

// A division that would trap or overflow divides by one.
INLINE u32 divisor_u32(u32 a, u32 b) { return max(b, 1u); }
INLINE u64 divisor_u64(u64 a, u64 b) { return max(b, (u64)1); }
INLINE i32 divisor_i32(i32 a, i32 b) { return b == 0 || (b == -1 && (u32)a == 1u << 31) ? 1 : b; }
INLINE i64 divisor_i64(i64 a, i64 b) { return b == 0 || (b == -1 && (u64)a == (u64)1 << 63) ? 1 : b; }

// A float too large for an integer type gives the largest float that the type holds.
#define CLAMPED(to, from, most) \
  INLINE to to##_from_##from(from x) { x = x > most ? most : x; return truncated_##to##_##from(x); }
CLAMPED(i32, f32, 2147483520.f)
CLAMPED(u32, f32, 4294967040.f)
CLAMPED(i64, f32, 9.2233715e18f)
CLAMPED(u64, f32, 1.8446743e19f)

#ifndef HAS_PACKS
INLINE u32 wl_pack_f16(f32 low, f32 high) { return to_half(low) | (u32)to_half(high) << 16; }
INLINE u32 to_bf16(f32 x) {
  u32 bits = bits_of_f32(x);
  return x != x ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}
INLINE u32 wl_pack_bf16(f32 low, f32 high) { return to_bf16(low) | to_bf16(high) << 16; }
#endif

INLINE f32 wl_from_f16(u32 bits) { return from_half((f16)bits); }
INLINE bool wl_isnan_f32(f32 x) { return x != x; }
INLINE f32 wl_settled_f32(f32 x) { return x; }
INLINE f32 wl_fmod_f32(f32 a, f32 b) { return fmod(a, b); }
INLINE f32 wl_pow_f32(f32 a, f32 b) { return pow(a, b); }
INLINE f32 wl_sqrt_f32(f32 x) { return sqrt(x); }
INLINE f32 wl_rsqrt_f32(f32 x) { return rsqrt(x); }
INLINE f32 wl_exp_f32(f32 x) { return exp(x); }
INLINE f32 wl_expm1_f32(f32 x) { return expm1(x); }
INLINE f32 wl_log_f32(f32 x) { return log(x); }
INLINE f32 wl_log1p_f32(f32 x) { return log1p(x); }
INLINE f32 wl_log2_f32(f32 x) { return log2(x); }
INLINE f32 wl_sin_f32(f32 x) { return sin(x); }
INLINE f32 wl_cos_f32(f32 x) { return cos(x); }
INLINE f32 wl_tanh_f32(f32 x) { return tanh(x); }
INLINE f32 wl_erf_f32(f32 x) { return erf(x); }

#ifdef HAS_F64
CLAMPED(i32, f64, 2147483647.)
CLAMPED(u32, f64, 4294967295.)
CLAMPED(i64, f64, 9.223372036854775e18)
CLAMPED(u64, f64, 1.844674407370955e19)

INLINE bool wl_isnan_f64(f64 x) { return x != x; }
INLINE f64 wl_settled_f64(f64 x) { return x; }
INLINE f64 wl_round_f64(f64 x) { return rint(x); }
INLINE f64 wl_fmod_f64(f64 a, f64 b) { return fmod(a, b); }
INLINE f64 wl_pow_f64(f64 a, f64 b) { return pow(a, b); }
INLINE f64 wl_sqrt_f64(f64 x) { return sqrt(x); }
INLINE f64 wl_exp_f64(f64 x) { return exp(x); }
INLINE f64 wl_expm1_f64(f64 x) { return expm1(x); }
INLINE f64 wl_log_f64(f64 x) { return log(x); }
INLINE f64 wl_log1p_f64(f64 x) { return log1p(x); }
INLINE f64 wl_log2_f64(f64 x) { return log2(x); }
INLINE f64 wl_sin_f64(f64 x) { return sin(x); }
INLINE f64 wl_cos_f64(f64 x) { return cos(x); }
INLINE f64 wl_tanh_f64(f64 x) { return tanh(x); }
INLINE f64 wl_erf_f64(f64 x) { return erf(x); }
#endif
