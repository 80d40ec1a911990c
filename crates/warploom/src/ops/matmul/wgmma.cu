// Matmul on Hopper. Workgroups stay for tile after tile. In each, one thread has the copy engine fill a ring
// of STAGES, and one or two warpgroups multiply what has landed. Two either share a tile, or ALTERNATE, so that
// one's epilogue hides behind the other's products. The workgroups of a CLUSTER take tiles one above the other,
// and each loads a part of their B for all.
//
// Prelude: besides what the pieces above need, `inner_batch`, the size of the batch's last axis;
// B_STREAMS, whether B is read only once; and FILLED_SLICES, those of a stage that can hold other than zeros.

constexpr u32 CONSUMERS = THREADS / 128 - 1;
constexpr u32 SHARERS = ALTERNATE ? 1 : CONSUMERS;
// The blocks of 64 rows that a consumer has.
constexpr u32 BLOCKS = HEIGHT / 64 / SHARERS;
constexpr u32 BLOCK_BYTES = 64 * LINE_BYTES;
// Two consumers with this many sums need registers that the producer can spare.
constexpr bool TRADES_REGISTERS = CONSUMERS == 2 && (BLOCKS + IS_FP8) * WIDTH / 2 >= 96;

struct Stage {
  char a[HEIGHT * LINE_BYTES], b[WIDTH * LINE_BYTES];
};

struct Shared {
  Stage stages[STAGES];
  char epilogues[4 * CONSUMERS][Epilogue::BYTES];
  Barrier full[STAGES], empty[STAGES], turns[2];
};
static_assert(sizeof(Shared) <= SHARED_BYTES);

// Starts the loads of one operand's tile, or of this workgroup's part of PARTS.
template <u32 SIDE, bool DEEP, u32 PARTS>
INLINE void load_tile(const TensorMap& map, Corner at, char* tile, Barrier& landed, u64 policy) {
  const u32 skipped = blockIdx.x % PARTS * (DEEP ? SIDE : DEPTH) / PARTS;
  const u32 to = shared_address(tile) + skipped * LINE_BYTES;
  at.line += skipped;
  UNROLL for (u32 panel = 0; panel < (DEEP ? 1 : SIDE / PANEL); panel++, at.along += PANEL) {
    map.load<PARTS>(at, to + panel * PANEL * LINE_BYTES, landed, policy);
  }
}

INLINE void produce(const Ports& ports, Shared& shared, const TensorMap& a, const TensorMap& b) {
  const Schedule<CLUSTER> schedule(ports);
  Ring<STAGES> ring;
  for (u32 stack = blockIdx.x / CLUSTER; stack < schedule.stacks(); stack += gridDim.x / CLUSTER) {
    const Tile tile = schedule.tile(stack, blockIdx.x % CLUSTER);
    const u32 inner = tile.batch % (u32)ports.inner_batch(), outer = tile.batch / (u32)ports.inner_batch();
#if UNFOLDS
    const Window window(ports, tile.top);
#endif
    for (u32 depth = tile.first; depth < tile.end; depth += DEPTH, ring.advance()) {
      const auto corner = [&](bool is_deep, u32 side) {
        return Corner{is_deep ? depth : side, is_deep ? side : depth, inner, outer};
      };
      Stage& stage = shared.stages[ring.stage];
      Barrier& landed = shared.full[ring.stage];
      shared.empty[ring.stage].wait(ring.parity ^ 1);
      landed.arrive_expecting(sizeof(Stage));
      load_tile<WIDTH, B_DEEP, CLUSTER>(b, corner(B_DEEP, tile.left), stage.b, landed, B_STREAMS ? EVICT_FIRST : KEEP_AS_USUAL);
#if UNFOLDS
      const Tap tap(ports, depth);
      const Corner first{tile.batch * ports.channels() + tap.channel, (u32)window.x, (u32)window.y, window.image};
      a.load_pixels(first, tap.across, tap.down, shared_address(stage.a), landed);
#else
      load_tile<HEIGHT, A_DEEP, 1>(a, corner(A_DEEP, tile.top), stage.a, landed, KEEP_AS_USUAL);
#endif
    }
  }
  // The rest of the cluster still signals these barriers, so the workgroup must stay until it has.
  for (u32 stage = 0; CLUSTER > 1 && stage < STAGES; stage++, ring.advance()) {
    shared.empty[ring.stage].wait(ring.parity ^ 1);
  }
}

struct Consumer {
  Shared& shared;
  const Descriptor<A_DEEP> a;
  const Descriptor<B_DEEP> b;
  Ring<STAGES> ring;
  T sums[BLOCKS][WIDTH / 2];

  // Starts one block's products over the current stage.
  INLINE void multiply(T (&into)[WIDTH / 2], u32 block, bool adds) const {
    const u32 stage = ring.stage * sizeof(Stage);
    UNROLL for (u32 slice = 0; slice < FILLED_SLICES; slice++) {
      wgmma(into, a.at(stage + block * BLOCK_BYTES, slice), b.at(stage, slice), adds || slice > 0);
    }
  }

  // Tells each producer that fills a stage that this warp is done with it.
  INLINE void release(u32 stage) const {
    const u32 lane = threadIdx.x % 32;
    if (lane < CLUSTER) CLUSTER == 1 ? shared.empty[stage].arrive() : shared.empty[stage].arrive_at(lane);
  }

#if IS_FP8
  // Tensor cores keep only about 14 bits of these sums, so each stage's are added up outside them.
  template <class Last> INLINE void sum(u32 steps, Last when_all_are_started) {
    UNROLL for (auto& block : sums) UNROLL for (T& sum : block) sum = 0;
    T part[WIDTH / 2];
    _Pragma("unroll 1") for (u32 step = 0; step < steps; step++, ring.advance()) {
      shared.full[ring.stage].wait(ring.parity);
      UNROLL for (u32 block = 0; block < BLOCKS; block++) {
        pin(part);
        open_batch();
        multiply(part, block, false);
        close_batch();
        await_batches<0>();
        pin(part);
        if (block == BLOCKS - 1) release(ring.stage);
        UNROLL for (u32 i = 0; i < WIDTH / 2; i++) sums[block][i] += part[i];
      }
    }
    when_all_are_started();
  }
#else
  // One stage's products stay in flight while the next one's are started.
  template <class Last> INLINE void sum(u32 steps, Last when_all_are_started) {
    u32 previous = 0;
    UNROLL for (auto& block : sums) pin(block);
    _Pragma("unroll 1") for (u32 step = 0; step < steps; step++, ring.advance()) {
      shared.full[ring.stage].wait(ring.parity);
      open_batch();
      UNROLL for (u32 block = 0; block < BLOCKS; block++) multiply(sums[block], block, step > 0);
      close_batch();
      await_batches<1>();
      if (step > 0) release(previous);
      previous = ring.stage;
    }
    when_all_are_started();
    await_batches<0>();
    UNROLL for (auto& block : sums) pin(block);
    release(previous);
  }
#endif
};

INLINE void consume(const Ports& ports, Shared& shared, u32 warp, Epilogue epilogue) {
  const u32 number = warp / 4, first_block = number % SHARERS * BLOCKS;
  const u32 a = shared_address(shared.stages[0].a) + first_block * BLOCK_BYTES, b = shared_address(shared.stages[0].b);
  Consumer consumer{shared, Descriptor<A_DEEP>(a), Descriptor<B_DEEP>(b)};
  const Schedule<CLUSTER> schedule(ports);
  for (u32 turn = 0, stack = blockIdx.x / CLUSTER; stack < schedule.stacks(); turn++, stack += gridDim.x / CLUSTER) {
    const Tile tile = schedule.tile(stack, blockIdx.x % CLUSTER);
    if (ALTERNATE && turn % 2 != number) {
      consumer.ring.skip(tile.steps());
      continue;
    }
    // A parity tells only two laps apart, so a consumer must not look at the ring before its turn.
    if (ALTERNATE && turn > 0) shared.turns[number].wait((turn - 1) / 2 % 2);
    consumer.sum(tile.steps(), [&] {
      if (ALTERNATE && threadIdx.x % 32 == 0) shared.turns[number ^ 1].arrive();
    });
    UNROLL for (u32 block = 0; block < BLOCKS; block++) {
      const u32 top = tile.top + (first_block + block) * 64 + warp % 4 * 16;
      u32 left = tile.left;
      // Hidden from the compiler, which would keep a bias from the block before in registers that it lacks.
      if (block > 0) asm volatile("" : "+r"(left));
      epilogue.write(ports, {tile.layer, top, left}, consumer.sums[block]);
    }
  }
  epilogue.drain();
}

KERNEL(THREADS, 1, 1)
#if CLUSTER > 1
__cluster_dims__(CLUSTER, 1, 1)
#endif
matmul_wgmma(PORT_PARAMETERS, const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b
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
    a.prefetch();
    b.prefetch();
    UNROLL for (Barrier& full : shared.full) full.start(1);
    UNROLL for (Barrier& empty : shared.empty) empty.start(4 * SHARERS * CLUSTER);
    UNROLL for (Barrier& turn : shared.turns) turn.start(4);
  }
  publish_barriers<CLUSTER>();

  if (warp >= 4 * CONSUMERS) {
    if constexpr (TRADES_REGISTERS) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (is_producer) produce(ports, shared, a, b);
  } else {
    if constexpr (TRADES_REGISTERS) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
#if PATCHES > 0
    output.prefetch();
    consume(ports, shared, warp, {shared.epilogues[warp], output});
#else
    consume(ports, shared, warp, {shared.epilogues[warp]});
#endif
  }
}
