enable subgroups;

@compute @workgroup_size(128)
fn main(
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) size: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
) {
    check(lane < size && subgroup < subgroups && subgroups * size == 128);
    check((subgroupAdd(lane) == size * (size - 1) / 2) & (all(subgroupAdd(f2(0.5, -1)) == f32(size) * vec2(0.5, -1))));
    check((subgroupMul(select(1, -3, lane < 3)) == -27) & (subgroupMul(select(f(1), 2, lane < 2)) == 4));
    check((subgroupMin(2 - i32(lane)) == 3 - i32(size)) & (subgroupMax(f32(lane)) == f32(size - 1)));
    check((subgroupAnd(lane | 256) == 256) & (subgroupOr(lane) == size - 1) & (subgroupXor(lane + 1) == size));
    check((subgroupInclusiveAdd(lane) == lane * (lane + 1) / 2) & (subgroupExclusiveAdd(f(2)) == f32(2 * lane)));
    check(subgroupInclusiveMul(select(1u, 2, lane < 3)) == 2u << min(lane, 2));
    check(subgroupExclusiveMul(select(1u, 2, lane < 3)) == 1u << min(lane, 3));

    let votes = vec4(subgroupAll(lane < size), subgroupAll(lane > 0), subgroupAny(lane == 1), subgroupAny(lane == size));
    check(all(votes == vec4(true, false, true, false)));
    let odd = countOneBits(subgroupBallot(lane % 2 == 1));
    check((odd.x + odd.y + odd.z + odd.w == size / 2) & (subgroupBallot(lane == 2).x == 4));
    check(subgroupElect() == (lane == 0));

    let mine = vec2(10 * lane, subgroup);
    check((all(subgroupBroadcast(mine, 3) == vec2(30, subgroup))) & (subgroupBroadcastFirst(f32(lane) + 0.5) == 0.5));
    check(subgroupShuffle(mine.x, size - 1 - lane) == 10 * (size - 1 - lane));
    check(subgroupShuffleXor(-i32(lane), 3) == -i32(lane ^ 3));
    let below = subgroupShuffleUp(lane, 2);
    let above = subgroupShuffleDown(lane, 1);
    check((lane < 2 || below == lane - 2) && (lane + 1 == size || above == lane + 1));
    let swapped = vec3(quadSwapX(lane), quadSwapY(lane), quadSwapDiagonal(lane));
    check((all(swapped == (vec3(lane) ^ vec3(1u, 2, 3)))) & (quadBroadcast(lane, 2) == lane / 4 * 4 + 2));
}
