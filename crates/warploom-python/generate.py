"""Writes the package's functions from the table in warploom-expr, which the installed package has.

Run it after a change to the table. A test fails until then.
"""

import subprocess
import sys
import textwrap
from pathlib import Path

from warploom._native import Row, rows

PACKAGE = Path(__file__).parent / "python" / "warploom"

# A parameter's type, by its name. `function.parameter` overrides that.
TYPES = {
    "Array": """a b bias condition footprint frequencies indices input k key_lengths logits mask matrix max mean min
        positions q scale_a scale_b seed start structure v var w weight weights x y y_pred y_score y_true **inputs""",
    "Array | Quantized": "matmul.b linear.w",
    "Quantized": "dequantize.w",
    "Sequence[Array]": "parts",
    "Integer": """axis1 axis2 bits ddof depth group_size groups iterations sections top_k.k window
        affine_transform.order rotate.order shift.order zoom.order""",
    "Integers": "*sizes axes axis dilation order origin output_shape radius shape size stride",
    "Integers | str": "padding",
    "Real": "angle base border_value cval eps fill_value percentile scale step stop truncate arange.start",
    "Real | str": "precision",
    "Reals": "bins offset quantile.q range sampling shift sigma zoom",
    "bool": "causal ceil_mode count_include_pad descending grid_mode interleaved keepdims largest prefilter reshape rowvar",
    "str": "approximate expression function method metric nan_policy",
    "Modes": "mode",
    "DTypeLike": "dtype out_dtype",
}
TYPE_OF = {name: annotation for annotation, names in TYPES.items() for name in names.split()}

RESULTS = {
    "histogram": "tuple[Tensor, Tensor]",
    "label": "tuple[Tensor, int]",
    "quantize": "Quantized",
    "split": "tuple[Tensor, ...]",
    "top_k": "tuple[Tensor, Tensor]",
}

# As in NumPy and PyTorch these follow the numbers given, where an expression has float32.
INFERRED = {"arange.dtype", "full.dtype"}

# These take a device, since no operand tells one.
CREATORS = {"arange", "empty", "full", "ones", "rand", "randn", "zeros"}

# As methods these would mislead, or they have others in _tensor.py.
NO_METHODS = CREATORS | {"concatenate", "dequantize", "map", "reshape", "transpose", "where"}

# These need the whole image, so they have no form for Dask.
NOT_LOCAL = {"affine_transform", "distance_transform_edt", "label", "rotate", "shift", "zoom"}

HEADER = '''\
"""{doc}"""

# generate.py writes this file from the table in warploom-expr.

from __future__ import annotations

{imports}

__all__ = {names}
'''


def docstring(text: str) -> str:
    lines = textwrap.wrap(text, 108)
    return '    """' + "\n    ".join(lines) + ('"""' if len(lines) == 1 else '\n    """')


def declared(name: str, row: Row, types: dict[str, str]) -> list[str]:
    """Its parameters with their annotations. SciPy has `output` before `mode`, so from there on they go by name."""
    parameters = []
    for parameter, default in row.parameters:
        default = "None" if f"{name}.{parameter}" in INFERRED else default
        annotation = types.get(f"{name}.{parameter}") or types[parameter]
        parameters.append(
            f"{parameter}: {annotation}{' | None' * (default == 'None')}{f' = {default}' * bool(default)}"
        )
    if row.is_for_images:
        names = [parameter for parameter, _ in row.parameters]
        after = {
            "affine_transform": "order",
            "shift": "order",
            "zoom": "order",
            "rotate": "order",
        }.get(name)
        keywords = (
            [after]
            if after
            else ["mode", "border_value", "axes"] + ["origin"] * name.startswith("binary_")
        )
        parameters.insert(min(names.index(it) for it in keywords if it in names), "*")
    return parameters + ["*"] * (name in CREATORS and not parameters[0].startswith("*"))


def function(name: str, row: Row) -> str:
    parameters = declared(name, row, TYPE_OF)
    values = [it.replace("**inputs", "[*inputs.items()]").lstrip("*") for it, _ in row.parameters]
    if name in CREATORS:
        parameters.append("device: DeviceLike | None = None")
        values.append("device=device")
    return f"""
def {name}({", ".join(parameters)}) -> {RESULTS.get(name, "Tensor")}:
{docstring(row.summary)}
    return _ROWS["{name}"]({", ".join(values)})
"""


def chunked(name: str, row: Row) -> str:
    parameters = declared(name, row, TYPE_OF | {"input": "Chunked", "mask": "Chunked"})
    values = [f"{parameter}={parameter}" for parameter, _ in row.parameters[1:]]
    return f"""
def {name}({", ".join(parameters)}) -> da.Array:
{docstring(row.summary)}
    return map_filter(ndimage.{name}, input, {", ".join(values)})
"""


def module(doc: str, imports: str, functions: dict[str, str], rest: str = "") -> str:
    """Formatted, and with just the imports that it needs."""
    text = (
        HEADER.format(doc=doc, imports=imports, names=sorted(functions))
        + "".join(functions.values())
        + rest
    )
    for command in ["check --fix --select I,F401 --quiet", "format"]:
        ruff = [
            sys.executable,
            "-m",
            "ruff",
            *command.split(),
            "--no-cache",
            "--stdin-filename",
            str(PACKAGE / "it.py"),
        ]
        text = subprocess.run(
            ruff, input=text, stdout=subprocess.PIPE, text=True, check=True
        ).stdout
    return text


def sources() -> dict[Path, str]:
    types = "from warploom._types import Array, DeviceLike, DTypeLike, Integer, Integers, Modes, Real, Reals"
    native = f"""from collections.abc import Sequence
from warploom._native import Quantized, Tensor, rows
{types}

# mypy: disable-error-code="no-any-return"
_ROWS = dict(rows())"""
    dask = f"""import dask.array as da
from warploom import ndimage
from warploom.dask._halos import Chunked, map_filter
{types}"""
    general = {name: function(name, row) for name, row in rows() if not row.is_for_images}
    images = {name: row for name, row in rows() if row.is_for_images}
    methods = "\nclass Methods:\n" + "".join(
        f"    {name} = {name}\n" for name in general if name not in NO_METHODS
    )
    return {
        PACKAGE / "_functions.py": module(
            "The functions on tensors, most of which are methods too.", native, general, methods
        ),
        PACKAGE / "ndimage.py": module(
            "The functions of scipy.ndimage, less `output`. Linear filters of integers give float32.",
            native,
            {name: function(name, row) for name, row in images.items()},
        ),
        PACKAGE / "dask" / "_filters.py": module(
            "The local filters of warploom.ndimage, over Dask arrays.",
            dask,
            {name: chunked(name, row) for name, row in images.items() if name not in NOT_LOCAL},
        ),
    }


if __name__ == "__main__":
    for path, text in sources().items():
        path.write_text(text)
