//! The table of named operators and functions, in one file for each family.
//!
//! An [`Overload`] defines its function for one row. One that is often hot has a [`Kernel`] too.

mod characters;
mod general;
pub(super) mod json;
mod like;
mod numbers;
mod regexps;
mod texts;
mod time_formats;
mod times;

use std::ops::Deref;

pub(crate) use numbers::FLOAT_RANK;
pub(crate) use times::CLOCK_SECONDS;
pub(super) use times::date_part;

use super::kernels::Kernel;
use super::{DataType, Expr, Function, Number, Value};

const FAMILIES: [&[Overload]; 8] = [
    general::OVERLOADS,
    numbers::OVERLOADS,
    texts::OVERLOADS,
    like::OVERLOADS,
    regexps::OVERLOADS,
    json::OVERLOADS,
    times::OVERLOADS,
    time_formats::OVERLOADS,
];

/// The functions that [`Expr::call`] turns into others.
const REWRITTEN: [&str; 3] = ["coalesce", "date_part", "if"];

/// Each function that has other names, and those names.
const ALIASES: &[(&str, &[&str])] = &[
    ("%", &["mod"]),
    ("+", &["add", "date_add"]),
    ("-", &["subtract"]),
    ("*", &["multiply"]),
    ("//", &["divide"]),
    ("ceil", &["ceiling"]),
    ("coalesce", &["ifnull"]),
    ("date_diff", &["datediff"]),
    ("date_part", &["datepart", "extract"]),
    ("date_trunc", &["datetrunc"]),
    ("day", &["dayofmonth"]),
    ("dayofweek", &["weekday"]),
    ("ends_with", &["suffix"]),
    ("ilike", &["ilike_escape"]),
    ("length", &["len", "char_length", "character_length"]),
    ("like", &["like_escape"]),
    ("lower", &["lcase"]),
    ("pow", &["power", "^", "**"]),
    ("starts_with", &["prefix", "^@"]),
    ("strpos", &["instr", "position"]),
    ("substring", &["substr"]),
    ("unicode", &["ord"]),
    ("upper", &["ucase"]),
    ("week", &["weekofyear"]),
];

impl Function {
    /// The operator or function that has this symbol, name or alias, in any case.
    pub fn named(name: &str) -> Option<Self> {
        let is_it = |own: &&str| own.eq_ignore_ascii_case(name);
        let aliased = ALIASES.iter().find(|(_, aliases)| aliases.iter().any(is_it));
        match aliased.map(|&(name, _)| name).or_else(|| own_names().find(is_it))? {
            "coalesce" => Some(Self::Coalesce),
            name => Some(Self::Named(name)),
        }
    }

    /// The names and aliases that a query may call, in order.
    pub fn names() -> Vec<&'static str> {
        let aliases = ALIASES.iter().flat_map(|&(_, aliases)| aliases).copied();
        let is_callable = |name: &&str| {
            name.starts_with(char::is_alphabetic)
                && !name.starts_with(json::FIELD)
                && !["like", "ilike", "negate", "rescale", "trim_scale", CLOCK_SECONDS, FLOAT_RANK]
                    .contains(name)
        };
        let mut names: Vec<_> = own_names().chain(aliases).filter(is_callable).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

fn own_names() -> impl Iterator<Item = &'static str> {
    FAMILIES.into_iter().flatten().map(|overload| overload.name).chain(REWRITTEN)
}

/// The overloads of a function. Of two that fit some arguments equally well, the earlier is taken.
pub(super) fn overloads(name: &str) -> impl Iterator<Item = &'static Overload> {
    FAMILIES.into_iter().flatten().filter(move |overload| overload.name == name)
}

/// The overload that [`Expr::call`] converted the `arguments` for.
pub(super) fn overload_for(name: &str, arguments: &[Expr]) -> &'static Overload {
    let fits = |overload: &&Overload| {
        let mut types = arguments.iter().zip(overload.parameter_types());
        overload.takes(arguments.len())
            && types.all(|(own, wanted)| wanted == ANY || own.data_type == wanted)
    };
    overloads(name).find(fits).unwrap_or_else(|| panic!("{name} was not called by Expr::call"))
}

/// As the parameters and the result of an overload, the type in which its arguments are compared.
pub(super) const ANY: DataType = DataType::Null;

/// A function's value for one row, or why the row is rejected.
type Computed = Result<Value, String>;

/// The kernel for some arguments, if there is one, or what is wrong with the constants among them.
type Prepared = Result<Option<Kernel>, String>;

/// A function for some types of arguments.
pub(super) struct Overload {
    name: &'static str,
    pub parameters: &'static [DataType],
    /// The fewest and the most arguments. The last parameter stands for any further ones.
    counts: (usize, usize),
    pub result: DataType,
    pub body: fn(Arguments<'_>) -> Computed,
    /// Whether the body is called with nulls. Otherwise a null argument makes the result null.
    pub takes_nulls: bool,
    pub can_fail: fn(&[Expr]) -> bool,
    pub prepare: fn(&[Expr]) -> Prepared,
}

const fn define(
    name: &'static str,
    parameters: &'static [DataType],
    result: DataType,
    body: fn(Arguments<'_>) -> Computed,
) -> Overload {
    Overload {
        name,
        parameters,
        counts: (parameters.len(), parameters.len()),
        result,
        body,
        takes_nulls: false,
        can_fail: |_| false,
        prepare: |_| Ok(None),
    }
}

impl Overload {
    /// The last `count` arguments may be left out.
    const fn optional(mut self, count: usize) -> Self {
        self.counts.0 -= count;
        self
    }

    /// The last argument may be repeated.
    const fn variadic(mut self) -> Self {
        self.counts.1 = usize::MAX;
        self
    }

    const fn with_nulls(self) -> Self {
        Self { takes_nulls: true, ..self }
    }

    const fn fallible(self) -> Self {
        self.fallible_if(|_| true)
    }

    const fn fallible_if(self, can_fail: fn(&[Expr]) -> bool) -> Self {
        Self { can_fail, ..self }
    }

    const fn prepared(self, prepare: fn(&[Expr]) -> Prepared) -> Self {
        Self { prepare, ..self }
    }

    pub fn takes(&self, count: usize) -> bool {
        (self.counts.0..=self.counts.1).contains(&count)
    }

    /// The type of each argument in turn.
    pub fn parameter_types(&self) -> impl Iterator<Item = DataType> {
        self.parameters.iter().chain(self.parameters.last().into_iter().cycle()).copied()
    }

    /// Its parameters, as `(text, number, [number])`.
    pub fn signature(&self) -> String {
        let shown = self.parameters.iter().enumerate().map(|(index, &data_type)| match data_type {
            ANY => "value".into(),
            _ if index >= self.counts.0 => format!("[{data_type}]"),
            _ => data_type.to_string(),
        });
        let more = if self.counts.1 == usize::MAX { ", ..." } else { "" };
        format!("({}{more})", shown.collect::<Vec<_>>().join(", "))
    }
}

/// The values of a call's arguments in one row, which have the types of its parameters.
#[derive(Clone, Copy)]
pub(super) struct Arguments<'a>(pub &'a [Value]);

impl Deref for Arguments<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.0
    }
}

impl<'a> Arguments<'a> {
    fn text(self, index: usize) -> &'a [u8] {
        let Value::Text(text) = &self.0[index] else { unreachable!("it is a text") };
        text
    }

    fn text_or(self, index: usize, default: &'a [u8]) -> &'a [u8] {
        if index < self.len() { self.text(index) } else { default }
    }

    fn number(self, index: usize) -> &'a Number {
        let Value::Number(number) = &self.0[index] else { unreachable!("it is a number") };
        number
    }

    fn float(self, index: usize) -> f64 {
        let Value::Float(float) = self[index] else { unreachable!("it is a float") };
        float
    }

    /// A number as the nearest 64-bit integer, or a time or an interval in its units.
    #[inline]
    fn integer(self, index: usize) -> i64 {
        match self[index] {
            Value::Number(ref number) => number.to_integer(),
            Value::Date(units)
            | Value::Timestamp(units)
            | Value::Interval(units)
            | Value::Months(units) => units,
            _ => unreachable!("it is a number, a time or an interval"),
        }
    }

    fn integer_or(self, index: usize, default: i64) -> i64 {
        if index < self.len() { self.integer(index) } else { default }
    }
}

/// Whether any argument after the first is not a constant.
fn has_varying_options(arguments: &[Expr]) -> bool {
    arguments[1..].iter().any(|argument| argument.as_literal().is_none())
}

/// What `compile` makes of the arguments after the first, if they are all constants and none is null.
/// They keep their places in the arguments that it gets.
fn with_constant_options(
    arguments: &[Expr],
    compile: impl FnOnce(Arguments<'_>) -> Prepared,
) -> Prepared {
    let constant =
        |argument: &Expr| argument.as_literal().filter(|value| !value.is_null()).cloned();
    let values = [Some(Value::Null)].into_iter().chain(arguments[1..].iter().map(constant));
    values.collect::<Option<Vec<_>>>().map_or(Ok(None), |values| compile(Arguments(&values)))
}
