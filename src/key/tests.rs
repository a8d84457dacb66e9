use std::cmp::Ordering;

use bigdecimal::{BigDecimal, RoundingMode};
use fastrand::Rng;
use jiff::Timestamp;

use super::*;

const PLAIN: Notation = Notation { decimal_comma: false, thousands: false, time_format: None };
const COMMA: Notation = Notation { decimal_comma: true, ..PLAIN };
const THOUSANDS: Notation = Notation { thousands: true, ..PLAIN };

fn key_in(field: Field, cell: &[u8], notation: &Notation) -> Result<Vec<u8>, String> {
    let mut out = vec![7];
    let outcome = field.encode(cell, notation, &mut out);
    assert_eq!(out.remove(0), 7);
    assert_eq!(outcome.is_err(), out.is_empty());
    outcome.map(|_| out).map_err(|unreadable| unreadable.describe(cell))
}

fn key(field: Field, cell: impl AsRef<[u8]>) -> Vec<u8> {
    key_in(field, cell.as_ref(), &PLAIN).unwrap()
}

fn canonical(field: Field, key: &[u8]) -> String {
    let mut out = Vec::new();
    field.canonical(key, &mut out);
    String::from_utf8(out).unwrap()
}

fn reread(field: Field, cell: &str, notation: &Notation) -> Result<String, String> {
    key_in(field, cell.as_bytes(), notation).map(|key| canonical(field, &key))
}

/// Keys order as their values do in both directions, end where `skip` says, and read back.
fn check_order<T: Ord>(ascending: Field, mut cells: Vec<(T, Vec<u8>)>) {
    cells.sort();
    for field in [ascending, ascending.desc()] {
        let keys: Vec<_> = cells.iter().map(|(_, cell)| key(field, cell)).collect();
        for (encoded, (_, cell)) in keys.iter().zip(&cells) {
            for after in [&[][..], &[0; 9], &[0xff; 9]] {
                let (longer, mut text) = ([encoded, after].concat(), Vec::new());
                assert_eq!(field.skip(&longer), encoded.len(), "{}", cell.escape_ascii());
                field.canonical(&longer, &mut text);
                assert_eq!(&key(field, text), encoded, "{}", cell.escape_ascii());
            }
        }
        for (keys, cells) in keys.windows(2).zip(cells.windows(2)) {
            let order = cells[0].0.cmp(&cells[1].0);
            let expected = if field.descending { order.reverse() } else { order };
            let (a, b) = (cells[0].1.escape_ascii(), cells[1].1.escape_ascii());
            assert_eq!(keys[0].cmp(&keys[1]), expected, "{field}: {a} and {b}");
            assert!(order == Ordering::Equal || !keys[1].starts_with(&keys[0]));
        }
    }
}

fn random_bytes(rng: &mut Rng, alphabet: &[u8], longest: usize) -> Vec<u8> {
    (0..rng.usize(..=longest)).map(|_| *rng.choice(alphabet).unwrap()).collect()
}

fn random_number(rng: &mut Rng) -> (BigDecimal, String) {
    let digits = |rng: &mut Rng| {
        let alphabet = rng.choice([&b"0123456789"[..], b"0001", b"09"]).unwrap();
        let longest = rng.choice([2, 9, 21, 60]).unwrap();
        String::from_utf8(random_bytes(rng, alphabet, longest)).unwrap()
    };
    let mut text =
        format!("{}{}{}", rng.choice(["", "", "-", "-", "+"]).unwrap(), digits(rng), rng.u8(..10));
    if rng.bool() {
        text += &format!(".{}{}", digits(rng), rng.u8(..2));
    }
    if rng.u8(..4) == 0 {
        text += &format!("e{}", rng.i32(-300..300) / rng.i32(1..40));
    }
    (text.parse().unwrap(), text)
}

#[test]
fn text_orders_as_bytes() {
    let mut rng = Rng::with_seed(1);
    let alphabets = [&b"ab"[..], b"\x00\x01\x02a\xfe\xff", b"aaaaaaaaa\x00\x02\x81\x82"];
    let cells = (0..6000).map(|index| random_bytes(&mut rng, alphabets[index % 3], 20));
    check_order(Field::TEXT, cells.map(|cell| (cell.clone(), cell)).collect());
    assert_eq!(key(Field::TEXT, "abc"), b"abc\0");
}

#[test]
fn nocase_folds_normalises_and_trims() {
    let mut rng = Rng::with_seed(2);
    let cells = (0..4000).map(|_| random_bytes(&mut rng, b"aAzZ@[`{ \x01\xff", 18));
    let folded = |cell: &[u8]| cell.trim_ascii().to_ascii_lowercase();
    check_order(Field::NOCASE, cells.map(|cell| (folded(&cell), cell)).collect());
    for (a, b) in
        [("Straße", "STRASSE"), ("e\u{301}", "É"), ("\u{a0}ΟΔΟΣ ", "οδος"), ("\u{212a}", "k")]
    {
        assert_eq!(key(Field::NOCASE, a), key(Field::NOCASE, b));
    }
    assert_ne!(key(Field::NOCASE, "é"), key(Field::NOCASE, "e"));
}

#[test]
fn natural_orders_runs_of_digits_as_numbers() {
    let model = |cell: &[u8]| {
        let (mut pieces, mut zeros) = (Vec::new(), Vec::new());
        for piece in cell.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()) {
            if piece[0].is_ascii_digit() {
                let value: BigDecimal = str::from_utf8(piece).unwrap().parse().unwrap();
                pieces.push((b'0', value));
                zeros.push(piece.len());
            } else {
                pieces.push((piece[0], 0.into()));
            }
        }
        (pieces, zeros)
    };
    let mut rng = Rng::with_seed(10);
    let shapes = [
        (&b"01a"[..], 7),
        (b"019./:a\x00\x01\xff", 6),
        (b"00000000001.", 30),
        (b"0123456789", 120),
    ];
    let cells = (0..8000).map(|index| {
        let (alphabet, longest) = shapes[index % shapes.len()];
        random_bytes(&mut rng, alphabet, longest)
    });
    check_order(Field::NATURAL, cells.map(|cell| (model(&cell), cell)).collect());
    let ladder = "| 1|0|00|1.9|1.10|9.0.0.1|10.0.0.1|a|a1|a01|a001|a1b|a01b|a1c|a2|a10|ab";
    check_order(Field::NATURAL, ladder.split('|').map(Vec::from).enumerate().collect());
}

#[test]
fn marks_between_thousands_are_read_where_they_have_one_reading() {
    // What is read by default, under --thousands and under --decimal-comma.
    for (cell, readings) in [
        ("1,250.50", ["1250.5", "1250.5", ""]),
        ("-1,250,000", ["-1250000", "-1250000", ""]),
        ("+999,000.5e1", ["9990005", "9990005", ""]),
        ("1,250", ["", "1250", "1.25"]),
        ("-1,250e1", ["", "-12500", "-12.5"]),
        ("1.250", ["1.25", "1.25", "1250"]),
        ("1.250,50", ["", "", "1250.5"]),
        ("1.250.000", ["", "", "1250000"]),
        ("12,34", ["", "", "12.34"]),
        ("0,250", ["", "", "0.25"]),
        ("1250,000", ["", "", "1250"]),
        (",250", ["", "", "0.25"]),
        ("0,250.5", [""; 3]),
        ("1,25.5", [""; 3]),
        ("1,250,00", [""; 3]),
        ("1,250,", [""; 3]),
        ("1,250.000,5", [""; 3]),
    ] {
        let read = [&PLAIN, &THOUSANDS, &COMMA].map(|notation| reread(Field::NUM, cell, notation));
        assert_eq!(read.clone().map(Result::unwrap_or_default), readings, "{cell}");
        if let Err(message) = &read[0] {
            let named = ["--thousands", "--decimal-comma"].map(|flag| message.contains(flag));
            assert_eq!(named, [read[1].is_ok(), read[2].is_ok()], "{message}");
        }
    }
}

#[test]
fn numbers_order_by_value() {
    let mut rng = Rng::with_seed(3);
    let mut cells: Vec<_> = (0..8000).map(|_| random_number(&mut rng)).collect();
    for bits in 0..66 {
        for text in [-1, 0, 1].map(|step| ((1_i128 << bits) + step).to_string()) {
            let forms = [format!("-{text}"), format!("{text}.5"), format!("{text}0e-1"), text];
            cells.extend(forms.map(|text| (text.parse().unwrap(), text)));
        }
    }
    check_order(Field::NUM, cells.into_iter().map(|(value, text)| (value, text.into())).collect());
    let ladder =
        "-inf -1e999999999999 -1e999999999 -1 -1e-999999999 0 1e-999999999 .5 5. 1e999999999 INF";
    check_order(Field::NUM, ladder.split(' ').map(Vec::from).enumerate().collect());
}

#[test]
fn the_quick_reading_of_numbers_agrees_with_the_grammar() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..30_000 {
        let cell = random_bytes(&mut rng, b"00112345678999012345678901234567.,-/:\xba", 17);
        for notation in [&PLAIN, &COMMA, &THOUSANDS] {
            let spaced = key_in(Field::NUM, &[b" ", &cell[..]].concat(), notation);
            assert_eq!(
                key_in(Field::NUM, &cell, notation).ok(),
                spaced.ok(),
                "{}",
                cell.escape_ascii()
            );
        }
    }
}

#[test]
fn numbers_read_back_without_needless_zeros() {
    let long = "1000000000000000000000000000000000";
    for (cell, text) in [
        ("007", "7"),
        ("-0.0", "0"),
        ("-1.50", "-1.5"),
        ("1e3", "1000"),
        (long, long),
        ("12e-12", "0.000000000012"),
        ("1.5e99", "1.5e99"),
    ] {
        assert_eq!(reread(Field::NUM, cell, &PLAIN).unwrap(), text);
    }
    assert_eq!(reread(Field::NUM, "-1.234.567,50", &COMMA).unwrap(), "-1234567.5");
    for cell in ["1.5", "0.123", "1234.567", "1.2345", "1,2,3"] {
        assert!(reread(Field::NUM, cell, &COMMA).is_err(), "{cell}");
    }
    for cell in ["-", ".", "-.", "1e", "e1", "1 2", "0x10", "--1", "1e1234567890123456789"] {
        assert!(reread(Field::NUM, cell, &PLAIN).is_err(), "{cell}");
    }
    assert!(reread(Field::NUM, "1,5", &PLAIN).unwrap_err().contains("--decimal-comma"));
    assert!(reread(Field::NUM, &"x".repeat(9999), &PLAIN).unwrap_err().len() < 300);
}

#[test]
fn integers_round_trip() {
    let mut rng = Rng::with_seed(5);
    let random = (0..2000).map(|_| rng.i64(..) >> rng.u32(..64));
    for value in random.chain([i64::MIN, i64::MIN + 1, 0, i64::MAX]) {
        for field in [Field::NUM, Field::NUM.desc()] {
            let mut encoded = Vec::new();
            field.encode_int(value, &mut encoded);
            assert_eq!(encoded, key(field, value.to_string()));
            assert_eq!(field.decode_int(&encoded), Some(value));
            assert!(i32::try_from(value).is_err() || encoded.len() <= 6);
        }
    }
    for cell in ["1.5", "9223372036854775808", "inf", ""] {
        assert_eq!(Field::NUM.decode_int(&key(Field::NUM, cell)), None);
    }
}

#[test]
fn decimals_of_any_scale_have_the_keys_of_their_text() {
    let mut rng = Rng::with_seed(31);
    for round in 0..20_000 {
        let units = (rng.i64(..) >> rng.u32(..64)).saturating_mul(10_i64.pow(rng.u32(..4)));
        let (field, scale) = (Field { descending: round % 2 == 1, ..Field::NUM }, rng.u8(..28));
        let mut encoded = Vec::new();
        field.encode_decimal(units, scale, &mut encoded);
        assert_eq!(encoded, key(field, format!("{units}e-{scale}")), "{units}e-{scale}");
    }
}

#[test]
fn missing_values_are_last_in_both_directions() {
    for (field, ends) in
        [(Field::NUM, ["-inf", "inf"]), (Field::TIME, ["0000-01-01", "9999-12-31"])]
    {
        for field in [field, field.desc()] {
            for cell in ["", " ", "\\N", "NULL", "NA", "NaN", "null", "n/a", "N/A", "#N/A"] {
                let mut missing = Vec::new();
                assert_eq!(
                    field.encode(cell.as_bytes(), &PLAIN, &mut missing),
                    Ok(Presence::Missing)
                );
                assert!(ends.iter().all(|end| key(field, end) < missing));
                assert_eq!((field.skip(&missing), canonical(field, &missing)), (1, String::new()));
            }
        }
    }
}

#[test]
fn times_order_as_instants() {
    let mut rng = Rng::with_seed(6);
    let mut cells = Vec::new();
    for _ in 0..5000 {
        let seconds = rng.i64(-62_000_000_000..250_000_000_000) >> rng.u32(..40);
        let step = 10_i32.pow(rng.u32(..10));
        let instant = Timestamp::new(seconds, rng.i32(0..1_000_000_000) / step * step).unwrap();
        let offset = jiff::tz::Offset::from_seconds(rng.i32(-48..56) * 900).unwrap();
        let local = instant.display_with_offset(offset).to_string();
        for field in [Field::TIME, Field::TIME.desc()] {
            let mut encoded = Vec::new();
            field.encode_instant(instant, &mut encoded);
            assert_eq!(encoded, key(field, &local));
            assert_eq!(field.decode_instant(&encoded), Some(instant));
            assert_eq!(canonical(field, &encoded), instant.to_string());
        }
        let forms = [local.replace('T', " "), format!(" {local}"), instant.to_string()];
        cells.extend(forms.map(|text| (instant, text.into_bytes())));
    }
    check_order(Field::TIME, cells);
}

#[test]
fn the_quick_reading_of_times_agrees_with_the_calendar() {
    let mut rng = Rng::with_seed(9);
    let forms =
        ["20161126", "2016/02/28", "1969-12-31 23:59", "1970-01-01T00:00:00.0000000010+00:00"];
    for index in 0..20_000 {
        let mut cell = Vec::from(forms[index % forms.len()]);
        for _ in 0..rng.usize(..3) {
            let at = rng.usize(..cell.len());
            cell[at] = *rng.choice(b"0123456789-+:/. TZ\xba").unwrap();
        }
        let spaced = key_in(Field::TIME, &[b" ", &cell[..]].concat(), &PLAIN);
        assert_eq!(key_in(Field::TIME, &cell, &PLAIN).ok(), spaced.ok(), "{}", cell.escape_ascii());
    }
}

#[test]
fn times_are_read_as_people_write_them() {
    let dates = "2016-11-26|2016/11/26|2016.11.26|20161126|26 Nov 2016|26-NOV-2016|26NOV2016|\
        November 26th, 2016|Sat, 26 Nov 2016|2016-Nov-26|2016-W47-6|2016-331|2016-11-25T24:00|\
        26.11.2016|26. 11. 2016";
    let times = "2016-11-26 13:04|2016-11-26t13:04:00z|20161126T130400Z|20161126130400|2016/11/26 1:04 PM|\
        2016-11-26 21:04:00+08|2016-11-26 07:34:00 -0530|2016-11-26 13:04:00,000 UTC|\
        26/Nov/2016:13:04:00 +0000|Sat, 26 Nov 2016 13:04:00 GMT|Sat Nov 26 13:04:00 UTC 2016|\
        Sat Nov 26 13:04:00 2016|2016-11-26T21:04+08:00[Asia/Shanghai]|20161126T1304|\
        26.11.2016 13:04|26.11.2016, 14:04:00 +01:00";
    for (cells, expected) in [
        (dates, "2016-11-26T00:00:00Z"),
        (times, "2016-11-26T13:04:00Z"),
        ("2016-02-29|2016/2/29", "2016-02-29T00:00:00Z"),
        ("03.04.2016|3.4.2016", "2016-04-03T00:00:00Z"),
        ("2016-11|Nov 2016", "2016-11-01T00:00:00Z"),
        ("2016-12-31 23:59:60", "2016-12-31T23:59:59Z"),
        ("9999-12-31 23:00:00-05:00", "+010000-01-01T04:00:00Z"),
    ] {
        for cell in cells.split('|') {
            assert_eq!(reread(Field::TIME, cell, &PLAIN).as_deref(), Ok(expected), "{cell}");
        }
    }
    let bad = "03/04/2016|26/11/2016|11.26.2016|26.11.16|16-11-26|2015-02-29|2016-13-01|2016-11-31|2016-11-26 25:00:00|\
        1480163696|2016-11-26 12:00:00 CST|2016-11-26x|26 Nov 16|2016-11-26 12:00:00.|0000-00-00";
    for cell in bad.split('|') {
        let message = reread(Field::TIME, cell, &PLAIN).expect_err(cell);
        assert!(message.contains("--time-format") && message.contains(cell), "{message}");
    }
}

#[test]
fn a_time_format_says_how_to_read() {
    let read = |format: &str, cell| {
        let time_format = Some(format.parse().unwrap());
        reread(Field::TIME, cell, &Notation { time_format, ..PLAIN })
    };
    for (format, cell, expected) in [
        ("%d/%m/%Y", "03/04/2016", "2016-04-03T00:00:00Z"),
        ("%m/%d/%y %I:%M %p", "3/4/16 1:02 PM", "2016-03-04T13:02:00Z"),
        ("%d/%m/%Y", "2016-04-03", "2016-04-03T00:00:00Z"),
        ("%d.%m.%Y %H:%M%z", "03.04.2016 08:00+0800", "2016-04-03T00:00:00Z"),
        ("%s", "1480163696", "2016-11-26T12:34:56Z"),
        ("%s%.f", "-1.25", "1969-12-31T23:59:58.75Z"),
        ("%b %d %T", "Feb 29 01:02:03", "1972-02-29T01:02:03Z"),
        ("%d/%m/%Y", "NULL", ""),
    ] {
        assert_eq!(read(format, cell).as_deref(), Ok(expected), "{format}");
    }
    for (format, cell) in
        [("%d/%m/%Y", "03/04/16"), ("%d/%m/%Y", "04/13/2016"), ("%Y-%d-%m", "2016-03-25")]
    {
        assert!(read(format, cell).is_err(), "{cell}");
    }
    for format in ["dd/MM/yyyy", "%Y %J", "%F %I:%M", "%F %Z", "%"] {
        assert!(format.parse::<TimeFormat>().is_err(), "{format}");
    }
}

fn sum_of(cells: &[&str]) -> Decimal {
    cells.iter().fold(Decimal::default(), |mut sum, cell| {
        sum.add(&Decimal::parse(cell.as_bytes(), &PLAIN).unwrap().unwrap());
        let mut stored = Vec::new();
        sum.store(&mut stored);
        let mut rest = &stored[..];
        let loaded = Decimal::load(&mut rest);
        assert!(rest.is_empty());
        loaded
    })
}

fn sum_and_mean(cells: &[&str]) -> (String, String) {
    let (total, mut sum, mut mean) = (sum_of(cells), Vec::new(), Vec::new());
    total.write(&PLAIN, &mut sum);
    total.write_mean(cells.len() as u64, &PLAIN, &mut mean);
    (String::from_utf8(sum).unwrap(), String::from_utf8(mean).unwrap())
}

#[test]
fn sums_are_exact_in_any_order() {
    let mut rng = Rng::with_seed(7);
    for _ in 0..1500 {
        let terms: Vec<_> = (0..rng.usize(1..5)).map(|_| random_number(&mut rng)).collect();
        let mut cells: Vec<&str> = terms.iter().map(|(_, text)| text.as_str()).collect();
        let scale = terms.iter().map(|(value, _)| value.fractional_digit_count()).fold(0, i64::max);
        let total: BigDecimal = terms.iter().map(|(value, _)| value).sum();
        let (sum, mean) = sum_and_mean(&cells);
        assert_eq!(sum, total.with_scale(scale).to_plain_string(), "{cells:?}");
        let long = total.with_scale(scale + 20).into_bigint_and_scale().0 / terms.len();
        let rounded =
            BigDecimal::new(long, scale + 20).with_scale_round(scale + 6, RoundingMode::HalfEven);
        assert_eq!(mean.parse::<BigDecimal>().unwrap(), rounded, "{cells:?}");
        rng.shuffle(&mut cells);
        assert_eq!(sum_and_mean(&cells), (sum, mean));
    }
}

#[test]
fn a_sum_holds_no_digits_between_its_terms() {
    let size = |cells: &[&str]| {
        let mut stored = Vec::new();
        sum_of(cells).store(&mut stored);
        stored.len()
    };
    assert!(size(&["1e8000"; 100]) < 50);
    assert!(size(&["1e9999", "-1e-9999", "5", "-3e4000"]) < 100);
    let nines = "9".repeat(8000);
    assert_eq!(sum_and_mean(&["1e8000", "-1e-8000"]).0, format!("{nines}.{nines}"));
    assert_eq!(sum_and_mean(&[&nines, "1", "-1e8000"]), ("0".into(), "0".into()));
    let longest = format!("{}e9999", "9".repeat(decimal::MOST_DIGITS));
    let finest = format!(".{}e-9999", "9".repeat(decimal::MOST_DIGITS));
    assert!(size(&[&longest, &finest, &longest]) < 120_000);
}

#[test]
fn sums_and_means_print_as_stated() {
    for (cells, sum, mean) in [
        (&["1.50", "1"][..], "2.50", "1.25"),
        (&["100", "100"], "200", "100"),
        (&["-0.0"], "0.0", "0"),
        (&["-1", "-1", "0"], "-2", "-0.666667"),
        (&["inf", "1", "inf"], "inf", "inf"),
        (&["inf", "-inf", "1"], "NaN", "NaN"),
    ] {
        assert_eq!(sum_and_mean(cells), (sum.into(), mean.into()));
    }
    for (sum, mean) in [("1", "0,007812"), ("3", "0,023438"), ("-1", "-0,007812")] {
        let mut out = Vec::new();
        sum_of(&[sum]).write_mean(128, &COMMA, &mut out);
        assert_eq!(out, mean.as_bytes());
    }
    assert!(Decimal::parse(b"NA", &PLAIN).unwrap().is_none());
    assert!(Decimal::parse(b"1e10000", &PLAIN).is_err());
}

#[test]
fn the_hash_is_hadoops_however_it_is_fed() {
    let mut rng = Rng::with_seed(8);
    for _ in 0..3000 {
        let bytes: Vec<u8> = (0..rng.usize(..40)).map(|_| rng.u8(..)).collect();
        let java =
            bytes.iter().fold(1_i32, |h, &b| h.wrapping_mul(31).wrapping_add((b as i8).into()));
        let (front, back) = bytes.split_at(rng.usize(..=bytes.len()));
        let mut hash = HadoopHash::default();
        hash.write(front);
        hash.write(back);
        for parts in [1, 7, 1 << 31] {
            assert_eq!(hash.part(parts), (java & i32::MAX) as usize % parts);
        }
    }
}

#[test]
fn keys_parse_and_print() {
    let name = |name: &str| Column::Name(name.into());
    for (text, column, field) in [
        ("2", Column::Index(1), Field::TEXT),
        ("2:desc", Column::Index(1), Field::TEXT.desc()),
        ("time:time:asc", name("time"), Field::TIME),
        ("a:b:NUM:desc", name("a:b"), Field::NUM.desc()),
        ("start:time:text", name("start:time"), Field::TEXT),
        ("desc", name("desc"), Field::TEXT),
    ] {
        let spec: KeySpec = text.parse().unwrap();
        let again: KeySpec = spec.to_string().parse().unwrap();
        assert_eq!((&spec.column, spec.field), (&column, field));
        assert_eq!((again.column, again.field), (column, field));
    }
    assert!(["", "0", ":num"].iter().all(|text| text.parse::<KeySpec>().is_err()));
}

#[test]
fn names_resolve_or_say_why_not() {
    let header = ["Id", " Größe ", "tag", "TAG", "n", "n", "2016", "2n"].map(Vec::from);
    let header = super::ColumnNames::from(header.to_vec());
    let resolve = |text: &str| text.parse::<KeySpec>().unwrap().column.resolve(Some(&header));
    for (text, index) in [("id", 0), ("GRÖSSE", 1), ("TAG", 3), ("2016", 6), ("2n", 7), ("2", 1)] {
        assert_eq!(resolve(text), Ok(index));
    }
    for (text, words) in [
        ("Tag", "3 and 4"),
        ("n", "5 and 6"),
        ("x", "\"Id\""),
        ("9", "\"Id\""),
        ("3nr", "-k 3:num:desc"),
        ("1.3", "character positions"),
        ("1:int", "text, nocase, natural, num or time"),
        ("3Vr", "-k 3:natural:desc"),
    ] {
        assert!(resolve(text).unwrap_err().contains(words), "{text}");
    }
}

#[test]
fn gnu_ranges_are_refused() {
    let check = |list: &str| {
        KeySpec::check_list(&list.split(',').map(|key| key.parse().unwrap()).collect::<Vec<_>>())
    };
    for (list, spelling) in [("2,2", "-k 2"), ("2,2n", "-k 2:num"), ("1,3r,3", "-k 3:desc")] {
        assert!(check(list).unwrap_err().ends_with(spelling), "{list}");
    }
    for list in ["1,2", "1:nocase,1", "a,b", "1.1,1.2"] {
        assert_eq!(check(list), Ok(()));
    }
}
