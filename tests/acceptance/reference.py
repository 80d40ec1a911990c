"""What each `warploom eval` function means, in NumPy and SciPy at float64."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, spatial, special, stats

FROM_NUMPY = """abs sign sqrt exp expm1 log log1p log2 sin cos tanh floor ceil round minimum maximum clip
where isnan isfinite reshape transpose broadcast_to concatenate take flip zeros ones full arange
sum mean min max prod argmin argmax var std cumsum sort matmul cov corrcoef quantile""".split()
LINEAR_FILTERS = """gaussian_filter uniform_filter correlate convolve correlate1d sobel prewitt laplace
gaussian_laplace gaussian_gradient_magnitude affine_transform zoom rotate shift""".split()
ORDER_FILTERS = """median_filter percentile_filter minimum_filter maximum_filter binary_erosion binary_dilation
binary_opening binary_closing grey_erosion grey_dilation distance_transform_edt""".split()


def widen(x):
    return x.astype(np.float64) if x.dtype.kind == "f" else x


def gelu(x, approximate="none"):
    if approximate == "tanh":
        return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    return x * special.ndtr(x)


def layer_norm(x, weight=1, bias=0, eps=1e-5):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt(x.var(-1, keepdims=True) + eps) * weight + bias


def attention(q, k, v, mask=None, causal=False, scale=None):
    """Causal masks align bottom-right; a query that sees no key gives zeros."""
    if q.ndim == 4:
        k, v = (np.repeat(a, q.shape[1] // a.shape[1], axis=1) for a in (k, v))
    scores = q @ np.swapaxes(k, -1, -2) * (q.shape[-1] ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if causal:
        queries, keys = scores.shape[-2:]
        scores = np.where(np.tri(queries, keys, keys - queries, dtype=bool), scores, -np.inf)
    blind = np.isneginf(scores).all(-1, keepdims=True)
    return np.where(blind, 0, special.softmax(scores, -1)) @ v


def windows(x, size, stride, padding, dilation=1, fill=0.0):
    size, stride, padding, dilation = (
        np.broadcast_to(n, 2) for n in (size, stride, padding, dilation)
    )
    padded = np.pad(x, [(0, 0), (0, 0), *((p, p) for p in padding)], constant_values=fill)
    view = sliding_window_view(padded, tuple((size - 1) * dilation + 1), axis=(2, 3))
    return view[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def conv2d(x, w, bias=None, stride=1, padding=0, dilation=1, groups=1):
    patches = windows(x, w.shape[2:], stride, padding, dilation)
    pairs = zip(np.split(patches, groups, axis=1), np.split(w, groups))
    out = np.concatenate(
        [np.einsum("ncpqrs,kcrs->nkpq", a, b, optimize=True) for a, b in pairs], axis=1
    )
    return out if bias is None else out + bias[:, None, None]


def roc_auc_score(truth, score):
    positives = np.count_nonzero(truth)
    wins = stats.rankdata(score)[truth != 0].sum() - positives * (positives + 1) / 2
    return wins / (positives * (truth.size - positives))


def in_floats(function):
    return lambda image, *args, **options: function(image.astype(np.float64), *args, **options)


FUNCTIONS = {
    **{name: getattr(np, name) for name in FROM_NUMPY},
    **{name: in_floats(getattr(ndimage, name)) for name in LINEAR_FILTERS},
    **{name: getattr(ndimage, name) for name in ORDER_FILTERS},
    **{f.__name__: f for f in (gelu, layer_norm, attention, conv2d, roc_auc_score)},
    "nan": np.nan,
    "inf": np.inf,
    "astype": lambda x, dtype: widen(x.astype(dtype)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": special.erf,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": special.expit,
    "silu": lambda x: x * special.expit(x),
    "softmax": lambda x, axis=-1: special.softmax(x, axis),
    "log_softmax": lambda x, axis=-1: special.log_softmax(x, axis),
    "rms_norm": lambda x, weight=1, eps=1e-6: (
        x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * weight
    ),
    "linear": lambda x, w, bias=0: x @ w.T + bias,
    "max_pool2d": lambda x, size, stride=None, padding=0: windows(
        x, size, stride or size, padding, fill=-np.inf
    ).max((4, 5)),
    "avg_pool2d": lambda x, size, stride=None, padding=0: windows(
        x, size, stride or size, padding
    ).mean((4, 5)),
    "argsort": lambda x, axis=-1: np.argsort(x, axis, kind="stable"),
    "rankdata": stats.rankdata,
    "histogram": lambda x, bins, range: np.histogram(x, bins, range)[0],
    "pearsonr": lambda x, y, axis=0: stats.pearsonr(x, y, axis=axis).statistic,
    "spearmanr": lambda x, y: stats.spearmanr(x, y).statistic,
    "mean_squared_error": lambda a, b: np.mean((a - b) ** 2),
    "mean_absolute_error": lambda a, b: np.mean(np.abs(a - b)),
    "r2_score": lambda a, b: 1 - np.sum((a - b) ** 2) / np.sum((a - a.mean()) ** 2),
    "cdist": spatial.distance.cdist,
    "label": lambda image, structure=None: ndimage.label(image, structure)[0],
}


def evaluate(expression, inputs):
    names = {name: widen(array) for name, array in inputs.items()}
    return np.asarray(eval(expression, {"__builtins__": {}, **FUNCTIONS, **names}))
