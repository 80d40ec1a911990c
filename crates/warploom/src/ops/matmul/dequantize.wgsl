// Defines `load_b` of B_LANES lanes, for a matrix of levels of BITS bits with a scale for each GROUP. It is
// `levels_b` times `scale_b`.
//
// Prelude: the ports `load_words`, whose lanes hold that many levels or else are one, and `load_scales`.

fn load_b(i: Index) -> array<f32, B_LANES> {
    var values = levels_b(i);
    let scale = scale_b(i);
    for (var lane = 0u; lane < B_LANES; lane++) { values[lane] *= scale; }
    return values;
}

fn scale_b(i: Index) -> f32 {
    return load_scales(i / GROUP)[0];
}

fn levels_b(i: Index) -> array<f32, B_LANES> {
    const EACH = 32 / BITS;
    // Hidden from the compiler, which would otherwise load it into a register for each lane anew.
    let mask = ((1u << BITS) - 1) | args.zero;
    let words = load_words(i / EACH);
    let skipped = select(0, u32(i % EACH) * BITS, B_LANES < EACH);
    var values: array<f32, B_LANES>;
    for (var lane = 0u; lane < B_LANES; lane++) {
        // A level becomes a float with no conversion, under the exponent that gives its lowest bit a weight of one.
        let place = lane % EACH * BITS;
        let base = (150 - place % 16) << 23;
        let raised = ((words[lane / EACH] >> (skipped + place / 16 * 16)) & (mask << (place % 16))) | base;
        let middle = (1u << (BITS - 1 + place % 16)) | base;
        values[lane] = bitcast<f32>(raised) - bitcast<f32>(middle);
    }
    return values;
}
