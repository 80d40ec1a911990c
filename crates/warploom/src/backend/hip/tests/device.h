// HIP's device language for the host's compiler, with wavefronts of WAVE lanes.
//
// Each thread of a workgroup is a fibre, which runs until it waits for its wavefront or for its
// workgroup. Lanes that wait for their wavefront are all taken to be at the same operation, so a
// branch that parts them must not hold one.

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __device__
#define __global__
#define __forceinline__ static inline
#define __launch_bounds__(...)
#define __shared__ static

struct Triple { unsigned x, y, z; };
static Triple threadIdx, blockIdx, blockDim, gridDim;

enum State { RUNNABLE, AT_WAVEFRONT, AT_BARRIER, ENDED };

static struct Fibre {
  ucontext_t context;
  State state;
  // What it offers its wavefront, and what the others read once all have arrived.
  unsigned long long offered, published;
  bool is_present;
  char stack[64 << 10];
} fibres[1024];
static ucontext_t scheduler;
static unsigned self;

static void wait_at(State state) {
  fibres[self].state = state;
  swapcontext(&fibres[self].context, &scheduler);
}

// The first fibre of the wavefront, once each of its lanes has published a value.
template <class T> static Fibre* exchange(T value) {
  fibres[self].offered = 0;
  memcpy(&fibres[self].offered, &value, sizeof value);
  wait_at(AT_WAVEFRONT);
  return &fibres[self / WAVE * WAVE];
}

template <class T> static T __shfl(T value, int lane, int width) {
  memcpy(&value, &exchange(value)[lane % width].published, sizeof value);
  return value;
}

static unsigned long long __ballot(int predicate) {
  Fibre* lanes = exchange(predicate);
  unsigned long long mask = 0;
  for (int lane = 0; lane < WAVE; lane++) mask |= (unsigned long long)(lanes[lane].is_present && lanes[lane].published) << lane;
  return mask;
}

// A 16 x 16 x 16 product. A lane has RUN values of k, of one row of A and of one column of B. On CDNA the lanes
// 16 further on have the next ones, and on RDNA 3 the same again.
template <int RUN, class Factor, class Sums> static Sums matrix_product(Factor a, Factor b, Sums sums, int (*row_of)(int)) {
  static Factor lefts[1024], rights[1024];
  lefts[self] = a, rights[self] = b;
  exchange(0);
  for (int i = 0; i < 256 / WAVE; i++) {
    for (int k = 0; k < 16; k++) {
      const int first = self / WAVE * WAVE + (RUN == 16 ? self % WAVE / 16 : k / RUN) * 16;
      sums[i] += (float)lefts[first + row_of(i)][k % RUN] * (float)rights[first + self % 16][k % RUN];
    }
  }
  exchange(0);
  return sums;
}

#if WAVE == 32
#define __GFX11__
#endif
#define __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, ...) \
  matrix_product<4>(a, b, c, [](int i) { return int(self % 64 / 16 * 4 + i); })
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c) \
  matrix_product<16>(a, b, c, [](int i) { return int(2 * i + self % 32 / 16); })

#define __syncthreads() wait_at(AT_BARRIER)
#define __lane_id() (self % WAVE)
#define __builtin_amdgcn_wavefrontsize() WAVE
#define __builtin_amdgcn_wave_barrier() exchange(0)
#define __builtin_amdgcn_fence(order, scope)
#define __builtin_amdgcn_exp2f exp2f
#define __builtin_amdgcn_rcpf(x) (1.f / (x))
#define __popc __builtin_popcount

static unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
static long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
static double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
static int __clz(int x) { return x ? __builtin_clz(x) : 32; }
static double normcdf(double x) { return erfc(-x / sqrt(2.)) / 2; }
template <class T> static T rsqrt(T x) { return 1 / sqrt(x); }
template <class T> static T min(T a, T b) { return b < a ? b : a; }
template <class T> static T max(T a, T b) { return b > a ? b : a; }

// A fibre is never interrupted, so any update is atomic.
#define ATOMIC(name, value) \
  template <class T> static T name(T* place, T b, T c = 0) { T a = *place; *place = value; return a; }
ATOMIC(atomicAdd, (unsigned)a + b) ATOMIC(atomicSub, (unsigned)a - b) ATOMIC(atomicAnd, a & b) ATOMIC(atomicOr, a | b)
ATOMIC(atomicXor, a ^ b) ATOMIC(atomicMin, min(a, b)) ATOMIC(atomicMax, max(a, b)) ATOMIC(atomicExch, b)
ATOMIC(atomicCAS, a == b ? c : a)

static void run_workgroup(void (*thread)(), unsigned count) {
  for (unsigned index = 0; index < count; index++) {
    Fibre& fibre = fibres[index];
    getcontext(&fibre.context);
    fibre.context.uc_stack = {fibre.stack, 0, sizeof fibre.stack};
    makecontext(&fibre.context, thread, 0);
    fibre.state = RUNNABLE;
  }
  for (bool has_waiting = true; has_waiting;) {
    bool has_exchange = has_waiting = false;
    for (self = 0; self < count; self++) {
      threadIdx = {self % blockDim.x, self / blockDim.x % blockDim.y, self / blockDim.x / blockDim.y};
      if (fibres[self].state == RUNNABLE) swapcontext(&scheduler, &fibres[self].context);
      has_exchange |= fibres[self].state == AT_WAVEFRONT;
      has_waiting |= fibres[self].state != ENDED;
    }
    for (Fibre* fibre = fibres; fibre < fibres + count; fibre++) {
      fibre->is_present = fibre->state == AT_WAVEFRONT;
      fibre->published = fibre->offered;
      if (fibre->state == (has_exchange ? AT_WAVEFRONT : AT_BARRIER)) fibre->state = RUNNABLE;
    }
  }
}

static void** parameters;

template <class T> static T parameter(void* place) {
  T value;
  memcpy(&value, place, sizeof value);
  return value;
}

template <class... A> static void call(void (*kernel)(A...)) {
  // A braced list is evaluated in order.
  struct Call { Call(void (*kernel)(A...), A... values) { kernel(values...); } };
  void** next = parameters;
  Call{kernel, parameter<A>(*next++)...};
  wait_at(ENDED);
}

// Runs a grid, and tells the width that it was compiled for.
#define LAUNCHER(kernel)                                                      \
  extern "C" int launch(unsigned* grid, unsigned* block, void** given) {      \
    gridDim = {grid[0], grid[1], grid[2]};                                    \
    blockDim = {block[0], block[1], block[2]};                                \
    parameters = given;                                                       \
    for (blockIdx.z = 0; blockIdx.z < grid[2]; blockIdx.z++)                  \
      for (blockIdx.y = 0; blockIdx.y < grid[1]; blockIdx.y++)                \
        for (blockIdx.x = 0; blockIdx.x < grid[0]; blockIdx.x++)              \
          run_workgroup([] { call(kernel); }, block[0] * block[1] * block[2]); \
    return WAVE;                                                              \
  }
