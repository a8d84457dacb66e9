//! Decodes plain values into *lanes* of 64 bits, and lanes into a chunk's arrays.

use std::ops::Range;

use arrow_buffer::i256;
use bytes::Bytes;

use super::hybrid::Selection;
use crate::format::columnar::Result;
use crate::format::columnar::codec::ends_early;
use crate::format::columnar::errors::require;
use crate::format::columnar::values::{self, Instant};
use crate::format::typed::{ArrayValues, StoredType, TextArray};

/// The Julian day of 1970-01-01.
const JULIAN_1970: i64 = 2_440_588;

/// How a page holds one value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Physical {
    Bit,
    Int32,
    Uint32,
    /// An integer or a double.
    Int64,
    Float16,
    Float32,
    /// A decimal's units, in up to eight bytes.
    BigEndian(usize),
    /// This many bytes. Its lane has their start in the lower half, and their number in the upper.
    Fixed(usize),
    /// A length and that many bytes. Its lane is that of [`Fixed`](Self::Fixed).
    Variable,
}

impl Physical {
    /// The bytes of each value, if they are whole and the same for all.
    pub fn width(self) -> Option<usize> {
        match self {
            Self::Bit | Self::Variable => None,
            Self::Float16 => Some(2),
            Self::Int32 | Self::Uint32 | Self::Float32 => Some(4),
            Self::Int64 => Some(8),
            Self::BigEndian(width) | Self::Fixed(width) => Some(width),
        }
    }

    /// Whether its lanes point into the page.
    pub fn borrows(self) -> bool {
        matches!(self, Self::Fixed(_) | Self::Variable)
    }
}

/// A place in plain values. The page that holds them is padded.
pub(super) struct Plain {
    physical: Physical,
    /// In bits for booleans, and else in bytes.
    unread: Range<usize>,
}

impl Plain {
    pub fn new(physical: Physical, bytes: Range<usize>) -> Self {
        let unit = if physical == Physical::Bit { 8 } else { 1 };
        Self { physical, unread: unit * bytes.start..unit * bytes.end }
    }

    /// Appends a lane for each of the `wanted` values.
    pub fn decode(&mut self, page: &[u8], wanted: Selection<'_>, out: &mut Vec<i64>) -> Result<()> {
        #[inline(always)]
        fn each<const N: usize>(
            (bytes, wanted, out): (&[u8], Selection<'_>, &mut Vec<i64>),
            lane: impl Fn([u8; N]) -> i64,
        ) {
            let values = &bytes.as_chunks().0[..wanted.count];
            match wanted.only {
                None => out.extend(values.iter().map(|&value| lane(value))),
                Some(_) => wanted.extend(out, |at| lane(values[at])),
            }
        }
        if self.physical == Physical::Variable {
            return self.decode_variable(page, wanted, out);
        }
        let (start, width) = (self.unread.start, self.physical.width().unwrap_or(1));
        if wanted.count * width > self.unread.len() {
            return Err(ends_early());
        }
        self.unread.start += wanted.count * width;
        let bytes = page.get(start..).unwrap_or_default();
        match self.physical {
            Physical::Bit => {
                wanted.extend(out, |at| (page[(start + at) / 8] >> ((start + at) % 8) & 1).into())
            }
            Physical::Int32 => each((bytes, wanted, out), |raw| i32::from_le_bytes(raw).into()),
            Physical::Uint32 => each((bytes, wanted, out), |raw| u32::from_le_bytes(raw).into()),
            Physical::Int64 => each((bytes, wanted, out), i64::from_le_bytes),
            Physical::Float16 => {
                each((bytes, wanted, out), |raw| values::widen_half(u16::from_le_bytes(raw)))
            }
            Physical::Float32 => {
                each((bytes, wanted, out), |raw| values::widen_float(f32::from_le_bytes(raw)))
            }
            Physical::BigEndian(_) => wanted.extend(out, |at| {
                let word = bytes[at * width..].first_chunk().expect("it is padded");
                i64::from_be_bytes(*word) >> (64 - 8 * width)
            }),
            _ => wanted.extend(out, |at| lane_of(start + at * width, width)),
        }
        Ok(())
    }

    fn decode_variable(
        &mut self,
        page: &[u8],
        wanted: Selection<'_>,
        out: &mut Vec<i64>,
    ) -> Result<()> {
        let (mut at, mut passed) = (self.unread.start, 0);
        // Past the page, `at` only grows, which the check below finds.
        let mut next = || {
            let len = page.get(at..at + 4).and_then(|len| len.try_into().ok());
            let len = len.map_or(0, u32::from_le_bytes) as usize;
            at += 4 + len;
            lane_of(at - len, len)
        };
        wanted.extend(out, |place| {
            (passed..place).for_each(|_| _ = next());
            passed = place + 1;
            next()
        });
        (passed..wanted.count).for_each(|_| _ = next());
        self.unread.start = at;
        if at <= self.unread.end { Ok(()) } else { Err(ends_early()) }
    }
}

#[inline(always)]
pub(super) fn lane_of(start: usize, len: usize) -> i64 {
    (start | len << 32) as i64
}

/// The pieces of `page` that `lanes` point to.
pub(super) fn pieces(page: Bytes, lanes: &[i64]) -> TextArray {
    let half = |shift: u32| lanes.iter().map(|lane| (lane >> shift) as u32).collect();
    TextArray { bytes: page, starts: half(0), lens: half(32) }
}

/// The values of `stored` that are these `raw` bytes. A null has none.
pub(super) fn from_bytes(raw: TextArray, stored: &StoredType) -> Result<ArrayValues> {
    let len = raw.lens.len();
    Ok(match *stored {
        StoredType::Decimal { scale, .. } if raw.lens.iter().all(|&len| len <= 16) => {
            let wide = |row| i128::from_be_bytes(sign_extended(raw.get(row)));
            values::decimals(len, scale.into(), wide, |units| units.try_into().ok())
        }
        StoredType::Decimal { scale, .. } => {
            require(raw.lens.iter().all(|&len| len <= 32), "a decimal has over 256 bits")?;
            let wide = |row| i256::from_be_bytes(sign_extended(raw.get(row)));
            values::decimals(len, scale.into(), wide, |units| units.to_i128()?.try_into().ok())
        }
        StoredType::Interval => values::intervals(len, |row| {
            let parts = raw.get(row).as_chunks().0;
            let part = |at: usize| parts.get(at).map_or(0, |&part| i32::from_le_bytes(part).into());
            [part(0), part(1), i64::from(part(2) as u32) * 1_000_000]
        }),
        StoredType::Timestamp { .. } => values::instants(len, stored, |row| int96(raw.get(row)))?,
        _ => values::byte_strings(raw, stored),
    })
}

fn sign_extended<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let mut wide = [if bytes.first().is_some_and(|&first| first >= 0x80) { 0xff } else { 0 }; N];
    wide[N - bytes.len()..].copy_from_slice(bytes);
    wide
}

/// The time in an INT96: nanoseconds of a day, and then the Julian day.
#[inline]
pub(super) fn int96(bytes: &[u8]) -> Instant {
    let (Some(nanos), Some(day)) = (bytes.first_chunk(), bytes.last_chunk()) else {
        return Instant::default();
    };
    let (nanos, day) = (i64::from_le_bytes(*nanos), i64::from(i32::from_le_bytes(*day)));
    // Spark's own sum wraps around for its last years, and so must this one.
    let micros = (day - JULIAN_1970).wrapping_mul(crate::key::print::DAY);
    let micros = micros.wrapping_add(nanos.div_euclid(1000));
    let nanos = micros.rem_euclid(1_000_000) * 1000 + nanos.rem_euclid(1000);
    Instant { second: micros.div_euclid(1_000_000), nanos: nanos as u32 }
}
