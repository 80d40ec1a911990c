// The last subgroup is not full, and in every one some lanes have left.

@compute @workgroup_size(70)
fn main(@builtin(subgroup_invocation_id) lane: u32) {
    if lane % 3 == 0 {
        return;
    }
    let rank = lane - lane / 3 - 1;
    let ballot = countOneBits(subgroupBallot(true));
    let present = ballot.x + ballot.y + ballot.z + ballot.w;
    check(subgroupExclusiveAdd(1u) == rank);
    check(subgroupInclusiveAdd(f32(rank)) == f32(rank * (rank + 1) / 2));
    check(subgroupAdd(rank) == present * (present - 1) / 2);
    check(subgroupMax(rank) == present - 1);
    check(subgroupBroadcastFirst(lane) == 1);
    check(subgroupElect() == (lane == 1));
    check(subgroupAll(lane % 3 != 0));
}
