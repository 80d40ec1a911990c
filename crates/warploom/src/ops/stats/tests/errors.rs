//! Bad input names its cause.

use crate::DType::*;
use crate::ErrorKind::*;
use crate::stats::{Correlation, Covariance, Histogram};
use crate::{Device, Tensor};

#[test]
fn statistics_name_the_cause() {
    let device = Device::cpu();
    let line = |values: &[f32]| Tensor::from_slice(values, [values.len()], &device).unwrap();
    let zeros = |shape: &[usize]| device.zeros(shape, F32).unwrap();
    let (x, holed) = (line(&[0.0, 1.0, 2.0]), line(&[0.0, 1.0, f32::NAN]));
    let counts = |x: &Tensor, options: Histogram| x.histogram(options).map(|it| it.0);
    #[rustfmt::skip]
    let cases = [
        (x.sort(1), Shape, "sort: axis 1 is out of range for a tensor with 1 axis"),
        (x.slice(..1).unwrap().broadcast_to([1 << 31]).unwrap().argsort(0), Unsupported, "argsort: it takes 2147483647 elements at most, not 2147483648"),
        (x.top_k(4, ()).map(|it| it.0), Argument, "top_k: k is 4, and axis -1 of [3] has 3 elements"),
        (x.quantile(1.5, ..), Argument, "quantile: q must be from 0 to 1, not 1.5"),
        (x.quantiles(&[0.5, f64::NAN], ..), Argument, "quantile: q must be from 0 to 1, not NaN"),
        (zeros(&[0]).median(..), Shape, "median: it needs 1 or more elements, and axes [0] of [0] have 0"),
        (counts(&x, 0.into()), Argument, "histogram: there must be from 1 to 16777216 bins, not 0"),
        (counts(&x, Histogram::between(2, 1.0, 0.0)), Argument, "histogram: the range must be finite and rise, not go from 1 to 0"),
        (counts(&holed, 2.into()), Argument, "histogram: the range must be finite and rise, not go from NaN to NaN; the elements are not all finite, so give a range"),
        (counts(&x, Histogram::edges([1.0, 0.0])), Argument, "histogram: the edges must be numbers that do not fall"),
        (x.spearmanr(&zeros(&[4]), ..), Shape, "spearmanr: shapes [3] and [4] do not broadcast"),
        (x.spearmanr(&zeros(&[3, 1]), 0), Shape, "spearmanr: along axis 0, the lengths of [3] and [3, 1] differ"),
        (x.pearsonr(&zeros(&[1]), 0), Shape, "pearsonr: along axis 0, the lengths of [3] and [1] differ"),
        (zeros(&[2, 2, 2]).cov(()), Shape, "cov: it takes a matrix or a vector, not [2, 2, 2]"),
        (x.cov(Covariance::of_rows().ddof(3)), Shape, "cov: it needs 4 or more observations, and the rows of [3] have 3"),
        (zeros(&[1, 5]).corrcoef(Correlation::of_columns()), Shape, "corrcoef: it needs 2 or more observations, and the columns of [1, 5] have 1"),
        (zeros(&[2, 3]).cdist(&zeros(&[2, 4]), ()), Shape, "cdist: it takes two matrices of points with as many coordinates, not [2, 3] and [2, 4]"),
        (x.mean_squared_error(&zeros(&[3, 1]), ..), Shape, "mean_squared_error: the truth has the shape [3], and the prediction [3, 1]"),
        (zeros(&[1]).r2_score(&zeros(&[1]), ..), Shape, "r2_score: it needs 2 or more elements, and axes [0] of [1] have 1"),
        (zeros(&[3]).roc_auc_score(&x, ..), Argument, "roc_auc_score: it needs two classes, and the truth has only one"),
        (x.roc_auc_score(&x, ..), Argument, "roc_auc_score: it needs two classes, and the truth has more"),
        (line(&[0.0, 1.0, 1.0]).roc_auc_score(&holed, ..), Argument, "roc_auc_score: a class or a score is NaN; leave such elements out first"),
    ];
    for (result, kind, message) in cases {
        let error = result.unwrap_err();
        assert_eq!((error.kind(), error.message()), (kind, message));
    }
}
