// Copies images to rows of `new_width` pixels with `cell` channels each. A thread owns LANES values, in runs of RUN
// channels of a pixel.
//
// Prelude: the ports `load`, over [images, height, width, channels], and `store`.

fn run(group: Index, thread: u32) {
    let first = (group * THREADS + Index(thread)) * LANES;
    if first >= args.count { return; }
    let pixel = first / args.cell;
    let row = pixel / args.new_width;
    let image = row / args.height;
    var pack: array<T, LANES>;
    for (var lane = 0u; lane < LANES; lane++) {
        // What is before the row wraps to past it.
        let x = u32(pixel - row * args.new_width) + lane / RUN - args.before;
        let channel = u32(first - pixel * args.cell) + lane % RUN;
        let value = load(u32(image), u32(row - image * args.height), min(x, args.width - 1), min(channel, args.channels - 1));
        pack[lane] = select(T(0), value[0], (x < args.width) & (channel < args.channels));
    }
    store(first, pack);
}
