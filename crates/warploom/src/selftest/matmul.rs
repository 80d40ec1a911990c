//! Matrix products.

use super::Table;
use super::array::Array;
use crate::DType::*;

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
        t.check(&x.t().matmul(&y.t())?, dtype, &product(&transposed(&a), &transposed(&b), &[]))?;
        let ((x, a), (y, b)) = (t.awkward(&[19, 21], dtype)?, t.awkward(&[21, 5], dtype)?);
        t.check(&x.matmul(&y)?, dtype, &product(&a, &b, &[]))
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
    table.add("matmul/special values stay in their rows", &[F32], |t, dtype| {
        let (mut a, mut b) = (t.array(&[5, 7], dtype), t.array(&[7, 6], dtype));
        (a.values[6], a.values[34], b.values[41]) = (f64::NAN, f64::INFINITY, f64::INFINITY);
        t.check(&t.upload(&a, dtype)?.matmul(&t.upload(&b, dtype)?)?, dtype, &product(&a, &b, &[]))
    });
}
