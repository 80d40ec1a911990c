// The accumulator of Pearson's correlation. Prelude: spread.wgsl.

struct State {
    count: T,
    // The sum of the centred products, in the product of the two units.
    products: T,
    x: Spread,
    y: Spread,
}

fn start() -> State { return State(0, 0, no_spread(), no_spread()); }

fn products_in(state: State, x_exponent: i32, y_exponent: i32) -> T {
    return state.products * shrinkage(state.x, x_exponent) * shrinkage(state.y, y_exponent);
}

fn add(state: State, item: vec2<T>, position: Index) -> State {
    var products = state.products;
    var x = state.x;
    var y = state.y;
    if outgrows(x, item.x) | outgrows(y, item.y) {
        x = rescaled(x, exponent_for(x, item.x));
        y = rescaled(y, exponent_for(y, item.y));
        products = products_in(state, x.exponent, y.exponent);
    }
    let count = state.count + 1;
    products = fma(absorb(&x, item.x, count)[0], absorb(&y, item.y, count)[1], products);
    return State(count, products, x, y);
}

fn merge(a: State, b: State) -> State {
    if b.count == 0 { return a; }
    if a.count == 0 { return b; }
    let share = b.count / (a.count + b.count);
    let weight = a.count * share;
    var x = a.x;
    var y = a.y;
    let between = unite(&x, b.x, share, weight) * unite(&y, b.y, share, weight) * weight;
    let within = products_in(a, x.exponent, y.exponent) + products_in(b, x.exponent, y.exponent);
    return State(a.count + b.count, within + between, x, y);
}

fn finish(state: State) -> T {
    let scale = wl_sqrt_T(state.x.squares) * wl_sqrt_T(state.y.squares);
    if wl_iszero_T(scale) || !wl_isfinite_T(scale) { return wl_nan_T(); }
    return clamp(wl_divide_T(state.products, scale), -1, 1);
}
