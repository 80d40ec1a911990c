// Stores quantized weights as floats, B_LANES for each thread.
//
// Prelude: `load_b`, the port `store`; `args.count`.

fn run(group: Index, thread: u32) {
    let at = (group * THREADS + Index(thread)) * B_LANES;
    if at < args.count { store(at, load_b(at)); }
}
