//! Attention, and what else a decoder needs.

use super::Table;
use super::array::Array;
use crate::DType::*;
use crate::nn::{Attention, Rotary};
use crate::{Slice, Tensor};

/// The plain formula on arrays of four axes. `bias` is given a batch, a head, a query and a key, and is `None` for a key
/// that is not seen.
pub(crate) fn attended(
    [q, k, v]: [&Array; 3],
    scale: f64,
    bias: impl Fn([usize; 4]) -> Option<f64>,
) -> Array {
    let ([_, heads, queries, depth], keys, columns) =
        ([0, 1, 2, 3].map(|axis| q.shape[axis]), k.shape[2], v.shape[3]);
    let mut values = Vec::new();
    for (row, query) in q.values.chunks(depth).enumerate() {
        let (batch, head) = (row / queries / heads, row / queries % heads);
        let first = (batch * k.shape[1] + head / (heads / k.shape[1])) * keys;
        let score = |key: usize| {
            let product: f64 =
                query.iter().zip(&k.values[(first + key) * depth..]).map(|(a, b)| a * b).sum();
            Some((key, product * scale + bias([batch, head, row % queries, key])?))
        };
        let seen: Vec<_> =
            (0..keys).filter_map(score).filter(|it| it.1 != f64::NEG_INFINITY).collect();
        let greatest = seen.iter().map(|it| it.1).fold(f64::NEG_INFINITY, f64::max);
        let total: f64 = seen.iter().map(|it| (it.1 - greatest).exp()).sum();
        let mut sums = vec![0.0; columns];
        for (key, score) in seen {
            let weight = (score - greatest).exp() / total;
            sums.iter_mut()
                .zip(&v.values[(first + key) * columns..])
                .for_each(|(sum, value)| *sum += weight * value);
        }
        values.extend(sums);
    }
    Array { shape: vec![q.shape[0], heads, queries, columns], values }
}

/// The size of a value. A result is a mean of values, and has their rounding even where they cancel.
const VALUE: f64 = 1.0;

pub(super) fn cases(table: &mut Table) {
    table.add("attention/grouped and causal", &[F16, BF16, F32], |t, dtype| {
        let ((x, q), (y, k), (z, v)) = (
            t.input(&[2, 4, 70, 40], dtype)?,
            t.input(&[2, 2, 93, 40], dtype)?,
            t.input(&[2, 2, 93, 24], dtype)?,
        );
        let want =
            attended([&q, &k, &v], 0.125, |[.., query, key]| (key <= query + 23).then_some(0.0));
        t.check_above(
            &x.attention(&y, &z, Attention::new().causal(true).scale(0.125))?,
            dtype,
            &want,
            VALUE,
        )
    });
    table.add("attention/masked views", &[F16, F64], |t, dtype| {
        let ((x, q), (y, k)) = (t.awkward(&[2, 37, 19], dtype)?, t.awkward(&[2, 45, 19], dtype)?);
        let mut seen = t.array(&[37, 45], Bool);
        seen.values[90..135].fill(0.0);
        let [q, k] = [q.reshaped(&[2, 1, 37, 19]), k.reshaped(&[2, 1, 45, 19])];
        let want = attended([&q, &k, &k], 19f64.powf(-0.5), |[.., query, key]| {
            (seen.at(&[query, key]) > 0.0).then_some(0.0)
        });
        let got = x.attention(&y, &y, Attention::new().mask(&t.upload(&seen, Bool)?))?;
        t.check_above(&got, dtype, &want.reshaped(&[2, 37, 19]), VALUE)
    });
    table.add("attention/decoding", &[BF16, F32], |t, dtype| {
        // Past its lengths, the cache holds NaN.
        const LENGTHS: [usize; 3] = [300, 0, 131];
        let ((x, q), (bias, b)) = (t.input(&[3, 4, 1, 64], dtype)?, t.input(&[4, 1, 300], F32)?);
        let full = t.array(&[3, 2, 300, 64], dtype);
        let k = Array::from_fn(&full.shape, |at| {
            if at[2] < LENGTHS[at[0]] { full.at(at) } else { f64::NAN }
        });
        let want = attended([&q, &k, &k], 0.125, |[batch, head, _, key]| {
            (key < LENGTHS[batch] && key + 200 >= LENGTHS[batch]).then(|| b.at(&[head, 0, key]))
        });
        let (y, lengths) =
            (t.upload(&k, dtype)?, Tensor::from_slice(&[1000, -3, 131], [3], &t.device)?);
        let options = Attention::new().key_lengths(&lengths).window(200).mask(&bias);
        t.check_above(&x.attention(&y, &y, options)?, dtype, &want, VALUE)
    });
    table.add("rotary/halves and neighbours", &[BF16, F32], |t, dtype| {
        let (x, a) = t.input(&[2, 5, 12], dtype)?;
        // `pair` gives a column's number among the pairs, its partner, and the sign of that one's part.
        let turned = |depth: usize, pair: fn(usize) -> (usize, usize, f64)| {
            Array::from_fn(&a.shape, |at| {
                if at[2] >= depth {
                    return a.at(at);
                }
                let (number, partner, sign) = pair(at[2]);
                let angle = (at[1] + 2) as f64 * 100f64.powf(-2.0 * number as f64 / depth as f64);
                a.at(at) * angle.cos() + sign * a.at(&[at[0], at[1], partner]) * angle.sin()
            })
        };
        let halves = turned(12, |column| {
            (column % 6, (column + 6) % 12, if column < 6 { -1.0 } else { 1.0 })
        });
        t.check(&x.rotary(Rotary::new().base(100.0).start(2))?, dtype, &halves)?;
        let neighbours =
            turned(8, |column| (column / 2, column ^ 1, if column % 2 == 0 { -1.0 } else { 1.0 }));
        let positions = t.device.arange(0, 7, 1, I32)?.slice((Slice::NewAxis, 2..))?;
        let frequencies =
            t.upload(&Array::from_fn(&[4], |at| 100f64.powf(at[0] as f64 / -4.0)), F32)?;
        let options = Rotary::new()
            .positions(&positions)
            .frequencies(&frequencies)
            .depth(8)
            .interleaved(true);
        t.check(&x.rotary(options)?, dtype, &neighbours)
    });
}
