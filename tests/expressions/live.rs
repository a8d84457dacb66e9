//! Expressions under `--follow`.

use crate::support::Scratch;

/// Two inputs of two epochs each.
fn epochs() -> Scratch {
    let scratch = Scratch::new();
    for (epoch, rows) in [
        ("l/1", "k\tv\na\t5\nb\t10\n"),
        ("l/2", "k\tv\na\t7\nB\t20\n"),
        ("r/1", "k\tw\na\t1\n"),
        ("r/2", "k\tw\nb\t2\n"),
    ] {
        scratch.write(&format!("{epoch}/part"), rows);
        scratch.write(&format!("{epoch}/_SUCCESS"), "");
    }
    scratch
}

/// The changes of both epochs, where the job is started anew for each.
fn changes(command: &str) -> [String; 2] {
    let scratch = epochs();
    [1, 2].map(|epoch| {
        scratch.bykey(&format!("{command} --follow -o out --until {epoch}")).ok();
        scratch.text_parts(&format!("out/{epoch}")).concat().replace('\t', " ")
    })
}

#[test]
fn groups_are_filtered_and_computed() {
    assert_eq!(
        changes(
            "group l --set 'k=lower(k)' --set 'x=v*2' --where 'v > 6' -k k --agg n=count:x,sum:x"
        ),
        ["diff k n sum_x\n+1 b 1 20\n", "diff k n sum_x\n+1 a 1 14\n-1 b 1 20\n+1 b 2 60\n"]
    );
    assert_eq!(
        changes("group l --set all=1 --set 'x=v+0' -k all --order-by x:desc --first 1"),
        ["diff k v all x\n+1 b 10 1 10\n", "diff k v all x\n-1 b 10 1 10\n+1 B 20 1 20\n"]
    );
}

#[test]
fn joins_are_filtered_and_computed() {
    assert_eq!(
        changes(
            "join l r --set 'k=lower(k)' -k k --set 'x=w+1' --where 'v <> 7 and x > 1' --select k,v,x"
        ),
        ["diff k v x\n+1 a 5 2\n", "diff k v x\n+1 b 10 3\n+1 b 20 3\n"]
    );
    assert_eq!(
        changes("join l r -k k --how left --where 'v = 10'"),
        ["diff k v w\n+1 b 10 \n", "diff k v w\n-1 b 10 \n+1 b 10 2\n"]
    );
}

#[test]
fn a_column_keeps_the_type_of_its_first_epoch() {
    let scratch = Scratch::new();
    for (epoch, rows) in [("1", "a\t9\t10\nb\t10\t9\n"), ("2", "c\t007\t8\n")] {
        scratch.write(&format!("in/{epoch}/part"), rows);
        scratch.write(&format!("in/{epoch}/_SUCCESS"), "");
    }
    let run = |flags: &str| {
        scratch.bykey(&format!("group in -k 1 --agg count --follow --until 2 {flags}"))
    };
    run("--where 'c2 < c3' -o out").fails(1, &["in/2/part, line 1", "--schema"]);
    assert_eq!(scratch.text_parts("out/1"), ["+1\ta\t1\n"]);
    run("--schema k,v:int,w --where 'v < w' -o declared").ok();
    assert_eq!(scratch.text_parts("declared/2"), ["+1\tc\t1\n"]);
}

#[test]
fn the_journal_has_expressions_only_if_they_are_given() {
    let (scratch, group) = (epochs(), "group l -k k --agg count --follow");
    scratch.bykey(&format!("{group} --until 1 -o out")).ok();
    let journal = scratch.text("out/_journal");
    assert!(!journal.contains("--where") && !journal.contains("--set"), "{journal}");
    scratch
        .bykey(&format!("{group} --until 2 -o out --where 'v > 1'"))
        .fails(1, &["different job", "--where"]);
}

#[test]
fn each_snapshot_is_the_batch_result_and_the_changes_add_up_to_it() {
    for command in [
        "group {l} -k k --agg count --limit 2",
        "group {l} -k k --agg p95:v,median:v,stddev:v",
        "group {l} --agg count,sum:v",
        "group {l} -k k --first 1 --order-by v:num:desc --limit 2",
        "join {l} {r} -k k --limit 2",
        "join {l} {r} -k k --keep-order --limit 2",
        "join {l} {r} -k k --asof v:num --right-asof w --how left",
        "join {l} {r} -k k --where 'v > 5 * w'",
        "join {l} {r} -k k --how left --set 'x=coalesce(w, 0)'",
    ] {
        let (scratch, mut rows) = (epochs(), Vec::new());
        let live = command.replace("{l}", "l").replace("{r}", "r");
        for (epoch, files) in [(1, "1"), (2, "*")] {
            let batch = command.replace("{l}", &format!("l/{files}"));
            let batch = scratch.bykey(&batch.replace("{r}", &format!("r/{files}"))).ok();
            for flags in ["-o changes", "-o whole --snapshot"] {
                scratch.bykey(&format!("{live} --follow --until {epoch} {flags}")).ok();
            }
            assert_eq!(scratch.text_parts(&format!("whole/{epoch}")), [&*batch], "{command}");
            for change in scratch.text_parts(&format!("changes/{epoch}"))[0].lines().skip(1) {
                match change.split_once('\t').unwrap() {
                    ("+1", row) => rows.push(row.to_owned()),
                    ("-1", row) => _ = rows.remove(rows.iter().position(|own| own == row).unwrap()),
                    _ => panic!("{command}: {change}"),
                }
            }
            let mut expected = Vec::from_iter(batch.lines().skip(1));
            expected.sort_unstable();
            rows.sort_unstable();
            assert_eq!(rows, expected, "{command}");
        }
        let other = format!("{} --limit 9 --follow -o changes", live.replace(" --limit 2", ""));
        scratch.bykey(&other).fails(1, &["different job", "--limit"]);
    }
}
