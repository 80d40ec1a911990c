// The matrix instruction of one warp, and the loading of its operands from shared memory.
//
// Prelude: CAPABILITY, that of the oldest card whose instructions are to be used.

// 16 rows of A or 16 columns of B, over one slice of k.
struct Fragment {
  u32 words[4];

  // `side` is the first of those rows or columns in the tile.
  template <bool IS_A, bool DEEP> INLINE void load(u32 tile, u32 side, u32 slice) {
    const u32 lane = threadIdx.x % 32;
#if A_ELEMENT == F64
    // A slice is any four values of k, if A and B agree. These four meet no bank twice.
    UNROLL for (u32 half = 0; half < 2; half++) {
      const u32 place = tile + swizzled(side + half * 8 + lane / 4, slice + lane % 4 / 2 * 4) + lane % 2 * 8;
      asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];" : "=r"(words[2 * half]), "=r"(words[2 * half + 1]) : "r"(place));
    }
#else
    // Each word is a matrix of eight lines, which eight lanes point to. B's come in a pair for each instruction.
    const u32 side_half = IS_A ? lane / 8 % 2 : lane / 16, slice_half = IS_A ? lane / 16 : lane / 8 % 2;
#define LDMATRIX(order, place)                                                          \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" order ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])         \
               : "r"(tile + place))
    // Whole eights of lines stay out of the swizzle, or the compiler holds registers for every fragment's place.
    if (DEEP) {
      LDMATRIX("", swizzled(lane % 8, 2 * slice + slice_half) + (side + 8 * side_half) * LINE_BYTES);
    } else {
      const u32 first = swizzled(lane % 8, side % PANEL / 8 + side_half) + (side / PANEL * PANEL + 8 * slice_half) * LINE_BYTES;
      LDMATRIX(".trans", first + 16 * slice * LINE_BYTES);
    }
#endif
#if A_ELEMENT == TF32
    // The instruction would truncate.
    UNROLL for (u32& word : words) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(f32_from_bits(word)));
#endif
  }

  INLINE f64 wide(u32 half) const { return __hiloint2double(words[2 * half + 1], words[2 * half]); }
};

// Adds the product of `a` and one half of `b` to four sums.
INLINE void mma(T* sums, const Fragment& a, const Fragment& b, u32 half) {
#if A_ELEMENT == F64 && CAPABILITY >= 90
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(a.wide(0)), "d"(a.wide(1)), "d"(b.wide(half)));
#elif A_ELEMENT == F64
  UNROLL for (u32 rows = 0; rows < 2; rows++) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(sums[2 * rows]), "+d"(sums[2 * rows + 1])
        : "d"(a.wide(rows)), "d"(b.wide(half)));
  }
#elif CAPABILITY < 80
  UNROLL for (u32 part = 0; part < 2; part++) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a.words[2 * part]), "r"(a.words[2 * part + 1]), "r"(b.words[2 * half + part]));
  }
#else
  asm("mma.sync.aligned.m16n8k" QUOTE(SLICE) ".row.col." PTX_SUM "." PTX_FACTORS "." PTX_SUM
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : SUM_OPERAND(sums[0]), SUM_OPERAND(sums[1]), SUM_OPERAND(sums[2]), SUM_OPERAND(sums[3])
      : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b.words[2 * half]),
        "r"(b.words[2 * half + 1]));
#endif
}
