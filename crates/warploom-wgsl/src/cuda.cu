// What every translated kernel starts with: WGSL's rules where C's differ, and the intrinsics
// that CUDA has natively.

#define INLINE __device__ __forceinline__

typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

template <class To, class From> INLINE To bitcast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// A division that would trap or overflow divides by one.
INLINE u32 safe_divisor(u32, u32 b) { return max(b, 1u); }
INLINE u64 safe_divisor(u64, u64 b) { return max(b, 1ull); }
INLINE i32 safe_divisor(i32 a, i32 b) { return b == 0 || (b == -1 && (u32)a == 1u << 31) ? 1 : b; }
INLINE i64 safe_divisor(i64 a, i64 b) { return b == 0 || (b == -1 && (u64)a == 1ull << 63) ? 1 : b; }

// A float too large for an integer type gives the largest float that the type holds.
INLINE i32 clamped_i32(f32 x) { return __float2int_rz(x > 2147483520.f ? 2147483520.f : x); }
INLINE u32 clamped_u32(f32 x) { return __float2uint_rz(x > 4294967040.f ? 4294967040.f : x); }
INLINE i64 clamped_i64(f32 x) { return __float2ll_rz(x > 9.2233715e18f ? 9.2233715e18f : x); }
INLINE u64 clamped_u64(f32 x) { return __float2ull_rz(x > 1.8446743e19f ? 1.8446743e19f : x); }
INLINE i32 clamped_i32(f64 x) { return __double2int_rz(x); }
INLINE u32 clamped_u32(f64 x) { return __double2uint_rz(x); }
INLINE i64 clamped_i64(f64 x) { return __double2ll_rz(x > 9.223372036854775e18 ? 9.223372036854775e18 : x); }
INLINE u64 clamped_u64(f64 x) { return __double2ull_rz(x > 1.844674407370955e19 ? 1.844674407370955e19 : x); }

INLINE f32 from_half(u32 bits) {
  f32 x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((unsigned short)bits));
  return x;
}

INLINE f32 wl_from_f16(u32 bits) { return from_half(bits); }

INLINE u32 wl_to_f16(f32 x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

#if __CUDA_ARCH__ >= 800
INLINE u32 wl_pack_f16(f32 low, f32 high) {
  u32 word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}
INLINE u32 wl_pack_bf16(f32 low, f32 high) {
  u32 word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}
#else
INLINE u32 to_bf16(f32 x) {
  u32 bits = __float_as_uint(x);
  return x != x ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}
INLINE u32 wl_pack_f16(f32 low, f32 high) { return wl_to_f16(low) | wl_to_f16(high) << 16; }
INLINE u32 wl_pack_bf16(f32 low, f32 high) { return to_bf16(low) | to_bf16(high) << 16; }
#endif

INLINE f32 wl_rough_exp2(f32 x) {
  f32 y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

INLINE f32 wl_rough_reciprocal_f32(f32 x) {
  f32 y;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

INLINE bool wl_isnan_f32(f32 x) { return x != x; }
INLINE f32 wl_divide_f32(f32 a, f32 b) { return a / b; }
INLINE f32 wl_settled_f32(f32 x) { return x; }
INLINE f32 wl_fmod_f32(f32 a, f32 b) { return fmodf(a, b); }
INLINE f32 wl_pow_f32(f32 a, f32 b) { return powf(a, b); }
INLINE f32 wl_sqrt_f32(f32 x) { return sqrtf(x); }
INLINE f32 wl_rsqrt_f32(f32 x) { return rsqrtf(x); }
INLINE f32 wl_exp_f32(f32 x) { return expf(x); }
INLINE f32 wl_expm1_f32(f32 x) { return expm1f(x); }
INLINE f32 wl_log_f32(f32 x) { return logf(x); }
INLINE f32 wl_log1p_f32(f32 x) { return log1pf(x); }
INLINE f32 wl_log2_f32(f32 x) { return log2f(x); }
INLINE f32 wl_sin_f32(f32 x) { return sinf(x); }
INLINE f32 wl_cos_f32(f32 x) { return cosf(x); }
INLINE f32 wl_tanh_f32(f32 x) { return tanhf(x); }
INLINE f32 wl_erf_f32(f32 x) { return erff(x); }

INLINE bool wl_isnan_f64(f64 x) { return x != x; }
INLINE f64 wl_settled_f64(f64 x) { return x; }
INLINE f64 wl_fmod_f64(f64 a, f64 b) { return fmod(a, b); }
INLINE f64 wl_pow_f64(f64 a, f64 b) { return pow(a, b); }
INLINE f64 wl_round_f64(f64 x) { return rint(x); }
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
INLINE f64 wl_normal_cdf_f64(f64 x) { return normcdf(x); }
