// The tile of a kernel that works on packs. A thread owns blocks of ROWS packs, one below the other.
//
// Prelude: the port `store`, of LANES; `leave`, from T to a `Pixel`.

const BLOCKS = HEIGHT / ROWS * ACROSS;

var<workgroup> tile: array<vec4<T>, PACKS>;

fn put(pack: u32, values: vec4<T>) { tile[pack] = values; }

// The pack at which a block's windows start.
fn start_of(block: u32) -> u32 { return block / ACROSS * ROWS * PITCH + block % ACROSS; }

fn store_block(corner: vec4<i32>, block: u32, results: array<vec4<T>, ROWS>) {
    for (var row = 0u; row < ROWS; row++) {
        for (var part = 0u; part < 4; part += LANES) {
            var pixels: array<Pixel, LANES>;
            for (var lane = 0u; lane < LANES; lane++) { pixels[lane] = leave(results[row][part + lane]); }
            let place = moved(corner, block / ACROSS * ROWS + row, block % ACROSS * 4 + part);
            if is_result(place) { store(position_of(place), pixels); }
        }
    }
}
