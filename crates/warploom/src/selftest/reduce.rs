//! Reductions and normalisations, on shapes that reach each kernel and each split.

use super::Table;
use super::array::{Array, stored};
use crate::DType::{self, *};
use crate::nn::Norm;
use crate::{Reduce, Result, Tensor, Variance};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// Short and long rows, narrow and wide columns, each whole and ragged; and scattered axes.
const SHAPES: &[(&[usize], &[usize])] = &[
    (&[300, 3], &[1]),
    (&[7, 516], &[1]),
    (&[70_001], &[0]),
    (&[2, 600, 68], &[1]),
    (&[5001, 3], &[0]),
    (&[9, 4, 33], &[0, 2]),
];

type Row = (
    &'static str,
    fn(&Tensor, Reduce) -> Result<Tensor>,
    fn(&[f64]) -> f64,
    fn(DType) -> DType,
    &'static [DType],
);

fn totalled(dtype: DType) -> DType {
    if dtype.is_float() { dtype } else { I64 }
}

fn averaged(dtype: DType) -> DType {
    if dtype.is_float() { dtype } else { F32 }
}

const REDUCTIONS: &[Row] = &[
    (
        "sum",
        |x, over| x.abs()?.sum(over),
        |x| x.iter().map(|x| x.abs()).sum(),
        totalled,
        &[F32, BF16, F64, U8],
    ),
    (
        "mean",
        |x, over| x.abs()?.mean(over),
        |x| x.iter().map(|x| x.abs()).sum::<f64>() / x.len() as f64,
        averaged,
        &[F16],
    ),
    (
        "prod",
        |x, over| (x.less(0)?.where_(-1, 1)?).prod(over),
        |x| x.iter().map(|&x| if x < 0.0 { -1.0 } else { 1.0 }).product(),
        |_| I64,
        &[I16],
    ),
    ("min", |x, over| x.min(over), |x| x[first_best(x, -1.0)], |dtype| dtype, &[I8]),
    ("max", |x, over| x.max(over), |x| x[first_best(x, 1.0)], |dtype| dtype, &[F32]),
    ("argmin", |x, over| x.argmin(over), |x| first_best(x, -1.0) as f64, |_| I64, &[U8]),
    ("argmax", |x, over| x.argmax(over), |x| first_best(x, 1.0) as f64, |_| I64, &[F32]),
    (
        "var",
        |x, over| x.var(Variance::over(over).ddof(1)),
        |x| covariance(x, x) / (x.len() - 1) as f64,
        averaged,
        &[F32],
    ),
    (
        "std",
        |x, over| x.std(over),
        |x| (covariance(x, x) / x.len() as f64).sqrt(),
        averaged,
        &[F64],
    ),
];

fn first_best(x: &[f64], direction: f64) -> usize {
    let best = || {
        (0..x.len())
            .fold(0, |best, at| if direction * x[at] > direction * x[best] { at } else { best })
    };
    x.iter().position(|x| x.is_nan()).unwrap_or_else(best)
}

fn mean(x: &[f64]) -> f64 {
    x[0] + x.iter().map(|value| value - x[0]).sum::<f64>() / x.len() as f64
}

/// The sum of the centred products.
fn covariance(x: &[f64], y: &[f64]) -> f64 {
    let (x_mean, y_mean) = (mean(x), mean(y));
    x.iter().zip(y).map(|(x, y)| (x - x_mean) * (y - y_mean)).sum()
}

fn correlation(x: &[f64], y: &[f64]) -> f64 {
    covariance(x, y) / (covariance(x, x) * covariance(y, y)).sqrt()
}

fn kept(axes: &[usize]) -> Reduce {
    Reduce::over(axes).keepdims(true)
}

pub(super) fn cases(table: &mut Table) {
    for &(name, op, meaning, result, dtypes) in REDUCTIONS {
        table.add(&format!("reduce/{name}"), dtypes, move |t, dtype| {
            for &(shape, axes) in SHAPES {
                let (x, a) =
                    if axes.len() == 1 { t.input(shape, dtype)? } else { t.awkward(shape, dtype)? };
                t.check(&op(&x, kept(axes))?, result(dtype), &a.reduced(axes, meaning))?;
            }
            Ok(())
        });
    }
    table.add("reduce/special values", &[F32, F64], |t, dtype| {
        let rows = [
            [3.0, NAN, 1.0, NAN],
            [-INF; 4],
            [INF, 1.0, INF, 2.0],
            [INF, -INF, 0.0, 0.0],
            [0.5, 0.5, -4.0, 0.5],
        ];
        let a = Array::line(rows.as_flattened()).reshaped(&[5, 4]);
        let x = t.upload(&a, dtype)?;
        t.check(&x.sum(kept(&[1]))?, dtype, &a.reduced(&[1], |x| x.iter().sum()))?;
        t.check(&x.prod(kept(&[1]))?, dtype, &a.reduced(&[1], |x| x.iter().product()))?;
        for &(_, op, meaning, result, _) in &REDUCTIONS[3..] {
            t.check(&op(&x, kept(&[1]))?, result(dtype), &a.reduced(&[1], meaning))?;
        }
        Ok(())
    });
    table.add("reduce/empty", &[F32], |t, dtype| {
        let (x, _) = t.input(&[3, 0], dtype)?;
        t.check(&x.sum(1)?, dtype, &Array::line(&[0.0; 3]))?;
        t.check(&x.mean(1)?, dtype, &Array::line(&[NAN; 3]))?;
        t.check(&x.max(0)?, dtype, &Array::line(&[]))
    });
    correlations(table);
    normalisations(table);
}

fn correlations(table: &mut Table) {
    table.add("reduce/pearsonr", &[F32, F64], |t, dtype| {
        for &(shape, axes) in SHAPES {
            let ((x, a), (y, b)) = (t.input(shape, dtype)?, t.input(shape, dtype)?);
            let b = b.zip(&a, |b, a| stored(a + b, dtype));
            let want = Array::from_fn(&a.reduced(axes, |_| 0.0).shape, |i| {
                correlation(&a.along(axes, i), &b.along(axes, i))
            });
            t.check_above(&x.pearsonr(&(&x + &y), kept(axes))?, dtype, &want, 1.0)?;
        }
        Ok(())
    });
    table.add("reduce/pearsonr at extreme offsets and scales", &[F32, F64], |t, dtype| {
        let (huge, offset) =
            if dtype == F32 { (2f64.powi(100), 1e6) } else { (2f64.powi(900), 1e14) };
        for shape in [[70_000, 1], [500, 2]] {
            let (a, b) = (t.array(&shape, dtype), t.array(&shape, dtype));
            let (a, b) = (
                a.map(|a| stored(a + offset, dtype)),
                b.zip(&a, |b, a| stored(a + b - offset, dtype)),
            );
            // Taking an offset off again is exact, and leaves the reference nothing hard.
            let (plain_a, plain_b) = (a.map(|a| a - offset), b.map(|b| b + offset));
            let want = Array::from_fn(&[1, shape[1]], |i| {
                correlation(&plain_a.along(&[0], i), &plain_b.along(&[0], i))
            });
            for (x, y) in [
                (a.clone(), b.clone()),
                (plain_a.map(|a| a * huge), plain_b.map(|b| b / huge)),
                (a.map(|a| a / huge), b.map(|b| b * huge)),
            ] {
                t.check_above(
                    &t.upload(&x, dtype)?.pearsonr(&t.upload(&y, dtype)?, kept(&[0]))?,
                    dtype,
                    &want,
                    1.0,
                )?;
            }
            let constant = t.upload(&a.map(|_| 0.1), dtype)?;
            t.check(
                &constant.pearsonr(&t.upload(&b, dtype)?, kept(&[0]))?,
                dtype,
                &want.map(|_| NAN),
            )?;
            t.check(
                &t.upload(&a, dtype)?.var(kept(&[0]))?,
                dtype,
                &plain_a.reduced(&[0], |x| covariance(x, x) / x.len() as f64),
            )?;
        }
        Ok(())
    });
    table.add("reduce/pearsonr of growing values", &[F32], |t, dtype| {
        let noise = t.array(&[2, 3000], dtype);
        let growing = Array::from_fn(&[2, 3000], |i| {
            stored((noise.at(i) + 1.0) * (i[1] as f64 / 15.0 - 100.0).exp2(), dtype)
        });
        let (a, b) = growing.values.split_at(3000);
        let x = t.upload(&growing, dtype)?;
        t.check_above(
            &x.slice(0)?.pearsonr(&x.slice(1)?, kept(&[0]))?,
            dtype,
            &Array::line(&[correlation(a, b)]),
            1.0,
        )
    });
}

fn log_softmax(a: &Array, axis: usize) -> Array {
    let centred = a.zip(&a.reduced(&[axis], |x| x[first_best(x, 1.0)]), |x, greatest| x - greatest);
    centred.zip(&centred.reduced(&[axis], |x| x.iter().map(|x| x.exp()).sum()), |x, total| {
        x - total.ln()
    })
}

fn normalisations(table: &mut Table) {
    const LINES: &[(&[usize], usize)] =
        &[(&[300, 3], 1), (&[9, 771], 1), (&[3, 4096], 1), (&[2, 20_001], 1), (&[301, 7], 0)];
    table.add("reduce/softmax", &[BF16, F32, F64], |t, dtype| {
        LINES.iter().try_for_each(|&(shape, axis)| {
            let (x, a) = t.input(shape, dtype)?;
            t.check(&x.softmax(axis as isize)?, dtype, &log_softmax(&a, axis).map(f64::exp))
        })
    });
    table.add("reduce/log_softmax", &[F32], |t, dtype| {
        LINES.iter().try_for_each(|&(shape, axis)| {
            let (x, a) = t.awkward(shape, dtype)?;
            t.check(
                &(x * 64).log_softmax(axis as isize)?,
                dtype,
                &log_softmax(&a.map(|a| 64.0 * a), axis),
            )
        })
    });
    table.add("reduce/softmax of special values", &[F32], |t, dtype| {
        let a = Array::line(&[
            -INF, 0.0, 0.0, -INF, -INF, -INF, 1.0, NAN, 2.0, INF, 1.0, 2.0, -1e30, 1e30, 0.0,
        ])
        .reshaped(&[5, 3]);
        t.check(&t.upload(&a, dtype)?.softmax(-1)?, dtype, &log_softmax(&a, 1).map(f64::exp))
    });
    table.add("reduce/layer_norm of a constant", &[F32], |t, dtype| {
        [700, 4096, 20_001].into_iter().try_for_each(|length| {
            let a = Array::from_fn(&[2, length], |i| [1000.1, 123_456.7][i[0]]);
            t.check_above(&t.upload(&a, dtype)?.layer_norm(())?, dtype, &a.map(|_| 0.0), 1.0)
        })
    });
    table.add("reduce/layer_norm and rms_norm", &[F16, F32], |t, dtype| {
        LINES[1..4].iter().try_for_each(|&(shape, _)| {
            let ((x, a), (weight, w)) = (t.input(shape, dtype)?, t.input(&shape[1..], dtype)?);
            let normalised = |a: &Array, eps: f64| {
                let squares = a.map(|a| a * a).reduced(&[1], mean);
                a.zip(&squares, |a, square| a / (square + eps).sqrt()).zip(&w, |a, w| a * w)
            };
            let centred = a.zip(&a.reduced(&[1], mean), |a, mean| a - mean);
            t.check(
                &x.layer_norm(Norm::new().weight(&weight).bias(0.5))?,
                dtype,
                &normalised(&centred, 1e-5).map(|a| a + 0.5),
            )?;
            t.check(
                &x.rms_norm(Norm::new().weight(&weight).eps(0.25))?,
                dtype,
                &normalised(&a, 0.25),
            )
        })
    });
}
