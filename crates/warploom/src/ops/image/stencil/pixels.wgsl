// For a kernel that works on single pixels: its tile, if it is STAGED. If not, the pixels are read where they lie.
//
// Prelude: `window()`.

var<workgroup> tile: array<T, 4 * PACKS * STAGED + 1 - STAGED>;

fn put(pack: u32, values: vec4<T>) {
    for (var lane = 0u; lane < 4 * STAGED; lane++) { tile[4 * pack + lane] = values[lane]; }
}

fn stage_window(corner: vec4<i32>, thread: u32) {
    if STAGED == 1 {
        stage(corner - before(), thread);
        workgroupBarrier();
    }
}

// The window's sizes, which are constants if it is staged.
fn extent() -> vec4<u32> { return select(vec4<u32>(window()), vec4<u32>(PIECE_A, PIECE_B, PIECE_Y, PIECE_X), STAGED == 1); }

// The pixel that lies so far from the start of the window of the tile's first result.
fn pixel(corner: vec4<i32>, a: u32, b: u32, y: u32, x: u32) -> T {
    if STAGED == 1 { return tile[((a * PIECE_B + b) * TALL + y) * (4 * PITCH) + SHIFT + x]; }
    return fetch(corner - before() + vec4<i32>(vec4(a, b, y, x)));
}
