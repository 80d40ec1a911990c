"""Draws the README's chart from the tables of docs/performance.md."""

import math
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"

CASES = {
    "core/add": "Add",
    "core/softmax": "Softmax",
    "core/pearson": "Pearson's r",
    "matmul/f16-4096": "Matmul, f16",
    "matmul/f32-4096": "Matmul, f32",
    "attention/d64": "Attention",
    "model/gpt2-decode": "GPT-2, one token",
    "conv/c256": "Convolution",
    "model/resnet18": "ResNet-18",
    "stats/argsort": "Argsort",
    "stats/quantile": "Quantile",
    "image/label": "Label",
    "image/median-5": "Median filter",
    "image/gaussian-2": "Gaussian filter",
}
COLOURS = {"cuda": "#1f6feb", "vulkan": "#e8913a"}

# In pixels: where a ratio of 1 is, how far a doubling goes, and the rows.
LEVEL, OCTAVE, TOP, ROW = 450, 60, 64, 30


def measured() -> dict[tuple[str, str], str]:
    """For each case, its "peer" and each device's ratio."""
    found, heading = {}, []
    for line in (DOCS / "performance.md").read_text().splitlines():
        cells = [cell.strip(" `") for cell in line.strip("|").split("|")]
        if cells[0] == "Case":
            heading = cells
        elif cells[0] in CASES:
            if heading[1] == "Fastest peer":
                found[cells[0], "peer"] = cells[1].split(",")[0]
            for device in COLOURS:
                if f"{device}, ms" in heading:
                    found[cells[0], device] = cells[heading.index(f"{device}, ms") + 1]
    return found


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = "#1f2328") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def draw() -> str:
    figures, bottom = measured(), TOP + ROW * len(CASES)
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        text(12, 22, "The fastest peer's time over Warploom's, on an NVIDIA H200"),
    ]
    for x, (device, colour) in zip((560, 650), COLOURS.items()):
        parts += [f'<rect x="{x}" y="12" width="11" height="11" fill="{colour}"/>']
        parts += [text(x + 16, 22, device)]
    for power in range(-2, 5):
        x, colour = LEVEL + OCTAVE * power, "#d8dee4" if power else "#57606a"
        parts += [f'<path d="M{x} {TOP - 6}V{bottom}" stroke="{colour}"/>']
        parts += [text(x, TOP - 12, f"{2**power:g}" if power else "level", "middle", "#57606a")]
    for row, (case, name) in enumerate(CASES.items()):
        y = TOP + ROW * row
        parts += [text(12, y + 16, name)]
        parts += [text(140, y + 16, figures[case, "peer"], colour="#57606a")]
        for place, (device, colour) in enumerate(COLOURS.items()):
            if (case, device) in figures:
                ratio, top = float(figures[case, device]), y + 12 * place
                end = LEVEL + OCTAVE * math.log2(ratio)
                size = f'width="{max(abs(end - LEVEL), 2):.0f}" height="11"'
                parts += [f'<rect x="{min(end, LEVEL):.0f}" y="{top}" {size} fill="{colour}"/>']
                side, anchor = (5, "start") if ratio >= 1 else (-5, "end")
                parts += [text(end + side, top + 10, f"{ratio:.{1 + (ratio < 10)}f}", anchor)]
    size = f'width="750" height="{bottom + 8}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "images" / "speed.svg").write_text(draw())
