//! A changed row as a record. The key is the row's group key followed by its line, and the tag is its
//! sign.

use crate::key::Field;
use crate::live::state::Sign;
use crate::shuffle::{HEADER, Header, MapOutput, PADDING, Padded, Record};
use crate::{KeyLayout, Result};

/// Appends the record for `line`. No `group` may be a prefix of another: see
/// [`KeyLayout::close_group`].
#[inline(always)]
pub(crate) fn push_change(group: &[u8], line: &[u8], sign: Sign, records: &mut Vec<u8>) {
    let (start, len) = (records.len(), group.len() + line.len());
    records.extend_from_slice(&[0; HEADER]);
    records.extend_from_slice(group);
    records.extend_from_slice(line);
    let tag = sign as usize;
    Header { len, key_len: len, mark: group.len(), shared: false, tag }.write(records, start);
}

/// Appends the record for a `line` of a whole result, which `order` places within its `group`.
#[inline(always)]
pub(super) fn push_row(group: &[u8], order: &[u8], line: &[u8], records: &mut Vec<u8>) {
    let (start, key_len) = (records.len(), group.len() + order.len());
    [&[0; HEADER], group, order, line]
        .into_iter()
        .for_each(|piece| records.extend_from_slice(piece));
    let len = key_len + line.len();
    Header { len, key_len, mark: group.len(), shared: false, tag: 0 }.write(records, start);
}

#[inline(always)]
pub(crate) fn changed_line(record: Record<'_>) -> &[u8] {
    &record.key()[record.group_key().len()..]
}

/// Adds padded `records` to `map_output`. Before each, it calls `before_each` with the offset of that
/// record.
#[inline(always)]
pub(crate) fn buffer_changes(
    records: &[u8],
    map_output: &mut MapOutput,
    mut before_each: impl FnMut(&mut MapOutput, usize) -> Result<()>,
) -> Result<()> {
    let mut at = 0;
    while at + PADDING < records.len() {
        before_each(map_output, at)?;
        let size = Record::at(records, at).size();
        map_output.push_encoded(Padded::new(&records[at..], size));
        at += size;
    }
    Ok(())
}

impl KeyLayout {
    /// The key of the changes to these groups' rows.
    pub(crate) fn of_changes(&self) -> Self {
        let groups = Self::group_by(self.fields()[..self.grouping].iter().copied());
        groups.order_by([Field::TEXT]).notation(&self.notation)
    }

    /// Appends the key of `group` in a form that is no prefix of another group's, so that a line can
    /// follow it.
    #[inline(always)]
    pub(crate) fn close_group(&self, group: &[u8], out: &mut Vec<u8>) {
        if self.is_bare() {
            let _ = Field::TEXT.encode(group, &self.notation, out);
        } else {
            out.extend_from_slice(group);
        }
    }
}
