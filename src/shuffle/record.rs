//! A keyed record, and its bytes.
//!
//! ```text
//! header (u32, little-endian)                             body
//! tag:3 | shared:1 | mark:8 | key length:8 | length:12    key value    mark = the group's length
//!                                                         val[key]ue   mark = where the key starts
//! ```
//!
//! A key that is a piece of the value is *shared*, not stored twice. Where a number does not fit,
//! the length is all ones and four `u32`s follow the header: length, key length, mark, and
//! `tag << 1 | shared`.

pub(crate) use crate::copy::PADDING;

pub(crate) const HEADER: usize = 4;
const LONG_HEADER: usize = HEADER + 16;
const LONG: usize = 0xfff;

/// Short bytes are copied in one or two steps of this size. If each length had a branch with a copy of its
/// own, the compiler could merge those into one call.
const HALF: usize = PADDING / 2;

/// The numbers that describe a record's body.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub len: usize,
    pub key_len: usize,
    pub mark: usize,
    pub shared: bool,
    pub tag: usize,
}

impl Header {
    /// The highest tag that needs no long header.
    pub const MOST_SHORT_TAG: usize = 7;

    /// Writes the header at `at`, where [`HEADER`] bytes were left before the body.
    #[inline(always)]
    pub fn write(self, bytes: &mut Vec<u8>, at: usize) {
        if self.is_short() {
            bytes[at..at + HEADER].copy_from_slice(&self.short());
        } else {
            Self::write_long([LONG, self.len, self.key_len, self.mark, self.kind()], bytes, at);
        }
    }

    #[inline(always)]
    pub(super) fn is_short(self) -> bool {
        self.len < LONG && (self.key_len | self.mark) <= 0xff && self.tag <= Self::MOST_SHORT_TAG
    }

    /// The bytes of a header that does not need the long form.
    #[inline(always)]
    pub fn short(self) -> [u8; HEADER] {
        debug_assert!(self.is_short());
        let word = self.len | self.key_len << 12 | self.mark << 20 | self.kind() << 28;
        (word as u32).to_le_bytes()
    }

    #[inline(always)]
    fn kind(self) -> usize {
        self.tag << 1 | usize::from(self.shared)
    }

    #[cold]
    fn write_long(words: [usize; 5], bytes: &mut Vec<u8>, at: usize) {
        let words =
            words.map(|word| u32::try_from(word).expect("a record is under 4 GiB").to_le_bytes());
        bytes.splice(at..at + HEADER, words.as_flattened().iter().copied());
    }

    /// The header at `at`, and its own size.
    #[inline(always)]
    fn read(bytes: &[u8], at: usize) -> (Self, usize) {
        let word = |nth: usize| u32::from_le_bytes(*fixed(bytes, at + 4 * nth)) as usize;
        let short = word(0);
        let (len, key_len, mark, kind, size) = if short & LONG != LONG {
            (short & LONG, short >> 12 & 0xff, short >> 20 & 0xff, short >> 28, HEADER)
        } else {
            std::hint::cold_path();
            (word(1), word(2), word(3), word(4), LONG_HEADER)
        };
        (Self { len, key_len, mark, shared: kind & 1 == 1, tag: kind >> 1 }, size)
    }
}

/// The `N` bytes at `at`. Buffers are under 4 GiB, and saying so leaves one bounds check of two.
#[inline(always)]
fn fixed<const N: usize>(bytes: &[u8], at: usize) -> &[u8; N] {
    let at = at as u32 as usize;
    bytes[at..at + N].try_into().unwrap()
}

/// A key and a value, as a mapper emitted them.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) header: Header,
    header_size: usize,
    /// The record's padded buffer, and where its body starts there.
    buffer: &'a [u8],
    body: usize,
}

impl<'a> Record<'a> {
    /// The record at `at` in a padded buffer.
    #[inline(always)]
    pub(crate) fn at(buffer: &'a [u8], at: usize) -> Self {
        let (header, header_size) = Header::read(buffer, at);
        Self { header, header_size, buffer, body: at + header_size }
    }

    /// The bytes that the record takes, with its header.
    #[inline(always)]
    pub(crate) fn size(&self) -> usize {
        self.header_size + self.header.len
    }

    /// Which mapper emitted the record, counted from 0, unless it [chose](super::RecordBuilder::tag).
    #[inline(always)]
    pub fn tag(&self) -> usize {
        self.header.tag
    }

    /// The encoded key, which [`KeyLayout`](super::KeyLayout) reads.
    #[inline(always)]
    pub fn key(&self) -> &'a [u8] {
        self.padded_key().bytes()
    }

    /// The part of the encoded key that the record's group shares.
    #[inline(always)]
    pub fn group_key(&self) -> &'a [u8] {
        self.padded_group().bytes()
    }

    /// The value.
    #[inline(always)]
    pub fn value(&self) -> &'a [u8] {
        self.padded_value().bytes()
    }

    /// Its header and body.
    #[inline(always)]
    pub(crate) fn encoded(&self) -> Padded<'a> {
        Padded::within(self.buffer, self.body - self.header_size, self.size())
    }

    #[inline(always)]
    pub(crate) fn padded_key(&self) -> Padded<'a> {
        let start = if self.header.shared { self.header.mark } else { 0 };
        Padded::within(self.buffer, self.body + start, self.header.key_len)
    }

    #[inline(always)]
    pub(crate) fn padded_group(&self) -> Padded<'a> {
        let len = if self.header.shared { self.header.key_len } else { self.header.mark };
        Padded { len, ..self.padded_key() }
    }

    #[inline(always)]
    pub(crate) fn padded_value(&self) -> Padded<'a> {
        let start = if self.header.shared { 0 } else { self.header.key_len };
        Padded::within(self.buffer, self.body + start, self.header.len - start)
    }
}

/// A byte string that at least [`PADDING`] readable bytes follow.
#[derive(Clone, Copy)]
pub(crate) struct Padded<'a> {
    buffer: &'a [u8],
    start: usize,
    len: usize,
}

impl<'a> Padded<'a> {
    /// The first `len` bytes of `room`.
    #[inline(always)]
    pub fn new(room: &'a [u8], len: usize) -> Self {
        Self::within(room, 0, len)
    }

    /// `len` bytes at `start` of `buffer`.
    #[inline(always)]
    pub fn within(buffer: &'a [u8], start: usize, len: usize) -> Self {
        debug_assert!(start + len + PADDING <= buffer.len());
        Self { buffer, start, len }
    }

    /// The bytes of `buffer` at a [`place`](Self::place).
    #[inline(always)]
    pub fn at(buffer: &'a [u8], (start, len): (u32, u32)) -> Self {
        Self::within(buffer, start as usize, len as usize)
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.buffer[self.start..self.start + self.len]
    }

    /// The record that these bytes encode.
    #[inline(always)]
    pub fn record(self) -> Record<'a> {
        Record::at(self.buffer, self.start)
    }

    /// Its start and length in its buffer.
    #[inline(always)]
    pub fn place(self) -> (u32, u32) {
        (self.start as u32, self.len as u32)
    }

    /// At most the first `count` bytes.
    #[inline(always)]
    pub fn first(self, count: usize) -> Self {
        Self { len: self.len.min(count), ..self }
    }

    /// What follows the first `count` bytes.
    #[inline(always)]
    pub fn after(self, count: usize) -> Self {
        let count = count.min(self.len);
        Self { start: self.start + count, len: self.len - count, ..self }
    }

    /// The first 8 bytes as a number that orders as they do, with zeros past the end.
    #[inline(always)]
    pub fn word(self) -> u64 {
        (u64::from_le_bytes(*fixed(self.buffer, self.start)) & FIRST_BYTES[self.len.min(8)][0])
            .swap_bytes()
    }

    /// The first 16 bytes, as two [words](Self::word).
    #[inline(always)]
    pub fn words(self) -> [u64; 2] {
        let [high, low] = self.head();
        [high.swap_bytes(), low.swap_bytes()]
    }

    /// The first 16 bytes, with whatever follows the end.
    #[inline(always)]
    pub fn window(self) -> &'a [u8; 16] {
        fixed(self.buffer, self.start)
    }

    /// The first 16 bytes with zeros past the end, for where only equality matters.
    #[inline(always)]
    pub fn head(self) -> [u64; 2] {
        let (halves, mask) = (self.window().as_chunks::<8>().0, FIRST_BYTES[self.len.min(16)]);
        [u64::from_le_bytes(halves[0]) & mask[0], u64::from_le_bytes(halves[1]) & mask[1]]
    }

    #[inline(always)]
    pub fn equals(self, other: Self) -> bool {
        let ([a, b], [c, d]) = (self.head(), other.head());
        let starts_alike = (a ^ c) | (b ^ d) | (self.len ^ other.len) as u64 == 0;
        starts_alike && (self.len <= 16 || self.bytes() == other.bytes())
    }

    #[inline(always)]
    pub fn precedes(self, other: Self) -> bool {
        let wide = |[high, low]: [u64; 2]| u128::from(high) << 64 | u128::from(low);
        let (ours, theirs) = (wide(self.words()), wide(other.words()));
        if self.len.min(other.len) <= 16 {
            (ours < theirs) | ((ours == theirs) & (self.len < other.len))
        } else if ours == theirs {
            self.bytes() < other.bytes()
        } else {
            ours < theirs
        }
    }

    /// Appends the bytes. A fixed-size copy and a cut cost less than a call to `memcpy`.
    #[inline(always)]
    pub fn append_to(self, out: &mut Vec<u8>) {
        if self.len > PADDING {
            return out.extend_from_slice(self.bytes());
        }
        let end = out.len() + self.len;
        out.extend_from_slice(fixed::<HALF>(self.buffer, self.start));
        if self.len > HALF {
            out.extend_from_slice(&fixed::<PADDING>(self.buffer, self.start)[HALF..]);
        }
        out.truncate(end);
    }

    /// Copies the bytes to `at` in `out`, and may overwrite [`PADDING`] bytes there.
    #[inline(always)]
    pub fn copy_to(self, out: &mut [u8], at: usize) {
        let at = at as u32 as usize;
        if self.len > PADDING {
            return out[at..at + self.len].copy_from_slice(self.bytes());
        }
        let copy_half = |from: &[u8], to: &mut [u8]| {
            *to.first_chunk_mut().expect("there is padding") =
                *from.first_chunk::<HALF>().expect("as above")
        };
        copy_half(fixed::<HALF>(self.buffer, self.start), &mut out[at..at + HALF]);
        if self.len > HALF {
            copy_half(
                &fixed::<PADDING>(self.buffer, self.start)[HALF..],
                &mut out[at + HALF..at + PADDING],
            );
        }
    }
}

/// `FIRST_BYTES[n]` masks the first `n` bytes of two little-endian words.
const FIRST_BYTES: [[u64; 2]; 17] = {
    let mut masks = [[0; 2]; 17];
    let mut n = 1;
    while n <= 16 {
        let mask = u128::MAX >> (128 - 8 * n);
        masks[n] = [mask as u64, (mask >> 64) as u64];
        n += 1;
    }
    masks
};

/// The length of the prefix that `a` and `b` share.
pub(crate) fn shared_prefix(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
