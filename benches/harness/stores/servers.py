"""The two stores, and the plainest way to move bytes in and out of each."""

import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from pyarrow import fs

from ..checkout import ROOT
from ..source import data_files

SCRIPTS = ROOT.parent / "shared/servers"
BUCKET = "test"
#: A copy has this many requests in flight, each for a range of this many bytes.
STREAMS, RANGE = 8, 8 << 20


class Server(Protocol):
    """Paths in a store are relative to the place that the suite uses there."""

    def url(self, path: str) -> str: ...

    def upload(self, directory: Path, path: str) -> float:
        """Copies a directory's files to the directory `path`, several at a time. Returns the seconds."""

    def read(self, paths: Sequence[str]) -> float:
        """Reads all files of these directories, several at a time. Returns the seconds."""

    def take(self, path: str, local: Path) -> None:
        """Fetches a result, which the store need not keep."""

    def remove(self, path: str) -> None: ...


def forget_the_users_settings(home: Path) -> None:
    """Leaves every client with only the endpoint and keys that it is given, and no metadata service."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "HADOOP_")) or name.lower() in ("http_proxy", "https_proxy", "all_proxy"):
            del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = str(home / "absent")


@contextmanager
def running(script: str, directory: Path) -> Iterator[str]:
    """Gives what the script prints once its server is up."""
    try:
        yield subprocess.check_output([SCRIPTS / script, "start", directory], text=True)
    finally:
        subprocess.run([SCRIPTS / script, "stop", directory], check=True)


class S3:
    SCRIPT = "s3-server"

    def __init__(self, exports: str) -> None:
        os.environ.update(word.partition("=")[::2] for word in shlex.split(exports) if "=" in word)
        self.endpoint = os.environ["AWS_ENDPOINT_URL"]
        self._client = fs.S3FileSystem(
            endpoint_override=self.endpoint,
            access_key=os.environ["AWS_ACCESS_KEY_ID"],
            secret_key=os.environ["AWS_SECRET_ACCESS_KEY"],
            region=os.environ["AWS_REGION"],
            # A small file then takes one request, and not a multipart upload.
            allow_delayed_open=True,
        )

    def url(self, path: str) -> str:
        return f"s3://{BUCKET}/{path}"

    def upload(self, directory: Path, path: str) -> float:
        def put(file: Path) -> None:
            with (
                file.open("rb") as source,
                self._client.open_output_stream(f"{BUCKET}/{path}/{file.name}") as target,
            ):
                while piece := source.read(RANGE):
                    target.write(piece)

        start = time.perf_counter()
        with ThreadPoolExecutor(STREAMS) as pool:
            list(pool.map(put, data_files(directory)))
        return time.perf_counter() - start

    def read(self, paths: Sequence[str]) -> float:
        def get(wanted: tuple[fs.FileInfo, int]) -> None:
            file, offset = wanted
            with self._client.open_input_file(file.path) as source:
                source.read_at(min(RANGE, file.size - offset), offset)

        start = time.perf_counter()
        files = [file for path in paths for file in self._files(path)]
        with ThreadPoolExecutor(STREAMS) as pool:
            list(pool.map(get, [(file, at) for file in files for at in range(0, file.size, RANGE)]))
        return time.perf_counter() - start

    def take(self, path: str, local: Path) -> None:
        with self._client.open_input_stream(f"{BUCKET}/{path}") as source, local.open("wb") as target:
            while piece := source.read(RANGE):
                target.write(piece)
        self._client.delete_file(f"{BUCKET}/{path}")

    def remove(self, path: str) -> None:
        self._client.delete_dir_contents(f"{BUCKET}/{path}", missing_dir_ok=True)

    def _files(self, path: str) -> list[fs.FileInfo]:
        return [
            file for file in self._client.get_file_info(fs.FileSelector(f"{BUCKET}/{path}")) if file.is_file
        ]


class Hdfs:
    """Copies with Hadoop's own shell, less the time that it takes to copy one byte."""

    SCRIPT = "hdfs-cluster"

    def __init__(self, url: str, directory: Path) -> None:
        self._root, self._directory = url.strip(), directory
        os.environ["HADOOP_CONF_DIR"] = str(directory / "conf")
        (directory / "byte").mkdir()
        (directory / "byte/byte").write_text("x")
        self._start_up = {"-put": 0.0, "-get": 0.0}
        self._shell("-mkdir", "/out")
        self._start_up = {"-put": self.upload(directory / "byte", "byte"), "-get": self.read(["byte"])}

    def url(self, path: str) -> str:
        return f"{self._root}/{path}"

    def upload(self, directory: Path, path: str) -> float:
        return self._shell("-put", "-t", str(STREAMS), str(directory), f"/{path}")

    def read(self, paths: Sequence[str]) -> float:
        with tempfile.TemporaryDirectory(dir=self._directory) as local:
            return self._shell("-get", "-t", str(STREAMS), *(f"/{path}" for path in paths), local)

    def take(self, path: str, local: Path) -> None:
        self._shell("-get", f"/{path}", str(local))

    def remove(self, path: str) -> None:
        self._shell("-rm", "-r", "-f", f"/{path}")

    def _shell(self, *words: str) -> float:
        start = time.perf_counter()
        command = [SCRIPTS / self.SCRIPT, "dfs", self._directory, *words]
        subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL)
        return max(time.perf_counter() - start - self._start_up.get(words[0], 0), 0)
