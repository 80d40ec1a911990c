// Finds a rank among 8-bit pixels in a box. A thread owns a column of the tile, and a histogram that it slides down: a row
// of the window leaves, another enters, and the rank moves by the few bins that this takes.
//
// Prelude: BITS, enough to count the window's pixels; `args.rank`; `args.least`, the key of the first bin.

const BINS_A_WORD = 32 / BITS;

// The pixels that are read together.
const RUN = min(PIECE_X, 16);

// Each thread's words are in a bank of their own.
var<workgroup> counts: array<u32, 256 / BINS_A_WORD * THREADS>;

fn word_of(bin: u32, thread: u32) -> u32 { return bin / BINS_A_WORD * THREADS + thread; }

fn count_of(bin: u32, thread: u32) -> u32 {
    return (counts[word_of(bin, thread)] >> (bin % BINS_A_WORD * BITS)) & (0xffffffffu >> (32 - BITS));
}

// Adds `change`, 1 or its negative, for each pixel in a row of the window. It gives the change below the bin `limit`.
fn tally(corner: vec4<i32>, row: u32, thread: u32, change: u32, limit: u32) -> u32 {
    var below = 0u;
    for (var a = 0u; a < extent()[0]; a++) {
        for (var b = 0u; b < extent()[1]; b++) {
            for (var first = 0u; first < extent()[3]; first += RUN) {
                var bins: array<u32, RUN>;
                for (var x = 0u; x < RUN; x++) {
                    bins[x] = u32(pixel(corner, a, b, row, thread + min(first + x, extent()[3] - 1)) - args.least);
                }
                for (var x = 0u; x < RUN; x++) {
                    if first + x < extent()[3] {
                        counts[word_of(bins[x], thread)] += change << (bins[x] % BINS_A_WORD * BITS);
                        below += u32(bins[x] < limit);
                    }
                }
            }
        }
    }
    return below * change;
}

fn run(group: Index, thread: u32) {
    let corner = corner_of(group);
    for (var word = thread; word < 256 / BINS_A_WORD * THREADS; word += THREADS) { counts[word] = 0; }
    stage_window(corner, thread);
    var bin = u32(pixel(corner, 0, 0, 0, thread) - args.least);
    var below = 0u;
    let lag = extent()[2] - 1;
    for (var row = 0u; row < lag + args.zero; row++) { below += tally(corner, row, thread, 1, bin); }
    for (var row = 0u; row < HEIGHT + args.zero; row++) {
        let place = moved(corner, row, thread);
        if !is_result(place) { break; }
        below += tally(corner, row + lag, thread, 1, bin);
        while below > args.rank {
            bin--;
            below -= count_of(bin, thread);
        }
        while below + count_of(bin, thread) <= args.rank {
            below += count_of(bin, thread);
            bin++;
        }
        store(position_of(place), array(leave(T(bin) + args.least)));
        below += tally(corner, row, thread, 0xffffffff, bin);
    }
}
