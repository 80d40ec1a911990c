// Sorts short rows. A workgroup owns `args.together` of them, which fit a tile. It makes `args.passes` over them, by
// the digits from `args.shift` up to `args.top`, and then by their rows.
//
// Prelude: tile.wgsl, and the ports `load`, `store` and `store_index`, over [args.rows, args.length].

fn run(group: Index, thread: u32) {
    let length = u32(args.length);
    let base = group * args.together * args.length;
    // Past the end, an item has the last digit, and so stays there.
    let last = u32(min(args.together, args.rows - group * args.together)) * length - 1;
    var values: array<T, ITEMS>;
    var origins: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        origins[item] = origin_of(thread, item);
        values[item] = load(base + Index(min(origins[item], last)))[0];
    }
    for (var turn = 0u; turn < args.passes; turn++) {
        let shift = args.shift + turn * countTrailingZeros(u32(DIGITS));
        var places: array<u32, ITEMS>;
        for (var item = 0u; item < ITEMS; item++) {
            let by_value = digit_of(key_of(values[item]), min(shift, args.top), DIGITS);
            let digit = select(origins[item] / length, by_value, shift <= args.top);
            places[item] = select(DIGITS - 1u, digit, origin_of(thread, item) <= last);
        }
        _ = find_places(&places, thread);
        for (var item = 0u; item < ITEMS; item++) { put_value(places[item], values[item]); }
        workgroupBarrier();
        for (var item = 0u; item < ITEMS; item++) { values[item] = value_at(origin_of(thread, item)); }
        workgroupBarrier();
        for (var item = 0u; item < ITEMS; item++) { atomicStore(&cells[places[item]], origins[item]); }
        workgroupBarrier();
        for (var item = 0u; item < ITEMS; item++) { origins[item] = atomicLoad(&cells[origin_of(thread, item)]); }
        workgroupBarrier();
    }
    for (var item = 0u; item < ITEMS; item++) {
        let place = origin_of(thread, item);
        if place <= last {
            store(base + Index(place), array(values[item]));
            store_index(base + Index(place), array(Position(origins[item] % length)));
        }
    }
}
