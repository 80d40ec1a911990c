import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.configuration import set_hypothesis_home_dir

import warploom as wl

FULL = "WARPLOOM_TEST_FULL" in os.environ

set_hypothesis_home_dir(os.path.join(tempfile.gettempdir(), "warploom-hypothesis"))
settings.register_profile(
    "seeded",
    max_examples=int(os.environ.get("WARPLOOM_TEST_EXAMPLES", 300 if FULL else 20)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def device_names():
    """The CPU and the first device of each driver, or those that WARPLOOM_TEST_DEVICES names."""
    if "WARPLOOM_TEST_DEVICES" in os.environ:
        return list(dict.fromkeys(["cpu", *os.environ["WARPLOOM_TEST_DEVICES"].split(",")]))
    found = [it for it in wl.devices() if it["index"] == 0]
    # PoCL takes seconds over each kernel.
    return [
        it["driver"] for it in found if FULL or (it["driver"], it["kind"]) != ("opencl", "software")
    ]


@pytest.fixture(params=device_names())
def device(request):
    """Each device, as the default."""
    wl.set_default_device(request.param)
    return wl.default_device()


@pytest.fixture(autouse=True)
def cpu():
    wl.set_default_device("cpu")
    return wl.default_device()


@pytest.fixture
def gpu():
    """One that is not the CPU, even if it runs in software."""
    for name in device_names():
        if name != "cpu":
            return wl.Device(name)
    assert "CI" not in os.environ, "CI may skip nothing"
    pytest.skip("no GPU driver was found")
