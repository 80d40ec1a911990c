// Sums across a team of TEAM neighbouring threads, in a fixed order. One thread adds up each rake of sixteen.
//
// Prelude: the type `Sum`.

const RAKE = min(TEAM, 16);

// Each rake, and then its total.
var<workgroup> raked: array<Sum, THREADS / RAKE * (RAKE + 1)>;

// The sum of what the team's earlier threads own. A barrier must part two calls.
fn sum_before(own: Sum, thread: u32) -> Sum {
    const RAKES = TEAM / RAKE;
    raked[thread + thread / RAKE] = own;
    workgroupBarrier();
    if thread < THREADS / RAKE {
        var sum = Sum(0);
        for (var tooth = 0u; tooth < RAKE; tooth++) {
            let value = raked[thread * (RAKE + 1) + tooth];
            raked[thread * (RAKE + 1) + tooth] = sum;
            sum += value;
        }
        raked[thread * (RAKE + 1) + RAKE] = sum;
    }
    workgroupBarrier();
    var sum = Sum(0);
    for (var rake = 0u; rake < RAKES; rake++) {
        let total = raked[(thread / TEAM * RAKES + rake) * (RAKE + 1) + RAKE];
        sum += select(Sum(0), total, rake < thread % TEAM / RAKE);
    }
    return sum + raked[thread + thread / RAKE];
}
