// Hopper's copy engine, which moves boxes of an array between global and shared memory.

// Coordinates in a tensor map, the innermost first.
struct Corner {
  u32 along, line, inner_batch, outer_batch;
};

#define CORNER(at) "r"(at.along), "r"(at.line), "r"(at.inner_batch), "r"(at.outer_batch)

// How the L2 cache is to keep what is loaded.
constexpr u64 KEEP_AS_USUAL = 0x1000000000000000, EVICT_FIRST = 0x12f0000000000000;

// It must be a `const __grid_constant__` parameter.
struct alignas(64) TensorMap {
  u64 opaque[16];

  INLINE void prefetch() const { asm volatile("prefetch.tensormap [%0];" ::"l"(this)); }

  // To the same place in `RECEIVERS` workgroups of the cluster, each of which counts it on its own barrier.
  template <u32 RECEIVERS> INLINE void load(Corner at, u32 to, Barrier& landed, u64 policy) const {
    if (RECEIVERS == 1) {
      asm volatile(
          "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
          " [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(to),
          "l"(this), CORNER(at), "r"(shared_address(&landed)), "l"(policy)
          : "memory");
    } else {
      asm volatile(
          "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
          ".L2::cache_hint [%0], [%1, {%2, %3, %4, %5}], [%6], %7, %8;" ::"r"(to),
          "l"(this), CORNER(at), "r"(shared_address(&landed)), "h"((unsigned short)((1 << RECEIVERS) - 1)),
          "l"(policy)
          : "memory");
    }
  }

  // From a map of images: a line for each pixel of its walk from the one `at`, moved across and down.
  INLINE void load_pixels(Corner at, unsigned short across, unsigned short down, u32 to, Barrier& landed) const {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};" ::"r"(to),
        "l"(this), CORNER(at), "r"(shared_address(&landed)), "h"(across), "h"(down)
        : "memory");
  }

  // Each thread that wrote the box has called `show_to_copies` since.
  INLINE void store(Corner at, u32 from) const {
    asm volatile(
        "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];"
        "cp.async.bulk.commit_group;" ::"l"(this),
        CORNER(at), "r"(from)
        : "memory");
  }
};

INLINE void show_to_copies() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Until all but this thread's latest stores have read their boxes.
template <u32 LATEST> INLINE void await_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(LATEST) : "memory");
}
