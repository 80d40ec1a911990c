//! Floating-point functions on the CPU.
//!
//! The `f32` forms have no branches and no calls, so that a loop over them vectorises.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LOG2_E, SQRT_2};

use num_traits::Float;

/// A floating-point type of the registers.
pub(crate) trait Real: Float {
    fn of(value: f64) -> Self;
    fn round_even(self) -> Self;
    /// The power of two at or below its size, kept so that it and its reciprocal are normal.
    fn binade(self) -> Self;
    fn exponential(self) -> Self;
    fn expm1(self) -> Self;
    fn logarithm(self) -> Self;
    fn logarithm2(self) -> Self;
    fn log1p(self) -> Self;
    fn hyperbolic_tangent(self) -> Self;
    fn erf(self) -> Self;
    /// The chance that a standard normal variable is below `self`.
    fn normal_cdf(self) -> Self;

    #[inline(always)]
    fn sigmoid(self) -> Self {
        (Self::one() + (-self).exponential()).recip()
    }

    /// The remainder that has the divisor's sign.
    fn remainder(self, divisor: Self) -> Self {
        match self % divisor {
            rest if rest.is_zero() => Self::zero().copysign(divisor),
            rest if (rest < Self::zero()) != (divisor < Self::zero()) => rest + divisor,
            rest => rest,
        }
    }

    /// The quotient that goes with [`Self::remainder`]. The floor of a rounded quotient does not.
    fn floor_divide(self, divisor: Self) -> Self {
        if divisor.is_zero() {
            return self / divisor;
        }
        let rest = self % divisor;
        let quotient = ((self - rest) / divisor).round_even();
        let short = !rest.is_zero() && (rest < Self::zero()) != (divisor < Self::zero());
        if short { quotient - Self::one() } else { quotient }
    }
}

impl Real for f64 {
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn round_even(self) -> Self {
        self.round_ties_even()
    }

    #[inline(always)]
    fn binade(self) -> Self {
        Self::from_bits((self.abs().to_bits() >> 52).clamp(1, 2045) << 52)
    }

    fn exponential(self) -> Self {
        self.exp()
    }

    fn expm1(self) -> Self {
        self.exp_m1()
    }

    fn logarithm(self) -> Self {
        self.ln()
    }

    fn logarithm2(self) -> Self {
        self.log2()
    }

    fn log1p(self) -> Self {
        self.ln_1p()
    }

    fn hyperbolic_tangent(self) -> Self {
        self.tanh()
    }

    fn erf(self) -> Self {
        libm::erf(self)
    }

    fn normal_cdf(self) -> Self {
        0.5 * libm::erfc(-self * std::f64::consts::FRAC_1_SQRT_2)
    }
}

impl Real for f32 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn round_even(self) -> Self {
        self.round_ties_even()
    }

    #[inline(always)]
    fn binade(self) -> Self {
        Self::from_bits((self.abs().to_bits() >> 23).clamp(1, 253) << 23)
    }

    #[inline(always)]
    fn exponential(self) -> Self {
        let x = self.clamp(-104.0, 89.0);
        let (whole, power) = nearest(x * LOG2_E);
        // ln 2 in two parts, so that the product loses nothing.
        let rest = whole.mul_add(1.904_654_2e-9, whole.mul_add(-LN_2, x));
        // In two steps, since the power itself may be just out of range.
        (1.0 + small_expm1(rest)) * power_of_two(power >> 1) * power_of_two(power - (power >> 1))
    }

    #[inline(always)]
    fn expm1(self) -> Self {
        let (near, far) = (small_expm1(self), self.exponential() - 1.0);
        if self.abs() < 0.35 { near } else { far }
    }

    #[inline(always)]
    fn logarithm(self) -> Self {
        let (power, rest) = split_logarithm(self);
        power.mul_add(LN_2, rest)
    }

    #[inline(always)]
    fn logarithm2(self) -> Self {
        let (power, rest) = split_logarithm(self);
        rest.mul_add(LOG2_E, power)
    }

    #[inline(always)]
    fn log1p(self) -> Self {
        let (near, far) = (small_log1p(self), (1.0 + self).logarithm());
        if self.abs() < 0.29 { near } else { far }
    }

    #[inline(always)]
    fn hyperbolic_tangent(self) -> Self {
        let grown = (2.0 * self.abs().clamp(0.0, 10.0)).expm1();
        (grown / (grown + 2.0)).copysign(self)
    }

    #[inline(always)]
    fn erf(self) -> Self {
        let series = [1.0, -1.0 / 3.0, 0.1, -1.0 / 42.0, 1.0 / 216.0, -1.0 / 1320.0, 1.0 / 9360.0];
        let near = FRAC_2_SQRT_PI * self * polynomial(self * self, series);
        let far = (1.0 - 2.0 * normal_tail(self * SQRT_2)).copysign(self);
        if self.abs() < 0.6 { near } else { far }
    }

    #[inline(always)]
    fn normal_cdf(self) -> Self {
        let tail = normal_tail(self);
        if self > 0.0 { 1.0 - tail } else { tail }
    }
}

/// `terms` run from the constant up.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, terms: [f32; N]) -> f32 {
    let mut sum = terms[N - 1];
    for index in (0..N - 1).rev() {
        sum = sum.mul_add(x, terms[index]);
    }
    sum
}

/// The integer nearest to a small `x`, in both types. Adding 1.5 * 2^23 leaves it in the low bits.
#[inline(always)]
fn nearest(x: f32) -> (f32, i32) {
    const SHIFT: f32 = 12_582_912.0;
    let shifted = x + SHIFT;
    (shifted - SHIFT, shifted.to_bits().wrapping_sub(SHIFT.to_bits()) as i32)
}

/// Zero for -127.
#[inline(always)]
fn power_of_two(power: i32) -> f32 {
    f32::from_bits((power.wrapping_add(127) as u32) << 23)
}

/// Taylor's series, for `x` within 0.35.
#[inline(always)]
fn small_expm1(x: f32) -> f32 {
    let series = [0.5, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0];
    (x * x).mul_add(polynomial(x, series), x)
}

/// The series of 2 atanh(x / (2 + x)), for `1 + x` within a factor of sqrt(2) of one.
#[inline(always)]
fn small_log1p(x: f32) -> f32 {
    let s = x / (2.0 + x);
    s * polynomial(s * s, [2.0, 2.0 / 3.0, 0.4, 2.0 / 7.0, 2.0 / 9.0])
}

/// `power` and `rest` such that ln `x` is `power` ln 2 + `rest`.
#[inline(always)]
fn split_logarithm(x: f32) -> (f32, f32) {
    let denormal = x < f32::MIN_POSITIVE;
    let bits = if denormal { x * 16_777_216.0 } else { x }.to_bits() as i32;
    let power = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let rest = small_log1p(f32::from_bits(bits.wrapping_sub(power << 23) as u32) - 1.0);
    let edge = if x < 0.0 { f32::NAN } else { x };
    let edge = if x == 0.0 { f32::NEG_INFINITY } else { edge };
    let rest = if x > 0.0 && x < f32::INFINITY { rest } else { edge };
    (power as f32 - if denormal { 24.0 } else { 0.0 }, rest)
}

/// The chance that a standard normal variable exceeds `|x|`, within 1e-7. The polynomial is a
/// weighted minimax fit of its base-2 logarithm.
#[inline(always)]
fn normal_tail(x: f32) -> f32 {
    let fit = [
        -1.0,
        -1.151_109_6,
        -0.459_158_12,
        -0.052_676_942,
        0.007_356_451,
        -0.000_378_178_84,
        -8.225_991e-5,
        1.722_126e-5,
        -1.000_043_3e-6,
    ];
    let exponent = polynomial(x.abs(), fit).clamp(-127.0, 0.0);
    let (whole, power) = nearest(exponent);
    (1.0 + small_expm1((exponent - whole) * LN_2)) * power_of_two(power)
}
