"""The `attention/` cases and GPT-2 as PyTorch runs them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from peers import Timing

Run = Callable[[], Any]

SHAPES = {
    "d128": (4, 16, 4096, 128),
    "d64": (4, 32, 4096, 64),
    "d256": (4, 8, 4096, 256),
    "short": (16, 12, 1024, 64),
    "f32": (16, 12, 1024, 64),
}
BACKENDS = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "FlashAttention-2": SDPBackend.FLASH_ATTENTION}
WIDTH, HEADS, CONTEXT = 768, 12, 1024


def draw(*shape: int, dtype: Any = torch.bfloat16) -> Any:
    return torch.randn(shape, device="cuda", dtype=dtype)


def median(run: Run) -> float:
    from triton.testing import do_bench

    return float(do_bench(run, warmup=500, rep=100, return_mode="median"))


def attention(case: str) -> Iterator[Timing]:
    name, _, sight = case.removeprefix("attention/").partition("-")
    attend = functional.scaled_dot_product_attention
    if name == "decode":
        query, keys, values = draw(8, 32, 1, 128), draw(8, 8, 16384, 128), draw(8, 8, 16384, 128)
        yield case, "PyTorch", median(partial(attend, query, keys, values, enable_gqa=True))
    elif name == "f32":
        operands = [draw(*SHAPES[name], dtype=torch.float32) for _ in range(3)]
        yield case, "PyTorch", median(partial(attend, *operands))
    elif sight == "masked":
        operands = [draw(*SHAPES[name]) for _ in range(3)]
        mask = torch.ones(2 * [SHAPES[name][2]], device="cuda", dtype=torch.bool).tril()
        yield case, "PyTorch", median(partial(attend, *operands, mask))
    else:
        operands = [draw(*SHAPES[name]) for _ in range(3)]
        for peer, backend in BACKENDS.items():
            with sdpa_kernel(backend):
                yield case, peer, median(partial(attend, *operands, is_causal=bool(sight)))


def gpt2_step() -> Run:
    """One token at position 512, with a cache of fixed size that a mask cuts short."""

    def affine(*shape: int) -> tuple[Any, Any]:
        return draw(*shape) / 64 + (len(shape) == 1), draw(shape[0]) / 64

    shapes = [[WIDTH], [3 * WIDTH, WIDTH], [WIDTH, WIDTH]]
    shapes += [[WIDTH], [4 * WIDTH, WIDTH], [WIDTH, 4 * WIDTH]]
    layers = [[affine(*shape) for shape in shapes] for _ in range(12)]
    caches = [[draw(1, HEADS, CONTEXT, WIDTH // HEADS) / 64 for _ in "kv"] for _ in layers]
    words, places, last = draw(50257, WIDTH) / 64, draw(CONTEXT, WIDTH) / 64, affine(WIDTH)
    token, position = (torch.tensor([number], device="cuda") for number in (7, 512))

    def norm(x: Any, weights: tuple[Any, Any]) -> Any:
        return functional.layer_norm(x, (WIDTH,), *weights)

    def step() -> Any:
        x = words[token] + places[position]
        seen = torch.arange(CONTEXT, device="cuda")[None, None, None] <= position
        for (first, qkv, out, second, up, down), cache in zip(layers, caches):
            query, *new = functional.linear(norm(x, first), *qkv).view(3, 1, HEADS, 1, -1)
            for half, row in zip(cache, new):
                half.index_copy_(2, position, row)
            mixed = functional.scaled_dot_product_attention(query, *cache, seen)
            x = x + functional.linear(mixed.reshape(1, WIDTH), *out)
            hidden = functional.gelu(functional.linear(norm(x, second), *up), approximate="tanh")
            x = x + functional.linear(hidden, *down)
        return functional.linear(norm(x, last), words).argmax(-1)

    return step


def replayed(step: Run) -> Run:
    for _ in range(3):
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return partial(graph.replay)


def timings(cases: list[str]) -> Iterator[Timing]:
    with torch.no_grad():
        for case in cases:
            if case.startswith("attention/"):
                yield from attention(case)
                continue
            step = gpt2_step()
            yield case, "PyTorch, CUDA graph", median(replayed(step))
            yield case, "torch.compile, CUDA graph", median(replayed(torch.compile(step)))
