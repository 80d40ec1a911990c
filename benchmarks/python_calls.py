"""What a call from Python costs: small ops beside PyTorch's, and a CuPy array's filter beside the same from Rust.

Usage: python python_calls.py WARPLOOM. Without an NVIDIA card it times the CPU alone.
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

import warploom as wl
from compare import bench

Run = Callable[[], Any]


def host_time(run: Run, wait: Run, calls: int) -> float:
    """The microseconds that a call takes in a burst with one wait at its end: the median of seven."""
    times = []
    for _ in range(8):
        start = time.perf_counter()
        for _ in range(calls):
            run()
        wait()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[1:]) / calls


def small_ops(place: str) -> None:
    """Each of our results is evaluated, so that both sides launch it."""
    device = wl.Device(place)
    x, t = wl.randn(32, 32, seed=1, device=device).eval(), torch.randn(32, 32, device=place)
    cases: list[tuple[str, Run, Run]] = [
        ("x + x", lambda: (x + x).eval(), lambda: t + t),
        ("x * 2", lambda: (x * 2).eval(), lambda: t * 2),
        ("exp(x)", lambda: wl.exp(x).eval(), lambda: torch.exp(t)),
        ("x.sum(1)", lambda: x.sum(1).eval(), lambda: t.sum(1)),
        ("x @ x", lambda: (x @ x).eval(), lambda: t @ t),
        ("x[1:, 0]", lambda: x[1:, 0], lambda: t[1:, 0]),
        ("relu(x * 2 + x)", lambda: wl.relu(x * 2 + x).eval(), lambda: torch.relu(t * 2 + t)),
        ("x.sum().item()", lambda: x.sum().item(), lambda: t.sum().item()),
    ]
    wait = torch.cuda.synchronize if place == "cuda" else torch.cpu.synchronize
    print(f"| {place}, microseconds | PyTorch | Warploom | ratio |\n|---|--:|--:|--:|")
    for name, ours, theirs in cases:
        peer, own = host_time(theirs, wait, 3000), host_time(ours, device.synchronize, 3000)
        print(f"| `{name}` | {peer:.2f} | {own:.2f} | {peer / own:.2f} |")


def gaussian(program: str) -> None:
    import cupy

    rust = bench(program, "cuda", "image/gaussian-2")
    image, flushed = cupy.random.rand(8192, 8192, dtype="f4"), cupy.empty(1 << 30, "u1")
    wait = cupy.cuda.Device().synchronize

    def run() -> Any:
        return cupy.from_dlpack(wl.ndimage.gaussian_filter(image, 2))

    def device_time() -> float:
        """As `warploom bench` does it: between two events, behind a flush of the cache."""
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        flushed.fill(0)
        start.record()
        result = run()
        end.record()
        wait()
        del result
        return float(1e3 * cupy.cuda.get_elapsed_time(start, end))

    alone = host_time(lambda: (run(), wait()), wait, 100)
    cases = [
        ("Between two events", "", statistics.median(device_time() for _ in range(200))),
        ("In a burst, by the clock", "", host_time(run, wait, 300)),
        ("Alone with a wait, by the clock", "-alone", alone),
    ]
    print("| Gaussian, microseconds | Rust | Python | over Rust |\n|---|--:|--:|--:|")
    for name, form, own in cases:
        baseline = 1e3 * rust[f"image/gaussian-2{form}"]
        print(f"| {name} | {baseline:.1f} | {own:.1f} | {own / baseline:.3f} |")


if __name__ == "__main__":
    small_ops("cpu")
    if torch.cuda.is_available():
        small_ops("cuda")
        gaussian(sys.argv[1])
