//! Copies of a few bytes, for which a call to `memcpy` costs more than the copy.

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
    let (end, to) = (out.len() + len, out.spare_capacity_mut().as_mut_ptr().cast::<u8>());
    // SAFETY: `to` has `len` bytes and does not overlap `bytes`. Each branch reads and writes only
    // within those, and all of them.
    unsafe {
        let from = bytes.as_ptr();
        let piece =
            |at: usize, size: usize| std::ptr::copy_nonoverlapping(from.add(at), to.add(at), size);
        // Four pieces, which may overlap, cover any length from one piece to four.
        let four_pieces = |size: usize| {
            let second = len / (2 * size) * size;
            piece(0, size);
            piece(second, size);
            piece(len - size - second, size);
            piece(len - size, size);
        };
        if (4..=16).contains(&len) {
            four_pieces(4);
        } else if (17..=64).contains(&len) {
            four_pieces(16);
        } else if len > 64 {
            piece(0, len);
        } else if len > 0 {
            piece(0, 1);
            piece(len / 2, 1);
            piece(len - 1, 1);
        }
        out.set_len(end);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn appends_every_length() {
        let bytes: Vec<u8> = (1..=100).collect();
        for len in 0..=bytes.len() {
            let mut out = vec![0];
            super::append(&mut out, &bytes[..len]);
            super::append_first(&mut out, [7; 3], len % 4);
            assert_eq!(out, [&[0], &bytes[..len], &[7; 3][..len % 4]].concat());
        }
    }
}
