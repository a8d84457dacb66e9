//! Finds the bytes that lie inside quotes, 64 at a time.

use std::array::from_ref;

use super::Malformed;
use super::bitmap::WORD;
use crate::batch::members;
use crate::cpu::Cpu;

/// What the last byte of one word means for the next word.
#[derive(Clone, Copy)]
pub(super) struct Quoting {
    pub inside: bool,
    pub after_stop: bool,
    pub after_close: bool,
}

/// The bytes of a word that lie inside quotes. After a fault, all the rest.
pub(super) struct Covered {
    pub bits: u64,
    pub doubles_quotes: bool,
    pub outcome: Result<(), Malformed>,
}

/// Each bit becomes the exclusive or of itself and those below it.
#[inline(always)]
fn parity(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}

impl Quoting {
    pub const AT_START: Self = Self { inside: false, after_stop: true, after_close: false };

    #[inline(always)]
    pub fn cover(&mut self, word: &[u8; WORD], quotes: u64, stops: u64) -> Covered {
        if let Some(([bits], doubles_quotes)) =
            self.cover_all(from_ref(word), &[quotes], &[stops], Cpu::PLAIN)
        {
            return Covered { bits, doubles_quotes, outcome: Ok(()) };
        }
        // A copy goes, so that the usual path keeps the state in registers.
        let covered;
        (*self, covered) = self.cover_one_by_one(word, quotes, stops);
        covered
    }

    /// The bytes inside quotes of up to 64 `words`, and whether they have a doubled quote. It takes every quote
    /// to open or close a cell, and returns `None`, having changed nothing, if that proves wrong.
    #[inline(always)]
    pub fn cover_all<const N: usize>(
        &mut self,
        words: &[[u8; WORD]; N],
        quotes: &[u64; N],
        stops: &[u64; N],
        cpu: Cpu,
    ) -> Option<([u64; N], bool)> {
        // What one word carries into the next is a bit of one more word, so that no loop waits on itself.
        let (mut inside, mut odd_words) = ([0; N], 0);
        for at in 0..N {
            inside[at] = parity(quotes[at]);
            odd_words |= inside[at] >> 63 << at;
        }
        let starts_inside = parity(odd_words) << 1 ^ u64::from(self.inside).wrapping_neg();
        let (mut end_in_close, mut end_in_stop) = (0, 0);
        for at in 0..N {
            inside[at] ^= (starts_inside >> at & 1).wrapping_neg();
            end_in_close |= (quotes[at] & !inside[at]) >> 63 << at;
            end_in_stop |= stops[at] >> 63 << at;
        }
        let follow_close = end_in_close << 1 | u64::from(self.after_close);
        let follow_stop = end_in_stop << 1 | u64::from(self.after_stop);
        let (mut trailing, mut any_trailing, mut stray, mut doubled) = ([0; N], 0, 0, 0);
        for at in 0..N {
            let (opens, closes) = (quotes[at] & inside[at], quotes[at] & !inside[at]);
            let after_close = closes << 1 | follow_close >> at & 1;
            stray |= opens & !(stops[at] << 1 | follow_stop >> at & 1 | after_close);
            doubled |= opens & after_close;
            trailing[at] = after_close & !(stops[at] | quotes[at]);
            any_trailing |= trailing[at];
        }
        if any_trailing != 0 {
            for at in 0..N {
                stray |= trailing[at] & !cpu.matches(&words[at], b'\r');
            }
        }
        if stray != 0 {
            return None;
        }
        (self.inside, self.after_close) = (inside[N - 1] >> 63 == 1, end_in_close >> (N - 1) == 1);
        Some((inside, doubled != 0))
    }

    /// For words with a quote in the middle of a bare cell (`12" pipe`), or with a fault.
    #[cold]
    fn cover_one_by_one(mut self, word: &[u8; WORD], quotes: u64, stops: u64) -> (Self, Covered) {
        let bits = u64::from(self.inside).wrapping_neg();
        let mut covered = Covered { bits, doubles_quotes: false, outcome: Ok(()) };
        let after_stop = stops << 1 | u64::from(self.after_stop);
        let mut after_close = u64::from(std::mem::take(&mut self.after_close));
        for at in members(quotes) {
            if self.inside {
                (after_close, self.after_close) = (after_close | 2 << at, at == WORD - 1);
            } else if (after_stop | after_close) >> at & 1 == 1 {
                covered.doubles_quotes |= after_close >> at & 1 == 1;
            } else {
                continue;
            }
            (self.inside, covered.bits) = (!self.inside, covered.bits ^ u64::MAX << at);
        }
        if let Some(at) = members(after_close & !(stops | quotes)).find(|&at| word[at] != b'\r') {
            (covered.bits, covered.outcome) = (covered.bits | u64::MAX << at, Err(Malformed));
        }
        self.after_stop = stops >> (WORD - 1) == 1 && !self.inside;
        (self, covered)
    }
}
