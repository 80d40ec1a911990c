"""The benchmark cases as the peers run them. A timing is (case, peer, milliseconds)."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional

Timing = tuple[str, str, float]
Function = Callable[..., Any]
Work = tuple[str, str, Function]

LONG = (1 << 28,)
SQUARE = (16384, 16384)
WIDE = (16384, 8192)
ROWS = (16384, 4096)


def bias_gelu(x: Any, bias: Any) -> Any:
    return functional.gelu(x + bias)


def layer_norm(x: Any, weight: Any, bias: Any) -> Any:
    return functional.layer_norm(x, weight.shape, weight, bias)


def pearson(x: Any, y: Any) -> Any:
    dx, dy = x - x.mean(-1, keepdim=True), y - y.mean(-1, keepdim=True)
    return (dx * dy).sum(-1) / ((dx * dx).sum(-1) * (dy * dy).sum(-1)).sqrt()


def gelu_pearson(x: Any, bias: Any, y: Any) -> Any:
    return pearson(bias_gelu(x, bias), y)


def gpu() -> Iterator[Timing]:
    """PyTorch on an NVIDIA card: eager, and through torch.compile where there is work to fuse."""
    from triton.testing import do_bench

    f32, bf16 = torch.float32, torch.bfloat16
    cases: list[tuple[str, Function, list[tuple[int, ...]], Any, bool]] = [
        ("copy", lambda x, to: to.copy_(x), [LONG, LONG], f32, False),
        ("add", torch.add, [LONG, LONG], f32, False),
        ("add-u8", torch.add, [(1 << 30,), (1 << 30,)], torch.uint8, False),
        ("sum", torch.sum, [LONG], f32, False),
        ("sum-axis0", lambda x: x.sum(0), [SQUARE], f32, False),
        ("transpose", lambda x: x.t().contiguous(), [SQUARE], f32, True),
        ("bias-gelu", bias_gelu, [WIDE, WIDE[1:]], f32, True),
        ("bias-gelu-bf16", bias_gelu, [WIDE, WIDE[1:]], bf16, True),
        ("softmax", lambda x: x.softmax(-1), [ROWS], f32, True),
        ("layer-norm", layer_norm, [ROWS, ROWS[1:], ROWS[1:]], f32, True),
        ("pearson", pearson, [LONG, LONG], f32, True),
        ("gelu-pearson", gelu_pearson, [WIDE, WIDE[1:], WIDE], f32, True),
    ]
    for name, function, shapes, dtype, fuses in cases:
        inputs = [torch.randn(shape, device="cuda").to(dtype) for shape in shapes]
        forms = {"PyTorch": function}
        if fuses:
            forms["torch.compile"] = torch.compile(function, dynamic=False)
        for peer, form in forms.items():
            run = partial(form, *inputs)
            yield f"core/{name}", peer, do_bench(run, warmup=500, rep=100, return_mode="median")

    small = torch.randn(1024, device="cuda")

    def burst() -> None:
        for _ in range(20_000):
            small + small
        torch.cuda.synchronize()

    yield "core/tiny-op", "PyTorch", wall_time(burst) / 20_000


def cpu() -> list[Work]:
    """PyTorch, NumPy and SciPy on the processor."""
    from scipy import stats

    plane, bias = torch.randn(4096, 4096), torch.randn(4096)
    x, y = torch.randn(1 << 26), torch.randn(1 << 26)
    a, b = torch.randn(2048, 2048), torch.randn(2048, 2048)
    heads = [torch.randn(1, 12, 1024, 64) for _ in range(3)]
    attend = partial(functional.scaled_dot_product_attention, *heads, is_causal=True)
    planes, filters = torch.randn(8, 64, 56, 56), torch.randn(64, 64, 3, 3)
    return [
        ("bias-gelu", "PyTorch", lambda: bias_gelu(plane, bias)),
        ("sum", "PyTorch", x.sum),
        ("sum", "NumPy", x.numpy().sum),
        ("softmax", "PyTorch", lambda: plane.softmax(-1)),
        ("pearson", "PyTorch", lambda: torch.corrcoef(torch.stack([x, y]))),
        ("pearson", "SciPy", lambda: stats.pearsonr(x.numpy(), y.numpy())),
        ("matmul", "PyTorch", lambda: a @ b),
        ("matmul", "NumPy", lambda: a.numpy() @ b.numpy()),
        ("attention", "PyTorch", attend),
        ("conv", "PyTorch", lambda: functional.conv2d(planes, filters, padding=1)),
    ]


def wall_time(run: Function) -> float:
    """The median milliseconds of five runs, after one that warms up."""
    marks = []
    for _ in range(6):
        run()
        marks.append(time.perf_counter())
    return 1e3 * statistics.median(end - start for start, end in zip(marks, marks[1:]))
