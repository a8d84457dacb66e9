//! Copies of a few bytes, for which a call to `memcpy` costs more than the copy.

/// `out.extend_from_slice(bytes)`, without a call for up to 64 bytes and with few branches on the length.
#[inline(always)]
pub(crate) fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    append_behind(out, ([], 0), bytes);
}

/// Appends the first `head_len` bytes of `head`, and then `bytes`.
#[inline(always)]
pub(crate) fn append_behind<const N: usize>(
    out: &mut Vec<u8>,
    (head, head_len): ([u8; N], usize),
    bytes: &[u8],
) {
    let (head_len, len) = (head_len.min(N), bytes.len());
    out.reserve(N + len);
    let (end, room) =
        (out.len() + head_len + len, out.spare_capacity_mut().as_mut_ptr().cast::<u8>());
    // SAFETY: `room` has `N + len` bytes and does not overlap `bytes`. The head fills the first
    // `head_len`, and each branch reads and writes only within the next `len`, and all of them.
    unsafe {
        room.cast::<[u8; N]>().write(head);
        let (from, to) = (bytes.as_ptr(), room.add(head_len));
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
            super::append_behind(&mut out, ([7; 3], len % 4), &bytes[..len]);
            assert_eq!(out, [&[0], &bytes[..len], &[7; 3][..len % 4], &bytes[..len]].concat());
        }
    }
}
