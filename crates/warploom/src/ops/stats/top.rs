//! The first few of an order. The best `k` of a long row lie in the `k` blocks whose own best are best, so only those
//! blocks are sorted.

use super::centring::each_row;
use super::keys::Keys;
use super::lines::Lines;
use super::options::TopK;
use super::sort::Gives;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// A row up to this length is sorted whole, as is one with fewer than so many elements for each that is wanted.
const SHORT: usize = 4096;
const SPARSE: usize = 64;

impl Tensor {
    /// The `k` greatest elements along an axis, from the greatest down, and their `i64` indices. NaN counts as the
    /// greatest, and of equal ones the earlier comes first. The options may be an axis, or `()` for the last.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let (values, indices) = warploom::Tensor::from_slice(&[5, 9, 1, 7], [4], &device)?.top_k(2, ())?;
    /// assert_eq!((values.to_vec::<i32>()?, indices.to_vec::<i64>()?), (vec![9, 7], vec![1, 3]));
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn top_k(&self, k: usize, options: impl Into<TopK>) -> Result<(Self, Self)> {
        let TopK { axis, smallest } = options.into();
        let lines = Lines::along("top_k", self, &axis.into())?.countable("top_k")?;
        let (rows, length) = (&lines.rows, lines.length);
        ensure!(
            k <= length,
            Argument,
            "top_k: k is {k}, and axis {axis} of {:?} has {length} elements",
            self.shape()
        );
        let keys = Keys { dtype: self.dtype(), falls: !smallest, nan_is_last: smallest };
        let indices = if length <= SHORT || k == 0 || length / k < SPARSE || lines.count == 0 {
            first(rows, k, keys)?
        } else {
            let places = contenders(rows, k, keys)?;
            gathered(&places, &first(&gathered(rows, &places)?, k, keys)?)?
        };
        Ok((lines.restore(&gathered(rows, &indices)?)?, lines.restore(&indices)?))
    }
}

/// The indices of the first `k` of each row.
#[track_caller]
fn first(rows: &Tensor, k: usize, keys: Keys) -> Result<Tensor> {
    Lines::along("top_k", rows, &1.into())?
        .sorted(keys, Gives::Indices, DType::I64)?
        .slice((.., ..k))
}

/// The elements of each row at that row's indices.
#[track_caller]
fn gathered(rows: &Tensor, indices: &Tensor) -> Result<Tensor> {
    let (count, length) = (rows.shape()[0], rows.shape()[1] as i64);
    let starts = rows.device().arange(0, count as i64, 1, DType::I64)?.try_mul(length)?;
    rows.reshape(rows.size())?.pick(&indices.try_add(starts.reshape([count, 1])?)?, 0)
}

/// In increasing order, the indices in the best `k` blocks of each row and past its last block.
#[track_caller]
fn contenders(rows: &Tensor, k: usize, keys: Keys) -> Result<Tensor> {
    let (count, length, device) = (rows.shape()[0], rows.shape()[1], rows.device());
    let size = 1 << (length / k).isqrt().ilog2();
    let covered = length / size * size;
    let blocks = rows.slice((.., ..covered))?.reshape([count, length / size, size])?;
    let bests = match keys.falls {
        true => blocks.max(2)?,
        false if keys.dtype.is_float() => least_number(&blocks)?.reshape([count, length / size])?,
        false => blocks.min(2)?,
    };
    let chosen = first(&bests, k, Keys { dtype: bests.dtype(), ..keys })?.sort(1)?;
    let starts = chosen.try_mul(size as i64)?.reshape([count, k, 1])?;
    let within = starts
        .try_add(device.arange(0, size as i64, 1, DType::I64)?)?
        .reshape([count, k * size])?;
    let rest = device.arange(covered as i64, length as i64, 1, DType::I64)?;
    Tensor::concatenate([&within, &rest.stretched(&[count, length - covered])?], 1)
}

/// The least along the last axis, which is NaN only if all are.
#[track_caller]
fn least_number(x: &Tensor) -> Result<Tensor> {
    let x = x.astype(x.dtype().lane().dtype())?;
    let least = x.isnan()?.where_(f64::INFINITY, &x)?.min(each_row())?;
    x.isnan()?.min(each_row())?.where_(f64::NAN, least)
}
