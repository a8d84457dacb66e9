//! Partition directories of files that have types.

use crate::{assert_prints, with_files};

#[test]
fn json_lines_get_the_columns_and_are_pruned() {
    let scratch = with_files(&[
        ("t/dt=09/a.jsonl", "{\"id\":1}\n"),
        ("t/dt=10/a.jsonl", "{\"v\":\"x\",\"id\":2}\n"),
        ("t/dt=11/a.jsonl", "{\"id\":3}\n{broken\n"),
        ("t/dt=__HIVE_DEFAULT_PARTITION__/a.jsonl", "{\"id\":4}\n"),
    ]);
    let sound = "--where \"dt is distinct from '11'\" --output-format csv";
    assert_prints(
        &scratch,
        &[
            (&format!("cat t {sound}"), "id,v,dt\n1,,09\n2,x,10\n4,,\n"),
            (&format!("group t -k dt --agg sum:id {sound}"), "dt,sum_id\n09,1\n10,2\n,4\n"),
            ("cat t --where \"dt = '10'\"", "{\"v\":\"x\",\"id\":2,\"dt\":10}\n"),
            // Only a pruned file has this column.
            ("sql \"select id, v from 't' where dt = '09'\" --output-format csv", "id,v\n1,\n"),
        ],
    );
    scratch.bykey("cat t --output-format csv -o out").fails(1, &["dt=11/a.jsonl, line 2"]);
}
