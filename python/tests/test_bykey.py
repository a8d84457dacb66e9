"""The installed wheel, used as a Python program would use it."""

import datetime
import decimal
import gc
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest

import bykey

SALES = {"region": ["north", "south", "north", None], "amount": [1, 2, 3, 4]}
TOTALS = {"region": ["north", "south", None], "amount": [4, 2, 4]}
QUERY = "select region, sum(amount)::bigint as amount from t group by region"


def rows(result):
    return pyarrow.table(result).to_pydict()


def endless():
    batch = pyarrow.record_batch({"n": range(100_000)})
    return pyarrow.RecordBatchReader.from_batches(batch.schema, iter(lambda: batch, None))


def children():
    return [
        pid for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split()
    ]


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "make",
    [pyarrow.table, polars.DataFrame, pandas.DataFrame, lambda own: duckdb.from_arrow(pyarrow.table(own))],
)
def test_each_library_gives_a_table(make):
    assert rows(bykey.sql(QUERY, tables={"t": make(SALES)})) == TOTALS


def test_each_library_takes_a_result():
    def totals():
        return bykey.sql(QUERY, tables={"t": pyarrow.table(SALES)})

    assert polars.DataFrame(totals()).to_dict(as_series=False) == TOTALS
    assert pandas.DataFrame.from_arrow(totals())["amount"].tolist() == TOTALS["amount"]
    result = totals()  # noqa: F841
    assert duckdb.sql("select sum(amount) from result").fetchall() == [(10,)]
    assert rows(bykey.sort(totals(), key="amount", limit=1)) == {"region": ["south"], "amount": [2]}


def test_values_and_types_come_back_as_they_went_in():
    table = pyarrow.table(
        {
            "id": pyarrow.array([2, 1], pyarrow.int16()),
            "text": ["\\N", 'a\t"b"\n'],
            "empty": ["", None],
            "price": [decimal.Decimal("1.50"), None],
            "float": [0.1, float("inf")],
            "day": [datetime.date(1, 1, 1), datetime.date(9999, 12, 31)],
            "time": pyarrow.array([1, None], pyarrow.timestamp("ns", "Europe/Oslo")),
            "bytes": [b"\xff\0", b""],
            "nested": [[{"a": "x"}], []],
        }
    )
    assert pyarrow.table(bykey.sort(table, key="id")).equals(table.take([1, 0]))


def test_a_frame_larger_than_memory_streams_through():
    count = 600_000
    text = polars.format("row number {} " + "x" * 100, "n")
    frame = polars.select(n=polars.int_range(count)).with_columns(text=text, texts=polars.concat_list(text))
    batches = list(bykey.sort(frame.rechunk(), key="n:desc", memory="64M", workers=1))
    assert len(batches) > 1
    assert polars.from_arrow(batches).equals(frame.reverse())


@pytest.mark.parametrize("processes", [None, 2])
@pytest.mark.parametrize(
    "query",
    [
        "select count(*) as n from t",
        "select kind, max(text) as text from t where b % 3 = 0 group by kind order by kind",
        "select b, kind from t order by a desc limit 5",
        "select max(b) as b from t join (select 7 as a) using (a)",
    ],
)
def test_a_query_of_some_columns_gives_what_it_does_on_a_file(query, processes):
    a = polars.int_range(300_000)
    kind = (a % 7).cast(polars.String).cast(polars.Categorical)
    frame = polars.select(a=a, text=polars.format("the row of number {}", a), kind=kind, b=-a)
    frame.write_ipc("t.arrow")
    expected = rows(bykey.sql(query, tables={"t": "t.arrow"}))
    assert rows(bykey.sql(query, tables={"t": frame}, processes=processes)) == expected


def test_columns_that_a_query_does_not_read_are_not_sent(monkeypatch):
    sent, new_stream = [], pyarrow.ipc.new_stream

    def noting(sink, schema):
        sent.append(schema.names)
        return new_stream(sink, schema)

    monkeypatch.setattr(pyarrow.ipc, "new_stream", noting)
    # It is much more than the socket holds, so the job's request comes before its end.
    frame = polars.select(a=polars.int_range(2_000_000)).with_columns(b="a", c="a")
    assert rows(bykey.sql("select max(b) as b from t", tables={"t": frame})) == {"b": [1_999_999]}
    assert sent == [["a", "b", "c"], ["b"]]


def test_the_commands_take_paths_and_flags():
    Path("a.csv").write_text("k,v\nx,1\ny,2\nx,3\n")
    names = pyarrow.table({"k": ["x"], "name": ["ex"]})
    assert rows(bykey.group(Path("a.csv"), key="k", agg=["count", "sum:v"], stats=False))["count"] == [2, 1]
    assert rows(bykey.join("a.csv", names, key="k", how="left"))["name"] == ["ex", "ex", None]
    assert len(rows(bykey.diff(names, names))["k"]) == 0
    assert bykey.cat("a.csv", header=True, output=Path("a.parquet")) is None
    assert pyarrow.parquet.read_table("a.parquet").to_pydict() == {"k": ["x", "y", "x"], "v": [1, 2, 3]}
    Path("a.csv").unlink()
    bykey.sql("select * from a where v > $least", tables=".", params={"least": 1}, output="out", parts=2)
    assert pyarrow.parquet.read_table("out")["v"].to_pylist() == [2, 3]
    assert "Scan" in bykey.explain("select * from t", tables={"t": names})


def test_arguments_stay_arguments():
    odd = "--output=x; touch y $(touch z)"
    Path(odd).write_text("b\na\n")
    bykey.sort(odd, output="-o.txt")
    assert Path("-o.txt").read_text() == "a\nb\n"
    value = "' or 1=1 --\n=-h"
    assert rows(bykey.sql("-- a comment\nselect $v as v", params={"v": value})) == {"v": [value]}
    assert sorted(os.listdir()) == [odd, "-o.txt"]
    with pytest.raises(bykey.Error, match="holds an ="):
        bykey.sql("select 1", tables={"t=x": "y"})
    with pytest.raises(TypeError, match="parameter v"):
        bykey.sql("select $v", params={"v": None})


def test_a_failure_has_the_command_s_message():
    with pytest.raises(bykey.Error, match="absent.csv"):
        bykey.cat("absent.csv")
    with pytest.raises(bykey.Error, match="--no-such-flag"):
        bykey.cat("absent.csv", no_such_flag=1, output="out.csv")
    with pytest.raises(TypeError, match="input 1 is a dict"):
        bykey.cat(SALES)


@pytest.mark.parametrize("read", [list, pyarrow.table, polars.DataFrame])
def test_a_job_that_fails_midway_gives_no_short_frame(read):
    Path("t.csv").write_text("v\n" + "1\n" * 3_000_000 + "oops\n")
    result = bykey.sql("select v::int as v from read('t.csv', header => true, schema => 'v:string')")
    with pytest.raises(bykey.Error if read is list else BaseException, match="oops"):
        read(result)


@pytest.mark.parametrize("good_batches", [0, 1])
def test_a_frame_that_fails_fails_the_job(good_batches):
    def batches():
        yield from [pyarrow.record_batch(SALES)] * good_batches
        raise ValueError("the source broke")

    Path("out.csv").write_text("old")
    source = pyarrow.RecordBatchReader.from_batches(pyarrow.record_batch(SALES).schema, batches())
    with pytest.raises(bykey.Error, match="the source broke"):
        bykey.cat(source, output="out.csv")
    assert Path("out.csv").read_text() == "old"


@pytest.mark.parametrize(
    ("stream", "message"), [(pyarrow.Table.to_reader, "same RecordBatchReader"), (bykey.cat, "has been read")]
)
def test_a_stream_is_not_divided_between_two_inputs(stream, message):
    both = stream(pyarrow.table(SALES))
    with pytest.raises(bykey.Error, match=message):
        bykey.sql("from t union all from u", tables={"t": both, "u": both}, output="out.csv")
    assert os.listdir() == []


def test_a_message_names_the_frame():
    with pytest.raises(bykey.Error, match='^the frame for table t, row 1.*"north"'):
        bykey.sql("select region::int from t", tables={"t": pyarrow.table(SALES)}, output="out.csv")


def test_a_result_is_read_once():
    result = bykey.cat(pyarrow.table(SALES))
    assert rows(result) == SALES
    with pytest.raises(bykey.Error, match="has been read"):
        list(result)


def test_a_result_that_is_closed_or_dropped_stops_its_job():
    with bykey.cat(endless()) as result:
        batches = iter(result)
        assert next(batches).num_rows > 0
    with pytest.raises(bykey.Error, match="closed before its last row"):
        next(batches)
    result = bykey.cat(endless())
    assert len(children()) == 1
    del result
    gc.collect()
    assert children() == []


@pytest.mark.parametrize("whole_group", [True, False], ids=["terminal", "notebook"])
def test_ctrl_c_stops_the_job_and_leaves_the_output(whole_group):
    Path("out.csv").write_text("old")
    os.mkfifo("rows.csv")
    # Polars installs a handler of SIGINT, which makes system calls resume.
    program = "import bykey, polars; bykey.cat('rows.csv', header=True, output='out.csv')"
    python = subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE, start_new_session=True)
    with Path("rows.csv").open("w") as pipe:
        pipe.write("a,b\n" + "1,2\n" * 500_000)
        pipe.flush()
        time.sleep(0.2)
        (os.killpg if whole_group else os.kill)(python.pid, signal.SIGINT)
        assert b"KeyboardInterrupt" in python.communicate(timeout=60)[1]
    with pytest.raises(ProcessLookupError):
        os.killpg(python.pid, 0)
    assert (sorted(os.listdir()), Path("out.csv").read_text()) == (["out.csv", "rows.csv"], "old")


def test_an_interrupt_ends_the_wait_for_a_result():
    os.mkfifo("rows.csv")
    program = "import bykey, polars, pyarrow.ipc; bykey.sort('rows.csv', header=True)"
    python = subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE)
    with Path("rows.csv").open("w"):
        time.sleep(0.2)
        python.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in python.communicate(timeout=60)[1]


def test_frames_reach_a_job_of_several_processes():
    assert rows(bykey.sql(QUERY, tables={"t": pyarrow.table(SALES)}, processes=2)) == TOTALS
