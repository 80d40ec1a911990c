"""NVRTC as pip installs it, where the system's loader does not look."""

import contextlib
import ctypes
import functools
import importlib.util
import os
from pathlib import Path

# NVRTC opens its builtins by name, so they come first.
_LIBRARIES = [
    "lib/libnvrtc-builtins.so.*",
    "lib/libnvrtc.so.*",
    "bin/**/nvrtc-builtins64_*.dll",
    "bin/**/nvrtc64_*_0.dll",
]


@functools.cache
def load() -> None:
    """Loads each version that this environment has, so that the library finds it by its name."""
    spec = None if os.environ.get("WARPLOOM_NVRTC") else importlib.util.find_spec("nvidia")
    for folder in spec.submodule_search_locations or [] if spec else []:
        for pattern in _LIBRARIES:
            for library in Path(folder).glob(f"cu*/{pattern}"):
                # If none is usable, opening a CUDA device says what to install.
                with contextlib.suppress(OSError):
                    ctypes.CDLL(str(library))
