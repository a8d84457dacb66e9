//! Rewrites the values of a page in a rarer encoding as plain ones.

use super::hybrid::{Hybrid, Selection};
use super::plain::Physical;
use crate::copy::PADDING;
use crate::format::columnar::codec::{take, take_varint, unzigzag};
use crate::format::columnar::errors::require;
use crate::format::columnar::{Fault, Result, Source, values};

pub(super) const PLAIN: i64 = 0;
pub(super) const PLAIN_DICTIONARY: i64 = 2;
pub(super) const RLE: i64 = 3;
const DELTA_BINARY_PACKED: i64 = 5;
const DELTA_LENGTH_BYTE_ARRAY: i64 = 6;
pub(super) const DELTA_BYTE_ARRAY: i64 = 7;
pub(super) const RLE_DICTIONARY: i64 = 8;
const BYTE_STREAM_SPLIT: i64 = 9;

pub(super) fn unknown(encoding: i64) -> Fault {
    Fault::Refused(format!(
        "bykey does not know encoding {encoding} for this column; write the file again with plain or \
         dictionary encoding"
    ))
}

/// The plain form of the `count` values in `padded`, with padding of its own.
pub(super) fn to_plain(
    (encoding, physical): (i64, Physical),
    padded: &[u8],
    count: usize,
    source: &Source,
) -> Result<Vec<u8>> {
    let (mut bytes, mut plain) = (&padded[..padded.len() - PADDING], Vec::new());
    source.allow(8 * count as u64)?;
    match (encoding, physical.width()) {
        _ if count == 0 => {}
        (RLE, None) if physical == Physical::Bit => {
            take(&mut bytes, 4)?;
            let (mut runs, mut truths) = (Hybrid::new(4..4 + bytes.len(), 1)?, Vec::new());
            runs.look_up(padded, Selection::all(count), &[0, 1], &mut truths)?;
            let words = values::bits(count, |at| truths[at] == 1);
            plain.extend(words.into_iter().flat_map(u64::to_le_bytes));
        }
        (DELTA_BINARY_PACKED, Some(4)) => {
            let values = deltas(&mut bytes, count)?.into_iter();
            plain.extend(values.flat_map(|value| (value as i32).to_le_bytes()));
        }
        (DELTA_BINARY_PACKED, Some(8)) => {
            plain.extend(deltas(&mut bytes, count)?.into_iter().flat_map(i64::to_le_bytes));
        }
        (DELTA_LENGTH_BYTE_ARRAY | DELTA_BYTE_ARRAY, width) => {
            let has_prefixes = encoding == DELTA_BYTE_ARRAY;
            let prefixes = if has_prefixes { deltas(&mut bytes, count)? } else { vec![0; count] };
            let mut last = 0..0;
            for (prefix, suffix) in prefixes.into_iter().zip(deltas(&mut bytes, count)?) {
                let (prefix, suffix) = (prefix as u32 as usize, suffix as u32 as usize);
                let len = prefix + suffix;
                let fits = prefix <= last.len() && width.is_none_or(|width| width == len);
                require(fits, "a string has an impossible length")?;
                source.allow((plain.len() + len) as u64)?;
                plain
                    .extend(width.is_none().then_some((len as u32).to_le_bytes()).iter().flatten());
                plain.extend_from_within(last.start..last.start + prefix);
                plain.extend_from_slice(take(&mut bytes, suffix)?);
                last = plain.len() - len..plain.len();
            }
        }
        (BYTE_STREAM_SPLIT, Some(width)) => {
            require(bytes.len() == count * width, "a page has the wrong size for its values")?;
            plain.resize(bytes.len(), 0);
            for (place, stream) in bytes.chunks_exact(count).enumerate() {
                let values = plain.chunks_exact_mut(width).zip(stream);
                values.for_each(|(value, &byte)| value[place] = byte);
            }
        }
        _ => return Err(unknown(encoding)),
    }
    plain.extend_from_slice(&[0; PADDING]);
    Ok(plain)
}

/// Takes `count` integers that are stored as their differences.
fn deltas(bytes: &mut &[u8], count: usize) -> Result<Vec<i64>> {
    let [block, miniblocks, claimed, first] = [(); 4].map(|()| take_varint(bytes));
    let (block, miniblocks) = (block? as u32 as usize, miniblocks? as usize);
    let in_miniblock = block.checked_div(miniblocks).unwrap_or(0);
    let is_sound = claimed? == count as u64 && in_miniblock > 0 && in_miniblock % 8 == 0;
    require(is_sound, "a page of differences has an impossible header")?;
    let (mut values, mut last) = (Vec::with_capacity(count), unzigzag(first?));
    values.push(last);
    while values.len() < count {
        let least = unzigzag(take_varint(bytes)?);
        for &width in take(bytes, miniblocks)? {
            let (width, wanted) = (usize::from(width), in_miniblock.min(count - values.len()));
            if wanted == 0 {
                break;
            }
            require(width <= 64, "a difference has over 64 bits")?;
            // Some writers leave out the unused end of the last miniblock.
            let needed = (wanted * width).div_ceil(8);
            let mut packed =
                take(bytes, (in_miniblock * width / 8).min(bytes.len()).max(needed))?.iter();
            let (mut held, mut bits) = (0u128, 0);
            values.extend((0..wanted).map(|_| {
                while bits < width {
                    held |= u128::from(packed.next().copied().unwrap_or(0)) << bits;
                    bits += 8;
                }
                last = last.wrapping_add(least).wrapping_add((held & ((1 << width) - 1)) as i64);
                (held, bits) = (held >> width, bits - width);
                last
            }));
        }
    }
    Ok(values)
}
