// Sets the scratch if any value is zero. A thread owns one position.
//
// Prelude: the port `load`; `args.count`.

fn run(group: Index, thread: u32) {
    let at = group * THREADS + Index(thread);
    if at < args.count {
        if load(at)[0] == T(0) { scratch[0] = 1; }
    }
}
