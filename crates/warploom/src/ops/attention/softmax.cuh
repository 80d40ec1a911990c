// The online softmax on a strip of 16 rows, in the registers that tensor cores leave them in. A lane has two rows, and
// a quarter of the scores of each; epilogue.cuh tells which.
//
// Prelude: WIDTH, the keys of a step, and BIASED, whether scores pass through sight.wgsl. If not, the scale
// is positive, and costs nothing as a factor of the exponent.

constexpr f32 LOG2_E = 1.4426950408889634f;

INLINE f32 hidden() { return f32_from_bits(0xff800000); }

INLINE u32 packed(f32 low, f32 high) { return A_ELEMENT == F16 ? wl_pack_f16(low, high) : wl_pack_bf16(low, high); }

struct Softmax {
  struct Row {
    u32 head, query;
    // The keys that it sees.
    i32 first, end;
  };

  Row rows[2];
  // Unless BIASED, the greatest is in the exponent's units. A total is of this lane's weights.
  f32 greatest[2] = {hidden(), hidden()}, totals[2] = {};
  // What the sums before the latest step must be multiplied by.
  f32 factors[2];

  // Turns the products of the keys from `start` into weights. Only at an edge may a row not see them all.
  INLINE void weigh(const Ports& ports, f32 (&scores)[WIDTH / 2], u32 batch, i32 start, bool is_at_edge) {
    const i32 left = start + threadIdx.x % 4 * 2;
    UNROLL for (i32 i = 0; BIASED && i < WIDTH / 2; i += 2) {
      const Row& row = rows[i / 2 % 2];
      const auto pair = ports.biased_pair({{scores[i], scores[i + 1]}}, batch, row.head, row.query, left + i / 4 * 8);
      scores[i] = pair.e[0], scores[i + 1] = pair.e[1];
    }
    if (is_at_edge) {
      UNROLL for (i32 i = 0; i < WIDTH / 2; i++) {
        const Row& row = rows[i / 2 % 2];
        const i32 column = i / 4 * 8 + i % 2;
        if (column < row.first - left || column >= row.end - left) scores[i] = hidden();
      }
    }

    const f32 unit = BIASED ? 1 : ports.scale() * LOG2_E, power = BIASED ? LOG2_E : 1;
    f32 centres[2];
    UNROLL for (u32 row = 0; row < 2; row++) {
      // A NaN need not survive this, since it reaches the total.
      f32 chains[2] = {scores[2 * row], scores[2 * row + 1]};
      UNROLL for (u32 i = 4; i < WIDTH / 2; i++) {
        if (i / 2 % 2 == row) chains[i % 2] = fmaxf(chains[i % 2], scores[i]);
      }
      f32 most = fmaxf(chains[0], chains[1]);
      UNROLL for (u32 apart = 1; apart < 4; apart *= 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, apart));
      // Rounded up, so that no weight passes one.
      most = fmaxf(greatest[row], BIASED ? most : __fmul_ru(most, unit));
      // While a row has seen nothing, its weights are zeros.
      centres[row] = most == hidden() ? 0 : most;
      factors[row] = wl_rough_exp2((greatest[row] - centres[row]) * power);
      greatest[row] = most;
      totals[row] *= factors[row];
    }
    UNROLL for (u32 i = 0; i < WIDTH / 2; i++) {
      scores[i] = wl_rough_exp2(fmaf(scores[i], unit, -centres[i / 2 % 2]) * power);
      totals[i / 2 % 2] += scores[i];
    }
  }

  template <u32 SUMS> INLINE void rescale(f32 (&sums)[SUMS]) const {
    UNROLL for (u32 i = 0; i < SUMS; i++) sums[i] *= factors[i / 2 % 2];
  }

  // Of all four lanes.
  INLINE f32 total(u32 row) const {
    const f32 pair = totals[row] + __shfl_xor_sync(~0u, totals[row], 1);
    return pair + __shfl_xor_sync(~0u, pair, 2);
  }

  INLINE f32 greatest_score(u32 row) const { return BIASED ? greatest[row] : greatest[row] * (1 / LOG2_E); }
};
