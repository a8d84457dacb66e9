//! Random tables, and the ways in which one reaches a job.

use std::io::Write;

use bykey::Budget;
use fastrand::Rng;
use flate2::{Compression, write::GzEncoder};

use crate::cells::{KeyCell, KeyColumn, Rank, pick};
use crate::support::{Scratch, budgets};

/// What all inputs of one case have in common.
pub struct Case {
    pub rng: Rng,
    pub scratch: Scratch,
    pub budget: Budget,
    pub is_csv: bool,
    pub has_header: bool,
    pub key: Vec<KeyColumn>,
}

/// A table whose columns are the key's and one of row numbers in any order, and last a filler.
pub struct Table {
    pub names: Vec<String>,
    pub key_columns: Vec<usize>,
    pub id_column: usize,
    pub rows: Vec<Row>,
}

#[derive(Clone)]
pub struct Row {
    pub key: Vec<KeyCell>,
    /// As they are spelled in the file. A ragged row lacks the last.
    pub cells: Vec<Vec<u8>>,
}

impl Row {
    pub fn rank(&self) -> Vec<Rank> {
        self.key.iter().map(|cell| cell.rank.clone()).collect()
    }

    pub fn cell(&self, column: usize) -> Vec<u8> {
        self.cells.get(column).cloned().unwrap_or_default()
    }
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (workers, is_csv, has_header) = (rng.usize(1..=4), rng.u8(..4) == 0, rng.bool());
        let budget = pick(&mut rng, &budgets(workers));
        let key = (0..pick(&mut rng, &[1, 1, 2, 3])).map(|_| KeyColumn::random(&mut rng, is_csv));
        Self { key: key.collect(), rng, scratch: Scratch::new(), budget, is_csv, has_header }
    }

    /// Up to `most` rows, whose numbers start with `side`.
    pub fn table(&mut self, side: &str, most: usize) -> Table {
        let Self { rng, key, is_csv, .. } = self;
        let mut columns: Vec<usize> = (0..=key.len()).collect();
        rng.shuffle(&mut columns);
        let (id_column, key_columns) = (columns.pop().unwrap(), columns);
        let mut names = vec![String::from("filler"); key.len() + 2];
        names[id_column] = format!("{side}_id");
        key_columns.iter().enumerate().for_each(|(nth, &at)| names[at] = format!("{side}_k{nth}"));

        let (count, hot_share) = (pick(rng, &[0, 1, most / 10, most / 2, most, most]), rng.u8(..4));
        let mut draw = |_| {
            let is_hot = rng.u8(..4) < hot_share && hot_share > 1;
            let cell = |column: &KeyColumn| {
                column.pool[if is_hot { 0 } else { rng.usize(..column.pool.len()) }].clone()
            };
            Row { key: key.iter().map(cell).collect(), cells: vec![Vec::new(); names.len()] }
        };
        let mut rows: Vec<Row> = (0..count).map(&mut draw).collect();
        if rng.u8(..4) == 0 {
            rows.sort_by_cached_key(Row::rank);
        }
        let is_ragged = rng.u8(..3) == 0;
        for (number, Row { key, cells }) in rows.iter_mut().enumerate() {
            for (cell, &at) in key.iter().zip(&key_columns) {
                let needs_quotes = cell.text.iter().any(|byte| b",\"\n".contains(byte));
                let is_quoted = *is_csv && (needs_quotes || !cell.is_null() && rng.u8(..9) == 0);
                cells[at] = if is_quoted { quote(&cell.text) } else { cell.text.clone() };
            }
            cells[id_column] = format!("{side}{number}").into();
            cells[names.len() - 1] =
                vec![b'x'; if rng.u8(..80) == 0 { 1500 } else { rng.usize(..9) }];
            cells.pop_if(|_| is_ragged && number > 0 && rng.u8(..5) == 0);
        }
        Table { names, key_columns, id_column, rows }
    }

    pub fn line(&self, cells: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
        let separator = if self.is_csv { b',' } else { b'\t' };
        [cells.into_iter().collect::<Vec<_>>().join(&separator), vec![b'\n']].concat()
    }

    /// The header line of `names`, or nothing in a case without headers.
    pub fn header(&self, names: impl IntoIterator<Item = String>) -> Vec<u8> {
        if self.has_header { self.line(names.into_iter().map(Vec::from)) } else { Vec::new() }
    }

    /// How a flag refers to a column.
    pub fn refer(&self, names: &[String], column: usize) -> String {
        if self.has_header { names[column].clone() } else { (column + 1).to_string() }
    }

    pub fn key_flag(&self, table: &Table) -> String {
        let spec = |(column, &at): (&KeyColumn, _)| self.refer(&table.names, at) + &column.suffix();
        self.key.iter().zip(&table.key_columns).map(spec).collect::<Vec<_>>().join(",")
    }

    pub fn format_flags(&self) -> &'static str {
        match (self.is_csv, self.has_header) {
            (true, true) => "--format csv -d ,",
            (true, false) => "--format csv -d , --no-header",
            (false, _) => "",
        }
    }

    /// Puts `table` at `name`, with some blank lines.
    pub fn save(&mut self, name: &str, table: &Table) {
        let mut lines: Vec<_> = table.rows.iter().map(|row| self.line(row.cells.clone())).collect();
        for _ in 0..self.rng.usize(..3) {
            lines.insert(self.rng.usize(..=lines.len()), b"\n".into());
        }
        self.save_lines(name, &self.header(table.names.clone()), &lines);
    }

    /// Makes `name` a file, a pipe, or a directory of files of which some are compressed or empty.
    pub fn save_lines(&mut self, name: &str, header: &[u8], lines: &[Vec<u8>]) {
        let Self { rng, scratch, .. } = self;
        let contents = |rng: &mut Rng, lines: &[Vec<u8>]| {
            let mut text = [header, &lines.concat()].concat();
            text.pop_if(|_| lines.last().is_some_and(|last| last.len() > 1) && rng.u8(..4) == 0);
            if rng.u8(..5) > 0 {
                return text;
            }
            let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
            gzip.write_all(&text).and_then(|()| gzip.finish()).unwrap()
        };
        match rng.u8(..4) {
            0 => {
                let (path, text) = (scratch.path(name), contents(rng, lines));
                rustix::fs::mkfifoat(rustix::fs::CWD, &path, 0o600.into()).unwrap();
                std::thread::spawn(move || std::fs::write(path, text));
            }
            1 => {
                let mut ends: Vec<_> =
                    (0..pick(rng, &[1, 4, 40])).map(|_| rng.usize(..=lines.len())).collect();
                ends.extend([0, lines.len()]);
                ends.sort();
                for (nth, ends) in ends.windows(2).enumerate() {
                    let text = contents(rng, &lines[ends[0]..ends[1]]);
                    scratch.write(&format!("{name}/{nth:02}"), text);
                }
            }
            _ => _ = scratch.write(name, contents(rng, lines)),
        }
    }
}

fn quote(text: &[u8]) -> Vec<u8> {
    let doubled = text.split(|&byte| byte == b'"').collect::<Vec<_>>().join(&b"\"\""[..]);
    [b"\"", &doubled[..], b"\""].concat()
}
