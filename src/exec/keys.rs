//! Encodes the keys of a batch's rows so that their bytes order them, and reads such keys back.

use super::pipeline::PipelineBuilder;
use super::rows::Encoding;
use crate::batch::{BATCH, Lanes, Places, Subset, lanes, members, subset};
use crate::cpu::Cpu;
use crate::expr::{Batch, Cells, DataType, Number, Value, Values, Vector};
use crate::key::float::shortest_decimal;
use crate::key::print::float_digits;
use crate::key::{
    Codes, CompositeCodes, Dates, Decimal, Decimals, Field, Integers, KeyType, Notation, Presence,
};
use crate::plan::SortKey;
use crate::shuffle::{PADDING, Padded};
use crate::{KeyLayout, Result, copy};

/// The layout of a key whose groups are by `keys`, each in the order of `order_by`.
pub(super) fn layout(keys: &[SortKey], order_by: &[SortKey], notation: &Notation) -> KeyLayout {
    let fields = |keys: &[SortKey]| keys.iter().map(|key| key.field).collect::<Vec<_>>();
    KeyLayout::group_by(fields(keys)).order_by(fields(order_by)).notation(notation)
}

/// One field of a key.
#[derive(Clone)]
struct KeyColumn {
    slot: usize,
    field: Field,
    data_type: DataType,
    /// The rows whose encodings are short, and were made all at once.
    coded: Subset,
    codes: Codes,
    /// Whether the last batch had numbers that are not integers.
    has_fractions: bool,
    /// The rows whose cells are integers, spelled as they would be printed.
    plain_integers: Subset,
}

/// Encodes some fields of a key, end to end.
#[derive(Clone)]
pub(super) struct KeyEncoder {
    columns: Vec<KeyColumn>,
    /// Whether the key is one text's own bytes. Those of the rows in `coded` are then at `places`.
    is_bare: bool,
    places: Places,
}

impl KeyEncoder {
    pub fn new(keys: &[SortKey], is_bare: bool, pipeline: &mut PipelineBuilder) -> Result<Self> {
        let column = |SortKey { expr, field }: &SortKey| {
            let (slot, data_type) = (pipeline.slot(expr)?, expr.data_type);
            Ok(KeyColumn {
                slot,
                field: *field,
                data_type,
                coded: 0,
                codes: Codes::EMPTY,
                has_fractions: false,
                plain_integers: 0,
            })
        };
        Ok(Self {
            columns: keys.iter().map(column).collect::<Result<_>>()?,
            is_bare,
            places: Places::EMPTY,
        })
    }

    pub fn len(&self) -> usize {
        self.columns.len()
    }

    /// The slot of a key that is one number or date.
    pub fn number_slot(&self) -> Option<usize> {
        match &self.columns[..] {
            [only] if matches!(only.data_type, DataType::Number | DataType::Date) => {
                Some(only.slot)
            }
            _ => None,
        }
    }

    /// Does for all rows of `batch` what can be done for all at once.
    #[inline]
    pub fn prepare(&mut self, batch: &Batch<'_>) {
        for column in &mut self.columns {
            let vector = batch.vector(column.slot);
            column.coded = match self.is_bare {
                true => column.find_bare(vector, batch.live(), &mut self.places),
                false => column.encode_short(vector, batch),
            };
        }
    }

    /// In place of [`prepare`](Self::prepare), where few rows will be appended.
    pub fn prepare_nothing(&mut self) {
        self.columns.iter_mut().for_each(|column| column.coded = 0);
    }

    /// The codes of a key of one field, and the rows that have one. None of those is null.
    #[inline(always)]
    pub fn codes(&self) -> Option<(&Codes, Subset)> {
        match &self.columns[..] {
            [only] if !self.is_bare => Some((&only.codes, only.coded)),
            _ => None,
        }
    }

    /// Some rows whose keys start with a greater word than `last`, and can be encoded.
    #[inline(never)]
    pub fn later_than(&self, last: u64) -> Subset {
        let cannot_fail = |own: &KeyColumn| match own.field.kind {
            KeyType::Num => !own.data_type.is_text(),
            kind => kind == KeyType::Text && own.data_type == DataType::Text,
        };
        match self.columns.first().filter(|_| !self.is_bare && self.columns.iter().all(cannot_fail))
        {
            Some(first) => first.coded & subset(|at| first.codes.words[at] > last),
            None => 0,
        }
    }

    pub fn first_field(&self) -> Field {
        self.columns[0].field
    }

    /// For a key of one number, the rows where that is an integer. If it is a cell, it must be spelled as it
    /// would be printed, and be all of the row's `piece` of the same text. Only rows with codes mean anything.
    #[inline(always)]
    pub fn plain_integers(
        &self,
        batch: &Batch<'_>,
        piece: Option<(&[u8], &Places, Subset)>,
    ) -> Subset {
        let only = &self.columns[0];
        match (&batch.vector(only.slot).values, piece) {
            (Values::Numbers(numbers), _) => Cpu::PLAIN.matches(&numbers.scales, 0),
            (Values::Cells(cells), Some((_, piece, found))) => {
                let lens = &cells.raw.places.lens;
                only.plain_integers & found & subset(|at| lens[at] == piece.lens[at])
            }
            _ => 0,
        }
    }

    /// As [`codes`](Self::codes), for a key of any fields, of which the first `grouping` make the group.
    /// The few bytes of `end` follow them.
    #[inline(always)]
    pub fn composite_codes(&self, grouping: usize, end: &[u8]) -> Option<(CompositeCodes, Subset)> {
        let coded = self.columns.iter().fold(Subset::MAX, |coded, column| coded & column.coded);
        (coded != 0 && !self.is_bare && !self.columns.is_empty()).then(|| {
            let end = (!end.is_empty()).then(|| Codes::repeated(end));
            let fields = self.columns.iter().map(|column| &column.codes).chain(&end);
            let (codes, fit) = CompositeCodes::of(fields, grouping);
            (codes, coded & fit)
        })
    }

    /// The buffer and the places of a bare key, and the rows whose keys are there. None of those is null.
    #[inline(always)]
    pub fn bare<'b>(&self, batch: &'b Batch<'_>) -> Option<(&'b [u8], &Places, Subset)> {
        let only = self.columns.first().filter(|_| self.is_bare)?;
        match &batch.vector(only.slot).values {
            Values::Texts(texts) => Some((&texts.bytes, &self.places, only.coded)),
            Values::Cells(cells) => Some((&cells.raw.bytes, &self.places, only.coded)),
            _ => None,
        }
    }

    /// Appends field `index` of the row `at`. Returns whether that has a value.
    #[inline(always)]
    pub fn append_field(
        &self,
        index: usize,
        batch: &Batch<'_>,
        at: usize,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        let column = &self.columns[index];
        if column.coded >> at & 1 == 1 && !self.is_bare {
            let (word, len) = (column.codes.words[at % BATCH], column.codes.lens[at % BATCH]);
            copy::append_first(out, word.to_be_bytes(), len as usize);
            return Ok(true);
        }
        let (vector, notation) = (batch.vector(column.slot), batch.notation());
        match &vector.values {
            Values::Cells(cells) => {
                let cell = cells.get(at);
                if self.is_bare {
                    copy::append(out, &cell.text());
                    return Ok(!cell.is_null());
                }
                match cell.encode(column.field, notation, out) {
                    Ok(_) if column.field.kind.is_textual() => Ok(!cell.is_null()),
                    Ok(presence) => Ok(presence == Presence::Present),
                    Err(unreadable) => Err(cell.unreadable(unreadable)),
                }
            }
            Values::Numbers(numbers)
                if vector.valid >> at & 1 == 1 && column.field.kind == KeyType::Time =>
            {
                let micros = numbers.units[at % BATCH] * column.data_type.microseconds_in_unit();
                column.field.encode_microseconds(micros, out);
                Ok(true)
            }
            Values::Numbers(numbers)
                if (vector.valid & !numbers.wide) >> at & 1 == 1
                    && column.field.kind == KeyType::Num =>
            {
                let (units, scale) = (numbers.units[at % BATCH], numbers.scales[at % BATCH]);
                column.field.encode_decimal(units, scale, out);
                Ok(true)
            }
            Values::Floats(floats)
                if vector.valid >> at & 1 == 1
                    && column.field.kind == KeyType::Num
                    && let Some((units, scale)) = shortest_decimal(floats[at % BATCH]) =>
            {
                column.field.encode_decimal(units, scale, out);
                Ok(true)
            }
            Values::Texts(texts)
                if vector.valid >> at & 1 == 1
                    && column.field == Field::TEXT
                    && !self.is_bare
                    && !texts.get(at).starts_with(&[LAST_BYTE]) =>
            {
                Ok(Field::TEXT.encode(texts.get(at), notation, out).is_ok())
            }
            _ => column.append_value(vector, (at, self.is_bare), notation, out),
        }
    }

    /// Appends all fields of the row `at`. Returns whether each has a value.
    #[inline(always)]
    pub fn append(&self, batch: &Batch<'_>, at: usize, out: &mut Vec<u8>) -> Result<bool> {
        let mut is_whole = true;
        for index in 0..self.columns.len() {
            is_whole &= self.append_field(index, batch, at, out)?;
        }
        Ok(is_whole)
    }
}

impl KeyColumn {
    /// Finds the texts that are their own keys, and returns those rows.
    #[inline(always)]
    fn find_bare(&self, vector: &Vector<'_>, live: Subset, places: &mut Places) -> Subset {
        let (texts, mut unusual) = match &vector.values {
            Values::Cells(cells) => (&cells.raw, cells.unusual),
            Values::Texts(texts) if self.data_type == DataType::Cell => {
                places.clone_from(&texts.places);
                return Subset::MAX;
            }
            Values::Texts(texts) => {
                places.clone_from(&texts.places);
                let is_escaped = |at| texts.bytes[texts.places.get(at).0 as usize] == LAST_BYTE;
                return members(live)
                    .fold(vector.valid, |plain, at| plain & !(Subset::from(is_escaped(at)) << at));
            }
            _ => return 0,
        };
        places.clone_from(&texts.places);
        if let Values::Cells(cells) = &vector.values
            && cells.may_be_quoted()
        {
            for at in members(live & !unusual) {
                let Some(text) = cells.get(at).plain_text() else {
                    unusual |= 1 << at;
                    continue;
                };
                let quote = (places.lens[at] - text.len() as u32) / 2;
                (places.starts[at], places.lens[at]) =
                    (places.starts[at] + quote, text.len() as u32);
            }
        }
        // Of null's spellings, none is longer than `\N`.
        for at in members(subset(|at| places.lens[at] <= 2) & live) {
            let (start, len) = places.get(at);
            unusual |= Subset::from(len == 0 || texts.bytes[start as usize] == b'\\') << at;
        }
        !unusual
    }

    /// Encodes the values that fit a word, and returns those rows.
    #[inline(always)]
    fn encode_short(&mut self, vector: &Vector<'_>, batch: &Batch<'_>) -> Subset {
        let (Field { kind, descending }, codes, notation) =
            (self.field, &mut self.codes, batch.notation());
        match (&vector.values, kind) {
            (Values::Cells(Cells { raw, unusual, .. }), KeyType::Num) => {
                if !self.has_fractions {
                    let Integers { values, plain, unpadded } =
                        Integers::read(&raw.bytes, &raw.places);
                    self.plain_integers = unpadded;
                    self.has_fractions = (batch.live() & !plain).count_ones() > BATCH as u32 / 8;
                    return codes.encode_numbers(&values, &[0; BATCH], descending)
                        & plain
                        & !unusual;
                }
                // Longer cells would not fit a word.
                let short = batch.live() & subset(|at| raw.places.lens[at] <= 16);
                let Decimals { units, scales, plain } =
                    Decimals::read(&raw.bytes, &raw.places, short, notation);
                self.plain_integers = 0;
                self.has_fractions = members(plain).any(|at| scales[at] > 0);
                codes.encode_numbers(&units, &scales, descending) & plain & !unusual
            }
            (Values::Cells(Cells { raw, unusual, .. }), KeyType::Time)
                if notation.time_format.is_none() =>
            {
                let Dates { units, plain } =
                    Dates::read_microseconds(&raw.bytes, &raw.places, batch.live());
                codes.encode_numbers(&units, &[MICROSECOND_PLACES; BATCH], descending)
                    & plain
                    & !unusual
            }
            (Values::Cells(cells), KeyType::Text) => {
                codes.encode_text(&cells.raw.bytes, &cells.raw.places, descending) & !cells.unusual
            }
            (Values::Numbers(numbers), KeyType::Num) => {
                codes.encode_numbers(&numbers.units, &numbers.scales, descending)
                    & vector.valid
                    & !numbers.wide
            }
            (Values::Floats(floats), KeyType::Num) => {
                let Decimals { units, scales, plain } =
                    Decimals::of_short_floats(floats, vector.valid & batch.live());
                codes.encode_numbers(&units, &scales, descending) & plain
            }
            (Values::Numbers(times), KeyType::Time) => {
                let unit = self.data_type.microseconds_in_unit();
                let micros = times.units.map(|units| units.wrapping_mul(unit));
                codes.encode_numbers(&micros, &[MICROSECOND_PLACES; BATCH], descending)
                    & vector.valid
            }
            (Values::Texts(texts), KeyType::Text) => {
                let coded = codes.encode_text(&texts.bytes, &texts.places, descending);
                coded
                    & vector.valid
                    & subset(|at| descending | ((codes.words[at] >> 56) as u8 != LAST_BYTE))
            }
            _ => 0,
        }
    }

    #[inline(never)]
    fn append_value(
        &self,
        vector: &Vector<'_>,
        (at, is_bare): (usize, bool),
        notation: &Notation,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        let (field, is_valid, mut text) = (self.field, vector.valid >> at & 1 == 1, Vec::new());
        let mut encode = |text: &[u8], notation| match field.encode(text, notation, out) {
            Ok(presence) => Ok(is_valid && presence == Presence::Present),
            Err(unreadable) => Err(crate::Error::bad_row(unreadable.describe(text))),
        };
        let Values::Texts(texts) = &vector.values else {
            match vector.value(at, self.data_type) {
                Value::Null => {}
                // A key has no NaN, which SQL puts above infinity. So NaN takes infinity's place, and
                // infinity that of a number above all floats.
                Value::Float(float) if float.is_nan() => text = NAN_KEY.into(),
                Value::Float(f64::INFINITY) => text = b"1e309".into(),
                Value::Float(float) => {
                    return encode(float_digits(float, &mut [0; 32]), &Notation::default());
                }
                value => value.to_number().iter().for_each(|number| number.write(b'.', &mut text)),
            }
            return encode(&text, &Notation::default());
        };
        let value = if is_valid { texts.get(at) } else { b"" };
        let prefix = match self.data_type == DataType::Text && field.kind.is_textual() {
            true => null_last_prefix(is_valid.then_some(value), field.descending),
            false => b"",
        };
        let value = match (prefix, value) {
            ([], whole) | (whole, []) => whole,
            _ => {
                text = [prefix, value].concat();
                &text
            }
        };
        if is_bare {
            copy::append(out, value);
            return Ok(is_valid);
        }
        encode(value, notation)
    }
}

const MICROSECOND_PLACES: u8 = 6;

const LAST_BYTE: u8 = 0xff;
const NAN_KEY: &[u8] = b"inf";

/// What goes before a text, or in place of a null one, so that null is last. The usual text gets nothing.
fn null_last_prefix(text: Option<&[u8]>, descending: bool) -> &'static [u8] {
    match (text, descending) {
        (None, false) => &[LAST_BYTE, LAST_BYTE],
        (Some([LAST_BYTE, ..]), false) => &[LAST_BYTE, 0],
        (Some([] | [0, ..]), true) => &[0],
        _ => &[],
    }
}

/// Appends the value of `data_type` in the `field` that the `rest` of a key starts with, or in a bare key.
/// Returns the length of its encoding.
#[inline(always)]
pub(super) fn write_field(
    (field, is_bare): (Field, bool),
    (rest, data_type): (Padded<'_>, DataType),
    encoding: &Encoding,
    out: &mut Vec<u8>,
) -> Result<usize> {
    if data_type == DataType::Number
        && let Some((integer, len)) = field.decode_short_int(rest.word())
    {
        return encoding.push_integer(integer, out).map(|()| len);
    }
    if let (DataType::Text, false, &start) = (data_type, is_bare, rest.window())
        && let Some(len @ 1..) = field.short_text_len(start)
        && start[0] != LAST_BYTE
        && encoding.dialect.holds_first_bare(start, len)
    {
        copy::append_first(out, start, len);
        return Ok(len + 1);
    }
    let rest = rest.bytes();
    let encoded = if is_bare { rest } else { &rest[..field.skip(rest)] };
    if data_type == DataType::Number
        && let Some(integer) = field.decode_int(encoded)
    {
        encoding.push_integer(integer, out)?;
    } else if data_type == DataType::Text
        && let Some(text) = if is_bare { Some(encoded) } else { field.plain_text(encoded) }
        && !text.starts_with(&[LAST_BYTE])
    {
        encoding.push_text(text, out)?;
    } else {
        write_any_field((field, is_bare), (encoded, data_type), encoding, out)?;
    }
    Ok(encoded.len())
}

#[inline(never)]
fn write_any_field(
    (field, is_bare): (Field, bool),
    (encoded, data_type): (&[u8], DataType),
    encoding: &Encoding,
    out: &mut Vec<u8>,
) -> Result<()> {
    if !data_type.is_text() {
        return encoding.push_value(&decode(field, encoded, data_type), out);
    }
    let mut decoded = Vec::new();
    let text = if is_bare {
        encoded
    } else {
        field.canonical(encoded, &mut decoded);
        &decoded
    };
    match (text, field.descending || !field.kind.is_textual()) {
        _ if data_type == DataType::Cell => encoding.push_cell(text.into(), out),
        ([LAST_BYTE, LAST_BYTE], false) | ([], true) => encoding.push_value(&Value::Null, out),
        ([LAST_BYTE, 0, text @ ..], false) | ([0, text @ ..], true) | (text, _) => {
            encoding.push_text(text, out)
        }
    }
}

/// The value of `data_type`, which is not text, that is `encoded` as a `field`.
pub(super) fn decode(field: Field, encoded: &[u8], data_type: DataType) -> Value {
    if let Some(integer) = field.decode_int(encoded).filter(|_| data_type != DataType::Float) {
        return Value::of_number(integer.into(), data_type);
    }
    if matches!(data_type, DataType::Date | DataType::Timestamp) && field.kind == KeyType::Time {
        let value = |micros: i64| {
            Value::of_number((micros / data_type.microseconds_in_unit()).into(), data_type)
        };
        return field.decode_microseconds(encoded).map_or(Value::Null, value);
    }
    let mut text = Vec::with_capacity(64);
    field.canonical(encoded, &mut text);
    match (data_type, &text[..]) {
        (DataType::Float, NAN_KEY) => Value::Float(f64::NAN),
        (DataType::Float, _) => {
            String::from_utf8_lossy(&text).parse().map_or(Value::Null, Value::Float)
        }
        _ if let Ok(Some(decimal)) = Decimal::parse(&text, &Notation::default())
            && let Some(small @ Number::Small { .. }) = Number::of_sum(&decimal) =>
        {
            Value::Number(small)
        }
        _ => bigdecimal::BigDecimal::parse_bytes(&text, 10)
            .map_or(Value::Null, |number| Value::Number(Number::from(number))),
    }
}

/// The whole encoded keys of a batch's rows, for comparing or hashing them.
#[derive(Clone)]
pub(super) struct EncodedKeys {
    encoder: KeyEncoder,
    /// How each key starts, and its length.
    pub codes: Codes,
    /// The rows whose first field has a value, and those where all have.
    pub first_is_valid: Subset,
    pub all_are_valid: Subset,
    /// The keys that are longer than their words, and where.
    bytes: Vec<u8>,
    places: Places,
}

impl EncodedKeys {
    pub fn new(encoder: KeyEncoder) -> Self {
        Self {
            encoder,
            codes: Codes::EMPTY,
            first_is_valid: 0,
            all_are_valid: 0,
            bytes: Vec::new(),
            places: Places::EMPTY,
        }
    }

    /// Encodes the live rows of `batch`, and rejects one whose key cannot be read.
    #[inline(never)]
    pub fn read(&mut self, batch: &Batch<'_>) {
        let Self { encoder, codes, first_is_valid, all_are_valid, bytes, places } = self;
        encoder.prepare(batch);
        crate::memory::free_if_long(bytes);
        bytes.clear();
        let coded = match encoder.codes() {
            Some((short, coded)) => {
                codes.clone_from(short);
                let KeyColumn { slot, field, .. } = encoder.columns[0];
                match (batch.vector(slot), batch.live() & !coded) {
                    (Vector { values: Values::Numbers(own), valid }, rest @ 1..)
                        if field.kind == KeyType::Num =>
                    {
                        let long = rest & valid & !own.wide & Cpu::PLAIN.matches(&own.scales, 0);
                        coded
                            | codes.encode_long_integers(
                                (&own.units, long),
                                field.descending,
                                (bytes, places),
                            )
                    }
                    _ => coded,
                }
            }
            None if encoder.len() == 0 => Subset::MAX,
            None => encoder.composite_codes(0, &[]).map_or(0, |(composite, coded)| {
                composite.lay_out(bytes, places);
                (codes.words, codes.lens) = (composite.words[0], composite.lens);
                coded
            }),
        };
        (*first_is_valid, *all_are_valid) = (coded, coded);
        for at in members(batch.live() & !coded) {
            let (start, mut is_whole) = (bytes.len(), true);
            for index in 0..encoder.len() {
                match encoder.append_field(index, batch, at, bytes) {
                    Ok(is_valid) => is_whole &= is_valid,
                    Err(error) => batch.reject(at, error),
                }
                *first_is_valid |= Subset::from(index == 0 && is_whole) << at;
            }
            *all_are_valid |= Subset::from(is_whole) << at;
            places.set(at, start..bytes.len());
        }
        bytes.extend_from_slice(&[0; PADDING]);
        for at in members(batch.live() & !coded) {
            (codes.words[at], codes.lens[at]) =
                (Padded::at(bytes, places.get(at)).word(), places.lens[at]);
        }
    }

    /// For a key of one number, each row's value, and the rows where that is a natural number under `end`.
    #[inline(always)]
    pub fn naturals(&self, end: u32) -> Option<(Lanes<u32>, Subset)> {
        let (codes, coded) = self.encoder.codes()?;
        let Field { kind: KeyType::Num, descending } = self.encoder.first_field() else {
            return None;
        };
        let (naturals, rows) = codes.naturals(descending, end);
        Some((naturals, rows & coded))
    }

    /// Frees what a long row of the last batch has made it take.
    pub fn free_if_long(&mut self) {
        crate::memory::free_if_long(&mut self.bytes);
    }

    /// The bytes that it holds of the batch's longer keys.
    pub fn held_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Appends the key of the row `at`.
    #[inline(always)]
    pub fn append(&self, at: usize, out: &mut Vec<u8>) {
        let (word, len) = (self.codes.words[at % BATCH], self.codes.lens[at % BATCH] as usize);
        if len <= size_of_val(&word) {
            copy::append_first(out, word.to_be_bytes(), len);
        } else {
            Padded::at(&self.bytes, self.places.get(at)).append_to(out);
        }
    }

    /// Reads `batch`. Returns a buffer, where the key of each live row is in it, and the rows whose keys have no null.
    #[inline(always)]
    pub fn read_padded<'k>(&'k mut self, batch: &'k Batch<'_>) -> (&'k [u8], &'k Places, Subset) {
        if self.encoder.is_bare {
            self.encoder.prepare(batch);
        }
        let is_in_place = self.encoder.bare(batch).is_some_and(|bare| batch.live() & !bare.2 == 0);
        if is_in_place {
            self.encoder.bare(batch).expect("it was just found")
        } else {
            self.read(batch);
            if let Some((_, coded)) = self.encoder.codes() {
                // The short keys get a word each, after the long ones.
                let (start, Places { starts, lens }) = (self.bytes.len() as u32, &mut self.places);
                self.bytes.extend_from_slice(self.codes.words.map(u64::to_be_bytes).as_flattened());
                self.bytes.extend_from_slice(&[0; PADDING]);
                let mut all: Lanes<u32> = lanes(|at| start + 8 * at as u32);
                members(batch.live() & !coded).for_each(|at| all[at] = starts[at]);
                (*starts, *lens) = (all, self.codes.lens);
            }
            (&self.bytes[..], &self.places, self.all_are_valid)
        }
    }
}
