"""Threads, signals and forks. Each script runs in a process of its own, which a hang does not outlive."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import warploom as wl

posix = pytest.mark.skipif(os.name != "posix", reason="it needs fork and SIGINT")


def run(script, device="cpu"):
    prelude = "import os, signal, sys, threading, time, numpy as np, warploom as wl\n"
    command = [sys.executable, "-W", "ignore", "-c", prelude + textwrap.dedent(script)]
    ended = subprocess.run(
        command,
        env=os.environ | {"WARPLOOM_DEVICE": device},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stdout.split()


# Each takes many minutes. The timer's thread runs only if the GIL has been released.
ENDLESS = {
    "read": "np.asarray(wl.ones(1 << 10).broadcast_to((1 << 34, 1 << 10)).sum())",
    "eval": "wl.ones(1 << 10).broadcast_to((1 << 34, 1 << 10)).sum().eval()",
    "array": "wl.sum(np.broadcast_to(np.ones(1 << 10, 'f4'), (1 << 34, 1 << 10)))",
}


@posix
@pytest.mark.parametrize("work", ENDLESS)
def test_ctrl_c_ends_a_wait_for_the_cpu(work):
    script = f"""
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {ENDLESS[work]}
        except KeyboardInterrupt:
            print("interrupted", (wl.ones(2) + 1).tolist()[0])
    """
    assert run(script) == ["interrupted", "2.0"]


@posix
def test_ctrl_c_ends_a_wait_for_a_tensor_that_a_kernel_is_writing():
    script = """
        spin = wl.Kernel('''var<storage, read_write> x: array<u32>;
            @compute @workgroup_size(1) fn spin() { for (var i = 0u; i < 4000000000u; i++) { x[0] += 1u; } }''')
        x = wl.zeros(1, "uint32")
        for wait in lambda: spin(1, x=x), lambda: x.shape:
            threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                wait()
            except KeyboardInterrupt:
                print("interrupted")
    """
    assert run(script) == ["interrupted"] * 2


@posix
@pytest.mark.parametrize("wait", ["x.item()", "x.device.synchronize()", "wl.ndimage.label(x)"])
def test_ctrl_c_ends_a_wait_for_a_gpu(gpu, wait):
    script = f"""
        spin = wl.Kernel('''var<storage, read_write> x: array<u32>; var<uniform> turns: u32;
            @compute @workgroup_size(1)
            fn spin() {{ var n = x[0]; for (var i = 0u; i < turns; i++) {{ n = n * n + 1u; }} x[0] = n; }}''')
        x, ended = wl.zeros(1, "uint32"), threading.Event()
        spin(1, x=x, turns=1)
        {wait}
        spin(1, x=x, turns=1_000_000_000)
        threading.Thread(target=lambda: (x.device.synchronize(), ended.set()), daemon=True).start()
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {wait}
        except KeyboardInterrupt:
            print("interrupted", ended.wait(0.05), flush=True)
        os._exit(0)
    """
    assert run(script, gpu.id) == ["interrupted", "False"]


@posix
def test_a_device_after_a_fork_is_an_error(device):
    script = """
        x = wl.ones(1 << 20).eval()
        array = np.from_dlpack(wl.ones(4, device="cpu"))
        if os.fork() == 0:
            for use in lambda: x + 1, x.numpy, lambda: wl.ones(1), lambda: wl.Device("cpu", fusion=False), wl.devices:
                try:
                    use()
                except RuntimeError as error:
                    print("spawn" in str(error))
            del x, array
            sys.exit()
        print(os.wait()[1], x.sum().item())
    """
    assert run(script, device.id) == ["True"] * 5 + ["0", "1048576.0"]


@posix
def test_a_fork_before_any_device_is_harmless():
    assert (
        run("child = os.fork(); child and os.wait(); print(wl.ones(1 << 20).sum().item())")
        == ["1048576.0"] * 2
    )


def test_the_process_ends_cleanly_with_work_queued_and_arrays_shared(device):
    script = """
        x = wl.from_dlpack(np.ones(4))
        y = np.from_dlpack(x), (wl.ones((256, 256)) @ wl.ones((256, 256))).eval()
    """
    assert run(script, device.id) == []


def test_threads_share_a_tensor(device):
    x = wl.zeros((8, 64))

    def work(row):
        for turn in range(20):
            x[row] = wl.sqrt(np.full(64, turn**2, "f4"))
        return x[row].sum().item()

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(work, range(8))) == pytest.approx([19 * 64] * 8)


@pytest.mark.skipif(
    "/nvidia/cu" not in os.environ.get("WARPLOOM_NVRTC", ""), reason="scripts/test installs it"
)
def test_nvrtc_as_pip_installs_it_is_found_by_its_name():
    library = Path(os.environ["WARPLOOM_NVRTC"])
    script = f"""
        import ctypes
        del os.environ["WARPLOOM_NVRTC"]
        sys.path.append({str(library.parents[3])!r})
        wl.devices()
        print(ctypes.CDLL({library.name!r}, os.RTLD_NOLOAD).nvrtcVersion.__name__)
    """
    assert run(script) == ["nvrtcVersion"]
