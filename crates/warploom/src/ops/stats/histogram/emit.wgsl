// Stores the `args.words` counts in the scratch.

fn run(group: Index, thread: u32) {
    let at = group * THREADS + Index(thread);
    if at < args.words { store(at, array(T(atomicLoad(&scratch[at])))); }
}
