// The greatest key of a long window down the middle axis of [outer, size, inner], after van Herk. A thread owns a
// segment of a line that is shorter than the window, so each window is a suffix of the segment's own pixels, a core that
// all share, and a prefix of what follows. It walks back to note the suffixes of its runs, and then forth. That is three
// loads a result, whatever the window.
//
// Prelude: the ports `load` and `store`; `enter` and `leave`; `args.threads`, `args.segments` in a line, and `args.runs`
// of RUN pixels in a segment; the line's `args.size`, `args.mode` and `args.fill`; `args.window` and `args.before`.

// The keys of a run that starts at `first`, in the line that starts at position `line`.
fn fetch_run(line: Index, first: i32) -> array<T, RUN> {
    var places: array<i32, RUN>;
    for (var at = 0u; at < RUN; at++) { places[at] = first + i32(at); }
    if first < 0 || first + RUN > i32(args.size) {
        for (var at = 0u; at < RUN; at++) { places[at] = resolve(places[at], i32(args.size), i32(args.mode)); }
    }
    var keys: array<T, RUN>;
    for (var at = 0u; at < RUN; at++) {
        keys[at] = enter(select(load(line + Index(max(places[at], 0)) * args.inner)[0], args.fill, places[at] < 0));
    }
    return keys;
}

fn run(group: Index, thread: u32) {
    let own = group * THREADS + Index(thread);
    if own >= args.threads { return; }
    let segment = own / args.inner;
    let line = segment / args.segments * Index(args.size) * args.inner + own % args.inner;
    let top = u32(segment % args.segments) * args.runs * RUN;
    let runs = min(args.runs, (args.size - top + RUN - 1) / RUN);
    let start = i32(top) - i32(args.before);

    var suffix = wl_lowest_T();
    for (var first = runs * RUN; first < args.window; first += RUN) {
        let keys = fetch_run(line, start + i32(min(first, args.window - RUN)));
        for (var at = 0u; at < RUN; at++) {
            // The last run of the core ends with the first window, and may start in the segment.
            if min(first, args.window - RUN) + at >= first { suffix = max(suffix, keys[at]); }
        }
    }
    for (var left = runs; left != 0; left--) {
        scratch[Index(left - 1) * args.threads + own] = suffix;
        let keys = fetch_run(line, start + i32((left - 1) * RUN));
        for (var at = 0u; at < RUN; at++) { suffix = max(suffix, keys[at]); }
    }

    var prefix = wl_lowest_T();
    for (var number = 0u; number < runs; number++) {
        var heads = fetch_run(line, start + i32(number * RUN));
        let tails = fetch_run(line, start + i32(number * RUN + args.window - 1));
        suffix = scratch[Index(number) * args.threads + own];
        for (var at = 0u; at < RUN; at++) {
            suffix = max(suffix, heads[RUN - 1 - at]);
            heads[RUN - 1 - at] = suffix;
        }
        for (var at = 0u; at < RUN; at++) {
            prefix = max(prefix, tails[at]);
            let row = top + number * RUN + at;
            if row < args.size { store(line + Index(row) * args.inner, array(leave(max(heads[at], prefix)))); }
        }
    }
}
