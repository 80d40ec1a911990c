var<private> calls = 10u;
var<private> trails: array<vec2<u32>, 2>;

fn noted(value: bool) -> bool {
    calls++;
    return value;
}

fn collatz(start: u32) -> u32 {
    var n = start;
    var steps = 0u;
    while n != 1 {
        n = select(3 * n + 1, n / 2, n % 2 == 0);
        steps++;
    }
    return steps;
}

fn root(square: u32) -> u32 {
    for (var guess = 0u; ; guess++) {
        if guess * guess >= square {
            return guess;
        }
    }
    return 0;
}

fn kind(n: i32) -> i32 {
    var result = 0;
    switch n {
        case -1: { return 100; }
        case 0, 2: { result = 1; }
        case 3, default: { result = 2; }
        case 4: {
            if zero == 0 { break; }
            result = 3;
        }
    }
    return result;
}

fn swap(a: ptr<function, u32>, b: ptr<function, u32>) {
    let held = *a;
    *a = *b;
    *b = held;
}

fn bump(place: ptr<private, vec2<u32>>) { (*place).y += 2; }

// A user's function of this name is no intrinsic.
fn wl_exp_f32(x: f32) -> f32 { return x + 1; }

fn fresh() -> u32 {
    var count: u32;
    count++;
    return count;
}

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) thread: u32) {
    check(collatz(thread + 1) == array(0u, 1, 7, 2, 5, 8, 16, 3)[thread]);
    check(root(thread * thread) == thread);
    check(kind(i32(thread) - 1) == array(100, 1, 2, 1, 2, 0, 2, 2)[thread]);

    var sum = 0u;
    for (var n = 0u; n < 10; n++) {
        switch n % 3 {
            case 0: { continue; }
            default: {}
        }
        if n > thread { break; }
        var once: u32;
        once += n;
        sum += once;
    }
    check(sum == array(0u, 1, 3, 3, 7, 12, 12, 19)[thread]);

    var turns = 0u;
    loop {
        let before = turns;
        if before % 2 == 0 { continue; }
        for (var inner = 3; inner > 0; inner--) { sum++; }
        continuing {
            turns = before + 1;
            break if turns > thread;
        }
    }
    check(turns == thread + 1 && sum == array(0u, 4, 6, 9, 13, 21, 21, 31)[thread]);

    check((noted(false) && noted(true)) || noted(thread < 8) || noted(true));
    check(calls == 12);
    var pair = array(thread, 99);
    swap(&pair[0], &sum);
    bump(&trails[thread % 2]);
    check(sum == thread && pair[1] == 99 && pair[0] >= 4 * min(thread, 1) && all(trails[thread % 2] == vec2(0u, 2)));
    check(wl_exp_f32(f(0.5)) == 1.5 && fresh() + fresh() == 2);
}
