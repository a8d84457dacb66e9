"""Puts results into words, and shows them as lines on the terminal."""

import re
from statistics import geometric_mean

from .goals import FAST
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


def seconds(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value * 1000:.1f} ms" if value < 0.1 else f"{value:.2f} s"


def mebibytes(value: float) -> str:
    return f"{value / 2**20:,.0f} MiB"


def count(rows: int) -> str:
    return f"{rows / 1e6:g}M" if rows >= 1e6 else f"{rows:,}"


def out_of_memory(run: Run) -> bool:
    return bool(re.search("out ?of ?memory", run.message, re.I))


def outcome(run: Run, result: Result) -> str:
    if run.status == "failed":
        return "out of memory" if out_of_memory(run) else "failed"
    if run.status == "stopped":
        return f"> {run.seconds:.1f} s"
    if run.status == "left out":
        return f"left out (would take {run.seconds:.1f} s)"
    return f"{seconds(run.seconds)}, {mebibytes(run.peak)}{' (over the limit)' * overshoots(run, result)}"


def overshoots(run: Run, result: Result) -> bool:
    return result.memory_limit is not None and run.peak > OVERSHOOT * result.memory_limit


def remarks(result: Result) -> list[str]:
    """The goals and whether each is met, then the other figures."""
    marks = {True: "met", False: "MISSED", None: "not judged"}
    words = [f"{verdict.text}: {marks[verdict.met]}" for verdict in result.verdicts]
    if not result.agree:
        words.insert(0, "not checked" if result.agree is None else "ANSWERS DIFFER")
    return words + figures(result)


def figures(result: Result) -> list[str]:
    words = []
    for name, value in result.bykey.figures.items() if result.bykey else ():
        if name == "busiest":
            words.append(f"busiest worker {value:.1%}")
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


def headline(results: list[Result]) -> str:
    """How many ratios are under 2x, and their mean."""
    # Live epochs and Hadoop give ratios of another order, which would flatter the mean.
    batch = [
        each
        for each in results
        if WORKLOADS[each.workload].mode != "live" and "hadoop" not in each.runs and not is_tpch(each)
    ]
    ratios = [result.ratio for result in batch if result.ratio and result.judged]
    unjudged = [result.ratio for result in batch if result.ratio and not result.judged]
    text = "none is judged"
    if ratios:
        under = sum(ratio < FAST.factor for ratio in ratios)
        text = (
            f"{under} of {len(ratios)} under {FAST.factor:g}x, geometric mean {geometric_mean(ratios):.2f}x"
        )
    if unjudged:
        text += f"; {len(unjudged)} not judged, geometric mean {geometric_mean(unjudged):.2f}x"
    if broken := [result.workload for result in results if result.broken]:
        text += f"; FAILED or WRONG: {', '.join(broken)}"
    return text


def is_tpch(result: Result) -> bool:
    return WORKLOADS[result.workload].tpch_query is not None


def tpch_headline(results: list[Result]) -> str:
    """The geometric means of the TPC-H queries that have a ratio, and how many are slower than a peer."""
    lines = (tpch_means(results, form, title) for form, title in [("csv", "CSV"), ("parquet", "Parquet")])
    return " ".join(filter(None, lines))


def tpch_means(results: list[Result], form: str, title: str) -> str:
    own = [
        each for each in results if is_tpch(each) and WORKLOADS[each.workload].inputs["lineitem"].form == form
    ]
    timed = [(each.bykey.seconds, each.ratio) for each in own if each.bykey and each.ratio]
    if not timed:
        return ""
    times, ratios = zip(*timed, strict=True)
    return (
        f"TPC-H from {title}, geometric mean of {len(timed)} queries: {seconds(geometric_mean(times))},"
        f" {geometric_mean(ratios):.2f}x the fastest peer of each (goal {FAST.factor:g}x);"
        f" {sum(ratio < 1 for ratio in ratios)} slower than that peer (goal 0)."
    )


def goals_met(results: list[Result]) -> str:
    judged = [verdict.met for result in results for verdict in result.verdicts if verdict.met is not None]
    return f"Goals met: {sum(judged)} of {len(judged)}."


def summary(results: list[Result]) -> str:
    text = f"{goals_met(results)} Batch ratios, Hadoop's aside: {headline(results)}."
    text = f"{text} {tpch_headline(results)}".rstrip()
    if any(result.saved_peers for result in results):
        text += " Peers' times marked (saved) come from an earlier run, and serve for tuning only."
    return text
