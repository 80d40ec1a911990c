// Hopper's matrix instruction: four warps multiply 64 rows by up to 256 columns, which lie in shared memory.
//
// Prelude: A_DEEP and B_DEEP. Only types of 16 bits can be other than deep.

// Where an operand's tile is, and how it is laid out. One that is not deep has LINES lines in each panel. Its
// lines come in eights, which start APART lines from each other.
template <bool DEEP, u32 LINES = PANEL, u32 APART = 8> struct Descriptor {
  u64 bits;

  // The tile is aligned to 1024 bytes. Addresses and steps are in units of 16 bytes.
  INLINE explicit Descriptor(u32 tile) {
    constexpr u64 NEXT_PANEL = DEEP ? 1 : LINES * LINE_BYTES / 16, NEXT_EIGHT = APART * LINE_BYTES / 16, SWIZZLE_128 = 1;
    bits = tile % (1 << 18) / 16 | NEXT_PANEL << 16 | NEXT_EIGHT << 32 | SWIZZLE_128 << 62;
  }

  // That of a slice of k, in the tile that lies `bytes` further on.
  INLINE u64 at(u32 bytes, u32 slice) const {
    const u32 further = bytes + slice * (DEEP ? 32 : SLICE * LINE_BYTES);
    return bits >> 32 << 32 | (u32)bits + further / 16;
  }
};

// The assembly names each sum.
#define NAMES_32 "%3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18"
#define NAMES_64 NAMES_32 \
  ", %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34"
#define NAMES_128 NAMES_64 \
  ", %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50" \
  ", %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66"
#define NAMES_192 NAMES_128 \
  ", %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82" \
  ", %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98"
#define NAMES_256 NAMES_192 \
  ", %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114" \
  ", %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, %129, %130"

#define FOUR_SUMS(i) SUM_OPERAND(sums[i]), SUM_OPERAND(sums[i + 1]), SUM_OPERAND(sums[i + 2]), SUM_OPERAND(sums[i + 3])
#define SIXTEEN_SUMS(i) FOUR_SUMS(i), FOUR_SUMS(i + 4), FOUR_SUMS(i + 8), FOUR_SUMS(i + 12)
#define SUMS_32 SIXTEEN_SUMS(0)
#define SUMS_64 SUMS_32, SIXTEEN_SUMS(16)
#define SUMS_128 SUMS_64, SIXTEEN_SUMS(32), SIXTEEN_SUMS(48)
#define SUMS_192 SUMS_128, SIXTEEN_SUMS(64), SIXTEEN_SUMS(80)
#define SUMS_256 SUMS_192, SIXTEEN_SUMS(96), SIXTEEN_SUMS(112)

// The factors' signs, and whether each is transposed, where the type has such options.
#if SLICE == 16
#define OPTIONS ", 1, 1, 1 - " QUOTE(A_DEEP) ", 1 - " QUOTE(B_DEEP)
#elif A_ELEMENT == I8
#define OPTIONS
#else
#define OPTIONS ", 1, 1"
#endif

// `wgmma` starts to add a slice's product to `sums`, or else to replace them by it. Each warp has 16 of the rows. The
// inputs are listed as outputs so that they come first, and have the same numbers at any width.
//
// `pin` keeps the compiler from moving a use of `sums` past it, since it cannot see that they are in flight.
#define INSTRUCTION(width)                                                                                     \
  "{ .reg .pred adds; setp.ne.b32 adds, %2, 0;"                                                                \
  "  wgmma.mma_async.sync.aligned.m64n" #width "k" QUOTE(SLICE) "." PTX_SUM "." PTX_FACTORS " {" NAMES_##width "},"
#define AT_WIDTH(width, a_names)                                                                               \
  INLINE void wgmma(T (&sums)[width / 2], u64 a, u64 b, u32 adds) {                                            \
    asm volatile(INSTRUCTION(width) "%0, %1, adds" OPTIONS "; }" : "+l"(a), "+l"(b), "+r"(adds), SUMS_##width); \
  }                                                                                                            \
  /* With halves from registers, as `mma` takes them, and a B that is not deep. It always adds. */             \
  INLINE void wgmma(T (&sums)[width / 2], const u32 (&a)[4], u64 b) {                                          \
    u32 unused = 0, adds = 1;                                                                                  \
    asm volatile(INSTRUCTION(width) "{" a_names "}, %1, adds, 1, 1, 1; }"                                      \
                 : "+r"(unused), "+l"(b), "+r"(adds), SUMS_##width                                             \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]));                                                \
  }                                                                                                            \
  INLINE void pin(T (&sums)[width / 2]) { asm volatile("" : SUMS_##width::"memory"); }

AT_WIDTH(32, "%19, %20, %21, %22")
AT_WIDTH(64, "%35, %36, %37, %38")
AT_WIDTH(128, "%67, %68, %69, %70")
AT_WIDTH(192, "%99, %100, %101, %102")
AT_WIDTH(256, "%131, %132, %133, %134")

INLINE void open_batch() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

INLINE void close_batch() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Until all but the latest batches have ended.
template <u32 LATEST> INLINE void await_batches() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(LATEST) : "memory");
}
