"""Exchange with PyTorch and CuPy on an NVIDIA card. Their streams are held up, so that a missing wait shows."""

import numpy as np
import pytest

import warploom as wl
from drawn import assert_close, values

torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no NVIDIA card")

SPIN = wl.Kernel("""
    var<storage, read_write> x: array<u32>;
    @compute @workgroup_size(1)
    fn spin() { var n = x[0]; for (var i = 0u; i < 8000000u; i++) { n = n * n + 1u; } x[0] = n; }
""")
SIZE = 1 << 20


def hold_theirs():
    torch.cuda._sleep(60_000_000)


def hold_ours():
    SPIN(1, x=wl.zeros(1, "uint32", device="cuda"))


@pytest.fixture(params=["default stream", "side stream"])
def stream(request):
    """PyTorch's and CuPy's current one."""
    own = torch.cuda.default_stream() if request.param == "default stream" else torch.cuda.Stream()
    with torch.cuda.stream(own), cupy.cuda.ExternalStream(own.cuda_stream):
        yield own
    torch.cuda.synchronize()


def twice(test):
    """A kernel's first launch waits for the device, which would hide a fault."""

    def run(stream):
        test()
        test()

    return run


@pytest.mark.parametrize(
    "name",
    "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 float8_e4m3fn float8_e5m2".split(),
)
@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_a_view_goes_there_and_back_without_a_copy(name, place):
    theirs = torch.arange(35.0, device=place).reshape(5, 7).to(getattr(torch, name))[1:, 1::2].T
    ours = wl.from_dlpack(theirs)
    back = torch.from_dlpack(ours)
    assert ours.dtype == theirs.dtype and ours.device == wl.Device(place)
    assert (back.data_ptr(), back.stride(), back.dtype) == (
        theirs.data_ptr(),
        theirs.stride(),
        theirs.dtype,
    )
    assert ours.astype(torch.float32).tolist() == theirs.float().tolist()


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
def test_an_array_at_any_offset_gives_what_its_copy_gives(dtype):
    whole = cupy.asarray(values((64 * 64 + 40,), dtype))
    for start in 0, 1, 4, 8, 33:
        for image in (it := whole[start:][: 64 * 64].reshape(64, 64)), it[::-1], it.T:
            own = wl.tensor(image.get(), device="cuda")
            for work in (
                lambda x: wl.ndimage.median_filter(x, 3),
                lambda x: wl.matmul(x, x),
                wl.sort,
                wl.sqrt,
            ):
                np.testing.assert_allclose(
                    work(image), work(own), rtol=2e-3, atol=2e-3 if dtype == "float16" else 1e-5
                )


def test_a_filter_of_a_cupy_array_copies_nothing():
    import cupyx.scipy.ndimage

    image, device = cupy.asarray(values((512, 512), "float32")), wl.Device("cuda")
    with wl.Profile(device, ceilings=False) as profile:
        smooth = cupy.from_dlpack(wl.ndimage.gaussian_filter(image, 2))
    report = profile.to_dict()
    assert [it["name"] for it in report["kernels"]] == ["gaussian_filter"]
    assert report["downloads"]["bytes"] == 0 and report["uploads"]["bytes"] < 1024
    assert_close(smooth.get(), cupyx.scipy.ndimage.gaussian_filter(image, 2).get())


@twice
def test_an_op_follows_the_owners_earlier_write():
    theirs = torch.zeros(SIZE, device="cuda")
    ours = wl.from_dlpack(theirs)
    for read in (
        lambda: ours + 0,
        lambda: ours,
        lambda: wl.abs(theirs),
        lambda: wl.abs(cupy.from_dlpack(theirs)),
    ):
        theirs.zero_()
        hold_theirs()
        theirs.fill_(1)
        assert (np.asarray(read()) == 1).all()


@twice
def test_the_owners_later_write_follows_an_op():
    theirs = torch.ones(SIZE, device="cuda")
    hold_ours()
    result = wl.abs(theirs)
    theirs.fill_(5)
    assert (np.asarray(result) == 1).all()


@twice
def test_memory_that_its_owner_frees_is_not_reused_under_an_op():
    hold_ours()
    result = wl.abs(cupy.ones(SIZE, "f4"))
    cupy.full(SIZE, 5, "f4")
    assert (np.asarray(result) == 1).all()


@twice
def test_a_borrowers_read_follows_our_work():
    for borrow in torch.from_dlpack, cupy.from_dlpack:
        seed = int(np.random.default_rng().integers(1, 1000))
        hold_ours()
        assert bool((borrow(wl.full(SIZE, seed, device="cuda")) == seed).all())


@twice
def test_memory_that_a_borrower_frees_is_not_reused_under_its_work():
    theirs = torch.from_dlpack(wl.ones(SIZE, device="cuda"))
    hold_theirs()
    total = theirs.sum()
    del theirs
    others = [wl.zeros(SIZE, device="cuda").eval() for _ in range(8)]
    assert total.item() == SIZE and others[0].sum().item() == 0


def test_the_host_does_not_wait_for_an_exchange(stream):
    if cupy.cuda.runtime.driverGetVersion() < 12050:
        pytest.skip("before CUDA 12.5 it does")
    theirs = torch.ones(SIZE, device="cuda")
    torch.from_dlpack(wl.abs(theirs))
    for _ in range(5):
        hold_theirs()
    torch.from_dlpack(wl.abs(theirs))
    assert not stream.query()


def test_what_cannot_be_shared_says_why():
    with pytest.raises(TypeError, match="complex64"):
        wl.abs(cupy.zeros(2, "complex64"))
    with pytest.raises(BufferError, match="gradient"):
        wl.abs(torch.zeros(2, device="cuda", requires_grad=True))
    with pytest.raises(ValueError, match="to_device"):
        wl.ones(2, device="cpu") + cupy.ones(2)
