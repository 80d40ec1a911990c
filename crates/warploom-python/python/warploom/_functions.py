"""The functions on tensors, most of which are methods too."""

# generate.py writes this file from the table in warploom-expr.

from __future__ import annotations

from collections.abc import Sequence

from warploom._native import Quantized, Tensor, rows
from warploom._types import Array, DeviceLike, DTypeLike, Integer, Integers, Real, Reals

# mypy: disable-error-code="no-any-return"
_ROWS = dict(rows())

__all__ = [
    "abs",
    "arange",
    "argmax",
    "argmin",
    "argsort",
    "astype",
    "attention",
    "avg_pool2d",
    "batch_norm",
    "broadcast_to",
    "categorical",
    "cdist",
    "ceil",
    "clip",
    "concatenate",
    "conv1d",
    "conv2d",
    "corrcoef",
    "cos",
    "cov",
    "cumsum",
    "dequantize",
    "empty",
    "erf",
    "exp",
    "expm1",
    "flip",
    "floor",
    "full",
    "gelu",
    "histogram",
    "histogram_bin_edges",
    "isfinite",
    "isnan",
    "layer_norm",
    "linear",
    "log",
    "log1p",
    "log2",
    "log_softmax",
    "map",
    "matmul",
    "max",
    "max_pool2d",
    "maximum",
    "mean",
    "mean_absolute_error",
    "mean_squared_error",
    "median",
    "min",
    "minimum",
    "ones",
    "pearsonr",
    "prod",
    "quantile",
    "quantize",
    "r2_score",
    "rand",
    "randn",
    "rankdata",
    "relu",
    "reshape",
    "rms_norm",
    "roc_auc_score",
    "rotary",
    "round",
    "rsqrt",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "softmax",
    "sort",
    "spearmanr",
    "split",
    "sqrt",
    "std",
    "sum",
    "swapaxes",
    "take",
    "tanh",
    "top_k",
    "transpose",
    "var",
    "where",
    "zeros",
]


def abs(x: Array) -> Tensor:
    """The absolute value."""
    return _ROWS["abs"](x)


def sign(x: Array) -> Tensor:
    """-1, 0 or 1; NaN for NaN."""
    return _ROWS["sign"](x)


def sqrt(x: Array) -> Tensor:
    """The square root."""
    return _ROWS["sqrt"](x)


def rsqrt(x: Array) -> Tensor:
    """One over the square root."""
    return _ROWS["rsqrt"](x)


def exp(x: Array) -> Tensor:
    """e to the power of each element."""
    return _ROWS["exp"](x)


def expm1(x: Array) -> Tensor:
    """exp(x) - 1, accurate near zero."""
    return _ROWS["expm1"](x)


def log(x: Array) -> Tensor:
    """The natural logarithm."""
    return _ROWS["log"](x)


def log1p(x: Array) -> Tensor:
    """log(1 + x), accurate near zero."""
    return _ROWS["log1p"](x)


def log2(x: Array) -> Tensor:
    """The logarithm to base two."""
    return _ROWS["log2"](x)


def sin(x: Array) -> Tensor:
    """The sine of an angle in radians."""
    return _ROWS["sin"](x)


def cos(x: Array) -> Tensor:
    """The cosine of an angle in radians."""
    return _ROWS["cos"](x)


def tanh(x: Array) -> Tensor:
    """The hyperbolic tangent."""
    return _ROWS["tanh"](x)


def erf(x: Array) -> Tensor:
    """The error function."""
    return _ROWS["erf"](x)


def floor(x: Array) -> Tensor:
    """The greatest whole number that is not above each element."""
    return _ROWS["floor"](x)


def ceil(x: Array) -> Tensor:
    """The least whole number that is not below each element."""
    return _ROWS["ceil"](x)


def round(x: Array) -> Tensor:
    """The nearest whole number; a half goes to the even one."""
    return _ROWS["round"](x)


def isnan(x: Array) -> Tensor:
    """Whether each element is NaN."""
    return _ROWS["isnan"](x)


def isfinite(x: Array) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    return _ROWS["isfinite"](x)


def relu(x: Array) -> Tensor:
    """maximum(x, 0)."""
    return _ROWS["relu"](x)


def sigmoid(x: Array) -> Tensor:
    """1 / (1 + exp(-x))."""
    return _ROWS["sigmoid"](x)


def silu(x: Array) -> Tensor:
    """x * sigmoid(x)."""
    return _ROWS["silu"](x)


def gelu(x: Array, approximate: str = "none") -> Tensor:
    """The Gaussian error linear unit; with approximate='tanh', GPT-2's form of it."""
    return _ROWS["gelu"](x, approximate)


def minimum(x: Array, y: Array) -> Tensor:
    """The lesser of each pair, or NaN if either is."""
    return _ROWS["minimum"](x, y)


def maximum(x: Array, y: Array) -> Tensor:
    """The greater of each pair, or NaN if either is."""
    return _ROWS["maximum"](x, y)


def clip(x: Array, min: Array | None = None, max: Array | None = None) -> Tensor:
    """Each element, kept from min to max. NaN stays NaN."""
    return _ROWS["clip"](x, min, max)


def where(condition: Array, x: Array, y: Array) -> Tensor:
    """x where the condition is true, and y elsewhere."""
    return _ROWS["where"](condition, x, y)


def map(expression: str, **inputs: Array) -> Tensor:
    """A WGSL expression of the named inputs, for each element."""
    return _ROWS["map"](expression, [*inputs.items()])


def astype(x: Array, dtype: DTypeLike) -> Tensor:
    """The elements as another dtype. A float becomes an integer by truncation."""
    return _ROWS["astype"](x, dtype)


def reshape(x: Array, shape: Integers) -> Tensor:
    """The same elements under another shape, in which one size may be -1."""
    return _ROWS["reshape"](x, shape)


def transpose(x: Array, axes: Integers | None = None) -> Tensor:
    """A view with its axes in this order, or else reversed."""
    return _ROWS["transpose"](x, axes)


def swapaxes(x: Array, axis1: Integer, axis2: Integer) -> Tensor:
    """A view with two axes exchanged."""
    return _ROWS["swapaxes"](x, axis1, axis2)


def split(x: Array, sections: Integer, axis: Integers = 0) -> tuple[Tensor, ...]:
    """This many equal parts along an axis, as views."""
    return _ROWS["split"](x, sections, axis)


def broadcast_to(x: Array, shape: Integers) -> Tensor:
    """A view that repeats x to this shape."""
    return _ROWS["broadcast_to"](x, shape)


def concatenate(parts: Sequence[Array], axis: Integers = 0) -> Tensor:
    """The parts, joined along an axis."""
    return _ROWS["concatenate"](parts, axis)


def take(x: Array, indices: Array, axis: Integers | None = None) -> Tensor:
    """The slices along an axis at these indices; with no axis, the elements."""
    return _ROWS["take"](x, indices, axis)


def flip(x: Array, axis: Integers | None = None) -> Tensor:
    """A view with these axes reversed, or else all."""
    return _ROWS["flip"](x, axis)


def empty(
    shape: Integers, dtype: DTypeLike = "float32", *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor of whatever its memory held."""
    return _ROWS["empty"](shape, dtype, device=device)


def zeros(
    shape: Integers, dtype: DTypeLike = "float32", *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor of zeros."""
    return _ROWS["zeros"](shape, dtype, device=device)


def ones(
    shape: Integers, dtype: DTypeLike = "float32", *, device: DeviceLike | None = None
) -> Tensor:
    """A tensor of ones."""
    return _ROWS["ones"](shape, dtype, device=device)


def full(
    shape: Integers,
    fill_value: Real,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """A tensor of one value."""
    return _ROWS["full"](shape, fill_value, dtype, device=device)


def arange(
    start: Real,
    stop: Real | None = None,
    step: Real = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Tensor:
    """Evenly spaced numbers from start, short of stop."""
    return _ROWS["arange"](start, stop, step, dtype, device=device)


def rand(
    *sizes: Integers,
    seed: Array | None = None,
    dtype: DTypeLike = "float32",
    device: DeviceLike | None = None,
) -> Tensor:
    """Uniform numbers from 0, short of 1. Without a seed, each call draws others."""
    return _ROWS["rand"](sizes, seed, dtype, device=device)


def randn(
    *sizes: Integers,
    seed: Array | None = None,
    dtype: DTypeLike = "float32",
    device: DeviceLike | None = None,
) -> Tensor:
    """Standard normal numbers. Without a seed, each call draws others."""
    return _ROWS["randn"](sizes, seed, dtype, device=device)


def sum(x: Array, axis: Integers | None = None, keepdims: bool = False) -> Tensor:
    """The sum; int64 for integers."""
    return _ROWS["sum"](x, axis, keepdims)


def mean(x: Array, axis: Integers | None = None, keepdims: bool = False) -> Tensor:
    """The mean; float32 for integers."""
    return _ROWS["mean"](x, axis, keepdims)


def min(x: Array, axis: Integers | None = None, keepdims: bool = False) -> Tensor:
    """The least element, or NaN if there is one."""
    return _ROWS["min"](x, axis, keepdims)


def max(x: Array, axis: Integers | None = None, keepdims: bool = False) -> Tensor:
    """The greatest element, or NaN if there is one."""
    return _ROWS["max"](x, axis, keepdims)


def prod(x: Array, axis: Integers | None = None, keepdims: bool = False) -> Tensor:
    """The product; int64 for integers."""
    return _ROWS["prod"](x, axis, keepdims)


def argmin(x: Array, axis: Integers | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first least element."""
    return _ROWS["argmin"](x, axis, keepdims)


def argmax(x: Array, axis: Integers | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first greatest element."""
    return _ROWS["argmax"](x, axis, keepdims)


def var(
    x: Array, axis: Integers | None = None, ddof: Integer = 0, keepdims: bool = False
) -> Tensor:
    """The variance, with the count less ddof as its divisor."""
    return _ROWS["var"](x, axis, ddof, keepdims)


def std(
    x: Array, axis: Integers | None = None, ddof: Integer = 0, keepdims: bool = False
) -> Tensor:
    """The square root of var."""
    return _ROWS["std"](x, axis, ddof, keepdims)


def softmax(x: Array, axis: Integers = -1) -> Tensor:
    """exp(x) over its sum along an axis."""
    return _ROWS["softmax"](x, axis)


def log_softmax(x: Array, axis: Integers = -1) -> Tensor:
    """The logarithm of softmax, which does not underflow."""
    return _ROWS["log_softmax"](x, axis)


def layer_norm(
    x: Array, weight: Array | None = None, bias: Array | None = None, eps: Real = 1e-5
) -> Tensor:
    """Each line of the last axis with a mean of 0 and a variance of 1, times weight, plus bias."""
    return _ROWS["layer_norm"](x, weight, bias, eps)


def rms_norm(
    x: Array, weight: Array | None = None, eps: Real = 1e-6, bias: Array | None = None
) -> Tensor:
    """Each line of the last axis over its root mean square, times weight, plus bias."""
    return _ROWS["rms_norm"](x, weight, eps, bias)


def matmul(
    a: Array,
    b: Array | Quantized,
    precision: Real | str = "exact",
    scale_a: Array | None = None,
    scale_b: Array | None = None,
    out_dtype: DTypeLike | None = None,
    bias: Array | None = None,
) -> Tensor:
    """The matrix product, times the scales, plus bias. precision is 'exact', 'tf32', 'bf16' or a relative error."""
    return _ROWS["matmul"](a, b, precision, scale_a, scale_b, out_dtype, bias)


def linear(
    x: Array,
    w: Array | Quantized,
    bias: Array | None = None,
    precision: Real | str = "exact",
    scale_a: Array | None = None,
    scale_b: Array | None = None,
    out_dtype: DTypeLike | None = None,
) -> Tensor:
    """x @ w.T + bias, with the options of matmul."""
    return _ROWS["linear"](x, w, bias, precision, scale_a, scale_b, out_dtype)


def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    causal: bool = False,
    scale: Real | None = None,
    window: Integer | None = None,
    key_lengths: Array | None = None,
) -> Tensor:
    """softmax(q @ k.T * scale) @ v over the last two axes, without storing the scores. A causal mask is aligned
    bottom-right.
    """
    return _ROWS["attention"](q, k, v, mask, causal, scale, window, key_lengths)


def rotary(
    x: Array,
    positions: Array | None = None,
    start: Array | None = None,
    base: Real | None = None,
    frequencies: Array | None = None,
    depth: Integer | None = None,
    interleaved: bool = False,
) -> Tensor:
    """Rotary position embeddings of the last axis, by the place along the one before it."""
    return _ROWS["rotary"](x, positions, start, base, frequencies, depth, interleaved)


def categorical(logits: Array, seed: Array | None = None) -> Tensor:
    """An index drawn from each line of logits."""
    return _ROWS["categorical"](logits, seed)


def quantize(w: Array, bits: Integer = 4, group_size: Integer = 128) -> Quantized:
    """A matrix as integers of 4 or 8 bits with a scale for each group, for matmul and linear."""
    return _ROWS["quantize"](w, bits, group_size)


def dequantize(w: Quantized) -> Tensor:
    """The values that quantized weights stand for."""
    return _ROWS["dequantize"](w)


def conv1d(
    x: Array,
    w: Array,
    bias: Array | None = None,
    stride: Integers = 1,
    padding: Integers | str = 0,
    dilation: Integers = 1,
    groups: Integer = 1,
    precision: Real | str = "exact",
) -> Tensor:
    """The convolution of [batch, channels, length], as in PyTorch. padding may be 'same' or 'valid'."""
    return _ROWS["conv1d"](x, w, bias, stride, padding, dilation, groups, precision)


def conv2d(
    x: Array,
    w: Array,
    bias: Array | None = None,
    stride: Integers = 1,
    padding: Integers | str = 0,
    dilation: Integers = 1,
    groups: Integer = 1,
    precision: Real | str = "exact",
) -> Tensor:
    """The convolution of [batch, channels, height, width], as in PyTorch. padding may be 'same' or 'valid'."""
    return _ROWS["conv2d"](x, w, bias, stride, padding, dilation, groups, precision)


def max_pool2d(
    x: Array,
    size: Integers,
    stride: Integers | None = None,
    padding: Integers | str = 0,
    dilation: Integers = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The greatest of each window of the last two axes."""
    return _ROWS["max_pool2d"](x, size, stride, padding, dilation, ceil_mode)


def avg_pool2d(
    x: Array,
    size: Integers,
    stride: Integers | None = None,
    padding: Integers | str = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window of the last two axes."""
    return _ROWS["avg_pool2d"](x, size, stride, padding, ceil_mode, count_include_pad)


def batch_norm(
    x: Array,
    mean: Array,
    var: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    eps: Real = 1e-5,
) -> Tensor:
    """Each channel less its given mean, over its given deviation, times weight, plus bias."""
    return _ROWS["batch_norm"](x, mean, var, weight, bias, eps)


def sort(x: Array, axis: Integers = -1, descending: bool = False) -> Tensor:
    """The elements in a stable order, with NaN last."""
    return _ROWS["sort"](x, axis, descending)


def argsort(x: Array, axis: Integers = -1, descending: bool = False) -> Tensor:
    """The indices that sort, stably, with NaN last."""
    return _ROWS["argsort"](x, axis, descending)


def top_k(x: Array, k: Integer, axis: Integers = -1, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The k greatest or least in order, and their indices."""
    return _ROWS["top_k"](x, k, axis, largest)


def cumsum(x: Array, axis: Integers | None = None) -> Tensor:
    """Running sums; int64 for integers."""
    return _ROWS["cumsum"](x, axis)


def rankdata(x: Array, axis: Integers | None = None, nan_policy: str = "propagate") -> Tensor:
    """Ranks from one, averaged over ties. nan_policy may be 'omit'."""
    return _ROWS["rankdata"](x, axis, nan_policy)


def quantile(x: Array, q: Reals, axis: Integers | None = None, keepdims: bool = False) -> Tensor:
    """One quantile or several, by linear interpolation."""
    return _ROWS["quantile"](x, q, axis, keepdims)


def median(x: Array, axis: Integers | None = None, keepdims: bool = False) -> Tensor:
    """The quantile at one half."""
    return _ROWS["median"](x, axis, keepdims)


def histogram(
    x: Array, bins: Reals = 10, range: Reals | None = None, axis: Integers | None = None
) -> tuple[Tensor, Tensor]:
    """The counts in even bins or between given edges, and the edges."""
    return _ROWS["histogram"](x, bins, range, axis)


def histogram_bin_edges(x: Array, bins: Reals = 10, range: Reals | None = None) -> Tensor:
    """The edges of a histogram's bins."""
    return _ROWS["histogram_bin_edges"](x, bins, range)


def pearsonr(
    x: Array, y: Array, axis: Integers = 0, keepdims: bool = False, nan_policy: str = "propagate"
) -> Tensor:
    """Pearson's correlation, without a p-value. nan_policy may be 'omit'."""
    return _ROWS["pearsonr"](x, y, axis, keepdims, nan_policy)


def spearmanr(
    x: Array, y: Array, axis: Integers = 0, keepdims: bool = False, nan_policy: str = "propagate"
) -> Tensor:
    """The correlation of the ranks, without a p-value. nan_policy may be 'omit'."""
    return _ROWS["spearmanr"](x, y, axis, keepdims, nan_policy)


def cov(
    x: Array,
    y: Array | None = None,
    rowvar: bool = True,
    ddof: Integer = 1,
    nan_policy: str = "propagate",
) -> Tensor:
    """The covariance matrix. With nan_policy='omit', each pair uses the observations that both have."""
    return _ROWS["cov"](x, y, rowvar, ddof, nan_policy)


def corrcoef(
    x: Array,
    y: Array | None = None,
    rowvar: bool = True,
    method: str = "pearson",
    nan_policy: str = "propagate",
) -> Tensor:
    """The correlation matrix, by 'pearson' or 'spearman'. With nan_policy='omit', each pair uses the observations
    that both have.
    """
    return _ROWS["corrcoef"](x, y, rowvar, method, nan_policy)


def cdist(a: Array, b: Array, metric: str = "euclidean") -> Tensor:
    """The 'euclidean', 'sqeuclidean', 'cosine' or 'cityblock' distances between the rows of two matrices."""
    return _ROWS["cdist"](a, b, metric)


def mean_squared_error(
    y_true: Array, y_pred: Array, axis: Integers | None = None, keepdims: bool = False
) -> Tensor:
    """The mean of the squared differences."""
    return _ROWS["mean_squared_error"](y_true, y_pred, axis, keepdims)


def mean_absolute_error(
    y_true: Array, y_pred: Array, axis: Integers | None = None, keepdims: bool = False
) -> Tensor:
    """The mean of the absolute differences."""
    return _ROWS["mean_absolute_error"](y_true, y_pred, axis, keepdims)


def r2_score(
    y_true: Array, y_pred: Array, axis: Integers | None = None, keepdims: bool = False
) -> Tensor:
    """The share of the variance that the prediction explains."""
    return _ROWS["r2_score"](y_true, y_pred, axis, keepdims)


def roc_auc_score(
    y_true: Array, y_score: Array, axis: Integers | None = None, keepdims: bool = False
) -> Tensor:
    """The area under the ROC curve. The greater of two classes is the positive one."""
    return _ROWS["roc_auc_score"](y_true, y_score, axis, keepdims)


class Methods:
    abs = abs
    sign = sign
    sqrt = sqrt
    rsqrt = rsqrt
    exp = exp
    expm1 = expm1
    log = log
    log1p = log1p
    log2 = log2
    sin = sin
    cos = cos
    tanh = tanh
    erf = erf
    floor = floor
    ceil = ceil
    round = round
    isnan = isnan
    isfinite = isfinite
    relu = relu
    sigmoid = sigmoid
    silu = silu
    gelu = gelu
    minimum = minimum
    maximum = maximum
    clip = clip
    astype = astype
    swapaxes = swapaxes
    split = split
    broadcast_to = broadcast_to
    take = take
    flip = flip
    sum = sum
    mean = mean
    min = min
    max = max
    prod = prod
    argmin = argmin
    argmax = argmax
    var = var
    std = std
    softmax = softmax
    log_softmax = log_softmax
    layer_norm = layer_norm
    rms_norm = rms_norm
    matmul = matmul
    linear = linear
    attention = attention
    rotary = rotary
    categorical = categorical
    quantize = quantize
    conv1d = conv1d
    conv2d = conv2d
    max_pool2d = max_pool2d
    avg_pool2d = avg_pool2d
    batch_norm = batch_norm
    sort = sort
    argsort = argsort
    top_k = top_k
    cumsum = cumsum
    rankdata = rankdata
    quantile = quantile
    median = median
    histogram = histogram
    histogram_bin_edges = histogram_bin_edges
    pearsonr = pearsonr
    spearmanr = spearmanr
    cov = cov
    corrcoef = corrcoef
    cdist = cdist
    mean_squared_error = mean_squared_error
    mean_absolute_error = mean_absolute_error
    r2_score = r2_score
    roc_auc_score = roc_auc_score
