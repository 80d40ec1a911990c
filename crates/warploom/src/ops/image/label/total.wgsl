// One workgroup turns each earlier workgroup's count of roots into the count before it. A thread owns a stretch of them.

fn run(group: Index, thread: u32) {
    let totals = (args.words + THREADS - 1) / THREADS;
    let share = (totals + THREADS - 1) / THREADS;
    let end = min((thread + 1) * share, totals);
    var own = 0u;
    for (var at = thread * share; at < end; at++) { own += peek(total_of(at)); }
    var sum = sum_before(own, thread);
    for (var at = thread * share; at < end; at++) {
        let count = peek(total_of(at));
        poke(total_of(at), sum);
        sum += count;
    }
}
