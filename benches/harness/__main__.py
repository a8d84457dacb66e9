"""Times bykey beside its peers, file to file, and checks that their answers agree."""

import argparse
import os
import random
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from . import full_run, live, page, report, sweep
from .checkout import ROOT, programs
from .data import Store
from .runner import Runner
from .source import HIVE_FORMS, remove
from .suites import SUITES, WORKLOADS
from .workload import PEERS, Workload

TOOLS = ["bykey", *PEERS]


def row_count(text: str) -> int:
    return round(float(text.lower().replace("k", "e3").replace("m", "e6")))


def row_counts(text: str) -> list[int]:
    return sorted({row_count(word) for word in text.split(",")})


def arguments() -> argparse.Namespace:
    suites = "\n".join(f"{name}: {' '.join(each.name for each in suite)}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        "benches/run",
        description=__doc__,
        epilog=f"{suites}\n\n`benches/run stores` and `benches/run live-tpch` have their own --help.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, size, action = (
        parser.add_argument,
        parser.add_mutually_exclusive_group(),
        parser.add_mutually_exclusive_group(),
    )
    add("names", nargs="*", metavar="SUITE|WORKLOAD", help="default: the full run, for the page")
    size.add_argument("--rows", type=row_count, metavar="N", help="rows of each first input: 1000, 100k, 30M")
    size.add_argument("--scale", type=float, default=1, metavar="F", help="a fraction of each full size")
    size.add_argument("--sweep", action="store_true", help="run at several sizes, each on a fresh seed")
    add("--sizes", type=row_counts, metavar="N,...", help="the rows of --sweep (default: 1000,1M,30M)")
    add("--seed", type=int, metavar="S", help="default: 1, or with --sweep a random one for each size")
    add("--repeat", type=int, default=3, metavar="N", help="runs to take the best of (default: 3)")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), metavar="N", help="default: every core")
    add("--tools", nargs="+", default=TOOLS, metavar="TOOL", help=f"of {', '.join(TOOLS)} (default: all)")
    add(
        "--timeout", type=float, default=300, metavar="SECONDS", help="stop any run after this (default: 300)"
    )
    add("--thorough", action="store_true", help="give every peer every run, however slow it is")
    add("--fresh", action="store_true", help="start the full run again, and do not resume it")
    add("--bin", type=Path, metavar="DIR", help="bykey's programs (default: build them in release)")
    add("--work", type=Path, default=ROOT / "benches/.work", metavar="DIR", help="for data and results")
    action.add_argument("--data-only", action="store_true", help="only make the data")
    action.add_argument("--show", action="store_true", help="make the data and print bykey's command lines")
    action.add_argument("--report", action="store_true", help="write the last full run into the manual")
    args = parser.parse_args()

    args.tools = [tool for word in args.tools for tool in word.split(",")]
    for word in set(args.tools) - set(TOOLS):
        parser.error(f"there is no tool {word}: choose from {', '.join(TOOLS)}")
    for word in set(args.names) - set(SUITES) - set(WORKLOADS):
        parser.error(f"there is no suite or workload {word}: --help lists them")
    sizes = [*(args.sizes or []), args.scale if args.rows is None else args.rows]
    if min(args.repeat, args.threads, args.timeout, *sizes, (args.seed or 0) + 1) <= 0:
        parser.error("sizes, counts and times must be above 0")
    if args.sizes and not args.sweep:
        parser.error("--sizes goes with --sweep; --rows sets the size of any other run")
    if args.sweep and (args.data_only or args.show):
        parser.error("a sweep keeps no data: give --rows with --data-only or --show")
    args.full = not (args.names or args.sweep or args.show or args.rows) and set(args.tools) == set(TOOLS)
    if args.fresh and not args.full:
        parser.error("--fresh goes with the full run, which has no names, --rows or --tools")
    if not shutil.which("time"):
        parser.error("GNU time measures peak memory: install it (on Debian, the package `time`)")
    return args


def choose(names: list[str]) -> list[Workload]:
    chosen: list[Workload] = []
    for name in names or full_run.workloads():
        chosen += [each for each in SUITES[name] if not each.huge] if name in SUITES else [WORKLOADS[name]]
    return list({each.name: each for each in chosen}.values())


def show(runner: Runner, workload: Workload) -> None:
    scratch = runner.work / "show" / workload.name
    remove(scratch)
    scratch.mkdir(parents=True)
    trial = runner.trial(workload, runner.inputs(workload), scratch)
    if workload.mode == "live":
        feed = live.Feed(trial.inputs, scratch)
        for number in range(1, len(feed.epochs)):
            feed.publish(number)
        line = f"{replace(trial, inputs=feed.inputs).bykey_line()} --until {feed.epochs[-1]}"
    else:
        line = trial.bykey_line()
    print(f"# {workload.name}: {workload.about}\n{line}")


def main() -> int:
    args = arguments()
    work = args.work.resolve()
    if args.report:
        page.write(*full_run.latest(work))
        return 0

    chosen = choose(args.names)
    if args.sweep and not (chosen := list(filter(sweep.takes_part, chosen))):
        raise SystemExit("a sweep leaves out TPC-H's queries, and workloads with no peer but Hadoop")
    makes_data = any(table.form in HIVE_FORMS for each in chosen for table in each.inputs.values())
    build = makes_data or ("bykey" in args.tools and not args.data_only and not args.show)
    directory = args.bin.resolve() if args.bin else programs(build)
    runner = Runner(
        work=work,
        store=Store(work / "data", 1 if args.seed is None else args.seed, directory / "bykey"),
        programs=directory,
        tools=args.tools,
        rows=args.rows,
        scale=args.scale,
        repeat=args.repeat,
        threads=args.threads,
        timeout=args.timeout,
        thorough=args.thorough,
        chosen=chosen,
        on_result=report.print_result,
    )
    if build and not (runner.programs / "bykey").exists():
        raise SystemExit(f"there is no bykey in {runner.programs}")
    work.mkdir(parents=True, exist_ok=True)
    if args.full and args.data_only:
        full_run.make_data(runner)
        return 0
    if args.show or args.data_only:
        for workload in chosen:
            if args.show:
                show(runner, workload)
            else:
                runner.prepare(workload)
                print(f"{workload.name}:", *(source.path for source in runner.inputs(workload).values()))
        return 0

    # Every tool inherits the same cores, so none gains from threads beyond those that it is told to use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    well = True
    if args.full:
        well = full_run.run(runner, args.fresh)
    elif args.sweep:
        for rows in args.sizes or sweep.SIZES:
            seed = random.randrange(2, 10**6) if args.seed is None else args.seed
            print(f"# {report.count(rows)} rows, seed {seed}\n{report.aligned(report.HEADINGS)}")
            swept, fine = sweep.run(runner, rows, seed)
            print(report.summary(list(swept.done.values())))
            well &= fine
    else:
        print(report.aligned(report.HEADINGS))
        for workload in chosen:
            well &= runner.run(workload)
        print(report.summary(list(runner.done.values())))
    return 0 if well else 1


if __name__ == "__main__":
    sys.exit(main())
