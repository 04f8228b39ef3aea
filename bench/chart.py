"""Draws the README's chart: python3 bench/chart.py docs/speed.json > docs/speed.svg

The input is what `taskctl bench --device cuda --json` prints. Which rows there are does not depend
on the figures, so those in which chipd is slower stay.
"""

import json
import math
import sys
from html import escape
from pathlib import Path

# Each work, and for each of its measures, what chipd is held against.
WORKS = {
    "A run with 1 KiB in and out": {
        "local": "CUDA in process: copy, launch, copy",
        "local-mapped": "CUDA in process, on mapped memory",
        "local-cupy": "CuPy",
        "local-torch": "PyTorch",
    },
    "A repeated chain of 1,000 tasks": {
        "replay": "launches on a stream",
        "replay-graph": "a hand-built CUDA graph",
    },
    "Paged attention, 16,640 tasks": {
        "attention": "CuPy",
        "attention-new": "CuPy, with new pages each time",
    },
    "A stream of large runs": {"duplex": "the bus, both ways at once"},
    "16 processes with small runs": {"processes": "a CUDA context each"},
}
WIDTH, ROW, TOP, PLOT_LEFT, PLOT_RIGHT = 800, 22, 56, 460, 750
FASTER, SLOWER, INK, FAINT = "#1a7f37", "#bc4c00", "#1f2328", "#d0d7de"


def text(x: float, y: float, words: str, more: str = "") -> str:
    """Returns an SVG element that shows the words. `more` has further attributes."""
    return f'<text x="{x:.1f}" y="{y:.1f}"{more}>{escape(words)}</text>'


def draw(device: str, speedups: dict[str, float]) -> str:
    """Returns the chart as SVG."""
    least = min(math.floor(math.log2(min(speedups.values()))), -1)
    most = max(math.ceil(math.log2(max(speedups.values()))), 1)
    bottom = TOP + ROW * len(speedups)

    def place(ratio: float) -> float:
        return PLOT_LEFT + (math.log2(ratio) - least) / (most - least) * (PLOT_RIGHT - PLOT_LEFT)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 10}"'
        f' width="{WIDTH}" font-family="sans-serif" font-size="12" fill="{INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 22, f"How many times as fast chipd is, on an {device}", ' font-size="15"'),
    ]
    for tick in (2.0**power for power in range(least, most + 1)):
        colour = INK if tick == 1 else FAINT
        parts.append(f'<path d="M{place(tick):.1f} {TOP - 4}V{bottom}" stroke="{colour}"/>')
        parts.append(text(place(tick), TOP - 9, f"{tick:g}×", ' text-anchor="middle"'))
    y = TOP
    for work, sides in WORKS.items():
        parts.append(f'<path d="M10 {y}H{WIDTH - 10}" stroke="{FAINT}"/>')
        parts.append(text(10, y + 15, work, ' font-weight="bold"'))
        for name, side in sides.items():
            left, right = sorted([place(1), place(speedups[name])])
            colour = FASTER if speedups[name] >= 1 else SLOWER
            parts += [
                text(PLOT_LEFT - 6, y + 15, side, ' text-anchor="end"'),
                f'<rect id="{name}" x="{left:.1f}" y="{y + 4}" width="{right - left:.1f}"'
                f' height="{ROW - 8}" fill="{colour}"/>',
                text(right + 5, y + 15, f"{speedups[name]:#.3g}×", f' fill="{colour}"'),
            ]
            y += ROW
    return "\n".join([*parts, "</svg>\n"])


def main(path: str) -> None:
    bench = json.loads(Path(path).read_text())
    measures = bench.get("measures", {})
    names = [name for sides in WORKS.values() for name in sides]
    if missing := [name for name in names if "speedup" not in measures.get(name, {})]:
        sys.exit(f"{path} has no figure for {', '.join(missing)}")
    chart = draw(bench["device"], {name: measures[name]["speedup"] for name in names})
    sys.stdout.buffer.write(chart.encode())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
