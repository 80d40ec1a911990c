"""Prints the worst error of each statistic on `f32` data, against NumPy and SciPy in `f64`."""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy
from scipy import spatial, stats

# What it is, the expression, its inputs, the right value, and what its error is relative to.
Case = tuple[str, str, dict[str, Any], Any, Any]

random = numpy.random.default_rng(0)


def draw(*shape: int, scale: float = 1, offset: float = 0) -> Any:
    """Normal values that share a factor, which `f32` holds exactly."""
    values = random.normal(size=shape) + random.normal(size=shape[-1])
    return (values * scale + offset).astype("float32").astype("float64")


def pairwise(x: Any) -> Any:
    present = ~numpy.isnan(x)
    pairs = [[x[[i, j]][:, a & b] for j, b in enumerate(present)] for i, a in enumerate(present)]
    return numpy.array([[numpy.corrcoef(pair)[0, 1] for pair in row] for row in pairs])


def cases() -> Iterator[Case]:
    x, y = draw(1 << 22), draw(1 << 22)
    y = (x + y).astype("float32").astype("float64")
    both, squares = {"x": x, "y": y}, numpy.mean((x - y) ** 2)
    sums, shares = numpy.cumsum(abs(x)), [0.001, 0.3, 0.9]
    yield "`cumsum` of 2^22 sizes", "cumsum(abs(x))", both, sums, sums
    want = numpy.quantile(x, shares)
    yield "`quantile` of 2^22", f"quantile(x, {shares})", both, want, abs(want)
    yield "`spearmanr` of 2^22", "spearmanr(x, y)", both, stats.spearmanr(x, y).statistic, 1
    yield "`mean_squared_error` of 2^22", "mean_squared_error(x, y)", both, squares, squares
    yield "`r2_score` of 2^22", "r2_score(y, x)", both, 1 - squares / y.var(), 1
    wins = stats.mannwhitneyu(y[x > 0], y[x <= 0]).statistic / (x > 0).sum() / (x <= 0).sum()
    yield "`roc_auc_score` of 2^22", "roc_auc_score(x > 0, y)", both, wins, 1

    for name, x in {
        "2048 x 16,384": draw(2048, 16384),
        "16 x 2^20, offset by 10^6": draw(16, 1 << 20, offset=1e6),
        "256 x 8192, times 10^30": draw(256, 8192, scale=1e30),
        "256 x 8192, times 10^-30": draw(256, 8192, scale=1e-30),
    }.items():
        yield f"`corrcoef` of {name}", "corrcoef(x)", {"x": x}, numpy.corrcoef(x), 1
    x = draw(32, 20_000, offset=1e4)
    x[random.random(x.shape) < 0.2] = numpy.nan
    name = "`corrcoef` of 32 x 20,000, a fifth omitted"
    yield name, "corrcoef(x, nan_policy='omit')", {"x": x}, pairwise(x), 1

    for metric, offset in [("euclidean", 1e4), ("cityblock", 0), ("cosine", 0)]:
        x, y = numpy.split(draw(2048, 128, offset=offset), 2)
        name, want = f"`cdist`, {metric}, in 128 dimensions", spatial.distance.cdist(x, y, metric)
        yield name, f"cdist(x, y, '{metric}')", {"x": x, "y": y}, want, want


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of a release build of warploom")
    parser.add_argument("devices", nargs="+")
    options = parser.parse_args()
    print(f"| Case | {' | '.join(options.devices)} |\n|---|" + "--:|" * len(options.devices))
    with tempfile.TemporaryDirectory() as folder:
        for name, expression, inputs, want, unit in cases():
            for key, values in inputs.items():
                numpy.save(Path(folder, key), values.astype("float32"))
            command = [options.program, "eval", expression, "-o", f"{folder}/result.npy"]
            command += [f"{key}={folder}/{key}.npy" for key in inputs]
            errors = []
            for device in options.devices:
                subprocess.run([*command, "--device", device], check=True)
                errors.append(numpy.max(abs(numpy.load(Path(folder, "result.npy")) - want) / unit))
            print(f"| {name} | {' | '.join(f'{error:.0e}' for error in errors)} |", flush=True)


if __name__ == "__main__":
    main()
