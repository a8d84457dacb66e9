//! Notes on results that are right, and may not be what was meant.

use crate::{script, with};

#[test]
fn a_join_that_matches_nothing_shows_a_key_of_each_side() {
    let scratch = with(&[("l", "\tx\n007\ty\n"), ("r", "7\tz\n"), ("none", "")]);
    for line in [
        "bykey join l r -k 1",
        "bykey join l r -k 1 --how left --keep-order",
        "bykey join l r -k 1 --how anti --processes 2",
        "cat l | bykey join - r -k 1",
        &format!("'{}' l r -", env!("CARGO_BIN_EXE_imei_join")),
    ] {
        let outcome = script(&scratch, line).run();
        assert!(outcome.status.success(), "{outcome}");
        assert_eq!(outcome.stderr.matches("\"007\" in ").count(), 1, "{outcome}");
        assert!(outcome.stderr.contains("\"7\" in r"), "{outcome}");
    }
    for line in
        ["l r -k 1:num", "l r -k 1:num --how anti --keep-order", "l none -k 1", "l r -k 1 -q"]
    {
        scratch.bykey(&format!("join {line}")).ok();
    }
}

#[test]
fn a_text_sort_of_numbers_offers_num() {
    let scratch = with(&[("a.csv", "k,n,id\na,9,09\nb,,10\nc,10,11\n"), ("numbers", "9\n10\n")]);
    for (line, advice) in [
        ("sort a.csv -k k,n:desc", "n:num:desc"),
        ("group a.csv -k k --order-by n --first 1", "n:num"),
        ("sort numbers", "1:num"),
    ] {
        let outcome = scratch.bykey(line).run();
        assert!(outcome.status.success() && outcome.stderr.contains(advice), "{outcome}");
    }
    scratch.bykey("sort a.csv -k id,k,n:num").ok();
}
