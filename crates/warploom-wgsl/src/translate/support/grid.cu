// What CUDA and HIP spell alike.

typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
typedef unsigned short f16;

#define HAS_F64
#define INLINE __device__ __forceinline__
// Without the promise of one workgroup alone, ptxas spills registers to fit more of them.
#define KERNEL(x, y, z) extern "C" __global__ void __launch_bounds__(x * y * z, 1)
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define CONSTANT static __device__ const
#ifdef STARTS_EARLY
// The kernel before this one may still run. A load through a restricted pointer could be moved above the wait.
#define AWAIT_PREDECESSOR asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#define RESTRICT
#else
#define AWAIT_PREDECESSOR
#define RESTRICT __restrict__
#endif
#define ALIGNED(bytes) alignas(bytes)
#define MAKE(type) type
#define AT_RUN_TIME(value) value
#define UNROLLED _Pragma("unroll")
#define REJOIN

#define THREAD_ID(axis, number) threadIdx.axis
#define GROUP_ID(axis, number) blockIdx.axis
#define SUBGROUP_ID(thread) ((thread) / wl_lanes())
#define SUBGROUP_COUNT(threads) ((threads + wl_lanes() - 1) / wl_lanes())

#define workgroup_barrier() __syncthreads()
#define storage_barrier() __syncthreads()

#define bits_of_f32 __float_as_uint
#define f32_from_bits __uint_as_float
#define bits_of_f64(x) (u64)__double_as_longlong(x)
#define f64_from_bits(bits) __longlong_as_double((i64)(bits))
#define leading_zeros(x) __clz((i32)(x))
#define one_bits __popc

INLINE f32 wl_divide_f32(f32 a, f32 b) { return a / b; }
INLINE f64 wl_normal_cdf_f64(f64 x) { return normcdf(x); }
