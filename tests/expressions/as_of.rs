//! `join --asof`.

use fastrand::Rng;

use crate::support::{Scratch, seeds};
use crate::{assert_prints, assert_writes, cell, csv, with_files};

fn market() -> Scratch {
    with_files(&[
        (
            "t.csv",
            "s,at,n\na,2016-11-26 10:00,1\nb,2016-11-26 10:00,2\na,,3\na,2016-11-26 08:00,4\n",
        ),
        (
            "q.csv",
            "s,when,p\na,2016-11-26 11:00,9\na,,8\na,2016-11-26T10:00Z,5\na,26 Nov 2016 10:00,\"6\"\na,2016-11-26 09:00,4\n",
        ),
    ])
}

#[test]
fn unsorted_rows_match_and_rows_without_a_time_do_not() {
    let join = |flags| format!("join t.csv q.csv --right-asof when {flags}");
    assert_prints(
        &market(),
        &[
            (
                &join("-k s --asof at:time"),
                "s,at,n,when,p\na,2016-11-26 10:00,1,26 Nov 2016 10:00,\"6\"\n",
            ),
            (&join("-k s --asof at:time --how left --select n,p"), "n,p\n1,\"6\"\n3,\n4,\n2,\n"),
            (&join("-k s --asof at:time:desc --select n,p"), "n,p\n1,\"6\"\n4,4\n"),
            (&join("--asof at:time --select n,p"), "n,p\n1,\"6\"\n2,\"6\"\n"),
            // The filter sees the match, and does not make an earlier row match.
            (&join("-k s --asof at:time --where 'p < 6' --select n"), "n\n"),
        ],
    );
}

#[test]
fn mistakes_are_named() {
    let scratch = market();
    scratch.bykey("join t.csv q.csv -k s --asof at").fails(2, &["--right-asof"]);
    scratch.bykey("join t.csv t.csv -k s --asof at --how full").fails(2, &["--how left"]);
    scratch
        .bykey("join t.csv t.csv -k s --asof at:time --right-asof n:num")
        .fails(2, &["different types"]);
    scratch.write("n", "a\t9\na\t10\n");
    let outcome = scratch.bykey("join n n -k 1 --asof 2").run();
    assert!(outcome.stderr.contains("2:num"), "{outcome}");
}

#[derive(Clone, Copy)]
struct Event {
    key: Option<i64>,
    time: Option<i64>,
    id: i64,
}

#[test]
fn as_of_joins_agree_with_a_model() {
    for seed in seeds(24) {
        let mut rng = Rng::with_seed(seed);
        let (keys, times) = (rng.i64(1..8), rng.i64(1..60));
        let [mut lefts, rights] = [0, 1].map(|_| {
            let count = rng.i64(0..250);
            let mut below = |end| (rng.u8(..8) > 0).then(|| rng.i64(0..end));
            Vec::from_iter((0..count).map(|id| Event { key: below(keys), time: below(times), id }))
        });
        let cells = |event: &Event| vec![cell(event.key), cell(event.time), event.id.to_string()];
        let [left, right] =
            [&lefts, &rights].map(|events| format!("k,t,id\n{}", csv(events.iter().map(cells))));
        let scratch = with_files(&[("l.csv", &left), ("r.csv", &right)]);
        let [is_left, keeps_order, is_forward, matches_nulls, is_limited] =
            [2, 3, 4, 4, 4].map(|odds| rng.u8(..odds) == 0);
        if !keeps_order {
            lefts.sort_by_key(|event| (event.key.is_none(), event.key));
        }
        let sign = if is_forward { -1 } else { 1 };
        let joined = lefts.iter().filter_map(|left| {
            let is_candidate = |right: &&Event| {
                let is_in_time = left
                    .time
                    .zip(right.time)
                    .is_some_and(|(left, right)| sign * right <= sign * left);
                is_in_time && left.key == right.key && (matches_nulls || left.key.is_some())
            };
            let right = rights
                .iter()
                .filter(is_candidate)
                .max_by_key(|right| right.time.map(|time| sign * time));
            let added =
                vec![cell(right.and_then(|right| right.time)), cell(right.map(|right| right.id))];
            (is_left || right.is_some()).then(|| [cells(left), added].concat())
        });
        let expected = csv(joined.take(if is_limited { 20 } else { usize::MAX }));
        let flags = [
            (is_forward, ":desc"),
            (is_left, " --how left"),
            (keeps_order, " --keep-order"),
            (matches_nulls, " --match-nulls"),
            (is_limited, " --limit 20"),
        ];
        let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
        let command = format!("join @l.csv @r.csv -k k:num --asof t:num{flags}");
        assert_writes(&scratch, &command, &format!("k,t,id,t_right,id_right\n{expected}"), seed);
    }
}
