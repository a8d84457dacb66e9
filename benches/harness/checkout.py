"""What is being timed: the checkout, its build, and the machine."""

import json
import os
import platform
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE, CHART, README = ROOT / "docs/benchmarks.md", ROOT / "docs/benchmarks.svg", ROOT / "README.md"


def programs(build: bool) -> Path:
    """The directory of the release build."""
    command = ["cargo", "build", "--release", "--bins", "--examples"]
    if build and subprocess.run(command, cwd=ROOT, check=False).returncode:
        raise SystemExit("bykey did not build")
    metadata = subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"], cwd=ROOT)
    return Path(json.loads(metadata)["target_directory"]) / "release"


def git(*words: str) -> str | None:
    """What git prints, or nothing outside a repository."""
    done = subprocess.run(["git", *words], cwd=ROOT, capture_output=True, text=True, check=False)
    return None if done.returncode else done.stdout.strip()


def commit() -> str:
    return git("rev-parse", "--short=10", "HEAD") or "unknown"


def is_dirty() -> bool:
    """Whether the files differ from the commit, other than those that `--report` writes."""
    return git("status", "--porcelain", "--", ".", *(f":!{path}" for path in (PAGE, CHART, README))) != ""


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory / 2**30:.0f} GiB"
