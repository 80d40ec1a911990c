"""Runs cases through `warploom eval` and compares the results with the reference."""

import argparse
import os
import subprocess
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import reference

TOLERANCE = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-11}


class Case:
    """An expression over named inputs: arrays, or (file name, bytes) pairs.

    An element passes within `tol * (|want| + floor)`; the floor defaults to the mean of |want|.
    `want` replaces the reference's result. `error` lists words that a refusal must contain.
    """

    def __init__(
        self,
        expression,
        *,
        dtype=None,
        want=None,
        tol=None,
        floor=None,
        error=None,
        note="",
        **inputs,
    ):
        self.expression, self.inputs, self.note = expression, inputs, note
        self.dtype, self.want, self.tol, self.floor, self.error = dtype, want, tol, floor, error

    def __str__(self):
        shown = [
            f"{k}={v[0]}" if isinstance(v, tuple) else f"{k}:{v.dtype}{list(v.shape)}"
            for k, v in self.inputs.items()
        ]
        return " ".join([self.expression[:90], *shown[:4], self.note]).strip()

    def write_inputs(self, folder):
        for name, value in self.inputs.items():
            path = folder / (value[0] if isinstance(value, tuple) else f"{name}.npy")
            if isinstance(value, tuple):
                path.write_bytes(value[1])
            else:
                np.save(path, value)
            yield f"{name}={path}"

    def fault(self, binary, device):
        """What is wrong with the result on this device, or None."""
        with tempfile.TemporaryDirectory() as name:
            out = Path(name) / "result.npy"
            command = [
                binary,
                "eval",
                self.expression,
                *self.write_inputs(out.parent),
                "-o",
                out,
                "--device",
                device,
            ]
            try:
                done = subprocess.run(
                    command, capture_output=True, text=True, errors="replace", timeout=120
                )
            except subprocess.TimeoutExpired:
                return "no answer in 120 s"
            said = f"exit {done.returncode}: {done.stderr.strip()[-200:]}"
            if self.error:
                named = all(
                    word.lower() in done.stderr.replace(name, "").lower() for word in self.error
                )
                refused = (
                    done.returncode in (1, 2) and "panicked" not in done.stderr and not out.exists()
                )
                return (
                    None if refused and named else f"wanted a refusal naming {self.error}; {said}"
                )
            return self.mismatch(np.load(out)) if done.returncode == 0 and out.exists() else said

    def mismatch(self, got):
        want = (
            reference.evaluate(self.expression, self.inputs)
            if self.want is None
            else np.asarray(self.want)
        )
        if got.shape != want.shape:
            return f"shape {got.shape}, wanted {want.shape}"
        if got.dtype != (dtype := self.dtype or self.implied_dtype(want)):
            return f"dtype {got.dtype}, wanted {dtype}"
        if got.dtype.kind == "f":
            tol = TOLERANCE[got.dtype.name] if self.tol is None else self.tol
            finite = np.abs(want[np.isfinite(want)].astype(np.float64))
            floor = self.floor if self.floor is not None else finite.mean() if finite.size else 0
            right = np.isclose(
                got.astype(np.float64), want, rtol=tol, atol=tol * floor, equal_nan=True
            )
        else:
            right = got == want
        if np.all(right):
            return None
        at = np.unravel_index(np.argmin(right), got.shape)
        return f"{np.count_nonzero(~right)} of {got.size} wrong; at {tuple(map(int, at))} got {got[at]}, wanted {want[at]}"

    def implied_dtype(self, want):
        floats = [
            v.dtype
            for v in self.inputs.values()
            if not isinstance(v, tuple) and v.dtype.kind == "f"
        ]
        if want.dtype.kind != "f":
            return want.dtype
        return np.result_type(*floats) if floats else np.dtype("float32")


def main(groups):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="path of the warploom program")
    parser.add_argument("groups", nargs="*", help=f"default: all of {', '.join(groups)}")
    parser.add_argument(
        "-d", "--devices", default="cpu", help="comma-separated, such as cpu,vulkan,opencl"
    )
    args = parser.parse_intermixed_args()
    if not os.access(args.binary, os.X_OK):
        parser.exit(1, f"no program at {args.binary}\n")
    warnings.simplefilter("ignore")
    cases = [case for name in args.groups or groups for case in groups[name]()]
    jobs = [(case, device) for device in args.devices.split(",") for case in cases]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        faults = list(pool.map(lambda job: job[0].fault(args.binary, job[1]), jobs))
    for (case, device), fault in zip(jobs, faults):
        if fault:
            print(f"FAIL [{device}] {case}\n     {fault}")
    failed = sum(fault is not None for fault in faults)
    print(f"{len(jobs) - failed} passed, {failed} failed")
    raise SystemExit(failed > 0 or not jobs)
