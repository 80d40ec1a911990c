// One pass over long rows: moves each element to its place by the digit at `args.shift`. A workgroup owns a tile. It
// orders that first, so that neighbouring threads write to neighbouring places. Neighbouring tiles finish each other's
// lines of memory while those are in the cache, which is why a workgroup does not go on to a second one.
//
// Prelude: tile.wgsl; the ports `load`, `store`, `load_index` and `store_index`, of which the last two matter only with
// INDICES; `load_start`, the running sum of the counts of count.wgsl, and `load_earlier`. A part has `args.each` tiles.

// For each digit, how far its elements are from their places in the tile.
var<workgroup> leaps: array<u32, DIGITS>;

fn digit_in(value: T) -> u32 { return digit_of(key_of(value), args.shift, DIGITS); }

fn run(group: Index, thread: u32) {
    let row = group / args.tiles;
    let tile = group % args.tiles;
    let base = row * args.length;
    let first = base + tile * TILE;
    // Past the end, an item has the last digit, and so stays there.
    let last = u32(min(args.length - tile * TILE, TILE)) - 1;
    var values: array<T, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        values[item] = load(first + Index(min(origin_of(thread, item), last)))[0];
    }
    let start = load_start((row * DIGITS + Index(thread)) * args.parts + tile / args.each)[0]
        + load_earlier(group * DIGITS + Index(thread))[0];
    var places: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        places[item] = select(DIGITS - 1u, digit_in(values[item]), origin_of(thread, item) <= last);
    }
    leaps[thread] = start - find_places(&places, thread);

    var indices: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        put_value(places[item], values[item]);
        indices[item] = load_index(first + Index(min(origin_of(thread, item), last)))[0];
    }
    workgroupBarrier();
    var goals: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        let place = item * THREADS + thread;
        let value = value_at(place);
        goals[item] = leaps[digit_in(value)] + place;
        if place <= last { store(base + Index(goals[item]), array(value)); }
    }
    if INDICES == 0 { return; }
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) { atomicStore(&cells[places[item]], indices[item]); }
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        let place = item * THREADS + thread;
        let index = Position(atomicLoad(&cells[place]));
        if place <= last { store_index(base + Index(goals[item]), array(index)); }
    }
}
