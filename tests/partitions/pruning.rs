//! Conditions on partition columns leave the other directories unread.

use crate::support::Scratch;
use crate::with_files;

/// Days 2 and 3 of the table `t` are sound, and no job that opens another can succeed.
fn days() -> Scratch {
    let scratch = with_files(&[
        ("t/dt=2016-11-02/a.csv", "id,v\n1,10\n2,20\n"),
        ("t/dt=2016-11-03/a.csv", "id,v\n1,30\n"),
        ("t/dt=2016-11-03/b.csv", "id,v\n3,40\n"),
        ("names.csv", "id,name\n1,ann\n2,bo\n"),
    ]);
    for day in ["2016-11-01", "2016-11-04", "__HIVE_DEFAULT_PARTITION__"] {
        scratch.write(&format!("t/dt={day}/a.csv"), b"\x1f\x8b\x08damaged");
    }
    scratch
}

#[test]
fn a_damaged_file_in_a_pruned_directory_does_not_matter() {
    let scratch = days();
    scratch.bykey("cat t --header").fails(1, &["dt=2016-11-01"]);
    let (second, third) = ("dt = '2016-11-02'", "dt = '2016-11-03'");
    let sql = |query: &str| format!("sql --tables . \"{query}\"");
    let cases = [
        (format!("cat t --where \"{second}\""), "id,v,dt\n1,10,2016-11-02\n2,20,2016-11-02\n"),
        (format!("sort t -k v:desc --where \"v > 0 and {third}\" --select v"), "v\n40\n30\n"),
        (
            "group t --set 'd=day(dt)' --where 'd in (2, 3)' -k d --agg sum:v".into(),
            "d,sum_v\n2,30\n3,70\n",
        ),
        (format!("join names.csv t -k id --where \"{third}\" --select name,v"), "name,v\nann,30\n"),
        (
            sql(&format!("select sum(v) as v from t where {second} or ({third} and id = 3)")),
            "v\n70\n",
        ),
        (
            sql(&format!("select name, v from t join names using (id) where {third}")),
            "name,v\nann,30\n",
        ),
        (
            sql(&format!("select count(*) as n from t a join t b on a.dt = b.dt where a.{third}")),
            "n\n4\n",
        ),
        (sql(&format!("select max(v) as v from (select * from t) where {third}")), "v\n40\n"),
        (
            sql(&format!(
                "with d as (select dt, sum(v) as v from t group by dt) \
                 select b.v - a.v as more from d a, d b where a.{second} and b.{third}"
            )),
            "more\n40\n",
        ),
        (sql("select * from t where dt > '2017-01-01'"), "id,v,dt\n"),
    ];
    for (command, expected) in cases {
        for running in ["", "--processes 2"] {
            assert_eq!(scratch.bykey(&format!("{command} {running}")).ok(), expected, "{command}");
        }
    }
    let query = format!("select v from t join '-' p using (id) where {third}");
    assert_eq!(scratch.bykey(&sql(&query)).stdin("id\n3\n").ok(), "v\n40\n");
    scratch.bykey(&sql(&format!("select w from t where {third}"))).fails(2, &["\"w\""]);
    scratch
        .bykey(&sql("select v from t where dt is null"))
        .fails(1, &["__HIVE_DEFAULT_PARTITION__"]);
}

#[test]
fn a_pruned_file_is_not_even_opened() {
    let scratch = days();
    // Reading a file moves an access time that is older than its last write, unless the mount forbids that.
    let script = r#"touch -a -d 2001-01-01 t/*/*; "$BYKEY" sql "select sum(v) from 't' where dt = '2016-11-03'" >out
        find t -type f -atime -1 | sort"#;
    match &*scratch.shell(script).ok() {
        "" => crate::support::skip("this file system keeps no access times"),
        opened => assert_eq!(opened, "t/dt=2016-11-03/a.csv\nt/dt=2016-11-03/b.csv\n"),
    }
}

#[test]
fn explain_tells_how_many_files_each_scan_reads() {
    let query =
        "select v from t where dt = '2016-11-02' union all select v from t where dt = '2016-11-03'";
    let plan = days().bykey("sql --tables . --explain").arg(query).ok();
    assert!(plan.contains("t/dt=2016-11-02/a.csv (csv, 15 B, 1 of 6 files)"), "{plan}");
    assert!(plan.contains("t/dt=2016-11-03/a.csv and 1 more (csv, 20 B, 2 of 6 files)"), "{plan}");
}

#[test]
fn a_condition_that_fails_on_a_partitions_value_still_fails_the_job() {
    let scratch = with_files(&[("t/k=1/a", "v\n1\n"), ("t/k=x/a", "v\n2\n")]);
    scratch.bykey("sql \"select v from 't' where cast(k as int) = 1\" -o out").fails(1, &["k=x/a"]);
}

#[test]
fn a_job_with_no_surviving_file_still_writes_all_its_parts() {
    let scratch = days();
    scratch.bykey("cat t --where \"dt < '2000-01-01'\" --header --parts 2 -o out").ok();
    assert_eq!(scratch.text_parts("out"), ["id,v,dt\n"; 2]);
}
