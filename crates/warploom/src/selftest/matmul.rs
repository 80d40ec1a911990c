//! Matrix products.

use super::Table;
use super::array::Array;
use crate::DType::*;
use crate::{Matmul, Precision, Quantization, Quantized};

/// The product of arrays of two axes or more, whose batch axes broadcast to `batch`.
fn product(a: &Array, b: &Array, batch: &[usize]) -> Array {
    let (m, k, n) =
        (a.shape[a.shape.len() - 2], a.shape[a.shape.len() - 1], b.shape[b.shape.len() - 1]);
    Array::from_fn(&[batch, &[m, n]].concat(), |index| {
        let (mut left, mut right, last) = (index.to_vec(), index.to_vec(), index.len() - 1);
        let term = |inner| {
            (left[last], right[last - 1]) = (inner, inner);
            a.at(&left) * b.at(&right)
        };
        (0..k).map(term).sum()
    })
}

fn transposed(a: &Array) -> Array {
    Array::from_fn(&[a.shape[1], a.shape[0]], |i| a.at(&[i[1], i[0]]))
}

pub(super) fn cases(table: &mut Table) {
    table.add("matmul/sizes", &[F16, F32, F64, I8, U8, I64], |t, dtype| {
        [(1, 1, 1), (132, 136, 20), (67, 131, 33), (2, 3, 0)].into_iter().try_for_each(
            |(m, n, k)| {
                let ((x, a), (y, b)) = (t.input(&[m, k], dtype)?, t.input(&[k, n], dtype)?);
                t.check(
                    &x.matmul(&y)?,
                    if dtype == I8 { I32 } else { dtype },
                    &product(&a, &b, &[]),
                )
            },
        )
    });
    table.add("matmul/views", &[BF16, F32, I32], |t, dtype| {
        let ((x, a), (y, b)) = (t.input(&[24, 68], dtype)?, t.input(&[36, 24], dtype)?);
        t.check(&x.t().matmul(y.t())?, dtype, &product(&transposed(&a), &transposed(&b), &[]))?;
        let ((x, a), (y, b)) = (t.awkward(&[19, 21], dtype)?, t.awkward(&[21, 5], dtype)?);
        t.check(&x.matmul(&y)?, dtype, &product(&a, &b, &[]))
    });
    // Rows that end within 16 bytes, whose neighbours a store in whole pieces would overwrite.
    table.add("matmul/into a slice", &[F16], |t, dtype| {
        let ((x, a), (y, b)) = (t.input(&[260, 64], dtype)?, t.input(&[100, 64], dtype)?);
        let ((mut whole, before), sums) =
            (t.input(&[260, 128], dtype)?, product(&a, &transposed(&b), &[]));
        whole.assign((.., ..100), x.linear(&y, ())?)?;
        let want =
            Array::from_fn(&[260, 128], |i| if i[1] < 100 { sums.at(i) } else { before.at(i) });
        t.check(&whole, dtype, &want)
    });
    table.add("matmul/batches and vectors", &[F16, F32], |t, dtype| {
        let ((x, a), (y, b)) = (t.input(&[2, 1, 17, 12], dtype)?, t.input(&[3, 12, 9], dtype)?);
        t.check(&x.matmul(&y)?, dtype, &product(&a, &b, &[2, 3]))?;
        let (vector, v) = t.input(&[12], dtype)?;
        t.check(
            &vector.matmul(&y)?,
            dtype,
            &product(&v.reshaped(&[1, 12]), &b, &[3]).reshaped(&[3, 9]),
        )?;
        t.check(
            &x.matmul(&vector)?,
            dtype,
            &product(&a, &v.reshaped(&[12, 1]), &[2, 1]).reshaped(&[2, 1, 17]),
        )
    });
    table.add("matmul/long inner size", &[BF16, F32], |t, dtype| {
        [(&[2, 3, 20_001][..], &[20_001, 2][..], &[2][..]), (&[1, 300_000], &[300_000, 1], &[])]
            .into_iter()
            .try_for_each(|(left, right, batch)| {
                let (a, b) =
                    (t.array(left, dtype).map(f64::abs), t.array(right, dtype).map(f64::abs));
                t.check(
                    &t.upload(&a, dtype)?.matmul(&t.upload(&b, dtype)?)?,
                    dtype,
                    &product(&a, &b, batch),
                )
            })
    });
    table.add("matmul/fused store", &[F32, U8], |t, dtype| {
        let ((x, a), (y, b), (bias, c)) =
            (t.input(&[33, 20], dtype)?, t.input(&[20, 36], dtype)?, t.input(&[36], dtype)?);
        let (plain, want) =
            (x.matmul(&y)?, product(&a, &b, &[]).map(|x| super::array::stored(x, dtype)));
        t.check(&plain.maximum(&bias)?, dtype, &want.zip(&c, f64::max))?;
        t.check(&plain, dtype, &want)
    });
    table.add("matmul/large enough for matrix units", &[F16, BF16, F64, I8], |t, dtype| {
        let ((x, a), (y, b)) = (t.input(&[2, 72, 104], dtype)?, t.input(&[88, 104], dtype)?);
        let result = if dtype == I8 { I32 } else { dtype };
        t.check(&x.linear(&y, ())?, result, &product(&a, &transposed(&b), &[2]))?;
        let ((x, a), (y, b)) = (t.awkward(&[101, 99], dtype)?, t.input(&[99, 107], dtype)?);
        t.check(&x.matmul(&y)?, result, &product(&a, &b, &[]))
    });
    table.add("matmul/many batch axes", &[F16], |t, dtype| {
        let ((x, a), (y, b)) =
            (t.input(&[2, 1, 3, 40, 56], dtype)?, t.input(&[2, 1, 56, 48], dtype)?);
        t.check(&x.matmul(&y)?, dtype, &product(&a, &b, &[2, 2, 3]))
    });
    table.add("matmul/few rows", &[BF16, F32, I32], |t, dtype| {
        let ((x, a), (y, b)) = (t.input(&[3, 1064], dtype)?, t.input(&[68, 1064], dtype)?);
        let want = product(&a, &transposed(&b), &[]);
        t.check(&x.matmul(y.t())?, dtype, &want)?;
        t.check(&x.matmul(t.upload(&transposed(&b), dtype)?)?, dtype, &want)?;
        t.check(&y.matmul(x.t())?, dtype, &transposed(&want))
    });
    table.add("matmul/scales", &[E4M3, E5M2, I8], |t, dtype| {
        let ((x, a), (y, b)) = (t.input(&[96, 144], dtype)?, t.input(&[80, 144], dtype)?);
        let ((rows, r), (columns, c)) = (t.input(&[96], F32)?, t.input(&[80], F32)?);
        let (plain, result) =
            (product(&a, &transposed(&b), &[]), if dtype == I8 { F32 } else { BF16 });
        let scaled = plain.zip(&r.reshaped(&[96, 1]), |x, r| x * r).zip(&c, |x, c| x * c);
        t.check(&x.linear(&y, Matmul::new().scales(&rows, &columns))?, result, &scaled)?;
        let options = Matmul::new().scales(0.125, 0.25).bias(&columns).dtype(F16);
        t.check(&x.linear(&y, options)?, F16, &plain.zip(&c, |x, c| x / 32.0 + c))
    });
    table.add("matmul/bf16 precision", &[F32], |t, dtype| {
        let ((x, a), (y, b)) = (t.input(&[110, 96], dtype)?, t.input(&[96, 100], dtype)?);
        let [a, b] = [a, b].map(|it| it.map(|x| super::array::stored(x, BF16)));
        t.check(&x.matmul_with(&y, Precision::BF16)?, dtype, &product(&a, &b, &[]))
    });
    table.add("matmul/quantized", &[F16, BF16, F32], |t, dtype| {
        [(1, Quantization::int4(64)), (3, Quantization::int8(32)), (20, Quantization::int4(32))]
            .into_iter()
            .try_for_each(|(m, quantization)| {
                // Each group reaches the highest level, and its scale is a power of two, so nothing is rounded.
                let (highest, group) =
                    (f64::from(1 << (quantization.bits() - 1)) - 1.0, quantization.group_size());
                let w = Array::from_fn(&[132, 512], |at| {
                    let level = if at[1] % group == 5 {
                        -highest
                    } else {
                        ((2.0 * t.random.fraction() - 1.0) * highest).round()
                    };
                    level / f64::from(16 << ((at[0] + at[1] / group) % 3))
                });
                let weights = Quantized::new(&t.upload(&w, dtype)?, quantization)?;
                t.check_exact(&weights.t().dequantize()?, dtype, &transposed(&w))?;
                let ((x, a), (y, b)) = (t.input(&[m, 512], dtype)?, t.input(&[m, 132], dtype)?);
                t.check(&x.linear(&weights, ())?, dtype, &product(&a, &transposed(&w), &[]))?;
                t.check(&y.matmul(&weights)?, dtype, &product(&b, &w, &[]))
            })
    });
    table.add("matmul/special values stay in their rows", &[F32], |t, dtype| {
        let (mut a, mut b) = (t.array(&[5, 7], dtype), t.array(&[7, 6], dtype));
        (a.values[6], a.values[34], b.values[41]) = (f64::NAN, f64::INFINITY, f64::INFINITY);
        t.check(&t.upload(&a, dtype)?.matmul(&t.upload(&b, dtype)?)?, dtype, &product(&a, &b, &[]))
    });
}
