// Labelling works on words of 32 pixels in a row. A run is a stretch of pixels in one word that touch. Its number is 32
// times its word plus its place among the word's runs, so numbers are in the order of the pixels.
//
// The scratch holds, in arrays of `args.words`: the pixels; which runs are roots; how many roots come before the word in
// its workgroup; and each run's parent, by its place. Then come the roots before each workgroup.
//
// Prelude: `args.words` and `args.row_words`; `args.apart`, which is set if neighbours in a row do not touch.

const PIXELS = 0;
const ROOTS = 1;
const EARLIER = 2;
const PARENTS = 3;

fn cell(table: u32, word: u32) -> Index { return Index(table) * Index(args.words) + Index(word); }

fn parent_of(number: u32) -> Index { return cell(PARENTS + number % 32, number / 32); }

fn total_of(group: u32) -> Index { return cell(PARENTS + 16 + 16 * args.apart, group); }

fn peek(at: Index) -> u32 { return atomicLoad(&scratch[at]); }

fn poke(at: Index, value: u32) { atomicStore(&scratch[at], value); }

// The first pixel of each run.
fn starts(pixels: u32) -> u32 { return pixels & ~select(pixels << 1, 0u, args.apart == 1); }

fn run_at(word: u32, pixels: u32, bit: u32) -> u32 { return 32 * word + countOneBits(starts(pixels) << (31 - bit)) - 1; }

// A parent has a lower number than its child, so a root is the first run of its object. The way is halved while it is
// walked, by an atomic minimum, which undoes no other thread's work.
fn root_of(number: u32) -> u32 {
    var own = number;
    var parent = peek(parent_of(own));
    while parent != own {
        let next = peek(parent_of(parent));
        if next != parent { atomicMin(&scratch[parent_of(own)], next); }
        own = parent;
        parent = next;
    }
    return own;
}
