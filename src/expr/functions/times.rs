//! Arithmetic on dates, timestamps and intervals, and their parts. Times are in UTC.

use jiff::Span;
use jiff::civil::{self, DateTime};

use super::numbers::{binary, by_zero, may_divide_by_zero};
use super::{Arguments, Computed, Overload, Prepared, define};
use crate::expr::DataType::{Date, Float, Interval, Months, Number, Text, Timestamp};
use crate::expr::calendar::{
    DAY, HOUR, MINUTE, SECOND, checked_date, checked_timestamp, civil, micros_of, out_of_range,
    year_month_day,
};
use crate::expr::kernels::Kernel;
use crate::expr::kernels::numbers::{add, map_times};
use crate::expr::{self, Expr, Value};
use crate::key::quoted;

/// The exact seconds of a typed file's duration, which is printed as `-100:00:01.5`. Queries cannot call it.
pub const CLOCK_SECONDS: &str = "clock_seconds";

pub const OVERLOADS: &[Overload] = &[
    define(CLOCK_SECONDS, &[Text], Number, |a| {
        let problem = || format!("{} is not a duration like 100:00:01.5", quoted(a.text(0)));
        clock_seconds(a.text(0)).ok_or_else(problem)
    })
    .fallible(),
    define("+", &[Date, Number], Date, |a| checked_date(a.integer(0).checked_add(a.integer(1)))),
    define("+", &[Number, Date], Date, |a| checked_date(a.integer(0).checked_add(a.integer(1)))),
    define("+", &[Timestamp, Interval], Timestamp, |a| {
        checked_timestamp(a.integer(0).checked_add(a.integer(1)))
    }),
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
    define("-", &[Date, Number], Date, |a| checked_date(a.integer(0).checked_sub(a.integer(1)))),
    define("-", &[Timestamp, Timestamp], Interval, |a| {
        interval(a.integer(0).checked_sub(a.integer(1)))
    })
    .prepared(|_| binary(add::<true>)),
    define("-", &[Timestamp, Interval], Timestamp, |a| {
        checked_timestamp(a.integer(0).checked_sub(a.integer(1)))
    }),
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
    define("year", &[Date], Number, |a| of_day(a, |date| date.year().into()))
        .prepared(date_kernel::<0, 1>),
    define("month", &[Date], Number, |a| of_day(a, |date| date.month().into()))
        .prepared(date_kernel::<1, 1>),
    define("day", &[Date], Number, |a| of_day(a, |date| date.day().into()))
        .prepared(date_kernel::<2, 1>),
    define("year", &[Timestamp], Number, |a| of_day(a, |date| date.year().into()))
        .prepared(date_kernel::<0, DAY>),
    define("month", &[Timestamp], Number, |a| of_day(a, |date| date.month().into()))
        .prepared(date_kernel::<1, DAY>),
    define("day", &[Timestamp], Number, |a| of_day(a, |date| date.day().into()))
        .prepared(date_kernel::<2, DAY>),
    define("quarter", &[Timestamp], Number, |a| {
        of_day(a, |date| (i64::from(date.month()) + 2) / 3)
    }),
    define("decade", &[Timestamp], Number, |a| of_day(a, |date| i64::from(date.year()) / 10)),
    define("century", &[Timestamp], Number, |a| {
        of_day(a, |date| match i64::from(date.year()) {
            year @ 1.. => (year + 99) / 100,
            year => year / 100 - 1,
        })
    }),
    define("week", &[Timestamp], Number, |a| of_day(a, |date| date.iso_week_date().week().into())),
    define("isoyear", &[Timestamp], Number, |a| {
        of_day(a, |date| date.iso_week_date().year().into())
    }),
    define("yearweek", &[Timestamp], Number, |a| {
        of_day(a, |date| {
            i64::from(date.iso_week_date().year()) * 100 + i64::from(date.iso_week_date().week())
        })
    }),
    define("dayofweek", &[Timestamp], Number, |a| {
        of_day(a, |date| date.weekday().to_sunday_zero_offset().into())
    }),
    define("isodow", &[Timestamp], Number, |a| {
        of_day(a, |date| date.weekday().to_monday_one_offset().into())
    }),
    define("dayofyear", &[Timestamp], Number, |a| of_day(a, |date| date.day_of_year().into())),
    define("hour", &[Timestamp], Number, |a| Ok((a.integer(0).rem_euclid(DAY) / HOUR).into())),
    define("minute", &[Timestamp], Number, |a| Ok((a.integer(0).rem_euclid(HOUR) / MINUTE).into())),
    define("second", &[Timestamp], Number, |a| {
        Ok((a.integer(0).rem_euclid(MINUTE) / SECOND).into())
    }),
    define("millisecond", &[Timestamp], Number, |a| {
        Ok((a.integer(0).rem_euclid(MINUTE) / 1000).into())
    }),
    define("microsecond", &[Timestamp], Number, |a| Ok(a.integer(0).rem_euclid(MINUTE).into())),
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
    define("epoch_ms", &[Timestamp], Number, |a| Ok(a.integer(0).div_euclid(1000).into())),
    define("epoch_ms", &[Interval], Number, |a| Ok((a.integer(0) / 1000).into())),
    define("epoch_ms", &[Number], Timestamp, |a| checked_timestamp(product(a.number(0), 1000)))
        .fallible(),
    define("epoch_us", &[Timestamp], Number, |a| Ok(a.integer(0).into())),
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
    define("date_trunc", &[Text, Timestamp], Timestamp, |a| Period::named(a.text(0))?.truncate(a))
        .fallible_if(has_varying_period)
        .prepared(|arguments| with_constant_period(arguments, Period::truncate)),
    define("date_diff", &[Text, Timestamp, Timestamp], Number, |a| {
        Period::named(a.text(0))?.count(a)
    })
    .fallible_if(has_varying_period)
    .prepared(|arguments| with_constant_period(arguments, Period::count)),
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

    /// `date_diff`: the periods from the second argument to the third.
    fn count(self, a: Arguments<'_>) -> Computed {
        let (start, end) = (a.integer(1), a.integer(2));
        Ok(Value::from(match self {
            // DuckDB counts whole weeks, but the boundaries of every other period.
            Self::Fixed(WEEK) => (end.div_euclid(DAY) - start.div_euclid(DAY)) / 7,
            _ => self.index(end) - self.index(start),
        }))
    }

    /// `date_trunc`: the start of the period that the second argument lies in.
    fn truncate(self, a: Arguments<'_>) -> Computed {
        let micros = a.integer(1);
        checked_timestamp(match self {
            Self::Fixed(length) => Some(self.index(micros) * length + Self::ORIGIN),
            Self::Months(length) => {
                let months = self.index(micros) * length;
                midnight(months.div_euclid(12), months.rem_euclid(12) + 1, 1)
            }
        })
    }
}

fn has_varying_period(arguments: &[Expr]) -> bool {
    arguments[0].as_literal().is_none()
}

fn with_constant_period(
    arguments: &[Expr],
    body: fn(Period, Arguments<'_>) -> Computed,
) -> Prepared {
    let period = arguments[0].as_text().map(Period::named).transpose()?;
    Ok(period.map(|period| Kernel::row(move |a| body(period, a))))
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

/// What `part` gives for the day of the first argument, which is a date or a timestamp.
fn of_day(a: Arguments<'_>, part: fn(civil::Date) -> i64) -> Computed {
    let unit = if matches!(a[0], Value::Date(_)) { DAY } else { 1 };
    Ok(part(civil(a.integer(0) * unit).date()).into())
}

/// The kernel for one of the year, the month and the day, of times that have `UNITS_IN_DAY`.
fn date_kernel<const PART: usize, const UNITS_IN_DAY: i64>(_: &[Expr]) -> Prepared {
    Ok(Some(Kernel::unary(|times, _| {
        map_times(
            times,
            #[inline(always)]
            |units| year_month_day(units.div_euclid(UNITS_IN_DAY))[PART],
        )
    })))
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
