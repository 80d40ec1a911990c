// B as it is, for a kernel that could apply a scale later.

fn levels_b(i: Index) -> array<T, B_LANES> {
    return load_b(i);
}

fn scale_b(i: Index) -> T {
    return T(1);
}
