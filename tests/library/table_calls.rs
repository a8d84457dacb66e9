//! What single calls of the table API write, and how they report mistakes.

use bykey::table::{How, Table, aggregate_expr, count, first, mean, median, min, on};
use bykey::{Job, KeyLayout, Partition, ReadOptions, Running, WriteOptions, key::Field};

use crate::in_own_process;
use crate::support::{Scratch, budgets};

const SALES: &str = "region,item,amount\nnorth,pen,1.50\nSouth,\"ink\",\nnorth,ink,10\n,cap,2\n";

/// What a job over a file with this `text` writes to `output`, or its error.
fn written(
    text: &str,
    output: &str,
    build: impl for<'job> FnOnce(Table<'job>) -> Table<'job>,
) -> Result<String, String> {
    let scratch = Scratch::new();
    let input = scratch.write("in.csv", text);
    let outcome =
        Job::run(&Running::default(), |job| build(job.read(input)).write(scratch.path(output)));
    assert_eq!(outcome.is_ok(), scratch.path(output).exists());
    outcome.map(|()| scratch.text(output)).map_err(|error| error.to_string())
}

#[track_caller]
fn sales(build: impl for<'job> FnOnce(Table<'job>) -> Table<'job>) -> String {
    written(SALES, "out.csv", build).unwrap()
}

#[track_caller]
fn refused(words: &[&str], build: impl for<'job> FnOnce(Table<'job>) -> Table<'job>) {
    let message = written(SALES, "out.csv", build).unwrap_err();
    assert!(
        message.starts_with(words[0]) && words.iter().all(|word| message.contains(word)),
        "{message}"
    );
}

#[test]
fn columns_are_picked_renamed_and_replaced() {
    assert_eq!(sales(|sales| sales), SALES);
    assert_eq!(
        sales(|sales| sales.select(["AMOUNT", "2"]).limit(2)),
        "amount,item\n1.50,pen\n,\"ink\"\n"
    );
    assert_eq!(
        sales(|sales| sales
            .with_column("region", "upper(region)")
            .drop(["item"])
            .rename("amount", "a, b")
            .limit(1)),
        "region,\"a, b\"\nNORTH,1.50\n"
    );
}

#[test]
fn a_key_has_its_columns_type_unless_it_names_one() {
    let sorted = |key: &str| sales(|sales| sales.sort([key]).select(["item"])).replace('\n', " ");
    assert_eq!(sorted("amount"), "item pen cap ink \"ink\" ");
    assert_eq!(sorted("amount:desc"), "item ink cap pen \"ink\" ");
    assert_eq!(sorted("amount:text"), "item pen ink cap \"ink\" ");
    assert_eq!(sorted("region"), "item \"ink\" pen ink cap ");
    assert_eq!(sorted("region:nocase"), "item pen ink \"ink\" cap ");
    let text = "k\nchr10\n007\nchr2\n";
    assert_eq!(
        written(text, "out.csv", |rows| rows.sort(["k:natural"])).unwrap(),
        "k\n007\nchr2\nchr10\n"
    );
    let counted =
        written("k\n007\n10\n7\n", "out.csv", |rows| rows.group_by(["k:num"]).aggregate([count()]));
    assert_eq!(counted.unwrap(), "k,count\n7,2\n10,1\n");
    let counted = written("k\nab\nAB\nAb\n", "out.csv", |rows| {
        rows.group_by(["k:nocase"]).aggregate([count()])
    });
    assert_eq!(counted.unwrap(), "k,count\nab,3\n");
}

#[test]
fn aggregates_have_names_and_follow_order_by() {
    let all = [
        count(),
        min("amount"),
        mean("amount"),
        median("amount"),
        aggregate_expr("max(amount) - 1").alias("x"),
    ];
    assert_eq!(
        sales(|sales| sales.aggregate(all)),
        "count,min_amount,mean_amount,median_amount,x\n4,1.50,4.5,2,9\n"
    );
    assert_eq!(
        sales(|sales| sales
            .group_by(["region"])
            .order_by(["amount:desc"])
            .aggregate([first("item")])),
        "region,first_item\nSouth,\"ink\"\nnorth,ink\n,cap\n"
    );
}

#[test]
fn null_keys_match_only_when_asked_to() {
    let matched = |on| sales(|sales| sales.clone().join(sales, on, How::Semi).aggregate([count()]));
    assert_eq!(matched(on(["region"])), "count\n3\n");
    assert_eq!(matched(on(["region"]).match_nulls()), "count\n4\n");
}

#[test]
fn a_mistake_names_its_step() {
    refused(&["filter(\"amuont > 1\"): ", "did you mean"], |sales| {
        sales.filter("amuont > 1").limit(1)
    });
    refused(&["select([\"itme\"]): ", "did you mean \"item\""], |sales| {
        sales.select(["itme"]).sort(["also wrong"])
    });
    refused(&["sort([\"item\"]): ", "region"], |sales| sales.drop(["item"]).sort(["item"]));
    refused(&["group_by([\"region\"]).aggregate([mean(\"amout\")]): ", "amount"], |sales| {
        sales.group_by(["region"]).aggregate([mean("amout")])
    });
    refused(&["join(.., [\"item\"], Inner): ", "right table", ".right("], |sales| {
        sales.clone().join(sales.drop(["item"]), ["item"], How::Inner)
    });
    refused(&["join(", "as many"], |sales| {
        sales.clone().join(sales, on(["item"]).right(["item", "region"]), How::Inner)
    });
    refused(&["join(", "keep_order", "How::Left"], |sales| {
        sales.clone().join(sales, on(["item"]).keep_order(), How::Full)
    });
    refused(&["join(", "as-of"], |sales| {
        sales.clone().join(sales, on(["item"]).as_of("amount", "amount"), How::Semi)
    });
    refused(&["union(..): ", "amount"], |sales| sales.clone().union(sales.drop(["amount"])));
    refused(&["rename(\"item\", \"amount\"): ", "already"], |sales| sales.rename("item", "amount"));
    refused(&["drop(", "no column"], |sales| sales.drop(["region", "item", "amount"]));
}

#[test]
fn a_wrong_type_guess_starts_the_job_again() {
    let numbers =
        (0..200_000).map(|row| if row == 123_457 { "x\n".into() } else { format!("{row}\n") });
    let text = format!("k\n{}", numbers.collect::<String>());
    assert_eq!(
        written(&text, "out.csv", |rows| rows.sort(["k:desc"]).limit(2)).unwrap(),
        "k\nx\n99999\n"
    );
}

#[test]
fn steps_get_cells_that_the_output_could_not_hold() {
    let lengths = written("k,v\n\"a\tb\nc\",1\n,2\n", "out.tsv", |rows| {
        rows.map_reduce(["length:num"], |rows| {
            rows.flat_map(|row, out| {
                out.write(row.get(0).filter(|cell| !cell.is_null()).map(|cell| cell.text().len()))
            })
        })
        .with_column("length", "coalesce(length, -1)")
    });
    assert_eq!(lengths.unwrap(), "length\n5\n-1\n");
}

#[test]
fn tables_are_read_and_written_with_options_of_their_own() {
    let scratch = Scratch::new();
    let paths = [scratch.write("a", "b|1\na|2\n"), scratch.write("b", "b|3\n")];
    let read = ReadOptions {
        no_header: true,
        delimiter: Some("|".parse().unwrap()),
        ..ReadOptions::default()
    };
    let write = WriteOptions { output_delimiter: Some(b';'), ..WriteOptions::default() };
    let (columns, plan) = Job::run(&Running::default(), |job| {
        let counts = job.read_with(paths, &read).group_by(["c1"]).aggregate([count()]);
        counts.write_with(
            scratch.path("hashed"),
            &WriteOptions { parts: Some(2), ..write.clone() },
            Partition::Hash,
        )?;
        counts.write_with(scratch.path("cut"), &write, Partition::Cuts(vec!["b".into()]))?;
        Ok((counts.columns()?, counts.explain()?))
    })
    .unwrap();
    assert_eq!(columns, ["c1", "count"]);
    assert!(plan.contains("count(*)") && plan.contains("Scan "), "{plan}");
    assert_eq!(scratch.text_parts("hashed"), ["a;1\n", "b;2\n"]);
    assert_eq!(scratch.text_parts("cut"), ["a;1\n", "b;2\n"]);
}

#[test]
fn any_last_operation_shares_its_rows_among_the_parts() {
    let lasts: [for<'job> fn(Table<'job>) -> Table<'job>; 8] = [
        |rows| rows.filter("k >= 0"),
        |rows| rows.cache(),
        |rows| {
            let cached = rows.cache();
            cached.clone().filter("k < 2000").union(cached.filter("k >= 2000"))
        },
        |rows| {
            let cached = rows.sort(["k"]).cache();
            cached.clone().join(cached, on(["k"]).keep_order(), How::Semi)
        },
        |rows| rows.clone().filter("k < 2000").union(rows.filter("k >= 2000")),
        |rows| rows.clone().join(rows, on(["k"]).keep_order(), How::Inner),
        |rows| rows.sort(["k"]).map_reduce(["k"], |rows| rows.flat_map(|row, out| out.write(row))),
        |rows| {
            rows.map_reduce(["k"], |rows| {
                rows.pairs_by(0).exchange(KeyLayout::group_by([Field::NUM])).arrange().values()
            })
        },
    ];
    let (scratch, rows) =
        (Scratch::new(), (0..4000).map(|row| format!("{row}\n")).collect::<String>());
    let input = scratch.write("in.csv", format!("k\n{rows}"));
    for (at, last) in lasts.into_iter().enumerate() {
        let running = Running { budget: Some(budgets(2)[2]), ..Running::default() };
        let options = WriteOptions { parts: Some(3), overwrite: true, ..WriteOptions::default() };
        Job::run(&running, |job| {
            last(job.read(&input)).write_with(scratch.path("out"), &options, Partition::Range)
        })
        .unwrap();
        let parts = scratch.text_parts("out");
        let parts = Vec::from_iter(parts.iter().map(|part| part.strip_prefix("k\n").unwrap()));
        assert!(parts.concat() == rows, "operation {at} wrote other rows");
        let sizes = Vec::from_iter(parts.iter().map(|part| part.lines().count()));
        assert!(sizes.iter().all(|&size| size > 600), "operation {at}: {sizes:?}");
    }
}

#[test]
fn a_join_key_may_name_a_type_on_either_side() {
    let joined = written("a,b\nAnn,ann\nbob,ANN\n", "out.csv", |rows| {
        let rights = rows.clone().select(["b"]).with_column("spelled", "b");
        rows.select(["a"]).join(rights, on(["a"]).right(["b:nocase"]), How::Inner).sort(["spelled"])
    });
    assert_eq!(joined.unwrap(), "a,spelled\nAnn,ANN\nAnn,ann\n");
}

#[test]
fn an_empty_file_is_a_table_with_no_rows() {
    let counted = written("", "out.csv", |rows| {
        let both = rows.clone().filter("v > 0").join(rows, ["k"], How::Left);
        both.group_by(["k"]).aggregate([count()]).sort(["count"])
    });
    assert_eq!(counted.unwrap(), "k,count\n");
}

#[test]
fn two_processes_write_twice_and_find_a_late_text_cell() {
    let scratch = Scratch::new();
    let cells =
        (0..30_000).map(|row| if row == 23_457 { "x\n".into() } else { format!("{row}\n") });
    scratch.write("in.csv", format!("k\n{}", cells.collect::<String>()));
    in_own_process(&scratch, 0, |_| {
        let mut running = Running::default();
        running.cluster.processes = Some(2);
        Job::run(&running, |job| {
            job.read("in.csv").aggregate([count()]).write("count.csv")?;
            job.read("in.csv").sort(["k:desc"]).limit(2).write("last.csv")
        })
    });
    assert_eq!(
        ["count.csv", "last.csv"].map(|name| scratch.text(name)),
        ["count\n30000\n", "k\nx\n9999\n"]
    );
}

#[test]
fn a_pipe_serves_every_use_in_one_write_and_no_later_write() {
    let scratch = Scratch::new();
    scratch.program("mkfifo", "in.csv").ok();
    let pipe = scratch.path("in.csv");
    std::thread::spawn(move || std::fs::write(pipe, SALES));
    let second = Job::run(&Running::default(), |job| {
        let sales = job.read(scratch.path("in.csv"));
        let items = job.sql("select item from sales", [("sales", sales.clone())]);
        items
            .union(sales.clone().select(["item"]))
            .aggregate([count()])
            .write(scratch.path("out.csv"))?;
        sales.write(scratch.path("again.csv"))
    });
    assert_eq!(scratch.text("out.csv"), "count\n8\n");
    assert!(second.unwrap_err().to_string().contains("a pipe can be opened only once"));
}
