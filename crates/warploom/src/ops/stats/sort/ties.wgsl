// Gives each element twice its average rank. A thread owns a place in a sorted row, and finds the run of ties around it.
//
// Prelude: keys.wgsl; `Rank`; the ports `load` and `load_index`, of the sorted rows, and `store`; `args.count` and
// `args.length`.

// How many of the `room` places from `at`, by `step`, have this key too. It looks twice as far each time, and then halves.
fn ties(key: Key, at: Index, step: Index, room: u32) -> u32 {
    var known = 0u;
    var reach = 1u;
    var grows = true;
    while reach > 0 {
        var holds = known + reach <= room;
        if holds { holds = key_of(load(at + Index(known + reach) * step)[0]) == key; }
        known += select(0u, reach, holds);
        grows &= holds;
        reach = select(reach / 2, reach * 2, grows);
    }
    return known;
}

fn run(group: Index, thread: u32) {
    let at = group * THREADS + Index(thread);
    if at >= args.count { return; }
    let place = u32(at % args.length);
    let key = key_of(load(at)[0]);
    let first = place - ties(key, at, ~Index(0), place);
    let last = place + ties(key, at, 1, u32(args.length) - 1 - place);
    store(at - Index(place) + Index(load_index(at)[0]), array(Rank(first + 1) + Rank(last + 1)));
}
