"""The `stats/` cases as PyTorch and CuPy run them."""

from collections.abc import Iterator

import torch

from networks import median
from peers import Function, Timing


def timings() -> Iterator[Timing]:
    import cupy

    shapes = [(1 << 26,), (2048, 65536), (1 << 22, 16), (16384, 128), (64, 131072)]
    keys, wide, tall, points, logits = (torch.randn(shape, device="cuda") for shape in shapes)
    others, rows = points.flip(1), keys.view(16384, 4096)
    cupy_keys, cupy_wide = cupy.from_dlpack(keys), cupy.from_dlpack(wide)
    cases: list[tuple[str, str, Function]] = [
        ("corrcoef", "PyTorch", lambda: torch.corrcoef(wide)),
        ("corrcoef", "CuPy", lambda: cupy.corrcoef(cupy_wide)),
        ("argsort", "PyTorch", lambda: keys.argsort(stable=True)),
        ("argsort", "CuPy", lambda: cupy.argsort(cupy_keys)),
        ("quantile", "CuPy", lambda: cupy.quantile(cupy_keys, 0.9)),
        ("histogram", "PyTorch", lambda: torch.histc(keys, 256, -4, 4)),
        ("histogram", "CuPy", lambda: cupy.histogram(cupy_keys, 256, (-4, 4))),
        ("cdist", "PyTorch", lambda: torch.cdist(points, points)),
        ("cdist-two", "PyTorch", lambda: torch.cdist(points, others)),
        ("corrcoef-tall", "PyTorch", lambda: torch.corrcoef(tall.t())),
        ("sort-rows", "PyTorch", rows.sort),
        ("top-k", "PyTorch", lambda: logits.topk(50)),
        ("cumsum", "PyTorch", lambda: keys.abs().cumsum(0)),
    ]
    for name, peer, run in cases:
        yield f"stats/{name}", peer, median(run)
