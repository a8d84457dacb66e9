"""Times the records sort and the semi join from and to S3 and HDFS, on servers that it starts on loopback."""

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path

from ..checkout import ROOT, programs
from ..data import Store
from .servers import S3, SCRIPTS, Hdfs, forget_the_users_settings, running
from .suite import WORKLOADS, Suite

STORES = ["s3", "hdfs"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("benches/run stores", description=__doc__)
    add = parser.add_argument
    add("--only", choices=STORES, help="one of the stores (default: both)")
    add("--scale", type=float, default=0.4, metavar="F", help="of the core suite's sizes (default: 0.4)")
    add("--objects", type=int, default=10_000, metavar="N", help="small objects to read (default: 10000)")
    add("--repeat", type=int, default=3, metavar="N", help="runs to take the best of (default: 3)")
    add("--timeout", type=float, default=30, metavar="SECONDS", help="stop any run after this (default: 30)")
    add("--bin", type=Path, metavar="DIR", help="bykey's programs (default: build them in release)")
    add("--work", type=Path, default=ROOT / "benches/.work", metavar="DIR", help="for the data")
    add("--seed", type=int, default=1, metavar="S", help="default: 1")
    add("--brief", action="store_true", help="leave out the delayed requests and the small objects")
    add("--save", type=Path, metavar="DIR", help="write each job's result there as JSON")
    add("--data-only", action="store_true", help="only make the data")
    args = parser.parse_args()
    if min(args.scale, args.objects, args.repeat, args.timeout) <= 0:
        parser.error("sizes, counts and times must be above 0")
    return args


def main() -> int:
    args = arguments()
    if not SCRIPTS.is_dir():
        print(f"SKIPPED the stores: there is no {SCRIPTS}", file=sys.stderr)
        return 0
    work, directory = args.work.resolve(), args.bin.resolve() if args.bin else programs(build=True)
    work.mkdir(parents=True, exist_ok=True)
    store = Store(work / "data", args.seed, directory / "bykey")
    if args.data_only:
        for table in (table for workload in WORKLOADS for table in workload.inputs.values()):
            store.source(table, args.scale)
        return 0
    # The servers are stopped on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory(prefix="stores-", dir=work) as name:
        scratch, threads = Path(name), len(os.sched_getaffinity(0))
        suite = Suite(scratch, store, directory, args.scale, args.objects, args.repeat, threads, args.timeout)
        jobs = [suite.prepare(workload) for workload in WORKLOADS]
        results = []
        if args.only != "hdfs":
            with running(S3.SCRIPT, scratch / "s3") as exports:
                forget_the_users_settings(scratch)
                s3 = S3(exports)
                for job in jobs:
                    results.append(suite.run_on("S3", s3, job, with_delay=not args.brief))
                if not args.brief:
                    suite.small_objects(s3)
        if args.only != "s3":
            with running(Hdfs.SCRIPT, scratch / "hdfs") as url:
                forget_the_users_settings(scratch)
                hdfs = Hdfs(url, scratch / "hdfs")
                for job in jobs:
                    results.append(suite.run_on("HDFS", hdfs, job, with_delay=False))
    for result in results if args.save else ():
        result.save(args.save)
    return int(suite.has_failed)


if __name__ == "__main__":
    sys.exit(main())
