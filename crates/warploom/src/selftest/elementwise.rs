//! Elementwise functions and casts, over their whole range and at their special values.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, PI};

use super::Table;
use super::array::{Array, stored};
use crate::DType::{self, *};
use crate::nn::Gelu;
use crate::{Result, Tensor};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// A name, the op, its meaning, and the size below which its error is absolute.
type Unary = (&'static str, fn(&Tensor) -> Result<Tensor>, fn(f64) -> f64, f64);

/// Results this small may be flushed, or come from an operand that was.
const TINY: f64 = 1e-30;

const UNARY: &[Unary] = &[
    ("negative", Tensor::try_neg, |x| -x, 0.0),
    ("abs", Tensor::abs, f64::abs, 0.0),
    ("sign", Tensor::sign, |x| if x == 0.0 { 0.0 } else { x.signum() }, 0.0),
    ("floor", Tensor::floor, f64::floor, 0.0),
    ("ceil", Tensor::ceil, f64::ceil, 0.0),
    ("round", Tensor::round, f64::round_ties_even, 0.0),
    ("relu", Tensor::relu, |x| if x < 0.0 { 0.0 } else { x }, 0.0),
    ("sqrt", Tensor::sqrt, f64::sqrt, 0.0),
    ("rsqrt", Tensor::rsqrt, |x| 1.0 / x.sqrt(), 0.0),
    ("exp", Tensor::exp, f64::exp, TINY),
    ("expm1", Tensor::expm1, f64::exp_m1, 0.0),
    ("log", Tensor::log, f64::ln, 0.0),
    ("log1p", Tensor::log1p, f64::ln_1p, 0.0),
    ("log2", Tensor::log2, f64::log2, 0.0),
    ("sin", Tensor::sin, f64::sin, 0.0),
    ("cos", Tensor::cos, f64::cos, 0.0),
    ("tanh", Tensor::tanh, f64::tanh, 0.0),
    ("erf", Tensor::erf, libm::erf, 0.0),
    ("sigmoid", Tensor::sigmoid, |x| 1.0 / (1.0 + (-x).exp()), TINY),
    ("silu", Tensor::silu, |x| x / (1.0 + (-x).exp()), TINY),
    ("gelu", |x| x.gelu(Gelu::Erf), |x| 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2), 0.1),
    (
        "gelu_tanh",
        |x| x.gelu(Gelu::Tanh),
        |x| 0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)).tanh()),
        0.1,
    ),
    ("times zero", |x| x.try_mul(0), |x| x * 0.0, 0.0),
];

type Binary = (&'static str, fn(&Tensor, &Tensor) -> Result<Tensor>, fn(f64, f64) -> f64);

const ARITHMETIC: &[Binary] = &[
    ("add", |a, b| a.try_add(b), |a, b| a + b),
    ("subtract", |a, b| a.try_sub(b), |a, b| a - b),
    ("multiply", |a, b| a.try_mul(b), |a, b| a * b),
    ("minimum", |a, b| a.minimum(b), |a, b| if a.is_nan() || b.is_nan() { NAN } else { a.min(b) }),
    ("maximum", |a, b| a.maximum(b), |a, b| if a.is_nan() || b.is_nan() { NAN } else { a.max(b) }),
];

const FLOAT_ONLY: &[Binary] = &[
    ("divide", |a, b| a.try_div(b), |a, b| a / b),
    ("power", |a, b| a.pow(b), f64::powf),
    ("remainder", |a, b| a.try_rem(b), floored_remainder),
    (
        "floor_divide",
        |a, b| a.floor_divide(b),
        |a, b| match a % b {
            _ if b == 0.0 => a / b,
            rest => ((a - rest) / b).round() - f64::from(rest != 0.0 && (rest < 0.0) != (b < 0.0)),
        },
    ),
];

const INTEGER_ONLY: &[Binary] = &[
    ("remainder", |a, b| a.try_rem(b), |a, b| if b == 0.0 { 0.0 } else { floored_remainder(a, b) }),
    ("floor_divide", |a, b| a.floor_divide(b), |a, b| if b == 0.0 { 0.0 } else { (a / b).floor() }),
    (
        "power",
        |a, b| (a % 7 - 3).pow(b % 5),
        |a, b| (floored_remainder(a, 7.0) - 3.0).powf(floored_remainder(b, 5.0)),
    ),
    (
        "bits",
        |a, b| Ok((a & b) ^ (!a | 5)),
        |a, b| ((a as i64 & b as i64) ^ (!(a as i64) | 5)) as f64,
    ),
];

fn floored_remainder(a: f64, b: f64) -> f64 {
    let rest = a % b;
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest }
}

/// Special values, a fine sweep near zero, and a coarse one over the whole range, with both signs.
fn sweep(dtype: DType) -> Array {
    let reach = if dtype == F64 { 1000.0 } else { 100.0 };
    let special = [
        0.0,
        0.5,
        1.0,
        1.5,
        2.5,
        1.0001,
        0.9999,
        PI,
        PI / 2.0,
        44.0,
        45.0,
        87.0,
        89.0,
        700.0,
        1e6,
        INF,
        NAN,
    ];
    let fine = (0..400).map(|step| f64::from(step) * 0.0317);
    let coarse = (-200..=200).map(|step| (f64::from(step) / 200.0 * reach * 0.9973).exp2());
    let sizes: Vec<f64> = special.into_iter().chain(fine).chain(coarse).collect();
    Array::line(&sizes.iter().flat_map(|&x| [x, -x]).map(|x| stored(x, dtype)).collect::<Vec<_>>())
}

/// Every pair of some hard values, as a square and a row.
fn pairs(dtype: DType) -> (Array, Array) {
    let floats = [
        0.0, 1.0, -1.0, 0.5, 2.0, -2.0, 3.0, -3.0, 0.1, 7.25, -7.25, 17.0, 49.0, 1000.5, INF, -INF,
        NAN,
    ];
    let integers =
        [0.0, 1.0, -1.0, 2.0, -5.0, 7.0, 100.0, 127.0, -128.0, 255.0, 768.0, -769.0, 40_000.0];
    let row =
        Array::line(if dtype.is_float() { &floats } else { &integers }).map(|x| stored(x, dtype));
    // Products of large unsigned values are not exact in the reference.
    let row = if dtype == U32 { row.map(|x| x % 65_536.0) } else { row };
    (Array::from_fn(&[row.values.len(); 2], |index| row.values[index[0]]), row)
}

pub(super) fn cases(table: &mut Table) {
    for &(name, op, meaning, floor) in UNARY {
        table.add(&format!("elementwise/{name}"), &[F32, F64], move |t, dtype| {
            let x = sweep(dtype);
            t.check_above(&op(&t.upload(&x, dtype)?)?, dtype, &x.map(meaning), floor)
        });
    }
    for (ops, dtypes) in [
        (ARITHMETIC, &[F32, F64, U8, I32, I64][..]),
        (FLOAT_ONLY, &[F32, F64]),
        (INTEGER_ONLY, &[I8, U16, I32, I64]),
    ] {
        for &(name, op, meaning) in ops {
            table.add(&format!("elementwise/{name}"), dtypes, move |t, dtype| {
                let (a, b) = pairs(dtype);
                let floor = if dtype.is_float() { TINY } else { 0.0 };
                t.check_above(
                    &op(&t.upload(&a, dtype)?, &t.upload(&b, dtype)?)?,
                    dtype,
                    &a.zip(&b, meaning),
                    floor,
                )
            });
        }
    }
    table.add("elementwise/exact quotients", &[F32], |t, dtype| {
        let b = Array::from_fn(&[1000], |index| index[0] as f64 + 1.0);
        t.check_exact(
            &t.upload(&b.map(|b| 3.0 * b), dtype)?.try_div(t.upload(&b, dtype)?)?,
            dtype,
            &b.map(|_| 3.0),
        )
    });
    table.add("elementwise/comparisons", &[F16, F32, F64, I8, U32, I64], |t, dtype| {
        let (a, b) = pairs(dtype);
        let (x, y) = (t.upload(&a, dtype)?, t.upload(&b, dtype)?);
        let tests = [
            x.equal(&y)?,
            x.not_equal(&y)?,
            x.less(&y)?,
            x.less_equal(&y)?,
            x.greater(&y)?,
            x.greater_equal(&y)?,
            x.isnan()?,
            !x.isfinite()?,
        ];
        let bits = tests
            .iter()
            .try_fold(t.device.zeros([], U8)?, |bits, test| (bits * 2).try_add(test))?;
        let meaning = |a: f64, b: f64| {
            [a == b, a != b, a < b, a <= b, a > b, a >= b, a.is_nan(), !a.is_finite()]
        };
        t.check(
            &bits,
            U8,
            &a.zip(&b, |a, b| {
                meaning(a, b).iter().fold(0.0, |bits, &test| 2.0 * bits + f64::from(test))
            }),
        )
    });
    table.add("elementwise/where", &[F32, I16], |t, dtype| {
        let ((x, a), (y, b)) = (t.awkward(&[3, 5, 7], dtype)?, t.input(&[5, 1], dtype)?);
        t.check(
            &x.greater(&y)?.where_(&x - &y, x.clip(0, 1)?)?,
            dtype,
            &a.zip(&b, |a, b| if a > b { a - b } else { a.clamp(0.0, 1.0) }),
        )
    });
    table.add("elementwise/chain", &[F16, BF16, F32, F64], |t, dtype| {
        for width in [64, 129] {
            let ((x, a), (y, b)) = (t.input(&[37, width], dtype)?, t.input(&[width], dtype)?);
            t.check(
                &((&x + &y).tanh()? * 0.5 - &x / 3),
                dtype,
                &a.zip(&b, |a, b| (a + b).tanh() * 0.5 - a / 3.0),
            )?;
        }
        Ok(())
    });
    casts(table);
}

fn casts(table: &mut Table) {
    for from in [F32, F64, I64, U32, I8] {
        table.add(&format!("elementwise/cast from {from} to"), DType::ALL, move |t, to| {
            let floats = [
                0.0,
                0.9,
                1.0,
                2.5,
                127.9,
                255.0,
                300.7,
                464.0,
                465.0,
                61_439.0,
                61_440.0,
                0.003,
                2.3e-5,
                2049.0,
                2051.0,
                65_519.0,
                65_520.0,
                3e-6,
                1.0 + 0.5f64.powi(8),
                1e9,
            ];
            let x = Array::line(&floats.iter().flat_map(|&x| [x, -x]).collect::<Vec<_>>())
                .map(|x| stored(x, from));
            // A negative float is below the range of u32, and so gives its nearest value.
            let want = if from.is_float() && to == U32 { x.map(|x| x.max(0.0)) } else { x.clone() };
            t.check_exact(&t.upload(&x, from)?.astype(to)?, to, &want)
        });
    }
    table.add("elementwise/cast of special values", &[F32, F64], |t, from| {
        let x = Array::line(&[NAN, INF, -INF, 1e30, -1e30]);
        let (tensor, most) = (t.upload(&x, from)?, f64::from(i32::MAX));
        t.check_exact(
            &tensor.astype(I32)?,
            I32,
            &Array::line(&[0.0, most, -most - 1.0, most, -most - 1.0]),
        )?;
        [Bool, F16, BF16].into_iter().try_for_each(|to| t.check_exact(&tensor.astype(to)?, to, &x))
    });
    table.add("elementwise/widening of every value", &[F16, BF16], |t, dtype| {
        let bytes: Vec<u8> = (0..=u16::MAX).flat_map(u16::to_le_bytes).collect();
        let x = Tensor::from_bytes(&bytes, dtype, [1 << 16], &t.device)?;
        t.check_exact(&x.astype(F32)?, F32, &t.download(&x)?)
    });
}
