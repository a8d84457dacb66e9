//! Copies of a few bytes, for which a call to `memcpy` costs more than the copy.

/// Readable bytes that follow the last record or cell of a buffer, so that short ones are loaded and
/// copied at fixed sizes.
pub(crate) const PADDING: usize = 64;

/// Appends the first `len` of `bytes`. A copy of a fixed size needs no call and no branch on `len`.
#[inline(always)]
pub(crate) fn append_first<const N: usize>(out: &mut Vec<u8>, bytes: [u8; N], len: usize) {
    let end = out.len() + len;
    out.extend_from_slice(&bytes);
    out.truncate(end);
}

/// `out.extend_from_slice(bytes)`, without a call for up to 64 bytes and with few branches on the length.
#[inline(always)]
pub(crate) fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    let len = bytes.len();
    out.reserve(len);
    // SAFETY: the spare capacity has `len` bytes, and they are all written before they are counted.
    unsafe {
        copy_short(bytes, out.spare_capacity_mut().as_mut_ptr().cast());
        out.set_len(out.len() + len);
    }
}

/// Copies `bytes` over the start of `out`, as [`append`] does.
#[inline(always)]
pub(crate) fn overwrite(out: &mut [u8], bytes: &[u8]) {
    // SAFETY: the slice has as many bytes, and is borrowed exclusively.
    unsafe { copy_short(bytes, out[..bytes.len()].as_mut_ptr()) }
}

/// # Safety
/// `to` must be writable for as many bytes as `bytes` has, and not overlap them.
#[inline(always)]
unsafe fn copy_short(bytes: &[u8], to: *mut u8) {
    let len = bytes.len();
    // SAFETY: each piece lies within the length of `bytes`.
    unsafe {
        if (4..=16).contains(&len) {
            copy_pieces(bytes, to, four_pieces(len, 4), 4);
        } else if (17..=64).contains(&len) {
            copy_pieces(bytes, to, four_pieces(len, 16), 16);
        } else if len > 64 {
            copy_pieces(bytes, to, [0], len);
        } else if len > 0 {
            copy_pieces(bytes, to, [0, len / 2, len - 1], 1);
        }
    }
}

/// # Safety
/// As for [`copy_short`], and `size` bytes from each of `starts` must lie within `bytes`.
#[inline(always)]
unsafe fn copy_pieces<const N: usize>(bytes: &[u8], to: *mut u8, starts: [usize; N], size: usize) {
    for at in starts {
        // SAFETY: the caller has promised it.
        unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr().add(at), to.add(at), size) }
    }
}

/// Where four pieces of `size` start that cover `len` bytes, for any length from one piece to four.
#[inline(always)]
pub(crate) fn four_pieces(len: usize, size: usize) -> [usize; 4] {
    let second = len / (2 * size) * size;
    [0, second, len - size - second, len - size]
}

#[cfg(test)]
mod tests {
    #[test]
    fn appends_every_length() {
        let bytes: Vec<u8> = (1..=100).collect();
        for len in 0..=bytes.len() {
            let mut out = vec![0];
            super::append(&mut out, &bytes[..len]);
            let mut over = vec![0; len + 1];
            super::overwrite(&mut over, &bytes[..len]);
            assert_eq!(over, [&bytes[..len], &[0]].concat());
            super::append_first(&mut out, [7; 3], len % 4);
            assert_eq!(out, [&[0], &bytes[..len], &[7; 3][..len % 4]].concat());
        }
    }
}
