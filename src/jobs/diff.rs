//! `bykey diff`.

use std::path::PathBuf;

use super::columns::Selection;
use super::common::{KeyColumns, fields};
use super::{Files, Partitioning, Scheme};
use crate::format::text::{Dialect, NULL, Scan};
use crate::key::{Column, Field, KeySpec};
use crate::live::{Consolidator, changed_line, counted};
use crate::memory::free_if_long;
use crate::{Error, Input, Job, KeyLayout, Result, copy};

/// Write the rows that two inputs do not hold equally often, each behind a signed count
#[derive(Clone, Default, clap::Args)]
#[command(before_help = "Examples:
  bykey diff monday.tsv tuesday.tsv
  bykey diff old.csv new.csv -k id       # a changed row is -1 and then +1, side by side")]
pub struct Diff {
    /// A file, directory, quoted glob or pipe, or - for standard input
    pub old: PathBuf,

    /// Likewise
    pub new: PathBuf,

    /// The order of the changes: COLUMN[:text|nocase|natural|num|time][:desc] [default: the whole line]
    #[arg(short, long = "key", value_name = "KEY", value_delimiter = ',')]
    pub keys: Vec<KeySpec>,

    /// Formats and the output.
    #[command(flatten)]
    pub files: Files,

    /// Parts.
    #[command(flatten)]
    pub partitioning: Partitioning,
}

impl Diff {
    /// Runs it in `job`.
    pub fn run(self, job: &Job) -> Result<()> {
        let Self { old, new, keys, mut files, partitioning } = self;
        let partition = partitioning.resolve(Scheme::Range, &mut files.write)?;
        if old == new && old == std::path::Path::new("-") {
            return Err(Error::Usage("only one input can be standard input".into()));
        }
        let needs = files.needs(&keys);
        let [old, new] =
            job.inputs([(&[old], &files.read, &needs), (&[new], &files.read, &needs)])?;
        let selections =
            [Selection::new(&files.select, &old)?, aligned(&files.select, &old, &new)?];
        let columns = [KeyColumns::new(&keys, &old)?, KeyColumns::new(&keys, &new)?];
        let (like, selection) =
            if old.width().is_some() { (&old, &selections[0]) } else { (&new, &selections[1]) };
        let output = files.output(job, &counted(&selection.shape(like)))?;
        let width = like.header().and(like.width()).filter(|_| files.select.is_empty());
        let layout = change_layout(fields(&keys)).notation(old.notation());

        let has_keys = !keys.is_empty();

        job.dataflow(move |graph| {
            let sides = [&old, &new].into_iter().zip(&selections).zip(columns.clone()).map(
                |((input, selection), columns)| {
                    let mut speller = selection.speller(output.dialect());
                    let mut canon = Canon::new(output.dialect(), width);
                    graph.source(input).key(move |row, out| {
                        speller.with_line(row, |line| {
                            let line =
                                canon.as_mut().map_or(Ok(line), |canon| canon.respell(line))?;
                            let mut record = out.record();
                            columns.add(row, &mut record)?;
                            if has_keys {
                                // The key's last field needs no encoding, and holds the only copy.
                                record.encoded_order(|key| copy::append(key, line));
                                return record.value(b"");
                            }
                            record.cell(line.into())?;
                            record.value(line)
                        })?;
                        canon.iter_mut().for_each(|canon| free_if_long(&mut canon.line));
                        Ok(())
                    })
                },
            );
            let groups = graph
                .exchange(sides, layout.clone())
                .partition(partition.clone(), &output)
                .arrange();
            let mut consolidator = Consolidator::new(graph.spool());
            groups
                .reduce_streaming(output.dialect(), move |group, out| {
                    if has_keys {
                        consolidator.reduce(group, changed_line, out)
                    } else {
                        consolidator.reduce(group, |record| record.value(), out)
                    }
                })
                .sink(&output);
            Ok(())
        })?;
        Ok(())
    }
}

/// Gives all lines that have the same cells one spelling.
struct Canon {
    dialect: Dialect,
    /// The header's, up to which a missing cell is an empty one.
    width: Option<usize>,
    scan: Scan,
    scanned: Vec<u8>,
    line: Vec<u8>,
}

impl Canon {
    /// `None` where cells have but one spelling anyway.
    fn new(dialect: Dialect, width: Option<usize>) -> Option<Self> {
        let (scan, scanned, line) = Default::default();
        (dialect.quoted || width.is_some()).then_some(Self { dialect, width, scan, scanned, line })
    }

    /// `line` with no needless quotes, and as wide as the header.
    fn respell<'a>(&'a mut self, line: &'a [u8]) -> Result<&'a [u8]> {
        let separator = self.dialect.separator;
        self.line.clear();
        let mut cells = if self.dialect.quoted && memchr::memchr2(b'"', b'\r', line).is_some() {
            self.requote(line)?
        } else {
            let count = || memchr::memchr_iter(separator, line).count() + 1;
            let Some(cells) = self.width.map(|_| count()).filter(|&n| Some(n) != self.width) else {
                return Ok(line);
            };
            self.line.extend_from_slice(line);
            cells
        };
        let width = self.width.unwrap_or(cells);
        while cells > width && self.line.pop_if(|last| *last == separator).is_some() {
            cells -= 1;
        }
        self.line.extend(std::iter::repeat_n(separator, width.saturating_sub(cells)));
        Ok(if self.line.is_empty() && self.dialect.quoted { b"\"\"" } else { &self.line })
    }

    /// Spells the cells of `line` anew, and returns how many there are.
    fn requote(&mut self, line: &[u8]) -> Result<usize> {
        let Self { dialect, scan, scanned, line: out, .. } = self;
        scanned.clear();
        scanned.extend_from_slice(line);
        scanned.push(b'\n');
        scan.run(scanned, *dialect).map_err(Error::custom)?;
        let row = scan.rows(scanned).next().expect("a line is a row");
        for cell in row.cells() {
            let text = cell.text();
            // In a container, quotes tell the string `\N` from NULL.
            if dialect.hive && *text == *NULL {
                out.extend_from_slice(cell.raw());
            } else {
                assert!(dialect.push_cell(&text, out), "quotes hold any cell");
            }
            out.push(dialect.separator);
        }
        out.pop();
        let width = row.width();
        free_if_long(scanned);
        if scanned.is_empty() {
            *scan = Scan::default();
        }
        Ok(width)
    }
}

/// The selection of `new` that has its columns in the order of `old`'s.
fn aligned(select: &[Column], old: &Input, new: &Input) -> Result<Selection> {
    let (Some(wanted), Some(found), true) = (old.names(), new.names(), select.is_empty()) else {
        return Selection::new(select, new);
    };
    let order = wanted
        .alignment(found)
        .map_err(|problem| Error::input(new.name(), format!("{problem} in {}", old.name())))?;
    Ok(Selection::of(order.unwrap_or_default()))
}

/// The key of records whose last field is their line: `fields` and then the line, or the line alone.
fn change_layout(fields: impl Iterator<Item = Field>) -> KeyLayout {
    let fields: Vec<Field> = fields.collect();
    if fields.is_empty() {
        KeyLayout::group_by([Field::TEXT])
    } else {
        KeyLayout::group_by(fields).order_by([Field::TEXT])
    }
}
