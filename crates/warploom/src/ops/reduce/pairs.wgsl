// The items of a reduction with two operands. Prelude: the ports `load_x` and `load_y`.

alias Item = vec2<T>;

fn items(at: Index) -> array<Item, LANES> {
    var x = load_x(at);
    var y = load_y(at);
    var pairs: array<Item, LANES>;
    for (var lane = 0u; lane < LANES; lane++) { pairs[lane] = vec2(x[lane], y[lane]); }
    return pairs;
}
