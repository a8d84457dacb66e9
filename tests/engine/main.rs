//! Sort and join against plain models, and the programs from end to end.

#[path = "../support/mod.rs"]
mod support;

#[test]
fn sorts_under_every_budget() {
    let scratch = support::Scratch::new();
    scratch.write("in", "b\na\n");
    for budget in support::budgets(2) {
        support::run_in_process(&scratch, "sort @in -o @out", budget).unwrap();
        assert_eq!(scratch.text("out"), "a\nb\n");
    }
    assert_eq!(scratch.bykey("sort in").ok(), "a\nb\n");
}
