//! The table of elementwise functions: one row gives a function's name, its typing rule, and its
//! meaning on floats and on integers, in Rust and in WGSL.
//!
//! Operands and result share one type, so a comparison gives 0 or 1 and `where` takes its
//! condition as one; casts around the call do the rest. In WGSL the operands are `a`, `b` and `c`,
//! `$` stands for the type, and the `wl_` functions are those of `codegen/math`.

use super::integer::{Integer, threefry};
use super::real::Real;
use crate::dtype::Lane;

/// How a function's operands decide the type of its result.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rule {
    /// The type in which the operands meet.
    Same,
    /// The same, but it has no meaning for booleans.
    Signed,
    /// The same, but integers become `f32`.
    Float,
    /// The same, but it has no meaning for floats.
    Bitwise,
    /// `bool`.
    Test,
}

macro_rules! table {
    ($($func:ident $name:literal $map:ident $rule:ident
        $(float(|$($f:ident),+| $float:expr, $float_wgsl:literal))?
        $(int(|$($i:ident),+| $int:expr, $int_wgsl:literal))?;
    )*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Func {
            $($func),*
        }

        impl Func {
            pub(crate) fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub(crate) fn rule(self) -> Rule {
                [$(Rule::$rule),*][self as usize]
            }

            pub(crate) fn arity(self) -> usize {
                [$(table!(@arity $map)),*][self as usize]
            }

            /// The function as a WGSL expression.
            pub(crate) fn wgsl(self, lane: Lane) -> String {
                let template = match (self, lane.is_float()) {
                    $($((Self::$func, true) => $float_wgsl,)? $((Self::$func, false) => $int_wgsl,)?)*
                    _ => unreachable!("the rule of {self:?} excludes {lane}"),
                };
                template.replace('$', &lane.to_string())
            }

            #[inline(always)]
            pub(crate) fn map_reals<T: Real>(self, operands: [&[T]; 3], out: &mut [T]) {
                match self {
                    $($(Self::$func => $map(operands, out, #[inline(always)] |$($f: T),+| $float),)?)*
                    _ => unreachable!("the rule of {self:?} excludes floats"),
                }
            }

            #[inline(always)]
            pub(crate) fn map_integers<T: Integer>(self, operands: [&[T]; 3], out: &mut [T]) {
                match self {
                    $($(Self::$func => $map(operands, out, #[inline(always)] |$($i: T),+| $int),)?)*
                    _ => unreachable!("the rule of {self:?} excludes integers"),
                }
            }
        }
    };
    (@arity unary) => { 1 };
    (@arity binary) => { 2 };
    (@arity ternary) => { 3 };
}

table! {
    Negative "negative" unary Signed float(|a| -a, "-a") int(|a| T::zero().wrapping_sub(&a), "$(0) - a");
    Abs "abs" unary Same float(|a| a.abs(), "abs(a)") int(|a| a.magnitude(), "abs(a)");
    Sign "sign" unary Same
        float(|a| if a.is_nan() { a } else { flag::<T>(a > T::zero()) - flag(a < T::zero()) },
              "select($(a > 0) - $(a < 0), a, wl_isnan_$(a))")
        int(|a| flag::<T>(a > T::zero()) - flag(a < T::zero()), "$(a > 0) - $(a < 0)");
    Floor "floor" unary Same float(|a| a.floor(), "floor(a)") int(|a| a, "a");
    Ceil "ceil" unary Same float(|a| a.ceil(), "ceil(a)") int(|a| a, "a");
    Round "round" unary Same float(|a| a.round_even(), "wl_round_$(a)") int(|a| a, "a");
    Relu "relu" unary Same
        float(|a| if a < T::zero() { T::zero() } else { a }, "select(max(a, 0), a, wl_isnan_$(a))")
        int(|a| a.max(T::zero()), "max(a, 0)");

    Sqrt "sqrt" unary Float float(|a| a.sqrt(), "wl_sqrt_$(a)");
    Rsqrt "rsqrt" unary Float float(|a| a.sqrt().recip(), "wl_rsqrt_$(a)");
    Exp "exp" unary Float float(|a| a.exponential(), "wl_exp_$(a)");
    Expm1 "expm1" unary Float float(|a| a.expm1(), "wl_expm1_$(a)");
    Log "log" unary Float float(|a| a.logarithm(), "wl_log_$(a)");
    Log1p "log1p" unary Float float(|a| a.log1p(), "wl_log1p_$(a)");
    Log2 "log2" unary Float float(|a| a.logarithm2(), "wl_log2_$(a)");
    Sin "sin" unary Float float(|a| a.sin(), "wl_sin_$(a)");
    Cos "cos" unary Float float(|a| a.cos(), "wl_cos_$(a)");
    Tanh "tanh" unary Float float(|a| a.hyperbolic_tangent(), "wl_tanh_$(a)");
    Erf "erf" unary Float float(|a| a.erf(), "wl_erf_$(a)");
    Sigmoid "sigmoid" unary Float float(|a| a.sigmoid(), "wl_sigmoid_$(a)");
    Silu "silu" unary Float float(|a| a * a.sigmoid(), "a * wl_sigmoid_$(a)");
    Gelu "gelu" unary Float float(|a| a * a.normal_cdf(), "a * wl_normal_cdf_$(a)");
    // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
    GeluTanh "gelu_tanh" unary Float
        float(|a| a * (a * (T::of(1.5957691216057308) + T::of(0.07135481627260025) * a * a)).sigmoid(),
              "a * wl_sigmoid_$(a * (1.5957691216057308 + 0.07135481627260025 * a * a))");

    // The power of two at or below the size, kept so that it and its reciprocal are normal.
    Binade "binade" unary Float
        float(|a| a.binade(),
              "wl_power_of_two_$(clamp(wl_exponent_$(a), 1 - wl_max_exponent_$, wl_max_exponent_$ - 1))");
    // The operand itself, across which no compiler rearranges arithmetic.
    Settled "settled" unary Float float(|a| a, "wl_settled_$(a)");

    Add "add" binary Same float(|a, b| a + b, "a + b") int(|a, b| a.wrapping_add(&b), "a + b");
    Subtract "subtract" binary Signed float(|a, b| a - b, "a - b") int(|a, b| a.wrapping_sub(&b), "a - b");
    Multiply "multiply" binary Same float(|a, b| a * b, "a * b") int(|a, b| a.wrapping_mul(&b), "a * b");
    Divide "divide" binary Float float(|a, b| a / b, "wl_divide_$(a, b)");
    FloorDivide "floor_divide" binary Same
        float(|a, b| a.floor_divide(b), "wl_floor_divide_$(a, b)")
        int(|a, b| a.floor_divide(b), "wl_floor_divide_$(a, b)");
    Remainder "remainder" binary Same
        float(|a, b| a.remainder(b), "wl_remainder_$(a, b)")
        int(|a, b| a.remainder(b), "wl_remainder_$(a, b)");
    Power "power" binary Same float(|a, b| a.powf(b), "wl_pow_$(a, b)") int(|a, b| a.power(b), "wl_pow_$(a, b)");
    Minimum "minimum" binary Same
        float(|a, b| if a < b || a.is_nan() { a } else { b }, "wl_min_$(a, b)")
        int(|a, b| a.min(b), "min(a, b)");
    Maximum "maximum" binary Same
        float(|a, b| if a > b || a.is_nan() { a } else { b }, "wl_max_$(a, b)")
        int(|a, b| a.max(b), "max(a, b)");

    IsNan "isnan" unary Test float(|a| flag(a.is_nan()), "$(wl_isnan_$(a))") int(|_a| T::zero(), "$(0)");
    IsFinite "isfinite" unary Test
        float(|a| flag(a.is_finite()), "$(wl_isfinite_$(a))") int(|_a| T::one(), "$(1)");
    Equal "equal" binary Test
        float(|a, b| flag(a == b), "$(wl_ordered_$(a, b) & (a == b))") int(|a, b| flag(a == b), "$(a == b)");
    NotEqual "not_equal" binary Test
        float(|a, b| flag(a != b), "$(!wl_ordered_$(a, b) | (a != b))") int(|a, b| flag(a != b), "$(a != b)");
    Less "less" binary Test
        float(|a, b| flag(a < b), "$(wl_ordered_$(a, b) & (a < b))") int(|a, b| flag(a < b), "$(a < b)");
    LessEqual "less_equal" binary Test
        float(|a, b| flag(a <= b), "$(wl_ordered_$(a, b) & (a <= b))") int(|a, b| flag(a <= b), "$(a <= b)");
    Greater "greater" binary Test
        float(|a, b| flag(a > b), "$(wl_ordered_$(a, b) & (a > b))") int(|a, b| flag(a > b), "$(a > b)");
    GreaterEqual "greater_equal" binary Test
        float(|a, b| flag(a >= b), "$(wl_ordered_$(a, b) & (a >= b))") int(|a, b| flag(a >= b), "$(a >= b)");

    And "and" binary Bitwise int(|a, b| a & b, "a & b");
    Or "or" binary Bitwise int(|a, b| a | b, "a | b");
    Xor "xor" binary Bitwise int(|a, b| a ^ b, "a ^ b");
    Invert "invert" unary Bitwise int(|a| !a, "~a");

    Where "where" ternary Same
        float(|a, b, c| if a != T::zero() { b } else { c }, "select(c, b, a != 0)")
        int(|a, b, c| if a != T::zero() { b } else { c }, "select(c, b, a != 0)");
    // 32 random bits for the counter `a` under the key (`b`, `c`).
    Random "random" ternary Bitwise
        int(|a, b, c| T::wrap(threefry(a.low(), b.low(), c.low())), "$(wl_threefry(u32(a), u32(b), u32(c)))");
}

impl Func {
    /// Whether it takes many instructions.
    pub(crate) fn is_costly(self) -> bool {
        use Func::{Binade, FloorDivide, Power, Random, Remainder, Settled};
        (self.rule() == Rule::Float && !matches!(self, Binade | Settled))
            || matches!(self, FloorDivide | Remainder | Power | Random)
    }

    /// Whether the result jumps, so that an operand's last place can decide it.
    pub(crate) fn has_steps(self) -> bool {
        use Func::*;
        self.rule() == Rule::Test
            || matches!(self, Sign | Floor | Ceil | Round | FloorDivide | Remainder)
    }
}

#[inline(always)]
fn flag<T: num_traits::Zero + num_traits::One>(holds: bool) -> T {
    if holds { T::one() } else { T::zero() }
}

#[inline(always)]
fn unary<T: Copy>([a, ..]: [&[T]; 3], out: &mut [T], f: impl Fn(T) -> T) {
    for (out, &a) in out.iter_mut().zip(a) {
        *out = f(a);
    }
}

#[inline(always)]
fn binary<T: Copy>([a, b, _]: [&[T]; 3], out: &mut [T], f: impl Fn(T, T) -> T) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = f(a, b);
    }
}

#[inline(always)]
fn ternary<T: Copy>([a, b, c]: [&[T]; 3], out: &mut [T], f: impl Fn(T, T, T) -> T) {
    for (((out, &a), &b), &c) in out.iter_mut().zip(a).zip(b).zip(c) {
        *out = f(a, b, c);
    }
}
