// The sum of the counts of a workgroup's threads up to each, its own included.

var<workgroup> sums: array<u32, THREADS>;

fn running_sum(count: u32, thread: u32) -> u32 {
    var sum = count;
    for (var distance = 1u; distance < THREADS; distance *= 2) {
        sums[thread] = sum;
        workgroupBarrier();
        if thread >= distance { sum += sums[thread - distance]; }
        workgroupBarrier();
    }
    return sum;
}
