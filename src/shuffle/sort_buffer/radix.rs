//! Sorts 64-bit numbers: two counting passes over their top bits, and a look at what still ties.

use crate::cpu::with_bit_instructions;

/// Below this, a comparison sort is faster.
const FEW: usize = 192;

const MOST_DIGIT_BITS: u32 = 11;
const BUCKETS: usize = 1 << MOST_DIGIT_BITS;

/// Runs up to this long that tie on the counted bits are sorted by insertion.
const NEAR: usize = 12;

/// Sorts `numbers`, with a `scratch` of the same length.
pub(super) fn sort(numbers: &mut [u64], scratch: &mut [u64]) {
    if numbers.len() <= FEW {
        return numbers.sort_unstable();
    }
    if !numbers.is_sorted() {
        with_bit_instructions(
            #[inline(always)]
            || sort_by_counting(numbers, scratch),
        );
    }
}

#[inline(always)]
fn sort_by_counting(numbers: &mut [u64], scratch: &mut [u64]) {
    let (least, most) =
        numbers.iter().fold((u64::MAX, 0), |(least, most), &n| (least.min(n), most.max(n)));
    // Enough bits that few numbers tie, but no more buckets than are worth clearing.
    let digit_bits = (numbers.len().ilog2() / 2 + 4).min(MOST_DIGIT_BITS);
    let shift = ((most - least).ilog2() + 1).saturating_sub(2 * digit_bits);
    // Rounded down, so that numbers with the same top bits have the same digits.
    let base = least >> shift;
    let shift = shift + u32::from((most >> shift) - base >= 1 << (2 * digit_bits));
    let (base, digit_mask) = (least >> shift, (1 << digit_bits) - 1);
    let low = |number: u64| (((number >> shift) - base) & digit_mask) as usize % BUCKETS;
    let high = |number: u64| (((number >> shift) - base) >> digit_bits) as usize % BUCKETS;

    let mut starts = [[0u32; BUCKETS]; 2];
    for &number in numbers.iter() {
        starts[0][low(number)] += 1;
        starts[1][high(number)] += 1;
    }
    for counts in &mut starts {
        let mut before = 0;
        counts[..1 << digit_bits]
            .iter_mut()
            .for_each(|count| before += std::mem::replace(count, before));
    }
    scatter(numbers, scratch, &mut starts[0], low);
    scatter(scratch, numbers, &mut starts[1], high);

    let mut next = 1;
    while let Some(skipped) = numbers[next - 1..].windows(2).position(|pair| pair[0] > pair[1]) {
        next += skipped;
        let number = numbers[next];
        if next < NEAR || numbers[next - NEAR] < number {
            let mut at = next;
            while at > 0 && numbers[at - 1] > number {
                numbers[at] = numbers[at - 1];
                at -= 1;
            }
            numbers[at] = number;
            next += 1;
        } else {
            let ties = |other: &&u64| **other >> shift == number >> shift;
            let start = next - numbers[..next].iter().rev().take_while(ties).count();
            next += numbers[next..].iter().take_while(ties).count();
            sort(&mut numbers[start..next], &mut scratch[start..next]);
        }
    }
}

#[inline(always)]
fn scatter(
    from: &[u64],
    to: &mut [u64],
    starts: &mut [u32; BUCKETS],
    digit: impl Fn(u64) -> usize,
) {
    for &number in from {
        let start = &mut starts[digit(number)];
        to[*start as usize] = number;
        *start += 1;
    }
}
