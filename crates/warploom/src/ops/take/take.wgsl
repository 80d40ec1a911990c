// Gathers from [outer, size, inner] into [outer, picks, inner]. A thread owns LANES neighbouring
// results, which share an index. An index out of range sets `scratch[0]`.
//
// Prelude: `Position`, the type of an index; the ports `load`, `indices` (one lane) and `store`;
// `args.count`, `args.size`, `args.picks` and `args.inner`, a multiple of LANES.

fn run(group: Index, thread: u32) {
    let at = (group * THREADS + Index(thread)) * LANES;
    if at >= args.count { return; }
    let line = at / args.inner;
    let size = Position(args.size);
    var index = indices(line % args.picks)[0];
    index += select(Position(0), size, index < 0);
    if index < 0 || index >= size {
        scratch[0] = 1;
        index = 0;
    }
    store(at, load((line / args.picks * args.size + Index(index)) * args.inner + at % args.inner));
}
