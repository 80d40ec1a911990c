"""Loads a gigabyte of CSV in each of several styles, and prints the speed and the peak memory."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy

SIZE = 10**9
LEAST_RATE = 150e6
COLUMNS = 20

# The delimiter, and how a cell spells a number of about 100.
STYLES: dict[str, tuple[str, Callable[[float], str]]] = {
    "17 digits": (",", repr),
    "4 decimals": (",", lambda x: f"{x:.4f}"),
    "2 decimals after a comma": (";", lambda x: f"{x:.2f}".replace(".", ",")),
    "integers": (",", lambda x: f"{x:.0f}"),
    "quoted, with thousands": (",", lambda x: f'"{1000 * x:,.2f}"'),
}


def write(path: Path, delimiter: str, spell: Callable[[float], str]) -> int:
    """Gives the bytes of its values as `f64`."""
    rows = (100 * numpy.random.default_rng(0).normal(size=(20_000, COLUMNS))).tolist()
    block = "".join(delimiter.join(map(spell, row)) + "\n" for row in rows).encode()
    with path.open("wb") as file:
        file.write(delimiter.join(f"c{at}" for at in range(COLUMNS)).encode() + b"\n")
        file.writelines([block] * (SIZE // len(block)))
    return 8 * COLUMNS * len(rows) * (SIZE // len(block))


def load(program: str, path: Path) -> tuple[float, int]:
    """The seconds and the peak resident bytes of the whole program."""
    start = time.perf_counter()
    command = [program, "eval", "t[-1, -1]", f"t={path}", "--device", "cpu"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status != 0:
        raise SystemExit(f"{program} failed on {path}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of a release build of warploom")
    program = parser.parse_args().program
    print("| Cells | MB/s | Peak memory over the tensor's |\n|---|--:|--:|")
    met = True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, style in STYLES.items():
            tensor = write(path, *style)
            seconds, peak = sorted(load(program, path) for _ in range(3))[1]
            rate = path.stat().st_size / seconds
            met &= rate >= LEAST_RATE and peak <= 2 * tensor
            print(f"| {name} | {rate / 1e6:.0f} | {peak / tensor:.2f} |", flush=True)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
