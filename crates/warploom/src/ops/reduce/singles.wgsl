// The items of a reduction with one operand. Prelude: the port `load`.

alias Item = T;

fn items(at: Index) -> array<Item, LANES> {
    var values = load(at);
    var singles: array<Item, LANES>;
    for (var lane = 0u; lane < LANES; lane++) { singles[lane] = values[lane]; }
    return singles;
}
