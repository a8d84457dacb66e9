//! The rows that two inputs do not hold equally often.

use super::keys::{self, KeyEncoder};
use super::lower::{Lowering, Request};
use super::operator::{Build, Explained, Operator};
use super::output_types::with_zones;
use super::pipeline::Pipeline;
use super::rows::{Encoding, RowEncoder};
use super::typed_difference::{COMPARED, CommonSpelling, write_compared};
use crate::batch::members;
use crate::expr::{Batch, Expr};
use crate::format::text::{Dialect, Line, NULL, Scan, Variant};
use crate::key::Field;
use crate::live::{Consolidator, GroupView, Retention};
use crate::memory::free_if_long;
use crate::plan::Difference;
use crate::{
    Error, Group, KeyLayout, Keyed, Partition, Record, Result, RowStream, RowWriter, copy,
};

/// A record's key is the row's keys and then its line, which is stored nowhere else.
struct DifferenceOperator {
    inputs: Vec<(Pipeline, KeyEncoder, RowEncoder, Option<Canon>)>,
    layout: KeyLayout,
    partition: Option<Partition>,
    dialect: Dialect,
    /// The output's dialect, if the lines are compared in another.
    converted_to: Option<Dialect>,
    retentions: Option<Vec<Retention>>,
    line: String,
}

impl Lowering<'_> {
    /// The `request` must be for both attributes of the `difference`.
    pub(super) fn difference(
        &self,
        difference: &Difference,
        request: &Request,
    ) -> Result<Box<dyn Operator>> {
        if request.columns != difference.attributes.map(Expr::from) {
            return Err(Error::Usage(
                "the result of a diff can only be written out, and cannot be the input of another \
                 step; write it to a file first"
                    .into(),
            ));
        }
        if let Some(comparison) = &difference.cells {
            return self.cell_difference(difference, comparison, request);
        }
        let (keys, spellings) = (&difference.inputs[0].1, CommonSpelling::of(difference));
        let line_dialect = if spellings.is_some() { COMPARED } else { self.output.dialect() };
        let mut scans = difference.inputs.iter().flat_map(|input| input.0.scans());
        // A cell that a row lacks is empty under a header, and null under a schema.
        let has_header = scans.any(|scan| scan.input.header().is_some());
        let filler = if has_header && spellings.is_none() {
            line_dialect.padding()
        } else {
            line_dialect.null()
        };
        let encoding = Encoding { dialect: line_dialect, ..self.encoding(request) };
        let layout = match keys.is_empty() {
            true => KeyLayout::group_by([Field::TEXT]),
            false => keys::layout(keys, &[], &self.notation).order_by([Field::TEXT]),
        };
        let input = |side: usize| {
            let (plan, keys, columns) = &difference.inputs[side];
            let spelling = spellings.as_ref().map(|spellings| spellings[side].clone());
            let columns = &with_zones(plan, columns);
            let needed = columns
                .iter()
                .chain(keys.iter().map(|key| &key.expr))
                .flat_map(Expr::attributes)
                .collect();
            let mut pipeline = self.pipeline(plan, needed, request.below(false))?;
            let keys = KeyEncoder::new(keys, false, &mut pipeline)?;
            let line = RowEncoder::new(columns, &encoding, &mut pipeline)?;
            let canon = Canon::new(line_dialect, difference.width, filler, spelling);
            Ok((pipeline.finish(), keys, line, canon))
        };
        let by = if keys.is_empty() { "whole line".into() } else { self.names.keys(keys) };
        Ok(Box::new(DifferenceOperator {
            inputs: (0..2).map(input).collect::<Result<_>>()?,
            layout,
            partition: self.partition(request),
            dialect: request.dialect,
            converted_to: Some(self.output.dialect()).filter(|&own| own != line_dialect),
            retentions: self.retentions(&difference.inputs.each_ref().map(|input| &input.0)),
            line: format!(
                "Sort both inputs by {by}, and keep the rows that one has more often than the other"
            ),
        }))
    }
}

impl DifferenceOperator {
    fn keyed<'scope>(
        &self,
        input: &(Pipeline, KeyEncoder, RowEncoder, Option<Canon>),
        build: &Build<'_, 'scope>,
    ) -> Result<Keyed<'scope>> {
        let ((rows, mut runner), mut keys, mut encoder) =
            (input.0.start(build)?, input.1.clone(), input.2.clone());
        let (mut canon, has_keys) = (input.3.clone(), keys.len() > 0);
        Ok(Keyed::new(
            rows,
            Box::new(move |rows, scan, emitter, mut overflow, reject| {
                runner.run(rows, scan, reject, |batch: &Batch<'_>| {
                    keys.prepare(batch);
                    encoder.prepare(batch);
                    for at in members(batch.live()) {
                        overflow.make_room(emitter, batch.position(at))?;
                        let made = emitter.try_emit(
                            #[inline(always)]
                            |_, out| {
                                let start = out.len();
                                keys.append(batch, at, out)?;
                                let line = out.len();
                                encoder.append(batch, at, out)?;
                                canon.iter_mut().try_for_each(|canon| canon.respell(line, out))?;
                                Ok(Some((
                                    if has_keys { line } else { out.len() } - start,
                                    out.len() - start,
                                )))
                            },
                        );
                        made.unwrap_or_else(|error| batch.reject(at, error));
                    }
                    Ok(())
                })
            }),
        ))
    }
}

impl Operator for DifferenceOperator {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        let inputs =
            self.inputs.iter().map(|input| self.keyed(input, build)).collect::<Result<Vec<_>>>()?;
        let (mut consolidator, has_keys) =
            (Consolidator::new(build.graph.spool()), !self.layout.is_bare());
        let exchange = build.exchange(inputs, &self.layout, self.partition.as_ref());
        let line_of =
            move |record: &Record<'_>| if has_keys { record.group_key().len() } else { 0 };
        if let Some(dialect) = self.converted_to {
            consolidator.convert_with(converter(dialect));
        }
        let mut reduce = move |group: &mut Group<'_, '_>, out: &mut RowWriter<'_>| {
            consolidator.reduce(group, |record| &record.key()[line_of(&record)..], out)
        };
        if let Some(retentions) = &self.retentions {
            let view = GroupView { key_fields: vec![None; 2], streamed_past: None };
            return exchange.stage(retentions.clone()).reduce(view, reduce);
        }
        Ok(exchange.arrange().shown_as("comparing").reduce_streaming(
            self.dialect,
            #[inline(always)]
            move |group, out| reduce(group, out),
        ))
    }

    fn explain(&self) -> Explained {
        Explained::new(&self.line, self.inputs.iter().map(|input| input.0.explained.clone()))
    }
}

/// Appends a line that was [compared](COMPARED), for an output in `dialect`.
fn converter(dialect: Dialect) -> impl FnMut(&[u8], &mut Vec<u8>) -> Result<()> {
    move |line, out| {
        let line = Line::from((line.to_vec(), COMPARED));
        dialect
            .push_each(line.row().cells(), out, |cell, out| write_compared(cell, dialect, out))?;
        out.extend(dialect.variant.has(Variant::TERMINATED).then_some(dialect.separator));
        Ok(())
    }
}

/// Gives all lines that have the same cells one spelling.
#[derive(Clone)]
struct Canon {
    dialect: Dialect,
    /// That of the header or the schema, up to which a missing cell is the `filler`.
    width: Option<usize>,
    filler: &'static [u8],
    /// If an input has types, and this one's cells may need another spelling.
    spelling: Option<CommonSpelling>,
    scan: Scan,
    scanned: Vec<u8>,
}

impl Canon {
    /// `None` where cells have but one spelling anyway.
    fn new(
        dialect: Dialect,
        width: Option<usize>,
        filler: &'static [u8],
        spelling: Option<CommonSpelling>,
    ) -> Option<Self> {
        let spelling = spelling.filter(|spelling| !spelling.changes_nothing());
        let (scan, scanned) = Default::default();
        (dialect.quoted || !dialect.variant.is_plain() || width.is_some()).then_some(Self {
            dialect,
            width,
            filler,
            spelling,
            scan,
            scanned,
        })
    }

    /// Gives the line at `start` of `out` no needless quotes or escapes, and makes it as wide as the header.
    #[inline]
    fn respell(&mut self, start: usize, out: &mut Vec<u8>) -> Result<()> {
        let (dialect, line) = (self.dialect, &out[start..]);
        let is_plain = dialect.variant.is_plain()
            && self.spelling.is_none()
            && (!dialect.quoted || memchr::memchr2(b'"', b'\r', line).is_none());
        let mut cells = match self.width {
            _ if !is_plain => self.requote(start, out)?,
            Some(_) => memchr::memchr_iter(dialect.separator, line).count() + 1,
            None => 0,
        };
        let width = self.width.unwrap_or(cells);
        while cells > width
            && out.len() > start
            && out.pop_if(|last| *last == dialect.separator).is_some()
        {
            cells -= 1;
        }
        for _ in cells..width {
            dialect.push_separator(out);
            out.extend_from_slice(self.filler);
        }
        if dialect.variant.has(Variant::TERMINATED) {
            out.push(dialect.separator);
        }
        dialect.keep_row_visible(start, out);
        Ok(())
    }

    /// Spells the cells of the line anew, and returns how many there are.
    fn requote(&mut self, start: usize, out: &mut Vec<u8>) -> Result<usize> {
        let Self { dialect, spelling, scan, scanned, .. } = self;
        scanned.clear();
        scanned.extend(out.drain(start..));
        scanned.push(b'\n');
        scan.run(scanned, *dialect).map_err(Error::custom)?;
        let row = scan.rows(scanned).next().expect("a line is a row");
        dialect.push_each(row.cells().enumerate(), out, |(column, cell), out| {
            let text = match spelling {
                // Empty cells past the last column are dropped later.
                Some(spelling) if self.width.is_none_or(|width| column < width) => {
                    spelling.text(column, cell)
                }
                _ => Some(cell.text()),
            };
            let Some(text) = text else {
                out.extend_from_slice(NULL);
                return Ok(());
            };
            // In a container, quotes tell the string `\N` from NULL.
            if cell.raw() == NULL
                || (dialect.hive && *text == *NULL)
                || !dialect.push_cell(&text, out)
            {
                copy::append(out, cell.raw());
            }
            Ok::<_, Error>(())
        })?;
        let width = row.width();
        free_if_long(scanned);
        if scanned.is_empty() {
            *scan = Scan::default();
        }
        Ok(width)
    }
}
