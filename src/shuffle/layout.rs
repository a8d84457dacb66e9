//! The fields of a composite key.

use std::fmt;

use crate::format::text::Cell;
use crate::key::{Field, HadoopHash, KeyType, Notation};

/// The fields of a composite key: first those that make a group, then those that order its rows.
///
/// ```
/// use bykey::{KeyLayout, key::Field};
///
/// let latest_first = KeyLayout::group_by([Field::TEXT]).order_by([Field::TIME.desc()]);
/// assert_eq!(latest_first.to_string(), "group by (text), order by (time:desc)");
/// ```
#[derive(Clone, Default)]
pub struct KeyLayout {
    pub(super) fields: Vec<Field>,
    pub(crate) grouping: usize,
    pub(crate) notation: Notation,
    /// Whether the caller has chosen the notation.
    has_notation: bool,
    /// Whether even a lone text is encoded, so that no key starts with another.
    is_closed: bool,
}

impl KeyLayout {
    /// Records with equal `fields` form a group, which one call of the reducer gets.
    pub fn group_by(fields: impl IntoIterator<Item = Field>) -> Self {
        let fields: Vec<Field> = fields.into_iter().collect();
        Self { grouping: fields.len(), fields, ..Self::default() }
    }

    /// Orders each group by `fields`: the secondary sort.
    #[must_use]
    pub fn order_by(mut self, fields: impl IntoIterator<Item = Field>) -> Self {
        self.fields.extend(fields);
        self
    }

    /// How numbers and times are written in the cells of keys.
    #[must_use]
    pub fn notation(self, notation: &Notation) -> Self {
        Self { notation: notation.clone(), has_notation: true, ..self }
    }

    /// Sets the notation, unless the caller has.
    pub(crate) fn or_notation(self, notation: &Notation) -> Self {
        if self.has_notation { self } else { self.notation(notation) }
    }

    /// The same fields in keys that more bytes can follow, without changing their order.
    #[must_use]
    pub(crate) fn closed(self) -> Self {
        Self { is_closed: true, ..self }
    }

    /// How many of the fields make a group.
    #[inline(always)]
    pub(crate) fn grouping_fields(&self) -> usize {
        self.grouping
    }

    /// The fields that make a group, and then those that order it.
    pub(crate) fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Whether the keys of one group may differ.
    pub(crate) fn goes_past_group(&self) -> bool {
        self.grouping < self.fields.len() || self.is_closed
    }

    /// Whether all records are one group.
    pub(crate) fn is_one_group(&self) -> bool {
        self.grouping == 0
    }

    /// Whether the key is one cell's own bytes, which need no encoding to be in order.
    pub(crate) fn is_bare(&self) -> bool {
        self.grouping == 1 && self.fields == [Field::TEXT] && !self.is_closed
    }

    /// Whether the group key is one text that is encoded only because `order_by` fields follow it.
    pub(crate) fn escapes_text_key(&self) -> bool {
        self.fields[..self.grouping] == [Field::TEXT] && !self.is_bare()
    }

    /// The field at `index`, which a mapper may be giving as a value of one `kind`.
    #[inline(always)]
    pub(super) fn field(&self, index: usize, kind: Option<KeyType>) -> crate::Result<Field> {
        match self.fields.get(index) {
            Some(field) if kind.is_none_or(|kind| kind == field.kind) => Ok(*field),
            _ => Err(self.misfit()),
        }
    }

    /// The error for a key with other fields.
    #[inline(always)]
    pub(crate) fn misfit(&self) -> crate::Error {
        #[cold]
        fn message(layout: &KeyLayout) -> Box<dyn std::error::Error + Send + Sync> {
            format!("a mapper emitted a key that does not have the fields of: {layout}").into()
        }
        crate::Error::Custom(message(self))
    }

    /// Appends field `index` of an encoded `key` as text: numbers plainly, times in RFC 3339.
    #[inline]
    pub fn text(&self, key: &[u8], index: usize, out: &mut Vec<u8>) {
        if self.is_bare() {
            out.extend_from_slice(key);
        } else {
            self.fields[index].canonical(self.starting_at(key, index), out);
        }
    }

    /// Field `index` of an encoded `key`, if that is a `num` that holds an `i64`.
    #[inline]
    pub fn int(&self, key: &[u8], index: usize) -> Option<i64> {
        let field = Some(self.fields[index]).filter(|field| field.kind == KeyType::Num)?;
        field.decode_int(self.starting_at(key, index))
    }

    /// Field `index` of an encoded `key`, if that is a `time` and not missing.
    #[inline]
    pub fn instant(&self, key: &[u8], index: usize) -> Option<jiff::Timestamp> {
        let field = Some(self.fields[index]).filter(|field| field.kind == KeyType::Time)?;
        field.decode_instant(self.starting_at(key, index))
    }

    /// An encoded `key` from its field `index` on.
    #[inline(always)]
    pub(crate) fn starting_at<'k>(&self, key: &'k [u8], index: usize) -> &'k [u8] {
        let mut rest = key;
        for field in &self.fields[..index] {
            rest = &rest[field.skip(rest)..];
        }
        rest
    }

    /// Hadoop's hash of the grouping cells joined by tabs. It is taken of their values, not their
    /// text, so that `1` and `1.0` share a part.
    #[inline]
    pub(super) fn hash(&self, group: &[u8], scratch: &mut Vec<u8>) -> HadoopHash {
        let mut hash = HadoopHash::default();
        if self.is_bare() {
            hash.write(group);
            return hash;
        }
        scratch.clear();
        for index in 0..self.grouping {
            self.text(group, index, scratch);
            scratch.push(b'\t');
        }
        scratch.pop();
        hash.write(scratch);
        hash
    }

    /// Appends `cell` as field `index` of a key.
    #[inline(always)]
    pub(crate) fn encode_cell(
        &self,
        index: usize,
        cell: Cell<'_>,
        out: &mut Vec<u8>,
    ) -> crate::Result<()> {
        match self.fields.get(index) {
            Some(&field) if !self.is_bare() => {
                if let Err(unreadable) = cell.encode(field, &self.notation, out) {
                    return Err(cell.unreadable(unreadable));
                }
            }
            _ => crate::copy::append(out, &cell.text()),
        }
        Ok(())
    }

    /// The encoded key that begins with `cell`.
    pub(super) fn encode_first(&self, cell: &[u8]) -> Result<Vec<u8>, String> {
        let mut key = Vec::new();
        self.encode_cell(0, cell.into(), &mut key).map_err(|_| {
            format!("{} is not a value of the first key's type; write each cut as that column's cells are written", crate::key::quoted(cell))
        })?;
        Ok(key)
    }
}

impl fmt::Display for KeyLayout {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list =
            |fields: &[Field]| fields.iter().map(Field::to_string).collect::<Vec<_>>().join(", ");
        let (grouping, ordering) = self.fields.split_at(self.grouping);
        write!(out, "group by ({})", list(grouping))?;
        if !ordering.is_empty() {
            write!(out, ", order by ({})", list(ordering))?;
        }
        Ok(())
    }
}
