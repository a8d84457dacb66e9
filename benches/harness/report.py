"""Puts results into words, and shows them as lines on the terminal."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import geometric_mean

from .families import FAMILIES
from .results import Result, Run, Verdict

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


@dataclass(frozen=True)
class Ratios:
    """The ratios of some rows, by their names."""

    by_row: dict[str, float]

    @classmethod
    def of(cls, results: Iterable[Result]) -> "Ratios":
        return cls({result.workload: result.ratio for result in results if result.ratio})

    @property
    def mean(self) -> float | None:
        return geometric_mean(self.by_row.values()) if self.by_row else None

    @property
    def lowest(self) -> tuple[str, float] | None:
        return min(self.by_row.items(), key=lambda row: row[1], default=None)


def seconds(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value * 1000:.1f} ms" if value < 0.1 else f"{value:.2f} s"


def mebibytes(value: float) -> str:
    return f"{value / 2**20:,.0f} MiB"


def count(rows: int) -> str:
    return f"{rows / 1e6:g}M" if rows >= 1e6 else f"{rows:,}"


def amount(value: float, unit: str = "x") -> str:
    return f"{value:.{2 if value < 10 else 0}f}{unit}"


def bound(verdict: Verdict) -> str:
    return f"{verdict.side} {verdict.bound:g}{verdict.unit}"


def outcome(run: Run, result: Result) -> str:
    if run.status == "failed":
        return "out of memory" if re.search("out ?of ?memory", run.message, re.I) else "failed"
    if run.status == "stopped":
        return f"> {seconds(run.seconds)}"
    over = result.memory_limit is not None and run.peak > OVERSHOOT * result.memory_limit
    return f"{seconds(run.seconds)}, {mebibytes(run.peak)}{' (over the limit)' * over}"


def judged(verdict: Verdict) -> str:
    if verdict.value is None:
        return f"{verdict.measure}: not measured"
    words = f"{amount(verdict.value, verdict.unit)}, {'met' if verdict.met else 'MISSED'}"
    return f"{verdict.measure}: {words} ({bound(verdict)})"


def figure(name: str, value: float) -> str:
    match name:
        case "busiest":
            return f"busiest worker {amount(value)} the mean"
        case "serial":
            return f"serial {amount(value, '%')}"
        case _:
            return f"{name} {seconds(value) if name.endswith('epoch') else mebibytes(value)}"


def aligned(row: list[str]) -> str:
    return "{:<28} {:>7} {:>20} {:>8}  {:<27} {:>7}  {}".format(*row).rstrip()


HEADINGS = ["workload", "rows", "bykey", "floor", "fastest peer", "ratio", ""]


def print_result(result: Result) -> None:
    fastest = f"{NAMES[result.fastest[0]]} {seconds(result.fastest[1])}" if result.fastest else "-"
    cells = [
        result.workload,
        count(result.rows),
        outcome(result.runs["bykey"], result) if "bykey" in result.runs else "-",
        seconds(result.floor),
        fastest + (" (saved)" if result.saved_peers else ""),
        amount(result.ratio) if result.ratio else "-",
        {True: "", False: "ANSWERS DIFFER", None: "not checked"}[result.agree],
    ]
    figures = result.bykey.figures if result.bykey else {}
    details = [
        " | ".join(
            f"{NAMES[peer]} {outcome(run, result)}" + f", best of {run.count}" * (run.count > 1)
            for peer, run in result.peers.items()
            if not result.saved_peers
        ),
        ", ".join(figure(name, value) for name, value in figures.items() if value),
        *map(judged, result.verdicts),
    ]
    for tool, run in result.runs.items():
        if run.message and (tool == "bykey" or not result.saved_peers):
            details.append(f"{tool}: {run.message[:300]}")
        if run.answer and result.agree is False:
            details.append(f"{tool}'s answer: {run.answer}")
    print(aligned(cells), *(f"    {line}" for line in details if line), sep="\n")


def summary(results: list[Result]) -> str:
    groups = {each.title: [row for row in results if row.workload in each.rows] for each in FAMILIES}
    groups["Other rows"] = [row for row in results if not any(row.workload in each.rows for each in FAMILIES)]
    lines = []
    for title, rows in groups.items():
        ratios = Ratios.of(rows)
        if ratios.mean and ratios.lowest:
            lowest = f"lowest {amount(ratios.lowest[1])} ({ratios.lowest[0]})"
            lines.append(f"{title}: geometric mean {amount(ratios.mean)} of {len(ratios.by_row)}, {lowest}")
    if broken := [result.workload for result in results if result.broken]:
        lines.append(f"FAILED or WRONG: {', '.join(broken)}")
    if any(result.saved_peers for result in results):
        lines.append("Peers' times marked (saved) come from an earlier run, and serve for tuning only.")
    return "\n".join(lines)
