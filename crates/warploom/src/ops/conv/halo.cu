// A convolution on Hopper, of pixels that fit in one line. An implicit product loads a pixel once for each tap, and with few
// outputs it waits for that. Here a workgroup keeps the weights of WIDTH outputs, and each of its warpgroups takes block
// after block of 8 x 8 windows. It has the copy engine load their pixels once, as a patch. Under one tap, the pixels of a
// row of windows are eight lines in a row there, so the instruction reads each tap's operand from the patch as it lies.
//
// Prelude: besides what the pieces above need, what sweep.rs defines, with a stride of 1 across; the constants TAPS_Y,
// TAPS_X, STRIDE_Y, DILATION_Y and DILATION_X; the patch's ROWS and COLUMNS; FILLED_SLICES, those of a line that have
// channels; and `blocks`, their count.

constexpr u32 SIDE = 8, TAPS = TAPS_Y * TAPS_X, WARPGROUPS = THREADS / 128;
constexpr u32 TAP_BYTES = WIDTH * LINE_BYTES, PATCH_LINES = ROWS * COLUMNS;

struct Shared {
  char weights[TAPS][TAP_BYTES];
  // Each starts where the swizzle does.
  char pixels[WARPGROUPS][STAGES][(PATCH_LINES + 7) / 8 * 8 * LINE_BYTES];
  char epilogues[4 * WARPGROUPS][Epilogue::BYTES];
  Barrier has_weights, has_pixels[WARPGROUPS][STAGES];
};
static_assert(sizeof(Shared) <= SHARED_BYTES);

// The first of a block's windows.
struct Block {
  u32 image, y, x;

  INLINE Block(const Ports& ports, u32 number) {
    const u32 across = rounded_up(ports.count_x(), SIDE), down = rounded_up(ports.count_y(), SIDE);
    image = number / across / down;
    y = number / across % down * SIDE;
    x = number % across * SIDE;
  }
};

INLINE void multiply(T (&sums)[WIDTH / 2], const char* pixels, const char* weights) {
  // The swizzle goes by the address, so an operand may start at any line.
  const Descriptor<true, PANEL, STRIDE_Y * COLUMNS> a(shared_address(pixels));
  const Descriptor<true> b(shared_address(weights));
  pin(sums);
  open_batch();
  UNROLL for (u32 tap = 0; tap < TAPS; tap++) {
    const u32 line = tap / TAPS_X * DILATION_Y * COLUMNS + tap % TAPS_X * DILATION_X;
    UNROLL for (u32 slice = 0; slice < FILLED_SLICES; slice++) {
      wgmma(sums, a.at(line * LINE_BYTES, slice), b.at(tap * TAP_BYTES, slice), tap + slice > 0);
    }
  }
  close_batch();
  await_batches<0>();
  pin(sums);
}

KERNEL(THREADS, 1, 1)
conv_halo(PORT_PARAMETERS, const __grid_constant__ TensorMap images, const __grid_constant__ TensorMap weights
#if PATCHES > 0
          , const __grid_constant__ TensorMap output
#endif
) {
  extern __shared__ __align__(1024) char memory[];
  Shared& shared = *(Shared*)memory;
  const Ports ports{PORT_ARGUMENTS};
  // By a shuffle, so that the compiler knows it to be the same in every lane.
  const u32 warp = __shfl_sync(~0u, threadIdx.x / 32, 0), own = warp / 4;
  const u32 parts = rounded_up(ports.out_columns(), WIDTH), left = blockIdx.x % parts * WIDTH;
  const u32 first = own * (gridDim.x / parts) + blockIdx.x / parts, step = WARPGROUPS * (gridDim.x / parts);

  if (threadIdx.x == 0) {
    shared.has_weights.start(1);
    UNROLL for (auto& ring : shared.has_pixels) UNROLL for (Barrier& landed : ring) landed.start(1);
  }
  publish_barriers<1>();

  const auto load_pixels = [&](u32 number, u32 stage) {
    if (threadIdx.x % 128 > 0 || number >= ports.blocks()) return;
    const Block block(ports, number);
    const Corner corner{0, block.x - ports.before_x(), block.y * STRIDE_Y - ports.before_y(), block.image};
    Barrier& landed = shared.has_pixels[own][stage];
    landed.arrive_expecting(PATCH_LINES * LINE_BYTES);
    images.load<1>(corner, shared_address(shared.pixels[own][stage]), landed, KEEP_AS_USUAL);
  };
  if (threadIdx.x == 32) {
    // Where a tap is less than a line, the rest is the next taps', and meets zeros.
    shared.has_weights.arrive_expecting(sizeof(shared.weights));
    for (u32 tap = 0; tap < TAPS; tap++) {
      weights.load<1>({tap * ports.pitch(), left}, shared_address(shared.weights[tap]), shared.has_weights, KEEP_AS_USUAL);
    }
  }
  UNROLL for (u32 stage = 0; stage < STAGES; stage++) load_pixels(first + stage * step, stage);
  shared.has_weights.wait(0);

#if PATCHES > 0
  Epilogue epilogue{shared.epilogues[warp], output};
#else
  Epilogue epilogue{shared.epilogues[warp]};
#endif
  Ring<STAGES> ring;
  T sums[WIDTH / 2];
  for (u32 number = first; number < ports.blocks(); number += step, ring.advance()) {
    shared.has_pixels[own][ring.stage].wait(ring.parity);
    __syncwarp();
    multiply(sums, shared.pixels[own][ring.stage], shared.weights[0]);
    // Once all four warps have read the patch.
    asm volatile("bar.sync %0, 128;" ::"r"(1 + own) : "memory");
    load_pixels(number + STAGES * step, ring.stage);
    const Block block(ports, number);
    epilogue.write(ports, {block.y + warp % 4 * STRIP_LAYERS, block.x, left, block.image}, sums);
  }
  epilogue.drain();
}
