// Attention on the tensor cores of any card since Turing. A warp owns STRIPS strips of 16 rows of the workgroup's tile,
// and keeps their queries, weights and sums in registers. All threads fetch the keys and values, STAGES - 1 steps
// ahead. A workgroup of one warp serves decoding, whose rows are the heads that share their keys.
//
// Prelude: besides what the pieces above and tile.wgsl need, KEY_SLICES, which cover the depth; RAGGED, whether a depth
// ends within a piece of 16 bytes; and the offset and strides of the keys and the values, in elements.

constexpr u32 STRIPS = HEIGHT / (THREADS / 32) / 16, KEY_PANELS = (KEY_SLICES + SLICES - 1) / SLICES;
constexpr u32 PANEL_BYTES = WIDTH * LINE_BYTES, KEY_BYTES = KEY_PANELS * PANEL_BYTES;
constexpr u32 STAGE_BYTES = KEY_BYTES + VALUES / PANEL * PANEL_BYTES;
static_assert(STAGES * STAGE_BYTES <= SHARED_BYTES);

// Brings a head's keys or values to shared memory, a step at a time. What lies past their edges comes as zeros.
template <u32 PANELS> struct Lines {
  static constexpr u32 AT_ONCE = THREADS / 8, PIECE = 16 / ELEMENT_BYTES;

  // At this thread's first piece of the next step.
  const char* next;
  const u64 pitch;
  // What is left of a line from that piece.
  const i32 elements;

  INLINE Lines(const char* head, u64 pitch, u32 first, u32 depth)
      : next(head + (first + threadIdx.x / 8) * pitch + threadIdx.x % 8 * 16), pitch(pitch),
        elements(depth - threadIdx.x % 8 * PIECE) {}

  INLINE void fetch(u32 tile, i32 keys) {
    UNROLL for (u32 line = 0; line < WIDTH; line += AT_ONCE, next += AT_ONCE * pitch) {
      const u32 to = tile + swizzled(line + threadIdx.x / 8, threadIdx.x % 8);
      UNROLL for (u32 panel = 0; panel < PANELS; panel++) {
        const i32 left = (i32)(line + threadIdx.x / 8) < keys ? elements - (i32)(panel * PANEL) : 0;
        Piece<RAGGED> piece;
        piece.fetch(to + panel * PANEL_BYTES, next + panel * LINE_BYTES, left);
        piece.land(to + panel * PANEL_BYTES);
      }
    }
  }
};

#define LINES(x, PANELS, depth)                                                                                    \
  Lines<PANELS>(x + (u64)(ports.x##_offset() + batch * ports.x##_outer() + head * ports.x##_inner()) * ELEMENT_BYTES, \
                (u64)ports.x##_pitch() * ELEMENT_BYTES, first, depth)

KERNEL(THREADS, 1, 1) attention_mma(PORT_PARAMETERS, const char* k, const char* v) {
  extern __shared__ __align__(1024) char memory[];
  const Ports ports{PORT_ARGUMENTS};
  const auto tile = ports.tile_of(blockIdx.x);
  const auto [layer, batch, head, above, left, count, first, end] = tile;
  auto keys = LINES(k, KEY_PANELS, ports.depth());
  auto values = LINES(v, VALUES / PANEL, ports.value_depth());

  const u32 stages = shared_address(memory);
  const auto after = [&](u32 stage) { return stage == stages + (STAGES - 1) * STAGE_BYTES ? stages : stage + STAGE_BYTES; };
  u32 read = stages, written = stages;
  i32 unfetched = end - first;
  const auto fetch = [&] {
    if (unfetched > 0) keys.fetch(written, unfetched), values.fetch(written + KEY_BYTES, unfetched);
    close_fetches();
    written = after(written);
    unfetched -= WIDTH;
  };
  _Pragma("unroll 1") for (u32 stage = 1; stage < STAGES; stage++) fetch();

  const u32 top = threadIdx.x / 32 * STRIPS * 16, column = threadIdx.x % 4 * 2;
  const auto row_at = [&](u32 strip, u32 row) { return top + 16 * strip + 8 * row + threadIdx.x % 32 / 4; };
  Softmax softmaxes[STRIPS];
  Fragment queries[STRIPS][KEY_SLICES];
  UNROLL for (u32 strip = 0; strip < STRIPS; strip++) {
    UNROLL for (u32 row = 0; row < 2; row++) {
      const auto place = ports.row_of(tile, row_at(strip, row));
      const auto [own_head, query, own_first, own_end] = place;
      softmaxes[strip].rows[row] = {own_head, query, own_first, own_end};
      UNROLL for (u32 half = 0; half < 2 * KEY_SLICES; half++) {
        const auto pair = ports.query_run(tile, place, 8 * half + column);
        queries[strip][half / 2].words[half % 2 * 2 + row] = packed(pair.e[0], pair.e[1]);
      }
    }
  }
  // The keys that all of the warp's rows see.
  const i32 sure_first = __shfl_sync(~0u, softmaxes[STRIPS - 1].rows[1].first, 31);
  const i32 sure_end = __shfl_sync(~0u, softmaxes[0].rows[0].end, 0);

  f32 sums[STRIPS][VALUES / 2] = {};
  _Pragma("unroll 1") for (i32 start = first; start < end; start += WIDTH, read = after(read)) {
    await_fetches<STAGES - 2>();
    __syncthreads();
    fetch();

    f32 scores[STRIPS][WIDTH / 2] = {};
    UNROLL for (u32 slice = 0; slice < KEY_SLICES; slice++) {
      UNROLL for (u32 key = 0; key < WIDTH; key += 16) {
        Fragment b;
        b.load<false, true>(read + slice / SLICES * PANEL_BYTES, key, slice % SLICES);
        UNROLL for (u32 i = 0; i < 2 * STRIPS; i++) mma(scores[i / 2] + key / 2 + i % 2 * 4, queries[i / 2][slice], b, i % 2);
      }
    }
    UNROLL for (u32 strip = 0; strip < STRIPS; strip++) {
      softmaxes[strip].weigh(ports, scores[strip], batch, start, start < sure_first || start + WIDTH > sure_end);
      softmaxes[strip].rescale(sums[strip]);
    }
    UNROLL for (u32 slice = 0; slice < WIDTH / SLICE; slice++) {
      Fragment weights[STRIPS];
      UNROLL for (u32 i = 0; i < 4 * STRIPS; i++) {
        const f32* pair = scores[i / 4] + 8 * slice + i % 4 * 2;
        weights[i / 4].words[i % 4] = packed(pair[0], pair[1]);
      }
      UNROLL for (u32 along = 0; along < VALUES; along += 16) {
        Fragment b;
        b.load<false, false>(read + KEY_BYTES + along / PANEL * PANEL_BYTES, along % PANEL, slice);
        UNROLL for (u32 i = 0; i < 2 * STRIPS; i++) mma(sums[i / 2] + along / 2 + i % 2 * 4, weights[i / 2], b, i % 2);
      }
    }
  }

  UNROLL for (u32 strip = 0; strip < STRIPS; strip++) {
    UNROLL for (u32 row = 0; row < 2; row++) {
      const Softmax& softmax = softmaxes[strip];
      const f32 factor = ports.close_row(tile, row_at(strip, row), softmax.greatest_score(row), softmax.total(row), column == 0);
      UNROLL for (u32 along = 0; along < VALUES; along += 8) {
        const f32* pair = sums[strip] + along / 2 + 2 * row;
        ports.store_run(tile, row_at(strip, row), along + column, {{pair[0] * factor, pair[1] * factor}});
      }
    }
  }
}
