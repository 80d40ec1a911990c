// Images as a left operand: a row is a window, and k runs over its taps and their channels.
//
// Prelude: UNFOLDS, and with it what sweep.rs defines.

#if UNFOLDS
// Where a row's window starts, which may be before its image.
struct Window {
  u32 image;
  i32 y, x;

  INLINE Window(const Ports& ports, u32 row) {
    const u32 line = row / ports.count_x();
    image = line / ports.count_y();
    y = line % ports.count_y() * ports.stride_y() - ports.before_y();
    x = row % ports.count_x() * ports.stride_x() - ports.before_x();
  }
};

// Where a value of k lies from there.
struct Tap {
  u32 down, across, channel;

  INLINE Tap(const Ports& ports, u32 depth) {
    const u32 tap = depth / ports.pitch();
    down = tap / ports.taps_x() * ports.dilation_y();
    across = tap % ports.taps_x() * ports.dilation_x();
    channel = depth % ports.pitch();
  }
};
#endif
