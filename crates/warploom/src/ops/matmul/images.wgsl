// The left operand of staging.wgsl, unfolded from images: a row is a window, and k runs over its taps and their channels.
//
// Prelude: the port `load_a`, over [images, height, width, groups, channels], and what sweep.rs defines.

fn take_a(group: Index, row: Index, depth: Index) -> Taken {
    let window = min(row, args.m - 1);
    let line = window / Index(args.count_x);
    let image = line / Index(args.count_y);
    let tap = u32(depth) / args.pitch;
    let down = tap / args.taps_x;
    // What is before the image wraps to past it.
    let y = u32(line - image * Index(args.count_y)) * args.stride_y - args.before_y + down * args.dilation_y;
    let x = u32(window - line * Index(args.count_x)) * args.stride_x - args.before_x + (tap - down * args.taps_x) * args.dilation_x;
    let channel = u32(depth) - tap * args.pitch;
    let values = load_a(u32(image), min(y, args.size_y - 1), min(x, args.size_x - 1), u32(group), min(channel, args.channels - A_LANES));
    return Taken(values, (y < args.size_y) & (x < args.size_x) & (channel < args.channels));
}
