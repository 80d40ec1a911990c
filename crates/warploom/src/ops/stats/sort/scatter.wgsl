// One pass over long rows: moves each element to its place by the digit at `args.shift`. A workgroup owns a part of a
// row. It orders each tile of that first, so that neighbouring threads write to neighbouring places.
//
// Prelude: tile.wgsl; the ports `load`, `store`, `load_index` and `store_index`, of which the last two matter only with
// INDICES; and `load_start`, over [rows, DIGITS, parts]: where a part's elements with a digit go in their row.

// For each digit, how far its elements are from their places in the tile.
var<workgroup> leaps: array<u32, DIGITS>;

fn digit_in(value: T) -> u32 { return digit_of(key_of(value), args.shift, DIGITS); }

fn run(group: Index, thread: u32) {
    let row = group / args.parts;
    let part = group % args.parts;
    let base = row * args.length;
    let end = min((part + 1) * args.span, args.length);
    var start = load_start((row * DIGITS + Index(thread)) * args.parts + part)[0];
    for (var first = part * args.span; first < end; first += TILE) {
        // Past the end, an item has the last digit, and so stays there.
        let last = u32(min(end - first, TILE)) - 1;
        var values: array<T, ITEMS>;
        var places: array<u32, ITEMS>;
        for (var item = 0u; item < ITEMS; item++) {
            values[item] = load(base + first + Index(min(origin_of(thread, item), last)))[0];
        }
        for (var item = 0u; item < ITEMS; item++) {
            places[item] = select(DIGITS - 1u, digit_in(values[item]), origin_of(thread, item) <= last);
        }
        let own = find_places(&places, thread);
        leaps[thread] = start - own.x;
        start += own.y;

        var indices: array<u32, ITEMS>;
        for (var item = 0u; item < ITEMS; item++) {
            put_value(places[item], values[item]);
            indices[item] = load_index(base + first + Index(min(origin_of(thread, item), last)))[0];
        }
        workgroupBarrier();
        var goals: array<u32, ITEMS>;
        for (var item = 0u; item < ITEMS; item++) {
            let place = item * THREADS + thread;
            let value = value_at(place);
            goals[item] = leaps[digit_in(value)] + place;
            if place <= last { store(base + Index(goals[item]), array(value)); }
        }
        workgroupBarrier();
        if INDICES != 0 {
            for (var item = 0u; item < ITEMS; item++) { atomicStore(&cells[places[item]], indices[item]); }
            workgroupBarrier();
            for (var item = 0u; item < ITEMS; item++) {
                let place = item * THREADS + thread;
                if place <= last { store_index(base + Index(goals[item]), array(Position(atomicLoad(&cells[place])))); }
            }
            workgroupBarrier();
        }
    }
}
