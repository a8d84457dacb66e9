//! The types in which a typed output stores the cells of a text, or JSON's numbers.
//!
//! SQL's rule tells numbers, dates and timestamps from text. An output must also know how many digits the numbers
//! have. A guess from the first rows can only be too narrow, and the output then meets a cell that does not fit.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::digits::{Digits, PRECISIONS};
use crate::expr::DataType;
use crate::expr::read::guess_type;
use crate::files::Rows;
use crate::format::encode::numbers::{is_usual, printed, to_float};
use crate::format::json::JsonPath;
use crate::format::text::Scan;
use crate::format::typed::{StoredType, TimeUnit};
use crate::key::{Decimal, Notation, parse_time};
use crate::{Input, Job, Result};

/// Numbers with more decimal places than this were most likely printed from floats.
const MOST_DECIMAL_PLACES: u32 = 9;

/// A column of an input, or a field of its JSON objects.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Source {
    pub column: usize,
    /// The field's path after its `$`, or nothing.
    pub path: Vec<u8>,
}

impl Source {
    pub fn json_path(&self) -> Option<JsonPath> {
        JsonPath::parse(&[b"$", &self.path[..]].concat()).ok().filter(|_| !self.path.is_empty())
    }
}

/// `input`, of which only the columns of `sources` are read.
fn reading(input: &Input, sources: &[Source]) -> Input {
    let mut columns = Vec::from_iter(sources.iter().map(|source| source.column));
    columns.dedup();
    input.with_columns(Some(columns))
}

/// What some cells of a column have shown.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Guess {
    data_type: DataType,
    /// The most digits before the point and after it, if all cells can be read as finite numbers.
    digits: Option<(u32, u32)>,
    overflows_integer: bool,
    /// Whether any number would print differently as a float.
    overflows_float: bool,
    has_zone: bool,
    /// Whether cells that it has not seen may prove it wrong.
    pub may_be_wrong: bool,
}

impl Guess {
    /// That of no cells.
    pub const NONE: Self = Self {
        data_type: DataType::Null,
        digits: Some((0, 0)),
        overflows_integer: false,
        overflows_float: false,
        has_zone: false,
        may_be_wrong: false,
    };

    fn merged(self, other: Self) -> Self {
        Self {
            data_type: DataType::common(self.data_type, other.data_type).unwrap_or(DataType::Text),
            digits: self.digits.zip(other.digits).map(|(a, b)| (a.0.max(b.0), a.1.max(b.1))),
            overflows_integer: self.overflows_integer || other.overflows_integer,
            overflows_float: self.overflows_float || other.overflows_float,
            has_zone: self.has_zone || other.has_zone,
            may_be_wrong: false,
        }
    }

    /// Whether no cell has had a value.
    pub fn is_blank(&self) -> bool {
        self.data_type == DataType::Null
    }

    /// Whether no further cell can change it.
    fn is_final(&self) -> bool {
        self.data_type == DataType::Text && self.digits.is_none()
    }

    /// That of one cell's `text`.
    fn of_cell(text: &[u8], notation: &Notation) -> Self {
        if is_usual(text, notation) && !text.iter().any(|byte| matches!(byte, b'e' | b'E')) {
            return Self::of_number(text);
        }
        let data_type = match text {
            // The commonest times are told without trying them as numbers first.
            [_, _, _, _, b'-', _, _, b'-', _, _, clock @ ..]
                if matches!(clock, [] | [_, _, _, b':', _, _, b':', _, _])
                    && notation.time_format.is_none()
                    && parse_time(text, notation).is_ok() =>
            {
                if clock.is_empty() {
                    DataType::Date
                } else {
                    DataType::Timestamp
                }
            }
            _ => guess_type(text, notation).unwrap_or(DataType::Null),
        };
        let number = matches!(data_type, DataType::Number | DataType::Text)
            .then(|| Decimal::parse(text, notation));
        match (data_type, number) {
            (DataType::Null, _) => Self::NONE,
            (_, Some(Ok(Some(number)))) => Self { data_type, ..Self::of_number(&printed(&number)) },
            _ => {
                let mut after_hours = text.iter().skip_while(|&&byte| byte != b':');
                let has_zone = after_hours.any(|byte| matches!(byte, b'+' | b'-' | b'Z' | b'z'));
                Self { data_type, digits: None, has_zone, ..Self::NONE }
            }
        }
    }

    /// That of a number in plain `digits`.
    fn of_number(digits: &[u8]) -> Self {
        let unsigned = digits.strip_prefix(b"-").unwrap_or(digits);
        let point = memchr::memchr(b'.', unsigned).unwrap_or(unsigned.len());
        let whole = (point - usize::from(unsigned[0] == b'0')) as u32;
        let is_integer =
            || str::from_utf8(digits).is_ok_and(|digits| digits.parse::<i64>().is_ok());
        Self {
            data_type: DataType::Number,
            digits: Some((whole, unsigned.len().saturating_sub(point + 1) as u32)),
            overflows_integer: whole > PRECISIONS[0] && !is_integer(),
            overflows_float: digits.len() > f64::DIGITS as usize && !to_float(digits).1,
            ..Self::NONE
        }
    }

    /// The integer or decimal that holds its numbers, if they have one.
    fn exact(&self) -> Option<StoredType> {
        let (whole, scale) = self.digits?;
        if scale == 0 && !self.overflows_integer {
            return Some(StoredType::Integer { bits: 64, is_signed: true });
        }
        let precision = PRECISIONS.into_iter().find(|&precision| whole + scale <= precision)?;
        Some(StoredType::Decimal { precision: precision as u8, scale: scale as u8 })
    }

    /// Those of its cells, where they are read as numbers.
    pub fn digits(&self) -> Option<Digits> {
        Digits::of_stored(&self.exact()?)
    }

    /// The type of its cells, for a format that may keep them as they are spelled.
    pub fn stored(&self, keeps_digits: bool) -> StoredType {
        let (whole, scale) = self.digits.unwrap_or((u32::MAX, 0));
        let is_long = whole.saturating_add(scale) > PRECISIONS[1];
        match self.data_type {
            DataType::Number | DataType::Float if keeps_digits => StoredType::JsonNumber,
            DataType::Number | DataType::Float
                if (is_long || scale > MOST_DECIMAL_PLACES) && !self.overflows_float =>
            {
                StoredType::Float { bits: 64 }
            }
            // Few readers have decimals of 256 bits.
            DataType::Number if !is_long => self.exact().unwrap_or(StoredType::Text),
            DataType::Date if !keeps_digits => StoredType::Date,
            DataType::Timestamp if !keeps_digits => StoredType::Timestamp {
                unit: TimeUnit::Microsecond,
                zone: self.has_zone.then(|| "UTC".into()),
            },
            _ => StoredType::Text,
        }
    }

    /// All that an output takes from it.
    fn outcome(&self) -> (StoredType, Option<StoredType>) {
        (self.stored(false), self.exact())
    }
}

/// Tells whether a cell's text is of the same kind as the cells of a column that is `stored` so.
pub(super) fn check_for(stored: &StoredType) -> Option<fn(&[u8], &Notation) -> bool> {
    fn is_within(text: &[u8], notation: &Notation, column: DataType) -> bool {
        guess_type(text, notation).is_none_or(|own| DataType::common(own, column) == Some(column))
    }
    match stored {
        StoredType::Text => None,
        StoredType::Date => Some(|text, notation| is_within(text, notation, DataType::Date)),
        StoredType::Timestamp { .. } => {
            Some(|text, notation| is_within(text, notation, DataType::Timestamp))
        }
        _ => Some(|text, notation| is_within(text, notation, DataType::Float)),
    }
}

/// Guesses some `columns` of `input`, which are in order. All processes get the same guesses.
pub(super) fn guess(job: &Job, input: &Input, columns: &[Source]) -> Result<Vec<Guess>> {
    let (cluster, input) = (&job.process.cluster, &reading(input, columns));
    let own = (cluster.index() == 0).then(|| sample(job, input, columns)).transpose()?;
    let mut guesses =
        cluster.all_gather(&own)?.swap_remove(0).expect("process 0 has sampled the input");
    let doubted = guesses.iter().zip(columns).filter(|(guess, _)| guess.1 && !job.is_explaining());
    let doubted: Vec<Source> = doubted.map(|(_, column)| column.clone()).collect();
    if !doubted.is_empty() {
        let known = read_through(job, input, &doubted)?;
        guesses
            .iter_mut()
            .filter(|guess| guess.1)
            .zip(known)
            .for_each(|(guess, known)| guess.0 = known);
    }
    Ok(guesses.into_iter().map(|guess| guess.0).collect())
}

/// The guesses from the first rows, each with whether it is in doubt.
fn sample(job: &Job, input: &Input, columns: &[Source]) -> Result<Vec<(Guess, bool)>> {
    let mut guesses = vec![Guess::NONE; columns.len()];
    let is_whole = input.sample_heads(&mut |rows| add(&mut guesses, columns, rows, input))?;
    let (can_read_again, mut elsewhere) = (!is_whole && input.size().is_some(), guesses.clone());
    if can_read_again {
        input.sample_spots(&job.process.arena, &mut |rows| {
            add(&mut elsewhere, columns, rows, input)
        })?;
    }
    let judge = |(guess, elsewhere): (Guess, Guess)| {
        let may_be_wrong = !is_whole && !guess.is_final();
        let is_unlikely =
            guess.data_type == DataType::Null || guess.outcome() != elsewhere.outcome();
        // No cell makes text anything else.
        let is_unlikely = is_unlikely && guess.data_type != DataType::Text;
        (
            Guess { may_be_wrong, ..guess },
            may_be_wrong && can_read_again && (is_unlikely || job.doubts_type_guesses()),
        )
    };
    Ok(guesses.into_iter().zip(elsewhere).map(judge).collect())
}

fn read_through(job: &Job, input: &Input, columns: &[Source]) -> Result<Vec<Guess>> {
    let merge = |all: &mut [Guess], own: &[Guess]| {
        all.iter_mut().zip(own).for_each(|(all, own)| *all = all.merged(*own))
    };
    let found = Arc::new(Mutex::new(vec![Guess::NONE; columns.len()]));
    let (shared, input, columns) = (Arc::clone(&found), reading(input, columns), columns.to_vec());
    job.prelude(move |graph| {
        let (shared, own_input, columns) = (Arc::clone(&shared), input.clone(), columns.clone());
        graph.source(&input).for_each_chunk("Find the columns' types", move |rows| {
            let mut guesses = shared.lock().unwrap().clone();
            add(&mut guesses, &columns, rows, &own_input);
            merge(&mut shared.lock().unwrap(), &guesses);
            Ok(())
        });
        Ok(())
    })?;
    let mut found = std::mem::take(&mut *found.lock().unwrap());
    job.process.cluster.all_gather(&found)?.iter().for_each(|own| merge(&mut found, own));
    Ok(found)
}

/// Adds the cells of `rows` to the `guesses` of these `columns`. Malformed rows are left for the scan.
fn add(guesses: &mut [Guess], columns: &[Source], rows: &Rows, input: &Input) {
    let (mut scratch, plain) = (Scan::default(), Notation::default());
    let Ok(scan) = rows.scanned(&mut scratch) else { return };
    let notation = if input.stored_types().is_some() { &plain } else { input.notation() };
    let paths = Vec::from_iter(columns.iter().map(Source::json_path));
    for row in rows.all(scan).filter(|row| !row.overhangs() || row.check_overhang().is_ok()) {
        let mut cells = row.unchecked_cells().enumerate().peekable();
        let open =
            guesses.iter_mut().zip(columns.iter().zip(&paths)).filter(|own| !own.0.is_final());
        for (guess, (source, path)) in open {
            while cells.next_if(|cell| cell.0 < source.column).is_some() {}
            let Some((_, cell)) = cells.peek().filter(|cell| !cell.1.is_null()) else { continue };
            let text = cell.text();
            if let Some(span) = path.as_ref().map_or(Some(0..text.len()), |path| path.find(&text)) {
                *guess = guess.merged(Guess::of_cell(&text[span], notation));
            }
        }
    }
}
