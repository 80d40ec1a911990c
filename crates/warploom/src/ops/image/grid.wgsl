// A workgroup owns a tile of TILE_HEIGHT x TILE_WIDTH results in one plane. A place is a vec4: two outer axes, the row
// and the column.
//
// Prelude: `shape()`; `args.stride_*`, of a result's position; `tiles()`, which counts the channels that lie together
// in memory, the tiles across, the tiles down, and the rest of the second axis.

// The place of a tile's first result. Channels take turns, so that the cache joins their parts of each line.
fn corner_of(group: Index) -> vec4<i32> {
    var digits: array<i32, 4>;
    var rest = group;
    for (var digit = 0u; digit < 4; digit++) {
        let count = Index(tiles()[digit]);
        if count > 1 {
            digits[digit] = i32(rest % count);
            rest /= count;
        }
    }
    return vec4(i32(rest), digits[0] + digits[3], digits[2] * TILE_HEIGHT, digits[1] * TILE_WIDTH);
}

fn moved(place: vec4<i32>, down: u32, across: u32) -> vec4<i32> { return place + vec4(0, 0, i32(down), i32(across)); }

fn is_result(place: vec4<i32>) -> bool { return place[2] < shape()[2] && place[3] < shape()[3]; }

fn position_of(place: vec4<i32>) -> Index {
    return Index(place[0]) * args.stride_a + Index(place[1]) * args.stride_b + Index(place[2]) * args.stride_y
        + Index(place[3]) * args.stride_x;
}
