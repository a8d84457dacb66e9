//! The columns that partition directories add.

use crate::{assert_prints, with_files};

#[test]
fn directories_below_an_input_add_columns_after_the_files_own() {
    let scratch = with_files(&[
        ("t/dt=9/city=New York/a.csv", "id,v\r\n1,x\r\n\r\n,\r\n"),
        ("t/dt=10/more/city=a%2Cb%3A%25/a.csv", "v,id\ny,2\n"),
        ("t/dt=10/b.csv", "id,v\n3,\n"),
        ("t/DT=__HIVE_DEFAULT_PARTITION__/city=é/a.csv", "id,v\n4,z\n"),
    ]);
    let all = "id,v,DT,city\n4,z,,é\n3,,10,\n2,y,10,\"a,b:%\"\n1,x,9,New York\n";
    assert_prints(
        &scratch,
        &[
            ("cat t", all),
            ("sql \"select * from 't'\"", all),
            ("cat ./t/ --processes 2", all),
            ("cat t/dt=9 --header", "id,v,city\n1,x,New York\n"),
            ("cat t/dt=10/b.csv", "id,v\n3,\n"),
            ("cat 't/dt=*/*.csv' --header", "id,v,dt\n3,,10\n"),
            ("cat './t/dt=9/*/*.csv' --header", "id,v,city\n1,x,New York\n"),
            ("cat t --select 3,1", "DT,id\n,4\n10,3\n10,2\n9,1\n"),
            ("group t -k dt:num --agg count", "DT,count\n9,1\n10,2\n,1\n"),
            ("sql \"select count(*) as n, max(dt) as m from 't'\"", "n,m\n4,10\n"),
        ],
    );
}

#[test]
fn a_column_keeps_its_spelling_and_has_the_type_of_all_its_values() {
    let scratch = with_files(&[
        ("n/k=1.50/a", "v\n1\n"),
        ("n/k=10/a", "v\n2\n"),
        ("n/k=9/a", "v\n3\n"),
        ("text/k=007/a", "v\n1\n"),
        ("text/k=10/a", "v\n2\n"),
        ("text/k=9/a", "v\n3\n"),
        ("day/k=2016-11-26/a", "v\n1\n"),
    ]);
    assert_prints(
        &scratch,
        &[
            ("sql \"select k from 'n' order by k\"", "k\n1.50\n9\n10\n"),
            ("sql \"select k from 'text' where k <> '007' order by k\"", "k\n10\n9\n"),
            ("sql \"select k + 5 as k from 'day'\"", "k\n2016-12-01\n"),
        ],
    );
}

#[test]
fn a_partitions_name_does_not_make_the_first_row_a_header() {
    let scratch = with_files(&[
        ("bare/dt=1/part-0", "a\tweb\nb\tapp\n"),
        ("bare/dt=2/part-0", "c\tweb\n"),
        ("named/dt=1/part-0", "imei\twm\na\tweb\n"),
        ("named/dt=2/part-0", "imei\twm\nc\tweb\n"),
        ("hive/dt=1/000000_0", "a\x01web\n"),
        ("hive/dt=__HIVE_DEFAULT_PARTITION__/000000_0", "a\x01web\n"),
        ("one/dt=1/part-0", "a\tweb\n"),
        ("out.csv/dt=1/part-r-00000", "a,b\n1,2\n"),
        ("flat", "a\t7\n"),
    ]);
    assert_prints(
        &scratch,
        &[
            ("group bare -k dt --agg count", "1\t2\n2\t1\n"),
            ("cat bare --where 'dt = 2'", "c\tweb\t2\n"),
            ("cat bare --where 'dt = 1' --schema imei,wm --select dt,imei", "1\ta\n1\tb\n"),
            ("cat bare --schema imei,wm,dt --select dt,wm --limit 1", "1\tweb\n"),
            ("cat bare --schema imei,wm,dt --limit 1", "a\tweb\t1\n"),
            ("join flat bare -k 1 --where 'dt = 1'", "a\t7\tweb\t1\n"),
            ("group named -k dt --agg count", "dt\tcount\n1\t1\n2\t1\n"),
            ("cat named --where 'dt = 2'", "imei\twm\tdt\nc\tweb\t2\n"),
            ("cat named --where 'dt = 3'", "imei\twm\tdt\n"),
            ("cat hive --where 'dt is null'", "a\x01web\x01\\N\n"),
            ("sql \"select c2, dt from 'hive' where dt = 1\"", "web\x011\n"),
            ("cat one --select dt --no-header", "1\n"),
            ("cat out.csv --select b,dt", "b,dt\n2,1\n"),
        ],
    );
    scratch.bykey("cat one --select dt").fails(2, &["--header or --no-header"]);
}

#[test]
fn rcfiles_get_the_column_with_or_without_a_schema() {
    let scratch =
        with_files(&[("rows", "a\tweb\n"), ("t/dt=1/_SUCCESS", ""), ("t/dt=2/_SUCCESS", "")]);
    for day in [1, 2] {
        scratch.bykey(&format!("cat rows --output-format rcfile -o t/dt={day}/000000_0")).ok();
    }
    for schema in ["", "--schema imei,wm", "--schema imei,wm,dt"] {
        let run = |flags: &str| {
            scratch.bykey(&format!("cat t {flags} {schema} --output-format tsv")).ok()
        };
        assert_eq!(run(""), "a\tweb\t1\na\tweb\t2\n", "{schema}");
        assert_eq!(run("--where 'dt > 1' --select dt,1"), "2\ta\n", "{schema}");
    }
}

#[test]
fn ragged_rows_keep_their_cells_and_the_column_its_place() {
    let scratch = with_files(&[
        ("t/k=x/a", "1\t2\n3\n\n4\t5\t6\t7\n"),
        ("t/k=y/a", "1\t2\t3\n"),
        ("wide/k=x/a.csv", "a,b\n1,2\n\n1,2,3\n"),
        ("ends/k=x/a", "1|2|\n"),
        ("one/k=__HIVE_DEFAULT_PARTITION__/a.csv", "a\n\"\"\n1\n"),
    ]);
    assert_prints(
        &scratch,
        &[
            ("cat t", "1\t2\t\tx\n3\t\t\tx\n4\t5\t6\tx\t7\n1\t2\t3\ty\n"),
            ("cat ends -d '|' --schema a,b", "1|2|x|\n"),
            ("sql \"select count(*) as n from 'one'\"", "n\n2\n"),
            ("sql \"select k, count(*) as n from 'one' group by k\"", "k,n\n,2\n"),
        ],
    );
    for select in ["a", "a,k"] {
        let command = format!("cat wide --select {select} -o out");
        scratch.bykey(&command).fails(1, &["k=x/a.csv, line 4", "\"3\" lies past the header"]);
    }
}

#[test]
fn a_value_that_the_files_dialect_cannot_spell_stays_one_cell() {
    let scratch = with_files(&[("t/k=a%09b%0Ac/a", "v\tw\n\"1\t2\n")]);
    let expected = "v,w,k\n\"\"\"1\",2,\"a\tb\nc\"\n";
    assert_prints(&scratch, &[("cat t --header --output-format csv", expected)]);
    scratch.bykey("cat t --header -o out").fails(1, &["--output-format csv"]);
}

#[test]
fn a_files_own_column_of_that_name_is_the_one_that_is_read() {
    let scratch = with_files(&[
        ("t/dt=1/a", "dt\tv\n2\ta\n"),
        ("t/dt=2/a", "dt\tv\n1\tb\n"),
        ("twice/k=1/k=2/a", "1\n"),
    ]);
    assert_prints(
        &scratch,
        &[
            ("cat t --where 'dt = 1'", "dt\tv\n1\tb\n"),
            ("cat t --where 'dt = 2' --processes 2 -o /dev/stdout", "dt\tv\n2\ta\n"),
            ("sql \"select v from 't' where dt = 2\"", "v\na\n"),
            ("cat twice/k=1", "1\t2\n"),
        ],
    );
    scratch.bykey("cat twice").fails(1, &["twice/k=1/k=2/a", "different values"]);
}

#[test]
fn a_part_that_looks_like_csv_is_not_read_as_one_column_unasked() {
    let scratch = with_files(&[("t/k=x/part-r-00000", "a,b\n1,2\n")]);
    scratch.bykey("cat t").fails(2, &["t/k=x/part-r-00000", "--format csv"]);
    scratch.bykey("cat t --format csv --header -o t.json").fails(2, &[".jsonl"]);
    assert_prints(
        &scratch,
        &[
            ("cat t --format csv --header", "a,b,k\n1,2,x\n"),
            ("cat t --select b,k", "b,k\n2,x\n"),
            ("cat t --format tsv", "a,b\tx\n1,2\tx\n"),
        ],
    );
}
