// A workgroup's tile: HEIGHT rows, which all read one head of keys, over one split of the keys that they see, and for
// VALUES columns of the result. Rows go through the `args.group` heads that share the keys, and then to the next query.
//
// A split stores its sums as they are. Each row of those is followed by a pack of its greatest score, and one of the
// total of its weights.
//
// Prelude: that of sight.wgsl; SPLIT; `Run`, a vector of RUN values; the ports `load_q` and `store`, whose LANES
// divide RUN and both depths; and among the arguments the sizes, and the steps of the store.

// A split has a multiple of this many keys.
const GRANULE = 16;

struct Tile {
    // Of the store: a batch, of one split.
    layer: u32,
    batch: u32,
    key_head: u32,
    top: u32,
    left: u32,
    // The batch's keys, and the tile's part of them.
    count: i32,
    first: i32,
    end: i32,
}

struct Row {
    head: u32,
    query: u32,
    // The keys that it sees within the tile.
    first: i32,
    end: i32,
}

fn row_count() -> u32 { return args.group * args.queries; }

// The lowest tiles of a head come first, since under a causal mask they take longest.
fn tile_of(number: u32) -> Tile {
    let down = (row_count() + HEIGHT - 1) / HEIGHT;
    let across = (args.value_depth + VALUES - 1) / VALUES;
    let split = number % args.splits;
    let part = number / args.splits;
    let top = (down - 1 - part / across % down) * HEIGHT;
    let matrix = part / across / down;
    let batch = matrix / args.key_heads;

    let count = key_count(batch);
    let start = first_key(top / args.group, count) & -MASK_LANES;
    let end = end_key((min(top + HEIGHT, row_count()) - 1) / args.group, count);
    let span = (u32(end - start) + args.splits * GRANULE - 1) / (args.splits * GRANULE) * GRANULE;
    let first = min(start + i32(split * span), end);
    return Tile(
        split * args.batches + batch, batch, matrix % args.key_heads, top, part % across * VALUES,
        count, first, min(first + i32(span), end));
}

// Past the last row it repeats that.
fn row_of(tile: Tile, row: u32) -> Row {
    let packed = min(tile.top + row, row_count() - 1);
    let query = packed / args.group;
    let first = max(first_key(query, tile.count), tile.first);
    return Row(tile.key_head * args.group + packed % args.group, query, first, min(end_key(query, tile.count), tile.end));
}

// Past the depth it has zeros.
fn query_run(tile: Tile, row: Row, column: u32) -> Run {
    var values: Run;
    for (var at = 0u; at < RUN; at += LANES) {
        let pack = load_q(tile.batch, row.head, row.query, min(column + at, args.depth - LANES));
        for (var lane = 0u; lane < LANES; lane++) { values[at + lane] = select(T(0), pack[lane], column + at < args.depth); }
    }
    return values;
}

fn stored_at(tile: Tile, row: u32) -> Index {
    let place = row_of(tile, row);
    return Index(tile.layer) * args.layer_step + Index(place.head) * args.head_step + Index(place.query) * args.query_step;
}

// `column` counts from the tile's left.
fn store_run(tile: Tile, row: u32, column: u32, values: Run) {
    let place = stored_at(tile, row);
    for (var at = 0u; at < RUN; at += LANES) {
        var pack: array<T, LANES>;
        for (var lane = 0u; lane < LANES; lane++) { pack[lane] = values[at + lane]; }
        if tile.top + row < row_count() && tile.left + column + at < args.value_depth {
            store(place + Index(tile.left + column + at), pack);
        }
    }
}

// Ends a row's tally, and gives what its sums must be multiplied by.
fn close_row(tile: Tile, row: u32, greatest: T, total: T, stores: bool) -> T {
    if SPLIT == 0 { return select(wl_divide_T(1, total), T(0), wl_iszero_T(total)); }
    let place = stored_at(tile, row);
    for (var at = 0u; at < 2; at++) {
        var pack: array<T, LANES>;
        for (var lane = 0u; lane < LANES; lane++) { pack[lane] = select(greatest, total, at == 1); }
        if stores && tile.top + row < row_count() && tile.left == 0 {
            store(place + Index(args.value_depth + at * LANES), pack);
        }
    }
    return T(1);
}
