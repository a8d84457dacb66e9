"""The run that gives every figure of the page. It saves each row as it ends, and can be resumed."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import xxhash

from . import checkout, report, results
from .check import hash_bytes
from .families import LIVE_QUERIES, ON_HDFS, ON_S3, ORDER
from .results import Result
from .runner import Runner
from .suites import WORKLOADS

#: The shortened forms of the two programs.
LIVE_EPOCHS, STORES_SCALE = 200, 0.25


@dataclass
class Setting:
    """All that the rows of one run have in common."""

    commit: str
    #: The hash of the timed `bykey`.
    build: str
    machine: str
    threads: int
    seed: int
    scale: float
    repeat: int
    thorough: bool
    #: These two add up over the sittings of a resumed run.
    dirty: bool = False
    seconds: float = 0


def workloads() -> list[str]:
    return [name for name in ORDER if name in WORKLOADS]


def program(runner: Runner, name: str) -> tuple[list[str], list[str]]:
    """The command that gives a row that is no workload, and all the rows that it gives."""
    if name in LIVE_QUERIES:
        rows, words = [name], ["harness.live_tpch", LIVE_QUERIES[name], "--epochs", LIVE_EPOCHS]
        words += ["--scale", runner.scale, "--threads", runner.threads]
    else:
        rows, store = (ON_S3, "s3") if name in ON_S3 else (ON_HDFS, "hdfs")
        words = ["harness.stores", "--only", store, "--brief", "--scale", STORES_SCALE * runner.scale]
        words += ["--seed", runner.store.seed]
    words += ["--repeat", runner.repeat, "--bin", runner.programs, "--work", runner.work]
    return [sys.executable, "-u", "-P", "-m", *map(str, words)], rows


def make_data(runner: Runner) -> None:
    for name in ORDER:
        if name in WORKLOADS:
            runner.prepare(WORKLOADS[name])
        else:
            subprocess.run([*program(runner, name)[0], "--data-only"], check=True)
        print(f"{name}: ready")


def run(runner: Runner, fresh: bool) -> bool:
    """Runs the rows that this setting has no good result for, and says whether all is well."""
    setting = Setting(
        commit=checkout.commit(),
        build=hash_bytes([runner.programs / "bykey"]),
        machine=checkout.machine(),
        threads=runner.threads,
        seed=runner.store.seed,
        scale=runner.scale,
        repeat=runner.repeat,
        thorough=runner.thorough,
    )
    directory = runner.work / "runs" / f"{setting.commit}-{xxhash.xxh32_hexdigest(repr(setting).encode())}"
    if fresh:
        shutil.rmtree(directory, ignore_errors=True)
    if (directory / "setting.json").exists():
        setting = read_setting(directory)
    directory.mkdir(parents=True, exist_ok=True)
    setting.dirty |= checkout.is_dirty()
    start = time.monotonic() - setting.seconds

    def saved() -> dict[str, Result]:
        return {result.workload: result for result in results.load(directory)}

    def keep(result: Result) -> None:
        result.save(directory)
        report.print_result(result)

    done = {name: result for name, result in saved().items() if result.agree and not result.broken}
    runner, tried, well = replace(runner, done=dict(done), on_result=keep), set(done), True
    print(
        f"# commit {setting.commit}{', with changes' * setting.dirty}: {len(done)} results are in {directory}"
    )
    print(report.aligned(report.HEADINGS))
    for number, name in enumerate(ORDER, 1):
        if name in tried:
            continue
        if name in WORKLOADS:
            well &= runner.run(WORKLOADS[name])
        else:
            command, rows = program(runner, name)
            well &= subprocess.run([*command, "--save", directory], check=False).returncode == 0
            tried.update(rows)
        setting.seconds = time.monotonic() - start
        results.write_json(directory / "setting.json", asdict(setting))
        minutes, seconds = divmod(round(setting.seconds), 60)
        print(f"    [{minutes}:{seconds:02} elapsed, {number} of {len(ORDER)} rows]")
    print(report.summary(list(saved().values())))
    return well


def read_setting(directory: Path) -> Setting:
    return Setting(**json.loads((directory / "setting.json").read_text()))


def latest(work: Path) -> tuple[Setting, dict[str, Result]]:
    """The full run that last saved a row."""
    settings = sorted(work.glob("runs/*/setting.json"), key=lambda path: path.stat().st_mtime)
    if not settings:
        raise SystemExit(f"there is no full run in {work}: run `benches/run` with no names first")
    directory = settings[-1].parent
    return read_setting(directory), {result.workload: result for result in results.load(directory)}
