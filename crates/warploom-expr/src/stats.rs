//! The rows of the table for statistics. The signatures are those of NumPy, SciPy and scikit-learn.

use warploom::stats::{Correlation, Covariance, Histogram, Metric, Paired, Rank, Sort, TopK};
use warploom::{Slice, Tensor};

use crate::error::{Fault, Result};
use crate::labels;
use crate::options::{about, set};
use crate::table::{Call, Function, other, pair, whole};
use crate::value::Value;

macro_rules! correlation {
    ($name:ident, $doc:literal) => {
        whole(
            concat!(stringify!($name), "(x, y, axis=0, keepdims=False, nan_policy='propagate')"),
            $doc,
            |c| {
                let options = Paired::over(c.reduce(2, 3)?).omit_nan(omits_nan(c)?);
                Ok(c.tensor(0)?.$name(&c.tensor(1)?, options)?)
            },
        )
    };
}

macro_rules! metric {
    ($name:ident, $second:literal, $doc:literal) => {
        whole(
            concat!(stringify!($name), "(y_true, ", $second, ", axis=None, keepdims=False)"),
            $doc,
            |c| Ok(c.tensor(0)?.$name(&c.tensor(1)?, c.reduce(2, 3)?)?),
        )
    };
}

pub(crate) const FUNCTIONS: &[Function] = &[
    whole("sort(x, axis=-1, descending=False)", "The elements in a stable order, with NaN last.", |c| sort(c, Tensor::sort)),
    whole("argsort(x, axis=-1, descending=False)", "The indices that sort, stably, with NaN last.", |c| sort(c, Tensor::argsort)),
    other("top_k(x, k, axis=-1, largest=True)", "The k greatest or least in order, and their indices.", |c| {
        let options = TopK::along(c.values[2].integer()?).smallest(!c.values[3].flag()?);
        let (values, indices) = c.tensor(0)?.top_k(c.values[1].size()?, options)?;
        let labels = labels::of_call(c, &values);
        Ok(Value::Sequence(vec![
            Value::Tensor(values, labels.clone()),
            Value::Tensor(indices, labels),
        ]))
    }),
    whole("cumsum(x, axis=None)", "Running sums; int64 for integers.", |c| {
        let (x, axis) = line(c)?;
        Ok(x.cumsum(axis)?)
    }),
    whole("rankdata(x, axis=None, nan_policy='propagate')", "Ranks from one, averaged over ties. nan_policy may be 'omit'.", |c| {
        let (x, axis) = line(c)?;
        Ok(x.rankdata(Rank::along(axis).omit_nan(omits_nan(c)?))?)
    }),
    whole("quantile(x, q, axis=None, keepdims=False)", "One quantile or several, by linear interpolation.", |c| match &c.values[1] {
        many if many.is_list() => Ok(c.tensor(0)?.quantiles(&many.reals()?, c.reduce(2, 3)?)?),
        one => Ok(c.tensor(0)?.quantile(one.reals()?[0], c.reduce(2, 3)?)?),
    }),
    whole("median(x, axis=None, keepdims=False)", "The quantile at one half.", |c| Ok(c.tensor(0)?.median(c.reduce(1, 2)?)?)),
    pair("histogram(x, bins=10, range=None, axis=None)", "The counts in even bins or between given edges, and the edges.", |c| {
        let (counts, edges) = c.tensor(0)?.histogram(bins(c)?.axes(c.values[3].axes()?))?;
        Ok((counts, edges.into()))
    }).waiting(),
    whole("histogram_bin_edges(x, bins=10, range=None)", "The edges of a histogram's bins.", |c| {
        Ok(c.tensor(0)?.histogram(bins(c)?)?.1)
    }).waiting(),
    correlation!(pearsonr, "Pearson's correlation, without a p-value. nan_policy may be 'omit'."),
    correlation!(spearmanr, "The correlation of the ranks, without a p-value. nan_policy may be 'omit'."),
    whole("cov(x, y=None, rowvar=True, ddof=1, nan_policy='propagate')", "The covariance matrix. With nan_policy='omit', each pair uses the observations that both have.", |c| {
        let (x, in_rows) = variables(c)?;
        let options = if in_rows { Covariance::of_rows() } else { Covariance::of_columns() };
        let options: Result<_> = set!(c, options.omit_nan(omits_nan(c)?); ddof: Value::size);
        Ok(x.cov(options?)?)
    }).waiting(),
    whole("corrcoef(x, y=None, rowvar=True, method='pearson', nan_policy='propagate')", "The correlation matrix, by 'pearson' or 'spearman'. With nan_policy='omit', each pair uses the observations that both have.", |c| {
        let (x, in_rows) = variables(c)?;
        let options = if in_rows { Correlation::of_rows() } else { Correlation::of_columns() };
        let by_ranks = choice(c, "method", &[("pearson", false), ("spearman", true)])?;
        Ok(x.corrcoef(options.by_ranks(by_ranks).omit_nan(omits_nan(c)?))?)
    }).waiting(),
    whole("cdist(a, b, metric='euclidean')", "The 'euclidean', 'sqeuclidean', 'cosine' or 'cityblock' distances between the rows of two matrices.", |c| {
        Ok(c.tensor(0)?.cdist(&c.tensor(1)?, choice(c, "metric", METRICS)?)?)
    }),
    metric!(mean_squared_error, "y_pred", "The mean of the squared differences."),
    metric!(mean_absolute_error, "y_pred", "The mean of the absolute differences."),
    metric!(r2_score, "y_pred", "The share of the variance that the prediction explains."),
    metric!(roc_auc_score, "y_score", "The area under the ROC curve. The greater of two classes is the positive one.").waiting(),
];

const METRICS: &[(&str, Metric)] = &[
    ("euclidean", Metric::Euclidean),
    ("sqeuclidean", Metric::SquaredEuclidean),
    ("cosine", Metric::Cosine),
    ("cityblock", Metric::Cityblock),
];

/// What a parameter's word stands for.
fn choice<T: Copy>(call: &Call, parameter: &str, words: &[(&str, T)]) -> Result<T> {
    let value = call.named(parameter).unwrap_or(&Value::None);
    let known = words.iter().find(|(word, _)| value.text().is_ok_and(|text| text == *word));
    known.map(|it| it.1).ok_or_else(|| {
        let words: Vec<_> = words.iter().map(|it| format!("'{}'", it.0)).collect();
        about(parameter)(value.unfit(&words.join(" or ")))
    })
}

fn omits_nan(call: &Call) -> Result<bool> {
    choice(call, "nan_policy", &[("propagate", false), ("omit", true)])
}

/// The first argument and its axis. With none, it is flattened.
fn line(call: &Call) -> Result<(Tensor, isize)> {
    match call.values[1].optional(Value::integer)? {
        Some(axis) => Ok((call.tensor(0)?, axis)),
        None => Ok((call.tensor(0)?.reshape(-1)?, 0)),
    }
}

fn sort(call: &Call, method: fn(&Tensor, Sort) -> warploom::Result<Tensor>) -> Result<Tensor> {
    let (x, axis) = line(call)?;
    Ok(method(&x, Sort::along(axis).descending(call.values[2].flag()?))?)
}

fn bins(call: &Call) -> Result<Histogram> {
    match (
        &call.values[1],
        call.values[2].optional(Value::reals).map_err(about("range"))?.as_deref(),
    ) {
        (edges, None) if edges.is_list() => Ok(Histogram::edges(edges.reals()?)),
        (edges, _) if edges.is_list() => {
            Err(Fault::new("histogram: it takes edges or a range, not both"))
        }
        (bins, None) => Ok(Histogram::bins(bins.size().map_err(about("bins"))?)),
        (bins, Some(&[low, high])) => {
            Ok(Histogram::between(bins.size().map_err(about("bins"))?, low, high))
        }
        _ => Err(Fault::new("expected range to be two numbers")),
    }
}

/// Those of `x` and then those of `y`, and whether they are rows.
fn variables(call: &Call) -> Result<(Tensor, bool)> {
    let (x, in_rows) = (call.tensor(0)?, call.values[2].flag()?);
    let Some(y) = call.named("y").map(|y| y.tensor(call.device)).transpose()? else {
        return Ok((x, in_rows));
    };
    let as_rows = |it: &Tensor| match it.ndim() {
        1 => it.slice(Slice::NewAxis),
        _ => Ok(if in_rows { it.clone() } else { it.t() }),
    };
    let (x, y) = (as_rows(&x)?, as_rows(&y)?);
    if let ([_, a], [_, b]) = (x.shape(), y.shape())
        && a == b
    {
        return Ok((Tensor::concatenate([&x, &y], 0)?, true));
    }
    let (name, shapes) =
        (call.function.name(), [call.tensor(0)?, call.tensor(1)?].map(|it| it.shape().to_vec()));
    Err(Fault::new(format!(
        "{name}: x and y must have as many observations, not the shapes {:?} and {:?}",
        shapes[0], shapes[1]
    )))
}
