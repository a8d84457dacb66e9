//! Parquet files in partition directories and zip archives.

use zip::CompressionMethod::{Deflated, Stored};

use crate::assert_prints;
use crate::support::Scratch;
use crate::zip::archive;

/// A directory with `files`, each a name and its rows as CSV, in the formats that their names say.
fn with_typed_files(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    for (name, rows) in files {
        scratch.write("rows.csv", rows);
        std::fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        scratch.bykey(&format!("cat rows.csv --header -o {name}")).ok();
    }
    scratch
}

#[test]
fn partitions_are_columns_and_are_pruned() {
    let scratch = with_typed_files(&[
        ("t/dt=1/a.parquet", "id,v\n1,10\n2,20\n"),
        ("t/dt=2/a.parquet", "v,id,w\n30,1,x\n"),
        ("t/dt=__HIVE_DEFAULT_PARTITION__/a.parquet", "id,v\n4,40\n"),
    ]);
    let sql = |query: &str| format!("sql --tables . --output-format csv \"{query}\"");
    assert_prints(
        &scratch,
        &[
            (&sql("select * from t"), "id,v,w,dt\n1,10,,1\n2,20,,1\n1,30,x,2\n4,40,,\n"),
            (&sql("select dt, count(*) as n from t group by dt"), "dt,n\n1,2\n2,1\n,1\n"),
            // The reader's own filter sees the partition's value.
            (&sql("select v from t where v > 10 * dt"), "v\n20\n30\n"),
            (&sql("select v from t where v = 10 or dt = 2 or dt is null"), "v\n10\n30\n40\n"),
            (&sql("select v from t where dt in (select id from t where v = 20)"), "v\n30\n"),
            // Only a pruned file has this column.
            (&sql("select v, w from t where dt = 1"), "v,w\n10,\n20,\n"),
        ],
    );
    scratch.write("t/dt=0/a.parquet", b"PAR1\x15\0cut");
    scratch.write("t/dt=3/a.parquet", b"PAR1\x15\0cut");
    for running in ["", "--processes 2"] {
        let command = format!("{} {running}", sql("select sum(v) as v from t where dt in (1, 2)"));
        assert_eq!(scratch.bykey(&command).ok(), "v\n60\n");
    }
}

#[test]
fn a_file_that_lacks_the_others_column_gets_its_directorys_value() {
    let scratch =
        with_typed_files(&[("t/dt=1/a.parquet", "v\na\n"), ("t/dt=2/a.parquet", "dt,v\n7,b\n")]);
    let sql = |query: &str| format!("sql --tables . --output-format csv \"{query}\"");
    assert_prints(
        &scratch,
        &[
            (&sql("select * from t"), "v,dt\na,1\nb,7\n"),
            (&sql("select v from t where dt + length(v) = 2"), "v\na\n"),
        ],
    );
}

#[test]
fn the_programs_run_on_partitioned_tables() {
    let scratch = with_typed_files(&[
        ("all/dt=20161126/h=1/a.parquet", "imei,wm\n86001,web\n"),
        ("all/dt=20161126/h=2/a.parquet", "imei,wm\n86002,app\n"),
        ("all/dt=20161127/h=1/a.parquet", "imei,wm\n86003,web\n"),
        ("active/dt=20161126/a.parquet", "imei\n86003\n"),
        ("active/dt=20161127/a.parquet", "imei\n86001\n86001\n"),
        ("clicks/dt=20161126/a.parquet", "user,time\nann,2016-11-26 23:50:00\n"),
        (
            "clicks/dt=20161127/a.parquet",
            "user,time\nann,2016-11-27 09:00:00\nann,2016-11-27 00:10:00\n",
        ),
    ]);
    let sessions = "user,start,end,events\nann,2016-11-26 23:50:00,2016-11-27 00:10:00,2\n\
                    ann,2016-11-27 09:00:00,2016-11-27 09:00:00,1\n";
    let retention = "cohort,wm,devices,day_1,day_2,day_3,day_4,day_5,day_6,day_7\n\
                     20161126,app,1,0,,,,,,\n20161126,web,1,1,,,,,,\n20161127,web,1,,,,,,,\n";
    for (program, inputs, expected) in [
        (env!("CARGO_BIN_EXE_imei_join"), "all active", "imei,wm\n86001,web\n86003,web\n"),
        (env!("CARGO_BIN_EXE_sessions"), "clicks", sessions),
        (env!("CARGO_BIN_EXE_retention"), "all active", retention),
    ] {
        for (output, running) in [("out.csv", ""), ("out.parquet", "--processes 2")] {
            scratch.program(program, &format!("{inputs} {output} {running}")).ok();
            let rows = scratch.bykey(&format!("cat {output} --header --output-format csv")).ok();
            assert_eq!(rows, expected, "{program} {output}");
        }
    }
}

#[test]
fn members_of_an_archive_are_read_by_ranges_and_still_checked() {
    let rows: String = (0..20_000).map(|at| format!("{at},text {at}\n")).collect();
    let rows = format!("id,v\n{rows}");
    let names = ["a.parquet", "a.arrow", "a.arrows"];
    let scratch = with_typed_files(&names.map(|name| (name, &*rows)));
    let query = "sql \"select sum(id) as n from 'a.zip'\" --output-format csv";
    for name in names {
        let bytes = scratch.read(name);
        for (method, running) in [(Stored, ""), (Deflated, "--processes 2")] {
            let (one, other) = (format!("1/{name}"), format!("2/{name}"));
            scratch.write("a.zip", archive(method, &[(&one, &bytes), (&other, &bytes)]));
            assert_eq!(
                scratch.bykey(&format!("{query} {running}")).ok(),
                "n\n399980000\n",
                "{name}"
            );
        }
        // The change is in a column that the query does not read.
        let mut damaged = archive(Stored, &[(name, &bytes)]);
        let at = damaged.windows(4).position(|bytes| bytes == b"text").unwrap();
        damaged[at] = b'n';
        scratch.write("a.zip", damaged);
        scratch.bykey(query).fails(1, &[&format!("a.zip/{name}"), "checksum"]);
    }
}
