//! Values that are known, and data on which a careless method fails.

use crate::DType::{self, *};
use crate::selftest::{Array, Trial, plain_stats as plain};
use crate::stats::{Correlation, Covariance, Histogram, Metric, Paired, Rank, Sort, TopK};
use crate::testing::quick_devices;
use crate::{Device, Result, Tensor};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

fn on_each(check: impl Fn(&mut Trial) -> Result<()>) {
    for device in quick_devices() {
        check(&mut Trial::new(&device, 5)).unwrap_or_else(|error| panic!("{device:?}: {error}"));
    }
}

fn line(t: &Trial, values: &[f64], dtype: DType) -> Result<Tensor> {
    t.upload(&Array::line(values), dtype)
}

#[track_caller]
fn is(t: &Trial, got: &Tensor, want: &[f64]) -> Result<()> {
    let got = t.download(got)?.values;
    let close = |(a, b): (&f64, &f64)| {
        a == b || (a - b).abs() <= 2e-6 * b.abs().min(f64::MAX) || (a.is_nan() && b.is_nan())
    };
    assert!(
        got.len() == want.len() && got.iter().zip(want).all(close),
        "{:?}: {got:?}, not {want:?}",
        t.device
    );
    Ok(())
}

#[test]
fn a_sort_keeps_bits_and_the_order_of_equals() {
    on_each(|t| {
        let x = line(t, &[0.0, NAN, -0.0, 1e-42, -INF, -NAN, 0.0, -1e-42], F32)?;
        is(t, &x.argsort(())?, &[4.0, 7.0, 0.0, 2.0, 6.0, 3.0, 1.0, 5.0])?;
        is(
            t,
            &x.argsort(Sort::along(0).descending(true))?,
            &[3.0, 0.0, 2.0, 6.0, 7.0, 4.0, 1.0, 5.0],
        )?;
        assert_eq!(
            x.sort(())?.slice(2..5)?.to_bytes()?,
            bytemuck::cast_slice::<f32, u8>(&[0.0, -0.0, 0.0])
        );
        let extremes =
            Tensor::from_slice(&[i64::MAX, -1, i64::MIN, 1 << 32, 1 << 31], [5], &t.device)?;
        assert_eq!(extremes.sort(())?.to_vec::<i64>()?, [i64::MIN, -1, 1 << 31, 1 << 32, i64::MAX]);
        Ok(())
    });
}

#[test]
fn nan_spreads_unless_it_is_omitted() {
    on_each(|t| {
        let (x, y) =
            (line(t, &[3.0, NAN, 1.0, 8.0, 3.0], F32)?, line(t, &[9.0, 5.0, 1.0, NAN, 4.0], F32)?);
        is(t, &x.rankdata(())?, &[NAN; 5])?;
        is(t, &x.rankdata(Rank::along(0).omit_nan(true))?, &[2.5, NAN, 1.0, 4.0, 2.5])?;
        is(t, &x.median(..)?, &[NAN])?;
        is(t, &x.cumsum(0)?, &[3.0, NAN, NAN, NAN, NAN])?;
        is(t, &x.spearmanr(&y, ..)?, &[NAN])?;
        is(t, &x.spearmanr(&y, Paired::over(..).omit_nan(true))?, &[0.75f64.sqrt()])?;
        is(t, &x.pearsonr(&y, Paired::over(..).omit_nan(true))?, &[11.0 / 14.0])?;
        is(t, &x.top_k(2, ())?.1, &[1.0, 3.0])?;
        is(t, &x.top_k(2, TopK::along(0).smallest(true))?.1, &[2.0, 0.0])
    });
}

#[test]
fn quantiles_span_the_whole_range() {
    on_each(|t| {
        is(
            t,
            &line(t, &[INF, 1.0, INF, -INF], F32)?.quantiles(&[0.0, 0.2, 0.5, 0.9, 1.0], ..)?,
            &[-INF, -INF, INF, INF, INF],
        )?;
        is(t, &line(t, &[3e38, -3e38], F32)?.quantile(0.75, ..)?, &[1.5e38])?;
        let mut long = t.array(&[4000], F32);
        long.values[1234] = NAN;
        is(t, &t.upload(&long, F32)?.quantile(0.1, ..)?, &[NAN])
    });
}

#[test]
fn the_smallest_are_numbers_while_there_are_any() {
    on_each(|t| {
        let mut values = vec![NAN; 5000];
        (values[4000], values[4999]) = (INF, 2.0);
        is(
            t,
            &line(t, &values, F32)?.top_k(3, TopK::along(0).smallest(true))?.1,
            &[4999.0, 4000.0, 0.0],
        )
    });
}

#[test]
fn a_value_on_an_edge_is_in_the_bin_above() {
    on_each(|t| {
        for (bins, low, high) in
            [(10, 0.0, 1.0), (999, -0.3, 7.1), (7, 1e6, 1e6 + 1.0), (3, -3e38, 3e38)]
        {
            let options = Histogram::between(bins, low, high);
            let edges = line(t, &[0.0], F32)?.histogram(options.clone())?.1;
            let mut want = vec![1.0; bins];
            want[bins - 1] = 2.0;
            is(t, &edges.histogram(options)?.0, &want)?;
        }
        let x = line(t, &[-INF, -5.0, 0.0, 1.0, 1.0, 2.5, INF, NAN], F32)?;
        is(
            t,
            &x.histogram(Histogram::edges([-INF, 0.0, 1.0, 1.0, INF]))?.0,
            &[2.0, 1.0, 0.0, 4.0],
        )?;
        let hundredths: Vec<_> = (0..=100).map(|it| f64::from(it) / 100.0).collect();
        is(t, &line(t, &hundredths, F32)?.histogram(10)?.0.slice(7..)?, &[10.0, 11.0, 10.0])?;
        let (counts, edges) = line(t, &[7.0, 7.0], U8)?.histogram(2)?;
        is(t, &counts, &[0.0, 2.0])?;
        is(t, &edges, &[6.5, 7.0, 7.5])?;
        let large = line(t, &[2e9, 2e9 + 1.0, 2e9 + 2.0, 2e9 + 9.0], I32)?;
        is(t, &large.histogram(3)?.0, &[3.0, 0.0, 1.0])
    });
}

#[test]
fn matrices_hold_under_offsets_and_scales() {
    on_each(|t| {
        let noise = t.array(&[6, 300], F32);
        let rows = [(1.0, 0.0), (1.0, 1e6), (1e30, 0.0), (1e-30, 1e-28), (1e38, 0.0), (0.0, 0.1)];
        let values = Array::from_fn(&[6, 300], |at| {
            let (scale, offset) = rows[at[0]];
            f64::from(((noise.at(at) + noise.at(&[0, at[1]])) / 2.0 * scale + offset) as f32)
        });
        let x = t.upload(&values, F32)?;
        let (r, want) = (x.corrcoef(())?, values.pairs(&values, plain::pearson));
        t.check_above(&r, F32, &want, 0.0)?;
        t.check_above(&x.corrcoef(Correlation::of_rows().omit_nan(true))?, F32, &want, 0.0)?;
        assert_eq!(
            r.reshape(-1)?.slice(crate::Slice::every(7))?.slice(..5)?.to_vec::<f32>()?,
            [1.0; 5]
        );
        assert_eq!(r.slice((..5, ..5))?.to_bytes()?, r.t().slice((..5, ..5))?.to_bytes()?);
        let covariances = values.pairs(&values, |x, y| plain::comoment(x, y) / 299.0);
        t.check_above(&x.cov(())?, F32, &covariances, 1e-30)?;

        let stamps = Tensor::from_slice(
            &[0, 1, 2, 6, 2, 4].map(|it: i64| it + (1 << 60)),
            [2, 3],
            &t.device,
        )?;
        is(t, &stamps.cov(())?, &[1.0, -1.0, -1.0, 4.0])?;
        is(t, &stamps.slice(0)?.pearsonr(&stamps.slice(1)?, ..)?, &[-0.5])?;
        is(t, &stamps.slice(0)?.mean_absolute_error(&stamps.slice(1)?, ..)?, &[3.0])?;
        is(t, &stamps.cdist(&stamps, Metric::Cityblock)?, &[0.0, 9.0, 9.0, 0.0])
    });
}

#[test]
fn each_pair_is_centred_on_what_it_has_in_common() {
    on_each(|t| {
        // The first variable jumps by a million where the second has nothing; the last two hardly overlap.
        let noise = t.array(&[5, 60], F32);
        let values = Array::from_fn(&[5, 60], |at| match (at[0], at[1]) {
            (0, 30..) => 1e6,
            (1, 30..) | (2, 7 | 11) | (3, 41..) | (4, ..40) => NAN,
            _ => noise.at(at),
        });
        let x = t.upload(&values, F32)?;
        let want = |statistic: fn(&[f64], &[f64]) -> f64| {
            values.pairs(&values, |x, y| match plain::complete(x, y) {
                (x, y) if x.len() > 1 => statistic(&x, &y),
                _ => NAN,
            })
        };
        let omitting = Correlation::of_columns().omit_nan(true);
        t.check_above(&x.t().corrcoef(omitting)?, F32, &want(plain::pearson), 1.0)?;
        t.check_above(&x.t().corrcoef(omitting.by_ranks(true))?, F32, &want(plain::spearman), 1.0)?;
        // A covariance is as accurate as a correlation, in units of the two deviations.
        let units = want(|x, y| {
            (plain::comoment(x, x) * plain::comoment(y, y)).sqrt() / (x.len() - 1) as f64
        });
        let covariances = x.cov(Covariance::of_rows().omit_nan(true))?;
        t.check_above(&(covariances / t.upload(&units, F32)?), F32, &want(plain::pearson), 1.0)
    });
}

#[test]
fn near_points_keep_their_distance_at_any_scale() {
    on_each(|t| {
        for scale in [1.0, 2f64.powi(100), 2f64.powi(-100)] {
            let points = Array::line(&[1e6, 1e6, 1e6 + 0.375, 1e6 + 0.5]).map(|x| x * scale);
            let x = t.upload(&points.reshaped(&[2, 2]), F32)?;
            for other in [x.clone(), x.copy()?] {
                is(t, &x.cdist(&other, ())?, &[0.0, 0.625 * scale, 0.625 * scale, 0.0])?;
            }
        }
        let x =
            t.upload(&Array::line(&[1e30, 0.0, 0.0, 0.0, -1e-30, 0.0]).reshaped(&[3, 2]), F32)?;
        is(t, &x.cdist(&x.copy()?, Metric::Cosine)?, &[0.0, NAN, 2.0, NAN, NAN, NAN, 2.0, NAN, 0.0])
    });
}

#[test]
fn metrics_follow_scikit_learn() {
    on_each(|t| {
        let (flat, other) = (line(t, &[2.0, 2.0], F32)?, line(t, &[2.0, 3.0], F32)?);
        is(t, &flat.r2_score(&flat, ..)?, &[1.0])?;
        is(t, &flat.r2_score(&other, ..)?, &[0.0])?;
        is(t, &(&other * 1e30).r2_score(&(&flat * 1e30), ..)?, &[-1.0])?;
        is(
            t,
            &line(t, &[0.0, 255.0], U8)?.mean_squared_error(&line(t, &[255.0, 255.0], U8)?, ..)?,
            &[32512.5],
        )?;
        let truth =
            t.upload(&Array::line(&[-1.0, 1.0, 1.0, 1.0, -1.0, 1.0]).reshaped(&[3, 2]), I8)?;
        let truth = Tensor::concatenate([&truth, &truth.slice(..1)?.flip(1)?], 0)?;
        let scores = t.upload(
            &Array::line(&[1.0, 2.0, 2.0, 4.0, 2.0, 1.0, 3.0, 3.0]).reshaped(&[4, 2]),
            F32,
        )?;
        is(t, &truth.roc_auc_score(&scores, 0)?, &[0.875, 1.0 / 3.0])
    });
}

#[test]
fn empty_tensors_give_empty_results() -> Result<()> {
    let none = Device::cpu().zeros([0, 3], F32)?;
    for (result, shape) in [
        (none.sort(0)?, &[0, 3][..]),
        (none.argsort(1)?, &[0, 3]),
        (none.cumsum(0)?, &[0, 3]),
        (none.rankdata(0)?, &[0, 3]),
        (none.top_k(2, 1)?.0, &[0, 2]),
        (none.top_k(0, 0)?.0, &[0, 3]),
        (none.quantiles(&[0.5], 1)?, &[1, 0]),
        (none.histogram(4)?.0, &[4]),
        (none.histogram(Histogram::bins(4).axes(1))?.0, &[0, 4]),
        (none.spearmanr(&none, 1)?, &[0]),
        (none.corrcoef(())?, &[0, 0]),
        (none.cov(Covariance::of_rows().omit_nan(true))?, &[0, 0]),
        (none.cdist(&none, ())?, &[0, 0]),
        (none.r2_score(&none, 1)?, &[0]),
        (none.roc_auc_score(&none, 1)?, &[0]),
    ] {
        assert_eq!(result.shape(), shape);
        assert!(result.to_bytes()?.iter().all(|&byte| byte == 0));
    }
    Ok(())
}
