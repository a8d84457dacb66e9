"""An input on disk. A peer's process imports this, so it needs nothing but the standard library."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

ColumnType = Literal["text", "int32", "int64", "decimal", "time"]

TIME_FORMAT = "%Y-%m-%d %H:%M:%S"


@dataclass(frozen=True)
class Source:
    path: str
    rows: int
    columns: dict[str, ColumnType]
    form: str

    @property
    def csv(self) -> bool:
        """CSV has quoting and a header; every other form is plain tab-separated text."""
        return self.form == "csv"

    @property
    def glob(self) -> str:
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
