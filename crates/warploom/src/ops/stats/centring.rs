//! Data brought near zero and near one, so that neither an offset nor a scale costs digits.

use crate::dtype::DType;
use crate::error::Result;
use crate::expr::Func;
use crate::ops::Reduce;
use crate::ops::elementwise::apply;
use crate::scalar::Scalar;
use crate::tensor::Tensor;

/// The last axis, which stays.
pub(super) fn each_row() -> Reduce {
    Reduce::over(-1).keepdims(true)
}

/// The power of two at or below each size. Dividing by it is exact.
#[track_caller]
pub(super) fn binade(sizes: &Tensor) -> Result<Tensor> {
    apply(Func::Binade, [sizes.into()])
}

#[track_caller]
pub(super) fn reciprocal(x: &Tensor) -> Result<Tensor> {
    Scalar::from(1).try_div(x)
}

/// The same values, as they are rounded now. Vulkan's compilers would else rearrange the arithmetic around them.
#[track_caller]
pub(super) fn settled(x: &Tensor) -> Result<Tensor> {
    apply(Func::Settled, [x.into()])
}

/// Whether `f32` would round some of its values.
pub(super) fn is_wide_integer(dtype: DType) -> bool {
    !dtype.is_float() && dtype.size() >= 4
}

/// `a - b` as `lane`, which is `f32` or `f64`. Integers are subtracted before they are rounded.
#[track_caller]
pub(super) fn difference(a: &Tensor, b: &Tensor, lane: DType) -> Result<Tensor> {
    let (rough, dtypes) = (a.astype(lane)?.try_sub(b.astype(lane)?)?, [a.dtype(), b.dtype()]);
    if dtypes.iter().any(|it| it.is_float()) || !dtypes.into_iter().any(is_wide_integer) {
        return Ok(rough);
    }
    let exact = a.astype(DType::I64)?.try_sub(b.astype(DType::I64)?)?.astype(lane)?;
    rough.abs()?.less(2f64.powi(62))?.where_(exact, rough)
}

/// Rows as `lane`, for a statistic that no offset changes.
#[track_caller]
pub(super) fn as_floats(rows: &Tensor, lane: DType) -> Result<Tensor> {
    if is_wide_integer(rows.dtype()) {
        difference(rows, &rows.slice((.., ..1))?, lane)
    } else {
        rows.astype(lane)
    }
}

/// Rows less their means, in units of a power of two near each one's greatest size.
pub(super) struct Centred {
    pub(super) values: Tensor,
    /// A column.
    pub(super) units: Tensor,
}

impl Centred {
    /// The mean is taken of distances from one of the values, so that it has digits to spare, and a constant row becomes
    /// zeros.
    #[track_caller]
    pub(super) fn of(rows: &Tensor) -> Result<Self> {
        let units = binade(&rows.abs()?.max(each_row())?)?;
        let origin = Origin::new(&rows.slice((.., ..1))?, &units)?;
        let mean = origin.distances(rows)?.mean(each_row())?;
        Ok(Self { values: origin.distances(rows)?.try_sub(mean)?, units })
    }

    /// The same of what is not NaN, with zero for each NaN.
    #[track_caller]
    pub(super) fn omitting(rows: &Tensor) -> Result<Self> {
        let units = binade(&unless_nan(rows, rows.abs()?)?.max(each_row())?)?;
        let greatest = rows.isnan()?.where_(f64::NEG_INFINITY, rows)?.max(each_row())?;
        let origin = Origin::new(&greatest, &units)?;
        let sum = unless_nan(rows, origin.distances(rows)?)?.sum(each_row())?;
        let mean = sum.try_div(presence(rows)?.sum(each_row())?)?;
        Ok(Self { values: unless_nan(rows, origin.distances(rows)?.try_sub(mean)?)?, units })
    }
}

/// One where a float is a number, and zero where it is NaN.
#[track_caller]
pub(super) fn presence(x: &Tensor) -> Result<Tensor> {
    x.isnan()?.try_not()?.astype(x.dtype())
}

#[track_caller]
fn unless_nan(x: &Tensor, values: Tensor) -> Result<Tensor> {
    x.isnan()?.where_(0, values)
}

struct Origin {
    scales: Tensor,
    pivots: Tensor,
}

impl Origin {
    #[track_caller]
    fn new(pivots: &Tensor, units: &Tensor) -> Result<Self> {
        let scales = reciprocal(units)?;
        Ok(Self { pivots: settled(&pivots.try_mul(&scales)?)?, scales })
    }

    /// Each call makes its own nodes, so that they fuse into what reads them and are never stored.
    #[track_caller]
    fn distances(&self, rows: &Tensor) -> Result<Tensor> {
        settled(&rows.try_mul(&self.scales)?.try_sub(&self.pivots)?)
    }
}

/// Sums of the centred products of two variables, and of each one's squares.
pub(super) struct Moments {
    pub(super) products: Tensor,
    pub(super) squares: [Tensor; 2],
}

impl Moments {
    /// Of a variable with itself it is one exactly, and with a constant NaN.
    #[track_caller]
    pub(super) fn correlation(&self) -> Result<Tensor> {
        let [a, b] = &self.squares;
        let scale = a.equal(b)?.where_(a, a.try_mul(b)?.sqrt()?)?;
        scale.greater(0)?.where_(self.products.try_div(&scale)?.clip(-1, 1)?, f64::NAN)
    }
}

/// `x` times two powers of two, in the order in which nothing vanishes early. Swapping them changes no bit.
#[track_caller]
pub(super) fn in_units(x: &Tensor, [a, b]: [&Tensor; 2]) -> Result<Tensor> {
    settled(&settled(x)?.try_mul(a.maximum(b)?)?)?.try_mul(a.minimum(b)?)
}
