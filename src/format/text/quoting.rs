//! Finds the bytes that lie inside quotes, 64 at a time.

use super::Malformed;
use super::bitmap::WORD;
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

impl Quoting {
    pub const AT_START: Self = Self { inside: false, after_stop: true, after_close: false };

    /// Takes every quote to open or close a cell, and checks that afterwards.
    #[inline(always)]
    pub fn cover(&mut self, word: &[u8; WORD], quotes: u64, stops: u64) -> Covered {
        let parity = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ (bits << shift));
        let bits = if self.inside { !parity } else { parity };
        let (opens, closes) = (quotes & bits, quotes & !bits);
        let after_close = closes << 1 | u64::from(self.after_close);
        let after_stop = stops << 1 | u64::from(self.after_stop);
        let trailing = after_close & !(stops | quotes);
        if opens & !(after_stop | after_close) != 0
            || (trailing != 0 && trailing & !Cpu::PLAIN.matches(word, b'\r') != 0)
        {
            // A copy goes, so that the usual path keeps the state in registers.
            let covered;
            (*self, covered) = self.cover_bytewise(word, quotes, stops);
            return covered;
        }
        (self.inside, self.after_close) = (bits >> 63 == 1, closes >> 63 == 1);
        Covered { bits, doubles_quotes: opens & after_close != 0, outcome: Ok(()) }
    }

    /// For words with a quote in the middle of a bare cell (`12" pipe`), or with a fault.
    #[cold]
    fn cover_bytewise(mut self, word: &[u8; WORD], quotes: u64, stops: u64) -> (Self, Covered) {
        let mut covered = Covered { bits: 0, doubles_quotes: false, outcome: Ok(()) };
        for (at, &byte) in word.iter().enumerate() {
            let (quote, stop) = (quotes >> at & 1 == 1, stops >> at & 1 == 1);
            let closes = self.inside && quote;
            if self.inside {
                self.inside = !quote;
            } else if quote && (self.after_stop || self.after_close) {
                self.inside = true;
                covered.doubles_quotes |= self.after_close;
            } else if self.after_close && !stop && byte != b'\r' {
                covered.bits |= u64::MAX << at;
                covered.outcome = Err(Malformed);
                break;
            }
            covered.bits |= u64::from(self.inside) << at;
            (self.after_stop, self.after_close) = (stop && !self.inside, closes);
        }
        (self, covered)
    }
}
