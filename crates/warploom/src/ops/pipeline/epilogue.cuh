// From a warp's sums to the store.
//
// A strip is 16 rows of sums. Both matrix instructions give sum i of a lane the row lane / 4 + i / 2 % 2 * 8
// and the column i / 4 * 8 + lane % 4 * 2 + i % 2.
//
// Prelude: what output.rs defines.

// Its rows come from STRIP_LAYERS layers in turn, as many from each.
struct Strip {
  u32 layer, top, left, outer = 0;

  INLINE u32 layer_of(u32 down) const { return STRIP_LAYERS == 1 ? layer : layer + down / (16 / STRIP_LAYERS); }
  INLINE u32 row_of(u32 down) const { return top + (STRIP_LAYERS == 1 ? down : down % (16 / STRIP_LAYERS)); }
};

// The nearest layer that exists. Only a strip of several can reach past the last.
INLINE u32 clamped(const Ports& ports, u32 layer) {
#if STRIP_LAYERS > 1
  layer = min(layer, (u32)ports.out_layers() - 1);
#endif
  return layer;
}

template <class Value, u32 LENGTH> struct alignas(LENGTH * sizeof(Value) < 16 ? LENGTH * sizeof(Value) : 16) Run {
  Value at[LENGTH];
};

#if PATCHES == 0

// Any store, as the port `store` of LANES lanes. The sums pass through a patch of the warp's own shared
// memory, 32 columns at a time, so that neighbouring lanes store neighbouring elements.
struct Epilogue {
  static constexpr u32 BYTES = 16 * 32 * sizeof(T);

  char* patch;

  template <u32 LENGTH> INLINE Run<T, LENGTH>& run(u32 row, u32 column) const {
    return *(Run<T, LENGTH>*)((T*)patch + row * 32 + (column ^ row % 8 * 4));
  }

  template <u32 SUMS> INLINE void write(const Ports& ports, Strip strip, const T (&sums)[SUMS]) {
    const u32 lane = threadIdx.x % 32;
    if (strip.top >= ports.out_rows()) return;
    // A loop, so that the port's code is there only a few times.
    _Pragma("unroll 1") for (u32 part = 0; part < SUMS / 16 && strip.left + part * 32 < ports.out_columns(); part++) {
      __syncwarp();
      UNROLL for (u32 i = 0; i < SUMS; i += 2) {
        if (i / 16 == part) run<2>(lane / 4 + i / 2 % 2 * 8, i % 16 / 4 * 8 + lane % 4 * 2) = {{sums[i], sums[i + 1]}};
      }
      __syncwarp();
      _Pragma("unroll 4") for (u32 turn = 0; turn < 16 / LANES; turn++) {
        const u32 down = turn * LANES + lane * LANES / 32, along = lane * LANES % 32;
        const Run<T, LANES> values = run<LANES>(down, along);
        const Index layer = strip.layer_of(down), row = strip.row_of(down), column = strip.left + part * 32 + along;
        const Index above = strip.outer * ports.outer_step() + layer * ports.layer_step();
        if (layer == clamped(ports, layer) && row < ports.out_rows() && column < ports.out_columns()) {
#if LANES == 4
          const auto& [a, b, c, d] = values.at;
          ports.store(above + row * ports.row_step() + column, {{a, b, c, d}});
#else
          ports.store(above + row * ports.row_step() + column, {{values.at[0]}});
#endif
        }
      }
    }
  }

  INLINE void drain() const {}
};

#else

// A store whose writing is left to the copy engine, while the warp goes on to its next tile. The port `finish`
// makes words of each pair of sums. They go out in patches of 16 lines, of which the warp has PATCHES.
struct Epilogue {
  static constexpr u32 PATCH_BYTES = 16 * LINE_BYTES, BYTES = PATCHES * PATCH_BYTES;

  char* patches;
  const TensorMap& output;
  Ring<PATCHES> ring;

  template <u32 SUMS> INLINE void write(const Ports& ports, Strip strip, const T (&sums)[SUMS]) {
    const u32 lane = threadIdx.x % 32;
    using Words = decltype(ports.finish(0, 0, 0, 0, {}));
    constexpr u32 PAIR_BYTES = sizeof(Words), PAIRS = PATCH_BYTES / 32 / PAIR_BYTES;
    UNROLL for (u32 first = 0; first < SUMS / 2; first += PAIRS) {
      // Past an edge it repeats the edge, and the copy is clipped.
      Words words[PAIRS];
      UNROLL for (u32 pair = 0; pair < PAIRS; pair++) {
        const u32 i = 2 * (first + pair), down = lane / 4 + i / 2 % 2 * 8;
        const u32 layer = clamped(ports, strip.layer_of(down)), row = min(strip.row_of(down), (u32)ports.out_rows() - 1);
        const u32 column = min(strip.left + i / 4 * 8 + lane % 4 * 2, (u32)ports.out_columns() - 2);
        words[pair] = ports.finish(strip.outer, layer, row, column, {{sums[i], sums[i + 1]}});
      }

      char* patch = patches + ring.stage * PATCH_BYTES;
      ring.advance();
      if (lane == 0) await_stores<PATCHES - 1>();
      __syncwarp();
      if constexpr (PAIR_BYTES == 4) {
        UNROLL for (u32 i = 0; i < PAIRS; i += 4) {
          const auto* four = words + i;
          asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                           shared_address(patch) + swizzled(lane % 16, i / 2 + lane / 16)),
                       "r"(four[0].e[0]), "r"(four[1].e[0]), "r"(four[2].e[0]), "r"(four[3].e[0])
                       : "memory");
        }
      } else {
        UNROLL for (u32 i = 0; i < PAIRS; i++) {
          const u32 place = swizzled(lane / 4 + i % 2 * 8, i / 2 * 2 + lane % 4 / 2) + lane % 2 * 8;
          *(Run<u32, 2>*)(patch + place) = {{words[i].e[0], words[i].e[PAIR_BYTES / 4 - 1]}};
        }
      }
      show_to_copies();
      __syncwarp();
      if (lane == 0) output.store({strip.left + first * 4, strip.top, strip.layer, strip.outer}, shared_address(patch));
    }
  }

  // Shared memory must outlast the copies from it.
  INLINE void drain() const { await_stores<0>(); }
};

#endif
