// Attention on Hopper. Workgroups stay for tile after tile, each HEIGHT queries of one head. One thread has the copy
// engine bring queries, keys and values, and a warpgroup consumes each 64 queries. It starts a step's scores and the
// last step's sums together, so that its softmax runs beside the latter, and consumers take turns at the tensor cores.
//
// Steps go backwards from the last key that the tile sees. So no key past a batch's length is ever read, and those
// before the first come as zeros.
//
// Prelude: besides what the pieces above need, KEY_SLICES and VALUES, which cover the two depths, and the lengths of
// the rings, STAGES and QUERY_STAGES.

constexpr u32 CONSUMERS = HEIGHT / 64, KEY_PANELS = (KEY_SLICES + SLICES - 1) / SLICES;
// What the producer spares, the consumers share.
constexpr u32 PRODUCER_REGISTERS = CONSUMERS == 2 ? 40 : 32, CONSUMER_REGISTERS = CONSUMERS == 2 ? 232 : 160;

// A ring of tiles, each LINES lines in PANELS panels.
template <u32 LINES, u32 PANELS, u32 LENGTH> struct Belt {
  static constexpr u32 PANEL_BYTES = LINES * LINE_BYTES, BYTES = PANELS * PANEL_BYTES;

  using Tiles = char[LENGTH][BYTES];

  struct Gates {
    Barrier full[LENGTH], empty[LENGTH];

    INLINE void start() {
      UNROLL for (u32 stage = 0; stage < LENGTH; stage++) full[stage].start(1), empty[stage].start(4 * CONSUMERS);
    }
  };

  Tiles& tiles;
  Gates& gates;
  Ring<LENGTH> ring;

  INLINE void load(const TensorMap& map, Corner at, u64 policy) {
    Barrier& landed = gates.full[ring.stage];
    gates.empty[ring.stage].wait(ring.parity ^ 1);
    landed.arrive_expecting(BYTES);
    UNROLL for (u32 panel = 0; panel < PANELS; panel++, at.along += PANEL) {
      map.load<1>(at, shared_address(tiles[ring.stage]) + panel * PANEL_BYTES, landed, policy);
    }
    ring.advance();
  }

  INLINE void await() const { gates.full[ring.stage].wait(ring.parity); }

  // Where a panel of the current tile lies, from the first.
  INLINE u32 offset(u32 panel) const { return ring.stage * BYTES + panel * PANEL_BYTES; }

  INLINE void release() {
    if (threadIdx.x % 32 == 0) gates.empty[ring.stage].arrive();
    ring.advance();
  }
};

using Queries = Belt<HEIGHT, KEY_PANELS, QUERY_STAGES>;
using Keys = Belt<WIDTH, KEY_PANELS, STAGES>;
using Values = Belt<WIDTH, VALUES / PANEL, STAGES>;

struct Shared {
  Queries::Tiles queries;
  Keys::Tiles keys;
  Values::Tiles values;
  char epilogues[4 * CONSUMERS][Epilogue::BYTES];
  Queries::Gates query_gates;
  Keys::Gates key_gates;
  Values::Gates value_gates;
};
static_assert(sizeof(Shared) <= SHARED_BYTES);

struct Tile {
  u32 batch, head, top;
  // The batch's keys, and the end of those that the tile sees.
  i32 count, end;
  u32 steps;
};

// If `paired`, a head's lowest tile goes with its highest, and so on inwards: under a causal mask all pairs cost alike.
template <class Visit> INLINE void each_tile(const Ports& ports, Visit visit) {
  const u32 down = rounded_up(ports.queries(), HEIGHT), paired = ports.paired(), each = (down + paired) >> paired;
  const u32 heads = ports.key_heads() * ports.group();
  _Pragma("unroll 1") for (u32 turn = 0;; turn++) {
    const u32 job = blockIdx.x + (turn >> paired) * gridDim.x, place = job % each, matrix = job / each;
    if (matrix >= ports.batches() * heads) return;
    if (turn & paired && 2 * place + 1 == down) continue;
    const u32 batch = matrix / heads, top = (turn & paired ? place : down - 1 - place) * HEIGHT;
    const i32 count = ports.key_count(batch), last = min(top + HEIGHT, ports.queries()) - 1;
    const i32 end = rounded_up(ports.end_key(last, count), MASK_LANES) * MASK_LANES;
    visit(Tile{batch, matrix % heads, top, count, end, max(rounded_up(end - ports.first_key(top, count), WIDTH), 1u)});
  }
}

// In the order in which they are needed.
INLINE void produce(const Ports& ports, Shared& shared, const TensorMap& q, const TensorMap& k, const TensorMap& v) {
  Queries queries{shared.queries, shared.query_gates};
  Keys keys{shared.keys, shared.key_gates};
  Values values{shared.values, shared.value_gates};
  each_tile(ports, [&](const Tile& tile) {
    Corner at{0, (u32)tile.end - WIDTH, tile.head / ports.group(), tile.batch};
    keys.load(k, at, KEEP_AS_USUAL);
    queries.load(q, {0, tile.top, tile.head, tile.batch}, EVICT_FIRST);
    _Pragma("unroll 1") for (u32 step = 1; step <= tile.steps; step++, at.line -= WIDTH) {
      if (step < tile.steps) keys.load(k, {0, at.line - WIDTH, at.inner_batch, at.outer_batch}, KEEP_AS_USUAL);
      values.load(v, at, KEEP_AS_USUAL);
    }
  });
}

struct Consumer {
  const Ports& ports;
  const u32 warp;
  Queries queries;
  Keys keys;
  Values values;
  const Descriptor<true> q, k;
  const Descriptor<false, WIDTH> v;
  f32 scores[WIDTH / 2], sums[VALUES / 2];
  u32 weights[WIDTH / SLICE][4];

  INLINE Consumer(const Ports& ports, Shared& shared, u32 warp)
      : ports(ports), warp(warp), queries{shared.queries, shared.query_gates}, keys{shared.keys, shared.key_gates},
        values{shared.values, shared.value_gates}, q(shared_address(shared.queries) + warp / 4 * 64 * LINE_BYTES),
        k(shared_address(shared.keys)), v(shared_address(shared.values)) {
    if (warp / 4 == CONSUMERS - 1) pass_turn();
  }

  // Each consumer has a named barrier, which it shares with the one before it.
  INLINE void await_turn() const {
    if (CONSUMERS > 1) asm volatile("bar.sync %0, 256;" ::"r"(1 + warp / 4) : "memory");
  }

  INLINE void pass_turn() const {
    if (CONSUMERS > 1) asm volatile("bar.arrive %0, 256;" ::"r"(1 + (warp / 4 + 1) % CONSUMERS) : "memory");
  }

  INLINE void start_scores() {
    open_batch();
    UNROLL for (u32 slice = 0; slice < KEY_SLICES; slice++) {
      const u32 panel = slice / SLICES, within = slice % SLICES;
      wgmma(scores, q.at(queries.offset(panel), within), k.at(keys.offset(panel), within), slice > 0);
    }
    close_batch();
  }

  INLINE void start_sums() {
    values.await();
    pin(sums);
    open_batch();
    UNROLL for (u32 slice = 0; slice < WIDTH / SLICE; slice++) wgmma(sums, weights[slice], v.at(values.offset(0), slice));
    close_batch();
  }

  INLINE void end_sums() {
    await_batches<0>();
    pin(sums);
    values.release();
  }

  INLINE void attend(const Tile& tile, Epilogue& epilogue) {
    Softmax softmax;
    const auto query = [&](u32 row) { return min(tile.top + warp * 16 + row, ports.queries() - 1); };
    UNROLL for (u32 row = 0; row < 2; row++) {
      const u32 own = query(threadIdx.x % 32 / 4 + 8 * row);
      softmax.rows[row] = {tile.head, own, ports.first_key(own, tile.count), ports.end_key(own, tile.count)};
    }
    // The keys that all of the warp's rows see.
    const i32 first = ports.first_key(query(15), tile.count), end = ports.end_key(query(0), tile.count);
    i32 start = tile.end;
    const auto weigh = [&] {
      pin(scores);
      keys.release();
      start -= WIDTH;
      softmax.weigh(ports, scores, tile.batch, start, start < first || start + WIDTH > end);
      pin(scores);
    };
    const auto round_weights = [&] {
      UNROLL for (u32 i = 0; i < WIDTH / 4; i++) weights[i / 4][i % 4] = packed(scores[2 * i], scores[2 * i + 1]);
    };

    keys.await();
    queries.await();
    start_scores();
    await_batches<0>();
    weigh();
    round_weights();
    UNROLL for (f32& sum : sums) sum = 0;
    _Pragma("unroll 1") for (u32 step = 1; step < tile.steps; step++) {
      keys.await();
      await_turn();
      start_scores();
      start_sums();
      pass_turn();
      await_batches<1>();
      weigh();
      end_sums();
      round_weights();
      softmax.rescale(sums);
    }
    queries.release();
    start_sums();
    UNROLL for (u32 row = 0; row < 2; row++) {
      const f32 total = softmax.total(row);
      softmax.factors[row] = total == 0 ? 0 : wl_rough_reciprocal_f32(total);
    }
    end_sums();
    softmax.rescale(sums);
    epilogue.write(ports, {tile.head, tile.top + warp * 16, 0, tile.batch}, sums);
  }
};

KERNEL(THREADS, 1, 1)
attention_wgmma(PORT_PARAMETERS, const __grid_constant__ TensorMap q, const __grid_constant__ TensorMap k,
                const __grid_constant__ TensorMap v
#if PATCHES > 0
                , const __grid_constant__ TensorMap output
#endif
) {
  extern __shared__ __align__(1024) char memory[];
  Shared& shared = *(Shared*)memory;
  const Ports ports{PORT_ARGUMENTS};
  // By a shuffle, so that the compiler knows it to be the same in every lane.
  const u32 warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  const bool is_producer = threadIdx.x == 128 * CONSUMERS;

  if (is_producer) {
    q.prefetch(), k.prefetch(), v.prefetch();
    shared.query_gates.start(), shared.key_gates.start(), shared.value_gates.start();
  }
  publish_barriers<1>();

  if (warp >= 4 * CONSUMERS) {
    if constexpr (CONSUMERS > 1) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(PRODUCER_REGISTERS));
    if (is_producer) produce(ports, shared, q, k, v);
  } else {
    if constexpr (CONSUMERS > 1) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(CONSUMER_REGISTERS));
#if PATCHES > 0
    Epilogue epilogue{shared.epilogues[warp], output};
#else
    Epilogue epilogue{shared.epilogues[warp]};
#endif
    Consumer consumer(ports, shared, warp);
    each_tile(ports, [&](const Tile& tile) { consumer.attend(tile, epilogue); });
    // The last consumer has passed one more turn than was taken.
    if (warp < 4) consumer.await_turn();
    epilogue.drain();
  }
}
