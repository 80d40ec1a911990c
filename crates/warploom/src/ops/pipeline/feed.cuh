// How all threads of a workgroup bring an operand's tiles into shared memory.
//
// A feed's `fetch` starts on a tile, and its `land` ends what is left to do before `await_fetches` and a barrier.
// What lies past the operand's edges comes as zeros.

INLINE void close_fetches() {
  if (CAPABILITY >= 80) asm volatile("cp.async.commit_group;" ::: "memory");
}

// Until all but this thread's latest groups of fetches have landed.
template <u32 LATEST> INLINE void await_fetches() {
  if (CAPABILITY >= 80) asm volatile("cp.async.wait_group %0;" ::"n"(LATEST) : "memory");
}

INLINE void store_piece(u32 to, const u32* words) {
  asm volatile("st.shared.v4.u32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(words[0]), "r"(words[1]), "r"(words[2]),
               "r"(words[3])
               : "memory");
}

// Copies the elements as they are. Lines start at multiples of 16 bytes, and unless RAGGED they end at one too.
// Turing has no asynchronous copies, and holds the pieces in registers.
template <u32 SIDE, bool DEEP, bool RAGGED> struct Copier {
  static constexpr u32 LINES = THREADS / 8, PASSES = SIDE / LINES, PIECE = 16 / ELEMENT_BYTES;

  // At this thread's first piece of the next tile.
  const char* next;
  const u64 pitch;
  const i32 sides;
  Run<u32, 4> held[CAPABILITY < 80 ? PASSES : 1];

  INLINE Copier(const char* matrix, u64 pitch, u32 side, u32 corner, u32 depth) : pitch(pitch), sides(side - corner) {
    const u32 line = (DEEP ? corner : depth) + threadIdx.x / 8;
    next = matrix + line * pitch + (u64)(DEEP ? depth : corner) * ELEMENT_BYTES + threadIdx.x % 8 * 16;
  }

  INLINE u32 place(u32 tile, u32 pass) const {
    return tile + swizzled(threadIdx.x / 8, threadIdx.x % 8) + pass * LINES * LINE_BYTES;
  }

  // `depth` is what is left of k.
  INLINE void fetch(u32 tile, i32 depth) {
    UNROLL for (u32 pass = 0; pass < PASSES; pass++) {
      // Where the pass starts, and what is left of the operand from this thread's piece.
      const u32 line = DEEP ? pass * LINES : pass * LINES % PANEL, along = DEEP ? 0 : pass * LINES / PANEL * PANEL;
      const char* from = next + line * pitch + along * ELEMENT_BYTES;
      const i32 elements = (DEEP ? depth : sides) - (i32)(along + threadIdx.x % 8 * PIECE);
      const bool is_inside = (DEEP ? sides : depth) - (i32)line > (i32)(threadIdx.x / 8) && elements > 0;
      const u32 bytes = !is_inside ? 0 : RAGGED ? min(elements, (i32)PIECE) * ELEMENT_BYTES : 16;
#if CAPABILITY >= 80
      asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(place(tile, pass)), "l"(from),
                   "r"(bytes));
#else
      held[pass] = is_inside ? *(const Run<u32, 4>*)from : Run<u32, 4>{};
      UNROLL for (u32 word = 0; RAGGED && word < 4; word++) {
        held[pass].at[word] &= bytes > 4 * word + 2 ? ~0u : bytes > 4 * word ? 0xffff : 0;
      }
#endif
    }
    next += DEEP ? LINE_BYTES : DEPTH * pitch;
  }

  INLINE void land(u32 tile) const {
    UNROLL for (u32 pass = 0; CAPABILITY < 80 && pass < PASSES; pass++) store_piece(place(tile, pass), held[pass].at);
  }
};
