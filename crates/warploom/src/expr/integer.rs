//! Integer functions on the CPU, with NumPy's and PyTorch's edge cases.

use num_traits::{PrimInt, WrappingAdd, WrappingMul, WrappingSub};

/// An integer type of the registers.
pub(crate) trait Integer: PrimInt + WrappingAdd + WrappingSub + WrappingMul {
    /// The low 32 bits.
    fn low(self) -> u32;

    fn wrap(bits: u32) -> Self;

    /// The quotient towards zero and its remainder; the divisor is not zero.
    fn truncated(self, divisor: Self) -> (Self, Self);

    #[inline(always)]
    fn magnitude(self) -> Self {
        if self < Self::zero() { Self::zero().wrapping_sub(&self) } else { self }
    }

    /// The floored quotient and its remainder, both zero when the divisor is.
    #[inline(always)]
    fn floored(self, divisor: Self) -> (Self, Self) {
        let zero = Self::zero();
        if divisor == zero {
            return (zero, zero);
        }
        match self.truncated(divisor) {
            (quotient, rest) if rest != zero && (rest < zero) != (divisor < zero) => {
                (quotient - Self::one(), rest + divisor)
            }
            exact => exact,
        }
    }

    #[inline(always)]
    fn floor_divide(self, divisor: Self) -> Self {
        self.floored(divisor).0
    }

    #[inline(always)]
    fn remainder(self, divisor: Self) -> Self {
        self.floored(divisor).1
    }

    /// A negative power truncates, to zero unless the base is 1 or -1.
    fn power(self, mut exponent: Self) -> Self {
        if exponent < Self::zero() && self.magnitude() != Self::one() {
            return Self::zero();
        }
        let (mut result, mut square) = (Self::one(), self);
        while exponent != Self::zero() {
            if exponent.low() & 1 == 1 {
                result = result.wrapping_mul(&square);
            }
            square = square.wrapping_mul(&square);
            exponent = exponent.unsigned_shr(1);
        }
        result
    }
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Integer for $ty {
            #[inline(always)]
            fn low(self) -> u32 {
                self as u32
            }

            #[inline(always)]
            fn wrap(bits: u32) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn truncated(self, divisor: Self) -> (Self, Self) {
                (self.wrapping_div(divisor), self.wrapping_rem(divisor))
            }
        }
    )*};
}

integers!(u32, i32, i64);

/// The first word of Threefry-2x32-20 (Salmon et al., 2011) for the counter (`counter`, 0).
#[inline(always)]
pub(super) fn threefry(counter: u32, key0: u32, key1: u32) -> u32 {
    #[inline(always)]
    fn rounds(mut x: [u32; 2], turns: [u32; 4], key: [u32; 2], number: u32) -> [u32; 2] {
        for turn in turns {
            x[0] = x[0].wrapping_add(x[1]);
            x[1] = x[1].rotate_left(turn) ^ x[0];
        }
        [x[0].wrapping_add(key[0]), x[1].wrapping_add(key[1]).wrapping_add(number)]
    }
    let (odd, even, key2) = ([13, 15, 26, 6], [17, 29, 16, 24], 0x1bd1_1bda ^ key0 ^ key1);
    let x = rounds([counter.wrapping_add(key0), key1], odd, [key1, key2], 1);
    let x = rounds(x, even, [key2, key0], 2);
    let x = rounds(x, odd, [key0, key1], 3);
    let x = rounds(x, even, [key1, key2], 4);
    rounds(x, odd, [key2, key0], 5)[0]
}

#[cfg(test)]
mod tests {
    #[test]
    fn threefry_gives_its_published_answer() {
        assert_eq!(super::threefry(0, 0, 0), 0x6b20_0159);
    }
}
