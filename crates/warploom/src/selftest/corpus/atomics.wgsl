struct Counters { total: atomic<u32>, signed: array<atomic<i32>, 2> }

var<workgroup> counters: Counters;
var<workgroup> words: array<atomic<u32>, 6>;
var<workgroup> tickets: array<u32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) thread: u32) {
    if thread == 0 {
        atomicStore(&words[0], 0xffffffff);
    }
    workgroupBarrier();
    tickets[atomicAdd(&counters.total, 1)] = 1;
    atomicMin(&counters.signed[0], 30 - i32(thread));
    atomicMax(&counters.signed[1], 30 - i32(thread));
    atomicAnd(&words[0], ~(1u << (thread % 8)));
    atomicOr(&words[1], 1u << (thread % 8));
    atomicXor(&words[2], thread + 1);
    atomicSub(&words[3], 2);
    atomicMax(&words[4], 0x7fffffe0 + thread);
    var seen = 0u;
    loop {
        let attempt = atomicCompareExchangeWeak(&words[5], seen, seen + thread);
        if attempt.exchanged { break; }
        seen = attempt.old_value;
    }
    workgroupBarrier();

    check(atomicLoad(&counters.total) == 64 && tickets[thread] == 1);
    check(atomicLoad(&counters.signed[0]) == -33 && atomicLoad(&counters.signed[1]) == 30);
    check(atomicLoad(&words[0]) == 0xffffff00 && atomicLoad(&words[1]) == 0xff && atomicLoad(&words[2]) == 64);
    check(atomicLoad(&words[3]) == 0xffffff80 && atomicLoad(&words[4]) == 0x8000001f && atomicLoad(&words[5]) == 2016);
    workgroupBarrier();
    if thread == 5 {
        check(atomicExchange(&counters.signed[0], 4) == -33 && atomicLoad(&counters.signed[0]) == 4);
        let refused = atomicCompareExchangeWeak(&counters.signed[0], 3, 9);
        check(!refused.exchanged && refused.old_value == 4);
    }
}
