//! The casts that are inserted, the constants that are folded, and the messages.

use super::{call, constant};
use crate::expr::DataType::{self, Boolean, Cell, Date, Float, Number, Text, Timestamp};
use crate::expr::{Comparison, Expr, Function, RelationId};

fn column(data_type: DataType) -> Expr {
    RelationId::fresh().attribute(0, data_type).into()
}

/// The expression as SQL, where each column is named for its type, or the message.
fn sql(expr: Result<Expr, String>) -> String {
    let name = |own: crate::expr::Attribute| format!("{:?}", own.data_type).to_lowercase();
    expr.map_or_else(|message| message, |expr| expr.display(&name))
}

fn less(a: Expr, b: Expr) -> Result<Expr, String> {
    Expr::call(Function::Compare(Comparison::Less), vec![a, b])
}

#[test]
fn text_is_read_as_what_the_expression_needs() {
    assert_eq!(sql(less(column(Text), constant("5"))), "CAST(text AS NUMBER) < 5");
    assert_eq!(sql(less(column(Cell), constant("'5"))), "CAST(cell AS TEXT) < '5'");
    assert_eq!(sql(less(column(Number), constant("'5"))), "number < 5");
    assert_eq!(sql(less(column(Float), constant("5"))), "float < DOUBLE '5.0'");
    assert_eq!(sql(less(column(Date), constant("'2016-11-26"))), "date < DATE '2016-11-26'");
    assert_eq!(
        sql(less(column(Date), constant("'2016-11-26 10:00"))),
        "CAST(date AS TIMESTAMP) < TIMESTAMP '2016-11-26 10:00:00'"
    );
    assert_eq!(sql(call("+", [column(Cell), constant("1")])), "CAST(cell AS NUMBER) + 1");
    assert_eq!(sql(call("-", [column(Date), constant("'2016-11-26")])), "date - DATE '2016-11-26'");
    assert_eq!(sql(call("hour", [column(Text)])), "hour(CAST(text AS TIMESTAMP))");
    assert_eq!(sql(call("LEN", [column(Number)])), "length(CAST(number AS TEXT))");
    assert_eq!(
        sql(call("ifnull", [column(Date), constant("'2016-11-26")])),
        "COALESCE(date, DATE '2016-11-26')"
    );
    assert_eq!(
        sql(call("ifnull", [column(Number), constant("'")])),
        "COALESCE(CAST(number AS TEXT), '')"
    );
}

#[test]
fn constants_are_folded_unless_they_fail() {
    let last_day = call("-", [constant("d:1998-12-01"), constant("i:90 days")]).unwrap();
    assert_eq!(sql(less(column(Date), last_day)), "date < DATE '1998-09-02'");
    assert_eq!(sql(call("extract", [constant("'YEARS"), column(Date)])), "year(date)");
    assert_eq!(sql(call("if", [constant("b:false"), constant("1"), column(Number)])), "number");
    assert_eq!(
        sql(Expr::call(Function::And, vec![constant("b:true"), column(Boolean)])),
        "boolean"
    );
    assert_eq!(call("+", [constant("null"), constant("f:1")]), Ok(Expr::null(Float)));
    assert_eq!(sql(call("%", [constant("1"), constant("0")])), "1 % 0");
}

#[test]
fn what_can_never_work_is_refused() {
    let messages = [
        (call("sqrt", [column(Date)]), "sqrt cannot take (date); it takes (double)"),
        (
            call("substr", [column(Text)]),
            "substring cannot take (text); it takes (text, number, [number])",
        ),
        (less(column(Date), column(Number)), "date cannot be compared with number"),
        (less(column(Number), constant("'x")), "\"x\" is not a number"),
        (column(Date).cast(Number), "date cannot be read as number"),
        (
            call("ifnull", [column(Date), constant("1")]),
            "the results of COALESCE mix date and number",
        ),
        (
            call("+", [constant("m:1 month"), constant("i:1 day")]),
            "an interval of months or years has no",
        ),
        (
            call("regexp_matches", [column(Text), constant("'(")]),
            "\"(\" is not a regular expression: unclosed group",
        ),
        (call("date_trunc", [constant("'dow"), column(Timestamp)]), "\"dow\" is not a period"),
        (call("strftime", [column(Timestamp), constant("'%")]), "\"%\" is not a time pattern"),
    ];
    for (expr, start) in messages {
        let message = expr.unwrap_err();
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn only_some_calls_can_fail() {
    let can_fail = |name, a, b| call(name, [a, b]).unwrap().can_fail();
    assert!(can_fail("%", column(Number), column(Number)));
    assert!(can_fail("+", column(Text), constant("1")));
    assert!(can_fail("regexp_matches", column(Text), column(Text)));
    assert!(!can_fail("%", column(Number), constant("2")));
    assert!(!can_fail("/", column(Number), column(Number)));
    assert!(!can_fail("like", column(Cell), constant("'a%")));
}

#[test]
fn sql_has_the_parentheses_that_it_needs() {
    let minus = |a, b| call("-", [a, b]).unwrap();
    let difference = || minus(constant("1"), column(Number));
    assert_eq!(sql(Ok(minus(difference(), difference()))), "1 - number - (1 - number)");
    assert_eq!(sql(call("*", [column(Number), difference()])), "number * (1 - number)");
    assert_eq!(sql(call("like", [column(Text), constant("'it's")])), "text LIKE 'it''s'");
}

#[test]
fn the_manual_lists_every_function() {
    let manual = include_str!("../../../docs/functions.md");
    for name in Function::names() {
        assert!(
            manual.contains(&format!("`{name}(")) || manual.contains(&format!("`{name}`")),
            "{name}"
        );
    }
}
