// Orders a tile by one digit, and keeps the order of equal ones. There are as many digits as threads. A crew of sixteen
// threads owns a stretch of the tile, and each of them ITEMS elements of it, sixteen apart.
//
// Prelude: keys.wgsl and before.wgsl.

const DIGITS = THREADS;
const TILE = THREADS * ITEMS;
const CREW = 16;
const CREWS = THREADS / CREW;

// First a word for each crew and digit, and then the elements on their way to their places.
var<workgroup> cells: array<atomic<u32>, max(CREWS * DIGITS, TILE * WORDS)>;

fn origin_of(thread: u32, item: u32) -> u32 { return (thread / CREW * ITEMS + item) * CREW + thread % CREW; }

fn cell_of(thread: u32, digit: u32) -> u32 { return thread / CREW * DIGITS + digit; }

// Turns each item's digit into its place in the tile, and frees the cells. Gives the first place of the digit that
// has the thread's number.
//
// A thread adds one to the low half of its digit's cell, and its own bit to the high half. So the change in that half
// tells which of its crew have the same digit, in whatever order they came.
fn find_places(items: ptr<function, array<u32, ITEMS>>, thread: u32) -> u32 {
    for (var crew = 0u; crew < CREWS; crew++) { atomicStore(&cells[crew * DIGITS + thread], 0u); }
    workgroupBarrier();
    let own_bit = 0x10000u << (thread % CREW);
    for (var item = 0u; item < ITEMS; item++) {
        let cell = cell_of(thread, items[item]);
        var before = 0u;
        if item > 0 {
            before = atomicLoad(&cells[cell]);
            workgroupBarrier();
        }
        atomicAdd(&cells[cell], own_bit + 1);
        workgroupBarrier();
        let ahead = countOneBits((atomicLoad(&cells[cell]) - before) & (own_bit - 0x10000));
        items[item] = (cell << 16) | ((before + ahead) & 0xffff);
    }

    var earlier: array<u32, CREWS + 1>;
    for (var crew = 0u; crew < CREWS; crew++) {
        earlier[crew + 1] = earlier[crew] + (atomicLoad(&cells[crew * DIGITS + thread]) & 0xffff);
    }
    let first = sum_before(earlier[CREWS], thread);
    for (var crew = 0u; crew < CREWS; crew++) { atomicStore(&cells[crew * DIGITS + thread], first + earlier[crew]); }
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        items[item] = atomicLoad(&cells[items[item] >> 16]) + (items[item] & 0xffff);
    }
    workgroupBarrier();
    return first;
}

fn put_value(place: u32, value: T) {
    for (var word = 0u; word < WORDS; word++) {
        atomicStore(&cells[word * TILE + place], u32(bitcast<Key>(value) >> (32 * word)));
    }
}

fn value_at(place: u32) -> T {
    var bits = Key(0);
    // By halves, since not every driver widens a word without its sign.
    for (var word = 0u; word < WORDS; word++) {
        let part = atomicLoad(&cells[word * TILE + place]);
        bits |= select((Key(part >> 16) << 16) | Key(part & 0xffff), Key(part), WORDS == 1) << (32 * word);
    }
    return bitcast<T>(bits);
}
