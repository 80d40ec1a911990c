//! Views, joins, gathers, updates and created tensors.

use super::Table;
use super::array::Array;
use crate::DType::{self, *};
use crate::error::ensure;
use crate::{ErrorKind, Random, Slice, Tensor};

/// One of each size, since moving an element depends on nothing else.
const SIZES: &[DType] = &[U8, BF16, F32, I64];

pub(super) fn cases(table: &mut Table) {
    table.add("shape/strided view", DType::ALL, |t, dtype| {
        let (x, a) = t.awkward(&[5, 3, 7], dtype)?;
        t.check_exact(&x, dtype, &a)
    });
    table.add("shape/transpose", SIZES, |t, dtype| {
        for (rows, columns) in [(68, 132), (131, 17)] {
            let ((x, a), (y, b)) =
                (t.input(&[2, rows, columns], dtype)?, t.input(&[columns, rows], dtype)?);
            let turned = Array::from_fn(&[2, columns, rows], |i| a.at(&[i[0], i[2], i[1]]));
            t.check_exact(&x.transpose([0, 2, 1])?, dtype, &turned)?;
            t.check_exact(&y.maximum(x.swapaxes(1, 2)?)?, dtype, &turned.zip(&b, f64::max))?;
        }
        Ok(())
    });
    table.add("shape/views of pending work", &[F32], |t, dtype| {
        let ((x, a), (y, b)) = (t.input(&[6, 10], dtype)?, t.input(&[10], dtype)?);
        let sum = a.zip(&b, |a, b| a + b);
        t.check(
            &(&x + &y).t().slice((Slice::every(-3), 1..))?,
            dtype,
            &Array::from_fn(&[4, 5], |i| sum.at(&[i[1] + 1, 9 - 3 * i[0]])),
        )?;
        t.check(&((&x + &y).reshape([4, 15])? * 1), dtype, &sum.reshaped(&[4, 15]))?;
        t.check(
            &(&x + &y).flip(0)?.reshape([-1, 2, 5])?,
            dtype,
            &Array::from_fn(&[6, 2, 5], |i| sum.at(&[5 - i[0], 5 * i[1] + i[2]])),
        )
    });
    table.add("shape/concatenate", SIZES, |t, dtype| {
        let ((x, a), (y, b), (empty, _)) =
            (t.input(&[3, 5], dtype)?, t.awkward(&[3, 16], dtype)?, t.input(&[3, 0], dtype)?);
        let joined = Array::from_fn(&[3, 21], |i| {
            if i[1] < 5 { a.at(i).abs() } else { b.at(&[i[0], i[1] - 5]) }
        });
        t.check_exact(&Tensor::concatenate([&x.abs()?, &empty, &y], -1)?, dtype, &joined)?;
        t.check_exact(
            &Tensor::concatenate([&x, &x], 0)?,
            dtype,
            &Array::from_fn(&[6, 5], |i| a.at(&[i[0] % 3, i[1]])),
        )
    });
    table.add("shape/take", SIZES, |t, dtype| {
        let picks = Array::line(&[10.0, 0.0, -1.0, -11.0, 3.0, 3.0]);
        for (inner, index_dtype) in [(16, I64), (3, I8)] {
            let ((x, a), indices) = (
                t.input(&[2, 11, inner], dtype)?,
                t.upload(&picks.reshaped(&[3, 2]), index_dtype)?,
            );
            let place = |i: &[usize]| picks.values[2 * i[1] + i[2]].rem_euclid(11.0) as usize;
            t.check_exact(
                &x.take(&indices, 1)?,
                dtype,
                &Array::from_fn(&[2, 3, 2, inner], |i| a.at(&[i[0], place(i), i[3]])),
            )?;
        }
        Ok(())
    });
    table.add("shape/take out of range", &[F32], |t, dtype| {
        for index in [3.0, -4.0, 2f64.powi(32)] {
            let picked =
                t.input(&[3], dtype)?.0.take(&t.upload(&Array::line(&[0.0, index]), I64)?, 0)?;
            let outcome = picked.exp()?.sum(..)?.eval().map_err(|error| error.kind());
            ensure!(
                outcome == Err(ErrorKind::Index),
                Driver,
                "the index {index} gives {outcome:?}"
            );
        }
        Ok(())
    });
    table.add("shape/assign", SIZES, |t, dtype| {
        let ((mut x, a), (y, b)) = (t.input(&[6, 32], dtype)?, t.input(&[16], dtype)?);
        x.assign((1..3, 16..), &y)?;
        x.assign((Slice::every(2), Slice::Range(Some(1), Some(12), 5)), 9)?;
        x.assign((5, ..3), y.slice(..3)?)?;
        let want = Array::from_fn(&[6, 32], |i| match *i {
            [1 | 2, column @ (16..)] => b.values[column - 16],
            [0 | 2 | 4, 1 | 6 | 11] => 9.0,
            [5, column @ ..3] => b.values[column],
            _ => a.at(i),
        });
        t.check_exact(&x, dtype, &want)
    });
    table.add("shape/assign_at", SIZES, |t, dtype| {
        for inner in [16, 3] {
            let ((mut x, a), (y, b)) =
                (t.input(&[2, 9, inner], dtype)?, t.input(&[2, 2, inner], dtype)?);
            x.assign_at(1, t.upload(&Array::line(&[-2.0]), I32)?, &y)?;
            x.assign_at(1, 1, &y)?;
            let want = Array::from_fn(&[2, 9, inner], |i| {
                if matches!(i[1], 1 | 2 | 7 | 8) {
                    b.at(&[i[0], 1 - i[1] % 2, i[2]])
                } else {
                    a.at(i)
                }
            });
            t.check_exact(&x, dtype, &want)?;
            let outcome =
                x.assign_at(1, t.upload(&Array::line(&[8.0]), I32)?, &y).and_then(|()| x.eval());
            ensure!(
                outcome.is_err_and(|error| error.kind() == ErrorKind::Index),
                Driver,
                "a start out of range passes"
            );
        }
        Ok(())
    });
    table.add("shape/full and arange", &[U8, I32, F16, F32, F64], |t, dtype| {
        let x = t.device.arange(100, 1, -3, dtype)?.reshape([3, 11])?.t()
            + t.device.full([3], 2, dtype)?;
        t.check_exact(
            &x,
            dtype,
            &Array::from_fn(&[11, 3], |i| 102.0 - 3.0 * (11 * i[1] + i[0]) as f64),
        )
    });
    table.add("shape/rand", &[BF16, F32, F64], |t, dtype| {
        let x = t.download(&t.device.rand([20_000], Random::seed(0).dtype(dtype))?)?.values;
        // Threefry's published first word, for a key and a counter of zero, is 0x6b200159.
        ensure!((x[0] * 256.0).floor() == f64::from(0x6b), Driver, "the first number is {}", x[0]);
        let mut bins = [0.0f64; 16];
        x.iter().filter(|x| (0.0..1.0).contains(*x)).for_each(|x| bins[(x * 16.0) as usize] += 1.0);
        let even = bins.iter().all(|count| (count - 1250.0).abs() < 150.0)
            && bins.iter().sum::<f64>() == 20_000.0;
        ensure!(even, Driver, "the histogram is {bins:?}");
        Ok(())
    });
    table.add("shape/randn", &[F32, F64], |t, dtype| {
        let seed = t.upload(&Array::line(&[-5.0]), I32)?;
        let x = t.download(&t.device.randn([20_000], Random::seed(-5).dtype(dtype))?)?;
        let moment = |power| x.values.iter().map(|x| x.powi(power)).sum::<f64>() / 20_000.0;
        let normal = moment(1).abs() < 0.03
            && (moment(2) - 1.0).abs() < 0.04
            && (moment(4) - 3.0).abs() < 0.3;
        ensure!(normal, Driver, "the moments are {:?}", [1, 2, 4].map(moment));
        t.check(&t.device.randn([20_000], Random::seed(seed).dtype(dtype))?, dtype, &x)
    });
}
