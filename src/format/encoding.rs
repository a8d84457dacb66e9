//! Converts text to UTF-8. Bytes that are invalid in their encoding are an error, since a
//! replacement character would make different keys equal.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_16BE, UTF_16LE};

/// Bytes that are not valid in an encoding.
#[derive(Debug, thiserror::Error)]
#[error("it has bytes that are not valid {}; give the file's own encoding with --encoding", .encoding.name())]
pub(crate) struct Undecodable {
    encoding: &'static Encoding,
    /// How much of the text was valid before them.
    pub valid_len: usize,
}

/// `text` as UTF-8, or `None` if it is the same in both encodings.
pub(crate) fn to_utf8(
    text: &[u8],
    encoding: &'static Encoding,
) -> Result<Option<Vec<u8>>, Undecodable> {
    match encoding.decode_without_bom_handling_and_without_replacement(text) {
        Some(Cow::Borrowed(_)) => Ok(None),
        Some(Cow::Owned(decoded)) => Ok(Some(decoded.into_bytes())),
        None => {
            let is_valid = |line: &&[u8]| {
                encoding.decode_without_bom_handling_and_without_replacement(line).is_some()
            };
            let lines = text.split_inclusive(|&byte| byte == b'\n');
            Err(Undecodable {
                encoding,
                valid_len: lines.take_while(is_valid).map(<[u8]>::len).sum(),
            })
        }
    }
}

/// Reads text in some encoding as UTF-8. A byte-order mark becomes that of UTF-8.
pub(crate) struct Utf8Reader<R> {
    input: R,
    decoder: Decoder,
    /// Decoded text, and how much of it has been read.
    decoded: Vec<u8>,
    taken: usize,
    lines: usize,
    /// How decoding has stopped, if it has.
    end: Option<DecoderResult>,
}

impl<R: BufRead> Utf8Reader<R> {
    const STEP: usize = 64 << 10;

    pub fn new(input: R, encoding: &'static Encoding) -> Self {
        let decoder = encoding.new_decoder_without_bom_handling();
        Self { input, decoder, decoded: Vec::new(), taken: 0, lines: 0, end: None }
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let raw = self.input.fill_buf()?;
        let is_last = raw.is_empty();
        self.decoded.resize(Self::STEP, 0);
        let (result, read, written) =
            self.decoder.decode_to_utf8_without_replacement(raw, &mut self.decoded, is_last);
        self.input.consume(read);
        self.decoded.truncate(written);
        self.lines += memchr::memchr_iter(b'\n', &self.decoded).count();
        let has_ended = is_last || matches!(result, DecoderResult::Malformed(..));
        (self.taken, self.end) = (0, has_ended.then_some(result));
        Ok(())
    }
}

impl<R: BufRead> Read for Utf8Reader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.taken == self.decoded.len() && self.end.is_none() {
            self.decode_more()?;
        }
        if self.taken == self.decoded.len()
            && matches!(self.end, Some(DecoderResult::Malformed(..)))
        {
            let problem = Undecodable { encoding: self.decoder.encoding(), valid_len: 0 };
            let message = format!("line {}: {problem}", self.lines + 1);
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        let read = (&self.decoded[self.taken..]).read(out)?;
        self.taken += read;
        Ok(read)
    }
}

/// The byte order of `head`, if that looks like UTF-16 with no byte-order mark.
pub(crate) fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let looks_like = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = head.as_chunks().0.iter().copied().map(unit).collect();
        let ascii = units.iter().filter(|unit| matches!(unit, 9 | 10 | 13 | 32..127)).count();
        let line_ends = units.iter().filter(|&&unit| unit == 10).count();
        // Text in other scripts shows by its line ends, and by not being UTF-8.
        let has_lines =
            line_ends > 0 && str::from_utf8(head).is_err_and(|error| error.error_len().is_some());
        ascii >= 2
            && (2 * ascii > units.len() || has_lines)
            && units.iter().all(|unit| !matches!(unit, 0 | 4..=8 | 14..=26))
            // Few characters besides LF hold its byte.
            && 2 * memchr::memchr_iter(b'\n', head).count() <= 3 * line_ends
            && head.len().is_multiple_of(2)
    };
    let orders = [(UTF_16LE, u16::from_le_bytes as fn(_) -> _), (UTF_16BE, u16::from_be_bytes)];
    orders.into_iter().find(|&(_, unit)| looks_like(unit)).map(|(encoding, _)| encoding)
}
