// The order of a product's tiles.
//
// Prelude: HEIGHT and WIDTH, and the arguments m, n, k, batch, span and layers. A layer is one matrix of the
// batch over one span of k.

struct Tile {
  u32 layer, batch, top, left;
  // Its part of k.
  u32 first, end;

  INLINE u32 steps() const { return rounded_up(end - first, DEPTH); }
};

// A stack is STACK tiles, one above the other. Stacks are numbered down each column of a band, so that
// those that run together cover a square and share their operands in the L2 cache.
template <u32 STACK> struct Schedule {
  static constexpr u32 BAND = 16 * 128 / (STACK * (HEIGHT < 128 ? 128 : HEIGHT));

  const Ports& ports;
  const u32 down, across;

  INLINE explicit Schedule(const Ports& ports)
      : ports(ports), down(rounded_up(ports.m(), STACK * HEIGHT)), across(rounded_up(ports.n(), WIDTH)) {}

  INLINE u32 stacks() const { return (u32)ports.layers() * down * across; }

  // A tile may lie wholly below the result.
  INLINE Tile tile(u32 stack, u32 level) const {
    const u32 layer = stack / (down * across), within = stack % (down * across);
    const u32 above = within / (BAND * across) * BAND, rest = within - above * across;
    const u32 rows = min(BAND, down - above), batches = ports.batch(), span = ports.span();
    const u32 top = ((above + rest % rows) * STACK + level) * HEIGHT, first = layer / batches * span;
    return {layer, layer % batches, top, rest / rows * WIDTH, first, min(first + span, (u32)ports.k())};
  }
};
