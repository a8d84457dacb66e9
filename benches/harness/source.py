"""An input on disk. A peer's process imports this, so it needs nothing but the standard library."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

ColumnType = Literal["text", "int32", "int64", "decimal", "double", "time", "date"]
#: How a table is stored. `dirty` is TSV with bad rows added, `gbk` is TSV in that encoding, `epochs` has a
#: file for each epoch of a live job, and `days` a directory for each value of the column `day`. `dates` is
#: Parquet in a directory `dt=DATE` for each day of a year.
TypedForm = Literal["parquet", "orc", "jsonl", "dates"]
Form = Literal[
    "tsv", "csv", "dirty", "gbk", "gzip", "zstd", "hive", "seqfile", "rcfile", "epochs", "days", TypedForm
]
TYPED_FORMS = get_args(TypedForm)
#: bykey writes these, and no library peer reads them.
HIVE_FORMS = ("hive", "seqfile", "rcfile")

TIME_FORMAT = "%Y-%m-%d %H:%M:%S"


@dataclass(frozen=True)
class Source:
    path: str
    rows: int
    columns: dict[str, ColumnType]
    form: Form

    @property
    def csv(self) -> bool:
        """CSV has quoting and a header; other text that a peer reads is tab-separated."""
        return self.form == "csv"

    @property
    def glob(self) -> str:
        if self.form == "dates":
            return f"{self.path}/*/*"
        return f"{self.path}/*" if Path(self.path).is_dir() else self.path

    @property
    def files(self) -> list[Path]:
        return data_files(Path(self.path))


def data_files(path: Path) -> list[Path]:
    """A file itself, or a directory's data files in order."""
    if not path.is_dir():
        return [path]
    return [
        file for child in sorted(path.iterdir()) if child.name[0] not in "_." for file in data_files(child)
    ]


def size(files: list[Path]) -> int:
    return sum(file.stat().st_size for file in files)


def remove(path: Path) -> None:
    """Removes a file or a directory, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
