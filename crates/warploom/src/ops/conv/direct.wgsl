// Folds windows, each channel by itself. A thread owns LANES channels of TALL x WIDE windows, and neighbouring threads
// neighbouring channels. It takes DOWN x ACROSS taps of each window at a time, and loads each pixel under those once.
// Windows that overlap start STEP_Y rows and STEP_X columns apart among what it loads; others follow each other there.
//
// Prelude: the ports `load` and `store`, over [images, height, width, channels]; what sweep.rs defines; `args.fill`; and
// the functions `weights`, `fold` and `finish`.

const ROWS = (TALL - 1) * STEP_Y + DOWN;
const COLUMNS = (WIDE - 1) * STEP_X + ACROSS;

// How far the i-th pixel that is loaded along an axis lies from the first.
fn further(i: u32, step: u32, stride: u32) -> u32 { return i / step * stride + i % step; }

// What is before the image wraps to past it.
fn pixel(image: Index, y: u32, x: u32, channel: Index) -> array<T, LANES> {
    let row = image * Index(args.size_y) + Index(min(y, args.size_y - 1));
    var pack = load((row * Index(args.size_x) + Index(min(x, args.size_x - 1))) * args.channels + channel);
    for (var lane = 0u; lane < LANES; lane++) { pack[lane] = select(args.fill, pack[lane], (y < args.size_y) & (x < args.size_x)); }
    return pack;
}

// Folds a row of pixels into a row of windows, under one row of their taps.
fn fold_row(before: array<array<T, LANES>, WIDE>, row: array<array<T, LANES>, COLUMNS>, taps: array<array<T, LANES>, ACROSS>) -> array<array<T, LANES>, WIDE> {
    var after = before;
    for (var j = 0u; j < WIDE; j++) {
        for (var across = 0u; across < ACROSS; across++) {
            for (var lane = 0u; lane < LANES; lane++) {
                after[j][lane] = fold(after[j][lane], row[j * STEP_X + across][lane], taps[across][lane]);
            }
        }
    }
    return after;
}

fn run(group: Index, thread: u32) {
    let number = group * THREADS + Index(thread);
    if number >= args.count { return; }
    let tile = number / (args.channels / LANES);
    let band = tile / args.tiles_x;
    let image = band / args.tiles_y;
    let channel = number * LANES - tile * args.channels;
    let first = vec2(u32(band - image * args.tiles_y) * TALL, u32(tile - band * args.tiles_x) * WIDE);
    let corner = first * vec2(args.stride_y, args.stride_x) - vec2(args.before_y, args.before_x);

    var results: array<array<array<T, LANES>, WIDE>, TALL>;
    for (var i = 0u; i < TALL * WIDE; i++) {
        for (var lane = 0u; lane < LANES; lane++) { results[i / WIDE][i % WIDE][lane] = args.fill; }
    }
    for (var top = 0u; top < args.taps_y; top += DOWN) {
        for (var left = 0u; left < args.taps_x; left += ACROSS) {
            var taps: array<array<array<T, LANES>, ACROSS>, DOWN>;
            for (var i = 0u; i < DOWN * ACROSS; i++) { taps[i / ACROSS][i % ACROSS] = weights(top + i / ACROSS, left + i % ACROSS, channel); }
            for (var i = 0u; i < ROWS; i++) {
                let y = corner.x + top * args.dilation_y + further(i, STEP_Y, args.stride_y);
                var row: array<array<T, LANES>, COLUMNS>;
                for (var j = 0u; j < COLUMNS; j++) {
                    row[j] = pixel(image, y, corner.y + left * args.dilation_x + further(j, STEP_X, args.stride_x), channel);
                }
                for (var window = 0u; window < TALL; window++) {
                    // It wraps for the windows that start below.
                    let down = i - window * STEP_Y;
                    if down < DOWN { results[window] = fold_row(results[window], row, taps[down]); }
                }
            }
        }
    }

    for (var i = 0u; i < TALL * WIDE; i++) {
        let at = first + vec2(i / WIDE, i % WIDE);
        if (at.x < args.count_y) & (at.y < args.count_x) {
            let row = image * Index(args.count_y) + Index(at.x);
            store((row * Index(args.count_x) + Index(at.y)) * args.channels + channel, finish(results[i / WIDE][i % WIDE], at));
        }
    }
}
