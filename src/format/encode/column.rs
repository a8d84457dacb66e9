//! A block's rows as typed columns, from which Parquet's pages and Arrow's arrays are made.

use super::cells::{CellColumn, for_each_batch};
use super::scalars::{NARROW_DIGITS, float_bits, nanoseconds, range};
use super::{CellForm, Misfit, OutputColumn, OutputSchema, nested};
use crate::batch::{BATCH, Lanes, Subset, all_of, members, subset};
use crate::copy::PADDING;
use crate::format::packed::WIDE;
use crate::format::typed::StoredType;
use crate::key::{Dates, Decimal, Decimals, Notation};
use crate::{Result, copy};

/// The powers of ten that fit 64 bits.
const TENS: [i64; NARROW_DIGITS as usize + 1] = {
    let (mut powers, mut index) = ([1; _], 1);
    while index < powers.len() {
        (powers[index], index) = (powers[index - 1] * 10, index + 1);
    }
    powers
};

/// The values of a column, or of a field or the items inside one.
pub(super) struct Column {
    pub len: usize,
    /// The rows that are not null, 64 to a word.
    pub valid: Vec<u64>,
    pub values: Values,
}

pub(super) enum Values {
    /// For each row that is not null: an integer, a count of units, or a float's bits.
    Words(Vec<i64>),
    /// One for each row that is not null.
    Bytes(ByteValues),
    /// For each row, where its items end. Those of a map are structs of a key and a value.
    List { ends: Vec<u32>, items: Box<Column> },
    /// Each field has all rows, and is null where the struct is.
    Struct(Vec<Column>),
}

/// Byte strings, end to end.
pub(super) struct ByteValues {
    /// Once they are complete, [`PADDING`] bytes follow the last.
    pub data: Vec<u8>,
    /// Where each starts, and where the last ends.
    pub offsets: Vec<u32>,
}

impl Default for ByteValues {
    fn default() -> Self {
        Self { data: Vec::new(), offsets: vec![0] }
    }
}

impl ByteValues {
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.data[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    #[inline(always)]
    pub fn len_of(&self, index: usize) -> usize {
        (self.offsets[index + 1] - self.offsets[index]) as usize
    }

    /// The first eight bytes of a padded value, little-endian, with zeros for those that it lacks.
    #[inline(always)]
    pub fn head(&self, index: usize) -> u64 {
        let (start, end) = (self.offsets[index] as usize, self.offsets[index + 1] as usize);
        let word = u64::from_le_bytes(self.data[start..start + 8].try_into().unwrap());
        word & !u64::MAX.unbounded_shl(8 * (end - start).min(8) as u32)
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.offsets.windows(2).map(|ends| &self.data[ends[0] as usize..ends[1] as usize])
    }

    #[inline(always)]
    pub fn push(&mut self, value: &[u8]) {
        copy::append(&mut self.data, value);
        self.close();
    }

    /// Appends the `cells` of the padded `text` that are not null.
    #[inline(always)]
    fn push_cells(&mut self, cells: &CellColumn, text: &[u8]) {
        const SHORT: usize = 16;
        let CellColumn { places, valid } = cells;
        if valid & subset(|at| places.lens[at] as usize > SHORT) != 0 {
            return members(*valid).for_each(|at| self.push(cells.get(text, at)));
        }
        // Copies of a fixed size need no branch on the length.
        let (mut bytes, mut ends, mut end, mut count) = ([0; BATCH * SHORT], [0; BATCH], 0, 0);
        let first = self.data.len();
        for (start, len) in members(*valid).map(|at| places.get(at)) {
            bytes[end..][..SHORT].copy_from_slice(&text[start as usize..][..SHORT]);
            end += len as usize;
            (ends[count % BATCH], count) = ((first + end) as u32, count + 1);
        }
        self.data.extend_from_slice(&bytes[..end]);
        self.offsets.extend_from_slice(&ends[..count]);
    }

    /// Makes a value of the data that has been appended since the last.
    #[inline(always)]
    pub fn close(&mut self) {
        self.offsets.push(self.data.len() as u32);
    }

    pub fn pad(&mut self) {
        self.data.extend_from_slice(&[0; PADDING]);
    }

    fn first_invalid_text(&self) -> Option<&[u8]> {
        let is_valid = |all: &str| self.offsets.iter().all(|&at| all.is_char_boundary(at as usize));
        if self.data.is_ascii() || str::from_utf8(&self.data).is_ok_and(is_valid) {
            return None;
        }
        self.iter().find(|text| str::from_utf8(text).is_err())
    }
}

/// The columns of some `rows`, and how many rows there are.
pub(super) fn columns_of(
    schema: &OutputSchema,
    rows: &mut Vec<u8>,
) -> Result<(Vec<Column>, usize)> {
    let mut columns = Vec::from_iter(schema.columns.iter().map(|own| Column::new(&own.stored)));
    let mut count = 0;
    for_each_batch(schema, rows, |text, cells, len| {
        count += len;
        for ((column, cells), own) in columns.iter_mut().zip(cells).zip(&schema.columns) {
            column.push_batch(own, cells, text, len)?;
        }
        Ok(())
    })?;
    for (column, own) in columns.iter_mut().zip(&schema.columns) {
        column.complete(own, &own.stored)?;
    }
    Ok((columns, count))
}

/// The type of the items of a list or a map.
pub(super) fn item_type(stored: &StoredType) -> StoredType {
    match stored {
        StoredType::List(item) => (**item).clone(),
        StoredType::Map(key, value) => StoredType::Struct(vec![
            ("key".into(), (**key).clone()),
            ("value".into(), (**value).clone()),
        ]),
        _ => unreachable!("only lists and maps have items"),
    }
}

impl Column {
    fn new(stored: &StoredType) -> Self {
        use StoredType::*;
        let values = match stored {
            List(_) | Map(..) => {
                Values::List { ends: Vec::new(), items: Self::new(&item_type(stored)).into() }
            }
            Struct(fields) => {
                Values::Struct(fields.iter().map(|field| Self::new(&field.1)).collect())
            }
            Decimal { precision, .. } if *precision > NARROW_DIGITS => {
                Values::Bytes(ByteValues::default())
            }
            Text | Json | JsonNumber | Binary(_) | Uuid | Interval => {
                Values::Bytes(ByteValues::default())
            }
            _ => Values::Words(Vec::new()),
        };
        Self { len: 0, valid: Vec::new(), values }
    }

    #[inline(always)]
    pub fn is_valid(&self, row: usize) -> bool {
        self.valid[row / 64] >> (row % 64) & 1 == 1
    }

    pub fn nulls(&self) -> usize {
        self.len - self.valid.iter().map(|word| word.count_ones() as usize).sum::<usize>()
    }

    /// Checks its strings, and pads them.
    fn complete(&mut self, column: &OutputColumn, stored: &StoredType) -> Result<()> {
        match (&mut self.values, stored) {
            (Values::Bytes(values), _) => {
                let is_text = matches!(stored, StoredType::Text | StoredType::Json);
                if let Some(text) = is_text.then(|| values.first_invalid_text()).flatten() {
                    return Err(column.invalid_text(text));
                }
                values.pad();
                Ok(())
            }
            (Values::List { items, .. }, _) => items.complete(column, &item_type(stored)),
            (Values::Struct(columns), StoredType::Struct(fields)) => columns
                .iter_mut()
                .zip(fields)
                .try_for_each(|(own, field)| own.complete(column, &field.1)),
            _ => Ok(()),
        }
    }

    /// Appends the `len` rows of a batch. All earlier batches were full.
    #[inline(never)]
    fn push_batch(
        &mut self,
        column: &OutputColumn,
        cells: &CellColumn,
        text: &[u8],
        len: usize,
    ) -> Result<()> {
        let (stored, mut valid) = (&column.stored, cells.valid);
        let is_text = matches!(column.form, CellForm::Cell | CellForm::Text);
        match (&mut self.values, stored) {
            (Values::Words(words), _) => {
                let (mut lanes, done) = usual_words(column, cells, text);
                for at in members(valid & !done) {
                    match with_text(column, cells, (text, at), |own| column.word(stored, own))? {
                        Some(word) => lanes[at] = word,
                        None => valid &= !(1 << at),
                    }
                }
                if valid == all_of(len) {
                    words.extend_from_slice(&lanes[..len]);
                } else {
                    words.extend(members(valid).map(|at| lanes[at]));
                }
            }
            (Values::Bytes(values), StoredType::Text | StoredType::Json) if is_text => {
                values.push_cells(cells, text)
            }
            (Values::Bytes(values), StoredType::Decimal { .. })
                if column.form == CellForm::Number =>
            {
                for (at, (units, scale)) in members(valid).map(|at| (at, cells.small(text, at))) {
                    let number = Decimal::small((units.into(), scale));
                    if scale == WIDE || column.push_wide(stored, &number, &mut values.data).is_err()
                    {
                        with_text(column, cells, (text, at), |own| {
                            column.push_bytes(stored, own, &mut values.data)
                        })?;
                    }
                    values.close();
                }
            }
            _ => {
                for at in 0..len {
                    match valid >> at & 1 {
                        0 => self.push_null(),
                        _ => with_text(column, cells, (text, at), |own| {
                            self.push(column, stored, Some(own))
                        })?,
                    }
                }
                return Ok(());
            }
        }
        self.valid.push(valid);
        self.len += len;
        Ok(())
    }

    fn push_validity(&mut self, is_valid: bool) {
        self.valid.resize(self.len / 64 + 1, 0);
        self.valid[self.len / 64] |= u64::from(is_valid) << (self.len % 64);
        self.len += 1;
    }

    fn push_null(&mut self) {
        match &mut self.values {
            Values::List { ends, items } => ends.push(items.len as u32),
            Values::Struct(fields) => fields.iter_mut().for_each(Self::push_null),
            Values::Words(_) | Values::Bytes(_) => {}
        }
        self.push_validity(false);
    }

    /// Appends the value in a `text`, or null. The `stored` type is that of `column`, or one inside it.
    fn push(
        &mut self,
        column: &OutputColumn,
        stored: &StoredType,
        text: Option<&[u8]>,
    ) -> Result<(), Misfit> {
        let Some(text) = text else {
            self.push_null();
            return Ok(());
        };
        let row = self.len;
        let is_valid = match (&mut self.values, stored) {
            (Values::Words(words), _) => {
                column.word(stored, text)?.map(|word| words.push(word)).is_some()
            }
            (Values::Bytes(values), _) => {
                column.push_bytes(stored, text, &mut values.data)?.then(|| values.close()).is_some()
            }
            (Values::List { ends, items }, _) => {
                match stored {
                    StoredType::Map(key, value) => nested::for_each_field(text, |own, json| {
                        items.push_entry(column, (key, own.as_bytes()), (value, json))
                    })?,
                    StoredType::List(item) => {
                        nested::for_each_item(text, |json| items.push_json(column, item, json))?
                    }
                    _ => unreachable!("only lists and maps have items"),
                }
                ends.push(items.len as u32);
                true
            }
            (Values::Struct(columns), StoredType::Struct(fields)) => {
                let mut next = 0;
                nested::for_each_field(text, |name, json| {
                    // Fields usually come in their order.
                    let mut places = (next..fields.len()).chain(0..next);
                    let place = places.find(|&at| fields[at].0 == name && columns[at].len == row);
                    let place = place.ok_or_else(|| format!("has a further field {name:?}"))?;
                    next = place + 1;
                    columns[place].push_json(column, &fields[place].1, json)
                })?;
                columns.iter_mut().filter(|field| field.len == row).for_each(Self::push_null);
                true
            }
            (Values::Struct(_), _) => unreachable!("only a struct has fields"),
        };
        self.push_validity(is_valid);
        Ok(())
    }

    fn push_json(
        &mut self,
        column: &OutputColumn,
        stored: &StoredType,
        json: &[u8],
    ) -> Result<(), Misfit> {
        nested::with_text(json, stored, |text| self.push(column, stored, text))
    }

    /// Appends an item of a map: the text of its key, and the JSON of its value.
    fn push_entry(
        &mut self,
        column: &OutputColumn,
        key: (&StoredType, &[u8]),
        value: (&StoredType, &[u8]),
    ) -> Result<(), Misfit> {
        let Values::Struct(fields) = &mut self.values else {
            unreachable!("a map's items are structs")
        };
        fields[0].push(column, key.0, Some(key.1))?;
        if !fields[0].is_valid(self.len) {
            return Err("has a null key".into());
        }
        fields[1].push_json(column, value.0, value.1)?;
        self.push_validity(true);
        Ok(())
    }
}

/// Gives `take` the text of the row `at`, which is printed if it is packed.
fn with_text<T>(
    column: &OutputColumn,
    cells: &CellColumn,
    (text, at): (&[u8], usize),
    take: impl FnOnce(&[u8]) -> Result<T, Misfit>,
) -> Result<T> {
    let mut printed = Vec::new();
    let own = match column.form {
        CellForm::Cell | CellForm::Text => cells.get(text, at),
        form => {
            cells.print(text, at, form, &mut printed);
            &printed
        }
    };
    take(own).map_err(|problem| match str::from_utf8(own) {
        Ok(_) => column.misfit(own, &problem),
        Err(_) => column.invalid_text(own),
    })
}

/// The words of a batch, and the rows that have them. The other rows are unusual, and are read one by one.
#[inline(always)]
fn usual_words(column: &OutputColumn, cells: &CellColumn, text: &[u8]) -> (Lanes<i64>, Subset) {
    use StoredType::*;
    let (stored, CellColumn { places, valid }) = (&column.stored, cells);
    let Notation { time_format, .. } = &column.notation;
    let (mut words, mut scales, mut rows, mut form) = ([0; BATCH], [0; BATCH], *valid, column.form);
    match (form, stored) {
        (CellForm::Cell | CellForm::Text, Integer { .. } | Decimal { .. } | Float { .. }) => {
            form = CellForm::Number;
            Decimals { units: words, scales, plain: rows } =
                Decimals::read(text, places, rows, &column.notation);
        }
        (CellForm::Cell | CellForm::Text, Date) if time_format.is_none() => {
            form = CellForm::Date;
            Dates { units: words, plain: rows } = Dates::read_days(text, places, rows);
        }
        (CellForm::Cell | CellForm::Text, Timestamp { .. }) if time_format.is_none() => {
            form = CellForm::Timestamp;
            Dates { units: words, plain: rows } = Dates::read_microseconds(text, places, rows);
        }
        (CellForm::Cell | CellForm::Text, _) => rows = 0,
        _ if rows == Subset::MAX => {
            (0..BATCH).for_each(|at| (words[at], scales[at]) = cells.small(text, at))
        }
        _ => members(rows)
            .for_each(|at| (words[at % BATCH], scales[at % BATCH]) = cells.small(text, at)),
    }
    let mut convert = |convert: &dyn Fn(i64, u8) -> Option<i64>| {
        let mut done = 0;
        for at in members(rows) {
            if let Some(word) = convert(words[at], scales[at]) {
                (words[at], done) = (word, done | 1 << at);
            }
        }
        done
    };
    let done = match (form, stored) {
        (CellForm::Number, Integer { .. } | Decimal { .. }) => {
            let scale = if let Decimal { scale, .. } = *stored { scale } else { 0 };
            if subset(|at| scales[at] != scale) & rows != 0 {
                rows = convert(&|units, own| {
                    units.checked_mul(*TENS.get(usize::from(scale.checked_sub(own)?))?)
                });
            }
            let (least, most) = range(stored);
            let (least, most) = (least as i64, most.min(i64::MAX.into()) as i64);
            rows & subset(|at| (least <= words[at]) & (words[at] <= most))
        }
        // Fifteen digits are exact in a float, and the units of `-0.0` have lost its sign.
        (CellForm::Number, &Float { bits }) => convert(&|units, scale| {
            let divisor = TENS
                .get(usize::from(scale))
                .filter(|_| (1..TENS[15] as u64).contains(&units.unsigned_abs()))?;
            Some(float_bits(units as f64 / *divisor as f64, bits))
        }),
        (CellForm::Float, Float { bits: 64 })
        | (CellForm::Boolean, Boolean)
        | (CellForm::Date, Date) => rows,
        (CellForm::Float, &Float { bits }) => {
            convert(&|own, _| Some(float_bits(f64::from_bits(own as u64), bits)))
        }
        (CellForm::Timestamp, &Timestamp { unit, .. })
        | (CellForm::Microseconds, &Duration(unit)) => match nanoseconds(unit) {
            1 => convert(&|micros, _| micros.checked_mul(1000)),
            1000 => rows,
            1_000_000 => convert(&|micros, _| (micros % 1000 == 0).then_some(micros / 1000)),
            _ => convert(&|micros, _| (micros % 1_000_000 == 0).then_some(micros / 1_000_000)),
        },
        _ => 0,
    };
    (words, done)
}
