"""A real cluster: worker processes on loopback."""

import os
import runpy
import signal
import time
from pathlib import Path

import dask.array as da
import distributed
import numpy as np
import pytest
import zarr

import warploom as wl
import warploom.dask as wd
from drawn import assert_close, values
from warploom.dask import _workers

OPTIONS = {
    "n_workers": 2,
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
}
PLACE = os.environ.get("WARPLOOM_TEST_DEVICES", "cpu").split(",")[0]
VOLUME = values((40, 36, 32), "float32")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    environment = {"WARPLOOM_DEVICE": PLACE, "TMPDIR": str(tmp_path_factory.mktemp("seats"))}
    with wd.connect(**OPTIONS, env=environment) as client:
        yield client


@pytest.fixture(autouse=True)
def one_machine(cpu):
    wl.set_default_device(PLACE)


def test_results_equal_those_of_one_machine(client):
    assert isinstance(client.cluster, distributed.LocalCluster)
    volume, table = da.from_array(VOLUME, (16, 20, 16)), VOLUME.reshape(-1, 32)
    for name, options in (
        ("gaussian_filter", {"sigma": 1.5, "mode": "wrap"}),
        ("median_filter", {"size": 3}),
    ):
        want = np.asarray(getattr(wl.ndimage, name)(VOLUME, **options))
        np.testing.assert_array_equal(getattr(wd, name)(volume, **options).compute(), want)
    assert_close(
        wd.corrcoef(da.from_array(table, (200, 32)), rowvar=False).compute(),
        wl.corrcoef(table, rowvar=False),
    )
    assert_close(
        wd.pearsonr(volume, volume**3, axis=(0, 1)).compute(),
        wl.pearsonr(VOLUME, VOLUME**3, axis=(0, 1)),
    )
    assert all(client.run(lambda: wl.default_device().kernel_stats()["launches"]).values())


def test_a_schedulers_address_is_enough(client):
    with wd.connect(client.scheduler.address, set_as_default=False) as other:
        assert other.cluster is None
        got = other.compute(wd.sobel(da.from_array(VOLUME, 20))).result()
    np.testing.assert_array_equal(got, np.asarray(wl.ndimage.sobel(VOLUME)))


def test_results_are_the_same_when_a_worker_is_ended_in_mid_run(client):
    def held(chunk, block_id):
        if block_id == (3, 0, 0) and not distributed.Event("ended").is_set():
            distributed.Queue("held").put(os.getpid())
            distributed.Event("ended").wait(120)
        return chunk

    want = np.asarray(wl.ndimage.gaussian_filter(VOLUME, 1))
    smooth = wd.gaussian_filter(da.from_array(VOLUME, (8, 18, 16)).map_blocks(held, meta=VOLUME), 1)
    futures = client.compute([smooth, wd.corrcoef(smooth[:, :, 0], rowvar=False)])
    victim = distributed.Queue("held").get(120)
    assert victim in client.run(os.getpid).values() and not any(it.done() for it in futures)
    os.kill(victim, signal.SIGKILL)
    distributed.Event("ended").set()
    np.testing.assert_array_equal(futures[0].result(120), want)
    assert_close(futures[1].result(120), wl.corrcoef(want[:, :, 0], rowvar=False))
    client.wait_for_workers(2, 120)
    assert victim not in client.run(os.getpid).values()


def test_workers_spread_over_the_hosts_gpus_and_a_new_one_takes_the_gap(tmp_path):
    # PoCL makes a device of each name.
    environment = {
        "POCL_DEVICES": "pthread pthread",
        "WARPLOOM_DEVICE": "opencl",
        "TMPDIR": str(tmp_path),
    }
    if not any(
        "pthread" in it["name"] or "cpu-" in it["name"]
        for it in wl.devices()
        if it["driver"] == "opencl"
    ):
        assert "CI" not in os.environ, "CI may skip nothing"
        pytest.skip("PoCL was not found")

    def seats():
        return dict(client.run(lambda: (os.getpid(), wl.default_device().id)).values())

    with wd.connect(**OPTIONS, env=environment, set_as_default=False) as client:
        before = seats()
        assert sorted(before.values()) == ["opencl:0", "opencl:1"]
        victim = max(before, key=before.get)
        os.kill(victim, signal.SIGKILL)
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            pids = client.run(os.getpid, on_error="ignore").values()
            if len(pids) == 2 and victim not in pids:
                break
            time.sleep(0.1)
        assert victim not in seats() and sorted(seats().values()) == ["opencl:0", "opencl:1"]


@pytest.mark.parametrize(
    "asked, want",
    [
        ("", ["cuda:0", "cuda:1"]),
        ("vulkan", ["vulkan:1", "vulkan:2"]),
        ("vulkan:0", []),
        ("cpu", []),
    ],
)
def test_the_devices_to_spread_over(monkeypatch, asked, want):
    kinds = {
        "vulkan:0": "integrated",
        "vulkan:1": "discrete",
        "vulkan:2": "discrete",
        "vulkan:3": "software",
    }
    kinds |= {"cuda:0": "discrete", "cuda:1": "discrete", "cpu": "cpu"}
    found = [
        {"id": name, "driver": name.split(":")[0], "kind": kind} for name, kind in kinds.items()
    ]
    monkeypatch.setattr(wl, "devices", lambda: found)
    monkeypatch.setenv("WARPLOOM_DEVICE", asked)
    assert _workers._choices() == want


def test_a_device_that_does_not_open_is_an_error_at_once():
    with pytest.raises(ValueError, match="unknown device"):
        wd.connect(
            **OPTIONS | {"n_workers": 1}, env={"WARPLOOM_DEVICE": "tpu"}, set_as_default=False
        )


def test_the_example(client, tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples/python/filter_volume.py"))
    raw, clean = str(tmp_path / "raw.zarr"), str(tmp_path / "clean.zarr")
    example["make_up"](raw, side=40, chunk=16)
    example["filter_volume"](raw, clean)
    want = example["clean"](wl.tensor(zarr.open_array(raw)[:]))
    np.testing.assert_array_equal(zarr.open_array(clean)[:], np.asarray(want), strict=True)
