// Which keys a query sees, and what the mask makes of a score. Every kernel has this, those in CUDA C too.
//
// Prelude: MASK, one of the following; the ports `load_mask` and `load_length`; `args.queries`, `args.keys` and
// `args.scale`; and `args.behind` and `args.ahead`, how far a query sees from its own place among the keys.

const UNMASKED = 0;
const BOOLEAN = 1;
const ADDITIVE = 2;

// The score of a key that is not seen.
fn hidden() -> T { return wl_settled_T(wl_lowest_T()); }

// The lengths come clipped, but the tuner may put noise in their place.
fn key_count(batch: u32) -> i32 { return clamp(load_length(batch)[0], 0, i32(args.keys)); }

// The last query has the place of the last key.
fn place_of(query: u32, count: i32) -> i32 { return i32(query) + count - i32(args.queries); }

fn first_key(query: u32, count: i32) -> i32 { return clamp(place_of(query, count) - i32(args.behind), 0, count); }

fn end_key(query: u32, count: i32) -> i32 { return clamp(place_of(query, count) + i32(args.ahead) + 1, 0, count); }

fn biased(product: T, batch: u32, head: u32, query: u32, key: u32) -> T {
    let score = product * args.scale;
    if MASK == UNMASKED { return score; }
    let entry = T(load_mask(batch, head, query, key)[0]);
    if MASK == BOOLEAN { return select(hidden(), score, entry != 0); }
    return score + entry;
}
