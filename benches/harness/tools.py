"""Runs one tool on one workload."""

import json
import shlex
import shutil
import socket
import statistics
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from . import live, tpch, typed_files
from .checkout import ROOT
from .data import TPCH_ROWS
from .pace import Pace
from .peer import CODECS, Job
from .process import run_shell
from .results import Run, best_of
from .source import Source, remove
from .workload import Workload

HADOOP = ROOT.parent / "shared/hadoop/hadoop-oracle"


@dataclass(frozen=True)
class Trial:
    """A workload on its files, with a new directory for whatever the run writes."""

    workload: Workload
    inputs: Mapping[str, Source]
    scratch: Path
    programs: Path
    threads: int
    #: The seconds after which any run is stopped.
    timeout: float

    @property
    def output(self) -> Path:
        return self.scratch / self.workload.output_name

    @property
    def tpch_text(self) -> str | None:
        """The workload's TPC-H query, if it is one."""
        if not self.workload.tpch_query:
            return None
        return tpch.query(self.workload.tpch_query, self.inputs["lineitem"].rows / TPCH_ROWS["lineitem"])

    def run_bykey(self) -> Run:
        if self.workload.mode == "python":
            return self._library("bykey", Pace(), module_path=self._install_module())
        if self.workload.mode == "live":
            feed = live.Feed(self.inputs, self.scratch)
            line = replace(self, inputs=feed.inputs).bykey_line()
            return live.follow(line, feed, self.output, self.scratch, self.timeout)
        run = run_shell(self.bykey_line(), self.scratch, self.timeout)
        if self.workload.stats and run.status == "ok":
            run.figures = counts(self.scratch / "stats.json")
        return run

    def run_peer(self, peer: str, pace: Pace, other_way: bool = False) -> Run:
        """The best of the runs that `pace` allows. Hadoop runs once."""
        match peer:
            case "gnu":
                return self._gnu(pace)
            case "hadoop":
                assert self.workload.hadoop
                line = f"{quote(HADOOP)} {self._fill(self.workload.hadoop)}"
                return run_shell(line, self.scratch, self.timeout)
            case _:
                return self._library(peer, pace, other_way)

    def text(self, tool: str) -> Path:
        """The tool's output as text to check."""
        text = self.scratch / "text.tsv"
        if self.workload.view and tool in ("bykey", "hadoop"):
            line = f"{quote(self.programs)}/{self._fill(self.workload.view)} > {quote(text)}"
            subprocess.run(line, shell=True, check=True)
        elif tool == "bykey" and self.workload.mode == "live":
            live.add_up(self.output, text)
        elif self.output.suffix in (".parquet", ".jsonl"):
            header = next(iter(self.inputs.values())).csv
            typed_files.write_text(self.output, self.workload.partition_by, header, text)
        elif self.output.suffix in CODECS:
            with pa.input_stream(self.output) as packed, text.open("wb") as file:
                shutil.copyfileobj(packed, file, 1 << 20)
        else:
            return self.output
        return text

    def bykey_line(self) -> str:
        workload = self.workload
        flags = f"-w {workload.workers or self.threads} --temp-dir {quote(self.scratch)}"
        if workload.memory:
            flags += f" -m {workload.memory}M"
        query = quote(self.tpch_text or "")
        commands = [self._fill(command, query=query) for command in workload.bykey.split(" && ")]
        line = " && ".join(f"{quote(self.programs)}/{command} {flags}" for command in commands)
        if workload.stats:
            line += f" --stats {quote(self.scratch / 'stats.json')}"
        match workload.mode:
            case "pipe":
                return f"cat {quote(next(iter(self.inputs.values())).path)} | {line}"
            case "processes":
                return f"{line} --processes 2"
            case "hosts":
                line += f" --hosts {quote(self._write_hosts())} --process"
                secret = 'export BYKEY_SECRET="$(head -c 30 /dev/urandom | base64)"'
                return f"{secret}; {line} 1 & {line} 0 && wait $!"
            case _:
                return line

    def _gnu(self, pace: Pace) -> Run:
        assert self.workload.gnu
        memory = f"{self.workload.memory}M" if self.workload.memory else "50%"
        sort = f"sort --parallel={self.threads} -S {memory} -T {quote(self.scratch)} -t '\t'"
        # The second variable has malloc ask for huge pages.
        line = "export LC_ALL=C GLIBC_TUNABLES=glibc.malloc.hugetlb=1; "
        line += self._fill(self.workload.gnu, sort=sort)
        runs = [run_shell(line, self.scratch, min(pace.limit("gnu"), self.timeout))]
        # A shell line's user time is not known apart, so it is taken to be most of its time.
        while runs[-1].status == "ok" and pace.repeats([run.seconds for run in runs], user_share=0.75):
            remove(self.output)
            runs.append(run_shell(line, self.scratch, self.timeout))
        return best_of(runs)

    def _library(
        self, peer: str, pace: Pace, other_way: bool = False, module_path: Sequence[Path] = ()
    ) -> Run:
        job = Job(
            peer=peer,
            workload=self.workload.name,
            sql=self.tpch_text or self.workload.query(peer) or "",
            inputs=dict(self.inputs),
            output=str(self.output),
            temp=str(self.scratch / "temp"),
            threads=self.threads,
            memory=self.workload.memory,
            preload=self.workload.mode == "live",
            other_way=other_way,
            partition_by=self.workload.partition_by,
            pace=pace,
            module_path=[str(directory) for directory in module_path],
        )
        return job.run(self.scratch, self.timeout)

    def _install_module(self) -> list[Path]:
        """Directories from which this checkout's Python module imports, and finds the timed program."""
        package = self.scratch / "bykey-0.dist-info"
        package.mkdir()
        (package / "METADATA").write_text("Name: bykey\nVersion: 0\n")
        (package / "RECORD").write_text("bin/bykey,,\n")
        (self.scratch / "bin").symlink_to(self.programs)
        return [ROOT / "python", self.scratch]

    def _fill(self, template: str, **words: str) -> str:
        paths = {name: quote(source.path) for name, source in self.inputs.items()}
        return template.format(out=quote(self.output), temp=quote(self.scratch), **paths, **words)

    def _write_hosts(self) -> Path:
        """A hosts file with two free loopback ports."""
        path = self.scratch / "hosts"
        with (
            socket.create_server(("127.0.0.1", 0)) as first,
            socket.create_server(("127.0.0.1", 0)) as second,
        ):
            path.write_text("".join(f"127.0.0.1:{server.getsockname()[1]}\n" for server in (first, second)))
        return path


def quote(path: Path | str) -> str:
    return shlex.quote(str(path))


def counts(path: Path) -> dict[str, float]:
    """The figures of `--stats`. `busiest` is the most rows that a worker arranged, over the mean."""
    stats = json.loads(path.read_text())
    arranged = [worker["rows_arranged"] for worker in stats["workers"]]
    figures = {name: stats["totals"][f"bytes_{name}"] for name in ("exchanged", "spilled")}
    if any(arranged):
        figures["busiest"] = max(arranged) / statistics.mean(arranged)
    if stats.get("cpu_seconds"):
        figures["serial"] = 100 * stats["serial_cpu_seconds"] / stats["cpu_seconds"]
    return figures
