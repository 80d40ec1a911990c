// Sets the first `args.words` of the scratch to zero.

fn run(group: Index, thread: u32) {
    let at = group * THREADS + Index(thread);
    if at < args.words { atomicStore(&scratch[at], 0u); }
}
