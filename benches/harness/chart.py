"""Draws the manual's chart."""

import math
from collections.abc import Mapping
from html import escape

from .goals import FAST
from .report import Ratios, amount

LEFT, WIDTH, TOP, STEP = 150, 520, 74, 28
BLUE, ORANGE, DARK = "#8fb8de", "#f0b878", "#222"
TICKS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)


def chart(families: Mapping[str, Ratios]) -> str:
    """A bar from 1x to each family's mean on a logarithmic axis, with a dot for each of its rows."""
    every = [ratio for family in families.values() for ratio in family.by_row.values()]
    low, high = min([1, *every]) / 1.2, max([10, *every]) * 1.2
    bottom = TOP + STEP * len(families)

    def x(ratio: float) -> float:
        return round(LEFT + WIDTH * math.log(ratio / low) / math.log(high / low), 1)

    def text(at: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{at}" y="{y}" {style}>{escape(words)}</text>'

    def line(ratio: float, style: str) -> str:
        return f'<line x1="{x(ratio)}" x2="{x(ratio)}" y1="{TOP - 6}" y2="{bottom}" {style}/>'

    bold, right, centred = 'font-weight="bold"', 'text-anchor="end"', 'text-anchor="middle"'
    width, height = LEFT + WIDTH + 70, bottom + 10
    shapes = [
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(10, 20, "How many times as fast as the fastest peer bykey is", f'{bold} font-size="15"'),
        text(10, 38, "A bar is a family's geometric mean, and a dot is one row.", 'fill="#555"'),
        text(width - 10, TOP - 11, "mean", right),
    ]
    for tick in (tick for tick in TICKS if low <= tick <= high and tick != FAST.factor):
        shapes.append(line(tick, f'stroke="{"#888" if tick == 1 else "#ddd"}"'))
        shapes.append(text(x(tick), TOP - 11, f"{tick:g}x", centred))
    for number, (title, family) in enumerate(families.items()):
        y = TOP + STEP * number + STEP // 2
        shapes.append(text(LEFT - 10, y + 4, title, right))
        shapes.append(
            text(width - 10, y + 4, amount(family.mean) if family.mean else "not run", f"{right} {bold}")
        )
        if family.mean:
            start, end = sorted((x(1), x(family.mean)))
            colour = BLUE if family.mean >= FAST.factor else ORANGE
            shapes.append(
                f'<rect x="{start}" y="{y - 9}" width="{end - start:.1f}" height="18" fill="{colour}"/>'
            )
        shapes += [
            f'<circle cx="{x(ratio)}" cy="{y}" r="2.2" fill="{DARK}"/>' for ratio in family.by_row.values()
        ]
    shapes.append(line(FAST.factor, f'stroke="{DARK}" stroke-width="1.5" stroke-dasharray="5 3"'))
    shapes.append(text(x(FAST.factor), TOP - 11, f"goal {FAST.factor:g}x", f"{centred} {bold}"))
    frame = f'width="{width}" height="{height}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])
