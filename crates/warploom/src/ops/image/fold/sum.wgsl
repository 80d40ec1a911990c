// Folds pixels into their weighted sum.

const IS_UNWEIGHTED = false;

fn enter(pixel: Pixel) -> T { return pixel; }

fn leave(sum: T) -> Pixel { return sum; }

fn nothing() -> T { return 0; }

fn fold(sum: T, value: T, weight: Pixel) -> T { return fma(value, weight, sum); }
