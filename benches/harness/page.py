"""Writes the saved results into the manual: a headline, the chart and one table."""

import re
from pathlib import Path

from . import tpch
from .chart import chart
from .goals import FAST
from .report import count, figures, goals_met, headline, is_tpch, out_of_memory, overshoots, tpch_headline
from .results import JUDGED_PAST, SWEEP_SIZES, Result, Run
from .suites import WORKLOADS

MEAN_GOAL = 3
INITIALS = {"polars": "P", "duckdb": "D", "datafusion": "F", "clickhouse": "C", "gnu": "G", "hadoop": "H"}
LEGEND = f"""\
- A run is shown as seconds/MiB of peak memory. *Rows* counts the first input. *Floor* is the seconds to read
  the input and write as many bytes as the output has, with no work between.
- *Ratio* is the fastest peer's time over bykey's, and the columns after it are the same at other sizes.
  A ratio is (in brackets) if that peer took at most {JUDGED_PAST} s, so that it is not judged, and otherwise
  **bold** if it is under {FAST.factor:g}x. `@5M` gives the rows where they were capped; `-` means not run.
- *Peers*, fastest first, are Polars (P), DuckDB (D), DataFusion (F), ClickHouse (C), GNU (G) and Hadoop (H).
  `>N` was stopped after N seconds, `OOM` ran out of memory, and `!` went past the memory limit.
- *Notes* has the other goals, met (✓), missed (✗) or not judged (?), and counts."""


def write(results: list[Result], page: Path) -> None:
    """Rewrites TPC-H's results and the others on the page, each if there are any, and draws the chart."""
    order = list(WORKLOADS)
    results = [result for result in results if result.workload in WORKLOADS and "bykey" in result.runs]
    # The chart shows each workload's last result.
    results.sort(key=lambda each: (order.index(each.workload), each.sweep is None, each.rows))
    if not results:
        raise SystemExit("there are no saved results for bykey: run the benchmark first")
    if section := tpch_section(results):
        replace(page, "TPC-H results", section)
    results = [result for result in results if not is_tpch(result)]
    if not results:
        return
    sizes = sorted({*SWEEP_SIZES, *(result.sweep for result in results if result.sweep)})
    picture = page.with_suffix(".svg")
    parts = [
        *headlines(results, sizes),
        f"![How many times as fast as the fastest peer bykey is on each workload]({picture.name})",
        LEGEND,
        table(results, sizes),
    ]
    replace(page, "results", parts)
    picture.write_text(chart(results))


def replace(page: Path, section: str, parts: list[str]) -> None:
    """Puts `parts` between the page's two comments that name the `section`."""
    marked, text = (
        re.compile(f"(<!-- {section} -->\n).*(<!-- end of {section} -->)", re.DOTALL),
        "\n\n".join(parts),
    )
    page.write_text(marked.sub(lambda match: f"{match[1]}{text}\n{match[2]}", page.read_text()))


def headlines(results: list[Result], sizes: list[int]) -> list[str]:
    settings = sorted({f"{result.machine}, with {result.threads} threads" for result in results})
    lines = []
    for size in (None, *sizes):
        name = f"{count(size)} rows" if size else "Plain run, the column *ratio*"
        if of_size := [result for result in results if result.sweep == size]:
            seeds = ", ".join(map(str, sorted({result.seed for result in of_size})))
            goals = "" if size else f" {goals_met(of_size)}"
            lines.append(f"- **{name}** (seed {seeds}): {headline(of_size)}.{goals}")
        else:
            lines.append(f"- **{name}**: not run.")
    opening = (
        f"Measured on {', and on '.join(settings)}.\n"
        f"Where the fastest peer takes over {JUDGED_PAST} s, the goal is no ratio under {FAST.factor:g}x"
        f" and a geometric mean of {MEAN_GOAL}x.\n"
        "The ratios counted here leave out live epochs, Hadoop and TPC-H."
    )
    return [opening, "\n".join(lines)]


def table(results: list[Result], sizes: list[int]) -> str:
    rows = [
        ["workload", "rows", "bykey", "floor", "ratio", *map(count, sizes), "peers", "notes"],
        ["---", *["--:"] * (4 + len(sizes)), "---", "---"],
    ]
    for name in dict.fromkeys(result.workload for result in results):
        own = [result for result in results if result.workload == name]
        swept = {result.sweep: result for result in own if result.sweep}
        title = f"`{name}`<br><sub>{WORKLOADS[name].about}</sub>"
        ratios = [ratio(swept[size]) if size in swept else "-" for size in sizes]
        missed = [
            f"✗ {note} at {count(each.rows)}"
            for each in swept.values()
            for note in (verdict.text for verdict in each.verdicts if verdict.met is False)
            if not in_ratio(note)
        ]
        plain = [result for result in own if not result.sweep]
        for result in plain:
            bykey = measures(result.runs["bykey"], result)
            floor = seconds(result.floor) if result.floor else "-"
            words = small([*notes(result), *missed])
            rows.append(
                [title, count(result.rows), bykey, floor, ratio(result), *ratios, peers(result), words]
            )
        if not plain:
            rows.append([title, *"----", *ratios, "", small(missed)])
    return markdown(rows)


def tpch_section(results: list[Result]) -> list[str]:
    """A row for each query, with its variants beside it. Each is shown at the largest size that has run."""
    largest = {result.workload: result for result in results if is_tpch(result)}

    def run(name: str) -> str:
        if not (result := largest.get(name)):
            return "-"
        missed = [f"✗ {verdict.text}" for verdict in result.verdicts if verdict.met is False]
        text = ratio(result) if result.broken else measures(result.runs["bykey"], result)
        return f"{text} {small(missed)}".rstrip()

    def times(name: str) -> str:
        result = largest.get(name)
        return f"{result.ratio:.2f}" if result and result.ratio else "-"

    rows = [
        [
            "query",
            "rows",
            "bykey",
            "ratio",
            "peers",
            "in 64 MiB",
            "scale 10 in 512 MiB",
            "from Parquet",
            "ratio",
        ],
        ["---", "--:", "--:", "--:", "---", "--:", "--:", "--:", "--:"],
    ]
    for name in (f"q{number}" for number in tpch.NUMBERS):
        if result := largest.get(name):
            variants = [
                run(f"{name}-64m"),
                run(f"{name}-sf10"),
                run(f"{name}-parquet"),
                times(f"{name}-parquet"),
            ]
            rows.append([f"`{name}`", count(result.rows), run(name), times(name), peers(result), *variants])
    return ["### TPC-H", tpch_headline(list(largest.values())), markdown(rows)] if largest else []


def markdown(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def seconds(value: float) -> str:
    return f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"


def measures(run: Run, result: Result) -> str:
    if run.status == "ok":
        return f"{seconds(run.seconds)}/{run.peak / 2**20:.0f}{'!' * overshoots(run, result)}"
    if run.status == "stopped":
        return f"&gt;{run.seconds:.1f}"
    return "OOM" if out_of_memory(run) else run.status


def ratio(result: Result) -> str:
    if result.broken:
        return "**WRONG**" if result.bykey else "**FAILED**"
    if not result.ratio:
        return "no peer finished" if result.peers else "-"
    text = f"{result.ratio:.2f}" if result.ratio < 10 else f"{result.ratio:.0f}"
    if not result.judged:
        text = f"({text})"
    elif result.ratio < FAST.factor:
        text = f"**{text}**"
    return text + (f" @{count(result.rows)}" if result.rows < (result.sweep or 0) else "")


def peers(result: Result) -> str:
    runs = sorted(result.peers.items(), key=lambda peer: (peer[1].status != "ok", peer[1].seconds))
    words = [f"{INITIALS[peer]} {measures(run, result)}" for peer, run in runs]
    return "<br>".join(filter(None, [*words[:1], small(words[1:])]))


def in_ratio(goal: str) -> bool:
    """Whether the ratio's own marks already show this goal."""
    return goal.startswith(f"≥ {FAST.factor:g}x")


def notes(result: Result) -> list[str]:
    marks = {True: "✓", False: "✗", None: "?"}
    # Some workloads have the goal at any length of run, and their misses would hide in brackets.
    shown = [
        each
        for each in result.verdicts
        if not in_ratio(each.text) or (each.met is False and not result.judged)
    ]
    words = [f"{marks[verdict.met]} {verdict.text.removeprefix('time ')}" for verdict in shown]
    return [*["not checked"] * (result.agree is None), *words, *figures(result)]


def small(words: list[str]) -> str:
    return f"<sub>{', '.join(words)}</sub>" if words else ""
