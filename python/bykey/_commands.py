"""The public functions, which turn their arguments into a command line. The command checks all of it."""

import os
from collections.abc import Mapping, Sequence
from typing import Protocol, TypeAlias, overload

from ._frames import Frame, FrameFeed
from ._job import Error, Job
from ._result import Result

Path: TypeAlias = str | os.PathLike[str]
Table: TypeAlias = Path | Frame


class _CommandLine:
    """Each value is joined to its flag or follows `--`, so none can be taken for a flag."""

    def __init__(self, command: str, flags: Mapping[str, object]) -> None:
        self._flags = [command]
        self._frames: list[FrameFeed] = []
        for name, value in flags.items():
            for item in value if isinstance(value, list | tuple) else [value]:
                self.add(name.replace("_", "-"), item)

    def add(self, flag: str, value: object) -> None:
        if value is True:
            self._flags.append(f"--{flag}")
        elif value is not None and value is not False:
            self._flags.append(f"--{flag}={_text(value)}")

    def assign(self, flag: str, name: str, value: str) -> None:
        if "=" in name:
            raise Error(f"the name {name!r} holds an =, which no {flag}'s name may")
        self.add(flag, f"{name}={value}")

    def path_of(self, name: str, table: Table) -> str:
        if isinstance(table, str | os.PathLike):
            return os.fspath(table)
        if not hasattr(table, "__arrow_c_stream__"):
            raise TypeError(f"{name} is a {type(table).__name__}; give a path or a frame")
        for feed in self._frames:
            if feed.reader is table:
                raise Error(
                    f"{feed.name} and {name} are the same RecordBatchReader, which can be read only once; "
                    "call its read_all(), and give that table in both places"
                )
        self._frames.append(FrameFeed(name, table))
        return self._frames[-1].path

    def start(self, operands: Sequence[str]) -> Job:
        return Job([*self._flags, "--", *operands], self._frames)

    def run(self, operands: Sequence[str], output: Path | None) -> Result | None:
        if any(flag.split("=")[0] == "--explain" for flag in self._flags):
            raise Error("call bykey.explain for a query's plan")
        if output is None:
            self.add("output-format", "arrow")
            return Result(self.start(operands))
        if os.fspath(output) == "-":
            raise Error("leave out output to get the rows")
        self.add("output", output)
        _printed(self.start(operands))
        return None


def _text(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _printed(job: Job) -> str:
    """Waits for `job`, and returns its standard output."""
    try:
        text = job.stdout.read().decode(errors="replace")
        job.finish()
        return text
    finally:
        job.stop()


def _sql_line(
    tables: Mapping[str, Table] | Path | None,
    params: Mapping[str, object] | None,
    flags: Mapping[str, object],
) -> _CommandLine:
    line = _CommandLine("sql", flags)
    if isinstance(tables, Mapping):
        for name, table in tables.items():
            line.assign("table", name, line.path_of(f"table {name}", table))
    else:
        line.add("tables", tables)
    for name, value in (params or {}).items():
        if value is None or isinstance(value, list | tuple | set | dict | bytes):
            raise TypeError(f"parameter {name} is {value!r}; give one text, number, boolean or time")
        line.assign("param", name, str(value).lower() if isinstance(value, bool) else _text(value))
    return line


@overload
def sql(
    query: str,
    *,
    tables: Mapping[str, Table] | Path | None = None,
    params: Mapping[str, object] | None = None,
    output: None = None,
    **flags: object,
) -> Result: ...
@overload
def sql(
    query: str,
    *,
    tables: Mapping[str, Table] | Path | None = None,
    params: Mapping[str, object] | None = None,
    output: Path,
    **flags: object,
) -> None: ...
def sql(
    query: str,
    *,
    tables: Mapping[str, Table] | Path | None = None,
    params: Mapping[str, object] | None = None,
    output: Path | None = None,
    **flags: object,
) -> Result | None:
    """Runs a SQL query.

    ``tables`` names paths or frames, or is a directory whose files and folders are the tables. ``params``
    gives each ``$NAME`` of the query a value, which is never read as SQL.
    """
    return _sql_line(tables, params, flags).run([query], output)


def explain(
    query: str,
    *,
    tables: Mapping[str, Table] | Path | None = None,
    params: Mapping[str, object] | None = None,
    **flags: object,
) -> str:
    """Returns the plan that :func:`sql` would run with the same arguments."""
    return _printed(_sql_line(tables, params, {"explain": True, **flags}).start([query]))


class _Command(Protocol):
    @overload
    def __call__(self, *inputs: Table, output: None = None, **flags: object) -> Result: ...
    @overload
    def __call__(self, *inputs: Table, output: Path, **flags: object) -> None: ...


def _command(name: str, docstring: str) -> _Command:
    def run(*inputs: Table, output: Path | None = None, **flags: object) -> Result | None:
        if not inputs:
            raise TypeError(f"{name}() needs a path or a frame to read")
        line = _CommandLine(name, flags)
        return line.run([line.path_of(f"input {nth}", own) for nth, own in enumerate(inputs, 1)], output)

    run.__name__ = run.__qualname__ = name
    run.__doc__ = f"{docstring}\n\nKeywords are the flags that ``bykey {name} --help`` lists."
    return run  # type: ignore[return-value]


sort = _command("sort", 'Sorts the rows of the inputs: ``sort("sales.csv", key="amount:num:desc")``.')
join = _command("join", 'Joins two inputs: ``join(orders, "customers.parquet", key="id", how="left")``.')
group = _command("group", 'Groups rows by key: ``group("events/", key="user", agg=["count", "max:time"])``.')
diff = _command("diff", 'Compares an old input with a new one: ``diff(monday, tuesday, key="id")``.')
cat = _command("cat", 'Copies, filters or converts rows: ``cat("day.csv", output="day.parquet")``.')
