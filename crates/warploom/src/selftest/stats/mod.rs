//! Statistics, on shapes that reach each kernel.

pub(crate) mod plain;

use super::array::{Array, stored};
use super::{Table, Trial};
use crate::DType::{self, *};
use crate::stats::{Correlation, Covariance, Histogram, Metric, Rank, Sort};
use crate::{Reduce, Result, Tensor};

impl Array {
    /// Each line along `axis` as `change` makes it, of any one length.
    pub(crate) fn lines(&self, axis: usize, change: impl Fn(&[f64]) -> Vec<f64>) -> Self {
        let (mut shape, mut lines) = (self.shape.clone(), Vec::new());
        shape[axis] = 1;
        let numbers = Self::from_fn(&shape, |index| {
            lines.push(change(&self.along(&[axis], index)));
            (lines.len() - 1) as f64
        });
        shape[axis] = lines[0].len();
        Self::from_fn(&shape, |index| lines[numbers.at(index) as usize][index[axis]])
    }

    /// `statistic` of each row and each of `other`.
    pub(crate) fn pairs(&self, other: &Self, statistic: impl Fn(&[f64], &[f64]) -> f64) -> Self {
        let [a, b] = [self, other].map(|it| it.values.chunks(it.shape[1]).collect::<Vec<_>>());
        Self::from_fn(&[a.len(), b.len()], |at| statistic(a[at[0]], b[at[1]]))
    }
}

impl Trial {
    /// With ties and, for floats, some of `special`.
    fn rough(&mut self, shape: &[usize], dtype: DType, special: &[f64]) -> Result<(Tensor, Array)> {
        let mut array = self.array(shape, dtype);
        for value in &mut array.values {
            let draw = (self.random.fraction() * 40.0) as usize;
            *value = match special.get(draw) {
                Some(&special) if dtype.is_float() => stored(special, dtype),
                _ if draw > 30 => value.round(),
                _ if matches!(dtype, I32 | U32 | I64) => stored(*value * 2e7, dtype),
                _ => *value,
            };
        }
        Ok((self.upload(&array, dtype)?, array))
    }
}

const SPECIAL: &[f64] = &[f64::NAN, -f64::NAN, -0.0, f64::INFINITY, f64::NEG_INFINITY];

fn numbers(indices: Vec<usize>) -> Vec<f64> {
    indices.into_iter().map(|at| at as f64).collect()
}

pub(super) fn cases(table: &mut Table) {
    orders(table);
    summaries(table);
    matrices(table);
}

fn orders(table: &mut Table) {
    let shapes: [(&str, &[usize], usize, &[DType]); 3] = [
        ("short", &[5, 301], 0, &[F32, U8]),
        ("rows", &[23, 300], 1, &[F32, F16, F64, I16]),
        ("long", &[2, 4500], 1, &[F32, BF16, I8, U32, I64]),
    ];
    for (name, shape, axis, dtypes) in shapes {
        table.add(&format!("stats/argsort {name}"), dtypes, move |t, dtype| {
            let (x, values) = t.rough(shape, dtype, SPECIAL)?;
            for descending in [false, true] {
                let got = x.argsort(Sort::along(axis as isize).descending(descending))?;
                t.check_exact(
                    &got,
                    I64,
                    &values.lines(axis, |x| numbers(plain::order(x, descending))),
                )?;
            }
            Ok(())
        });
        table.add(&format!("stats/sort {name}"), &dtypes[..2], move |t, dtype| {
            let (x, values) = t.rough(shape, dtype, SPECIAL)?;
            t.check_exact(&x.sort(axis)?, dtype, &values.lines(axis, plain::sorted))
        });
        table.add(&format!("stats/rankdata {name}"), &[F32], move |t, dtype| {
            let (x, values) = t.rough(shape, dtype, SPECIAL)?;
            let got = x.rankdata(Rank::along(axis as isize).omit_nan(true))?;
            t.check_exact(&got, F32, &values.lines(axis, plain::ranks))
        });
    }
    table.add("stats/top_k", &[F32], |t, dtype| {
        let (x, values) = t.rough(&[3, 5003], dtype, &[])?;
        let (greatest, places) = x.top_k(7, ())?;
        let first = |x: &[f64]| plain::order(x, true)[..7].to_vec();
        t.check_exact(&places, I64, &values.lines(1, |x| numbers(first(x))))?;
        t.check_exact(
            &greatest,
            dtype,
            &values.lines(1, |x| first(x).iter().map(|&at| x[at]).collect()),
        )
    });
}

fn summaries(table: &mut Table) {
    let shapes: [(&[usize], usize); 3] = [(&[9, 70], 0), (&[5, 200], 1), (&[2, 4501], 1)];
    for (shape, axis) in shapes {
        table.add(&format!("stats/cumsum {shape:?}"), &[F32, I8], move |t, dtype| {
            let (x, values) = t.awkward(shape, dtype)?;
            let sums = |x: &[f64]| {
                let add = |sum: &mut f64, x: &f64| Some(*sum + x.abs()).inspect(|it| *sum = *it);
                x.iter().scan(0.0, add).collect()
            };
            let total = if dtype.is_float() { dtype } else { I64 };
            t.check_above(&x.abs()?.cumsum(axis as isize)?, total, &values.lines(axis, sums), 0.0)
        });
    }
    let quantiles: [(&str, usize, &[f64], &[DType]); 3] = [
        ("selected", 6501, &[0.9], &[F32, F16, F64, U8]),
        ("several", 16_000, &[0.0, 0.25, 0.2501, 0.5, 1.0], &[F32]),
        ("sorted", 50, &[0.1, 0.5], &[F32]),
    ];
    for (name, length, q, dtypes) in quantiles {
        table.add(&format!("stats/quantile {name}"), dtypes, move |t, dtype| {
            let (x, values) = t.rough(&[length, 2], dtype, &[-0.0, f64::INFINITY])?;
            let want = values.lines(0, |x| q.iter().map(|&q| plain::quantile(x, q)).collect());
            t.check(&x.quantiles(q, 0)?, if dtype.is_float() { dtype } else { F32 }, &want)
        });
    }
    for (bins, dtypes) in [(30, &[F32, F64, I16][..]), (20_000, &[F32])] {
        table.add(&format!("stats/histogram {bins}"), dtypes, move |t, dtype| {
            let (x, values) = t.rough(&[2, 9001], dtype, SPECIAL)?;
            let high = if dtype.is_float() { 1.0 } else { 59.0 };
            let (counts, edges) = x.histogram(Histogram::between(bins, -1.0, high).axes(1))?;
            let edges = t.download(&edges)?.values;
            t.check_exact(&counts, I64, &values.lines(1, |x| plain::histogram(x, &edges)))
        });
    }
    table.add("stats/spearmanr", &[F32], |t, dtype| {
        let ((x, a), (y, b)) = (t.rough(&[3, 400], dtype, &[])?, t.rough(&[1, 400], dtype, &[])?);
        t.check_above(
            &x.spearmanr(&y, Reduce::over(1).keepdims(true))?,
            dtype,
            &a.pairs(&b, plain::spearman),
            1.0,
        )
    });
    table.add("stats/metrics", &[F32], |t, dtype| {
        let ((x, a), (y, b)) = (t.input(&[500], dtype)?, t.rough(&[500], dtype, &[])?);
        let (errors, one) =
            (a.zip(&b, |a, b| a - b).values, |x: f64| Array::line(&[x]).reshaped(&[]));
        let squares: f64 = errors.iter().map(|it| it * it).sum();
        t.check(&x.mean_squared_error(&y, ..)?, dtype, &one(squares / 500.0))?;
        t.check(
            &x.mean_absolute_error(&y, ..)?,
            dtype,
            &one(errors.iter().map(|it| it.abs() / 500.0).sum()),
        )?;
        t.check(
            &x.r2_score(&y, ..)?,
            dtype,
            &one(1.0 - squares / plain::comoment(&a.values, &a.values)),
        )?;
        let truth = a.map(|x| (x > 0.5).into());
        t.check(
            &x.greater(0.5)?.roc_auc_score(&y, ..)?,
            dtype,
            &one(plain::roc_auc(&truth.values, &b.values)),
        )
    });
}

fn matrices(table: &mut Table) {
    let shapes: [([usize; 2], &[DType]); 3] =
        [([132, 40], &[F32, F64]), ([37, 700], &[F32]), ([3, 17_000], &[F32])];
    for (shape, dtypes) in shapes {
        table.add(&format!("stats/corrcoef {shape:?}"), dtypes, move |t, dtype| {
            let values = t.array(&shape, dtype).map(|x| stored(x + 1e5, dtype));
            let got = t.upload(&values, dtype)?.corrcoef(())?;
            t.check_above(&got, dtype, &values.pairs(&values, plain::pearson), 1.0)
        });
    }
    table.add("stats/cov", &[F32, U8], |t, dtype| {
        let (x, values) = t.awkward(&[19, 90], dtype)?;
        let want = values.pairs(&values, |x, y| plain::comoment(x, y) / 89.0);
        t.check(&x.t().cov(Covariance::of_columns())?, F32, &want)
    });
    table.add("stats/corrcoef omitting", &[F32], |t, dtype| {
        let (x, values) = t.rough(&[9, 200], dtype, &[f64::NAN; 8])?;
        let pearson = |x: &[f64], y: &[f64]| {
            let (x, y) = plain::complete(x, y);
            plain::pearson(&x, &y)
        };
        t.check_above(
            &x.corrcoef(Correlation::of_rows().omit_nan(true))?,
            dtype,
            &values.pairs(&values, pearson),
            1.0,
        )
    });
    for metric in [Metric::Euclidean, Metric::SquaredEuclidean, Metric::Cosine, Metric::Cityblock] {
        table.add(&format!("stats/cdist {metric:?}"), &[F32], move |t, dtype| {
            let ((x, a), (y, b)) = (t.input(&[70, 13], dtype)?, t.awkward(&[33, 13], dtype)?);
            t.check(
                &x.cdist(&y, metric)?,
                dtype,
                &a.pairs(&b, |a, b| plain::distance(a, b, metric)),
            )?;
            t.check(
                &x.cdist(&x, metric)?,
                dtype,
                &a.pairs(&a, |a, b| plain::distance(a, b, metric)),
            )
        });
    }
}
