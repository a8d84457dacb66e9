//! Turns whole lines of JSON into a chunk of columns, which point into the lines' own bytes.
//!
//! Lines usually have the same keys in the same order. So the text between two values, such as `,"name":`,
//! is expected to be what followed the same key last time, and one vector comparison confirms that.
//! Plain strings and numbers are scanned here. All else goes to jiter.

use std::ops::{Deref, DerefMut, Range};

use bytes::Bytes;
use wide::u8x16;

use super::JsonColumns;
use super::columns::Form;
use super::syntax::{self, Kinds, NO_CHARACTER, Next};
use crate::copy::PADDING;
use crate::format::typed::{ArrayValues, ColumnArray, ColumnChunk, TextArray};
use crate::key::quoted;

/// The nodes that stand for a line's start, and for any key past [`MOST_SKIPPED_KEYS`].
const START: usize = 0;
const ANY_KEY: usize = 1;
/// In place of a node, the line's end.
const END: usize = usize::MAX;

/// How many different keys that are not wanted get a node of their own.
const MOST_SKIPPED_KEYS: usize = 4096;

/// What a job wants of the lines.
pub(crate) struct Projection<'a> {
    pub columns: &'a JsonColumns,
    /// `None` is all columns.
    pub wanted: Option<&'a [usize]>,
    /// Whether a key that is no column makes its line a fault.
    pub needs_every_key: bool,
    /// Whether a value must be of its column's kind. That does not matter if it is only printed.
    pub checks_kinds: bool,
    /// Lines that start with this are skipped.
    pub comment: Option<&'a [u8]>,
    /// Further texts that mean null.
    pub nulls: &'a [String],
}

/// The rows of `text`, which has `line_count` lines that each end in LF, and whether any was a comment.
pub(crate) fn decode(
    mut text: impl DerefMut<Target = Vec<u8>> + Send + 'static,
    line_count: usize,
    projection: &Projection<'_>,
) -> (ColumnChunk, bool) {
    let len = text.len();
    text.extend_from_slice(&[0; PADDING]);
    let mut decoder = Decoder::new(&text, line_count, projection);
    let rows = decoder.rows(len, line_count);
    let Decoder { nodes, unescaped, .. } = decoder;
    if !unescaped.is_empty() {
        text.reserve_exact(unescaped.len() + PADDING);
        text.extend_from_slice(&unescaped);
        text.extend_from_slice(&[0; PADDING]);
    }
    let (bytes, len) = (Bytes::from_owner(Shared(text)), rows.starts.len());
    let mut columns = Vec::new();
    for node in nodes {
        let Some(column) = node.column else { continue };
        columns.resize_with(columns.len().max(column + 1), ColumnArray::default);
        columns[column] = node.into_array(&bytes, len);
    }
    let has_skipped = rows.numbers.last().is_some_and(|&last| last as usize >= len);
    let chunk = ColumnChunk {
        len,
        columns,
        lines: Some(TextArray { bytes, starts: rows.starts, lens: rows.lens }),
        row_numbers: has_skipped.then_some(rows.numbers),
        faults: rows.faults,
    };
    (chunk, rows.has_comments)
}

/// Owns a chunk's text for its columns.
struct Shared<T>(T);

impl<T: Deref<Target = Vec<u8>>> AsRef<[u8]> for Shared<T> {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Where the rows are, and the number of each one's line.
#[derive(Default)]
struct Lines {
    starts: Vec<u32>,
    lens: Vec<u32>,
    numbers: Vec<u32>,
    faults: Vec<(usize, String)>,
    has_comments: bool,
}

/// The text from the end of one value to the start of the next, or of the next line.
struct Gap {
    head: [u8x16; 2],
    /// The bytes of `head` that count.
    mask: u32,
    /// Where it was last seen.
    start: usize,
    len: usize,
    /// The node of the key in it.
    next: usize,
}

impl Gap {
    const HEAD: usize = 32;

    /// One that no line has, since that is UTF-8.
    fn unknown() -> Self {
        Self { head: [u8x16::splat(0xff); 2], mask: 1, start: 0, len: 1, next: END }
    }

    fn new(text: &[u8], span: Range<usize>, next: usize) -> Self {
        let head = [block(text, span.start), block(text, span.start + 16)];
        let mask = u32::MAX >> Self::HEAD.saturating_sub(span.len());
        Self { head, mask, start: span.start, len: span.len(), next }
    }

    #[inline(always)]
    fn is_at(&self, text: &[u8], at: usize) -> bool {
        let head = &text[at..at + Self::HEAD];
        let equal = |half: usize| block(head, 16 * half).simd_eq(self.head[half]).to_bitmask();
        !(equal(0) | equal(1) << 16) & self.mask == 0
            && (self.len <= Self::HEAD || text[at..].starts_with(&text[self.start..][..self.len]))
    }
}

/// One key of a chunk.
struct Node {
    /// What followed its value last time.
    gap: Gap,
    /// Its column, if that is wanted.
    column: Option<usize>,
    form: Form,
    /// The kinds of values that need no second look.
    plain: Kinds,
    seen: Kinds,
    /// For each row, where its value is. A null starts at 0, where only a line can.
    starts: Vec<u32>,
    lens: Vec<u32>,
}

impl Node {
    fn skipped() -> Self {
        let form = Form { kinds: Kinds::ALL, is_json: true };
        let (starts, lens, seen) = Default::default();
        Self { gap: Gap::unknown(), column: None, form, plain: Kinds::ALL, seen, starts, lens }
    }

    fn into_array(self, bytes: &Bytes, len: usize) -> ColumnArray {
        let mut texts = TextArray { bytes: bytes.clone(), starts: self.starts, lens: self.lens };
        texts.starts.truncate(len);
        texts.lens.truncate(len);
        let has_nulls = texts.starts.iter().fold(false, |any, &start| any | (start == 0));
        let valid = has_nulls.then(|| words(&texts.starts, |start| start != 0));
        let values = match self.seen {
            Kinds::NULL => ArrayValues::Nulls,
            Kinds::NUMBER => ArrayValues::Digits(texts),
            Kinds::BOOLEAN if !self.form.is_json => {
                ArrayValues::Booleans(words(&texts.lens, |len| len as usize == "true".len()))
            }
            _ => ArrayValues::Texts(texts),
        };
        ColumnArray { valid, values }
    }
}

/// Those of `values` that pass `test`, 64 to a word.
fn words(values: &[u32], test: impl Fn(u32) -> bool) -> Vec<u64> {
    let word = |values: &[u32]| {
        values.iter().enumerate().fold(0, |word, (at, &value)| word | u64::from(test(value)) << at)
    };
    values.chunks(64).map(word).collect()
}

/// Why a line is no row.
enum Fault {
    Malformed,
    /// It is JSON as far as it was read, but does not fit the columns.
    Misfit(String),
}

struct Decoder<'a> {
    /// The lines and their padding.
    text: &'a [u8],
    projection: &'a Projection<'a>,
    nodes: Vec<Node>,
    /// The node of each wanted column, and of each other key so far.
    node_of_column: foldhash::HashMap<usize, usize>,
    node_of_key: foldhash::HashMap<Vec<u8>, usize>,
    /// The strings that had escapes. They will follow `text`.
    unescaped: Vec<u8>,
    /// The last LF that was looked for.
    line_end: usize,
}

impl<'a> Decoder<'a> {
    fn new(text: &'a [u8], line_count: usize, projection: &'a Projection<'a>) -> Self {
        let forms = &projection.columns.forms;
        let wanted = projection.wanted.map_or_else(|| (0..forms.len()).collect(), Vec::from);
        let (mut nodes, mut node_of_column) =
            (vec![Node::skipped(), Node::skipped()], foldhash::HashMap::default());
        for column in wanted.into_iter().filter(|&column| column < forms.len()) {
            let kinds = if projection.checks_kinds { forms[column].kinds } else { Kinds::ALL };
            node_of_column.entry(column).or_insert_with(|| {
                let (starts, lens) = (vec![0; line_count], vec![0; line_count]);
                let (form, column) = (Form { kinds, ..forms[column] }, Some(column));
                let plain =
                    if projection.nulls.is_empty() { kinds } else { kinds.without(Kinds::STRING) };
                nodes.push(Node { column, form, plain, starts, lens, ..Node::skipped() });
                nodes.len() - 1
            });
        }
        let (node_of_key, unescaped, line_end) = Default::default();
        Self { text, projection, nodes, node_of_column, node_of_key, unescaped, line_end }
    }

    /// Decodes the `line_count` lines in the first `len` bytes.
    fn rows(&mut self, len: usize, line_count: usize) -> Lines {
        let (text, mut lines, mut at) = (self.text, Lines::default(), 0);
        for list in [&mut lines.starts, &mut lines.lens, &mut lines.numbers] {
            list.reserve_exact(line_count);
        }
        let mut not_utf8 = first_line_not_utf8(&text[..len], 0);
        for number in 0..line_count as u32 {
            let is_utf8 = at != not_utf8;
            if !is_utf8 {
                not_utf8 = first_line_not_utf8(&text[..len], self.end_of_line(at) + 1);
            }
            if text[at] != b'{' {
                let end = self.end_of_line(at);
                let line = syntax::content(&text[at..end]);
                let is_comment = self.projection.comment.is_some_and(|mark| line.starts_with(mark));
                if is_comment || line.trim_ascii().is_empty() {
                    lines.has_comments |= is_comment;
                    at = end + 1;
                    continue;
                }
                at = end - line.len();
            }
            let row = lines.starts.len();
            let end = match if is_utf8 { self.row(at, row) } else { Err(Fault::Malformed) } {
                Ok(next) => next - 1,
                Err(fault) => {
                    lines.faults.push((row, self.reject(at, row, fault)));
                    self.end_of_line(at)
                }
            };
            lines.starts.push(at as u32);
            lines.lens.push((end - at - usize::from(text[end - 1] == b'\r')) as u32);
            lines.numbers.push(number);
            at = end + 1;
        }
        lines
    }

    /// Decodes the line that starts at `at`, and returns where the next starts.
    #[inline(always)]
    fn row(&mut self, mut at: usize, row: usize) -> Result<usize, Fault> {
        let (text, mut node) = (self.text, START);
        loop {
            if !self.nodes[node].gap.is_at(text, at) {
                self.nodes[node].gap = self.read_gap(at, node == START)?;
            }
            let (gap, gap_start) = (&self.nodes[node].gap, at);
            (at, node) = (at + gap.len, gap.next);
            let Some(own) = self.nodes.get_mut(node) else { return Ok(at) };
            let Some((kind, end)) = plain_value(text, at) else {
                at = self.other_value(node, gap_start..at, row)?;
                continue;
            };
            if let (Some(start), Some(len)) = (own.starts.get_mut(row), own.lens.get_mut(row)) {
                if *start != 0 || !own.plain.includes(kind) {
                    at = self.other_value(node, gap_start..at, row)?;
                    continue;
                }
                if kind != Kinds::NULL {
                    let quotes = usize::from((kind == Kinds::STRING) & !own.form.is_json);
                    (*start, *len) = ((at + quotes) as u32, (end - at - 2 * quotes) as u32);
                    own.seen = own.seen.with(kind);
                }
            }
            at = end;
        }
    }

    /// The LF that ends the line of `at`.
    fn end_of_line(&mut self, at: usize) -> usize {
        if self.line_end <= at {
            self.line_end = at + memchr::memchr(b'\n', &self.text[at..]).expect("lines end in LF");
        }
        self.line_end
    }

    /// The gap at `at`, which was not the one expected.
    #[inline(never)]
    fn read_gap(&mut self, at: usize, is_first: bool) -> Result<Gap, Fault> {
        let line = &self.text[..self.end_of_line(at)];
        let (end, next) = match syntax::next_key(line, at, is_first).ok_or(Fault::Malformed)? {
            Next::Key(key, value) => (value, self.node_of(&key)?),
            Next::End(end) if syntax::skip_spaces(line, end) == line.len() => (line.len() + 1, END),
            Next::End(_) => return Err(Fault::Malformed),
        };
        Ok(Gap::new(self.text, at..end, next))
    }

    fn node_of(&mut self, key: &[u8]) -> Result<usize, Fault> {
        if let Some(&node) = self.node_of_key.get(key) {
            return Ok(node);
        }
        let Projection { columns, needs_every_key, .. } = self.projection;
        let wanted = |column: usize| self.node_of_column.get(&column).copied();
        let node = match columns.place(key) {
            Some(column) => wanted(column),
            None if *needs_every_key || columns.alike(key).and_then(wanted).is_some() => {
                return Err(Fault::Misfit(columns.new_key(key)));
            }
            None => None,
        };
        let skipped = self.nodes.len() - self.node_of_column.len();
        if node.is_none() && skipped > MOST_SKIPPED_KEYS {
            return Ok(ANY_KEY);
        }
        self.nodes.extend(node.is_none().then(Node::skipped));
        let node = node.unwrap_or(self.nodes.len() - 1);
        self.node_of_key.insert(key.into(), node);
        Ok(node)
    }

    /// Takes any value of `node`'s key that follows the `gap`, and returns where it ends.
    #[inline(never)]
    fn other_value(&mut self, node: usize, gap: Range<usize>, row: usize) -> Result<usize, Fault> {
        let (text, line) = (self.text, &self.text[..self.end_of_line(gap.end)]);
        let start = syntax::skip_spaces(line, gap.end);
        let end = syntax::value_end(line, start).ok_or(Fault::Malformed)?;
        let (own, kind, mut value) = (&mut self.nodes[node], Kinds::of(line[start]), start..end);
        let column =
            own.column.filter(|_| !syntax::means_null(&line[start..end], self.projection.nulls));
        let Some(column) = column else { return Ok(end) };
        let key = || match syntax::next_key(
            line,
            gap.start,
            line[gap.start..].trim_ascii_start()[0] == b'{',
        ) {
            Some(Next::Key(key, _)) => key,
            _ => unreachable!("the gap has a key"),
        };
        if !own.form.kinds.includes(kind) {
            return Err(Fault::Misfit(self.projection.columns.other_kind(&key(), column, kind)));
        }
        if kind == Kinds::STRING && !own.form.is_json {
            value = start + 1..end - 1;
            if memchr::memchr(b'\\', &line[start..end]).is_some() {
                let from = text.len() + self.unescaped.len();
                syntax::unescape(&line[start..end], &mut self.unescaped).ok_or_else(|| {
                    Fault::Misfit(format!("the string of {} {NO_CHARACTER}", quoted(&key())))
                })?;
                value = from..text.len() + self.unescaped.len();
            }
        }
        let bytes = |span: Range<usize>| match span.start.checked_sub(text.len()) {
            Some(from) => &self.unescaped[from..from + span.len()],
            None => &text[span],
        };
        let earlier = own.starts[row] as usize..(own.starts[row] + own.lens[row]) as usize;
        if earlier.start != 0 && bytes(earlier) != bytes(value.clone()) {
            let problem = format!("the key {} has two different values", quoted(&key()));
            return Err(Fault::Misfit(problem + "; jq -c . keeps the last of them"));
        }
        if kind != Kinds::NULL {
            (own.starts[row], own.lens[row]) = (value.start as u32, value.len() as u32);
            own.seen = own.seen.with(kind);
        }
        Ok(end)
    }

    /// Makes the `row` that starts at `at` all nulls, and says what is wrong with it.
    #[cold]
    fn reject(&mut self, at: usize, row: usize, fault: Fault) -> String {
        for node in self.nodes.iter_mut().filter(|node| node.column.is_some()) {
            (node.starts[row], node.lens[row]) = (0, 0);
        }
        let line = &self.text[at..self.end_of_line(at)];
        match (syntax::fault(line.strip_suffix(b"\r").unwrap_or(line)), fault) {
            (None, Fault::Misfit(problem)) => problem,
            (problem, _) => {
                let problem = problem.as_deref().unwrap_or("the JSON is malformed");
                format!("{problem}; --bad-rows sets such lines aside")
            }
        }
    }
}

/// The start of the first line from `from` on that is not UTF-8, or the end of `text`.
fn first_line_not_utf8(text: &[u8], from: usize) -> usize {
    let valid = from + encoding_rs::Encoding::utf8_valid_up_to(&text[from..]);
    memchr::memrchr(b'\n', &text[..valid]).map_or(0, |end| end + 1)
}

#[inline(always)]
fn block(text: &[u8], at: usize) -> u8x16 {
    u8x16::from_array(text[at..at + 16].try_into().unwrap())
}

/// The kind and the end of the value at `at`, if it is a word, a string with no escape, or a number with
/// no exponent. What follows it is left for the next gap to check.
#[inline(always)]
fn plain_value(text: &[u8], at: usize) -> Option<(Kinds, usize)> {
    let word = |word: &[u8], kind| text[at..].starts_with(word).then_some((kind, at + word.len()));
    match text[at] {
        b'"' => {
            let end = run_end(text, at + 1, |bytes| {
                let is_control = bytes.min(u8x16::splat(0x1f)).simd_eq(bytes);
                let is_mark =
                    bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\'));
                (is_control | is_mark).to_bitmask()
            });
            (text[end] == b'"').then_some((Kinds::STRING, end + 1))
        }
        first @ (b'0'..=b'9' | b'-') => {
            let start = at + usize::from(first == b'-');
            let mut end = digits_end(text, start)?;
            let has_leading_zero = text[start] == b'0' && end > start + 1;
            if text[end] == b'.' {
                end = digits_end(text, end + 1)?;
            }
            (!has_leading_zero && !matches!(text[end], b'e' | b'E')).then_some((Kinds::NUMBER, end))
        }
        b'n' => word(b"null", Kinds::NULL),
        b't' => word(b"true", Kinds::BOOLEAN),
        b'f' => word(b"false", Kinds::BOOLEAN),
        _ => None,
    }
}

/// Where the digits at `start` end, if there are any.
#[inline(always)]
fn digits_end(text: &[u8], start: usize) -> Option<usize> {
    let end = run_end(text, start, |bytes| {
        let values = bytes - u8x16::splat(b'0');
        values.min(u8x16::splat(9)).simd_eq(values).to_bitmask() ^ 0xffff
    });
    (end > start).then_some(end)
}

/// The first byte from `at` on that `stops` marks. It must mark an LF.
#[inline(always)]
fn run_end(text: &[u8], mut at: usize, stops: impl Fn(u8x16) -> u32) -> usize {
    loop {
        match stops(block(text, at)) {
            0 => at += 16,
            marks => return at + marks.trailing_zeros() as usize,
        }
    }
}
