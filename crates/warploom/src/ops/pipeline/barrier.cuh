// Barriers in shared memory, and a ring of stages that they guard.

// A wait of this many cycles, several seconds, means a fault in the kernel. It then fails instead of hanging.
constexpr i64 PATIENCE = 1ll << 34;

struct Barrier {
  u64 state;

  INLINE void start(u32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals));
  }

  INLINE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  // At this barrier's twin in a workgroup of the cluster.
  INLINE void arrive_at(u32 rank) {
    asm volatile(
        "{ .reg .b32 twin; mapa.shared::cluster.u32 twin, %0, %1;"
        "  mbarrier.arrive.shared::cluster.b64 _, [twin]; }" ::"r"(shared_address(this)), "r"(rank)
        : "memory");
  }

  // The phase then also waits for copies of this many bytes. A clipped box counts in full.
  INLINE void arrive_expecting(u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }

  INLINE bool has_passed(u32 parity) {
    u32 passed;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(passed)
                 : "r"(shared_address(this)), "r"(parity)
                 : "memory");
    return passed;
  }

  // Until the phase of this parity has ended. A new barrier is as if one of parity 1 just had.
  INLINE void wait(u32 parity) {
    if (has_passed(parity)) return;
    for (const i64 since = clock64(); !has_passed(parity);) {
      // By an illegal store. With a `trap` anywhere, ptxas leaves the registers that `setmaxnreg` gives unused.
      if (clock64() - since > PATIENCE) {
        asm volatile("st.global.u32 [%0], 0;" ::"l"(0ull));
        return;
      }
    }
  }
};

// Shows started barriers to the copy engine and to every thread of the cluster.
template <u32 CLUSTER_SIZE> INLINE void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
  if (CLUSTER_SIZE > 1) {
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
  }
  __syncthreads();
}

// A place in a ring of stages. The parity flips with each lap.
template <u32 LENGTH> struct Ring {
  u32 stage = 0, parity = 0;

  INLINE void advance() {
    if (++stage == LENGTH) stage = 0, parity ^= 1;
  }

  INLINE void skip(u32 stages) {
    parity ^= (stage + stages) / LENGTH % 2;
    stage = (stage + stages) % LENGTH;
  }
};
