"""Times warploom beside its peers on this machine, and prints Markdown tables.

A ratio is a baseline's time over warploom's, so above 1 warploom leads. The exit status is 1 if a
ratio is below its target in targets.tsv.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import convolutions
import images
import networks
import peers
import products
import summaries

Times = dict[str, float]
Baseline = Callable[[str], tuple[float, str] | None]

TURNS = 15


def bench(program: str, device: str, *prefixes: str, **variables: str) -> Times:
    command = [program, "bench", *prefixes, "--device", device, "--json"]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=os.environ | variables)
    return {row["case"]: row["ms"] for row in map(json.loads, done.stdout.splitlines())}


def table(ours: dict[str, Times], heading: str, baseline: Baseline) -> bool:
    """Prints each device against a baseline, and tells whether every target is met."""
    with Path(__file__).with_name("targets.tsv").open() as file:
        targets = {row["case"]: row for row in csv.DictReader(file, delimiter="\t")}
    columns = [f"{device}, ms | ratio | target" for device in ours]
    print(f"\n| Case | {heading} | ms | {' | '.join(columns)} |")
    print("|---|---|" + "--:|" * (1 + 3 * len(ours)))
    met = True
    for case in next(iter(ours.values())):
        best, name = baseline(case) or (None, "-")
        cells = [f"`{case}`", name, f"{best:.4g}" if best else "-"]
        for device, times in ours.items():
            ms, target = times[case], targets.get(case, {}).get(device, "-")
            short = best is not None and target != "-" and best / ms < float(target)
            met &= not short
            ratio = f"{best / ms:.2f}" if best else "-"
            cells += [f"{ms:.4g}", ratio, f"{target}, missed" if short else target]
        print(f"| {' | '.join(cells)} |")
    return met


def against_peers(ours: dict[str, Times], timings: list[peers.Timing]) -> bool:
    def fastest(case: str) -> tuple[float, str] | None:
        return min(((ms, peer) for name, peer, ms in timings if name == case), default=None)

    return table(ours, "Fastest peer", fastest)


def gpu(program: str) -> bool:
    devices = ["cuda", "vulkan", "opencl"]
    cuda, vulkan, opencl = (bench(program, device, "core/") for device in devices)
    users = {device: bench(program, device, "kernel/") for device in devices}
    outcomes = [
        against_peers({"cuda": cuda, "vulkan": vulkan}, list(peers.gpu())),
        table({"opencl": opencl}, "Baseline", lambda case: (cuda[case], "cuda")),
        table(users, "Baseline", lambda _: (cuda["core/copy"], "`core/copy` on cuda")),
    ]
    return all(outcomes)


def matmul(program: str) -> bool:
    cuda, sweep = (bench(program, "cuda", prefix) for prefix in ["matmul/", "sweep/"])
    timings = list(products.timings([*cuda, *sweep]))
    portable = [f"matmul/{name}" for name in ["f16-4096", "f32-4096", "bf16-m1", "int4-m1"]]
    older = [f"matmul/{kind}-4096" for kind in ["bf16", "tf32", "int8"]]
    sides = [
        {"cuda": cuda},
        {device: bench(program, device, *portable) for device in ["vulkan", "opencl"]},
        {"mma": bench(program, "cuda", *older, WARPLOOM_CUDA_CAPABILITY="80")},
        {"cuda": sweep},
    ]
    outcomes = [against_peers(ours, timings) for ours in sides]
    return all(outcomes)


def attention(program: str) -> bool:
    cuda = bench(program, "cuda", "attention/", "model/gpt2")
    timings = list(networks.timings(list(cuda)))
    portable = ["attention/d64", "attention/f32", "attention/decode", "model/gpt2"]
    sides = [
        {"cuda": cuda},
        {"vulkan": bench(program, "vulkan", *portable)},
        {"mma": bench(program, "cuda", "attention/d128", WARPLOOM_CUDA_CAPABILITY="80")},
    ]
    outcomes = [against_peers(ours, timings) for ours in sides]
    return all(outcomes)


def conv(program: str) -> bool:
    cases = ["conv/", "model/resnet18"]
    ours = {device: bench(program, device, *cases) for device in ["cuda", "vulkan"]}
    ours["mma"] = bench(program, "cuda", *cases, WARPLOOM_CUDA_CAPABILITY="80")
    return against_peers(ours, list(convolutions.timings()))


def image(program: str) -> bool:
    ours = {device: bench(program, device, "image/") for device in ["cuda", "vulkan"]}
    return against_peers(ours, list(images.gpu()))


def vast(program: str) -> bool:
    ours = bench(program, "cuda", "image/", "vast/")

    def tenfold(case: str) -> tuple[float, str]:
        return 10 * ours[case.replace("vast/", "image/")], "ten times `image/`"

    return table({"cuda": {k: ms for k, ms in ours.items() if "vast/" in k}}, "Baseline", tenfold)


def stats(program: str) -> bool:
    ours = {device: bench(program, device, "stats/") for device in ["cuda", "vulkan"]}
    return against_peers(ours, list(summaries.timings()))


def in_turns(
    program: str, case: str, rivals: dict[str, peers.Function]
) -> tuple[str, float, float]:
    """The fastest peer, its time and ours, from the turn with the median ratio.

    Cores that are shared change their speed within seconds, so the sides alternate.
    """
    first = {peer: peers.wall_time(run) for peer, run in rivals.items()}
    turns: dict[str, list[tuple[str, float, float]]] = {
        peer: [] for peer, ms in first.items() if ms < 2 * min(first.values())
    }
    for _ in range(TURNS):
        ours = bench(program, "cpu", case)[case]
        for peer, own in turns.items():
            own.append((peer, peers.wall_time(rivals[peer]), ours))

    def ratio(turn: tuple[str, float, float]) -> float:
        return turn[1] / turn[2]

    return min((sorted(own, key=ratio)[TURNS // 2] for own in turns.values()), key=ratio)


def cpu(program: str) -> bool:
    cases: dict[str, dict[str, peers.Function]] = {}
    for name, peer, run in [*peers.cpu(), *images.cpu()]:
        cases.setdefault(f"cpu/{name}", {})[peer] = run
    ours, timings = {}, []
    for case, rivals in cases.items():
        peer, theirs, ours[case] = in_turns(program, case, rivals)
        timings.append((case, peer, theirs))
    return against_peers({"cpu": ours}, timings)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of a release build of warploom")
    sides = {
        side.__name__: side for side in [gpu, matmul, attention, conv, image, vast, stats, cpu]
    }
    parser.add_argument("side", choices=sides)
    options = parser.parse_args()
    return int(not sides[options.side](options.program))


if __name__ == "__main__":
    sys.exit(main())
