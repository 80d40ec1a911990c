// OpenCL C 1.2, with no extension but for `double` and subgroups. A half is only ever converted,
// which every driver can do.
//
// The compiler's options define:
// - EXACT_DIVISION, where `/` is rounded correctly;
// - IS_GPU, unless the driver runs on the processor;
// - PTX_ARCH on an NVIDIA card, as 900 for sm_90;
// - SUBGROUP_SIZE for a kernel with subgroup operations, and REQUIRE_SUBGROUP_SIZE where that size
//   must be asked for.

typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;
typedef float f32;
typedef ushort f16;

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define HAS_F64
typedef double f64;
#endif

#ifdef REQUIRE_SUBGROUP_SIZE
#define SUBGROUPS __attribute__((intel_reqd_sub_group_size(SUBGROUP_SIZE)))
#else
#define SUBGROUPS
#endif

#define INLINE static inline __attribute__((always_inline))
#define AWAIT_PREDECESSOR
#define KERNEL(x, y, z) __kernel __attribute__((reqd_work_group_size(x, y, z))) SUBGROUPS void
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local ALIGNED(32)
#define CONSTANT __constant
#define RESTRICT restrict
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define MAKE(type) (type)

// NVIDIA's compiler reads a composite that is wholly constant from the wrong address space.
INLINE void nothing(void) {}
#define AT_RUN_TIME(value) (nothing(), value)

#ifdef IS_GPU
// Its compiler may leave an array in memory unless it is told to unroll.
#define UNROLLED _Pragma("unroll")
#define REJOIN
#else
#define UNROLLED
// If threads part after a barrier, and meet only where a path around that barrier ends too, PoCL 3.1
// sends them all the way of the first. So they meet at another barrier before.
#define REJOIN workgroup_barrier();
#endif

#define THREAD_ID(axis, number) (u32)get_local_id(number)
#define GROUP_ID(axis, number) (u32)get_group_id(number)
#define SUBGROUP_ID(thread) get_sub_group_id()
#define SUBGROUP_COUNT(threads) get_num_sub_groups()

#define workgroup_barrier() barrier(CLK_LOCAL_MEM_FENCE)
#define storage_barrier() barrier(CLK_GLOBAL_MEM_FENCE)
#define subgroup_barrier() sub_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#define atomicAdd atomic_add
#define atomicSub atomic_sub
#define atomicAnd atomic_and
#define atomicOr atomic_or
#define atomicXor atomic_xor
#define atomicMin atomic_min
#define atomicMax atomic_max
#define atomicExch atomic_xchg
#define atomicCAS atomic_cmpxchg

#define bits_of_f32 as_uint
#define f32_from_bits as_float
#define bits_of_f64 as_ulong
#define f64_from_bits as_double
#define leading_zeros(x) clz((u32)(x))
#define one_bits popcount

#define truncated_i32_f32 convert_int_sat
#define truncated_u32_f32 convert_uint_sat
#define truncated_i64_f32 convert_long_sat
#define truncated_u64_f32 convert_ulong_sat
#define truncated_i32_f64 convert_int_sat
#define truncated_u32_f64 convert_uint_sat
#define truncated_i64_f64 convert_long_sat
#define truncated_u64_f64 convert_ulong_sat

#define wl_lanes() (u32)SUBGROUP_SIZE
#define wl_lane() get_sub_group_local_id()
#define wl_ballot(predicate) as_ulong(sub_group_ballot(predicate).xy)
#define wl_shuffle(present, value, lane) sub_group_shuffle(value, lane)

#ifndef PTX_ARCH
INLINE f32 from_half(f16 bits) { return vload_half(0, (const __private half*)&bits); }

INLINE f16 to_half(f32 x) {
  f16 bits;
  vstore_half_rte(x, 0, (__private half*)&bits);
  return bits;
}

// The accuracy of the `native_` functions is the driver's to choose.
INLINE f32 wl_rough_exp2(f32 x) { return exp2(x); }
INLINE f32 wl_rough_reciprocal_f32(f32 x) { return 1.f / x; }
#endif

INLINE f32 wl_divide_f32(f32 a, f32 b) {
  f32 rough = a / b;
#ifdef EXACT_DIVISION
  return rough;
#else
  f32 refined = fma(fma(-rough, b, a), 1.f / b, rough);
  return isfinite(refined) && rough != 0.f ? refined : rough;
#endif
}
