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

// 16 bytes on their way to shared memory. Turing has no asynchronous copies, and holds them in registers.
template <bool IS_RAGGED> struct Piece {
  uint4 held;

  // `elements` is what is left of the line, which unless IS_RAGGED ends with a piece.
  INLINE void fetch(u32 to, const char* from, i32 elements) {
    const u32 bytes = elements <= 0 ? 0 : IS_RAGGED ? min(elements, (i32)(16 / ELEMENT_BYTES)) * ELEMENT_BYTES : 16;
#if CAPABILITY >= 80
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes));
#else
    held = bytes > 0 ? *(const uint4*)from : uint4{};
    const auto kept = [&](u32 word) { return bytes > 4 * word + 2 ? ~0u : bytes > 4 * word ? 0xffff : 0; };
    if (IS_RAGGED) held = {held.x & kept(0), held.y & kept(1), held.z & kept(2), held.w & kept(3)};
#endif
  }

  INLINE void land(u32 to) const {
    if (CAPABILITY >= 80) return;
    asm volatile("st.shared.v4.u32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(held.x), "r"(held.y), "r"(held.z), "r"(held.w)
                 : "memory");
  }
};

// Copies the elements as they are. Lines start at multiples of 16 bytes, and unless IS_RAGGED they end at one too.
template <u32 SIDE, bool DEEP, bool IS_RAGGED> struct Copier {
  static constexpr u32 LINES = THREADS / 8, PASSES = SIDE / LINES, PIECE = 16 / ELEMENT_BYTES;

  // At this thread's first piece of the next tile.
  const char* next;
  const u64 pitch;
  const i32 sides;
  Piece<IS_RAGGED> pieces[PASSES];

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
      const bool is_inside = (DEEP ? sides : depth) - (i32)line > (i32)(threadIdx.x / 8);
      pieces[pass].fetch(place(tile, pass), from, is_inside ? elements : 0);
    }
    next += DEEP ? LINE_BYTES : DEPTH * pitch;
  }

  INLINE void land(u32 tile) const {
    UNROLL for (u32 pass = 0; pass < PASSES; pass++) pieces[pass].land(place(tile, pass));
  }
};

#if UNFOLDS
// Unfolds images as it copies. Prelude: their strides `a_image`, `a_row` and `a_pixel`, in elements.
template <u32 SIDE, bool IS_RAGGED> struct Unfolder {
  static constexpr u32 LINES = THREADS / 8, PASSES = SIDE / LINES, PIECE = 16 / ELEMENT_BYTES;

  const Ports& ports;
  const char* const images;
  // Where this thread's pieces of the next tile start along k.
  u32 next;
  // For each pass: its window's corner, and where that would lie.
  u32 ys[PASSES], xs[PASSES];
  Index corners[PASSES];
  Piece<IS_RAGGED> pieces[PASSES];

  INLINE Unfolder(const Ports& ports, const char* images, u32 top, u32 depth)
      : ports(ports), images(images), next(depth + threadIdx.x % 8 * PIECE) {
    UNROLL for (u32 pass = 0; pass < PASSES; pass++) {
      // Past the last row it repeats that, whose sums are not stored twice.
      const Window window(ports, min(top + pass * LINES + threadIdx.x / 8, (u32)ports.m() - 1));
      ys[pass] = window.y, xs[pass] = window.x;
      corners[pass] = window.image * ports.a_image() + window.y * ports.a_row() + window.x * ports.a_pixel();
    }
  }

  INLINE u32 place(u32 tile, u32 pass) const {
    return tile + swizzled(threadIdx.x / 8, threadIdx.x % 8) + pass * LINES * LINE_BYTES;
  }

  INLINE void fetch(u32 tile, i32 depth) {
    const Tap tap(ports, next);
    const Index further = tap.down * ports.a_row() + tap.across * ports.a_pixel() + tap.channel;
    const i32 elements = depth > (i32)(threadIdx.x % 8 * PIECE) ? ports.channels() - tap.channel : 0;
    UNROLL for (u32 pass = 0; pass < PASSES; pass++) {
      const bool is_inside = ys[pass] + tap.down < ports.size_y() && xs[pass] + tap.across < ports.size_x();
      pieces[pass].fetch(place(tile, pass), images + (u64)(corners[pass] + further) * ELEMENT_BYTES, is_inside ? elements : 0);
    }
    next += DEPTH;
  }

  INLINE void land(u32 tile) const {
    UNROLL for (u32 pass = 0; pass < PASSES; pass++) pieces[pass].land(place(tile, pass));
  }
};
#endif
