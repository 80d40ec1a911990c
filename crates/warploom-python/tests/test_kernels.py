"""Users' own WGSL, and the profiler."""

import json
import pickle

import numpy as np
import pytest

import warploom as wl

SAXPY = """
    override THREADS = 64u;
    override SIGN = 1.0;
    struct Terms { a: f32, shift: vec2<f32> }
    var<uniform> terms: Terms;
    var<storage> x: array<f32>;
    var<storage, read_write> y: array<f32>;

    @compute @workgroup_size(THREADS)
    fn saxpy(@builtin(global_invocation_id) id: vec3<u32>) {
        y[id.x] += SIGN * terms.a * x[id.x] + terms.shift[id.x % 2];
    }
"""


def test_a_kernel_takes_its_variables_by_name(device):
    saxpy, y = pickle.loads(pickle.dumps(wl.Kernel(SAXPY))), wl.ones(3)
    kept = y[:]
    saxpy(3, a=2, shift=(0, 10), x=np.arange(3, dtype="f4"), y=y)
    assert (saxpy.name, y.tolist(), kept.tolist()) == ("saxpy", [1, 13, 5], [1, 1, 1])
    saxpy.on_workgroups([2], THREADS=1, SIGN=-1, a=1, shift=np.zeros(2), x=y, y=y)
    assert y.tolist() == [0, 0, 5]


def test_a_space_is_tuned_on_first_use(gpu, tmp_path):
    device = wl.Device(gpu.id, tuning=5.0, tuning_file=tmp_path / "tuning.json")
    y = wl.ones(1000, device=device)
    wl.Kernel(SAXPY, space={"THREADS": [32, 64]})(1000, a=2, shift=[0, 0], x=y, y=y)
    assert set(y.tolist()) == {3} and "THREADS" in (tmp_path / "tuning.json").read_text()


def test_an_expression(device):
    assert wl.map("mix(a, b, t)", a=np.zeros(2, "f4"), b=wl.tensor([2.0, 4.0]), t=0.5).tolist() == [
        1,
        2,
    ]


def test_mistakes():
    saxpy, y = wl.Kernel(SAXPY), wl.ones(3)
    usual = {"a": 1, "shift": (0, 0), "x": y, "y": y}
    with pytest.raises(ValueError, match="1:"):
        wl.Kernel("fn")
    with pytest.raises(TypeError, match="takes a Tensor"):
        saxpy(3, **usual | {"y": np.ones(3, "f4")})
    with pytest.raises(TypeError, match="float64"):
        saxpy(3, **usual | {"x": np.ones(3)})
    with pytest.raises(ValueError, match="extra"):
        saxpy(3, **usual, extra=1)
    with pytest.raises(ValueError, match="one to three"):
        saxpy((1, 1, 1, 1), **usual)
    with pytest.raises(ValueError, match="one tensor"):
        wl.Kernel(SAXPY.replace("<storage>", "<storage, read_write>"))(3, **usual)
    assert y.tolist() == [1, 1, 1]


def test_a_profile_has_what_ran_in_its_block(device):
    x = wl.randn(32, 32, seed=1).eval()
    with wl.Profile(ceilings=False) as profile:
        np.asarray((x + 1).softmax())
        with pytest.raises(RuntimeError, match="has ended"):
            str(profile)
    report = profile.to_dict()
    assert [(it["name"], it["count"]) for it in report["kernels"]] == [("add + softmax", 1)]
    assert (report["device"], report["downloads"]["bytes"]) == (device.id, 32 * 32 * 4)
    assert all(
        "add + softmax" in it and ".rs" not in it
        for it in (str(profile), profile.html(), profile.chrome_trace())
    )
    assert json.loads(profile.chrome_trace())


def test_an_exception_ends_a_profile():
    with pytest.raises(KeyError), wl.Profile():
        raise KeyError
    with wl.Profile(ceilings=False) as profile:
        pass
    assert profile.to_dict()["kernels"] == []
