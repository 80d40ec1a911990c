// Attention for so few rows that reading the keys and values is all that it costs, so those go straight to registers.
// A TEAM of threads takes KEYS keys of a step, and each of its members RUNS of their columns.
//
// Prelude: that of softmax.wgsl. VALUES also covers the depth of the keys.

const TEAMS = THREADS / TEAM;
const KEYS = WIDTH / TEAMS;
const RUNS = VALUES / RUN / TEAM;
const PITCH = TEAM + 1;

// Each member's part of each product, and in the end each team's sums for a row.
var<workgroup> parts: array<T, max(WIDTH * HEIGHT * PITCH, TEAMS * VALUES)>;
var<workgroup> weights: array<T, WIDTH * HEIGHT>;

fn product(row: u32, column: u32) -> T {
    var sum = T(0);
    for (var member = 0u; member < TEAM; member++) { sum += parts[(column * HEIGHT + row) * PITCH + member]; }
    return sum;
}

fn put_weight(row: u32, column: u32, weight: T) { weights[column * HEIGHT + row] = weight; }

fn column_of(thread: u32, at: u32) -> u32 { return (at * TEAM + thread % TEAM) * RUN; }

fn run(group: Index, thread: u32) {
    let tile = tile_of(u32(group));
    let team = thread / TEAM;
    var tally = open_tally(thread, tile);
    var queries: array<array<Run, RUNS>, HEIGHT>;
    for (var i = 0u; i < HEIGHT; i++) {
        for (var j = 0u; j < RUNS; j++) { queries[i][j] = query_run(tile, row_of(tile, i), column_of(thread, j)); }
    }

    var sums: array<array<Run, RUNS>, HEIGHT>;
    for (var start = tile.first; start < tile.end; start += WIDTH) {
        var keys: array<array<Run, RUNS>, KEYS>;
        var values: array<array<Run, RUNS>, KEYS>;
        for (var k = 0u; k < KEYS; k++) {
            for (var j = 0u; j < RUNS; j++) {
                keys[k][j] = key_run(tile, start + i32(k * TEAMS + team), column_of(thread, j));
                values[k][j] = value_run(tile, start + i32(k * TEAMS + team), column_of(thread, j));
            }
        }
        for (var k = 0u; k < KEYS; k++) {
            for (var i = 0u; i < HEIGHT; i++) {
                var part = T(0);
                for (var j = 0u; j < RUNS; j++) {
                    for (var lane = 0u; lane < RUN; lane++) { part += queries[i][j][lane] * keys[k][j][lane]; }
                }
                parts[((k * TEAMS + team) * HEIGHT + i) * PITCH + thread % TEAM] = part;
            }
        }
        workgroupBarrier();
        weigh(thread, tile, start, &tally);
        workgroupBarrier();
        for (var i = 0u; i < HEIGHT; i++) {
            for (var j = 0u; j < RUNS; j++) {
                sums[i][j] *= factors[i];
                for (var k = 0u; k < KEYS; k++) { sums[i][j] += weights[(k * TEAMS + team) * HEIGHT + i] * values[k][j]; }
            }
        }
    }

    close_tally(thread, tile, tally);
    for (var i = 0u; i < HEIGHT; i++) {
        for (var j = 0u; j < RUNS; j++) {
            for (var lane = 0u; lane < RUN; lane++) { parts[team * VALUES + column_of(thread, j) + lane] = sums[i][j][lane]; }
        }
        workgroupBarrier();
        if thread < VALUES / RUN { store_run(tile, i, thread * RUN, across_teams(thread * RUN) * factors[i]); }
        workgroupBarrier();
    }
}

fn across_teams(column: u32) -> Run {
    var sum: Run;
    for (var team = 0u; team < TEAMS; team++) {
        for (var lane = 0u; lane < RUN; lane++) { sum[lane] += parts[team * VALUES + column + lane]; }
    }
    return sum;
}
