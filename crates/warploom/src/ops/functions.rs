//! The elementwise methods that are one function each, as tables. A row holds its example too.

use super::elementwise::{Operand, apply};
use crate::error::Result;
use crate::expr::Func;
use crate::scalar::Scalar;
use crate::tensor::Tensor;

/// The text of an example, in which `$call` of the three elements `$x` gives `$y`, `exactly` or `nearly`.
macro_rules! example {
    (@exactly $values:expr, $y:expr) => {
        concat!("assert_eq!(", $values, ", ", stringify!($y), ");\n")
    };
    (@nearly $values:expr, $y:expr) => {
        concat!(
            concat!("let y = ", $values, ";\n"),
            concat!("assert!(y.iter().zip(", stringify!($y), ")"),
            ".all(|(y, e)| (y - e).abs() < 1e-6));\n",
        )
    };
    ($x:expr, $call:expr, $how:ident $element:ident $y:expr) => {
        concat!(
            "```\n",
            "# let device = warploom::Device::cpu();\n",
            concat!("let x = warploom::Tensor::from_slice(&", stringify!($x), ", [3], &device)?;\n"),
            example!(@$how concat!($call, "?.to_vec::<", stringify!($element), ">()?"), $y),
            "# Ok::<(), warploom::Error>(())\n",
            "```",
        )
    };
}

/// A row is a method, with its example's operand if it takes one, its function, and its example's input and result.
macro_rules! methods {
    ($(
        $(#[$doc:meta])*
        $name:ident($($other:ident = $operand:expr)?) = $func:ident: $x:expr => $how:ident $element:ident $y:expr;
    )*) => {
        impl Tensor {$(
            $(#[$doc])*
            ///
            #[doc = example!(
                $x,
                concat!("x.", stringify!($name), "(", $(stringify!($operand),)? ")"),
                $how $element $y
            )]
            #[track_caller]
            pub fn $name(&self $(, $other: impl Into<Operand>)?) -> Result<Self> {
                apply(Func::$func, [self.into() $(, $other.into())?])
            }
        )*}
    };
}

methods! {
    /// The absolute value.
    abs() = Abs: [-2, 0, 3] => exactly i32 [2, 0, 3];
    /// The sign, as -1, 0 or 1; NaN for NaN.
    sign() = Sign: [-2, 0, 3] => exactly i32 [-1, 0, 1];
    /// The greatest whole number that is not above each element.
    floor() = Floor: [-1.5f32, 0.5, 2.0] => exactly f32 [-2.0, 0.0, 2.0];
    /// The least whole number that is not below each element.
    ceil() = Ceil: [-1.5f32, 0.5, 2.0] => exactly f32 [-1.0, 1.0, 2.0];
    /// The nearest whole number; a half goes to the even one.
    round() = Round: [0.5f32, 1.5, -2.7] => exactly f32 [0.0, 2.0, -3.0];
    /// The square root.
    sqrt() = Sqrt: [0.25f32, 4.0, 9.0] => exactly f32 [0.5, 2.0, 3.0];
    /// One over the square root.
    rsqrt() = Rsqrt: [1.0f32, 4.0, 16.0] => nearly f32 [1.0, 0.5, 0.25];
    /// The exponential, `e^x`.
    exp() = Exp: [-1.0f32, 0.0, 1.0] => nearly f32 [0.3678794, 1.0, 2.7182818];
    /// `e^x - 1`, accurate near zero.
    expm1() = Expm1: [-1.0f32, 0.0, 0.001] => nearly f32 [-0.6321206, 0.0, 0.0010005];
    /// The natural logarithm.
    log() = Log: [0.5f32, 1.0, 2.0] => nearly f32 [-0.6931472, 0.0, 0.6931472];
    /// `log(1 + x)`, accurate near zero.
    log1p() = Log1p: [0.0f32, 0.001, 1.0] => nearly f32 [0.0, 0.0009995, 0.6931472];
    /// The logarithm to base two.
    log2() = Log2: [0.5f32, 1.0, 8.0] => nearly f32 [-1.0, 0.0, 3.0];
    /// The sine of an angle in radians.
    sin() = Sin: [-1.0f32, 0.0, 1.0] => nearly f32 [-0.841471, 0.0, 0.841471];
    /// The cosine of an angle in radians.
    cos() = Cos: [-1.0f32, 0.0, 1.0] => nearly f32 [0.5403023, 1.0, 0.5403023];
    /// The hyperbolic tangent.
    tanh() = Tanh: [-1.0f32, 0.0, 1.0] => nearly f32 [-0.7615942, 0.0, 0.7615942];
    /// The error function.
    erf() = Erf: [-1.0f32, 0.0, 1.0] => nearly f32 [-0.8427008, 0.0, 0.8427008];
    /// The rectified linear unit, `max(x, 0)`.
    relu() = Relu: [-1.5f32, 0.5, 2.0] => exactly f32 [0.0, 0.5, 2.0];
    /// The logistic function, `1 / (1 + e^-x)`.
    sigmoid() = Sigmoid: [-1.0f32, 0.0, 1.0] => nearly f32 [0.2689414, 0.5, 0.7310586];
    /// The sigmoid linear unit, `x * sigmoid(x)`.
    silu() = Silu: [-1.0f32, 0.0, 1.0] => nearly f32 [-0.2689414, 0.0, 0.7310586];
    /// Whether each element is NaN.
    isnan() = IsNan: [1.0, f32::INFINITY, f32::NAN] => exactly bool [false, false, true];
    /// Whether each element is neither infinite nor NaN.
    isfinite() = IsFinite: [1.0, f32::INFINITY, f32::NAN] => exactly bool [true, false, false];

    /// The lesser of each pair, or NaN if either is.
    minimum(other = 2) = Minimum: [1, 2, 3] => exactly i32 [1, 2, 2];
    /// The greater of each pair, or NaN if either is.
    maximum(other = 2) = Maximum: [1, 2, 3] => exactly i32 [2, 2, 3];
    /// `self == other`, for each element.
    equal(other = 2) = Equal: [1, 2, 3] => exactly bool [false, true, false];
    /// `self != other`, for each element.
    not_equal(other = 2) = NotEqual: [1, 2, 3] => exactly bool [true, false, true];
    /// `self < other`, for each element.
    less(other = 2) = Less: [1, 2, 3] => exactly bool [true, false, false];
    /// `self <= other`, for each element.
    less_equal(other = 2) = LessEqual: [1, 2, 3] => exactly bool [true, true, false];
    /// `self > other`, for each element.
    greater(other = 2) = Greater: [1, 2, 3] => exactly bool [false, false, true];
    /// `self >= other`, for each element.
    greater_equal(other = 2) = GreaterEqual: [1, 2, 3] => exactly bool [false, true, true];
    /// The quotient, rounded down, as Python's `//`. An integer over zero is zero.
    floor_divide(divisor = 2) = FloorDivide: [-7, 6, 7] => exactly i32 [-4, 3, 3];

    /// `-self`, or the error with which the operator would panic.
    try_neg() = Negative: [-2, 0, 3] => exactly i32 [2, 0, -3];
    /// `self + other`, or the error with which the operator would panic.
    try_add(other = 10) = Add: [1, 2, 3] => exactly i32 [11, 12, 13];
    /// `self - other`, or the error with which the operator would panic.
    try_sub(other = 1) = Subtract: [1, 2, 3] => exactly i32 [0, 1, 2];
    /// `self * other`, or the error with which the operator would panic.
    try_mul(other = &x) = Multiply: [1, 2, 3] => exactly i32 [1, 4, 9];
    /// `self / other`, or the error with which the operator would panic. Integers give `f32`.
    try_div(other = 2) = Divide: [1, 2, 3] => exactly f32 [0.5, 1.0, 1.5];
    /// `self % other`, or the error with which the operator would panic. It has the divisor's
    /// sign, as in Python.
    try_rem(other = 3) = Remainder: [-7, 6, 7] => exactly i32 [2, 0, 1];
    /// `self & other`, or the error with which the operator would panic.
    try_bitand(other = 1) = And: [1, 2, 3] => exactly i32 [1, 0, 1];
    /// `self | other`, or the error with which the operator would panic.
    try_bitor(other = 1) = Or: [1, 2, 3] => exactly i32 [1, 3, 3];
    /// `self ^ other`, or the error with which the operator would panic.
    try_bitxor(other = 1) = Xor: [1, 2, 3] => exactly i32 [0, 3, 2];
}

/// The operations for which a number on the left is not the same as one on the right.
macro_rules! reversed {
    ($(
        $(#[$doc:meta])*
        $name:ident = $func:ident: $number:expr, $x:expr => $how:ident $element:ident $y:expr;
    )*) => {
        impl Scalar {$(
            $(#[$doc])*
            ///
            #[doc = example!(
                $x,
                concat!("warploom::Scalar::from(", stringify!($number), ").", stringify!($name), "(&x)"),
                $how $element $y
            )]
            #[track_caller]
            pub fn $name(self, tensor: &Tensor) -> Result<Tensor> {
                apply(Func::$func, [self.into(), tensor.into()])
            }
        )*}
    };
}

reversed! {
    /// `self - tensor`, or the error with which the operator would panic.
    try_sub = Subtract: 10, [1, 2, 3] => exactly i32 [9, 8, 7];
    /// `self / tensor`, or the error with which the operator would panic.
    try_div = Divide: 2, [1, 2, 4] => exactly f32 [2.0, 1.0, 0.5];
    /// `self % tensor`, or the error with which the operator would panic.
    try_rem = Remainder: 7, [-3, 3, 7] => exactly i32 [-2, 1, 0];
    /// This number over each element, rounded down.
    floor_divide = FloorDivide: 7, [-2, 2, 7] => exactly i32 [-4, 3, 1];
    /// This number to the power of each element.
    pow = Power: 2, [0, 1, 10] => exactly i32 [1, 2, 1024];
}
