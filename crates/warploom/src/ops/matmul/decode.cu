// Quantized weights times a few rows, on tensor cores and straight from registers. The weights are the
// instruction's left operand, WIDTH of their rows, and HEIGHT rows of A are its right one. A workgroup's warps
// take turns at k, and then add up what they have.
//
// Which values of k a lane has does not matter, as long as both operands agree. Here it has a RUN of neighbours.
//
// Prelude: the ports `load_b`, over [n, k], and `store`; the product's sizes; and A's offset and pitch.

constexpr u32 RUN = 32, WARPS = THREADS / 32, STRIDE = WARPS * 4 * RUN;

// A run of weights, in pairs.
struct Weights {
  u32 pairs[RUN / 2];

  INLINE void decode(const Ports& ports, Index at) {
    const auto values = ports.load_b(at);
    UNROLL for (u32 i = 0; i < RUN / 2; i++) {
      const f32 low = values.e[2 * i], high = values.e[2 * i + 1];
      pairs[i] = A_ELEMENT == F16 ? wl_pack_f16(low, high) : wl_pack_bf16(low, high);
    }
  }
};

KERNEL(THREADS, 1, 1) matmul_decode(PORT_PARAMETERS, const char* a) {
  __shared__ T parts[WARPS][HEIGHT][WIDTH + 4];
  const Ports ports{PORT_ARGUMENTS};
  const u32 m = ports.m(), n = ports.n(), k = ports.k(), down = rounded_up(m, HEIGHT), across = rounded_up(n, WIDTH);
  const u32 layer = blockIdx.x / (down * across), top = blockIdx.x % down * HEIGHT, left = blockIdx.x / down % across * WIDTH;
  const u32 warp = threadIdx.x / 32, line = threadIdx.x % 32 / 4, part = threadIdx.x % 4;
  const u32 first = layer * ports.span(), end = min(first + (u32)ports.span(), k);

  T sums[WIDTH / 16][HEIGHT / 8][4] = {};
  _Pragma("unroll 1") for (u32 start = first + warp * 4 * RUN; start < end; start += STRIDE) {
    // Past an edge it repeats the edge. Past the end of k, the lane also gives zeros.
    const u32 depth = min(start + part * RUN, end - RUN);
    Weights weights[WIDTH / 8];
    UNROLL for (u32 i = 0; i < WIDTH / 8; i++) weights[i].decode(ports, (Index)min(left + 8 * i + line, n - 1) * k + depth);
    const u32 kept = RAGGED && start + part * RUN >= end ? 0 : ~0u;
    UNROLL for (u32 j = 0; j < HEIGHT / 8; j++) {
      const Index place = ports.a_offset() + min(top + 8 * j + line, m - 1) * ports.a_pitch() + depth;
      UNROLL for (u32 piece = 0; piece < RUN / 8; piece++) {
        const uint4 x = __ldg((const uint4*)(a + (u64)place * 2) + piece);
        const Fragment right{{x.x & kept, x.y & kept, x.z & kept, x.w & kept}};
        UNROLL for (u32 half = 0; half < 2; half++) {
          UNROLL for (u32 i = 0; i < WIDTH / 16; i++) {
            const u32 *upper = weights[2 * i].pairs + 4 * piece + 2 * half, *lower = weights[2 * i + 1].pairs + 4 * piece + 2 * half;
            mma(sums[i][j], {{upper[0] & kept, lower[0] & kept, upper[1] & kept, lower[1] & kept}}, right, half);
          }
        }
      }
    }
  }

  UNROLL for (u32 i = 0; i < WIDTH / 16; i++) {
    UNROLL for (u32 j = 0; j < HEIGHT / 8; j++) {
      UNROLL for (u32 s = 0; s < 4; s++) parts[warp][8 * j + 2 * part + s % 2][16 * i + s / 2 * 8 + line] = sums[i][j][s];
    }
  }
  __syncthreads();
  for (u32 at = threadIdx.x; at < HEIGHT * WIDTH && top + at / WIDTH < m; at += THREADS) {
    T sum = 0;
    UNROLL for (const auto& own : parts) sum += own[at / WIDTH][at % WIDTH];
    if (left + at % WIDTH < n) ports.store(((Index)layer * m + top + at / WIDTH) * n + left + at % WIDTH, {{sum}});
  }
}
