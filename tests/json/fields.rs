//! `a.b`, and `json_extract_string`.

use crate::late_keys::large;
use crate::{assert_prints, script, with};

const EVENTS: &str = r#"{"n":1,"user":{"id":10,"name":"a\nb","vip":true,"geo":{"city":"Oslo","lat.deg":59.9}}}
{"n":2,"user":{"name":"c","id":9,"vip":false,"tags":["x"]}}
{"n":3,"user":null}
{"n":4,"user":{"id":10,"geo":{"city":"Rome"}}}
"#;

#[test]
fn commands_take_fields_as_columns() {
    let scratch = with(&[("e.jsonl", EVENTS), ("users.csv", "id,plan\n9,free\n11,paid\n")]);
    scratch.write(
        "later.jsonl",
        EVENTS.replace("\"n\":2", "\"n\":5").replace("\"id\":10,\"geo", "\"id\":1,\"geo"),
    );
    let join = "csv join e.jsonl users.csv -k user.id --right-key id";
    assert_prints(
        &scratch,
        &[
            (
                "csv sort e.jsonl -k user.id,n:desc --select user.id,n",
                "user.id,n\n9,2\n10,4\n10,1\n,3\n",
            ),
            (
                "csv sort e.jsonl -k user.id --limit 1 | cut -d, -f1,2",
                "n,user\n2,\"{\"\"name\"\":\"\"c\"\"\n",
            ),
            (
                "csv cat e.jsonl --select n,USER.Name,user.tags",
                "n,USER.Name,user.tags\n1,\"a\nb\",\n2,c,\"[\"\"x\"\"]\"\n3,,\n4,,\n",
            ),
            (
                "csv cat e.jsonl --where user.vip --set 'x=user.geo.\"lat.deg\" + 1' --select x,user.geo.lat.deg",
                "x,user.geo.lat.deg\n60.9,59.9\n",
            ),
            (
                "csv group e.jsonl -k user.id --agg sum:n,max:user.geo.city",
                "user.id,sum_n,max_user.geo.city\n9,2,\n10,5,Rome\n,3,\n",
            ),
            (&format!("{join} --select n,user.name,plan"), "n,user.name,plan\n2,c,free\n"),
            (
                &format!("{join} --how right --where 'user.id IS NULL'"),
                "n,user,id,plan\n,,11,paid\n",
            ),
            ("csv join users.csv e.jsonl -k id --right-key user.id --select id,n", "id,n\n9,2\n"),
            (
                "csv diff e.jsonl later.jsonl -k user.name --columns --select n --where 'n > 1 AND user.id = 9'",
                "user.name,column,old,new\nc,n,2,5\n",
            ),
        ],
    );
    scratch
        .bykey("sort e.jsonl -k user.age")
        .fails(2, &["no field \"age\" in user", "geo, id, name"]);
    scratch.bykey("sort e.jsonl -k user.id.x").fails(2, &["in user.id; its type is number"]);
}

#[test]
fn a_field_keeps_its_kind_in_json() {
    let selected =
        "$BYKEY cat e.jsonl --select user.id,user.vip,user.geo,user.tags --where 'n = 2 OR n = 4'";
    let expected = r#"{"user.id":9,"user.vip":false,"user.geo":null,"user.tags":["x"]}
{"user.id":10,"user.vip":null,"user.geo":{"city":"Rome"},"user.tags":null}
"#;
    assert_prints(&with(&[("e.jsonl", EVENTS)]), &[(selected, expected)]);
}

#[test]
fn queries_take_fields() {
    let dotted = "{\"a\":{\"b\":1,\"c\":2},\"a.b\":3,\"c\":4}\n";
    let scratch = with(&[("e.jsonl", EVENTS), ("d.jsonl", dotted)]);
    let cases = [
        (
            "SELECT e.user.id, count(*) AS rows FROM e GROUP BY e.user.id ORDER BY 1",
            "id,rows\n9,1\n10,2\n,1\n",
        ),
        ("SELECT sum(e.user.id) AS s FROM e WHERE e.user.geo.city LIKE 'R%'", "s\n10\n"),
        (
            "SELECT g.city FROM (SELECT u.geo AS g FROM (SELECT e.user AS u FROM e)) WHERE g.\"lat.deg\" > 9",
            "city\nOslo\n",
        ),
        ("SELECT a.b, a.c, d.a.b AS own FROM d", "a.b,c,own\n3,2,3\n"),
        ("SELECT a.c, a.a.c AS field FROM d a", "c,field\n4,2\n"),
        ("SELECT n FROM e WHERE EXISTS (SELECT 1 FROM d WHERE a.c + 7 = e.user.id)", "n\n2\n"),
    ];
    for (query, expected) in cases {
        let command = scratch.bykey("sql --table e=e.jsonl --table d=d.jsonl --output-format csv");
        assert_eq!(command.arg(query).ok(), expected, "{query}");
    }
}

#[test]
fn an_empty_input_has_any_field() {
    let scratch = with(&[("a.jsonl", "")]);
    let query = "csv sql 'SELECT count(a.b) + count(t.c.d) AS n FROM \"a.jsonl\" t'";
    assert_prints(
        &scratch,
        &[(query, "n\n0\n"), ("csv sort a.jsonl -k a.b --where 'c.d > 0'", "")],
    );
}

#[test]
fn a_field_that_the_sample_lacks_is_found() {
    let scratch = large("{\"id\":2,\"o\":{\"x\":\"one\",\"y\":7},\"p\":{\"z\":8}}");
    assert_prints(
        &scratch,
        &[
            ("csv group a.jsonl -k o.x --agg count", "o.x,count\n1,2400\none,1\n"),
            ("csv group a.jsonl --agg sum:o.y", "sum_o.y\n7\n"),
            ("csv sql 'SELECT sum(p.z) AS z FROM \"a.jsonl\"'", "z\n8\n"),
        ],
    );
    for (column, status) in [("o.x", 1), ("o.y", 2)] {
        let line = format!("csv group --agg sum:{column} < <(cat a.jsonl)");
        script(&scratch, &line).fails(status, &["json_extract_string"]);
    }
}

#[test]
fn an_object_of_many_keys_has_any_field() {
    let rows = String::from_iter((0..300).map(|row| format!("{{\"m\":{{\"k{row}\":{row}}}}}\n")));
    let sums = "csv group a.jsonl --agg sum:m.k299,count:m.other";
    assert_prints(&with(&[("a.jsonl", &rows)]), &[(sums, "sum_m.k299,count_m.other\n299,0\n")]);
}

#[test]
fn json_extract_string_follows_paths() {
    let scratch = with(&[(
        "t.tsv",
        "j\n{\"a\": {\"b c\": [1.50, \"\\u00e9\", null, {\"0\": true}]}, \"a.b\": 2}\n",
    )]);
    let extract = |path: &str| {
        let query =
            format!("SELECT coalesce(json_extract_string(j, '{path}'), 'null') AS v FROM 't.tsv'");
        scratch.bykey("sql").arg(query)
    };
    let cases = [
        ("$.a.\"b c\"[0]", "1.50"),
        ("$.a.b c[1]", "é"),
        ("$.a.\"b c\"[2]", "null"),
        ("$.a.\"b c\"[#-1]", "{\"0\": true}"),
        ("$.a.\"b c\"[-5]", "null"),
        ("/a/b c/3/0", "true"),
        ("a.b", "2"),
        ("$.a.b", "null"),
        ("$[0]", "null"),
    ];
    for (path, expected) in cases {
        assert_eq!(extract(path).ok(), format!("v\n{expected}\n"), "{path}");
    }
    extract("$.a[*]").fails(2, &["not a JSON path"]);
    scratch.write("t.tsv", "j\n{\"a\":1\n");
    extract("$.a").fails(1, &["t.tsv, line 2", "is not JSON"]);
}

#[cfg(feature = "parquet")]
#[test]
fn a_struct_of_parquet_has_fields_too() {
    let Some(file) = crate::support::shared("public/parquet/nullable.impala.parquet") else {
        return;
    };
    let flags = "-k nested_struct.a:desc --where 'nested_struct.a > 0' --select id,nested_struct.b";
    let scratch = with(&[]);
    let sorted = scratch.bykey(&format!("sort {flags} --output-format jsonl")).arg(file).ok();
    assert_eq!(
        sorted,
        "{\"id\":7,\"nested_struct.b\":[2,3,null]}\n{\"id\":1,\"nested_struct.b\":[1]}\n"
    );
}
