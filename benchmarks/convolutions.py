"""The `conv/` cases and ResNet-18 as PyTorch runs them, with cuDNN's own search on."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from networks import median, replayed
from peers import Timing

BATCH = 64

# The channels, the image's side, the outputs, the filter's side, the stride and the groups.
LAYERS = {
    "c256": (256, 56, 256, 3, 1, 1),
    "c128": (128, 28, 128, 3, 1, 1),
    "c64": (64, 56, 64, 3, 1, 1),
    "c512": (512, 7, 512, 3, 1, 1),
    "stem": (3, 224, 64, 7, 2, 1),
    "depthwise": (256, 56, 256, 3, 1, 256),
    "strided": (128, 28, 256, 3, 2, 1),
    "pointwise": (256, 56, 64, 1, 1, 1),
    "grouped": (256, 28, 256, 3, 1, 32),
    "f32": (64, 56, 64, 3, 1, 1),
}


def channels_last(*shape: int, dtype: Any = torch.float16) -> Any:
    return torch.randn(shape, device="cuda", dtype=dtype).to(memory_format=torch.channels_last)


def layers() -> Iterator[Timing]:
    for name, (channels, side, outputs, taps, stride, groups) in LAYERS.items():
        draw = partial(channels_last, dtype=torch.float32 if name == "f32" else torch.float16)
        x, weight = draw(BATCH, channels, side, side), draw(outputs, channels // groups, taps, taps)
        run = partial(functional.conv2d, x, weight, None, stride, taps // 2, 1, groups)
        yield f"conv/{name}", "cuDNN", median(run)


def model() -> Iterator[Timing]:
    from torchvision.models import resnet18

    net = resnet18().eval().to("cuda", torch.float16, memory_format=torch.channels_last)
    photos = channels_last(BATCH, 3, 224, 224)
    for peer, form in [("PyTorch", net), ("torch.compile", torch.compile(net))]:
        yield "model/resnet18", f"{peer}, CUDA graph", median(replayed(partial(form, photos)))


def timings() -> Iterator[Timing]:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    with torch.no_grad():
        yield from layers()
        yield from model()
