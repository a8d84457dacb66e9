"""Sort, group, join and query files and data frames of any size.

Each function runs the ``bykey`` command of its name as a child process::

    totals = bykey.sql("select k, sum(v) as v from t group by k", tables={"t": frame}, memory="1G")
    polars.DataFrame(totals)

    bykey.sort("events/", key=["user", "time:time"], output="sorted", parts=8)

An input is a path, or anything with ``__arrow_c_stream__``, such as a frame of pandas, Polars, pyarrow or
DuckDB. Keywords are the command's flags, with ``_`` for ``-``. ``True`` sets a switch, ``False`` and ``None``
leave a flag out, and a list repeats it.

With ``output``, a function writes there and returns when the job has ended. Without it, a function returns a
:class:`Result` whose rows stream from the job.
"""

from ._commands import cat, diff, explain, group, join, sort, sql
from ._job import Error
from ._result import Result

__all__ = ["Error", "Result", "cat", "diff", "explain", "group", "join", "sort", "sql"]
