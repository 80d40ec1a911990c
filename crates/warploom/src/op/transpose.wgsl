// Loads [batch, rows, columns] and stores [batch, columns, rows]. A workgroup owns a TILE x TILE
// square, which it turns in shared memory so that both sides move whole lines. A thread owns packs
// of LANES elements along a line.
//
// Prelude: the ports `load` and `store`; `args.rows` and `args.columns`, multiples of LANES.

const PACKS = TILE / LANES;
const LINES = THREADS / PACKS;

// One element of padding puts a column's elements in different banks.
var<workgroup> tile: array<array<T, TILE + 1>, TILE>;

fn run(group: Index, thread: u32) {
    let across = (args.columns + TILE - 1) / TILE;
    let down = (args.rows + TILE - 1) / TILE;
    let base = group / (across * down) * args.rows * args.columns;
    let top = group % down * TILE;
    let left = group / down % across * TILE;
    let along = thread % PACKS * LANES;

    // Loads past an edge repeat the edge, which keeps them free of branches and so in flight together.
    var packs: array<array<T, LANES>, TILE / LINES>;
    let column = min(left + Index(along), args.columns - LANES);
    for (var step = 0u; step < TILE / LINES; step++) {
        let row = min(top + Index(step * LINES + thread / PACKS), args.rows - 1);
        packs[step] = load(base + row * args.columns + column);
    }
    for (var step = 0u; step < TILE / LINES; step++) {
        for (var lane = 0u; lane < LANES; lane++) {
            tile[step * LINES + thread / PACKS][along + lane] = packs[step][lane];
        }
    }
    workgroupBarrier();

    for (var step = 0u; step < TILE / LINES; step++) {
        let line = step * LINES + thread / PACKS;
        var pack: array<T, LANES>;
        for (var lane = 0u; lane < LANES; lane++) {
            pack[lane] = tile[along + lane][line];
        }
        // PoCL 3.1 loses this test if a long store stays in a loop that every thread runs to the end.
        if left + Index(line) >= args.columns || top + Index(along) >= args.rows {
            break;
        }
        store(base + (left + Index(line)) * args.rows + top + Index(along), pack);
    }
}
