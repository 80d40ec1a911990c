// How a workgroup that owns a HEIGHT x WIDTH tile of the result brings in its operands, DEPTH values of k at a time.
//
// Prelude: `take_a`, the port `load_b`, and the product's sizes. An operand that is DEEP comes with k as its
// last axis, and any other with k before its last. The lanes of a port divide its last axis, and DEPTH divides k
// unless RAGGED. The kernel defines `put_a` and `put_b`, which write a value in shared memory, at a place along
// the tile's side and along k. With TRIANGLE, tiles are square, and there are none below the diagonal.

const A_PACKS = HEIGHT * DEPTH / (THREADS * A_LANES);
const B_PACKS = WIDTH * DEPTH / (THREADS * B_LANES);

struct Tile {
    layer: Index,
    batch: Index,
    top: Index,
    left: Index,
    // Its part of k.
    first: Index,
    end: Index,
}

// A row of an upper triangle, and the one as far from its bottom, have one place more than its side between them.
fn in_triangle(number: Index, side: Index) -> vec2<Index> {
    let row = number / (side + 1);
    let along = number % (side + 1);
    return select(vec2(side - 1 - row, along - 1), vec2(row, row + along), row + along < side);
}

// Tiles are numbered down each column of a band, so that those that run together share their operands.
fn tile_of(group: Index) -> Tile {
    const BAND = 8;
    let across = (args.n + WIDTH - 1) / WIDTH;
    let down = (args.m + HEIGHT - 1) / HEIGHT;
    let tiles = select(across * down, down * (down + 1) / 2, TRIANGLE != 0);
    let layer = group / tiles;
    let number = group % tiles;
    let above = number / (BAND * across) * BAND;
    let rest = number - above * across;
    let rows = min(BAND, down - above);
    let place = select(vec2(above + rest % rows, rest / rows), in_triangle(number, down), TRIANGLE != 0);
    let first = layer / args.batch * args.span;
    return Tile(layer, layer % args.batch, place.x * HEIGHT, place.y * WIDTH, first, min(first + args.span, args.k));
}

// Where a thread's pack starts in a tile: along its side, and along k.
fn corner(thread: u32, pack: u32, side: u32, lanes: u32, deep: bool) -> vec2<u32> {
    let element = (pack * THREADS + thread) * lanes;
    return select(vec2(element % side, element / side), vec2(element / DEPTH, element % DEPTH), deep);
}

// A pack's position in its operand. Past an edge it repeats the edge, so that no load has a branch.
fn position(batch: Index, along: Index, depth: Index, side: Index, lanes: Index, deep: bool) -> Index {
    let within = select(
        min(depth, args.k - 1) * side + min(along, side - lanes),
        min(along, side - 1) * args.k + min(depth, args.k - lanes),
        deep);
    return batch * side * args.k + within;
}

// A pack of A, which stands for zeros unless it is there. That is applied only as it lands, so nothing waits for a load.
struct Taken {
    values: array<T, A_LANES>,
    is_there: bool,
}

struct Fetched {
    a: array<Taken, A_PACKS>,
    b: array<array<T, B_LANES>, B_PACKS>,
}

fn fetch(thread: u32, tile: Tile, depth: Index) -> Fetched {
    var fetched: Fetched;
    for (var pack = 0u; pack < A_PACKS; pack++) {
        let at = vec2<Index>(corner(thread, pack, HEIGHT, A_LANES, A_DEEP != 0));
        fetched.a[pack] = take_a(tile.batch, tile.top + at.x, depth + at.y);
    }
    for (var pack = 0u; pack < B_PACKS; pack++) {
        let at = vec2<Index>(corner(thread, pack, WIDTH, B_LANES, B_DEEP != 0));
        fetched.b[pack] = load_b(position(tile.batch, tile.left + at.x, depth + at.y, args.n, B_LANES, B_DEEP != 0));
    }
    return fetched;
}

// Past the end of k, both operands get zeros.
fn land(thread: u32, depth: Index, fetched: ptr<function, Fetched>) {
    for (var pack = 0u; pack < A_PACKS; pack++) {
        let at = corner(thread, pack, HEIGHT, A_LANES, A_DEEP != 0);
        let counts = fetched.a[pack].is_there & (RAGGED == 0 || depth + Index(at.y) < args.k);
        for (var lane = 0u; lane < A_LANES; lane++) {
            let value = select(T(0), fetched.a[pack].values[lane], counts);
            put_a(at + select(vec2(lane, 0), vec2(0, lane), A_DEEP != 0), value);
        }
    }
    for (var pack = 0u; pack < B_PACKS; pack++) {
        let at = corner(thread, pack, WIDTH, B_LANES, B_DEEP != 0);
        for (var lane = 0u; lane < B_LANES; lane++) {
            let value = select(T(0), fetched.b[pack][lane], RAGGED == 0 || depth + Index(at.y) < args.k);
            put_b(at + select(vec2(lane, 0), vec2(0, lane), B_DEEP != 0), value);
        }
    }
}
