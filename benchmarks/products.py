"""The `matmul/` and `sweep/` cases as cuBLAS runs them, through PyTorch."""

import statistics
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch.nn import functional

from peers import Timing

Run = Callable[[], Any]

DTYPES = {
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "f32": torch.float32,
    "tf32": torch.float32,
    "f64": torch.float64,
    "fp8": torch.float8_e4m3fn,
    "int8": torch.int8,
}

# In the form that names the cases of `sweep/`: a dtype, a layout, and any batch with m, n and k.
NAMED = {
    "bf16-mlp": "bf16-nt-8192x3072x768",
    "linear-gelu": "bf16-nt-8192x3072x768",
    "bf16-odd": "bf16-nt-4095x4097x4099",
    "bf16-m16": "bf16-nt-16x14336x4096",
    "bf16-m1": "bf16-nt-1x14336x4096",
    "int4-m1": "bf16-nt-1x14336x4096",
}


def description(case: str) -> str:
    group, name = case.split("/")
    if group == "sweep" or name in NAMED:
        return NAMED.get(name, name)
    kind, side = name.split("-")
    return f"{kind}-nt-{side}x{side}x{side}"


def operand(kind: str, order: str, batch: list[int], rows: int, columns: int) -> Any:
    shape = (*batch, rows, columns) if order == "n" else (*batch, columns, rows)
    if kind == "int8":
        values = torch.randint(-128, 128, shape, device="cuda")
    else:
        values = torch.randn(shape, device="cuda")
    values = values.to(DTYPES[kind])
    return values if order == "n" else values.mT


def forms(case: str) -> dict[str, Run]:
    kind, layout, sizes = description(case).split("-")
    *batch, m, n, k = map(int, sizes.split("x"))
    a, b = operand(kind, layout[0], batch, m, k), operand(kind, layout[1], batch, k, n)
    torch.backends.cuda.matmul.allow_tf32 = kind == "tf32"
    if case == "matmul/linear-gelu":
        bias = torch.randn(n, device="cuda", dtype=a.dtype)
        return {
            "cuBLAS": lambda: functional.gelu(functional.linear(a, b.T, bias), approximate="tanh"),
            "cuBLASLt": lambda: torch._addmm_activation(bias, a, b, use_gelu=True),
        }
    if kind == "fp8":
        one = torch.ones((), device="cuda")
        return {"cuBLASLt": lambda: torch._scaled_mm(a, b, one, one, out_dtype=torch.bfloat16)}
    return {"cuBLAS": lambda: torch._int_mm(a, b) if kind == "int8" else a @ b}


def one_at_a_time(run: Run) -> float:
    """The median milliseconds as `warploom bench` takes them, with a wait after each run."""
    flush = torch.empty(64 << 20, device="cuda")
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times: list[float] = []
    spent = 0.0
    while spent < 600:
        for _ in range(4):
            flush.zero_()
        start.record()
        run()
        end.record()
        end.synchronize()
        elapsed = start.elapsed_time(end)
        spent += elapsed + 0.3
        if spent > 500:
            times.append(elapsed)
    return statistics.median(times)


def timings(cases: Iterable[str]) -> Iterator[Timing]:
    """Each form is timed in two ways, so that the comparison can take the one that suits it."""
    from triton.testing import do_bench

    for case in cases:
        for peer, run in forms(case).items():
            yield case, peer, do_bench(run, warmup=100, rep=100, return_mode="median")
            yield case, peer, one_at_a_time(run)
