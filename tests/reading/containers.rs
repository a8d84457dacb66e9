//! Hadoop's and Hive's files, as inputs of jobs.

use crate::support::assert_same;
use crate::{index, script, with};

#[test]
fn hadoops_own_files_print_as_hadoop_prints_them() {
    let Some((entries, scratch)) = index("hadoop/fixtures/index.json") else { return };
    for entry in entries {
        let [file, expected] = ["file", "expected"].map(|key| entry[key].as_str().unwrap());
        let schema = entry["schema"].as_str().map(|schema| format!("--schema '{schema}'"));
        let line = format!("cat shared/{file} {}", schema.unwrap_or_default());
        let printed = scratch.bykey(&line).run().ok_bytes();
        assert_same(&printed, &scratch.read(&format!("shared/{expected}")), file);
    }
}

#[test]
fn a_schema_names_columns_in_any_hive_format() {
    let scratch = with(&[("in/0", "b\x012\n"), ("rows", "a\t10\n"), ("more.csv", "n,k\n5,c\n")]);
    script(&scratch, "bykey cat rows -o in/1.rc && bykey cat rows -o in/2.seq").ok();
    let sort = |inputs: &str, flags: &str| {
        let schema = "--schema k:string,n:bigint --serde text --output-format tsv";
        scratch.bykey(&format!("sort {inputs} -k n:num {schema} {flags}")).ok()
    };
    assert_eq!(sort("in", ""), "b\t2\na\t10\na\t10\n");
    assert_eq!(sort("in/1.rc", "--header"), "k\tn\na\t10\n");
    assert_eq!(sort("more.csv in/1.rc", "--select n"), "n\n5\n10\n");
    scratch.bykey("sort in/1.rc -k n").fails(2, &["--schema"]);
    assert_eq!(script(&scratch, "cat in/1.rc | bykey cat in/0 -").ok(), "b\x012\na\x0110\n");
}

#[test]
fn an_empty_rcfile_does_not_set_the_width() {
    let scratch = with(&[("none", ""), ("rows", "a\t1\n"), ("in/_SUCCESS", "")]);
    script(&scratch, "bykey cat none -o in/0.rc && bykey cat rows -o in/1.rc").ok();
    assert_eq!(scratch.bykey("join in in -k 1").ok(), "a\t1\t1\n");
}

#[test]
fn the_lines_of_a_container_of_one_column_can_be_keyed() {
    for format in ["rcfile", "seqfile"] {
        let scratch = with(&[("all", "1\tb\n2\ta\n"), ("active", "1\n2\n")]);
        let flags = format!("all active out --parts 2 --output-format {format}");
        scratch.program(env!("CARGO_BIN_EXE_imei_join"), &flags).ok();
        assert_eq!(scratch.bykey("sort out").ok(), "1\tb\n2\ta\n");
        scratch.bykey("join out active -k 1").fails(2, &["part-r-00000", "-d"]);
        assert_eq!(scratch.bykey("join out active -k 1 -d tab").ok(), "1\tb\n2\ta\n");
        scratch.bykey("sort out -k 2 -d tab -o two.rc").ok();
        assert_eq!(scratch.bykey("cat two.rc --select 2,1").ok(), "a\t2\nb\t1\n");
        let named = "sort out -k wm --schema imei,wm";
        scratch.bykey(named).fails(2, &["-d", "--schema line"]);
        assert_eq!(scratch.bykey(&format!("{named} -d tab")).ok(), "2\ta\n1\tb\n");
        let whole = "group out -k line --schema line --agg count --output-format csv";
        assert_eq!(scratch.bykey(whole).ok(), "1\tb,1\n2\ta,1\n");
    }
}

#[test]
fn a_tab_in_a_tables_only_column_stays_in_its_cell() {
    let scratch = with(&[("in.csv", "\"a\tb\"\n")]);
    for file in ["t.seq", "t.rc"] {
        scratch.bykey(&format!("cat in.csv --no-header --format csv -d , -o {file}")).ok();
        assert_eq!(scratch.bykey(&format!("cat {file} --output-format csv")).ok(), "a\tb\n");
    }
}

#[test]
fn files_narrower_than_the_schema_have_nulls_there() {
    let scratch = with(&[("old", "a\t1\n"), ("new", "b\t2\tx\n"), ("in/_SUCCESS", "")]);
    script(&scratch, "bykey cat old -o in/0.rc && bykey cat new -o in/1.rc").ok();
    script(&scratch, "bykey cat old -o in/2.seq && bykey cat old -o in/3.rc").ok();
    let run = |job: &str| scratch.bykey(&format!("{job} --schema k,n,added")).ok();
    assert_eq!(run("sort in -k k"), "a\t1\t\\N\n".repeat(3) + "b\t2\tx\n");
    assert_eq!(run("group in -k added --agg count"), "\\N\t3\nx\t1\n");
    scratch.bykey("cat in --schema k,n").fails(1, &["1.rc", "3 columns", "--select"]);
}

#[test]
fn two_tables_have_a_schema_each() {
    let scratch = with(&[("all", "7\tnews\n8\tmail\n"), ("active", "8\n")]);
    let (all, active) = ("imei:bigint,wm:string", "imei:bigint");
    for (table, schema) in [("all", all), ("active", active)] {
        scratch.bykey(&format!("cat {table} -o {table}.rc --serde binary --schema {schema}")).ok();
    }
    let join = |flags: &str| {
        let line = format!("all.rc active.rc - --serde binary --schema {all} {flags}");
        scratch.program(env!("CARGO_BIN_EXE_imei_join"), &line)
    };
    assert_eq!(join("").ok(), "8\tmail\n");
    let swapped = format!("join active.rc all.rc -k imei --serde binary --schema {active}");
    scratch.bykey(&swapped).fails(1, &["all.rc", "--right-schema"]);
    assert_eq!(join(&format!("--right-schema {active}")).ok(), "8\tmail\n");
    let schemas = format!("--serde binary --schema {all} --right-schema {active}");
    assert_eq!(
        scratch.bykey(&format!("join all.rc active.rc -k imei {schemas}")).ok(),
        "8\tmail\n"
    );
    assert_eq!(scratch.bykey(&format!("{swapped} --right-schema {all}")).ok(), "8\tmail\n");
}
