"""Draws the manual's chart."""

import math
from html import escape

from .report import NAMES
from .results import Result


def chart(results: list[Result]) -> str:
    """A bar for each workload's ratio in its last result, from 1x on a logarithmic axis."""
    bars = {
        result.workload: (result.ratio, result.fastest[0])
        for result in results
        if result.ratio and result.fastest
    }
    powers = [math.log2(ratio) for ratio, _ in bars.values()]
    low, high = math.floor(min([0, *powers])), math.ceil(max([2, *powers]))
    left, width, top, step = 150, 480, 50, 18
    bottom = top + step * len(bars)

    def x(power: float) -> float:
        return round(left + width * (power - low) / (high - low), 1)

    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="18" font-weight="bold">Times as fast as the fastest peer</text>',
    ]
    for power in range(low, high + 1):
        shapes.append(
            f'<path d="M{x(power)} {top - 6}V{bottom}" stroke="{"#555" if power == 1 else "#ddd"}"/>'
        )
        shapes.append(f'<text x="{x(power)}" y="{top - 10}" text-anchor="middle">{2**power:g}x</text>')
    for number, (name, (ratio, peer)) in enumerate(bars.items()):
        y = top + step * number
        start, end = sorted((x(0), x(math.log2(ratio))))
        colour = "#2a6fb0" if ratio >= 2 else "#d9822b"
        shapes.append(f'<text x="{left - 8}" y="{y + 11}" text-anchor="end">{escape(name)}</text>')
        shapes.append(f'<rect x="{start}" y="{y}" width="{end - start:.1f}" height="13" fill="{colour}"/>')
        shapes.append(f'<text x="{end + 5:.1f}" y="{y + 11}">{ratio:.1f}x {NAMES[peer]}</text>')
    frame = f'width="{left + width + 120}" height="{bottom + 10}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])
