//! SIMD chosen at run time. A loop is written once, in plain Rust, and compiled for each
//! instruction set by being inlined into [`vectorized`].

use pulp::{Arch, Simd, WithSimd};

use super::Value;

const CHAINS: usize = 32;

/// Runs `work` with the widest instructions that the processor has. Only what is inlined into it
/// gains them, so the closure and all that it calls are `#[inline(always)]`.
#[inline]
pub(crate) fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    struct Work<F>(F);

    impl<R, F: FnOnce() -> R> WithSimd for Work<F> {
        type Output = R;

        #[inline(always)]
        fn with_simd<S: Simd>(self, _: S) -> R {
            self.0()
        }
    }

    Arch::new().dispatch(Work(work))
}

pub(super) fn name() -> &'static str {
    match Arch::new() {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        Arch::V4(_) => "AVX-512",
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        Arch::V3(_) => "AVX2",
        #[cfg(target_arch = "aarch64")]
        Arch::Neon(_) => "NEON",
        _ => std::env::consts::ARCH,
    }
}

/// Combines `values` in independent chains that fill SIMD registers.
/// The order does not depend on the instruction set.
#[inline(always)]
pub(crate) fn fold<T: Copy, A: Copy>(
    values: &[T],
    start: A,
    add: impl Fn(A, T) -> A,
    merge: impl Fn(A, A) -> A,
) -> A {
    let (rows, rest) = values.as_chunks::<CHAINS>();
    let mut total = start;
    if !rows.is_empty() {
        let mut chains = [start; CHAINS];
        for row in rows {
            for chain in 0..CHAINS {
                chains[chain] = add(chains[chain], row[chain]);
            }
        }
        total = merged(chains, merge);
    }
    for &value in rest {
        total = add(total, value);
    }
    total
}

/// [`fold`] with one function, for values that may have to come from memory. It goes through their quarters side by side,
/// since a core fetches more at once from several places than from one.
#[inline(always)]
pub(crate) fn combine<T: Copy>(values: &[T], start: T, both: impl Fn(T, T) -> T) -> T {
    const WIDTH: usize = 4 * CHAINS;
    let (rows, quarter) = (values.as_chunks::<WIDTH>().0, values.len() / WIDTH / 4);
    let rest = fold(&values[4 * quarter * WIDTH..], start, &both, &both);
    if quarter == 0 {
        return rest;
    }
    let mut chains = [start; WIDTH];
    for row in 0..quarter {
        let (a, b) = (&rows[row], &rows[quarter + row]);
        let (c, d) = (&rows[2 * quarter + row], &rows[3 * quarter + row]);
        for at in 0..WIDTH {
            chains[at] = both(chains[at], both(both(a[at], b[at]), both(c[at], d[at])));
        }
    }
    both(fold(&chains, start, &both, &both), rest)
}

/// The sum of the products, in independent chains like those of [`fold`].
#[inline(always)]
pub(crate) fn dot<T: Value>(a: &[T], b: &[T]) -> T {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<CHAINS>(), b.as_chunks::<CHAINS>());
    let mut chains = [T::zero(); CHAINS];
    for (a, b) in a.iter().zip(b) {
        for chain in 0..CHAINS {
            chains[chain] = chains[chain].plus(a[chain].times(b[chain]));
        }
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, &b)| a.times(b));
    rest.fold(merged(chains, T::plus), T::plus)
}

#[inline(always)]
fn merged<A: Copy>(mut chains: [A; CHAINS], merge: impl Fn(A, A) -> A) -> A {
    for width in [16, 8, 4, 2, 1] {
        for chain in 0..width {
            chains[chain] = merge(chains[chain], chains[chain + width]);
        }
    }
    chains[0]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_is_combined_once() {
        let squares: Vec<u64> = (1..=1700).map(|it| it * it).collect();
        for count in 0..=squares.len() {
            let values = &squares[..count];
            assert_eq!(combine(values, 0, |a, b| a + b), values.iter().sum::<u64>(), "{count}");
        }
    }
}
