//! `bykey diff`.

use std::path::PathBuf;

use super::columns::Selection;
use super::common::{KeyColumns, fields};
use super::{Files, Partitioning, Scheme};
use crate::format::text::Line;
use crate::key::{Column, Field, KeySpec};
use crate::{Error, Group, Input, Job, KeyLayout, Result, RowWriter, Shape, Spool};

/// The header of the column of counts.
const COUNT_NAME: &[u8] = b"diff";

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

    /// The order of the changes: COLUMN[:text|nocase|num|time][:desc] [default: the whole line]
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
        let (old, new) =
            (job.input(&[old], &files.read, &needs)?, job.input(&[new], &files.read, &needs)?);
        let selections =
            [Selection::new(&files.select, &old)?, aligned(&files.select, &old, &new)?];
        let columns = [KeyColumns::new(&keys, &old)?, KeyColumns::new(&keys, &new)?];
        let (like, selection) =
            if old.width().is_some() { (&old, &selections[0]) } else { (&new, &selections[1]) };
        let output = files.output(job, &counted(&selection.shape(like)))?;
        let layout = change_layout(fields(&keys)).notation(old.notation());

        job.dataflow(move |graph| {
            let sides = [&old, &new].into_iter().zip(&selections).zip(columns.clone()).map(
                |((input, selection), columns)| {
                    let mut speller = selection.speller(output.dialect());
                    graph.source(input).key(move |row, out| {
                        let (mut record, line) = (out.record(), speller.line(row)?);
                        columns.add(row, &mut record)?;
                        record.cell(line.into())?;
                        record.value(line)
                    })
                },
            );
            let groups = graph
                .exchange(sides, layout.clone())
                .partition(partition.clone(), &output)
                .arrange();
            let mut changes = Changes::new(graph.spool());
            groups
                .reduce(output.dialect(), move |group, out| changes.reduce(group, out))
                .sink(&output);
            Ok(())
        })?;
        Ok(())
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
pub(super) fn change_layout(fields: impl Iterator<Item = Field>) -> KeyLayout {
    let fields: Vec<Field> = fields.collect();
    if fields.is_empty() {
        KeyLayout::group_by([Field::TEXT])
    } else {
        KeyLayout::group_by(fields).order_by([Field::TEXT])
    }
}

/// The shape of rows of `shape` behind their counts.
pub(super) fn counted(shape: &Shape) -> Shape {
    shape.with_first_column(|header| {
        let row = header.row();
        Line::from(([COUNT_NAME, &[row.dialect().separator], row.bytes()].concat(), row.dialect()))
    })
}

/// Writes a key's changes, from its lines in order, tagged 0 if they are old and 1 if they are new.
pub(super) struct Changes {
    line: Vec<u8>,
    /// The added lines, each behind its count, while the removed ones go first.
    added: Spool,
}

impl Changes {
    pub fn new(added: Spool) -> Self {
        Self { line: Vec::new(), added }
    }

    #[inline(always)]
    pub fn reduce(&mut self, group: &mut Group<'_, '_>, out: &mut RowWriter<'_>) -> Result<()> {
        let mut count = 0;
        while let Some(record) = group.next_record()? {
            if count == 0 || record.value() != self.line {
                self.settle(std::mem::take(&mut count), out)?;
                self.line.clear();
                self.line.extend_from_slice(record.value());
            }
            count += if record.tag() == 0 { -1 } else { 1 };
        }
        self.settle(count, out)?;
        self.added.for_each(|entry| {
            let (line, count) = entry.split_last_chunk().expect("it ends in its count");
            write_change(i64::from_ne_bytes(*count), line, out)
        })?;
        self.added.clear();
        Ok(())
    }

    #[inline(always)]
    fn settle(&mut self, count: i64, out: &mut RowWriter<'_>) -> Result<()> {
        match count {
            0 => Ok(()),
            ..0 => write_change(count, &self.line, out),
            _ => {
                self.line.extend_from_slice(&count.to_ne_bytes());
                self.added.push(&self.line)
            }
        }
    }
}

fn write_change(count: i64, line: &[u8], out: &mut RowWriter<'_>) -> Result<()> {
    let (mut digits, mut signed) = (itoa::Buffer::new(), [if count < 0 { b'-' } else { b'+' }; 21]);
    let digits = digits.format(count.unsigned_abs()).as_bytes();
    signed[1..=digits.len()].copy_from_slice(digits);
    out.cell(&signed[..=digits.len()])?;
    out.line(line);
    Ok(())
}
