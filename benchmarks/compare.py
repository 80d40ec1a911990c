"""Times warploom beside its peers on this machine, and prints a Markdown table.

A ratio is the fastest peer's time over warploom's, so above 1 warploom leads. The exit status is 1
if a ratio is below its target in targets.tsv.
"""

import argparse
import csv
import json
import subprocess
import sys
from pathlib import Path

import peers


def bench(program: str, device: str, prefix: str) -> dict[str, float]:
    command = [program, "bench", prefix, "--device", device, "--json"]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return {row["case"]: row["ms"] for row in map(json.loads, lines)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of a release build of warploom")
    parser.add_argument("side", choices=["gpu", "cpu"])
    options = parser.parse_args()

    on_gpu = options.side == "gpu"
    devices, prefix = (["cuda", "vulkan"], "core/") if on_gpu else (["cpu"], "cpu/")
    ours = {device: bench(options.program, device, prefix) for device in devices}
    timings = list(peers.gpu() if on_gpu else peers.cpu())
    with Path(__file__).with_name("targets.tsv").open() as file:
        targets = {row["case"]: row for row in csv.DictReader(file, delimiter="\t")}

    columns = [f"{device}, ms | ratio | target" for device in devices]
    print(f"| Case | Fastest peer | ms | {' | '.join(columns)} |")
    print("|---|---|" + "--:|" * (1 + 3 * len(devices)))
    missed = False
    for case in ours[devices[0]]:
        rivals = [(ms, peer) for name, peer, ms in timings if name == case]
        best, peer = min(rivals, default=(None, "-"))
        cells = [f"`{case}`", peer, f"{best:.4g}" if best else "-"]
        for device in devices:
            ms, target = ours[device][case], targets.get(case, {}).get(device, "-")
            short = best is not None and target != "-" and best / ms < float(target)
            missed |= short
            ratio = f"{best / ms:.2f}" if best else "-"
            cells += [f"{ms:.4g}", ratio, f"{target}, missed" if short else target]
        print(f"| {' | '.join(cells)} |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
