//! `imei_join` and `number_sort` against the MapReduce jobs that they replace.

use fastrand::Rng;

use crate::index;
use crate::support::{Scratch, assert_same, shared, skip};

const IMEI_JOIN: &str = env!("CARGO_BIN_EXE_imei_join");
const NUMBER_SORT: &str = env!("CARGO_BIN_EXE_number_sort");

#[test]
fn imei_join_writes_the_parts_that_hadoop_wrote() {
    let Some((_, scratch)) = index("hadoop/fixtures/index.json") else { return };
    for (flags, expected) in
        [("--label WEIBO", "expected"), ("--processes 2", "expected-label-column")]
    {
        let line = format!("shared/join/all shared/join/active out --parts 3 --overwrite {flags}");
        scratch.program(IMEI_JOIN, &line).ok();
        assert!(scratch.parts("out").iter().all(|part| part.starts_with(b"RCF")));
        for part in (0..3).map(|part| format!("part-r-0000{part}")) {
            let printed = scratch.bykey(&format!("cat out/{part}")).run().ok_bytes();
            assert_same(
                &printed,
                &scratch.read(&format!("shared/join/{expected}/{part}.tsv")),
                &part,
            );
        }
    }
}

#[test]
fn hadoop_runs_the_same_jobs_on_our_files_and_reads_our_parts() {
    let Some(oracle) = shared("hadoop/hadoop-oracle") else { return };
    let (scratch, mut random) = (Scratch::new(), Rng::with_seed(1));
    let oracle = |lines: &str| {
        scratch.program(oracle.to_str().unwrap(), "batch").stdin(lines.replace(' ', "\t")).run()
    };
    if !oracle("").status.success() {
        return skip("hadoop-oracle cannot run; it needs a JDK 17 and pip");
    }
    let mut rows = |line: fn(i32) -> String| -> String {
        (0..2000).map(|_| line(random.i32(-500..2500))).collect()
    };
    scratch.write("all", rows(|n| format!("86{n}\t频道{}\n", n % 7)));
    scratch.write("active", rows(|n| format!("86{n}\n")));
    scratch.write("numbers", rows(|n| format!("{n}\n")));
    scratch.bykey("cat all -o all.rc --compress snappy").ok();
    scratch.bykey("cat active -o active.rc").ok();
    scratch.program(IMEI_JOIN, "all.rc active.rc our-join --parts 3 --compress gzip").ok();
    scratch.program(NUMBER_SORT, "our-sort numbers --cuts 99,50").ok();

    let mut batch = String::from(
        "imei-join all.rc active.rc their-join 3 --label column\nnumber-sort their-sort numbers\n",
    );
    for part in 0..3 {
        batch += &format!("read-rcfile our-join/part-r-0000{part} --to read-{part}\n");
    }
    let outcome = oracle(&batch);
    assert!(outcome.status.success(), "{outcome}");
    for part in 0..3 {
        let name = format!("part-r-0000{part}");
        let theirs = scratch.bykey(&format!("cat their-join/{name}")).run().ok_bytes();
        assert!(!theirs.is_empty());
        assert_same(&scratch.read(&format!("read-{part}")), &theirs, &name);
        let [ours, theirs] =
            ["our", "their"].map(|who| scratch.read(&format!("{who}-sort/{name}")));
        assert_same(&ours, &theirs, &name);
    }
}

#[test]
fn without_hadoop_the_graphs_give_what_they_promise() {
    let scratch = Scratch::new();
    scratch.write("all", "1\told\n2\tidle\n\\N\tnull\n1\tnew\n");
    scratch.write("active", "1\n1\n\\N\n3\n");
    assert_eq!(scratch.program(IMEI_JOIN, "all active -").ok(), "1\tnew\n");
    scratch.write("numbers", "50\n100\n-7\n99\n100000000000000000000\n51\n");
    scratch.program(NUMBER_SORT, "out numbers --cuts 99,50").ok();
    assert_eq!(scratch.text_parts("out"), ["100000000000000000000\n100\n", "99\n51\n", "50\n-7\n"]);
}
