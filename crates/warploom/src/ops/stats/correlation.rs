//! The correlation of two tensors.

use super::centring::{as_floats, is_wide_integer};
use super::lines::Lines;
use super::options::Paired;
use super::pairwise::{Pairs, in_common};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::layout::broadcast;
use crate::tensor::Tensor;

impl Tensor {
    /// Pearson's correlation with `other` along some axes; the two broadcast. It reads them once,
    /// and neither a large offset nor an extreme scale costs it accuracy. A constant input gives NaN.
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = device.randn([1000], 1)?;
    /// assert!(x.pearsonr(&(1e6 - 1e3 * &x), ..)?.item::<f32>()? < -0.999);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn pearsonr(&self, other: &Self, over: impl Into<Paired>) -> Result<Self> {
        correlate("pearsonr", [self, other], &over.into(), false)
    }

    /// Spearman's correlation: [Pearson's](Tensor::pearsonr) of the [ranks](Tensor::rankdata).
    ///
    /// ```
    /// # let device = warploom::Device::cpu();
    /// let x = device.arange(0, 50, 1, warploom::DType::F32)?;
    /// assert!(x.spearmanr(&x.exp()?, ..)?.item::<f32>()? > 0.9999);
    /// # Ok::<(), warploom::Error>(())
    /// ```
    #[track_caller]
    pub fn spearmanr(&self, other: &Self, over: impl Into<Paired>) -> Result<Self> {
        correlate("spearmanr", [self, other], &over.into(), true)
    }
}

#[track_caller]
fn correlate(
    name: &'static str,
    [x, y]: [&Tensor; 2],
    options: &Paired,
    by_ranks: bool,
) -> Result<Tensor> {
    x.check_device(name, y)?;
    let shape = broadcast(x.shape(), y.shape()).map_err(|e| e.of(name))?;
    let dtype = DType::common([x.dtype(), y.dtype()]).map_err(|e| e.of(name))?.or_f32();
    // Broadcasting along the one axis would make a constant of either.
    if let [axis] = options.over.axes.resolve(shape.len()).map_err(|e| e.of(name))?[..] {
        let [a, b] = [x, y].map(Tensor::shape);
        let length =
            |own: &[usize]| own.iter().nth_back(shape.len() - 1 - axis).map_or(1, |it| *it);
        ensure!(
            length(a) == length(b),
            Shape,
            "{name}: along axis {axis}, the lengths of {a:?} and {b:?} differ"
        );
    }
    let (over, lane) = (&options.over, dtype.lane().dtype());
    if !by_ranks && !options.omit_nan && !is_wide_integer(x.dtype()) && !is_wide_integer(y.dtype())
    {
        let (x, y) =
            (x.computing_in(dtype)?.stretched(&shape)?, y.computing_in(dtype)?.stretched(&shape)?);
        return x.pearson(name, &y, over, dtype);
    }

    let mut x = Lines::along(name, &x.stretched(&shape)?, &over.axes)?;
    let mut y = Lines::along(name, &y.stretched(&shape)?, &over.axes)?;
    let reduced = over.of(name, &shape, 2)?.shape;
    if options.omit_nan {
        [x.rows, y.rows] = in_common([&x.rows, &y.rows], lane)?;
    }
    let [x, y] = match by_ranks {
        true => [x.countable(name)?.double_ranks_or_nan(lane)?, y.double_ranks_or_nan(lane)?],
        false => [as_floats(&x.rows, lane)?, as_floats(&y.rows, lane)?],
    };
    let r = match options.omit_nan {
        true => Pairs::of([&x, &y])?.moments.correlation()?.astype(dtype)?,
        false => x.pearson(name, &y, &1.into(), dtype)?,
    };
    r.reshape(&reduced[..])
}
