// Stages a tile with the halo of one piece of the window, as PIECE_A x PIECE_B planes of TALL rows of PITCH packs of
// four pixels. A row starts SHIFT pixels early, at a multiple of four, so that a pack is one load.
//
// Prelude: the port `load`, of LANES; `before()`, `modes()` and `args.fill`; `enter`, from a `Pixel` to the T that is
// staged; `put`, which keeps a pack.

// The packs that the windows of one pack cover.
const SPAN = (SHIFT + PIECE_X + 6) / 4;
const PITCH = ACROSS + SPAN - 1;
const TALL = HEIGHT + PIECE_Y - 1;
const PACKS = PIECE_A * PIECE_B * TALL * PITCH;

// A thread has at most twelve loads in flight.
const TURNS = (PACKS + THREADS - 1) / THREADS;
const BATCHES = (TURNS + 11) / 12;
const BATCH = (TURNS + BATCHES - 1) / BATCHES;

fn load_at(place: vec4<i32>) -> array<Pixel, LANES> {
    return load(u32(place[0]), u32(place[1]), u32(place[2]), u32(place[3]));
}

// The pixel at any place, inside the image or not.
fn fetch(place: vec4<i32>) -> T {
    var at = vec4(
        resolve(place[0], shape()[0], modes()[0]),
        resolve(place[1], shape()[1], modes()[1]),
        resolve(place[2], shape()[2], modes()[2]),
        resolve(place[3], shape()[3], modes()[3]));
    var pixel = args.fill;
    if (at[0] | at[1] | at[2] | at[3]) >= 0 {
        let own = u32(at[3]) % LANES;
        at[3] -= i32(own);
        let pixels = load_at(at);
        for (var lane = 0u; lane < LANES; lane++) { pixel = select(pixel, pixels[lane], lane == own); }
    }
    return enter(pixel);
}

fn offset_of(pack: u32) -> vec4<i32> {
    let row = pack / PITCH;
    return vec4<i32>(vec4(row / (TALL * PIECE_B) % PIECE_A, row / TALL % PIECE_B, row % TALL, pack % PITCH * 4));
}

// Whether the box from `first` to `last` is inside the image.
fn is_inside(first: vec4<i32>, last: vec4<i32>) -> bool { return all(first >= vec4(0)) && all(last < shape()); }

// `start` is where the piece starts for the tile's first result. A barrier must follow.
fn stage(start: vec4<i32>, thread: u32) {
    let first = start - vec4(0, 0, 0, SHIFT);
    let last = shape() - vec4(1, 1, 1, LANES);
    // No branch comes between these loads: a pack outside the image gets the nearest inside.
    for (var batch = 0u; batch < BATCHES + args.zero * u32(BATCHES > 1); batch++) {
        var packs: array<array<Pixel, 4>, BATCH>;
        for (var turn = 0u; turn < BATCH; turn++) {
            let place = first + offset_of(min((batch * BATCH + turn) * THREADS + thread, PACKS - 1));
            for (var part = 0u; part < 4; part += LANES) {
                let pixels = load_at(clamp(moved(place, 0, part), vec4(0), last));
                for (var lane = 0u; lane < LANES; lane++) { packs[turn][part + lane] = pixels[lane]; }
            }
        }
        for (var turn = 0u; turn < BATCH; turn++) {
            let pack = (batch * BATCH + turn) * THREADS + thread;
            let pixels = packs[turn];
            if pack < PACKS { put(pack, vec4(enter(pixels[0]), enter(pixels[1]), enter(pixels[2]), enter(pixels[3]))); }
        }
    }
    if is_inside(first, moved(first + offset_of(PACKS - 1), 0, 3)) { return; }
    // Then each thread mends its own packs.
    for (var pack = thread; pack < PACKS + args.zero; pack += THREADS) {
        let place = first + offset_of(pack);
        if !is_inside(place, moved(place, 0, 3)) {
            put(pack, vec4(fetch(place), fetch(moved(place, 0, 1)), fetch(moved(place, 0, 2)), fetch(moved(place, 0, 3))));
        }
    }
}
