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
