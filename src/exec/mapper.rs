//! The mapper of every exchange that passes rows on: it makes a record of each row of a batch.

use std::ops::Range;

use super::batch_rows::BatchRows;
use super::keys::KeyEncoder;
use super::operator::Build;
use super::pipeline::{Pipeline, PipelineBuilder, Runner};
use super::rows::RowEncoder;
use crate::batch::{Places, Subset, members, subset};
use crate::cpu::with_bit_instructions;
use crate::dataflow::{MapChunk, Overflow};
use crate::expr::Batch;
use crate::key::{Codes, Field};
use crate::plan::SortKey;
use crate::shuffle::{BatchKeys, PADDING, Padded};
use crate::{Emitter, KeyLayout, Keyed, Result};

/// The longest value, and the furthest start and greatest length of a key in it, of records that are
/// made all at once. Those have short headers.
const LONGEST_VALUE: u32 = 1 << 11;
const LONGEST_KEY: u32 = u8::MAX as u32;

const LONGEST_INTEGER: usize = "-9223372036854775808".len();

/// The length before each segment of a value but the last.
const LENGTH: usize = size_of::<u32>();

/// What becomes of a row whose key has a null that matches nothing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnNull {
    Drop,
    /// It gets this tag in place of its mapper's.
    Tag(usize),
}

/// Writes one segment of each record's value.
pub(super) trait SegmentEncoder: Clone + 'static {
    /// Computes what it needs for all rows of `batch`. That may reject rows.
    fn prepare(&mut self, batch: &Batch<'_>);

    /// What writes it, if it is columns. Those may be copied from where they lie.
    fn as_columns(&self) -> Option<&RowEncoder>;

    /// Appends the segment of the row `at`.
    fn append(&self, batch: &Batch<'_>, at: usize, out: &mut Vec<u8>) -> Result<()>;
}

impl SegmentEncoder for RowEncoder {
    #[inline(always)]
    fn prepare(&mut self, batch: &Batch<'_>) {
        Self::prepare(self, batch);
    }

    #[inline(always)]
    fn as_columns(&self) -> Option<&RowEncoder> {
        Some(self)
    }

    #[inline(always)]
    fn append(&self, batch: &Batch<'_>, at: usize, out: &mut Vec<u8>) -> Result<()> {
        Self::append(self, batch, at, out)
    }
}

/// Makes the records of one input of an exchange.
#[derive(Clone)]
pub(super) struct Mapper<S = RowEncoder> {
    keys: KeyEncoder,
    /// How many fields make the group.
    grouping: usize,
    /// For each field, whether a null there matches nothing. None does unless this is set.
    pub strict_fields: Vec<bool>,
    pub on_null: OnNull,
    /// What follows the fields in each key.
    pub key_end: &'static [u8],
    /// Whether the value starts with the row's position.
    pub is_positioned: bool,
    /// Whether a value is left out where it is the digits of the key, which is one number. An empty value under
    /// an integer key then stands for those digits.
    pub omits_integers: bool,
    /// For a mapper that has no keys, and keys each row by its place instead, the number of its input.
    place_of_input: Option<u32>,
    /// The segments of the value, each but the last behind its length.
    segments: Vec<S>,
    /// The batch's values, where they had to be put together.
    values: Box<BatchRows>,
}

impl<S: SegmentEncoder> Mapper<S> {
    /// For records of `layout`, with the fields of `keys`.
    pub fn new(
        keys: &[SortKey],
        layout: &KeyLayout,
        mut segments: Vec<S>,
        pipeline: &mut PipelineBuilder,
    ) -> Result<Self> {
        segments.retain(|segment| !segment.as_columns().is_some_and(RowEncoder::is_empty));
        Ok(Self {
            keys: KeyEncoder::new(keys, layout.is_bare(), pipeline)?,
            grouping: layout.grouping_fields(),
            strict_fields: Vec::new(),
            on_null: OnNull::Drop,
            key_end: &[],
            is_positioned: false,
            omits_integers: false,
            place_of_input: None,
            segments,
            values: BatchRows::new(),
        })
    }

    /// For a mapper with no keys: makes the number of its `input` and each row's position one text field.
    pub fn key_by_place(&mut self, input: usize) {
        (self.place_of_input, self.grouping) = (Some(input as u32), 1);
    }

    /// The records of the rows that come out of `pipeline`.
    pub fn keyed<'scope>(
        &self,
        pipeline: &Pipeline,
        build: &Build<'_, 'scope>,
    ) -> Result<Keyed<'scope>> {
        let (mut rows, runner) = pipeline.start(build)?;
        // The rows of an input's sample do not have their true positions, so all records are sampled.
        rows.input.take_if(|input| self.place_of_input.is_some() && input.size().is_some());
        Ok(Keyed::new(rows, self.clone().after(runner)))
    }

    /// As [`keyed`](Self::keyed), where only the first `count` rows matter.
    pub fn keyed_first<'scope>(
        &self,
        count: usize,
        pipeline: &Pipeline,
        build: &Build<'_, 'scope>,
    ) -> Result<Keyed<'scope>> {
        let ((rows, mut runner), mut mapper) =
            (pipeline.start_for_first(count, build)?, self.clone());
        let demand = std::rc::Rc::clone(&rows.demand);
        Ok(Keyed::new(
            rows,
            Box::new(move |rows, scan, emitter, mut overflow, reject| {
                let count = runner
                    .run(rows, scan, reject, |batch| mapper.map(batch, emitter, &mut overflow));
                if runner.is_done() {
                    demand.cancel();
                }
                count
            }),
        ))
    }

    /// Maps what `runner` leaves of each chunk.
    pub fn after(mut self, mut runner: Runner) -> MapChunk {
        Box::new(move |rows, scan, emitter, mut overflow, reject| {
            runner.run(rows, scan, reject, |batch| self.map(batch, emitter, &mut overflow))
        })
    }

    #[inline(never)]
    fn map(
        &mut self,
        batch: &Batch<'_>,
        emitter: &mut Emitter,
        overflow: &mut Overflow<'_>,
    ) -> Result<()> {
        with_bit_instructions(
            #[inline(always)]
            || self.map_batch(batch, emitter, overflow),
        )
    }

    #[inline(always)]
    fn map_batch(
        &mut self,
        batch: &Batch<'_>,
        emitter: &mut Emitter,
        overflow: &mut Overflow<'_>,
    ) -> Result<()> {
        self.keys.prepare(batch);
        self.segments.iter_mut().for_each(|segment| segment.prepare(batch));
        // A row that is too late for a limit is not written, unless that could fail the job.
        if let (Some(last), [only]) = (emitter.last_word(), &self.segments[..])
            && let Some(columns) = only.as_columns()
        {
            batch.keep(!columns.surely_written(batch, self.keys.later_than(last) & batch.live()));
        }
        let value = match &self.segments[..] {
            _ if self.is_positioned => None,
            [] => Some((&[0; PADDING][..], &Places::EMPTY, Subset::MAX)),
            [only] => only.as_columns().and_then(|only| only.in_place(batch)),
            _ => None,
        };
        let bare = self.keys.bare(batch).filter(|_| self.key_end.is_empty());
        let is_one_field = (self.grouping, self.keys.len(), self.key_end.len()) == (1, 1, 0);
        let single = self.keys.codes().filter(|_| is_one_field);
        let composite = if is_one_field {
            None
        } else {
            self.keys.composite_codes(self.grouping, self.key_end)
        };
        let omitted = single.filter(|_| self.omits_integers && emitter.takes_batches());
        let omitted = omitted.and_then(|codes| omitted_keys(&self.keys, codes, batch, value));
        let (mut value, mut rest) = (value, batch.live());
        let keyed = composite.as_ref().map(|own| own.1).or(single.map(|own| own.1));
        // Putting values together first lets their records be made all at once too.
        if let Some(keyed) = keyed.or(bare.map(|own| own.2)).map(|keyed| keyed & rest)
            && keyed.count_ones() > 8
            && value.is_none()
            && omitted.is_none()
        {
            let (segments, is_positioned) = (&self.segments[..], self.is_positioned);
            self.values.fill_each(
                keyed,
                LONGEST_VALUE as usize,
                #[inline(always)]
                |at, out| append_value((segments, is_positioned), batch, at, out),
            );
            value = Some(self.values.get());
        }
        let copied = value.filter(|_| omitted.is_none() && emitter.takes_batches());
        let quick = copied.and_then(|(bytes, values, found)| {
            let short = found & subset(|at| values.lens[at] <= LONGEST_VALUE);
            if let Some((codes, coded)) = &composite {
                return Some((BatchKeys::Composite(codes), (bytes, values), short & coded));
            }
            if let Some((codes, coded)) = single {
                return Some((BatchKeys::Encoded(codes), (bytes, values), short & coded));
            }
            let (key_bytes, keys, plain) = bare?;
            if !std::ptr::eq(key_bytes, bytes) {
                let fits = subset(|at| keys.lens[at] as usize <= BatchKeys::LONGEST_APART);
                return Some((
                    BatchKeys::Apart(key_bytes, keys),
                    (bytes, values),
                    short & plain & fits,
                ));
            }
            let is_within = subset(|at| {
                let start = keys.starts[at].wrapping_sub(values.starts[at]);
                ((start | keys.lens[at]) <= LONGEST_KEY)
                    & (start.wrapping_add(keys.lens[at]) <= values.lens[at])
            });
            Some((BatchKeys::Within(keys), (bytes, values), short & plain & is_within))
        });
        let has_values = !self.segments.is_empty() || self.is_positioned;
        let quick = quick.map(|(keys, values, rows)| (keys, has_values.then_some(values), rows));
        let quick = omitted.map(|(keys, rows)| (keys, None, rows)).or(quick);
        let slow = rest & !quick.map_or(0, |quick| quick.2);
        while rest != 0 {
            // The rows before the next slow one, and then the slow ones before the next quick one.
            let before = |rows: Subset| rest & (rows & rest).wrapping_sub(1) & !(rows & rest);
            if let (Some((keys, values, _)), rows @ 1..) = (quick, before(slow)) {
                overflow.make_room(emitter, batch.position(rows.trailing_zeros() as usize))?;
                emitter.emit_batch(rows, keys, values);
                rest &= !rows;
                continue;
            }
            let rows = before(!slow);
            for at in members(rows) {
                overflow.make_room(emitter, batch.position(at))?;
                let key = bare
                    .filter(|bare| bare.2 >> at & 1 == 1)
                    .map(|(bytes, keys, _)| Padded::at(bytes, keys.get(at)));
                let value = value
                    .filter(|value| value.2 >> at & 1 == 1)
                    .map(|(bytes, values, _)| Padded::at(bytes, values.get(at)));
                if !key
                    .zip(value)
                    .is_some_and(|(key, value)| emitter.emit_if_within(key.bytes(), value.bytes()))
                {
                    self.map_row(batch, at, (key, value), emitter);
                }
            }
            rest &= !rows;
        }
        Ok(())
    }

    /// Makes the record of the row `at`, whose bare key and value may be known.
    #[inline(always)]
    fn map_row(
        &self,
        batch: &Batch<'_>,
        at: usize,
        known: (Option<Padded<'_>>, Option<Padded<'_>>),
        emitter: &mut Emitter,
    ) {
        let made = emitter.try_emit(
            #[inline(always)]
            |tag, out| {
                let start = out.len();
                let (mut group_end, mut is_null) = (start, false);
                if let Some(key) = known.0 {
                    key.append_to(out);
                    group_end = out.len();
                } else if let Some(input) = self.place_of_input {
                    out.extend_from_slice(&input.to_be_bytes());
                    out.extend_from_slice(&batch.position(at).to_be_bytes());
                    group_end = out.len();
                } else {
                    for index in 0..self.keys.len() {
                        is_null |= !self.keys.append_field(index, batch, at, out)?
                            && self.strict_fields.get(index) == Some(&true);
                        group_end = if index < self.grouping { out.len() } else { group_end };
                    }
                }
                match self.on_null {
                    OnNull::Drop if is_null => return Ok(None),
                    OnNull::Tag(other) if is_null => *tag = other,
                    _ => {}
                }
                if !self.key_end.is_empty() {
                    out.extend_from_slice(self.key_end);
                }
                let key_end = out.len();
                match known.1 {
                    Some(value) => value.append_to(out),
                    None => append_value((&self.segments, self.is_positioned), batch, at, out)?,
                }
                if self.omits_integers && out.len() - key_end <= LONGEST_INTEGER {
                    omit_if_printed(self.keys.first_field(), start..key_end, out);
                }
                Ok(Some((group_end - start, key_end - start)))
            },
        );
        if let Err(error) = made {
            batch.reject(at, error);
        }
    }
}

/// The keys of the rows whose values are left out, if those are most of the batch. `value` is where the
/// values are, if they are pieces of a text.
#[inline(always)]
fn omitted_keys<'k>(
    keys: &KeyEncoder,
    (codes, coded): (&'k Codes, Subset),
    batch: &Batch<'_>,
    value: Option<(&[u8], &Places, Subset)>,
) -> Option<(BatchKeys<'k>, Subset)> {
    let rows = keys.plain_integers(batch, value) & coded & batch.live();
    (2 * rows.count_ones() > batch.live().count_ones()).then_some((BatchKeys::Encoded(codes), rows))
}

#[inline(always)]
fn append_value(
    (segments, is_positioned): (&[impl SegmentEncoder], bool),
    batch: &Batch<'_>,
    at: usize,
    out: &mut Vec<u8>,
) -> Result<()> {
    if is_positioned {
        out.extend_from_slice(&batch.position(at).to_be_bytes());
    }
    append_segments(segments, batch, at, out)
}

/// Drops the value that ends `out` if it is the digits of the `key` before it, which is one `field`.
#[inline(never)]
fn omit_if_printed(field: Field, key: Range<usize>, out: &mut Vec<u8>) {
    let Some(integer) = field.decode_int(&out[key.clone()]) else { return };
    if out[key.end..] == *itoa::Buffer::new().format(integer).as_bytes() {
        out.truncate(key.end);
    }
}

/// Appends the `segments` of the row `at`, each but the last behind its length.
#[inline(always)]
pub(super) fn append_segments(
    segments: &[impl SegmentEncoder],
    batch: &Batch<'_>,
    at: usize,
    out: &mut Vec<u8>,
) -> Result<()> {
    for (nth, segment) in segments.iter().enumerate() {
        let (start, is_last) = (out.len(), nth + 1 == segments.len());
        if !is_last {
            out.extend_from_slice(&[0; LENGTH]);
        }
        segment.append(batch, at, out)?;
        if !is_last {
            let len = (out.len() - start - LENGTH) as u32;
            out[start..start + LENGTH].copy_from_slice(&len.to_le_bytes());
        }
    }
    Ok(())
}

/// Takes the next segment off a value.
#[inline(always)]
pub(super) fn next_segment<'v>(value: &mut &'v [u8], is_last: bool) -> &'v [u8] {
    if is_last {
        return value;
    }
    let (len, rest) = value.split_first_chunk::<LENGTH>().expect("the mapper wrote a length");
    let (segment, rest) = rest.split_at(u32::from_le_bytes(*len) as usize);
    *value = rest;
    segment
}
