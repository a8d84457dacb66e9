//! One column of a batch. Only the rows that were asked for mean anything.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use bigdecimal::BigDecimal;

use super::{DataType, Number, Pooled, Value};
use crate::batch::{BATCH, Lanes, Places, Subset, members};
use crate::format::text::{Cell, Dialect, Scan};
use crate::shuffle::PADDING;

/// The values of one column or expression for the rows of a batch.
#[derive(Clone)]
pub(crate) struct Vector<'a> {
    /// The rows whose values are not null. [`Cells`] tell their own nulls, and are all valid.
    pub valid: Subset,
    pub values: Values<'a>,
}

/// Where a batch keeps one of its vectors. A vector that is built and then moved here makes the processor wait
/// for its narrow stores, so the usual ones are built where they are filled in.
pub(super) struct VectorPlace<'p, 'a>(pub &'p OnceCell<Vector<'a>>);

impl<'a> VectorPlace<'_, 'a> {
    #[inline(always)]
    pub fn fill(self, vector: Vector<'a>) {
        // The place is empty, so nothing comes back. Code to drop that would keep the vector in memory.
        let outcome = ManuallyDrop::new(self.0.set(vector));
        debug_assert!(outcome.is_ok(), "a vector is made once");
    }
}

/// Their arrays are boxed, since a vector is moved many times on its way from a kernel to its slot.
#[derive(Clone)]
pub(crate) enum Values<'a> {
    /// The rows that are true.
    Booleans(Subset),
    /// Numbers, and dates, timestamps and intervals as integers. A column of [`DataType::Null`] too.
    Numbers(Numbers<'a>),
    Floats(Box<Lanes<f64>>),
    Texts(Texts<'a>),
    Cells(Cells<'a>),
}

#[derive(Clone)]
pub(crate) struct Numbers<'a> {
    /// As in [`Number::Small`]. A wide row has its index in `wide_values` for its units.
    pub units: Units<'a>,
    pub scales: Lanes<u8>,
    pub wide: Subset,
    wide_values: Vec<BigDecimal>,
}

/// The units of a typed file's column are read where they lie, and copied only to be changed.
#[derive(Clone)]
pub(crate) enum Units<'a> {
    Stored(&'a Lanes<i64>),
    Own(Pooled<Lanes<i64>>),
}

impl Deref for Units<'_> {
    type Target = Lanes<i64>;

    #[inline(always)]
    fn deref(&self) -> &Lanes<i64> {
        match self {
            Self::Stored(units) => units,
            Self::Own(units) => units,
        }
    }
}

impl DerefMut for Units<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Lanes<i64> {
        if let Self::Stored(units) = self {
            *self = Self::Own((**units).into());
        }
        let Self::Own(units) = self else { unreachable!("they were just copied") };
        units
    }
}

impl<'a> Numbers<'a> {
    #[inline(always)]
    pub fn integers(units: Lanes<i64>) -> Self {
        Self::of_scale(Units::Own(units.into()), 0)
    }

    /// The small numbers that `fill` writes, and what that returns. The scales start as 0. The units
    /// start as the last user of their memory left them.
    #[inline(always)]
    pub fn filled<T>(fill: impl FnOnce(&mut Lanes<i64>, &mut Lanes<u8>) -> T) -> (Self, T) {
        let (mut units, mut scales) = (Pooled::spare(), [0; BATCH]);
        let outcome = fill(&mut units, &mut scales);
        (Self { scales, ..Self::of_scale(Units::Own(units), 0) }, outcome)
    }

    #[inline(always)]
    pub(super) fn of_scale(units: Units<'a>, scale: u8) -> Self {
        Self { units, scales: [scale; BATCH], wide: 0, wide_values: Vec::new() }
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> Number {
        let (units, scale) = (self.units[at % BATCH], self.scales[at % BATCH]);
        if self.wide >> at & 1 == 1 {
            return Number::Wide(Box::new(self.wide_values[units as usize].clone()));
        }
        Number::Small { units, scale }
    }

    #[inline(always)]
    pub fn set(&mut self, at: usize, number: Number) {
        self.wide &= !(1 << at);
        (self.units[at % BATCH], self.scales[at % BATCH]) = match number {
            Number::Small { units, scale } => (units, scale),
            Number::Wide(wide) => {
                self.wide |= 1 << at;
                self.wide_values.push(*wide);
                (self.wide_values.len() as i64 - 1, 0)
            }
        };
    }
}

/// Pieces of one buffer, in which [`PADDING`] bytes follow each.
#[derive(Clone)]
pub(crate) struct Texts<'a> {
    pub bytes: Cow<'a, [u8]>,
    pub places: Pooled<Places>,
}

impl<'a> Texts<'a> {
    /// The texts that `write` appends for each of `rows`. The other rows are empty.
    #[inline(always)]
    pub fn build(rows: Subset, mut write: impl FnMut(usize, &mut Vec<u8>)) -> Self {
        let (mut bytes, mut places) = (Vec::with_capacity(1 << 10), Pooled::from(Places::EMPTY));
        for at in members(rows) {
            let start = bytes.len();
            write(at, &mut bytes);
            places.set(at, start..bytes.len());
        }
        bytes.extend_from_slice(&[0; PADDING]);
        Self { bytes: bytes.into(), places }
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> &[u8] {
        let (start, len) = self.places.get(at);
        &self.bytes[start as usize..start as usize + len as usize]
    }
}

/// Cells as they are spelled.
#[derive(Clone)]
pub(crate) struct Cells<'a> {
    pub raw: Texts<'a>,
    /// The rows whose values may be other than their bytes, even once quotes are taken off.
    pub unusual: Subset,
    pub(super) origin: CellOrigin<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum CellOrigin<'a> {
    /// A column of scanned text.
    Scanned(&'a Scan, usize),
    /// Packed rows, which hold cells in the output's dialect.
    Packed(Dialect),
}

impl Cells<'_> {
    #[inline(always)]
    pub fn get(&self, at: usize) -> Cell<'_> {
        match self.origin {
            CellOrigin::Scanned(scan, column) => scan.cell(self.raw.get(at), column),
            CellOrigin::Packed(dialect) => Cell::carried(self.raw.get(at), dialect),
        }
    }

    /// Whether any cell may be in quotes.
    #[inline(always)]
    pub fn may_be_quoted(&self) -> bool {
        match self.origin {
            CellOrigin::Scanned(scan, _) => scan.has_quotes(),
            CellOrigin::Packed(dialect) => dialect.quoted,
        }
    }
}

impl Vector<'_> {
    /// The values of `data_type` that `value` gives for each of `rows`.
    pub fn build(data_type: DataType, rows: Subset, mut value: impl FnMut(usize) -> Value) -> Self {
        let mut valid = 0;
        let mut next = |at: usize| {
            let value = value(at);
            valid |= Subset::from(!matches!(value, Value::Null)) << at;
            value
        };
        let values = if matches!(data_type, DataType::Text | DataType::Cell) {
            Values::Texts(Texts::build(rows, |at, out| next(at).write(b'.', out)))
        } else {
            let mut numbers = Numbers::integers([0; BATCH]);
            members(rows).for_each(|at| numbers.set(at, next(at).to_number().unwrap_or(0.into())));
            Values::of_numbers(numbers, data_type)
        };
        Self { valid, values }
    }

    /// The value of the row `at`, where the vector's type is `data_type`. A cell gives its text.
    #[inline]
    pub fn value(&self, at: usize, data_type: DataType) -> Value {
        match &self.values {
            _ if self.valid >> at & 1 == 0 => Value::Null,
            Values::Booleans(truths) => Value::Boolean(truths >> at & 1 == 1),
            Values::Numbers(numbers) => Value::of_number(numbers.get(at), data_type),
            Values::Floats(floats) => Value::Float(floats[at]),
            Values::Texts(texts) => Value::Text(texts.get(at).into()),
            Values::Cells(cells) if cells.get(at).is_null() => Value::Null,
            Values::Cells(cells) => Value::Text(cells.get(at).text().into_owned()),
        }
    }

    /// The rows for which a boolean vector is true.
    #[inline(always)]
    pub fn truths(&self) -> Subset {
        if let Values::Booleans(truths) = self.values { truths & self.valid } else { 0 }
    }
}

impl<'a> Values<'a> {
    /// The values of `data_type`, which is not text, that are [held as](Value::of_number) `numbers`.
    #[inline(always)]
    pub fn of_numbers(numbers: Numbers<'a>, data_type: DataType) -> Self {
        match data_type {
            DataType::Boolean => Self::Booleans(crate::batch::subset(|at| numbers.units[at] != 0)),
            DataType::Float => {
                Self::Floats(numbers.units.map(|bits| f64::from_bits(bits as u64)).into())
            }
            _ => Self::Numbers(numbers),
        }
    }
}
