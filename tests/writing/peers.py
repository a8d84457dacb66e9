"""Checks that pyarrow, DuckDB and Polars read what bykey writes as they read its input.

usage: peers.py BYKEY types SEED
       peers.py BYKEY copies DIRECTORY...
"""

import decimal
import json
import math
import random
import struct
import subprocess
import sys
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc

BYKEY = sys.argv[1]
decimal.getcontext().prec = 100


def bykey(*arguments):
    done = subprocess.run([BYKEY, *map(str, arguments), "-q"], capture_output=True)
    assert done.returncode == 0, f"{arguments}: {done.stderr.decode()}"
    return done.stdout


def random_value(kind, rng):
    """A value of `kind` that is not null. Half are one of a few, so that dictionaries are used too."""
    types = pa.types
    maybe = lambda inner: None if rng.random() < 0.2 else random_value(inner, rng)
    if kind == pa.uuid():
        return rng.randbytes(16)
    if kind == pa.json_():
        return json.dumps(rng.choice([1, "a\n", [None], {"a": 1.5}]))
    if types.is_null(kind):
        return None
    if types.is_boolean(kind):
        return rng.random() < 0.5
    if types.is_integer(kind):
        least = -(1 << kind.bit_width - 1) if types.is_signed_integer(kind) else 0
        most = least + (1 << kind.bit_width) - 1
        return rng.choice([least, most, 0, rng.randint(least, most)])
    if types.is_floating(kind):
        code = {16: "e", 32: "f", 64: "d"}[kind.bit_width]
        any_bits = struct.unpack(code, rng.randbytes(kind.bit_width // 8))[0]
        return rng.choice([-0.0, math.inf, 0.5, 0.0 if math.isnan(any_bits) else any_bits])
    if types.is_decimal(kind):
        most = 10 ** rng.choice([1, kind.precision]) - 1
        return decimal.Decimal(rng.choice([most, rng.randint(-most, most)])).scaleb(-kind.scale)
    if types.is_string(kind):
        return "".join(rng.choices(["", "\\N", "NA", "é", '"', "\t", "\n", "\\x41", "long " * 20], k=rng.randint(0, 2)))
    if types.is_fixed_size_binary(kind):
        return rng.randbytes(kind.byte_width)
    if types.is_binary(kind):
        return rng.choice([b"", b"\\N", b"\\x41", b"\xff" * 70, rng.randbytes(5)])
    if types.is_date(kind):
        return rng.randint(-719162, 2932896)
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}.get(getattr(kind, "unit", None))
    if types.is_time(kind):
        return rng.randrange(86400 * per_second)
    if types.is_timestamp(kind) or types.is_duration(kind):
        return rng.randint(-(10**9) * per_second, 10**9 * per_second)
    if types.is_map(kind):
        keys = {random_value(kind.key_type, rng) for _ in range(rng.randrange(3))}
        return [(key, maybe(kind.item_type)) for key in sorted(keys)]
    if types.is_list(kind):
        return [maybe(kind.value_type) for _ in range(rng.randrange(4))]
    return {field.name: maybe(field.type) for field in kind}


def random_table(rng, rows):
    plain = [
        *[pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()],
        *[pa.float32(), pa.float64(), pa.decimal128(5, 2), pa.decimal128(18, 0), pa.decimal128(38, 20)],
        *[pa.string(), pa.binary(), pa.binary(3), pa.date32(), pa.time32("ms"), pa.time64("us"), pa.time64("ns")],
        *[pa.timestamp(unit, zone) for unit in ["ms", "us", "ns"] for zone in [None, "UTC"]],
    ]
    nested = [
        pa.list_(pa.struct([(f"f{at}", kind) for at, kind in enumerate(plain)])),
        pa.list_(pa.list_(pa.int32())),
        pa.map_(pa.string(), pa.list_(pa.float64())),
        pa.map_(pa.int32(), pa.map_(pa.date32(), pa.binary())),
        pa.struct([("a", pa.struct([("b", pa.string())])), ("c", pa.list_(pa.bool_()))]),
    ]
    rare = [pa.null(), pa.float16(), pa.uuid(), pa.json_(), pa.duration("us"), pa.timestamp("us", "Asia/Tokyo")]
    columns = {"n": pa.array(range(rows))}
    for at, kind in enumerate([*plain, *nested, *rare, pa.decimal256(60, 10)]):
        nulls, pool = rng.choice([0, 0.1, 0.9]), [random_value(kind, rng) for _ in range(rng.choice([3, rows]))]
        values = [None if rng.random() < nulls else rng.choice(pool) for _ in range(rows)]
        columns[f"c{at}"] = pa.array(values, getattr(kind, "storage_type", kind)).cast(kind)
    columns["nan"] = pa.array([math.nan, 1.0] * (rows // 2))
    return pa.table(columns)


def comparable(column):
    """The values of `column`, with times as integers and floats as their digits."""

    def plain(kind):
        if isinstance(kind, pa.BaseExtensionType):
            return kind.storage_type
        if pa.types.is_temporal(kind):
            return pa.int32() if kind.bit_width == 32 else pa.int64()
        if pa.types.is_map(kind):
            return pa.map_(plain(kind.key_type), plain(kind.item_type))
        if pa.types.is_list(kind):
            return pa.list_(plain(kind.value_type))
        if pa.types.is_struct(kind):
            return pa.struct([(field.name, plain(field.type)) for field in kind])
        return kind

    return [repr(value) for value in column.cast(plain(column.type)).to_pylist()]


def shape(kind):
    """`kind` without the names of lists' items, or which fields may be null."""
    if pa.types.is_map(kind):
        return "map", shape(kind.key_type), shape(kind.item_type)
    if pa.types.is_list(kind):
        return "list", shape(kind.value_type)
    if pa.types.is_struct(kind):
        return [(field.name, shape(field.type)) for field in kind]
    return str(kind)


def assert_same(actual, expected, context):
    assert actual.column_names == expected.column_names, context
    for name, own, other in zip(actual.column_names, actual.columns, expected.columns):
        assert shape(own.type) == shape(other.type), f"{context}: {name} is {own.type}, not {other.type}"
        if not own.equals(other) or "float" in str(own.type) or "double" in str(own.type):
            for row, pair in enumerate(zip(comparable(own), comparable(other), strict=True)):
                assert pair[0] == pair[1], f"{context}: {name} ({own.type}), row {row}: {pair}"


def assert_true_statistics(path, reference):
    """pyarrow's statistics of the same rows are the same, but for bounds that were cut."""
    groups = [pq.read_metadata(own).row_group(0) for own in [path, reference]]
    for leaf in range(groups[0].num_columns):
        chunk, (own, other) = groups[0].column(leaf), [group.column(leaf).statistics for group in groups]
        if other is None or chunk.path_in_schema == "nan":
            continue
        assert own.null_count == other.null_count, chunk
        if other.has_min_max and isinstance(other.max_raw, bytes) and len(other.min_raw + other.max_raw) > 64:
            assert own.min_raw <= other.min_raw and other.max_raw <= own.max_raw if own.has_min_max else True, chunk
        elif other.has_min_max and str(own.logical_type).startswith("Decimal"):
            assert (own.min, own.max) == (other.min, other.max), chunk
        elif other.has_min_max:
            assert repr((own.min_raw, own.max_raw)) == repr((other.min_raw, other.max_raw)), (chunk, other)


def check_types(seed):
    table = random_table(random.Random(seed), 400)
    with pa.ipc.new_file("in.arrow", table.schema) as writer:
        writer.write_table(table)
    pq.write_table(table, "in.parquet", store_decimal_as_integer=True)
    pq.write_table(table.slice(0, 0), "none.parquet")
    # Polars has no decimals of 256 bits.
    for_polars = [field.name for field in table.schema if not pa.types.is_decimal256(field.type)]
    readers = {
        "pyarrow": lambda path: pq.read_table(path, page_checksum_verification=True),
        "DuckDB": lambda path: pa.table(duckdb.read_parquet(path).arrow()),
        "Polars": lambda path: polars.read_parquet(path, columns=for_polars).to_arrow(
            compat_level=polars.CompatLevel.oldest()
        ),
    }
    for job in [["cat", "in.parquet"], ["sort", "in.arrow", "-k", "n"]]:
        bykey(*job, "-o", "out.parquet")
        for name, read in readers.items():
            assert_same(read("out.parquet"), read("in.parquet"), f"{job}, by {name}")
        assert_true_statistics("out.parquet", "in.parquet")
    # A difference passes its rows on as text.
    bykey("diff", "none.parquet", "in.parquet", "-k", "n", "-o", "added.parquet")
    assert_same(pq.read_table("added.parquet").drop_columns("diff"), table, "diff")

    # Each field of a struct keeps its type too.
    flat = table.select(range(1, 33))
    pq.write_table(pa.table({"s": flat.to_struct_array()}), "struct.parquet")
    bykey(
        "sql",
        f"select {', '.join(f's.{name}' for name in flat.column_names)} from 'struct.parquet'",
        "-o",
        "flat.parquet",
    )
    assert_same(pq.read_table("flat.parquet"), flat, "fields")

    bykey("cat", "in.parquet", "-o", "out.arrow")
    stream = bykey("cat", "in.arrow", "--output-format", "arrow", "--compress", "zstd")
    for read in [pa.ipc.open_file("out.arrow").read_all(), pa.ipc.open_stream(stream).read_all()]:
        read.validate(full=True)
        assert_same(read, table, "Arrow")
    bykey("cat", "in.arrow", "--select", ",".join(for_polars), "-o", "some.arrow")
    assert polars.read_ipc("some.arrow").equals(polars.from_arrow(table.select(for_polars)))

    lines = bykey("cat", "in.parquet", "--output-format", "jsonl").splitlines()
    for name in ["n", "c0", "c8", "c10", "c14", "c28"]:
        assert [json.loads(line)[name] for line in lines] == table[name].to_pylist(), name


def check_copy(path):
    """Whether bykey reads `path`. If so, its copy has the same types and values."""
    limit = ["--limit", "2000"]
    read = subprocess.run([BYKEY, "cat", path, "--output-format", "csv", *limit], capture_output=True)
    if read.returncode != 0:
        return False
    bykey("cat", path, *limit, "-o", "copy")
    assert Path("copy").read_bytes().startswith(b"PAR1"), path
    copy = pq.read_table("copy")
    # Parquet has no unions, so this one becomes a struct whose other fields are null.
    if path.name == "TestOrcFile.testUnionAndTimestamp.orc":
        return pa.types.is_struct(copy["union"].type)
    assert bykey("cat", "copy", "--output-format", "csv") == read.stdout, path
    try:
        original = (
            pq.read_table(path, coerce_int96_timestamp_unit="us") if path.suffix == ".parquet" else orc.read_table(path)
        )
    except (pa.ArrowException, OSError):
        return True
    # pyarrow takes this old file's timestamps to be in UTC, and DuckDB and bykey to have no zone.
    if path.name == "nested_structs.rust.parquet":
        original = original.cast(copy.schema)
    # pyarrow cuts the decimals of Hive 0.11 to six places.
    if path.name == "orc-file-11-format.orc":
        copy, original = copy.drop_columns("decimal1"), original.drop_columns("decimal1")
    # ORC's timestamps have no unit. The cast fails if it would lose nanoseconds.
    for at, field in enumerate(copy.schema):
        if path.suffix == ".orc" and pa.types.is_timestamp(field.type):
            original = original.set_column(at, field.name, original[at].cast(field.type))
    assert_same(copy, original.slice(0, copy.num_rows), path)
    return True


def check_copies(directories):
    copied, faults = 0, []
    for path in sorted(
        path for own in directories for path in Path(own).iterdir() if path.suffix in [".parquet", ".orc"]
    ):
        try:
            copied += check_copy(path)
        except AssertionError as fault:
            faults.append(f"{path.name}: {fault}"[:400])
    print(*faults, sep="\n")
    assert not faults and copied >= 75, copied


if sys.argv[2] == "types":
    check_types(int(sys.argv[3]))
else:
    check_copies(sys.argv[3:])
