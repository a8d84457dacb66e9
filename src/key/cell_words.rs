//! A batch's short cells as machine words, from which numbers are read without a branch.

use super::numeral::sixteen_digits;
use super::words::{eight_digits_of_each, over_nine, repeated};
use crate::batch::{BATCH, Lanes, Places, Subset, lanes, subset_by_words, words_at};

/// The longest cell that is read as words.
pub(super) const LONGEST: usize = 16;

const ZEROS: u64 = repeated(b'0');

/// The first eight bytes of each cell. Those of a cell near its text's end are zeros, which are no number.
pub(super) struct CellWords<'a> {
    heads: Lanes<u64>,
    /// The last eight bytes of each cell, if any has more.
    tails: Option<Lanes<u64>>,
    lens: &'a Lanes<u32>,
}

/// One cell, with the character `0` subtracted from each byte.
#[derive(Clone, Copy)]
pub(super) struct CellDigits {
    /// The cell is at the end of these sixteen bytes, with a zero for its minus sign.
    front: u64,
    back: u64,
    is_negative: bool,
    /// Its length, and how many bytes stand between any sign and any point.
    pub len: u64,
    pub whole_len: i64,
    pub opens_with_zero: bool,
    /// Not zero if the cell is too long, or lacks its point.
    faults: u64,
}

impl<'a> CellWords<'a> {
    /// Those of the `cells` of `text` in some `rows`.
    #[inline(always)]
    pub fn read(text: &[u8], Places { starts, lens }: &'a Places, rows: Subset) -> Self {
        let mut own = Self { heads: words_at(text, starts, rows), tails: None, lens };
        // Most columns have no cell over eight bytes, and then half of the work folds away.
        if crate::batch::subset(|at| lens[at] > 8) & rows != 0 {
            let offsets = lanes(|at| starts[at].wrapping_add(lens[at].saturating_sub(8)));
            own.tails = Some(words_at(text, &offsets, rows));
        }
        own
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> CellDigits {
        let at = at % BATCH;
        CellDigits::new(self.heads[at], self.tails.as_ref().map(|tails| tails[at]), self.lens[at])
    }

    /// Gives `units` the value of each cell as `adjust` leaves it. That also says whether the cell is wanted.
    /// Returns the wanted cells that are then integers.
    #[inline(always)]
    pub fn read_all(
        &self,
        units: &mut Lanes<i64>,
        mut adjust: impl FnMut(usize, &mut CellDigits) -> bool,
    ) -> Subset {
        let (heads, lens) = (&self.heads, self.lens);
        let backs: &mut Lanes<u64> = wide::bytemuck::cast_mut(units);
        let signed = |magnitude: u64, at: usize| {
            if is_negative(heads[at]) { magnitude.wrapping_neg() } else { magnitude }
        };
        let Some(tails) = &self.tails else {
            let integers = subset_by_words(
                #[inline(always)]
                |at| {
                    let mut cell = CellDigits::new(heads[at], None, lens[at]);
                    let is_wanted = adjust(at, &mut cell);
                    backs[at] = cell.back;
                    is_wanted & cell.is_integer()
                },
            );
            eight_digits_of_each(backs, |at, back| signed(back, at));
            return integers;
        };
        let mut fronts = [0; BATCH];
        let integers = subset_by_words(
            #[inline(always)]
            |at| {
                let mut cell = CellDigits::new(heads[at], Some(tails[at]), lens[at]);
                let is_wanted = adjust(at, &mut cell);
                (fronts[at], backs[at]) = (cell.front, cell.back);
                is_wanted & cell.is_integer()
            },
        );
        eight_digits_of_each(&mut fronts, |_, front| u64::from(front as u32) * 100_000_000);
        eight_digits_of_each(backs, |at, back| signed(fronts[at].wrapping_add(back), at));
        integers
    }
}

#[inline(always)]
fn is_negative(head: u64) -> bool {
    head & 0xff == u64::from(b'-')
}

impl CellDigits {
    /// Without a `tail`, `len` must be at most eight for the result to mean anything.
    #[inline(always)]
    fn new(head: u64, tail: Option<u64>, len: u32) -> Self {
        let (is_negative, len) = (is_negative(head), u64::from(len));
        let sign = if is_negative { u64::from(b'-' ^ b'0') } else { 0 };
        let head = head ^ ZEROS ^ sign;
        // The bytes that follow the cell are shifted out.
        let ending_at = |end: u64| match (8 * end).wrapping_sub(8 * len) {
            shift @ ..64 => head << shift,
            _ => 0,
        };
        let (front, back, faults) = match tail {
            None => (0, ending_at(8), 0),
            Some(tail) => (
                ending_at(LONGEST as u64),
                if len > 8 { tail ^ ZEROS } else { ending_at(8) },
                len.wrapping_sub(1) / LONGEST as u64,
            ),
        };
        let opens_with_zero = head & if is_negative { 0xff00 } else { 0xff } == 0;
        let whole_len = len as i64 - i64::from(is_negative);
        Self { front, back, is_negative, len, whole_len, opens_with_zero, faults }
    }

    /// How many digits follow the last byte that is no digit. It is 0 if the last eight bytes are all digits.
    #[inline(always)]
    pub fn scale(&self) -> u64 {
        u64::from(over_nine(self.back).leading_zeros()) / 8 % 8
    }

    /// Takes out the `point` that should stand before the last `scale` digits, unless that is 0.
    #[inline(always)]
    pub fn remove_point(&mut self, point: u8, scale: u64) {
        let Self { front, back, .. } = *self;
        let fraction = !(u64::MAX >> (8 * scale));
        let fault = (back >> (56 - 8 * scale) ^ u64::from(point ^ b'0')) & 0xff;
        let joined = back & fraction | (back << 8 | front >> 56) & !fraction;
        if scale > 0 {
            (self.front, self.back, self.faults) = (front << 8, joined, self.faults | fault);
            self.whole_len -= scale as i64 + 1;
        }
    }

    /// Whether it has a whole part, and nothing but digits after its sign.
    #[inline(always)]
    pub fn is_integer(&self) -> bool {
        (self.whole_len > 0) & (over_nine(self.front) | over_nine(self.back) | self.faults == 0)
    }

    #[inline(always)]
    pub fn integer(&self) -> i64 {
        let magnitude = sixteen_digits(self.front, self.back) as i64;
        if self.is_negative { magnitude.wrapping_neg() } else { magnitude }
    }
}
