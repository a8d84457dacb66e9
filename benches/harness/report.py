"""Shows results: as lines on the terminal, and as the manual's table and chart."""

import math
import re
import statistics
from html import escape
from pathlib import Path

from .results import Result, Run
from .suites import WORKLOADS

NAMES = {
    "polars": "Polars",
    "duckdb": "DuckDB",
    "datafusion": "DataFusion",
    "clickhouse": "ClickHouse",
    "gnu": "GNU",
    "hadoop": "Hadoop",
}
#: Peers' limits cover their buffers alone, so only a peak this far past the limit is called an overshoot.
OVERSHOOT = 1.25
MEAN_GOAL = 3
TABLE = re.compile(r"(<!-- results -->\n).*(<!-- end of results -->)", re.DOTALL)


def seconds(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value * 1000:.1f} ms" if value < 0.1 else f"{value:.2f} s"


def mebibytes(value: float) -> str:
    return f"{value / 2**20:,.0f} MiB"


def count(rows: int) -> str:
    return f"{rows / 1e6:g}M" if rows >= 1e6 else f"{rows:,}"


def outcome(run: Run, result: Result) -> str:
    if run.status == "failed":
        return "out of memory" if re.search("out ?of ?memory", run.message, re.I) else "failed"
    if run.status == "stopped":
        return f"> {run.seconds:.1f} s"
    over = result.memory_limit and run.peak > OVERSHOOT * result.memory_limit
    return f"{seconds(run.seconds)}, {mebibytes(run.peak)}{' (over the limit)' if over else ''}"


def remarks(result: Result) -> list[str]:
    """The goals and whether each is met, then the other figures."""
    marks = {True: "met", False: "MISSED", None: "not judged"}
    words = [f"{verdict.text}: {marks[verdict.met]}" for verdict in result.verdicts]
    if not result.agree:
        words.insert(0, "not checked" if result.agree is None else "ANSWERS DIFFER")
    for name, value in result.bykey.figures.items() if result.bykey else ():
        if name == "busiest":
            words.append(f"busiest worker {value:.1%} of rows")
        elif value:
            words.append(f"{name} {seconds(value) if name.endswith('epoch') else mebibytes(value)}")
    return words


def cells(result: Result) -> list[str]:
    """The workload, rows, bykey, floor, fastest peer and ratio."""
    fastest = f"{NAMES[result.fastest[0]]} {seconds(result.fastest[1])}" if result.fastest else "-"
    return [
        result.workload,
        count(result.rows),
        outcome(result.runs["bykey"], result) if "bykey" in result.runs else "-",
        seconds(result.floor),
        fastest + (" (saved)" if result.saved_peers else ""),
        f"{result.ratio:.2f}x" if result.ratio else "-",
    ]


def aligned(row: list[str]) -> str:
    return "{:<20} {:>7} {:>20} {:>8}  {:<27} {:>7}  {}".format(*row)


HEADINGS = ["workload", "rows", "bykey", "floor", "fastest peer", "ratio", "goals"]


def print_result(result: Result) -> None:
    print(aligned([*cells(result), "; ".join(remarks(result))]))
    if result.peers and not result.saved_peers:
        print(
            "    " + " | ".join(f"{NAMES[peer]} {outcome(run, result)}" for peer, run in result.peers.items())
        )
    for tool, run in result.runs.items():
        if run.message and (tool == "bykey" or not result.saved_peers):
            print(f"    {tool}: {run.message[:300]}")
        if run.answer and result.agree is False:
            print(f"    {tool}'s answer: {run.answer}")


def summary(results: list[Result]) -> str:
    # Live epochs and Hadoop give ratios of another order, which would flatter the mean.
    ratios = [
        result.ratio
        for result in results
        if result.ratio and WORKLOADS[result.workload].mode != "live" and "hadoop" not in result.runs
        if result.fastest and result.fastest[1] > 0.5
    ]
    judged = [verdict.met for result in results for verdict in result.verdicts if verdict.met is not None]
    text = f"Goals met: {sum(judged)} of {len(judged)}."
    if ratios:
        text += (
            f" Geometric mean of the {len(ratios)} batch ratios where the fastest peer takes over 0.5 s,"
            f" Hadoop's aside: {statistics.geometric_mean(ratios):.2f}x (the goal is {MEAN_GOAL}x)."
        )
    if any(result.saved_peers for result in results):
        text += " Peers' times marked (saved) come from an earlier run, and serve for tuning only."
    return text


def write(results: list[Result], page: Path) -> None:
    """Rewrites the page's table and draws the chart beside it."""
    order = list(WORKLOADS)
    results = [result for result in results if result.workload in WORKLOADS and "bykey" in result.runs]
    results.sort(key=lambda result: (order.index(result.workload), result.rows))
    if not results:
        raise SystemExit("there are no saved results for bykey: run the benchmark first")
    rows = [[*HEADINGS, "all peers"], ["---", *["--:"] * 5, "---", "---"]]
    for result in results:
        name, *figures = cells(result)
        peers = "<br>".join(f"{NAMES[peer]} {outcome(run, result)}" for peer, run in result.peers.items())
        rows.append([f"`{name}`: {WORKLOADS[name].about}", *figures, "<br>".join(remarks(result)), peers])
    settings = sorted(
        {f"{result.machine}; {result.threads} threads, seed {result.seed}" for result in results}
    )
    picture = page.with_suffix(".svg")
    parts = [
        f"Measured on {', and on '.join(settings)}. {summary(results)}",
        f"![How many times as fast as the fastest peer bykey is on each workload]({picture.name})",
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
    ]
    page.write_text(
        TABLE.sub(lambda match: match[1] + "\n\n".join(parts) + "\n" + match[2], page.read_text())
    )
    picture.write_text(chart(results))


def chart(results: list[Result]) -> str:
    """A bar for each workload's ratio at its largest size, from 1x on a logarithmic axis."""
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
