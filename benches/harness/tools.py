"""Runs one tool once on one workload."""

import json
import shlex
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pyarrow as pa

from . import live, tpch, typed_files
from .data import TPCH_ROWS
from .peer import CODECS, Job
from .process import run_self_timed, run_shell
from .results import Run
from .source import Source
from .workload import Workload

ROOT = Path(__file__).resolve().parents[2]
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

    def run(self, tool: str, limit: float, other_way: bool = False) -> Run:
        match tool:
            case "bykey":
                return self._bykey()
            case "gnu":
                return run_shell(self._gnu_line(), self.scratch, limit)
            case "hadoop":
                assert self.workload.hadoop
                return run_shell(f"{quote(HADOOP)} {self._fill(self.workload.hadoop)}", self.scratch, limit)
            case _:
                return replace(self._library(tool, limit, other_way), other_way=other_way)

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

    def _bykey(self) -> Run:
        if self.workload.mode == "live":
            feed = live.Feed(self.inputs, self.scratch)
            line = replace(self, inputs=feed.inputs).bykey_line()
            return live.follow(line, feed, self.output, self.scratch, self.timeout)
        run = run_shell(self.bykey_line(), self.scratch, self.timeout)
        if self.workload.stats and run.status == "ok":
            run.figures = counts(self.scratch / "stats.json")
        return run

    def _gnu_line(self) -> str:
        assert self.workload.gnu
        memory = f"{self.workload.memory}M" if self.workload.memory else "50%"
        sort = f"sort --parallel={self.threads} -S {memory} -T {quote(self.scratch)} -t '\t'"
        return "export LC_ALL=C; " + self._fill(self.workload.gnu, sort=sort)

    def _library(self, peer: str, limit: float, other_way: bool) -> Run:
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
        )
        path = self.scratch / "job.json"
        path.write_text(json.dumps(asdict(job)))
        command = [sys.executable, "-P", "-m", "harness.peer", str(path)]
        return run_self_timed(command, self.scratch, self.timeout, limit)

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


def counts(stats: Path) -> dict[str, float]:
    workers = json.loads(stats.read_text())["workers"]
    arranged = [worker["rows_arranged"] for worker in workers]
    return {
        "exchanged": sum(worker["bytes_exchanged"] for worker in workers),
        "spilled": sum(worker["bytes_spilled"] for worker in workers),
        "busiest": max(arranged) / max(sum(arranged), 1),
    }
