//! Sorting, with each group's first rows and a limit. A union is a sort by no key.

use super::lower::{Lowering, Request};
use super::mapper::Mapper;
use super::operator::{Build, Explained, Operator};
use super::pipeline::Pipeline;
use super::rows::RowEncoder;
use crate::batch::BATCH;
use crate::cpu::with_bit_instructions;
use crate::dataflow::write_values;
use crate::expr::{Attribute, DataType, Expr};
use crate::format::text::Dialect;
use crate::key::print::write_integer;
use crate::key::{Field, KeyType, SHORT_INTEGERS, write_integer_lines};
use crate::live::{Changes, GroupView, Retention, WindowBounds};
use crate::plan::{Plan, Sort, SortKey, Union};
use crate::shuffle::{Cursor, Record};
use crate::{Exchange, Group, KeyLayout, Partition, Result, RowStream, RowWriter};

pub(super) struct SortOperator {
    pub inputs: Vec<(Pipeline, Mapper)>,
    pub layout: KeyLayout,
    pub partition: Option<Partition>,
    pub dialect: Dialect,
    pub selection: KeptRows,
    /// Whether its input's first rows are a fair sample of the keys.
    pub is_sampled_early: bool,
    /// Whether the rows are whole lines by which they are sorted, and so a blank one stays blank.
    pub keeps_blank_lines: bool,
    /// In a live plan, what it keeps of each input.
    pub retentions: Option<Vec<Retention>>,
    pub line: String,
}

/// Which of the sorted rows are kept.
#[derive(Clone, Copy, Default)]
pub(super) struct KeptRows {
    first: Option<usize>,
    offset: usize,
    limit: Option<usize>,
}

impl KeptRows {
    /// Writes what is kept of `group`, and counts that off.
    #[inline(always)]
    fn take(&mut self, group: &mut Group<'_, '_>, out: &mut RowWriter<'_>) -> Result<()> {
        for _ in 0..self.first.unwrap_or(usize::MAX) {
            let Some(record) = group.next_record()?.filter(|_| self.limit != Some(0)) else {
                break;
            };
            if self.offset > 0 {
                self.offset -= 1;
                continue;
            }
            out.value(record);
            out.end_row();
            self.limit = self.limit.map(|limit| limit - 1);
        }
        Ok(())
    }

    /// Whether it counts rows across groups, which one worker must then do.
    fn is_global(self) -> bool {
        self.limit.is_some() || self.offset > 0
    }
}

impl Lowering<'_> {
    pub(super) fn sort(&self, sort: &Sort, request: &Request) -> Result<Box<dyn Operator>> {
        let selection = KeptRows { first: sort.first, offset: sort.offset, limit: sort.limit };
        // The best few can be told before the exchange only where each record's key stands by itself.
        if selection.is_global()
            && sort.first.is_some_and(|first| first != 1 || !sort.order_by.is_empty())
        {
            let groups = Plan::Sort(Box::new(Sort { offset: 0, limit: None, ..sort.clone() }));
            return self.sort(
                &Sort { offset: sort.offset, limit: sort.limit, ..Sort::new(groups, Vec::new()) },
                request,
            );
        }
        let keys = [&sort.keys[..], &sort.order_by].concat();
        let needed = request.with_exprs(keys.iter().map(|key| &key.expr));
        let mut pipeline = self.pipeline(
            &sort.input,
            needed,
            request.below(sort.needs_input_order(request.position.is_ordered)),
        )?;
        let layout = self.layout(&sort.keys, &sort.order_by);
        let mut retentions = self.retentions(&[&sort.input]);
        let first = sort.first.or(sort.limit.map(|limit| limit.saturating_add(sort.offset)));
        retentions.iter_mut().flatten().for_each(|own| own.first = first);
        let value = RowEncoder::new(&request.columns, &self.encoding(request), &mut pipeline)?;
        let mut mapper = Mapper::new(&keys, &layout, vec![value], &mut pipeline)?;
        let is_line = |expr: &Expr| {
            expr.as_attribute().is_some_and(|attribute| attribute.index == Attribute::LINE)
        };
        // A file of numbers is sorted as keys alone, which take half the memory.
        if let ([key], [column]) = (&keys[..], &request.columns[..])
            && key.field.kind == KeyType::Num
            && sort.keeps_all()
            && sort.order_by.is_empty()
            && !self.is_live
            && request.dialect != Dialect::PACKED
            && request.dialect.holds_integers_bare()
        {
            mapper.omits_integers = match key.expr.data_type {
                DataType::Number => *column == key.expr,
                DataType::Cell => is_line(column) && pipeline.text_column(&key.expr).is_some(),
                _ => false,
            };
        }
        Ok(self.divided_among_parts(SortOperator {
            inputs: vec![(pipeline.finish(), mapper)],
            layout,
            partition: self
                .partition(request)
                .map(|partition| if selection.is_global() { Partition::Range } else { partition }),
            dialect: request.dialect,
            selection,
            is_sampled_early: false,
            keeps_blank_lines: request.columns.iter().any(is_line)
                && keys.iter().any(|key| is_line(&key.expr)),
            retentions,
            line: self.describe_sort(sort),
        }))
    }

    pub(super) fn union(&self, union: &Union, request: &Request) -> Result<Box<dyn Operator>> {
        let layout = KeyLayout::default();
        let input = |(plan, exprs): &(Plan, Vec<Expr>)| {
            let own = |attribute: Attribute| Some(exprs[attribute.index as usize].clone());
            let request = Request {
                columns: request.columns.iter().map(|column| column.substitute(&own)).collect(),
                ..request.clone()
            };
            let mut pipeline = self.pipeline(
                plan,
                request.with_exprs([]),
                request.below(request.position.is_ordered),
            )?;
            let value = RowEncoder::new(&request.columns, &self.encoding(&request), &mut pipeline)?;
            let mapper = Mapper::new(&[], &layout, vec![value], &mut pipeline)?;
            Ok((pipeline.finish(), mapper))
        };
        Ok(self.divided_among_parts(SortOperator {
            inputs: union.inputs.iter().map(input).collect::<Result<_>>()?,
            layout,
            partition: self.partition(request),
            dialect: request.dialect,
            selection: KeptRows::default(),
            is_sampled_early: false,
            keeps_blank_lines: false,
            retentions: self.live.as_ref().map(|live| {
                let passing = |(plan, _): &_| Retention { is_kept: false, ..live.retention(plan) };
                union.inputs.iter().map(passing).collect()
            }),
            line: "Union: the rows of each input in turn".into(),
        }))
    }

    /// Rows with no key are one group, which one part would get. If `sort` writes such rows to several
    /// parts, this gives each part a run of them.
    fn divided_among_parts(&self, mut sort: SortOperator) -> Box<dyn Operator> {
        let keeps_all = sort.selection.first.is_none() && !sort.selection.is_global();
        let writes_parts = sort.partition.is_some() && self.output.parts() > 1;
        if sort.layout.fields().is_empty() && keeps_all && writes_parts && !self.is_live {
            sort.inputs.iter_mut().enumerate().for_each(|(at, input)| input.1.key_by_place(at));
            (sort.layout, sort.partition) =
                (KeyLayout::group_by([Field::TEXT]), Some(Partition::Range));
        }
        Box::new(sort)
    }

    fn describe_sort(&self, sort: &Sort) -> String {
        let list = |keys: &[SortKey]| self.names.keys(keys);
        let mut line = match (&sort.keys[..], &sort.order_by[..]) {
            ([], []) => "Take rows in their order".into(),
            (keys, []) | ([], keys) => format!("Sort by {}", list(keys)),
            (keys, order_by) => {
                format!("Group by {}, and sort each group by {}", list(keys), list(order_by))
            }
        };
        let rows = |count: usize| if count == 1 { "row".into() } else { format!("{count} rows") };
        line.extend(
            sort.first.map(|first| format!("; keep the first {} of each key", rows(first))),
        );
        line.extend((sort.offset > 0).then(|| format!("; skip {}", sort.offset)));
        line.extend(sort.limit.map(|limit| format!("; keep the first {} in all", rows(limit))));
        line
    }
}

impl SortOperator {
    fn changed_rows<'scope>(
        &self,
        retentions: Vec<Retention>,
        build: &Build<'_, 'scope>,
    ) -> Result<RowStream<'scope>> {
        let inputs = self.inputs.iter().map(|(pipeline, mapper)| mapper.keyed(pipeline, build));
        let exchange = build.exchange(inputs.collect::<Result<Vec<_>>>()?, &self.layout, None);
        let selection = self.selection;
        if selection.first.is_none() && !selection.is_global() {
            return exchange.ungrouped_stage(retentions).pass_on();
        }
        // A live plan's limit is of one group, so each version of that is counted off anew.
        let view = GroupView::of(&self.layout, 1);
        exchange.stage(retentions).reduce(view, move |group, out| { selection }.take(group, out))
    }

    fn exchange<'scope>(
        &self,
        build: &Build<'_, 'scope>,
        partition: Option<&Partition>,
    ) -> Result<Exchange<'scope>> {
        let KeptRows { first, offset, limit } = self.selection;
        let keyed = |(pipeline, mapper): &(Pipeline, Mapper)| {
            let count = limit.map_or(usize::MAX, |limit| limit.saturating_add(offset));
            let keyed = match limit.is_some() && self.layout.fields().is_empty() {
                true => mapper.keyed_first(count, pipeline, build)?,
                false => mapper.keyed(pipeline, build)?,
            };
            Ok(match self.selection.is_global() {
                true => keyed.top(count, first.is_some()),
                false => keyed.first(first.unwrap_or(usize::MAX)),
            })
        };
        let inputs = self.inputs.iter().map(keyed).collect::<Result<Vec<_>>>()?;
        Ok(build.exchange(inputs, &self.layout, partition).sampled_early(self.is_sampled_early))
    }
}

/// The key of `record`, which is one `field`, if that is an integer and stands for the value too.
#[inline(always)]
fn omitted_integer(field: Field, record: Record<'_>) -> Option<i64> {
    if record.padded_value().len() > 0 { None } else { field.decode_int(record.key()) }
}

/// As [`write_values`], where a record with no value stands for the digits of its key, which is one `field`.
fn write_values_or_keys(
    field: Field,
    cursor: &mut Cursor<'_>,
    out: &mut RowWriter<'_>,
) -> Result<()> {
    cursor.for_each_buffer(|buffer, mut next| {
        while next < buffer.len() {
            let Some(integer) = omitted_integer(field, buffer.record(next)) else {
                let others = buffer
                    .records_from(next)
                    .take_while(|&own| omitted_integer(field, own).is_none());
                with_bit_instructions(
                    #[inline(always)]
                    || out.value_lines(others.inspect(|_| next += 1)),
                );
                continue;
            };
            let text = out.next_cell();
            if integer.unsigned_abs() < SHORT_INTEGERS {
                let mut words = [u64::MAX; BATCH];
                for (word, index) in words.iter_mut().zip(next..buffer.len()) {
                    let record = buffer.record(index);
                    if record.padded_value().len() > 0 {
                        break;
                    }
                    *word = record.padded_key().word();
                }
                next += write_integer_lines(&words, field.descending, text);
                text.pop();
            } else {
                write_integer(integer, text);
                next += 1;
            }
            out.end_row();
        }
        Ok(())
    })
}

impl Operator for SortOperator {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        if let Some(retentions) = &self.retentions {
            return self.changed_rows(retentions.clone(), build);
        }
        let (mut selection, keeps_blank_lines) = (self.selection, self.keeps_blank_lines);
        let omits_integers = self.inputs.iter().any(|input| input.1.omits_integers);
        let number = omits_integers.then(|| self.layout.fields()[0]);
        let keeps_all = selection.first.is_none() && !selection.is_global();
        let exchange = self.exchange(build, self.partition.as_ref())?;
        let exchange = exchange.cutting_hot_keys(keeps_all && self.inputs.len() == 1);
        let sorted = exchange.arrange().shown_as("sorting");
        Ok(sorted.walk("Sort", self.dialect, move |cursor, out| {
            if keeps_blank_lines {
                out.keep_blank_lines();
            }
            if let Some(field) = number {
                return write_values_or_keys(field, cursor, out);
            }
            if keeps_all {
                return write_values(cursor, out);
            }
            cursor.for_each_group(
                #[inline(always)]
                |group| selection.take(group, out),
            )
        }))
    }

    fn changes<'scope>(
        &self,
        build: &Build<'_, 'scope>,
        windows: &[WindowBounds],
    ) -> Result<Changes<'scope>> {
        let mut selection = self.selection;
        let windows: Vec<_> = windows
            .iter()
            .map(|window| selection.first.map_or(*window, |first| window.first(first)))
            .collect();
        Ok(self
            .exchange(build, None)?
            .keep(&windows)?
            .reduce_streaming(self.dialect, move |group, out| selection.take(group, out)))
    }

    fn explain(&self) -> Explained {
        Explained::new(&self.line, self.inputs.iter().map(|input| input.0.explained.clone()))
    }
}
