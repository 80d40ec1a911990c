// WGSL's cooperative matrices on AMD's matrix cores: 16 x 16, with f16 factors and f32 sums.
//
// A lane holds a part of one row of A, or of one column of B or of the sums. Which part of k it holds
// does not matter, as long as A and B agree.

#if defined(__GFX11__)
#define MATRIX_FACTORS 16
#define MATRIX_SUMS 8
#define MATRIX_ROW(i) (2 * (i) + wl_lane() / 16)
#define MATRIX_PRODUCT(a, b, c) __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c)
#elif defined(__GFX12__)
#define MATRIX_FACTORS 8
#define MATRIX_SUMS 8
#define MATRIX_ROW(i) (wl_lane() / 16 * 8 + (i))
#define MATRIX_PRODUCT(a, b, c) __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c)
#else
#define MATRIX_FACTORS 4
#define MATRIX_SUMS 4
#define MATRIX_ROW(i) (wl_lane() / 16 * 4 + (i))
#define MATRIX_PRODUCT(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#endif

typedef _Float16 matrix_factor __attribute__((vector_size(2 * MATRIX_FACTORS)));
typedef f32 matrix_sums __attribute__((vector_size(4 * MATRIX_SUMS)));

// `side` and `depth` are the strides along A's rows or B's columns, and along k.
INLINE matrix_factor matrix_load(const f16* start, u32 side, u32 depth) {
  const f16* own = start + wl_lane() % 16 * side + wl_lane() / 16 * MATRIX_FACTORS % 16 * depth;
  matrix_factor factor;
  for (u32 i = 0; i < MATRIX_FACTORS; i++) factor[i] = __builtin_bit_cast(_Float16, own[i * depth]);
  return factor;
}

INLINE void matrix_store(matrix_sums sums, f32* start, u32 row, u32 column) {
  for (u32 i = 0; i < MATRIX_SUMS; i++) start[MATRIX_ROW(i) * row + wl_lane() % 16 * column] = sums[i];
}
