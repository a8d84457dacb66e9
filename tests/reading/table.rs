//! Random CSV tables, and a plain reader of CSV.

use fastrand::Rng;

/// A table of `key`, `n` and `memo`, whose cells hold all that makes CSV hard to split.
pub struct Table {
    /// Each row's key, and its text without a line end.
    pub rows: Vec<(String, String)>,
}

pub const HEADER: &str = "key,n,memo";

impl Table {
    pub fn random(random: &mut Rng, rows: usize) -> Self {
        let pieces =
            ["a", "b", "é", ",", "\n", "\n", "\r\n", "\"", "\",\"", "\"\n\"", "x,1,y\n", " "];
        let mut cell = |most: usize| {
            let text: String =
                (0..random.usize(..most)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let is_bare = !text.contains([',', '\n']) && !text.starts_with('"') && random.bool();
            (
                if is_bare { text.clone() } else { format!("\"{}\"", text.replace('"', "\"\"")) },
                text,
            )
        };
        let row = |n: usize| {
            let ((spelled, key), (memo, _)) = (cell(3), cell(if n % 17 == 3 { 90 } else { 6 }));
            (key, format!("{spelled},{n},{memo}"))
        };
        Self { rows: (0..rows).map(row).collect() }
    }

    pub fn text(&self, end: &str) -> String {
        let rows = std::iter::once(HEADER).chain(self.rows.iter().map(|(_, row)| &**row));
        rows.flat_map(|row| [row, end]).collect()
    }

    pub fn sorted(&self) -> Self {
        let mut rows = self.rows.clone();
        rows.sort_by(|(one, _), (other, _)| one.cmp(other));
        Self { rows }
    }

    /// The line on which `row` begins.
    pub fn line_of(&self, row: usize) -> usize {
        2 + self.rows[..row].iter().map(|(_, text)| 1 + text.matches('\n').count()).sum::<usize>()
    }
}

/// The cells of well-formed CSV whose rows end in LF.
pub fn parse(text: &str) -> Vec<Vec<String>> {
    let (mut rows, mut row, mut cell) = (Vec::new(), Vec::new(), String::new());
    let (mut inside, mut previous) = (false, '\n');
    for char in text.chars() {
        match char {
            '"' => {
                cell.extend((!inside && previous == '"').then_some('"'));
                inside = !inside;
            }
            ',' | '\n' if !inside => {
                row.push(std::mem::take(&mut cell));
                rows.extend((char == '\n').then(|| std::mem::take(&mut row)));
            }
            _ => cell.push(char),
        }
        previous = char;
    }
    rows
}
