//! The values of functions, as they are printed. They are DuckDB's, except where numbers pass its sizes.

use super::{call, constant};
use crate::expr::{Expr, Value};
use crate::key::Notation;

fn value(name: &str, arguments: Vec<Expr>) -> Result<Value, String> {
    call(name, arguments)?.value(&|_| Value::Null, &Notation::default())
}

/// Each line has a function, its [constant] arguments after semicolons, and its value after an arrow.
/// For an error it has `!` and a piece of the message.
fn check(cases: &str) {
    for case in cases.lines().map(str::trim_start).filter(|case| !case.is_empty()) {
        let (call, expected) = case.split_once(" =>").unwrap();
        let mut parts = call.split("; ");
        match (value(parts.next().unwrap(), parts.map(constant).collect()), expected.trim_start()) {
            (Ok(Value::Null), expected) => assert_eq!("null", expected, "{case}"),
            (Ok(value), expected) => assert_eq!(value.to_string(), expected, "{case}"),
            (Err(message), expected) => {
                let piece = expected.strip_prefix('!');
                assert!(piece.is_some_and(|piece| message.contains(piece)), "{case}: {message}");
            }
        }
    }
}

#[test]
fn numbers_are_exact() {
    check(
        "+; 1.50; 1 => 2.50
        +; 9223372036854775807; 1 => 9223372036854775808
        -; 9223372036854775808.0; 9223372036854775807 => 1.0
        *; 0.0000000001; 0.0000000010 => 0.00000000000000000010
        *; 1.0; 100000000000000000000 => 100000000000000000000.0
        negate; -9223372036854775808 => 9223372036854775808
        //; -7; 2 => -3
        //; -9223372036854775808; -1 => 9223372036854775808
        %; -7.5; 2 => -1.5
        %; 1; 0 => !divides by zero
        //; 1; 0.0 => !divides by zero
        round; 1.25; 1 => 1.3
        round; -1.25; 1 => -1.3
        round; 1.25; 4 => 1.25
        round; 1255.5; -2 => 1300
        round; 0.5000000000000000000001 => 1
        round; 1; -1000000 => !100000 digits
        rescale; 1.5; 3 => 1.500
        rescale; -2.5; 0 => -3
        rescale; 1; 20 => 1.00000000000000000000
        rescale; 1; 1000000000 => !100000 digits
        floor; -1.5 => -2
        ceil; -1.5 => -1
        trunc; 1.79; 1 => 1.7
        greatest; 1; null; 2.50 => 2.50
        nullif; 1; 1.0 => null",
    );
    let mut number = constant("1e9999");
    for _ in 0..3 {
        number = value("*", vec![number.clone(), number]).unwrap().into();
    }
    assert!(value("*", vec![number.clone(), number]).unwrap_err().contains("100000 digits"));
}

#[test]
fn floats_follow_ieee_754() {
    check(
        "/; 1; 3 => 0.3333333333333333
        /; 4; 2 => 2.0
        /; -1; 0 => -inf
        /; 0; 0 => nan
        /; 3; 200000 => 1.5e-05
        *; f:1e8; 1e8 => 1e+16
        *; f:1e8; 1e7 => 1000000000000000.0
        +; f:1e-100; 0 => 1e-100
        +; f:0; 0.1000000000000000055511151231257827 => 0.1
        round; f:2.5 => 3.0
        round; f:1234.5678; -2 => 1200.0
        round; f:1.5; 400 => 1.5
        greatest; f:nan; f:inf => nan
        log; 2; 8 => 3.0
        ln; 0 => -inf",
    );
}

#[test]
fn text_is_counted_in_characters() {
    check(
        r"length; 'é€a => 3
        substring; 'héllo; 2; 3 => éll
        substring; 'hello; 0; 2 => h
        substring; 'hello; -7; 4 => he
        substring; 'hello; 3; -2 => he
        substring; 'hello; 9; -6 => llo
        left; 'hello; -2 => hel
        right; 'hello; -2 => llo
        right; 'hé; 1 => é
        split_part; 'a,b; ',; -1 => b
        split_part; 'a,b; ',; 3 =>
        split_part; 'ab; '; 2 => b
        split_part; 'aéb; '; -2 => é
        split_part; 'a,b; ',; 0 =>
        split_part; 'a,b; ',; -3 =>
        replace; 'ab; '; 'x => ab
        rtrim; 'éaéxé; 'xé => éa
        replace; 'aaa; 'aa; 'b => ba
        translate; 'abc; 'aab; 'xy => xc
        trim; 'xxaxbyx; 'xy => axb
        lpad; 'é; 4; 'ab => abaé
        rpad; 'hello; 2; 'x => he
        lpad; 'a; 4; ' => !empty string
        strpos; 'éab; 'b => 3
        upper; 'straße => STRAẞE
        concat; null; 1.50; 'a => 1.50a
        concat_ws; ',; null; 1; 2 => 1,2
        ||; 'a; null => null
        chr; 55296 => !not the code
        repeat; 'ab; 1000000000000 => !256 KiB
        lpad; 'a; 1e30; 'b => !256 KiB
        like; 'a%; 'a!%; '! => true
        like; 'ab; 'a!%; '! => false
        like; 'a; 'a!; '! => !ends in its ESCAPE
        ilike; 'ÉCOLE; 'é_o% => true
        regexp_matches; 'é; '\w => false
        regexp_full_match; 'ab; 'a|ab => true
        regexp_extract; 'a12b; '([^\d])(\d+); 2 => 12
        regexp_extract; 'abc; 'x =>
        regexp_replace; 'abab; '(a); '[\1\0$1\\] => [aa$1\]bab
        regexp_replace; 'abab; 'A; 'x; 'gi => xbxb
        regexp_replace; 'é; '; '-; 'g => -é-",
    );
}

#[test]
fn bytes_that_are_not_utf8_are_kept() {
    let text = |bytes: &[u8]| Value::Text(bytes.into());
    let of = |name, more: &[&str]| {
        let arguments = [text(b"a\xe9\xc3\xa9\xe2\x82").into()].into_iter();
        value(name, arguments.chain(more.iter().map(|code| constant(code))).collect()).unwrap()
    };
    assert_eq!(of("length", &[]), 5.into());
    assert_eq!(of("upper", &[]), text(b"A\xe9\xc3\x89\xe2\x82"));
    assert_eq!(of("substring", &["2", "2"]), text(b"\xe9\xc3\xa9"));
    assert_eq!(of("regexp_replace", &["'é", "'e"]), text(b"a\xe9e\xe2\x82"));
    assert_eq!(of("like", &["'a_é__"]), true.into());
}

#[test]
fn times_follow_the_calendar() {
    check(
        "+; d:2020-01-31; m:1 month => 2020-02-29 00:00:00
        +; d:2020-02-28; 2 => 2020-03-01
        -; d:0001-01-01; 1 => 0001-12-31 (BC)
        +; d:9999-12-31; 1 => !out of range
        -; d:2020-01-01; d:2019-01-01 => 365
        -; t:2020-01-01; t:2020-01-03 01:02:03.5 => -2 days -01:02:03.5
        *; i:1 day; 1.5 => 1 day 12:00:00
        /; i:1 day 02:00:00; 4 => 06:30:00
        to_months; -14 => -1 year -2 months
        to_months; 1.5 => !whole number
        to_days; 0 => 00:00:00
        date_trunc; 'week; t:2020-02-05 01:00 => 2020-02-03 00:00:00
        date_trunc; 'quarter; d:1969-12-31 => 1969-10-01 00:00:00
        date_diff; 'hour; t:2020-01-01 01:59; t:2020-01-01 02:00 => 1
        date_diff; 'week; d:2020-01-05; d:2020-01-06 => 0
        date_diff; 'month; d:2020-01-31; d:2019-12-01 => -1
        date_part; 'ms; t:2020-01-01 01:02:03.5 => 3500
        date_part; 'dow; d:2021-01-03 => 0
        yearweek; d:2021-01-01 => 202053
        last_day; t:2020-02-01 10:00 => 2020-02-29
        make_date; 2021; 2; 29 => !not a date that exists
        epoch; d:2020-01-01 => 1577836800.0
        epoch_ms; -1 => 1969-12-31 23:59:59.999
        to_timestamp; 1.5 => 1970-01-01 00:00:01.5
        dayname; d:2020-01-01 => Wednesday
        strftime; t:2020-01-02 03:04:05.678; '%f %g %-d %c %%g => 678000 678 2 2020-01-02 03:04:05 %g
        strptime; '03; '%d => 1900-01-03 00:00:00
        strptime; '1/2/2020 1:2:3.5 +0100; '%d/%m/%Y %H:%M:%S.%f %z => 2020-02-01 00:02:03.5
        strptime; 'x; '%d => !try_strptime
        try_strptime; 'x; '%d => null",
    );
}
