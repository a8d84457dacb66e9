//! Arithmetic on dates, timestamps and intervals, and their parts. Times are in UTC.

use jiff::Span;
use jiff::civil::{self, DateTime};

use super::numbers::{binary, by_zero, may_divide_by_zero};
use super::{Arguments, Computed, Overload, Prepared, define};
use crate::batch::{Subset, members};
use crate::expr::DataType::{Date, Float, Interval, Months, Number, Text, Timestamp};
use crate::expr::calendar::{
    DAY, DAYS, HOUR, MINUTE, SECOND, checked_date, checked_timestamp, civil, day_of, micros_of,
    out_of_range, year_month_day,
};
use crate::expr::kernels::Kernel;
use crate::expr::kernels::numbers::{add, each_number, map_times};
use crate::expr::{self, Expr, Value, Values, Vector};
use crate::key::quoted;

/// The exact seconds of a typed file's duration, which is printed as `-100:00:01.5`. Queries cannot call it.
pub const CLOCK_SECONDS: &str = "clock_seconds";

/// Defines a part of a time by its units, and its kernel. The formula must not panic on any integer.
macro_rules! part {
    ($name:literal, $of:ident, |$units:ident| $formula:expr) => {
        define($name, &[$of], Number, |a| {
            let $units = a.integer(0);
            Ok(Value::from($formula))
        })
        .prepared(|_| {
            Ok(Some(Kernel::unary(|times, _| {
                map_times(
                    times,
                    #[inline(always)]
                    |$units| $formula,
                )
            })))
        })
    };
}

pub const OVERLOADS: &[Overload] = &[
    define(CLOCK_SECONDS, &[Text], Number, |a| {
        let problem = || format!("{} is not a duration like 100:00:01.5", quoted(a.text(0)));
        clock_seconds(a.text(0)).ok_or_else(problem)
    })
    .fallible(),
    define("+", &[Date, Number], Date, |a| checked_date(a.integer(0).checked_add(a.integer(1))))
        .prepared(|_| binary(shift::<false, 1>)),
    define("+", &[Number, Date], Date, |a| checked_date(a.integer(0).checked_add(a.integer(1)))),
    define("+", &[Timestamp, Interval], Timestamp, |a| {
        checked_timestamp(a.integer(0).checked_add(a.integer(1)))
    })
    .prepared(|_| binary(shift::<false, DAY>)),
    define("+", &[Interval, Timestamp], Timestamp, |a| {
        checked_timestamp(a.integer(0).checked_add(a.integer(1)))
    }),
    define("+", &[Timestamp, Months], Timestamp, |a| add_months(a.integer(0), a.integer(1))),
    define("+", &[Months, Timestamp], Timestamp, |a| add_months(a.integer(1), a.integer(0))),
    define("+", &[Interval, Interval], Interval, |a| {
        interval(a.integer(0).checked_add(a.integer(1)))
    }),
    define("+", &[Months, Months], Months, |a| months(a.integer(0).checked_add(a.integer(1)))),
    define("-", &[Date, Date], Number, |a| Ok((a.integer(0) - a.integer(1)).into()))
        .prepared(|_| binary(add::<true>)),
    define("-", &[Date, Number], Date, |a| checked_date(a.integer(0).checked_sub(a.integer(1))))
        .prepared(|_| binary(shift::<true, 1>)),
    define("-", &[Timestamp, Timestamp], Interval, |a| {
        interval(a.integer(0).checked_sub(a.integer(1)))
    })
    .prepared(|_| binary(add::<true>)),
    define("-", &[Timestamp, Interval], Timestamp, |a| {
        checked_timestamp(a.integer(0).checked_sub(a.integer(1)))
    })
    .prepared(|_| binary(shift::<true, DAY>)),
    define("-", &[Timestamp, Months], Timestamp, |a| {
        add_months(a.integer(0), a.integer(1).saturating_neg())
    }),
    define("-", &[Interval, Interval], Interval, |a| {
        interval(a.integer(0).checked_sub(a.integer(1)))
    }),
    define("-", &[Months, Months], Months, |a| months(a.integer(0).checked_sub(a.integer(1)))),
    define("negate", &[Interval], Interval, |a| interval(a.integer(0).checked_neg())),
    define("negate", &[Months], Months, |a| months(a.integer(0).checked_neg())),
    define("*", &[Interval, Number], Interval, |a| interval(product(a.number(1), a.integer(0)))),
    define("*", &[Number, Interval], Interval, |a| interval(product(a.number(0), a.integer(1)))),
    define("*", &[Months, Number], Months, |a| whole_months(a.number(1), a.integer(0))).fallible(),
    define("*", &[Number, Months], Months, |a| whole_months(a.number(0), a.integer(1))).fallible(),
    define("/", &[Interval, Number], Interval, |a| {
        let quotient = expr::Number::from(a.integer(0)).quotient(a.number(1));
        interval(product(&quotient.ok_or_else(|| by_zero(a, "/"))?, 1))
    })
    .fallible_if(may_divide_by_zero),
    // Intervals of some length.
    define("to_years", &[Number], Months, |a| whole_months(a.number(0), 12)).fallible(),
    define("to_quarters", &[Number], Months, |a| whole_months(a.number(0), 3)).fallible(),
    define("to_months", &[Number], Months, |a| whole_months(a.number(0), 1)).fallible(),
    define("to_weeks", &[Number], Interval, |a| interval(product(a.number(0), 7 * DAY))),
    define("to_days", &[Number], Interval, |a| interval(product(a.number(0), DAY))),
    define("to_hours", &[Number], Interval, |a| interval(product(a.number(0), HOUR))),
    define("to_minutes", &[Number], Interval, |a| interval(product(a.number(0), MINUTE))),
    define("to_seconds", &[Number], Interval, |a| interval(product(a.number(0), SECOND))),
    define("to_milliseconds", &[Number], Interval, |a| interval(product(a.number(0), 1000))),
    define("to_microseconds", &[Number], Interval, |a| interval(product(a.number(0), 1))),
    // Parts of times.
    part!("year", Date, |days| year_month_day(days)[0]),
    part!("month", Date, |days| year_month_day(days)[1]),
    part!("day", Date, |days| year_month_day(days)[2]),
    part!("year", Timestamp, |micros| year_month_day(micros.div_euclid(DAY))[0]),
    part!("month", Timestamp, |micros| year_month_day(micros.div_euclid(DAY))[1]),
    part!("day", Timestamp, |micros| year_month_day(micros.div_euclid(DAY))[2]),
    part!("quarter", Timestamp, |micros| (year_month_day(micros.div_euclid(DAY))[1] + 2) / 3),
    part!("decade", Timestamp, |micros| i64::from(day_of(micros).year()) / 10),
    part!("century", Timestamp, |micros| match i64::from(day_of(micros).year()) {
        year @ 1.. => (year + 99) / 100,
        year => year / 100 - 1,
    }),
    part!("week", Timestamp, |micros| i64::from(day_of(micros).iso_week_date().week())),
    part!("isoyear", Timestamp, |micros| i64::from(day_of(micros).iso_week_date().year())),
    part!("yearweek", Timestamp, |micros| {
        let date = day_of(micros).iso_week_date();
        i64::from(date.year()) * 100 + i64::from(date.week())
    }),
    // 1970 began on a Thursday.
    part!("dayofweek", Timestamp, |micros| (micros.div_euclid(DAY) + 4).rem_euclid(7)),
    part!("isodow", Timestamp, |micros| (micros.div_euclid(DAY) + 3).rem_euclid(7) + 1),
    part!("dayofyear", Timestamp, |micros| i64::from(day_of(micros).day_of_year())),
    part!("hour", Timestamp, |micros| micros.rem_euclid(DAY) / HOUR),
    part!("minute", Timestamp, |micros| micros.rem_euclid(HOUR) / MINUTE),
    part!("second", Timestamp, |micros| micros.rem_euclid(MINUTE) / SECOND),
    part!("millisecond", Timestamp, |micros| micros.rem_euclid(MINUTE) / 1000),
    part!("microsecond", Timestamp, |micros| micros.rem_euclid(MINUTE)),
    // Parts of intervals.
    define("year", &[Months], Number, |a| Ok((a.integer(0) / 12).into())),
    define("month", &[Months], Number, |a| Ok((a.integer(0) % 12).into())),
    define("day", &[Interval], Number, |a| Ok((a.integer(0) / DAY).into())),
    define("hour", &[Interval], Number, |a| Ok((a.integer(0) % DAY / HOUR).into())),
    define("minute", &[Interval], Number, |a| Ok((a.integer(0) % HOUR / MINUTE).into())),
    define("second", &[Interval], Number, |a| Ok((a.integer(0) % MINUTE / SECOND).into())),
    // Unix time.
    define("epoch", &[Timestamp], Float, |a| Ok(Value::Float(a.integer(0) as f64 / SECOND as f64))),
    define("epoch", &[Interval], Float, |a| Ok(Value::Float(a.integer(0) as f64 / SECOND as f64))),
    part!("epoch_ms", Timestamp, |micros| micros.div_euclid(1000)),
    define("epoch_ms", &[Interval], Number, |a| Ok((a.integer(0) / 1000).into())),
    define("epoch_ms", &[Number], Timestamp, |a| checked_timestamp(product(a.number(0), 1000)))
        .fallible(),
    part!("epoch_us", Timestamp, |micros| micros),
    define("to_timestamp", &[Number], Timestamp, |a| {
        checked_timestamp(product(a.number(0), SECOND))
    })
    .fallible(),
    // The calendar.
    define("make_date", &[Number; 3], Date, |a| checked_date(Some(make_date(a)? / DAY))).fallible(),
    define("make_timestamp", &[Number], Timestamp, |a| checked_timestamp(product(a.number(0), 1)))
        .fallible(),
    define("make_timestamp", &[Number; 6], Timestamp, |a| {
        match (a.integer(3), a.integer(4), product(a.number(5), SECOND)) {
            (hour @ 0..24, minute @ 0..60, Some(micros @ 0..=MINUTE)) => {
                checked_timestamp(Some(make_date(a)? + hour * HOUR + minute * MINUTE + micros))
            }
            _ => Err(format!("{}:{}:{} is not a time of day", a[3], a[4], a[5])),
        }
    })
    .fallible(),
    define("last_day", &[Timestamp], Date, |a| {
        Ok(Value::Date(micros_of(civil(a.integer(0)).last_of_month()).div_euclid(DAY)))
    }),
    define("date_trunc", &[Text, Timestamp], Timestamp, |a| {
        checked_timestamp(Period::named(a.text(0))?.start(a.integer(1)))
    })
    .fallible_if(has_varying_period)
    .prepared(|arguments| {
        period_kernel(arguments, |period, [micros]| {
            period.start(micros).filter(|start| DAYS.contains(&start.div_euclid(DAY)))
        })
    }),
    define("date_diff", &[Text, Timestamp, Timestamp], Number, |a| {
        Ok(Period::named(a.text(0))?.count(a.integer(1), a.integer(2)).into())
    })
    .fallible_if(has_varying_period)
    .prepared(|arguments| {
        period_kernel(arguments, |period, [start, end]| Some(period.count(start, end)))
    }),
];

fn clock_seconds(text: &[u8]) -> Option<Value> {
    let text = str::from_utf8(text).ok()?;
    let (sign, clock) = text.strip_prefix('-').map_or((1_i8, text), |clock| (-1, clock));
    let (hours, rest) = clock.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    let minutes =
        i128::from(hours.parse::<u64>().ok()?) * 60 + i128::from(minutes.parse::<u8>().ok()?);
    let is_plain = seconds.bytes().all(|byte| matches!(byte, b'.' | b'0'..=b'9'));
    let seconds = seconds.parse::<bigdecimal::BigDecimal>().ok().filter(|_| is_plain)?;
    Some(Value::Number(expr::Number::from((seconds + minutes * 60) * sign)))
}

const WEEK: i64 = 7 * DAY;

/// Each part of a time by the function that gives it, with its other names. A name may end in `s` too.
const PARTS: &[(&str, &[&str], Option<Period>)] = &[
    ("century", &["centuries"], Some(Period::Months(1200))),
    ("decade", &[], Some(Period::Months(120))),
    ("year", &["y", "yr"], Some(Period::Months(12))),
    ("quarter", &[], Some(Period::Months(3))),
    ("month", &["mon"], Some(Period::Months(1))),
    ("week", &["w", "weekofyear"], Some(Period::Fixed(WEEK))),
    ("day", &["d", "dayofmonth"], Some(Period::Fixed(DAY))),
    ("hour", &["h", "hr"], Some(Period::Fixed(HOUR))),
    ("millisecond", &["ms", "msec"], Some(Period::Fixed(1000))),
    ("minute", &["m", "min"], Some(Period::Fixed(MINUTE))),
    ("second", &["s", "sec"], Some(Period::Fixed(SECOND))),
    ("microsecond", &["us", "usec"], Some(Period::Fixed(1))),
    ("dayofweek", &["dow", "weekday"], None),
    ("isodow", &[], None),
    ("dayofyear", &["doy"], None),
    ("isoyear", &[], None),
    ("yearweek", &[], None),
    ("epoch", &[], None),
];

fn find_part(name: &[u8]) -> Option<(&'static str, Option<Period>)> {
    let singular = name.strip_suffix(b"s").or(name.strip_suffix(b"S")).unwrap_or(name);
    let is_it =
        |own: &&str| [name, singular].iter().any(|name| name.eq_ignore_ascii_case(own.as_bytes()));
    let found = PARTS.iter().find(|(own, others, _)| is_it(own) || others.iter().any(is_it));
    found.map(|&(function, _, period)| (function, period))
}

/// The function that gives the part of a time with this `name`, which is `None` if it is not a constant.
pub fn date_part(name: Option<&[u8]>) -> Result<&'static str, String> {
    let name = name.ok_or("the first argument of date_part must be a constant, such as 'year'")?;
    let (function, _) = find_part(name).ok_or_else(|| {
        let parts: Vec<_> = PARTS.iter().map(|part| part.0).collect();
        format!("{} is not a part of a time; the parts are {}", quoted(name), parts.join(", "))
    })?;
    Ok(function)
}

/// A length into which `date_trunc` and `date_diff` divide time.
#[derive(Clone, Copy)]
enum Period {
    /// So many microseconds.
    Fixed(i64),
    Months(i64),
}

impl Period {
    /// A Monday, so that weeks start on one.
    const ORIGIN: i64 = 4 * DAY;

    fn named(name: &[u8]) -> Result<Self, String> {
        find_part(name).and_then(|(_, period)| period).ok_or_else(|| {
            let periods: Vec<_> =
                PARTS.iter().filter(|part| part.2.is_some()).map(|part| part.0).collect();
            format!("{} is not a period; the periods are {}", quoted(name), periods.join(", "))
        })
    }

    /// The number of the period that a timestamp lies in.
    fn index(self, micros: i64) -> i64 {
        match self {
            Self::Fixed(length) => (micros - Self::ORIGIN).div_euclid(length),
            Self::Months(length) => {
                let [year, month, _] = year_month_day(micros.div_euclid(DAY));
                (12 * year + month - 1).div_euclid(length)
            }
        }
    }

    /// `date_diff`: the periods from one timestamp to another.
    #[inline]
    fn count(self, start: i64, end: i64) -> i64 {
        match self {
            // DuckDB counts whole weeks, but the boundaries of every other period.
            Self::Fixed(WEEK) => (end.div_euclid(DAY) - start.div_euclid(DAY)) / 7,
            _ => self.index(end) - self.index(start),
        }
    }

    /// `date_trunc`: the start of the period that a timestamp lies in.
    #[inline]
    fn start(self, micros: i64) -> Option<i64> {
        match self {
            Self::Fixed(length) => Some(self.index(micros) * length + Self::ORIGIN),
            Self::Months(length) => {
                let months = self.index(micros) * length;
                midnight(months.div_euclid(12), months.rem_euclid(12) + 1, 1)
            }
        }
    }
}

fn has_varying_period(arguments: &[Expr]) -> bool {
    arguments[0].as_literal().is_none()
}

/// The kernel of a function of a constant period and `N` timestamps, whose result has these `units`.
fn period_kernel<const N: usize>(
    arguments: &[Expr],
    units: impl Fn(Period, [i64; N]) -> Option<i64> + Send + Sync + 'static,
) -> Prepared {
    let period = arguments[0].as_text().map(Period::named).transpose()?;
    Ok(period.map(|period| {
        Kernel::variadic(move |vectors, rows| {
            let times: [_; N] = std::array::from_fn(|index| {
                &*vectors[1 + index].as_numbers().expect("a timestamp is held as a number").units
            });
            each_number(rows, |at| Some(units(period, times.map(|own| own[at]))?.into()))
        })
    }))
}

/// The kernel that adds whole units to times that have `UNITS_IN_DAY`, or `SUBTRACTS` them.
fn shift<const SUBTRACTS: bool, const UNITS_IN_DAY: i64>(
    times: &Vector<'_>,
    units: &Vector<'_>,
    rows: Subset,
) -> Option<Values<'static>> {
    let Values::Numbers(sums) = add::<SUBTRACTS>(times, units, rows)? else { return None };
    let is_time =
        |at: usize| sums.scales[at] == 0 && DAYS.contains(&sums.units[at].div_euclid(UNITS_IN_DAY));
    members(rows).all(is_time).then_some(Values::Numbers(sums))
}

fn interval(micros: Option<i64>) -> Computed {
    micros.map(Value::Interval).ok_or_else(out_of_range)
}

fn months(months: Option<i64>) -> Computed {
    months.map(Value::Months).ok_or_else(out_of_range)
}

/// The integer nearest to `count` times `length`, if it fits.
fn product(count: &expr::Number, length: i64) -> Option<i64> {
    let product = count.times(&length.into()).ok()?.to_integer();
    (product.unsigned_abs() < i64::MAX as u64).then_some(product)
}

fn whole_months(count: &expr::Number, length: i64) -> Computed {
    let exact = count.times(&length.into())?;
    match product(count, length) {
        Some(whole) if exact.compare(&whole.into()).is_ne() => Err(format!(
            "{} months are not a whole number of months; use an interval of days",
            Value::Number(exact)
        )),
        whole => months(whole),
    }
}

/// A day that the new month lacks becomes its last.
fn add_months(micros: i64, months: i64) -> Computed {
    let sum = Span::new().try_months(months).and_then(|span| civil(micros).checked_add(span));
    checked_timestamp(sum.ok().map(micros_of))
}

fn midnight(year: i64, month: i64, day: i64) -> Option<i64> {
    let date =
        civil::Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
    Some(micros_of(DateTime::from(date.ok()?)))
}

/// The midnight of the year, the month and the day in the first three arguments.
fn make_date(a: Arguments<'_>) -> Result<i64, String> {
    midnight(a.integer(0), a.integer(1), a.integer(2))
        .ok_or_else(|| format!("{}-{}-{} is not a date that exists", a[0], a[1], a[2]))
}
