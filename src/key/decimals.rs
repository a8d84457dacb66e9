//! A batch's cells that are plain integers or decimals, read all at once.

use super::Notation;
use super::cell_words::{CellDigits, CellWords, LONGEST};
use super::float::shortest_decimal;
use super::numeral::{split_digits, value_of};
use super::print::TENS;
use crate::batch::{BATCH, Lanes, Places, Subset, lanes, members, select, subset};
use crate::cpu::with_wide_vectors;

/// Adding this to a float under 2^51 rounds it to an integer, which is then in the sum's low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;

/// So few cells are read faster one by one than with the whole batch.
const FEW_CELLS: u32 = 12;

/// The most decimal places of a number that is read with its whole batch, and of any.
const SHORT_SCALE: u8 = 7;
const MOST_SCALE: u8 = TENS.len() as u8 - 1;

/// Numbers such as `17` and `-21168.23`, as [`Decimal`](super::Decimal) reads them.
pub(crate) struct Decimals {
    /// The digits, without the point.
    pub units: Lanes<i64>,
    /// How many of them follow the point: at most 18, in any lane.
    pub scales: Lanes<u8>,
    /// The cells that were read. One with a needless zero in front, such as `007`, is not.
    pub plain: Subset,
}

impl Decimals {
    /// Reads the `cells` of `text` in some `rows`.
    #[inline(always)]
    pub fn read(text: &[u8], cells: &Places, rows: Subset, notation: &Notation) -> Self {
        let (mut units, mut scales) = ([0; BATCH], [0; BATCH]);
        let plain = Self::read_into((text, cells), rows, notation, (&mut units, &mut scales));
        Self { units, scales, plain }
    }

    /// As [`read`](Self::read), into the caller's lanes. Returns the cells that were read.
    #[inline(never)]
    pub fn read_into(
        (text, cells): (&[u8], &Places),
        rows: Subset,
        notation: &Notation,
        (units, scales): (&mut Lanes<i64>, &mut Lanes<u8>),
    ) -> Subset {
        let point = notation.point();
        let plain = Self::read_short((text, cells), rows, point, (units, scales));
        plain
            | select(rows & !plain, |at| {
                let (start, len) = cells.get(at);
                let number = read_long(&text[start as usize..][..len as usize], point);
                number.map(|number| (units[at], scales[at]) = number).is_some()
            })
    }

    /// Reads those of `rows` that lie within two words, and have few decimal places.
    #[inline(always)]
    fn read_short(
        (text, cells): (&[u8], &Places),
        rows: Subset,
        point: u8,
        (units, scales): (&mut Lanes<i64>, &mut Lanes<u8>),
    ) -> Subset {
        with_wide_vectors(
            #[inline(always)]
            move || {
                let rows = rows & subset(|at| cells.lens[at] <= LONGEST as u32);
                let (words, mut plain) = (CellWords::read(text, cells, rows), 0);
                let usual = usual_scale(&words, rows);
                *scales = [usual.unwrap_or(0) as u8; BATCH];
                if let Some(scale) = usual.filter(|_| rows.count_ones() > FEW_CELLS / 2) {
                    plain = rows
                        & match scale {
                            0 => words.read_all(units, |_, cell| is_unpadded(cell, point, 0)),
                            _ => words.read_all(units, |_, cell| is_unpadded(cell, point, scale)),
                        };
                }
                if (rows & !plain).count_ones() > FEW_CELLS {
                    return rows
                        & words.read_all(
                            units,
                            #[inline(always)]
                            |at, cell| {
                                scales[at] = cell.scale() as u8;
                                is_unpadded(cell, point, cell.scale())
                            },
                        );
                }
                plain
                    | select(
                        rows & !plain,
                        #[inline(always)]
                        |at| {
                            let mut cell = words.get(at);
                            let scale = cell.scale();
                            let is_plain = is_unpadded(&mut cell, point, scale) & cell.is_integer();
                            (units[at], scales[at]) = (cell.integer(), scale as u8);
                            is_plain
                        },
                    )
            },
        )
    }

    /// The shortest decimals that read back as the `floats` in some `rows`, but for very large or small ones.
    #[inline(never)]
    pub fn of_floats(floats: &Lanes<f64>, rows: Subset) -> Self {
        let mut own = Self::of_short_floats(floats, rows);
        own.plain |= select(rows & !own.plain, |at| {
            let decimal = shortest_decimal(floats[at]).filter(|own| own.1 <= MOST_SCALE);
            decimal.map(|decimal| (own.units[at], own.scales[at]) = decimal).is_some()
        });
        own
    }

    /// As [`of_floats`](Self::of_floats), for those that have few digits. It gives none if they seem rare.
    ///
    /// No two decimals of up to 15 digits read as the same float, so the first one that does is the shortest.
    #[inline(never)]
    pub fn of_short_floats(floats: &Lanes<f64>, rows: Subset) -> Self {
        let is_short = |at| shortest_decimal(floats[at]).is_some_and(|own| own.1 <= SHORT_SCALE);
        let rows = if members(rows).take(3).any(is_short) { rows } else { 0 };
        with_wide_vectors(
            #[inline(always)]
            || {
                let (mut own, mut power) =
                    (Self { units: [0; BATCH], scales: [0; BATCH], plain: 0 }, 1.0);
                for scale in 0..=SHORT_SCALE {
                    let units: Lanes<f64> = lanes(|at| floats[at] * power + ROUNDER);
                    let is_exact = |at: usize| {
                        let rounded = units[at] - ROUNDER;
                        (rounded.abs() < 1e15) & (rounded / power == floats[at])
                    };
                    let exact = subset(is_exact) & rows & !own.plain;
                    for (at, units) in units.iter().enumerate() {
                        let units = units.to_bits().wrapping_sub(ROUNDER.to_bits()) as i64;
                        own.units[at] |= units & -((exact >> at & 1) as i64);
                        own.scales[at] |= scale * (exact >> at & 1) as u8;
                    }
                    (own.plain, power) = (own.plain | exact, power * 10.0);
                    if own.plain == rows {
                        break;
                    }
                }
                own
            },
        )
    }
}

/// The units and the scale of a plain number of any length, such as a 64-bit id or a printed float, if they fit.
#[inline(always)]
fn read_long(cell: &[u8], point: u8) -> Option<(i64, u8)> {
    /// Any number of this many digits fits a `u64`.
    const MOST_DIGITS: usize = 19;
    let is_negative = *cell.first()? == b'-';
    let (whole, rest) = split_digits(&cell[usize::from(is_negative)..]);
    let fraction = match rest {
        [] => rest,
        [first, digits @ ..]
            if *first == point
                && let (all @ [_, ..], []) = split_digits(digits) =>
        {
            all
        }
        _ => return None,
    };
    if matches!(whole, [] | [b'0', _, ..]) || whole.len() + fraction.len() > MOST_DIGITS {
        return None;
    }
    let magnitude = value_of(whole) * TENS[fraction.len()] as u64 + value_of(fraction);
    let units =
        if is_negative { 0_i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() };
    Some((units?, fraction.len() as u8))
}

/// The scale that most of `rows` seem to have. Most columns have one, and are read faster for knowing it.
#[inline(always)]
fn usual_scale(words: &CellWords<'_>, rows: Subset) -> Option<u64> {
    let mut firsts = members(rows);
    let (first, second) = (words.get(firsts.next()?).scale(), words.get(firsts.next()?).scale());
    if first == second {
        return Some(first);
    }
    Some(words.get(firsts.next()?).scale()).filter(|&third| third == first.max(second))
}

/// Takes the `point` of this `scale` out of `cell`, and returns whether it has no needless zero in front.
#[inline(always)]
fn is_unpadded(cell: &mut CellDigits, point: u8, scale: u64) -> bool {
    cell.remove_point(point, scale);
    !(cell.opens_with_zero & (cell.whole_len > 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The units and the scale of a plain number.
    fn model(cell: &[u8]) -> Option<(i64, u8)> {
        let cell = str::from_utf8(cell).ok()?;
        let unsigned = cell.strip_prefix('-').unwrap_or(cell);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let is_plain = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
            && (whole == "0" || whole.starts_with(|first| first != '0'))
            && whole.len() + fraction.len() <= 19
            && !cell.ends_with('.');
        Some((cell.replace('.', "").parse().ok().filter(|_| is_plain)?, fraction.len() as u8))
    }

    #[test]
    fn reads_just_the_plain_numbers_whatever_their_scales() {
        let (mut random, mut count) = (fastrand::Rng::with_seed(11), 0);
        for _ in 0..3000 {
            let (mut text, mut cells) = (Vec::new(), Places::EMPTY);
            let (most_digits, usual) =
                (random.usize(1..22), random.usize(..12) * random.usize(..2));
            let odd = [2, 10, 100][random.usize(..3)];
            for at in 0..BATCH {
                let start = text.len();
                let scale = if random.u8(..odd) == 0 { random.usize(..21) } else { usual };
                text.extend((random.u8(..odd) == 0).then_some(b'-'));
                text.extend((0..random.usize(1..=most_digits)).map(|_| random.u8(b'0'..=b'9')));
                text.extend((scale > 0).then_some(b'.'));
                text.extend((0..scale).map(|_| random.u8(b'0'..=b'9')));
                let place = random.usize(start..text.len());
                match random.u16(..4 * u16::from(odd)) {
                    0 => text[place] = random.choice(*b".-,/:e \0\xff").unwrap(),
                    1 => text.truncate(place),
                    _ => {}
                }
                cells.set(at, start..text.len());
            }
            text.extend(b"12345678");
            let rows = (0..random.usize(..4)).fold(Subset::MAX, |rows, _| rows & random.u64(..));
            let read = Decimals::read(&text, &cells, rows, &Notation::default());
            for at in 0..BATCH {
                let cell = &text[cells.starts[at] as usize..][..cells.lens[at] as usize];
                let found = (read.plain >> at & 1 == 1).then(|| (read.units[at], read.scales[at]));
                let expected = model(cell).filter(|_| rows >> at & 1 == 1);
                assert_eq!(found, expected, "{}", cell.escape_ascii());
                assert!(read.scales[at] <= MOST_SCALE);
            }
            count += read.plain.count_ones();
        }
        assert!(count > 30_000);
    }
}
