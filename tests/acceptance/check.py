"""Acceptance cases for `warploom eval`. Needs NumPy and SciPy.

Usage: python check.py BINARY [GROUP ...] [-d cpu,vulkan,opencl,cuda]
"""

import io
import json
import struct
import zlib

import numpy as np

import reference
from harness import Case, main

RNG = np.random.default_rng(1)
NAN, INF = np.nan, np.inf
MODES = ["reflect", "mirror", "wrap", "nearest", "constant"]


def normal(*shape, dtype="float32"):
    return RNG.standard_normal(shape).astype(dtype)


def pixels(*shape, dtype="uint8"):
    return RNG.integers(0, np.iinfo(dtype).max, shape, dtype=dtype, endpoint=True)


def f32(*values):
    return np.array(values, "float32")


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def safetensors(dtype, shape, data):
    """A file of one tensor, whose data starts at an unaligned offset."""
    header = json.dumps(
        {"w": {"dtype": dtype, "shape": shape, "data_offsets": [0, len(data)]}}
    ).encode()
    header += b" " * ((2 - len(header)) % 4)
    return struct.pack("<Q", len(header)) + header + data


def in_bf16(expression, tol=2e-2, **inputs):
    """The case with its inputs cut to bf16, and its result widened to f32."""
    bits = {name: (x.view("uint32") >> 16).astype("uint16") for name, x in inputs.items()}
    want = reference.evaluate(
        expression, {name: (b.astype("uint32") << 16).view("float32") for name, b in bits.items()}
    )
    stored = {
        name: (f"{name}.safetensors", safetensors("BF16", b.shape, b.tobytes()))
        for name, b in bits.items()
    }
    return Case(f"astype({expression}, 'float32')", want=want, tol=tol, **stored)


def grey16_png(x):
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in x)
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", *x.shape[::-1], 16, 0, 0, 0, 0),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


def core():
    for (
        function
    ) in "abs sign exp expm1 sin cos tanh erf floor ceil round relu sigmoid silu gelu".split():
        yield Case(f"{function}(x)", x=normal(1031) * 3)
    for function in "sqrt rsqrt log log1p log2".split():
        yield Case(f"{function}(x)", x=np.abs(normal(1031)) + np.float32(0.01))
    for dtype in ["float16", "float32", "float64"]:
        yield Case(
            "gelu(x + b) * 0.5 - x / 3", x=normal(37, 129, dtype=dtype), b=normal(129, dtype=dtype)
        )
        yield Case("softmax(x)", x=normal(5, 1003, dtype=dtype))
    yield Case(
        "where(a > b, a - b, maximum(a, 0)) + c",
        a=normal(3, 1, 7),
        b=normal(5, 1),
        c=normal(2, 1, 1, 1),
    )
    yield Case("transpose(x, (2, 0, 1))[1:, ::-1, ::2] * 2", x=normal(5, 7, 9))
    yield Case("concatenate([reshape(x.T, (-1, 3)), y], axis=0)", x=normal(6, 5), y=normal(2, 3))
    yield Case("take(x, i, axis=0)", x=normal(11, 6), i=np.array([[10, 0], [3, -1]]))
    yield Case("x + y", x=pixels(3, 11), y=pixels(11), note="wraps")
    yield Case("x[1:, 1:] / 255", x=pixels(7, 13))
    yield Case("sum(x)", x=pixels(100_003, dtype="uint16"), dtype="int64")
    for function in "sum mean min max argmin argmax var std".split():
        for axis in [None, 0, -1]:
            yield Case(f"{function}(x, axis={axis})", x=normal(67, 1029) + np.float32(1))
    yield Case("mean(x * x, axis=(0, 2), keepdims=True)", x=normal(9, 4, 33))
    yield Case("log_softmax(x, axis=0)", x=normal(301, 7) * 30)
    yield Case(
        "layer_norm(x, w, b)", x=normal(9, 771) + np.float32(5), w=normal(771), b=normal(771)
    )
    yield Case("rms_norm(x, w)", x=normal(9, 771), w=normal(771))
    yield Case("relu(a @ b + c)", a=normal(65, 104), b=normal(104, 33), c=normal(33))
    yield in_bf16("softmax(gelu(x + b))", x=normal(37, 129), b=normal(129))
    yield Case("astype(clip(flip(x, axis=1) * 128, 0, 255), 'uint8')", x=normal(5, 13))
    yield Case("prod(x * 0.1 + 1, axis=0) + arange(7) + full((2, 1), 0.5)", x=normal(30, 7))
    yield Case(
        "mean(rand(1000, 1000, seed=1)) + std(randn(1000, 1000, seed=2))", want=1.5, tol=2e-3
    )
    yield Case("pearsonr(x, x + y)", x=normal(1_000_003), y=normal(1_000_003))
    yield Case("pearsonr(x, y, axis=1)", x=normal(6, 501), y=normal(6, 501), floor=1)


def edges():
    yield Case("tanh(x)", x=f32(44, 45, 100, -100, INF, NAN))
    yield Case("gelu(x, approximate='tanh')", x=f32(-14, 11, 20.625, 1e4), floor=1)
    yield Case("x ** y", x=f32(-2, -2, -2, 0), y=f32(2, 3, 0.5, 0))
    yield Case("x % 768", x=np.array([-1, -5, -769, 769], "int32"))
    yield Case("x * 0", x=f32(INF, NAN, 1))
    yield Case("where(x > 0, x * 0.3333333432674408, nan)", x=f32(1, -1), tol=0)
    for function in ["max", "argmax", "argmin"]:
        yield Case(f"{function}(x)", x=f32(3, NAN, 1, 5))
    yield Case("argmax(x)", x=np.full(61, -INF, "float32"))
    yield Case("sum(x, axis=0)", x=np.ones((4096, 2), "float16"))
    yield Case("sum(x, axis=1)", x=normal(3, 0))
    yield Case("a @ b", a=normal(2, 0), b=normal(0, 3))
    yield Case("a * b", a=normal(0), b=normal(1))
    yield Case("softmax(x)", x=f32([-INF] * 4094 + [0, 0], [-INF] * 4096))
    yield Case("softmax(x)", x=normal(65_537, 2), note="more rows than one grid axis holds")
    yield Case("a @ b", a=np.ones((1, 100_000), "float32"), b=np.ones((100_000, 1), "float32"))
    yield Case(
        "a @ b", a=np.full((64, 64), 1 + 2**-12, "float32"), b=np.eye(64, dtype="float32"), tol=1e-7
    )
    yield Case(" + ".join(f"x{i}" for i in range(100)), **{f"x{i}": normal(5) for i in range(100)})
    for scale, offset in [(1e20, 0), (1, 1e6)]:
        x, y = (
            f32(*v) * np.float32(scale) + np.float32(offset) for v in [(1, 2, 3, 4), (1, 3, 2, 4)]
        )
        yield Case("pearsonr(x, y)", x=x, y=y)
    yield Case("pearsonr(x, y)", x=f32(0.1, 0.1, 0.1), y=f32(0.7, 0.7, 0.7))
    yield Case("a + b", a=normal(3, 17), b=normal(19), error=["17", "19"])
    yield Case("a @ b", a=normal(3, 17), b=normal(19, 2), error=["17", "19"])
    yield Case("sum(x, axis=7)", x=normal(3), error=["axis", "7"])
    yield Case("take(x, i, axis=0)", x=normal(3), i=np.array([99]), error=["index"])
    yield Case("sofmax(x)", x=normal(3), error=["softmax"])
    yield Case("zeros((1000000, 1000000, 1000)) + x", x=normal(1), error=["memory"])


def files():
    table = np.arange(6).reshape(2, 3)
    yield Case("x", x=("columns.npy", npy(table.astype(">f4").T)), want=table.T, dtype="float32")
    yield Case("x", x=("SCALAR.NPY", npy(np.float64(2.5))), want=2.5, dtype="float64")
    yield Case("x", x=("short.npy", npy(normal(100))[:-40]), error=["short.npy"])
    yield Case(
        "x",
        x=("unaligned.safetensors", safetensors("F32", [2], f32(1, 2).tobytes())),
        want=[1, 2],
        dtype="float32",
    )


def tables():
    rows = np.array([[1.5, 2], [3, -4.25], [5, 6000]])
    for name, text in {
        "plain.csv": "a,b\n1.5,2\n3,-4.25\n5,6e3\n",
        "no-header.csv": "1.5,2\n3,-4.25\n5,6000",
        "excel.csv": "\ufeffa;b\r\n1,5;2\r\n3;-4,25\r\n\r\n5;6000\r\n",
        "titled.tsv": "Readings for May\n\na\tb\n1.5\t2\n3\t-4.25\n5\t6000\n",
        "quoted.csv": '"a", "b"\n"1.5", 2\n3 ,-4.25\n5,"6,000"\n',
    }.items():
        yield Case("x", x=(name, text.encode()), want=rows, dtype="float64")
    yield Case("x", x=("gaps.csv", b"a,b\n1,\nNA,4\n"), want=[[1, NAN], [NAN, 4]], dtype="float64")
    yield Case(
        "x",
        x=("named.csv", b"id,a,b\nfirst,1,2\nsecond,3,4\n"),
        want=[[1, 2], [3, 4]],
        dtype="float64",
    )
    yield Case("x", x=("typo.csv", b"a,width\n1,2\n3,4\n5,6o\n7,8\n9,10\n"), error=["width", "6o"])


def matmul():
    for m, n, k in [
        (1, 1, 1),
        (1, 515, 768),
        (33, 33, 33),
        (257, 208, 104),
        (512, 384, 640),
        (7, 5, 9001),
    ]:
        for dtype in ["float16", "float32", "float64"]:
            yield Case("a @ b", a=normal(m, k, dtype=dtype), b=normal(k, n, dtype=dtype))
    yield Case("a.T @ b.T", a=normal(200, 130, dtype="float16"), b=normal(70, 200, dtype="float16"))
    yield Case("a[:, 7, 1:] @ b[1:, ::2]", a=normal(3, 8, 130), b=normal(130, 66))
    yield Case("a @ b", a=normal(2, 1, 17, 40), b=normal(3, 40, 9))
    yield Case("a @ b", a=normal(40), b=normal(40, 9))
    yield Case("a @ b", a=normal(65_537, 1, 2), b=normal(65_537, 2, 1))
    yield in_bf16("a @ b.T", tol=8e-3, a=normal(300, 520), b=normal(264, 520))
    a, b = np.round(normal(130, 160)), np.round(normal(160, 144))
    yield Case(
        "astype(astype(a, 'float8_e4m3fn') @ astype(b, 'float8_e4m3fn'), 'float32')",
        a=a,
        b=b,
        want=a @ b,
        tol=8e-3,
    )
    a, b = pixels(70, 300).view("int8"), pixels(300, 50).view("int8")
    yield Case("a @ b", a=a, b=b, want=a.astype("int32") @ b.astype("int32"))
    half = {
        "x": normal(300, 256, dtype="float16"),
        "w": normal(520, 256, dtype="float16"),
        "b": normal(520, dtype="float16"),
    }
    yield Case("gelu(linear(x, w, b))", **half, tol=4e-3)


def attention():
    for dtype, tol in [("float32", None), ("float16", 8e-3)]:
        for heads, groups, queries, keys, depth in [
            (2, 2, 113, 203, 64),
            (4, 2, 257, 257, 128),
            (4, 1, 1, 1025, 64),
            (1, 1, 40, 40, 59),
        ]:
            q, k, v = (
                normal(2, *shape, depth, dtype=dtype)
                for shape in [(heads, queries), (groups, keys), (groups, keys)]
            )
            for causal in [False, True]:
                yield Case(f"attention(q, k, v, causal={causal})", q=q, k=k, v=v, tol=tol)
    yield in_bf16(
        "attention(q, k, v, causal=True)",
        tol=4e-2,
        **{name: normal(1, 4, 300, 128) for name in "qkv"},
    )
    q, k, v = (normal(2, 3, 50, 32) for _ in range(3))
    visible = RNG.random((2, 1, 50, 50)) < 0.7
    visible[:, :, 9] = False
    yield Case("attention(q, k, v, mask=m)", q=q, k=k, v=v, m=visible, note="one query sees no key")
    yield Case("attention(q, k, v, mask=m, scale=0.3)", q=q, k=k, v=v, m=normal(50, 50))
    yield Case("attention(q, k, v)", q=normal(2, 8, 64), k=normal(2, 8, 64), v=normal(2, 8, 64))


def conv():
    for dtype in ["float16", "float32"]:
        for x, w, options in [
            ((2, 64, 14, 15), (48, 64, 3, 3), "padding=1"),
            ((1, 3, 45, 47), (16, 3, 7, 7), "stride=2, padding=3"),
            ((2, 24, 9, 9), (40, 24, 1, 1), "stride=1"),
            ((1, 12, 20, 21), (12, 1, 3, 3), "padding=1, groups=12"),
            ((1, 6, 20, 21), (9, 2, 2, 5), "stride=(2, 1), padding=(0, 3), dilation=2, groups=3"),
        ]:
            inputs = {
                "x": normal(*x, dtype=dtype),
                "w": normal(*w, dtype=dtype),
                "b": normal(w[0], dtype=dtype),
            }
            yield Case(
                f"relu(conv2d(x, w, b, {options}))",
                **inputs,
                tol=4e-3 if dtype == "float16" else None,
            )
    yield Case(
        "conv2d(transpose(x, (0, 3, 1, 2)), transpose(w, (0, 1, 3, 2))[1:])",
        x=normal(2, 9, 9, 8),
        w=normal(5, 8, 2, 3),
    )
    yield Case("max_pool2d(x - 9, 3, stride=2, padding=1)", x=normal(2, 3, 15, 16))
    yield Case("avg_pool2d(x, 2)", x=normal(2, 3, 15, 16))
    yield Case("conv2d(x, w)", x=normal(1, 17, 8, 8), w=normal(4, 19, 3, 3), error=["17", "19"])


def image():
    for mode in MODES:
        yield Case(f"gaussian_filter(x, 2.0, mode='{mode}')", x=normal(67, 131))
        yield Case(f"correlate(x, w, mode='{mode}', cval=1.5)", x=normal(40, 37), w=normal(4, 5))
        yield Case(f"correlate1d(x, w, mode='{mode}')", x=f32(1, 2, 3), w=np.ones(9, "float32"))
        yield Case(f"median_filter(x, 5, mode='{mode}')", x=pixels(45, 67))
    yield Case(
        "gaussian_filter(x, (0, 1.5, 3), order=(0, 1, 0))", x=pixels(5, 33, 47, dtype="uint16")
    )
    yield Case("gaussian_filter(x, 1.0)", x=normal(6, 7, 8, 9, dtype="float64"))
    yield Case("convolve(x, w, origin=(1, -1))", x=normal(40, 37), w=normal(4, 5))
    for call in [
        "uniform_filter(x, 6)",
        "sobel(x)",
        "prewitt(x, axis=0)",
        "laplace(x)",
        "gaussian_laplace(x, 2)",
        "gaussian_gradient_magnitude(x, 1.5)",
    ]:
        yield Case(call, x=pixels(50, 71), floor=255)
    yield Case("uniform_filter(x, 3)", x=f32(1, NAN, 1, 1, 1, 1), want=[NAN, NAN, NAN, 1, 1, 1])
    for call in [
        "median_filter(x, 3)",
        "median_filter(x, 4)",
        "median_filter(x, 11)",
        "percentile_filter(x, 20, size=5)",
        "maximum_filter(x, 31)",
        "minimum_filter(x, (2, 7))",
        "grey_erosion(x, size=3)",
    ]:
        yield Case(call, x=normal(45, 67), tol=0)
        yield Case(call, x=pixels(45, 67, dtype="uint16"))
    yield Case("median_filter(x, 3)", x=pixels(9, 20, 21))
    for mask in [RNG.random((90, 133)) < 0.58, RNG.random((12, 20, 23)) < 0.4]:
        yield Case("binary_opening(x)", x=mask)
        yield Case("binary_erosion(binary_dilation(x, iterations=2))", x=mask)
        yield Case("label(x)", x=mask)
        yield Case("distance_transform_edt(x)", x=RNG.random(mask.shape) < 0.99)
    for order in [0, 1, 3]:
        yield Case(
            f"rotate(x, 17, reshape=False, order={order}, mode='mirror')",
            x=normal(40, 53),
            tol=2e-4,
        )
        yield Case(f"zoom(x, 1.5, order={order}, mode='mirror')", x=normal(20, 32), tol=2e-4)
    yield Case("rotate(x, 30)", x=normal(21, 33), tol=2e-4)
    yield Case(
        "affine_transform(x, m, offset=1.3, order=1, mode='nearest')",
        x=normal(8, 9, 10),
        m=np.eye(3, dtype="float32") + normal(3, 3) / 9,
        tol=2e-4,
    )
    yield Case("binary_closing(grey_dilation(x, size=2) > 1)", x=normal(40, 53))
    deep = pixels(9, 14, dtype="uint16")
    yield Case("x", x=("deep.png", grey16_png(deep)), want=deep)
    yield Case("x", x=("cut.png", grey16_png(deep)[:90]), error=["cut.png"])
    yield Case("shift(x, (1.25, -2.5), order=1)", x=normal(20, 31))
    yield Case("gaussian_filter(x, 1, mode='bounce')", x=normal(9, 9), error=["bounce", "reflect"])


def stats():
    ties = np.round(normal(70_001) * 4)
    for call in [
        "sort(x)",
        "argsort(x)",
        "rankdata(x)",
        "quantile(x, [0.01, 0.5, 0.9])",
        "histogram(x, 16, (-8, 8))",
    ]:
        yield Case(call, x=ties)
    yield Case("sort(x, axis=1)", x=f32([3, NAN, -INF, 0, -1], [2, 2, INF, -7, 1]))
    yield Case("cumsum(x, axis=1)", x=np.abs(normal(3, 70_001)))
    yield Case("spearmanr(x, x + y)", x=ties, y=np.round(normal(70_001) * 4))
    for dtype in ["float32", "float64"]:
        yield Case("corrcoef(x, rowvar=False)", x=normal(2001, 37, dtype=dtype) + 1000, floor=1)
        yield Case("cov(x)", x=normal(37, 2001, dtype=dtype), floor=1)
    for function in ["mean_squared_error", "mean_absolute_error", "r2_score"]:
        yield Case(f"{function}(a, a + e * 0.3)", a=normal(100_003), e=normal(100_003))
    yield Case("roc_auc_score(t, s + t)", t=RNG.integers(0, 2, 70_001), s=ties)
    for metric in ["euclidean", "cosine", "cityblock"]:
        yield Case(f"cdist(a, b, metric='{metric}')", a=normal(70, 33), b=normal(41, 33))
    yield Case(
        "cdist(a, a)", a=normal(50, 64) + 100, note="the diagonal is zero despite the offset"
    )


if __name__ == "__main__":
    main(
        {
            group.__name__: group
            for group in (core, edges, files, tables, matmul, attention, conv, image, stats)
        }
    )
