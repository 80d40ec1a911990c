// Matmul on the tensor cores of any card since Turing. A workgroup owns a tile, whose parts its warps own, ACROSS
// of them side by side. Fetches run STAGES - 1 steps ahead, and the loads of fragments one slice.
//
// Prelude: besides what the pieces above need, `inner_batch`, the size of the batch's last axis, and for each
// operand whether it is DEEP and RAGGED, and its offset, pitch and batch strides, in elements.

constexpr u32 WARP_HEIGHT = HEIGHT / (THREADS / 32 / ACROSS), WARP_WIDTH = WIDTH / ACROSS;
constexpr u32 ROWS = WARP_HEIGHT / 16, COLUMNS = WARP_WIDTH / 16;
constexpr u32 A_BYTES = HEIGHT * LINE_BYTES, STAGE_BYTES = A_BYTES + WIDTH * LINE_BYTES;
static_assert(STAGES * STAGE_BYTES <= SHARED_BYTES && THREADS / 32 * Epilogue::BYTES <= SHARED_BYTES);

struct Slice {
  Fragment a[ROWS], b[COLUMNS];

  INLINE void load(u32 stage, u32 top, u32 left, u32 slice) {
    UNROLL for (u32 i = 0; i < ROWS; i++) a[i].load<true, A_DEEP>(stage, top + 16 * i, slice);
    UNROLL for (u32 j = 0; j < COLUMNS; j++) b[j].load<false, B_DEEP>(stage + A_BYTES, left + 16 * j, slice);
  }

  // To and fro, so that each instruction shares an operand with the last.
  INLINE void multiply(T (&sums)[ROWS][WARP_WIDTH / 2]) const {
    UNROLL for (u32 j = 0; j < 2 * COLUMNS; j++) {
      UNROLL for (u32 step = 0; step < ROWS; step++) {
        const u32 i = j % 2 ? ROWS - 1 - step : step;
        mma(sums[i] + 4 * j, a[i], b[j / 2], j % 2);
      }
    }
  }
};

#define COPIER(x, X, SIDE, side, corner)                                                                        \
  Copier<SIDE, X##_DEEP, X##_RAGGED>(                                                                           \
      x + (u64)(ports.x##_offset() + inner * ports.x##_inner() + outer * ports.x##_outer()) * ELEMENT_BYTES,    \
      (u64)ports.x##_pitch() * ELEMENT_BYTES, side, corner, tile.first)

KERNEL(THREADS, 1, 1) matmul_mma(PORT_PARAMETERS, const char* a, const char* b) {
  extern __shared__ __align__(1024) char memory[];
  const Ports ports{PORT_ARGUMENTS};
  const Tile tile = Schedule<1>(ports).tile(blockIdx.x, 0);
  const Index inner = tile.batch % (u32)ports.inner_batch(), outer = tile.batch / (u32)ports.inner_batch();
#if UNFOLDS
  const Index group = ports.a_offset() + (Index)tile.batch * ports.channels();
  Unfolder<HEIGHT, A_RAGGED> a_feed(ports, a + (u64)group * ELEMENT_BYTES, tile.top, tile.first);
#else
  auto a_feed = COPIER(a, A, HEIGHT, ports.m(), tile.top);
#endif
  auto b_feed = COPIER(b, B, WIDTH, ports.n(), tile.left);

  const u32 warp = threadIdx.x / 32, top = warp / ACROSS * WARP_HEIGHT, left = warp % ACROSS * WARP_WIDTH;
  const u32 stages = shared_address(memory);
  const auto after = [&](u32 stage) { return stage == stages + (STAGES - 1) * STAGE_BYTES ? stages : stage + STAGE_BYTES; };
  u32 read = stages, written = stages;
  i32 unfetched = tile.end - tile.first;
  const auto land = [&] {
    a_feed.land(written);
    b_feed.land(written + A_BYTES);
    close_fetches();
    written = after(written);
    unfetched -= DEPTH;
  };
  _Pragma("unroll 1") for (u32 stage = 1; stage < STAGES; stage++) {
    a_feed.fetch(written, unfetched);
    b_feed.fetch(written + A_BYTES, unfetched);
    land();
  }
  await_fetches<STAGES - 2>();
  __syncthreads();

  T sums[ROWS][WARP_WIDTH / 2] = {};
  Slice slices[2];
  slices[0].load(read, top, left, 0);
  _Pragma("unroll 1") for (u32 step = tile.steps(); step > 0; step--) {
    // With fp8, tensor cores keep only about 14 bits of a sum, so each step's are added up outside them.
    T parts[ROWS][WARP_WIDTH / 2] = {};
    UNROLL for (u32 slice = 0; slice < SLICES; slice++) {
      // The stage's last fragments are loaded by now, so this one barrier also frees it to be written.
      if (slice == SLICES - 1) {
        land();
        await_fetches<STAGES - 2>();
        __syncthreads();
        read = after(read);
      }
      slices[(slice + 1) % 2].load(read, top, left, (slice + 1) % SLICES);
      if (slice == 0) b_feed.fetch(written + A_BYTES, unfetched);
      if (slice == 1) a_feed.fetch(written, unfetched);
      slices[slice % 2].multiply(IS_FP8 ? parts : sums);
    }
    UNROLL for (u32 i = 0; IS_FP8 && i < ROWS; i++) {
      UNROLL for (u32 j = 0; j < WARP_WIDTH / 2; j++) sums[i][j] += parts[i][j];
    }
  }

  await_fetches<0>();
  __syncthreads();
  Epilogue epilogue{memory + warp * Epilogue::BYTES};
  UNROLL for (u32 i = 0; i < ROWS; i++) epilogue.write(ports, {tile.layer, tile.top + top + 16 * i, tile.left + left}, sums[i]);
}
