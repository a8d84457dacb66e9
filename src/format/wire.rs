//! Hadoop's integers and strings.

use std::io::Read;

use super::fault::Fault;

/// The bytes of the variable-length integer that starts with `first`.
#[inline]
fn vint_size(first: u8) -> usize {
    match first as i8 {
        -112.. => 1,
        first @ -120.. => (-111 - first) as usize,
        first => (-119 - first) as usize,
    }
}

/// Takes a variable-length integer off the front of `bytes`.
#[inline(always)]
pub(super) fn take_vint(bytes: &mut &[u8]) -> Option<i64> {
    let first = *bytes.first()?;
    if first as i8 >= -112 {
        *bytes = &bytes[1..];
        return Some((first as i8).into());
    }
    let digits = &bytes.split_off(..vint_size(first))?[1..];
    let magnitude = digits.iter().fold(0, |value, &byte| value << 8 | i64::from(byte));
    Some(if (first as i8) < -120 { !magnitude } else { magnitude })
}

/// Takes a variable-length integer that counts something, and so fits a Java `int`.
#[inline(always)]
pub(super) fn take_size(bytes: &mut &[u8]) -> Option<usize> {
    usize::try_from(i32::try_from(take_vint(bytes)?).ok()?).ok()
}

/// Takes a length and that many bytes.
#[inline(always)]
pub(super) fn take_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let size = take_size(bytes)?;
    bytes.split_off(..size)
}

/// The value of `bytes` if they are one variable-length integer and no more.
#[inline]
pub(super) fn whole_vint(mut bytes: &[u8]) -> Option<i64> {
    take_vint(&mut bytes).filter(|_| bytes.is_empty())
}

#[inline]
pub(super) fn push_vint(value: i64, out: &mut Vec<u8>) {
    if (-112..=127).contains(&value) {
        return out.push(value as u8);
    }
    let (base, magnitude) = if value < 0 { (-120, !value) } else { (-112, value) };
    let unused = magnitude.leading_zeros() as usize / 8;
    out.push((base - (8 - unused as i8)) as u8);
    out.extend_from_slice(&magnitude.to_be_bytes()[unused..]);
}

#[inline]
pub(super) fn push_size(size: usize, out: &mut Vec<u8>) {
    push_vint(size as i64, out);
}

#[inline]
pub(super) fn push_text(text: &[u8], out: &mut Vec<u8>) {
    push_size(text.len(), out);
    out.extend_from_slice(text);
}

/// Appends `size` in four bytes. The writer refuses batches that could overflow them.
#[inline]
pub(super) fn push_fixed_size(size: usize, out: &mut Vec<u8>) {
    out.extend((size as u32).to_be_bytes());
}

#[inline]
pub(super) fn read_array<const N: usize>(input: &mut impl Read) -> Result<[u8; N], Fault> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

#[inline]
pub(super) fn fixed_size(bytes: [u8; 4]) -> Result<usize, Fault> {
    usize::try_from(i32::from_be_bytes(bytes)).map_err(|_| Fault::corrupt("a length is negative"))
}

#[inline]
pub(super) fn read_fixed_size(input: &mut impl Read) -> Result<usize, Fault> {
    fixed_size(read_array(input)?)
}

pub(super) fn read_size(input: &mut impl Read) -> Result<usize, Fault> {
    let [first] = read_array(input)?;
    let mut bytes = [first; 9];
    input.read_exact(&mut bytes[1..vint_size(first)])?;
    take_size(&mut &bytes[..]).ok_or_else(|| Fault::corrupt("a length is out of range"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vints_have_hadoops_bytes() {
        let known: [(i64, &[u8]); 6] = [
            (127, b"\x7f"),
            (-112, b"\x90"),
            (128, b"\x8f\x80"),
            (-113, b"\x87\x70"),
            (i64::MAX, b"\x88\x7f\xff\xff\xff\xff\xff\xff\xff"),
            (i64::MIN, b"\x80\x7f\xff\xff\xff\xff\xff\xff\xff"),
        ];
        for (value, bytes) in known {
            let mut out = Vec::new();
            push_vint(value, &mut out);
            assert_eq!(out, bytes);
            assert_eq!(whole_vint(bytes), Some(value));
            assert_eq!(whole_vint(&bytes[..bytes.len() - 1]), None);
        }
    }
}
