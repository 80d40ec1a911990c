// Runs a user's function on the window of each result. A thread takes one result at a time.
//
// Prelude: `gather`, which puts the pixels of a window in an array; `formula`, of that array.

fn enter(pixel: Pixel) -> T { return pixel; }

fn run(group: Index, thread: u32) {
    let corner = corner_of(group);
    stage_window(corner, thread);
    for (var own = thread; own < HEIGHT * TILE_WIDTH; own += THREADS) {
        let place = moved(corner, own / TILE_WIDTH, own % TILE_WIDTH);
        if is_result(place) {
            store(position_of(place), array(formula(gather(corner, own / TILE_WIDTH, own % TILE_WIDTH))));
        }
    }
}
