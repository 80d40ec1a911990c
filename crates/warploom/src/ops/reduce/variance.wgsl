// The accumulator of a variance or, if ROOT, a standard deviation. Prelude: spread.wgsl, and
// `args.divisor`.

struct State {
    count: T,
    x: Spread,
}

fn start() -> State { return State(0, no_spread()); }

fn add(state: State, item: T, position: Index) -> State {
    var x = state.x;
    if outgrows(x, item) { x = rescaled(x, exponent_for(x, item)); }
    absorb(&x, item, state.count + 1);
    return State(state.count + 1, x);
}

fn merge(a: State, b: State) -> State {
    if b.count == 0 { return a; }
    if a.count == 0 { return b; }
    let share = b.count / (a.count + b.count);
    var x = a.x;
    unite(&x, b.x, share, a.count * share);
    return State(a.count + b.count, x);
}

fn finish(state: State) -> T {
    let unit = wl_power_of_two_T(state.x.exponent);
    let variance = wl_divide_T(state.x.squares, args.divisor);
    return select(variance * unit, wl_sqrt_T(variance), ROOT != 0) * unit;
}
