"""Judges a full run against the project's goals."""

from collections.abc import Iterable, Iterator, Mapping

from .families import FORMATS, GROUP, JOIN, SORT, TPCH_CSV, TPCH_PARQUET, names
from .goals import RATIO
from .report import Ratios
from .results import Result, Verdict

#: A verdict, and the row that it is of, if it is of one.
Line = tuple[Verdict, str | None]

#: The rows that have a goal of their own.
OWN_GOALS = {
    "integers": ("Sorting 30M integers", 3),
    "count-max": ("`count,max`", 4),
    "keep-order": ("`join --keep-order`", 4),
}
#: Its peers read one small file, and take far less than a second at any size.
QUICK = "one-day"


def lines(results: Mapping[str, Result]) -> list[Line]:
    return [*speed(results), *worst_of_each(results.values())]


def speed(results: Mapping[str, Result]) -> Iterator[Line]:
    def ratios(rows: Iterable[str]) -> Ratios:
        return Ratios.of(results[name] for name in rows if name in results)

    def mean(what: str, own: Ratios, goal: float) -> Line:
        return Verdict(f"{what}: the mean ratio", own.mean, "at least", goal), None

    def lowest(what: str, own: Ratios, goal: float, words: str = "the lowest ratio") -> Line:
        row, value = own.lowest or (None, None)
        return Verdict(f"{what}: {words}", value, "at least", goal), row

    for name, (what, goal) in OWN_GOALS.items():
        yield lowest(what, ratios([name]), goal, "the ratio")
    questions, joins = names("db-groupby"), names("db-join")
    yield mean("db-benchmark's group-by", ratios(questions), 3)
    yield lowest("db-benchmark's group-by", ratios(questions), 2)
    yield mean("db-benchmark's joins", ratios(joins), 3)
    yield lowest("db-benchmark's joins", ratios(joins), 3)
    others = [name for family in (SORT, JOIN, GROUP, *FORMATS) for name in family.rows]
    others = [name for name in others if name not in (*OWN_GOALS, *questions, *joins, QUICK)]
    what = f"The other sorts, joins, groups and formats, without `{QUICK}`"
    yield mean(what, ratios(others), 6)
    yield lowest(what, ratios(others), 3)
    yield mean(TPCH_CSV.title, ratios(TPCH_CSV.rows), 3)
    yield mean(TPCH_PARQUET.title, ratios(TPCH_PARQUET.rows), 1)
    to_datafusion = {
        name: rival.seconds / result.bykey.seconds
        for name, result in results.items()
        if name in TPCH_PARQUET.rows and result.bykey and result.agree
        if (rival := result.runs.get("datafusion")) and rival.status == "ok"
    }
    yield lowest(TPCH_PARQUET.title, Ratios(to_datafusion), 1, "the lowest ratio to DataFusion")


def worst_of_each(results: Iterable[Result]) -> Iterator[Line]:
    """For each of the rows' other goals, the row that is furthest from it."""
    by_goal: dict[tuple[str, float], list[Line]] = {}
    for result in results:
        for verdict in result.verdicts:
            if verdict.measure != RATIO:
                by_goal.setdefault((verdict.measure, verdict.bound), []).append((verdict, result.workload))

    def shortfall(line: Line) -> float:
        verdict, _ = line
        if verdict.value is None:
            return float("-inf")
        return verdict.value if verdict.side == "at most" else -verdict.value

    for own in by_goal.values():
        yield max(own, key=shortfall)
