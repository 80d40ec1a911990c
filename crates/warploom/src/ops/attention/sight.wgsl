// Which keys a query sees, and what the mask makes of a score. Every kernel has this, those in CUDA C too.
//
// Prelude: MASK, one of the following; the ports `load_mask`, of MASK_LANES, and `load_length`; `args.queries`,
// `args.keys` and `args.scale`; and `args.behind` and `args.ahead`, how far a query sees from its place among the keys.

const UNMASKED = 0;
const BOOLEAN = 1;
const ADDITIVE = 2;

// The score of a key that is not seen.
fn hidden() -> T { return wl_settled_T(wl_lowest_T()); }

fn key_count(batch: u32) -> i32 { return load_length(batch)[0]; }

// The last query has the place of the last key.
fn place_of(query: u32, count: i32) -> i32 { return i32(query) + count - i32(args.queries); }

fn first_key(query: u32, count: i32) -> i32 { return clamp(place_of(query, count) - i32(args.behind), 0, count); }

fn end_key(query: u32, count: i32) -> i32 { return clamp(place_of(query, count) + i32(args.ahead) + 1, 0, count); }

fn with_entry(product: T, entry: T) -> T {
    let score = product * args.scale;
    if MASK == UNMASKED { return score; }
    if MASK == BOOLEAN { return select(hidden(), score, entry != 0); }
    return score + entry;
}

// A product as a score. A key that does not exist gets the entry of one that does.
fn biased(product: T, batch: u32, head: u32, query: u32, key: i32) -> T {
    return with_entry(product, T(load_mask(batch, head, query, u32(clamp(key, 0, i32(args.keys) - 1)))[0]));
}

// Of two neighbouring keys. With four MASK_LANES the first is even, and one load serves both.
fn biased_pair(products: vec2<T>, batch: u32, head: u32, query: u32, key: i32) -> vec2<T> {
    if MASK_LANES == 1 {
        return vec2(biased(products.x, batch, head, query, key), biased(products.y, batch, head, query, key + 1));
    }
    let pack = load_mask(batch, head, query, u32(clamp(key & -4, 0, i32(args.keys) - 4)));
    let low = vec2(T(pack[0]), T(pack[1 % MASK_LANES]));
    let entries = select(low, vec2(T(pack[2 % MASK_LANES]), T(pack[3 % MASK_LANES])), (key & 2) != 0);
    return vec2(with_entry(products.x, entries.x), with_entry(products.y, entries.y));
}
