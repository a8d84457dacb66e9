"""The seeded tables. After changing one, delete its files in the work directory's `data`."""

import string
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa
from english_words import get_english_words_set

from .data import Block, Cells, Numbers, Table
from .source import ColumnType

M = 1_000_000
#: 2016-11-26, in seconds.
START = 1_480_118_400
ALPHABET = ((string.ascii_letters + string.digits + "-_") * 4).encode()


def letters(block: Block, width: int) -> pl.Series:
    """Random text of one width."""
    rows = len(block.index)
    noise = block.rng.bit_generator.random_raw(rows * width // 8 + 1).tobytes().translate(ALPHABET)
    offsets = np.arange(rows + 1) * width
    return pl.Series(pa.LargeStringArray.from_buffers(rows, pa.py_buffer(offsets), pa.py_buffer(noise)))


def digits(numbers: Numbers, width: int = 0) -> pl.Series:
    return pl.Series(numbers).cast(pl.String).str.zfill(width)


def one_of(block: Block, choices: Sequence[str] | pl.Series) -> pl.Series:
    return pl.Series(choices).gather(block.below(len(choices)))


def skewed(block: Block, count: int) -> Numbers:
    """Ranks below `count`. Of 500,000, the first has 1.3% of the rows and the first hundredth has 22%."""
    return (block.rng.random(len(block.index)) ** 3 * count).astype(np.int64)


def scramble(numbers: Numbers, seed: int) -> Numbers:
    """A seeded one-to-one map of 32-bit numbers, for cells that look random and never repeat."""
    mixed = numbers.astype(np.uint32) ^ np.random.default_rng(seed).integers(2**32, dtype=np.uint32)
    for _ in range(3):
        mixed = (mixed ^ (mixed >> 16)) * np.uint32(0x45D9F3B)
    return mixed.astype(np.int64)


def instants(seconds: Numbers) -> pl.Series:
    return pl.Series((START + seconds) * 1000).cast(pl.Datetime("ms"))


def texts(*names: str) -> dict[str, ColumnType]:
    return dict.fromkeys(names, "text")


INTEGERS = Table("integers", 30 * M, {"n": "int32"}, lambda b: [b.below(2**32) - 2**31])
RECORDS = Table("records", 10 * M, texts("k", "v"), lambda b: [letters(b, 10), letters(b, 88)])


def urls(block: Block) -> list[Cells]:
    section = one_of(block, ["books", "electronics", "garden", "grocery", "music", "sports", "toys"])
    item = digits(block.below(10**7)) + "?ref=" + letters(block, 6)
    return ["https://www.example.com/catalog/products/" + section + "/item/" + item]


URLS = Table("urls", 10 * M, texts("url"), urls)

ACTIONS = ["view", "click", "search", "share", "purchase"]


def user_ids(ranks: Numbers) -> Numbers:
    return (ranks + 1) * 7_368_787 % 9_999_991


def events(block: Block) -> list[Cells]:
    """20 events a user on average. No two have the same time, in milliseconds."""
    user = user_ids(skewed(block, block.total // 20))
    time = START * 1000 + scramble(block.index, block.seed)
    return [user, time, one_of(block, ACTIONS), block.below(100_000)]


EVENTS = Table("events", 10 * M, {"uid": "int32", "ts": "int64", "action": "text", "amount": "int32"}, events)


def log(block: Block) -> list[Cells]:
    """Events in time order, so that a peer can tell the input's order from the time."""
    user, _, *others = events(block)
    return [user, START * 1000 + block.index * 8 + block.below(8), *others]


LOG = Table("log", 5 * M, EVENTS.columns, log)


def visits(block: Block) -> list[Cells]:
    """A day's events."""
    user = "u" + digits(user_ids(skewed(block, block.total // 20)))
    return [user, instants(block.below(86_400)), one_of(block, ACTIONS)]


VISITS = Table("visits", 10 * M, {"uid": "text", "ts": "time", "action": "text"}, visits)


USERS = Table(
    "users", M // 2, {"uid": "int32", "name": "text"}, lambda b: [user_ids(b.index), letters(b, 12)]
)


def rates(block: Block) -> list[Cells]:
    """Four rates a user on average, each from a time of its own."""
    since = START * 1000 + scramble(block.index, block.seed + 1)
    return [user_ids(block.below(block.total // 4)), since, block.below(1000)]


RATES = Table("rates", 2 * M, {"uid": "int32", "since": "int64", "rate": "int32"}, rates, "csv")


def imeis(devices: Numbers, seed: int) -> pl.Series:
    """Each device's own 15 digits."""
    return digits(scramble(devices, seed) * 232_830 + scramble(devices, seed + 1) % 232_830, 15)


def channels(block: Block) -> pl.Series:
    return one_of(block, ["appstore_", "preinstall_", "web_download_", "partner_"]) + digits(
        block.below(10**4), 4
    )


DEVICES = Table("devices", 20 * M, texts("imei", "wm"), lambda b: [imeis(b.index, b.seed), channels(b)])
#: Drawn with repeats; a fifth are not in DEVICES.
ACTIVE = Table("active", 5 * M, texts("imei"), lambda b: [imeis(b.below(5 * b.total), b.seed)])
FEW_ACTIVE = Table("few-active", 1000, texts("imei"), lambda b: [imeis(b.below(20_000 * b.total), b.seed)])


FIRST_DAY, DAYS = 20161101, 10


def daily(block: Block) -> list[Cells]:
    """Each day has a tenth of the rows. A device's channel changes from day to day, but not within one."""
    day, device = block.index * DAYS // block.total, block.below(block.total // 2)
    return [FIRST_DAY + day, imeis(device, block.seed), "channel_" + digits((device + day) % 100, 2)]


DAILY_ALL = Table("daily-all", 5 * M, {"day": "int32", "imei": "text", "wm": "text"}, daily)
DAILY_ACTIVE = Table("daily-active", 5 * M, {"day": "int32", "imei": "text"}, lambda b: daily(b)[:2])


def snapshot(day: int) -> Table:
    """A table of distinct rows. From day to day, 1% go, 1% come and 1% change."""

    def make(block: Block) -> list[Cells]:
        device = block.index + day * (block.total // 100)
        channel = scramble(device, block.seed + 2) % 10**4 + day * (device % 100 == 0)
        return [imeis(device, block.seed), "channel_" + digits(channel, 4)]

    return Table(f"snapshot{day}", 10 * M, texts("imei", "wm"), make)


def customers(block: Block) -> list[Cells]:
    """As CSV, every name is quoted, and a fifth of the notes hold doubled quotes."""
    name = letters(block, 8) + ", " + letters(block, 6)
    note = one_of(block, ["new", "call back", "paid, shipped", "no answer", 'said "later"'])
    return [imeis(block.index, block.seed), name, note, block.below(10**6)]


CUSTOMERS = Table("customers", 5 * M, texts("id", "name", "note", "balance"), customers)
PURCHASES = Table(
    "purchases",
    2 * M,
    texts("id", "item"),
    lambda b: [imeis(b.below(3 * b.total), b.seed), letters(b, 10) + one_of(b, [", red", ", blue", ""])],
)


def keyed(name: str, key: Callable[[Block], Cells], kind: ColumnType = "text", rows: int = 5 * M) -> Table:
    """A key and a 14-byte value."""
    return Table(name, rows, {"k": kind, "v": "text"}, lambda b: [key(b), letters(b, 14)])


def rising(block: Block, positions: Numbers) -> pl.Series:
    """16-digit keys in the order of their rows' `positions`."""
    step = 10**16 // block.total
    return digits(positions * step + block.below(step), 16)


def nearly_sorted(block: Block) -> pl.Series:
    return rising(block, np.where(block.below(100) == 0, block.below(block.total), block.index))


def shifting(block: Block) -> pl.Series:
    """Each tenth of the file has its keys in a narrow band of its own."""
    band = block.index * 10 // block.total * 7 % 10
    return digits(band * 10**15 + block.below(10**9), 16)


def decimals(block: Block) -> pl.Series:
    return one_of(block, ["", "-"]) + digits(block.below(10**6) + 1) + "." + digits(block.below(100), 2)


def chinese_names(block: Block) -> pl.Series:
    """Three of 3,000 Han characters."""
    characters = pl.Series([chr(0x4E00 + 6 * number) for number in range(3000)])
    return one_of(block, characters) + one_of(block, characters) + one_of(block, characters)


@cache
def dictionary() -> pl.Series:
    """The 235,000 words of Webster's Second International, with their capitals."""
    return pl.Series(sorted(get_english_words_set(["web2"])))


WORDS = Table("words", 10 * M, texts("word"), lambda b: [one_of(b, dictionary())])
WIDE = Table(
    "wide",
    M,
    texts(*(f"c{number}" for number in range(1, 50)), "k"),
    lambda b: [*(letters(b, 3 + number % 5) for number in range(49)), letters(b, 10)],
)
LONG = Table("long", 50_000, texts("k", "v"), lambda b: [letters(b, 10), letters(b, 9988)])
SALES = Table(
    "sales",
    5 * M,
    {"region": "text", "shop": "int32", "item": "text", "price": "int32"},
    lambda b: [one_of(b, ["north", "south", "east", "west"]), b.below(200), letters(b, 2), b.below(10**5)],
)

# Cells that a job only carries are text, which is the peers' cheapest type and keeps their bytes.
LINEITEM = Table(
    "lineitem",
    3 * M,
    texts("l_orderkey", "l_partkey", "l_suppkey", "l_linenumber", "l_quantity", "l_extendedprice")
    | texts("l_discount", "l_tax", "l_returnflag", "l_linestatus", "l_shipdate", "l_commitdate")
    | texts("l_receiptdate", "l_shipinstruct", "l_shipmode", "l_comment")
    | {"l_orderkey": "int64", "l_extendedprice": "decimal"},
    None,
    "csv",
)
ORDERS = Table(
    "orders",
    750_000,
    texts("o_orderkey", "o_custkey", "o_orderstatus", "o_totalprice", "o_orderdate", "o_orderpriority")
    | texts("o_clerk", "o_shippriority", "o_comment")
    | {"o_orderkey": "int64"},
    None,
    "csv",
)
