"""Writes a full run into the manual's page, its chart and the README."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from . import scorecard
from .chart import chart
from .checkout import CHART, PAGE, README
from .families import FAMILIES, INTERFACES, ON_HDFS, ORDER, SCALING
from .full_run import Setting
from .report import NAMES, Ratios, amount, bound, count
from .results import Result
from .suites.interfaces import SMALL_ROWS, on_few_rows

Results = Mapping[str, Result]

#: The first columns of a table of rows. A heading that ends in a colon is that of a column of numbers.
OWN_HEADINGS = ["workload", "what it does", "rows:", "bykey, s:", "bykey, MiB:"]
SCALING_NOTE = """\
Two cores hide what 64 would show, so these rows are judged by CPU time and by the counts of `--stats`.
*Serial* is the share of CPU time that only one thread could spend. *Busiest* is the most rows that the
shuffles gave one worker, over the mean of all workers."""


def write(setting: Setting, results: Results) -> None:
    # Goals are listed in the order of the run, and baselines come last.
    results = {name: results[name] for name in [*ORDER, *results] if name in results}
    ratios = {each.title: Ratios.of(present(each.rows, results)) for each in FAMILIES}
    sections = [
        "## Families",
        families(ratios, with_about=True),
        f"![Each family's ratio to the fastest peer, beside the goal]({CHART.name})",
        provenance(setting, results),
        "## Goals",
        goals(results),
        "## Every row",
        *(
            part
            for each in FAMILIES
            for part in (f"### {each.title}", with_peers(present(each.rows, results)))
        ),
        "## Scaling",
        SCALING_NOTE,
        scaling(present(SCALING, results)),
        "## Interfaces",
        "The same two jobs through each interface. Python's times leave out the interpreter's start-up.",
        interfaces(results),
        "## HDFS",
        "These jobs read from and write to a NameNode and a DataNode on the same cores. They have no peer.",
        table(OWN_HEADINGS, map(own_cells, present(ON_HDFS, results))),
    ]
    pages = {
        PAGE: replaced(PAGE, "results", "\n\n".join(sections)),
        README: replaced(README, "families", families(ratios, with_about=False)),
        CHART: chart(ratios),
    }
    for path, text in pages.items():
        path.write_text(text)


def replaced(page: Path, section: str, text: str) -> str:
    """The page with `text` between its two comments that name the `section`."""
    marks = f"<!-- {section} -->", f"<!-- end of {section} -->"
    new, found = re.subn(
        ".*".join(marks), lambda _: f"\n\n{text}\n\n".join(marks), page.read_text(), flags=re.DOTALL
    )
    if not found:
        raise SystemExit(f"{page} has no place for the figures: add the lines {' and '.join(marks)}")
    return new


def present(names: Iterable[str], results: Results) -> list[Result]:
    return [results[name] for name in names if name in results]


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    rules = ["--:" if heading.endswith(":") else "---" for heading in headings]
    lines = [[heading.removesuffix(":") for heading in headings], rules, *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if lines[2:] else "Not run."


def provenance(setting: Setting, results: Results) -> str:
    lines = [
        f"All figures come from one run at commit `{setting.commit}`"
        f"{', **with changes that were not committed**' * setting.dirty}.",
        f"It took {setting.seconds / 60:.0f} minutes on {setting.machine}, with {setting.threads} threads"
        f" and the data of seed {setting.seed}.",
    ]
    if setting.scale != 1:
        lines.append(f"**The inputs had {setting.scale:g} times their full sizes.**")
    if setting.repeat != 3:
        lines.append(f"Each time is the best of {setting.repeat} runs, in place of the usual three.")
    if missing := [name for name in ORDER if name not in results]:
        lines.append(f"**{len(missing)} of its {len(ORDER)} rows were not run.**")
    if broken := [f"`{name}`" for name, result in results.items() if result.broken]:
        lines.append(f"**bykey failed or gave a wrong answer on {', '.join(broken)}.**")
    return "\n".join(lines)


def families(ratios: Mapping[str, Ratios], with_about: bool) -> str:
    rows = []
    for family in FAMILIES:
        own = ratios[family.title]
        name, lowest = (f"`{own.lowest[0]}`", amount(own.lowest[1])) if own.lowest else ("", "")
        counted = f"{len(own.by_row)}" + f" of {len(family.rows)}" * (len(own.by_row) < len(family.rows))
        mean = f"**{amount(own.mean)}**" if own.mean else "not run"
        rows.append([family.title, mean, lowest, *[name] * with_about, counted, family.about])
    headings = [
        "family",
        "geometric mean:",
        "lowest:",
        *["lowest row"] * with_about,
        "rows:",
        "what it covers",
    ]
    return table(headings, rows)


def goals(results: Results) -> str:
    lines = scorecard.lines(results)
    rows = [
        [
            verdict.measure,
            bound(verdict),
            "" if verdict.value is None else amount(verdict.value, verdict.unit),
            f"`{row}`" if row and verdict.value is not None else "",
            {True: "met", False: "**missed**", None: "not measured"}[verdict.met],
        ]
        for verdict, row in lines
    ]
    met = sum(bool(verdict.met) for verdict, _ in lines)
    opening = f"{met} of {len(lines)} goals are met. Where a goal covers several rows, the worst is shown."
    return f"{opening}\n\n{table(['measure', 'goal', 'measured:', 'row', 'verdict'], rows)}"


def seconds(value: float) -> str:
    return f"{value:.2f}" if value >= 0.1 else f"{value:.3f}" if value >= 0.01 else f"{value:.4f}"


def own_time(result: Result) -> str:
    if not result.bykey:
        return "**failed**"
    return "**wrong**" if result.broken else seconds(result.bykey.seconds)


def own_cells(result: Result) -> list[str]:
    peak = f"{result.bykey.peak / 2**20:,.0f}" if result.bykey else ""
    return [f"`{result.workload}`", result.about, count(result.rows), own_time(result), peak]


def with_peers(results: list[Result]) -> str:
    def cells(result: Result) -> list[str]:
        peer = (
            [NAMES[result.fastest[0]], seconds(result.fastest[1])]
            if result.fastest
            else ["none finished", ""]
        )
        return [*own_cells(result), *peer, amount(result.ratio) if result.ratio else ""]

    return table([*OWN_HEADINGS, "fastest peer", "its s:", "ratio:"], map(cells, results))


def scaling(results: list[Result]) -> str:
    def cells(result: Result) -> list[str]:
        figures = result.bykey.figures if result.bykey else {}
        return [
            *own_cells(result),
            f"{result.bykey.cpu:.2f}" if result.bykey else "",
            f"{figures['serial']:.1f}%" if "serial" in figures else "",
            amount(figures["busiest"]) if "busiest" in figures else "",
            *(
                f"{figures[name] / 2**20:,.0f}" if name in figures else ""
                for name in ("exchanged", "spilled")
            ),
        ]

    more = ["CPU, s:", "serial:", "busiest:", "exchanged, MiB:", "spilled, MiB:"]
    return table([*OWN_HEADINGS, *more], map(cells, results))


def interfaces(results: Results) -> str:
    rows = [
        [*own_cells(full)[:-1], own_time(small)]
        for full in present(INTERFACES, results)
        if (small := results.get(on_few_rows(full.workload)))
    ]
    return table([*OWN_HEADINGS[:-1], f"on {SMALL_ROWS:,} rows, s:"], rows)
